"""Each guard has a case to which it alone objects, made by hand: without the guard, the verdict would be another."""

from dataclasses import replace

import numpy as np
import pytest

import latentmap as lm
from latentmap.data.inspection import LinearLaw
from latentmap.evaluation import row_guards
from latentmap.evaluation.amendments import Repair
from latentmap.evaluation.diagnostics import Diagnostic
from latentmap.evaluation.evidence import Evidence, Sample
from latentmap.evaluation.guards import objections
from latentmap.evaluation.verdicts import judge
from latentmap.study.nuisance import with_nuisance

CUT = {"plain": {}, "a": {"hard": ["A"]}, "b": {"hard": ["B"]}}
SHIFTED = {"plain": {}, "a": {"soft": ["A"]}, "b": {"soft": ["B"]}}
BOTH = {"plain": {}} | {f"both{n}": {"soft": ["A", "B"]} for n in range(4)}


def evidence(graph="A -> B", datasets=CUT, spread=0.5, cuts=True, extra_shift=0, is_linear=True, **keys):
    """Of exact rows of A, B and Extra. An intervention shifts by 2, scales by `spread`, and may cut B's cause."""
    study = with_nuisance(lm.Study.from_dict({"graph": graph, "datasets": datasets, **keys}), 3)
    random, samples = np.random.default_rng(0), []
    for number, name in enumerate(datasets):
        is_changed = np.array([latent in study.changes(name) for latent in study.latents])
        slopes, mean = np.diag(np.where(is_changed, 1 / spread, 1)), 2.0 * is_changed
        slopes[1, 0] = -0.8 * slopes[1, 1] * bool(study.graph.directed and not (cuts and is_changed[1]))
        noise = random.normal([0, 0, extra_shift * is_changed[1]], size=(2000, 3))
        latents, law = mean + noise @ np.linalg.inv(slopes).T, LinearLaw(slopes, -slopes @ mean, np.eye(3))
        conditionals = tuple(np.arange(3) + 3 * number * is_changed)
        samples.append(Sample((name,), 2000, noise, latents, conditionals, ((), (), ()), lambda law=law: law))
    return Evidence(
        map=lm.identify(study),
        training={"finished": True},
        reliability=dict.fromkeys(study.latents, 1.0),
        samples=tuple(samples),
        held_out={},
        seen={},
        drawn=latents,
        estimated=latents,
        is_partial=False,
        is_linear=is_linear,
        is_exact=False,
        advice_on_curves="Try a curved learner.",
    )


def check(kind, *latents, outcome="failed", value=0.4, datasets=()):
    return Diagnostic(kind, latents[0], value, outcome, f"the {kind} check is {outcome}", latents, datasets)


ROW_CASES = {
    "a changed mechanism": ("contradicted", {}, check("mechanism", "B")),
    "a lost independence": ("contradicted", {}, check("independence", "A", "B")),
    "discrete values": ("contradicted", {}, check("continuity", "B")),
    "side effects": ("contradicted", {"extra_shift": 2}, check("mechanism", "Extra", datasets=("b",))),
    "the nuisance block": ("untested", {"latent": "Extra"}),
    "no proof": ("untested", {"datasets": {"plain": {}, "a": {"hard": ["A"]}}}),
    "an unfinished fit": ("weak", {}, check("convergence", "B")),
    "noisy rows": ("weak", {}, check("noise", "B")),
    "fits that disagree": ("weak", {}, check("agreement", "B")),
    "missed curves": ("weak", {}, check("curvature", "B")),
    "rows that escape": ("untested", {}, check("hardness", "B")),
    "a fault nearby": ("untested", {}, check("mechanism", "A")),
    "a slight fault": ("untested", {"is_linear": False}, check("independence", "A", "B", value=0.15)),
    "a tie to the nuisance block": ("untested", {}, check("independence", "B", "Extra")),
    "datasets that lie apart": ("untested", {}, check("overlap", "B")),
    "a better fit without the study": ("untested", {}, check("likelihood", "B")),
    "an undecided check": ("untested", {}, check("pinning", "B", outcome="inconclusive")),
    "no new unit": ("untested", {"unit": "well"}),
    "only shifts": ("untested", {"graph": "A; B", "datasets": SHIFTED, "spread": 1}),
    "nothing cut": ("untested", {"cuts": False}),
    "a draft": ("untested", {"drafted": True}),
    "a curved fit of a linear study": ("untested", {"is_linear": False, "assume": {"mixing": "linear"}}),
    "a curved fit of a fragile proof": ("untested", {"is_linear": False, "graph": "A; B", "datasets": BOTH}),
}


