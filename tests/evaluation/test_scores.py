import numpy as np
import pytest

import latentmap as lm
from benchmarks.controls import CONFOUNDED

RNG = np.random.default_rng(0)
A, NOISE, OTHER = RNG.normal(size=(3, 3000, 1))
TRUTH, LABELS = {"A": A, "B": A + NOISE}, np.repeat(["x", "y"], 1500)
APART = {"A": ["A"], "B": ["B"]}


def test_a_monotone_image_has_no_leak_though_the_latents_correlate():
    scores = lm.score({"A": np.exp(3 * A), "B": -TRUTH["B"]}, TRUTH, LABELS, APART)
    assert max(*scores.leak.values(), *scores.unexplained.values()) < 0.005
    assert scores.correlation["B"]["A"] == pytest.approx(-0.71, abs=0.03)
    assert scores.mcc_spearman == pytest.approx(1)


def test_a_mixture_leaks_unless_the_map_allows_it():
    learned = {"A": A * np.sign(NOISE), "B": TRUTH["B"] + A}
    scores = lm.score(learned, TRUTH, LABELS, APART)
    assert scores.leak["A"] > 0.5
    assert scores.leak["B"] == pytest.approx(0.1, abs=0.02)
    assert lm.score(learned, TRUTH, LABELS, APART | {"B": ["A", "B"]}).leak["B"] == 0


def test_pure_noise_has_no_leak_but_is_unexplained():
    scores = lm.score({"A": OTHER, "B": TRUTH["B"]}, TRUTH, LABELS, APART)
    assert scores.leak["A"] < 0.02
    assert scores.unexplained["A"] > 0.95


def test_coordinates_are_matched_inside_swap_sets_only():
    swapped = {"A": TRUTH["B"], "B": A}
    assert lm.score(swapped, TRUTH, LABELS, APART).mcc < 0.75
    assert lm.score(swapped, TRUTH, LABELS, APART, [["A", "B"]]).mcc == pytest.approx(1)


def test_the_datasets_label_alone_scores_when_pooled_but_not_within():
    label = 20.0 * (LABELS == "x")[:, None]
    scores = lm.score({"A": label + OTHER}, {"A": label + A}, LABELS, {"A": ["A"]})
    assert scores.mcc > 0.95
    assert scores.mcc_within["x"] < 0.1


def test_a_large_dataset_does_not_dominate_the_pool():
    labels = np.repeat(["large", "small"], [2700, 300])
    learned = np.where((labels == "large")[:, None], A, OTHER)
    assert lm.score({"A": learned}, {"A": A}, labels, {"A": ["A"]}).mcc == pytest.approx(0.5, abs=0.1)


@pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")
@pytest.mark.parametrize(
    ("declared", "effort", "kinds"),
    [
        ({}, 0.4, set()),
        ({"datasets": CONFOUNDED["datasets"] | {"V3_a": {"hard": ["V1"]}}}, 0.25, {"likelihood", "mechanism"}),
        ({"graph": "V1 -> V2 -> V3"}, 0.25, {"mechanism"}),
        ({}, 0.02, {"convergence"}),
    ],
    ids=["a good fit", "a wrong target", "a missing confounder", "an unconverged fit"],
)
def test_faults_are_flagged_without_any_truth(declared, effort, kinds):
    data = dict(lm.simulate(lm.Study.from_dict(CONFOUNDED), 3000, seed=101))
    model = lm.fit(lm.Study.from_dict(CONFOUNDED | declared), data, effort=effort, progress=False)
    evaluation = lm.evaluate(model, data)
    assert evaluation.scores is None
    assert {check.kind for check in evaluation.diagnostics if not check.passed} >= kinds
    assert evaluation.passed == (not kinds)


def test_an_independence_that_the_data_break_is_flagged():
    datasets = {f"{latent}{n}": {"hard": [latent]} for latent in "AB" for n in range(2)} | {"plain": {}}
    true, declared = (lm.Study.from_dict({"graph": graph, "datasets": datasets}) for graph in ("A <-> B", "A; B"))
    data = dict(lm.simulate(true, 4000, mixing="linear", seed=101))
    evaluation = lm.evaluate(lm.fit(declared, data, effort=0.2, progress=False), data)
    [check] = [check for check in evaluation.diagnostics if check.kind == "independence"]
    assert not check.passed
    assert check.message.startswith("A ⟂ B fails")


def test_rows_that_shaped_the_model_are_never_scored(epilepsy):
    study, data, model = epilepsy
    assert lm.evaluate(model, {"diet": data["diet"][::-1]}).rows == {"diet": 300}
    assert lm.evaluate(model, lm.simulate(study, 200, seed=9)).rows["diet"] == 200
