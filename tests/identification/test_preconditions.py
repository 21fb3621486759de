"""Each precondition of a rule, with a case in which the rule would claim too much without it."""

import random

import pytest

import latentmap as lm
from benchmarks.random_studies import small_study
from latentmap.identification import swaps
from latentmap.identification.bits import closure, mask_of
from latentmap.identification.independence import Independence
from latentmap.identification.marginals import Family
from latentmap.identification.proof import Proof
from latentmap.identification.special_cases import ONE_NOISE, ONLY_MEANS, SAME_WEIGHTS, cases_of
from latentmap.identification.state import State, Step

GENERAL = {"assume": {"changes": "general"}}
LINEAR = {"assume": {"changes": "general", "mixing": "linear"}}
SCORE = {"assume": {"changes": "general", "mixing": "linear", "mechanisms": "nonlinear"}}
CHAIN = ("A -> C -> B", "b, bc, ab, bc, bc, aB, bc, bc, C")


def score_without(statement):
    return {"assume": {key: value for key, value in SCORE["assume"].items() if key != statement}}


def study_of(graph, design, **keys):
    """Each word of the design is a dataset. A small letter is a soft intervention, a capital a hard one."""
    datasets = {
        f"d{number}": {"soft": [x.upper() for x in word if x.islower()], "hard": [x for x in word if x.isupper()]}
        for number, word in enumerate(design.split(", "))
    }
    return lm.Study.from_dict({"graph": graph, "datasets": datasets, **keys})


UNPROVED = {
    "first order: the latent's own factors cancel": ("A -> B; C", "-, B, aB", {}, "AB"),
    "independence: the set omits the latent": ("A; B", "-", {}, "AB"),
    "independence: the smallest set is closed": ("A; B; C", "-, c", {}, "AC"),
    "independence: the true blanket stays": (*CHAIN, {}, "AC"),
    "independence: what the learned blanket depends on stays": ("A -> B -> C", "-, B, aB", {}, "CA"),
    "independence: parents are in the blanket": ("B -> A", "-, B", {}, "AB"),
    "independence: confounders widen the blanket": ("A <-> B -> C", "-, c, c", {}, "AB"),
    "second order: factors with both latents cancel": ("B -> A", "-, A, AB, a, a, a", {}, "AB"),
    "second order: the cross term is forced": ("A -> C -> B", "-, b, b, ab, ab, c", {}, "BC"),
    "second order: second derivatives are unknowns": ("A; B", "A, B, ab", {}, "AB"),
    "second order: cross terms are unknowns": ("B <-> C -> A", "-, a, a, B, b, Ab, aC", {"dims": {"B": 2}}, "AC"),
    "swaps: a proof holds under every matching": (*CHAIN, {}, "BC"),
    "closed sets: need a statement": ("A <-> B <-> C; D", "-, B, BD, BD", {}, "BD"),
    "closed sets: functions stay inside the set": ("A <-> B", "-, b", LINEAR, "BA"),
    "closed sets: the rank is full": ("A -> B <- C", "a, b, c", LINEAR, "BA"),
    "closed sets: a mean depends on the blanket": ("B -> A <-> C", "-, C, C, b", GENERAL, "AB"),
    "closed sets: a marginal depends on hidden causes": ("B -> A -> C; A <-> C", "-, C, C", GENERAL, "AB"),
    "span: needs a linear mixing": ("C -> A; B", "-, a", GENERAL, "AB"),
    "span: soft changes need to be general": ("C -> A; B", "-, a", {"assume": {"mixing": "linear"}}, "AB"),
    "score: needs nonlinear mechanisms": ("B -> C; A", "-, c", LINEAR | {"dims": {"B": 2}}, "AB"),
    "score: needs a linear mixing": ("C -> A; B", "-, a", score_without("mixing"), "AB"),
    "span: a long vector needs its full length": ("A -> B; C", "-, b", LINEAR | {"dims": {"A": 60, "B": 12}}, "AC"),
    "special models: no unknown stays free": ("A <-> D; B; C; E", "-, c, d, bd, bc, bc", {"dims": {"C": 2}}, "BC"),
}  # fmt: skip


@pytest.mark.parametrize("precondition", UNPROVED)
def test_a_rule_proves_nothing_without_its_precondition(precondition):
    graph, design, keys, pair = UNPROVED[precondition]
    assert not lm.identify(study_of(graph, design, **keys)).is_disentangled(*pair)


