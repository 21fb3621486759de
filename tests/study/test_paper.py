"""The paper's own objects, on its worked examples."""

import pytest

import latentmap as lm
from latentmap import paper

NON_MARKOVIAN = lm.parse_graph("V1 -> V2 <-> V3 -> V4")


def test_c_components_of_example_8():
    assert paper.c_components(NON_MARKOVIAN) == (("V1",), ("V2", "V3"), ("V4",))
    assert len(paper.c_components(NON_MARKOVIAN, hard=["V3"])) == 4


def test_the_factorisation_of_equation_85_depends_on_the_order():
    usual = paper.factorisation(NON_MARKOVIAN, ["V1", "V2", "V3", "V4"])
    assert usual == {"V1": (), "V2": ("V1",), "V3": ("V1", "V2"), "V4": ("V3",)}
    other = ["V1", "V3", "V2", "V4"]
    assert paper.extended_parents(NON_MARKOVIAN, "V2", other) == ("V1", "V3")
    assert paper.extended_parents(NON_MARKOVIAN, "V3", other) == ()
    with pytest.raises(lm.LatentmapError, match="topological"):
        paper.factorisation(NON_MARKOVIAN, ["V2", "V1", "V3", "V4"])


def test_the_comparison_of_example_15():
    study = lm.example("epilepsy-no-trial")
    assert paper.delta_v(study, "d2", "d1") == ("V3",)
    assert paper.invariant_factors(study, "d2", "d1") == ("V1", "V2")
    assert paper.delta_q(study, "d2", "d1") == ("V2", "V3")


def test_delta_q_of_examples_21_and_25():
    found = [paper.delta_q(lm.example("example-21"), name, "d1") for name in ("d2", "d3", "d4")]
    assert found == [("V1", "V2", "V3"), ("V1", "V2", "V3"), ("V1",)]
    assert paper.delta_q(lm.example("epilepsy"), "trial", "boston") == ("Sleep", "Drug")


def test_markov_networks():
    assert paper.markov_network(lm.example("example-22").graph) == (("V1", "V2"), ("V2", "V3"))
    assert ("V1", "V3") in paper.markov_network(lm.example("collider").graph)
    assert paper.markov_network(NON_MARKOVIAN, hard=["V3"]) == (("V1", "V2"), ("V3", "V4"))