def test_every_guard_has_a_case_and_a_sound_fit_passes_all():
    assert [guard.name for guard in row_guards.GUARDS] == list(ROW_CASES)
    for is_linear in (True, False):
        assert (
            judge(evidence(is_linear=is_linear), [check("noise", "B", outcome="passed")], [])["B"].advice == "Use it."
        )


@pytest.mark.parametrize("name", ROW_CASES)
def test_a_verdict_on_single_rows_rests_on_the_guard(name):
    verdict, options, *checks = ROW_CASES[name]
    findings = row_guards.Findings(evidence(**{k: v for k, v in options.items() if k != "latent"}), checks, [])
    case = row_guards.Case(options.get("latent", "B"), findings)
    ruling = objections(row_guards.GUARDS, case)
    assert (ruling.verdict, ruling.advice[-1]) == (verdict, ".")
    without = objections([guard for guard in row_guards.GUARDS if guard.name != name], case)
    assert without is None or without.verdict != verdict


def test_a_slight_fault_of_a_curved_fit_counts_once_a_repair_mends_it():
    fault, repair = check("independence", "A", "B", value=0.15), Repair("edge", "add an edge", "A -> B", ("A", "B"))
    assert judge(evidence(is_linear=False), [fault], [repair])["B"].verdict == "contradicted"


def test_no_advice_takes_a_contradicted_latent_as_usable_or_undoes_the_choice_of_learner():
    chosen = replace(evidence(), training={"finished": True, "requested_learner": "auto"})
    checks = [check("curvature", "B"), check("mechanism", "B")]
    assert "Try a curved learner" in judge(evidence(), checks, [])["B"].advice
    advice = judge(chosen, checks, [])["B"].advice
    assert advice.startswith("Check the graph")
    assert "approximate" not in advice
    assert "Try a curved learner" not in advice


def test_a_false_assumption_of_a_linear_mixing_is_named():
    found = judge(evidence(assume={"mixing": "linear"}), [check("curvature", "B")], [])
    assert "`mixing: linear`" in found["B"].advice


def evaluation(found, *checks):
    return lm.Evaluation(found.map, {}, 0, checks, None, {}, (), verdicts=judge(found, checks, []))


def test_strict_needs_something_to_support_and_no_contradiction():
    one_proof = evidence(datasets={"plain": {}, "a1": {"hard": ["A"]}, "a2": {"hard": ["A"]}})
    assert [one.has_proof for one in evaluation(one_proof).verdicts.values()] == [True, False, False]
    assert evaluation(one_proof).supported
    assert not evaluation(one_proof, check("mechanism", "Extra")).supported
    no_proof = evidence(datasets={"plain": {}, "again": {}})
    assert not evaluation(no_proof).supported
    assert not evaluation(no_proof, check("independence", "A", "B")).supported


def test_a_failure_comes_first_in_the_terminal():
    assert str(evaluation(evidence(), check("mechanism", "B"))).startswith("The fit does not hold")
    assert str(evaluation(evidence(), check("noise", "B"))).startswith("The fit fails the check of noise")
    assert "more than the study's factors" in evaluation(evidence(), check("mechanism", "Extra")).headline
    assert str(evaluation(evidence())).startswith("Supported")


def test_a_draft_says_so_once():
    text = str(evaluation(evidence(drafted=True)))
    assert text.count("is a draft") == 1
    assert max(map(len, text.splitlines())) <= 100
