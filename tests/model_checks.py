"""Checks that two concrete models are a counterexample."""

import numpy as np
import pytest

from latentmap.identification.equations import owners
from latentmap.study.factors import factors


def with_jacobian(function, points, step):
    rows, size = points.shape
    shifts = step * np.concatenate([np.eye(size), -np.eye(size), np.zeros((1, size))])
    images = function((points[:, None] + shifts).reshape(-1, size)).reshape(rows, -1, size)
    return images[:, -1], (images[:, :size] - images[:, size:-1]).mT / (2 * step)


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
    if example.kind == "linear":  # otherwise the second's density is itself put together from mechanisms
        assert_obeys(example.second, study)
    spread = example.description.get("radius", 3) / 30
    points = example.point + spread * np.random.default_rng(0).standard_normal((2, len(example.point)))
    images, slopes = with_jacobian(example.transform, points, spread * 3e-3)
    for name in study.datasets:
        carried = example.second.log_density(name, images) + np.linalg.slogdet(slopes).logabsdet
        assert carried == pytest.approx(example.first.log_density(name, points), abs=3e-6)
    owner = np.array(owners(study))
    assert np.abs(slopes[:, owner == example.latent][:, :, owner == example.other]).max() > 1e-4
