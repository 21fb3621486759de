import numpy as np
import pytest
from model_checks import assert_is_counterexample

import latentmap as lm

SOFT, HARD = {"soft": ["V2"]}, {"hard": ["V2"]}
# name: graph, the datasets beside a plain one, vectors, the pair, the shape of its counterexample
CASES = {
    "two roots": ("V1; V2", [{"soft": ["V1", "V2"]}], {}, ("V1", "V2"), "loop"),
    "a cause and its effect": ("V1 -> V2", [SOFT], {}, ("V1", "V2"), "loop"),
    "with a pinned latent": ("V1; V2; V3", [{"soft": ["V1", "V2"]}, {"soft": ["V3"]}], {}, ("V1", "V3"), "loop"),
    "confounded": ("V1 <-> V2", [{"soft": ["V1"]}], {}, ("V2", "V1"), "loop"),
    "a vector": ("V1; V2", [{"soft": ["V1"]}, SOFT], {"V1": 2}, ("V1", "V2"), "loop"),
    "a cause bends": ("V1 -> V2", [SOFT] * 2, {}, ("V1", "V2"), "bend"),
    "along a vector": ("V1 -> V2", [SOFT] * 3, {"V2": 2}, ("V1", "V2"), "bend"),
    "a vector bends": ("V1 -> V2", [SOFT] * 3 + [{"soft": ["V1"]}], {"V1": 2}, ("V1", "V2"), "bend"),
    "set by force once": ("V1 -> V2", [SOFT, HARD], {}, ("V1", "V2"), "bend"),
    "a child follows": ("V1 -> V2 -> V3; V1 -> V3", [SOFT] * 2 + [{"hard": ["V3"]}] * 2, {}, ("V1", "V2"), "bend"),
    "a child is carried": ("V3 <- V1 -> V2", [SOFT] * 2, {}, ("V3", "V2"), "bend"),
}


def identified(graph, changes, dims=None):
    datasets = {f"d{number}": entry for number, entry in enumerate([{}, *changes])}
    return lm.identify(lm.Study.from_dict({"graph": graph, "datasets": datasets, "dims": dims}))


@pytest.mark.parametrize("name", CASES)
def test_the_two_models_give_the_same_densities(name):
    *design, pair, shape = CASES[name]
    result = identified(*design)
    example = result.counterexample(*pair)
    assert (result.status(*pair), example.kind, example.description["shape"]) == ("entangled", "nonlinear", shape)
    assert_is_counterexample(example, result.study)
    assert shape in str(example)
    assert example.to_json()["second"]


@pytest.mark.parametrize("name", ["a cause bends", "set by force once"])
def test_the_new_mechanisms_of_a_bend_are_densities(name):
    """Equal joint densities would be no news if the absorbing factor were not a law given its parents."""
    *design, pair, _ = CASES[name]
    example = identified(*design).counterexample(*pair)
    centre, width = example.description["centre"][1], example.description["width"]
    acting, everywhere = centre + np.linspace(-width, width, 161), np.linspace(-20, 20, 801)

    def first(values):
        return np.exp(
            example.first.log_density("d1", np.column_stack([np.full(len(values), example.point[0]), values]))
        )

    old = first(acting) / np.trapezoid(first(everywhere), everywhere)
    new = np.exp(example.second.log_absorbing("d1", np.column_stack([np.full(len(acting), example.point[0]), acting])))
    assert np.abs(new - old).max() > 1e-4
    assert np.trapezoid(new - old, acting) == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize(
    ("graph", "changes"),
    [
        ("V1 -> V2; V1 <-> V2", [SOFT] * 2),  # a confounded factor would absorb
        ("V1 -> V2 <- V3", [SOFT, HARD, HARD | {"soft": ["V1", "V3"]}]),  # a kept ratio involves the absorbing latent
    ],
)
def test_where_the_argument_is_not_exact_nothing_is_claimed(graph, changes):
    assert identified(graph, changes).status("V1", "V2") == "open"


def test_explanations_tell_loops_and_bends_in_words():
    assert "contour lines" in identified("V1; V2", [{"soft": ["V1", "V2"]}]).explain("V1", "V2").remarks[0]
    carried = identified("V3 <- V1 -> V2", [SOFT] * 2).explain("V3", "V2").remarks[0]
    for words in ("Look at V1 and V2 alone", "New mechanisms of V2", "V3 has one mechanism"):
        assert words in carried
