import random
from dataclasses import replace

import pytest

import latentmap as lm
from benchmarks.random_studies import small_study
from latentmap.identification.closed_sets import ClosedSets
from latentmap.identification.linear_gaussian import entangled_pairs
from latentmap.identification.marginals import Family
from latentmap.identification.objections import Objections
from latentmap.identification.proof import Proof
from latentmap.identification.quadratics import ONE
from latentmap.study.parts import Assumptions

GENERAL = {"changes": "general"}
LINEAR = {"changes": "general", "mixing": "linear"}
NONLINEAR = LINEAR | {"mechanisms": "nonlinear"}
SOFT_EACH = ("V1 -> V2 -> V3", [["V1"], ["V2"], ["V3"]])
TWO_PARENTS = ("V1 -> V3 <- V2; V4", [["V3"]])
CONFOUNDED = ("V1 <-> V2; V2 -> V3 -> V4", [["V1", "V4"], ["V3"], ["V4"]])


def study_of(graph, targets, assume=None, kind="soft", **keys):
    datasets = {"d1": {}} | {f"d{number}": {kind: changed} for number, changed in enumerate(targets, 2)}
    return lm.Study.from_dict({"graph": graph, "datasets": datasets, "assume": assume, **keys})


def digits(rows):
    return " ".join("".join(sorted(other[1] for other in rows[latent])) or "-" for latent in sorted(rows))


@pytest.mark.parametrize(
    ("design", "assume", "allowed", "entangled"),
    [
        (SOFT_EACH, None, "1 12 123", "- - 2"),
        (SOFT_EACH, GENERAL, "1 2 23", "- - 2"),
        (CONFOUNDED, LINEAR, "12 2 3 34", "2 - - 3"),
        (TWO_PARENTS, LINEAR, "1234 1234 1234 1234", "24 14 124 12"),
        (TWO_PARENTS, NONLINEAR, "123 123 123 4", "- - 12 -"),
    ],
)
def test_known_maps_under_assumptions(design, assume, allowed, entangled):
    result = lm.identify(study_of(*design, assume))
    assert (digits(result.may_depend_on), digits(result.entangled_with)) == (allowed, entangled)


def test_a_known_latents_marginal_cancels_it_from_every_contrast():
    changes = [{"V1": "a", "V2": "a"}, {"V1": "b", "V2": "a"}, {"V1": "c", "V3": "a"}, {"V2": "b", "V3": "b"}]
    study = study_of("V1; V2; V3", changes, GENERAL)
    assert digits(lm.identify(study.with_datasets(["d2", "d3", "d4", "d5"])).may_depend_on) == "1 23 23"


@pytest.mark.parametrize(
    ("design", "pair", "least"),
    [(SOFT_EACH, ("V2", "V1"), GENERAL), (CONFOUNDED, ("V3", "V4"), LINEAR), (TWO_PARENTS, ("V4", "V1"), NONLINEAR)],
)
def test_explain_names_the_least_assumption_before_and_after_it_is_stated(design, pair, least):
    missing = lm.identify(study_of(*design)).explain(*pair)
    assert (missing.status != "disentangled", missing.assume) == (True, least)
    assert any("would be proved with `assume:" in remark for remark in missing.remarks)
    proved = lm.identify(study_of(*design, NONLINEAR)).explain(*pair)
    assert (proved.status, proved.assume) == ("disentangled", least)
    assert any("assumes" in step.source for step in proved.steps)


def test_no_assumption_mends_a_shear():
    assert lm.identify(study_of(*SOFT_EACH)).explain("V3", "V2").assume is None


def test_a_linear_mixing_alone_serves_hard_interventions_and_says_what_soft_ones_need():
    hard = study_of("V1; V2", [["V1", "V2"]], {"mixing": "linear"}, kind="hard")
    assert lm.identify(hard).notes == ()
    soft = lm.identify(study_of(*CONFOUNDED, {"mixing": "linear"}))
    assert soft.may_depend_on == lm.identify(study_of(*CONFOUNDED)).may_depend_on
    assert "`changes: general` under `assume`, would also prove V1 from V3" in soft.notes[0]
    chain = ("V1 -> V2; V3", [["V2"]])
    assert lm.identify(study_of(*chain, {"mixing": "linear"}, kind="hard")).is_disentangled("V1", "V3")
    assert not lm.identify(study_of(*chain, kind="hard")).is_disentangled("V1", "V3")


