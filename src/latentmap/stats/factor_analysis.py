"""Factor analysis: the directions in which features vary together, and each feature's own noise."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import linalg

from latentmap.stats.matrices import Array

QUIETEST = 1e-8  # of a feature's variance; keeps a noiseless feature's weight finite
_ABOVE_EDGE = 1.05  # the largest eigenvalue of noise scatters round the edge
_MANY = 300  # features
_SETTLED = 0.02  # the largest relative change of a noise in one round


class Factors(NamedTuple):
    """covariance ≈ loadings · loadingsᵀ + diag(noise), with `loadings` (features, factors), strongest first."""

    loadings: Array
    noise: Array


def noise_edge(rows: float, columns: int) -> float:
    """The largest eigenvalue that the covariance of pure noise of variance 1 has (Marchenko and Pastur 1967)."""
    return float(_ABOVE_EDGE * (1 + np.sqrt(columns / rows)) ** 2)


def factor_analysis(covariance: Array, rows: int, *, least: int = 0, most: int = 500) -> Factors:
    """The factors that stand out of the noise of `rows` rows, but no fewer than `least`. No feature may be constant.

    >>> random = np.random.default_rng(0)
    >>> x = random.normal(size=(5000, 3)) @ random.normal(size=(3, 40)) + random.normal(size=(5000, 40))
    >>> factor_analysis(np.cov(x.T), len(x)).loadings.shape
    (40, 3)
    """
    size, variances = len(covariance), covariance.diagonal()
    most = min(max(most, least), size)
    noise = _first_noise(covariance, rows)
    for _ in range(30 if size <= _MANY else 4):  # with many features, the first guess is close
        scale = np.sqrt(noise)
        strengths, axes = _strongest(covariance / scale / scale[:, None], noise_edge(rows, size), least)
        count = int(np.clip((strengths > noise_edge(rows, size)).sum(), least, most))
        strengths, axes = strengths[::-1][:count], axes[:, ::-1][:, :count]
        loadings = scale[:, None] * axes * np.sqrt(np.maximum(strengths - 1, 0.01))
        before, noise = (
            noise,
            np.maximum(variances - (loadings**2).sum(axis=1), np.maximum(noise / 4, QUIETEST * variances)),
        )
        if np.abs(noise / before - 1).max() < _SETTLED:
            break
    return Factors(loadings, noise)


def _strongest(matrix: Array, edge: float, least: int) -> tuple[Array, Array]:
    """Rising eigenvalues with their vectors: at least those above the `edge`, and no fewer than `least`."""
    if len(matrix) > _MANY:  # a few vectors cost a third of all
        strengths, axes = linalg.eigh(matrix, subset_by_value=(edge, np.inf))
        if len(strengths) >= least:
            return strengths, axes
    strengths, axes = linalg.eigh(matrix, driver="evd")
    return strengths, axes


def _first_noise(covariance: Array, rows: int) -> Array:
    """What a regression on all other features leaves of each, which is an upper bound."""
    size, variances = len(covariance), covariance.diagonal()
    if rows < 2 * size:
        return np.array(variances)
    unexplained = 1 / linalg.inv(covariance + np.diag(QUIETEST * variances)).diagonal()
    return np.asarray(np.clip(unexplained * rows / (rows - size), QUIETEST * variances, variances))
