import numpy as np
import pandas as pd
import pytest

import latentmap as lm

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


def test_a_leak_from_the_last_of_100_coordinates_is_seen():
    z = np.random.default_rng(1).normal(size=(3000, 100))
    allowed = {"A": ["A"], "Rest": ["A", "Rest"]}
    learned = {"A": 2 * z[:, 0] + z[:, -1], "Rest": z[:, 1]}
    scores = lm.score(learned, {"A": z[:, 0], "Rest": z[:, 1:]}, LABELS, allowed)
    assert scores.leak["A"] == pytest.approx(0.2, abs=0.04)


def test_a_leak_is_not_applicable_where_the_map_allows_everything():
    scores = lm.score(TRUTH, TRUTH, LABELS, APART | {"B": ["A", "B"]})
    assert (scores.leak_text("A"), scores.leak_text("B")) == ("0.000", "n/a")
    assert scores.to_json()["leak"]["B"] == 0


@pytest.mark.parametrize(
    "form", [np.asarray, np.ndarray.tolist, lambda z: pd.DataFrame(z[:, ::-1], columns=["B", "A"])]
)
def test_plain_arrays_score_as_named_blocks_do(form):
    learned, truth = np.hstack([A + OTHER, NOISE]), np.hstack([A, A + NOISE])
    expected = lm.score({"A": A + OTHER, "B": NOISE}, TRUTH, LABELS, APART)
    assert lm.score(form(learned), form(truth), list(LABELS), APART).leak == pytest.approx(expected.leak)


@pytest.mark.parametrize(
    ("learned", "cause"),
    [
        (A, "1 column for the latents A and B"),
        (np.ones((5, 2)), "3,000 labels"),
        (np.full((3000, 2), np.nan), "missing"),
    ],
)
def test_arrays_that_cannot_be_scored_are_refused(learned, cause):
    with pytest.raises(lm.LatentmapError, match=cause):
        lm.score(learned, TRUTH, LABELS, APART)


def test_rows_that_shaped_the_model_are_never_scored(epilepsy):
    study, data, model = epilepsy
    assert lm.evaluate(model, {"diet": data["diet"][::-1]}).rows == {"diet": 300}
    assert lm.evaluate(model, lm.simulate(study, 200, seed=9), baselines=False).rows["diet"] == 200