def test_plans_and_sensitivity_use_the_assumptions():
    goal = {"V2": ["V1"]}
    assert [lm.plan(study_of(*SOFT_EACH, assume), goal).cost for assume in (None, GENERAL)] == [1, 0]
    assert lm.sensitivity(study_of(*SOFT_EACH, GENERAL), goals=goal).threats["V2", "V1"].assumptions == ("changes",)
    every_pair = lm.plan(study_of("V1 -> V2; V3", [], LINEAR), {"V1": ["V3"], "V2": ["V3"]})
    assert (every_pair.cost, every_pair.lower_bound) == (1, 1)


def test_unknown_and_contradictory_assumptions_are_refused():
    with pytest.raises(lm.LatentmapError, match="`mixing` cannot be 'cubic'"):
        lm.identify(replace(study_of(*SOFT_EACH), assume=Assumptions(mixing="cubic")))
    with pytest.raises(lm.LatentmapError, match="`mixing: linear` contradicts `features`"):
        lm.identify(study_of(*SOFT_EACH, LINEAR, features=["x", "y"]))


def test_an_assumption_that_goes_unused_is_pointed_out():
    assert "only together" in lm.identify(study_of(*SOFT_EACH, {"mechanisms": "nonlinear"})).notes[0]
    paper = lm.identify(study_of(*SOFT_EACH, GENERAL), rules="paper")
    assert (paper.is_disentangled("V2", "V1"), "no use" in paper.notes[0]) == (False, True)


def random_studies(count):
    for seed in range(count):
        yield seed, small_study(seed, sizes=(2, 5), confounding=seed % 2 == 0, vectors=seed % 5 == 0)


def test_no_pair_has_a_proof_and_a_counterexample_unless_it_is_fragile():
    gained = 0
    for seed, plain in random_studies(90):
        pairs, linear = plain.goal_pairs("all"), entangled_pairs(plain)
        for assume in ({}, GENERAL, LINEAR, NONLINEAR):
            proof = Proof(replace(plain, assume=Assumptions(**assume)))
            objections = Objections(proof)
            shown = set(filter(objections.kind, pairs)) | (set() if assume is NONLINEAR else linear)
            clashes = proof.proved(shown)
            assert not clashes or (plain.graph.bidirected and set(clashes) <= objections.caveats.keys()), seed
            gained += sum(step.rule in ("closed sets", "span", "score") for step in proof.outcome.steps)
    assert gained > 50


def test_a_stronger_assumption_or_a_further_dataset_loses_no_proof():
    weaker_and_stronger = [(0, 1), (0, 2), (1, 3), (2, 3), (3, 4)]
    for seed, plain in random_studies(70):
        left_out = random.Random(seed).choice(list(plain.datasets))
        maps = []
        for assume in ({}, GENERAL, {"mixing": "linear"}, LINEAR, NONLINEAR):
            study = replace(plain, assume=Assumptions(**assume))
            fewer = study.with_datasets(name for name in study.datasets if name != left_out)
            maps.append(set(Proof(study).proved(study.goal_pairs("all"))))
            assert set(Proof(fewer).proved(study.goal_pairs("all"))) <= maps[-1], (seed, assume)
        assert all(maps[weaker] <= maps[stronger] for weaker, stronger in weaker_and_stronger), seed


def test_in_a_real_model_marginals_and_means_depend_only_on_their_scopes():
    checked = 0
    for seed, study in random_studies(25):
        rules, rng = Proof(replace(study, assume=Assumptions(**GENERAL))).rules, random.Random(seed)
        marginals = ClosedSets(rules.evidence, rules.independence, "closed sets").marginals
        larger = rng.sample(study.latents, rng.randint(2, len(study.latents)))
        closed, given = rules.evidence.mask(larger), rules.evidence.mask(larger[1:])
        marginals.contrasts(Family(closed, given, rng.choice(list(marginals.changes))))
        for piece, scope in enumerate(list(marginals.scopes)):
            varying = {i for row in marginals.form(piece).values() for i in row} - {ONE}
            assert all(scope >> i & 1 for i in varying), seed
            checked += marginals.is_mean(piece)
    assert checked > 50


def test_proofs_by_stated_assumptions_are_explained_from_the_datasets_that_they_need():
    rules = set()
    for seed, plain in random_studies(30):
        study = replace(plain, assume=Assumptions(**(GENERAL, NONLINEAR)[seed % 2]))
        result, without = lm.identify(study, counterexamples=False), Proof(plain)
        for pair in [p for p in study.goal_pairs("all") if result.is_disentangled(*p) and not without.separates(*p)][
            :2
        ]:
            account = result.explain(*pair)
            assert Proof(
                replace(study.with_datasets(account.datasets), assume=Assumptions(**account.assume))
            ).separates(*pair)
            rules |= {step.rule for step in account.steps}
    assert {"closed sets", "span"} <= rules
