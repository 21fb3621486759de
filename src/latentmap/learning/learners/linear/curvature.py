"""Directions that a curved measurement adds. They are functions of the stronger ones, and no sources of their own.

Taken for nuisance, they mislead the linear model: an intervention moves them too, so a latent absorbs them.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import linalg

from latentmap.learning.learners.linear.reduction import Reduction
from latentmap.learning.training.rows import SampleSize, TrainingRows
from latentmap.stats.curved import standardised, tanh_features, tanh_weights
from latentmap.stats.matrices import Array, slices, sums_by

_MOSTLY_CURVATURE = 0.4  # of a direction's signal
_SAMPLE = SampleSize(cells=6_000_000, fewest=4000, most=12_000)
_UNITS = 300
_FEATURES_AT_ONCE = 32
_ROWS_A_TERM = 10
_ROWS_A_SLOPE = 3
_LEAST_SIGNAL = 0.1  # of the noise's variance
_LEVELS_OFF_AT = 3  # standard deviations; a plain power would be decided by the outliers


def without_curvature(reduction: Reduction, rows: TrainingRows, least: int) -> tuple[Reduction, float]:
    """The reduction without such directions, and the share of all the signal that they held."""
    if reduction.factors <= least:
        return reduction, 0.0
    numbers, _, regimes = rows.sample(_SAMPLE.rows(rows.width))
    scaled = reduction.scaling(numbers)
    scaled -= scaled.mean(axis=0)
    variances = (scaled @ reduction.projection[:, : reduction.factors]).var(axis=0)
    before_widest_gap = least + int(np.argmax(variances[least - 1 : -1] / variances[least:]))
    straight, curved = reduction, 0.0
    for strong in sorted({before_widest_gap, least}, reverse=True):
        if straight.factors > strong:
            straight, dropped = _straightened(straight, scaled, regimes, strong)
            curved += dropped
    return straight, curved / float(variances.sum())


def _straightened(reduction: Reduction, scaled: Array, regimes: Array, strong: int) -> tuple[Reduction, float]:
    """Without the directions that the `strong` first ones predict, and with the variance of those."""
    factors = reduction.factors
    sources, weak = np.hsplit(scaled @ reduction.projection[:, :factors], [strong])
    bends = np.zeros_like(weak)
    for part in slices(scaled.shape[1], _FEATURES_AT_ONCE):
        predicted = sources @ reduction.basis[:strong, part]
        bends += _bends(predicted, scaled[:, part]) @ reduction.projection[part, strong:factors]
    weights = tanh_weights(strong, min(_UNITS, len(scaled) // _ROWS_A_TERM), np.random.default_rng(0))
    units = tanh_features(standardised(sources), weights)
    both, freedom = _beyond_lines(np.hstack([weak, bends, units]), sources, regimes)
    inner, terms = np.hsplit(both, [weak.shape[1]])
    slopes, _, used, _ = np.linalg.lstsq(terms.T @ terms, terms.T @ inner, rcond=1e-8)
    left, whole = inner - terms @ slopes, weak.T @ weak / len(weak)
    explained = inner.T @ inner / freedom - left.T @ left / max(freedom - used, 1)
    variances, axes = np.linalg.eigh(inner.T @ inner / freedom)
    shares, readouts = linalg.eigh(explained, axes * np.maximum(variances - 1, _LEAST_SIGNAL) @ axes.T)
    if not (is_curved := shares >= _MOSTLY_CURVATURE).any():
        return reduction, 0.0
    kept = np.linalg.qr(readouts[:, ~is_curved]).Q
    kept = kept @ np.linalg.eigh(kept.T @ whole @ kept).eigenvectors[:, ::-1]
    beside = 0 if reduction.is_whole else len(reduction.basis) - factors
    turn = np.zeros((len(reduction.basis), strong + kept.shape[1] + beside))
    turn[: factors + beside] = linalg.block_diag(np.eye(strong), kept, np.eye(beside))
    projection, basis = reduction.projection @ turn, turn.T @ reduction.basis
    straight = replace(reduction, projection=projection, basis=basis, factors=strong + kept.shape[1], is_whole=False)
    return straight, float(whole.trace() - (kept.T @ whole @ kept).trace())


def _bends(predicted: Array, scaled: Array) -> Array:
    """What a curve of each feature's own linear prediction adds to it, as where a sensor saturates."""
    earlier = [standardised(predicted)]
    bounded, bends = np.tanh(earlier[0] / _LEVELS_OFF_AT), np.zeros_like(predicted)
    for term in (bounded * bounded, bounded * bounded * bounded):
        for other in earlier:
            term -= other * (term * other).mean(axis=0)
        earlier.append(standardised(term))
        bends += earlier[-1] * (earlier[-1] * scaled).mean(axis=0)
    return bends


def _beyond_lines(values: Array, sources: Array, regimes: Array) -> tuple[Array, int]:
    """What a linear regression on the sources leaves within each regime, and its degrees of freedom.

    Across regimes a true latent looks curved too, wherever the others give the regime away. Regimes with too few
    rows for slopes of their own share theirs.
    """
    sizes, inner_sources, left = np.bincount(regimes), _within(sources, regimes), _within(values, regimes)
    groups = np.where(sizes[regimes] >= _ROWS_A_SLOPE * sources.shape[1], regimes, -1)
    freedom = len(values) - np.count_nonzero(sizes)
    for own in (groups == group for group in np.unique(groups)):
        left[own] -= inner_sources[own] @ (np.linalg.pinv(inner_sources[own]) @ left[own])
        freedom -= sources.shape[1]
    return left, max(int(freedom), 1)


def _within(values: Array, regimes: Array) -> Array:
    return np.asarray(values - sums_by(regimes, values)[regimes] / np.bincount(regimes)[regimes, None])
