import numpy as np
import pytest
from model_checks import assert_is_counterexample

import latentmap as lm
from benchmarks.random_studies import small_study
from latentmap.identification.linear_gaussian import entangled_pairs
from latentmap.identification.objections import Objections
from latentmap.identification.proof import Proof


def test_both_models_obey_the_study_give_the_same_data_and_differ_as_claimed():
    studies = [lm.example(name) for name in ("epilepsy", "non-markovian", "collider", "example-a28")]
    kinds = []
    for study in [*studies, *(small_study(seed, sizes=(3, 4), vectors=seed % 4 == 0) for seed in range(25))]:
        result = lm.identify(study)
        one_of_each = {
            kind: (q, z) for q, row in result.to_json()["counterexamples"].items() for z, kind in row.items()
        }
        for kind, pair in one_of_each.items():
            example = result.counterexample(*pair)
            if example is None:  # some loops need richer confounders than the additive ones of the concrete models
                assert study.graph.bidirected
                assert "loops" in result.explain(*pair, brief=True).remarks[0]
                continue
            assert_is_counterexample(example, study)
            kinds.append(kind)
    assert kinds.count("linear") > 10
    assert kinds.count("nonlinear") > 3


def test_a_proved_pair_has_no_counterexample_to_give():
    assert lm.identify(lm.example("epilepsy")).counterexample("Drug", "Sleep") is None


def test_soundness_without_confounding():
    proofs = examples = 0
    for seed in range(700):
        study = small_study(seed, sizes=(2, 5), confounding=False, vectors=seed % 10 == 0)
        proof = Proof(study)
        objections = Objections(proof)
        shown = entangled_pairs(study) | set(filter(objections.window, study.goal_pairs("all")))
        assert not proof.proved(shown), seed
        proofs, examples = proofs + len(proof.proved(study.goal_pairs("all"))), examples + len(shown)
    assert min(proofs, examples) > 500


def test_with_confounding_a_pair_with_both_stays_disentangled_with_a_warning():
    datasets = {"plain": {}} | {name: {"soft": ["C"]} for name in "wxyz"}
    study, pair = lm.Study.from_dict({"graph": "A -> B <-> C; D", "datasets": datasets}), ("B", "D")
    result = lm.identify(study)
    assert result.status(*pair) == "disentangled"
    assert pair[1] not in result.entangled_with[pair[0]]
    assert any("scalar noise" in warning for warning in result.warnings)
    assert any("scalar noise" in remark for remark in result.explain(*pair).remarks)
    assert_is_counterexample(result.counterexample(*pair), study)


def test_a_swap_that_reaches_a_child_is_a_real_model():
    """(V2, V1, V3 − a·V1 + V2) has independent roots, and a third coordinate that follows the first alone."""
    study = lm.example("swap-reaches-child")
    model = lm.identify(study).counterexample("V3", "V1").first
    for name in study.datasets:
        covariance = model.moments(name)[1]
        matrix = np.array([[0, 1, 0], [1, 0, 0], [-covariance[2, 0] / covariance[0, 0], 1, 1]])
        swapped = matrix @ covariance @ matrix.T
        assert swapped[0, 1] == pytest.approx(0)
        assert np.linalg.solve(swapped[:2, :2], swapped[:2, 2]) == pytest.approx([1, 0])
    assert not lm.identify(study).is_disentangled("V3", "V2")


def test_the_search_is_skipped_with_a_word_in_large_studies():
    study = lm.Study.from_dict({"graph": " -> ".join(f"V{n}" for n in range(14)), "datasets": {"a": {}}})
    assert "--counterexamples" in lm.identify(study).warnings[0]
    asked = lm.identify(study, counterexamples=True)
    assert asked.to_json()["counterexamples"]["V1"]["V0"] == "linear"
    assert not asked.warnings