@pytest.mark.parametrize(
    ("graph", "design", "pair"),
    [
        ("B -> A; C", "-, C, b", "AC"),  # the blankets are empty
        ("A <- B -> C", "-, A, B", "AB"),  # the set holds all other latents
        ("A -> C -> B", "-, ab, ab, ab, ab, ab, bc, c, bc", "CB"),  # cross terms prove nothing
    ],
)
def test_the_papers_rules_keep_to_their_own_preconditions(graph, design, pair):
    assert [Proof(study_of(graph, design), rules).separates(*pair) for rules in ("all", "paper")] == [True, False]


FRAGILE = {
    "second order: no unknown stays free": ("A; B", "B, a, ab, ab, ab", {}, "AB"),
    "swaps: no further one is possible": ("C -> B; A", "A, AC, aC, AC, C, b, ab, ab", {}, "AC"),
    "score: the factor is unconfounded": ("A <-> C <-> B; D", "-, c", SCORE, "AD"),
    "score: no soft change is special": ("C -> B; A", "-, b, b", score_without("changes"), "AB"),
}  # fmt: skip


@pytest.mark.parametrize("precondition", FRAGILE)
def test_in_a_special_model_a_rule_needs_more(precondition):
    graph, design, keys, pair = FRAGILE[precondition]
    assert lm.identify(study_of(graph, design, **keys)).cell(*pair) == "fragile"


def test_a_soft_change_may_leave_alone_the_action_of_a_confounder():
    assert cases_of(study_of("A <-> B", "-, a")) == [ONLY_MEANS, SAME_WEIGHTS, ONE_NOISE]


def state_with(dep):
    state = State(len(dep))
    for learned, kept in enumerate(dep):
        state.apply(Step("first order", 1 << learned, (1 << len(dep)) - 1 & ~kept, (learned,)))
    return state


def test_independence_leaves_a_coordinate_of_a_vector_alone():
    rule, state = Proof(study_of("A; B", "-", dims={"A": 2})).rules.independence, state_with([0b101, 0b010, 0b100])
    rule.apply(state, 0b111)
    assert state.dep[0] == 0b101


def test_every_set_that_independence_tries_is_closed(monkeypatch):
    tried = []

    def kept(rule, state, v, closed, cut):
        tried.append(closure(closed.true, state.dep) == closed.true and not closed.true >> v & 1)
        return rule.evidence.everything

    rules = [Proof(small_study(seed, sizes=(5, 6))).rules for seed in range(30)]
    monkeypatch.setattr(Independence, "kept", kept)
    for seed, each in enumerate(rules):
        rng, size = random.Random(seed), each.evidence.size
        state = state_with([1 << q | mask_of(z for z in range(size) if rng.random() < 0.15) for q in range(size)])
        each.independence.apply(state, each.evidence.everything)
    assert len(tried) > 100
    assert all(tried)


def test_second_order_frees_only_the_coordinate_whose_square_is_forced():
    rule = Proof(study_of("A; B; C", "-, a, a")).rules.second_order
    assert [len(list(rule.consequences(State(3), 0, 1, learned))) for learned in (0, 2)] == [1, 0]


def test_a_forced_cross_term_frees_a_neighbour_only_if_its_other_product_is_zero(monkeypatch):
    rule = Proof(study_of("A -> B; C", "-, b")).rules.second_order
    monkeypatch.setattr(rule, "forced", lambda *_: {(0, 1)})
    assert not list(rule.consequences(State(3), 0, 2, 0))
    assert [step.learned for step in rule.consequences(state_with([0b011, 0b111, 0b111]), 0, 2, 0)] == [0b010]


def test_the_fallback_needs_the_squares_of_a_whole_group(monkeypatch):
    monkeypatch.setattr(swaps._Search, "run", lambda self: False)
    assert not Proof(study_of("A <- B -> C <-> D", "-, a, c, c, c, ac, ac")).separates("B", "D")


def test_a_mean_is_taken_only_given_a_part_of_its_closed_set():
    rule = Proof(study_of("A -> B -> C", "-, a, c", **GENERAL)).rules.closed_sets
    assert {family[:2] for family in rule._means([0b111, 0b011, 0b110])} == {(0b111, 0b011), (0b111, 0b110)}


def test_the_score_rule_takes_from_a_mean_only_what_the_span_rule_does():
    """The mean of D's contrast given A, B and C varies with all three, but through two weighted sums."""
    rule = Proof(study_of("{A B C} -> D", "-, d", **SCORE)).rules.closed_sets
    [block] = rule.blocks([Family(0b1111, 0b0111, "d0")])
    assert len(list(rule._gradients_within(block, 0b0111))) < 3
