import numpy as np
import pytest

import latentmap as lm
from benchmarks.random_studies import small_study
from latentmap.identification.equations import owners
from latentmap.identification.linear_gaussian import entangled_pairs
from latentmap.identification.objections import Objections
from latentmap.identification.proof import Proof
from latentmap.study.factors import factors


def jacobian(function, points, step=1e-6):
    shifts = step * np.eye(points.shape[1])
    return np.stack([(function(points + shift) - function(points - shift)) / (2 * step) for shift in shifts], axis=-1)


def assert_obeys(model, study):
    """Only latents in a common scope interact, and equal mechanisms give equal regressions."""
    owner, known = owners(study), {}
    for name in study.datasets:
        mean, covariance = model.moments(name)
        precision, sharing = np.linalg.inv(covariance), [set(factor.scope) for factor in factors(study, name)]
        for i, j in np.ndindex(precision.shape):
            assert any({owner[i], owner[j]} <= scope for scope in sharing) or abs(precision[i, j]) < 1e-8
        cut = study.cut_graph(name)
        for latent in (latent for latent in study.latents if not cut.spouses[latent]):
            own, given = ([i for i, q in enumerate(owner) if q in names] for names in ([latent], cut.parents[latent]))
            weights = np.linalg.solve(covariance[np.ix_(given, given)], covariance[np.ix_(given, own)])
            noise = covariance[np.ix_(own, own)] - covariance[np.ix_(own, given)] @ weights
            conditional = np.concatenate([weights.ravel(), mean[own] - mean[given] @ weights, noise.ravel()])
            assert conditional == pytest.approx(known.setdefault(study.mechanism(name, latent), conditional), abs=1e-7)


def assert_is_counterexample(example, study):
    assert_obeys(example.first, study)
    assert_obeys(example.second, study)
    spread = example.description.get("radius", 3) / 10
    points = example.point + spread * np.random.default_rng(0).standard_normal((3, len(example.point)))
    slopes, images = jacobian(example.transform, points, spread * 1e-4), example.transform(points)
    for name in study.datasets:
        carried = example.second.log_density(name, images) + np.linalg.slogdet(slopes).logabsdet
        assert carried == pytest.approx(example.first.log_density(name, points), abs=1e-5)
    owner = np.array(owners(study))
    assert np.abs(slopes[:, owner == example.latent][:, :, owner == example.other]).max() > 1e-4


def test_both_models_obey_the_study_give_the_same_data_and_differ_as_claimed():
    studies = [lm.example(name) for name in ("epilepsy", "non-markovian", "collider", "example-a28")]
    kinds = []
    for study in [*studies, *(small_study(seed, sizes=(3, 4), vectors=seed % 4 == 0) for seed in range(25))]:
        result = lm.identify(study)
        one_of_each = {
            kind: (q, z) for q, row in result.to_json()["counterexamples"].items() for z, kind in row.items()
        }
        for kind, pair in one_of_each.items():
            if example := result.counterexample(*pair):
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
