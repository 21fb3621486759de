"""The nonparametric regression behind every R² that we report."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from latentmap.data.rows import Array

_KNOTS = np.linspace(-2.5, 2.5, 17)
_FEW_KNOTS, _FEW_INPUTS = np.array([-0.7, 0.7]), 20  # more inputs than this get coarser splines
_PENALTIES = np.logspace(-9, 1, 11)


def normal_scores(values: Array) -> Array:
    """Each column's ranks as standard normal quantiles, which no monotone map can alter."""
    return np.asarray(ndtri(rankdata(values, axis=0) / (len(values) + 1)))


def whitened(values: Array) -> Array:
    """Uncorrelated columns of variance 1. Directions without variance are dropped."""
    left, singular, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    return np.asarray(left[:, singular > 1e-7 * singular.max(initial=0)] * np.sqrt(len(values)))


def regress(inputs: Array, targets: Array, train: Array) -> Array:
    """Predictions for all rows, from a ridge regression on the rows where `train` is true.

    Its terms are the inputs, a spline of each, and random tanh features of all.
    """
    white = whitened(inputs / _spread(inputs)) if inputs.size else inputs
    if not white.shape[1]:
        return np.broadcast_to(targets[train].mean(axis=0), targets.shape)
    random = np.random.default_rng(0)
    width = int(np.clip(train.sum() // 12, 10, 500))
    directions = random.standard_normal((white.shape[1], width)) * random.uniform(0.3, 2, width)
    bumps = np.tanh(white @ directions / np.sqrt(white.shape[1]) + random.normal(0, 1.2, width))
    splines = _hinges(normal_scores(inputs), _KNOTS if inputs.shape[1] <= _FEW_INPUTS else _FEW_KNOTS)
    return _ridge(np.hstack([10 * white, bumps, splines]), targets, train)


def predict(inputs: Array, targets: Array, train: Array) -> Array:
    """Predictions for all rows of the targets' normal scores, fitted on the rows where `train` is true.

    The targets are regressed as they are and as normal scores, and a spline of both fits gives the
    answer, since a smooth function can turn sharp once its values are replaced by ranks.
    """
    scores = normal_scores(targets)
    first = normal_scores(regress(inputs, np.hstack([targets / _spread(targets), scores]), train))
    count = targets.shape[1]
    refined = [_ridge(_hinges(first[:, [i, count + i]]), scores[:, [i]], train, _PENALTIES[4:]) for i in range(count)]
    return np.hstack(refined).clip(scores.min(), scores.max())


def r_squared(inputs: Array, targets: Array, train: Array) -> Array:
    """For each target, on normal scores, on the rows where `train` is false."""
    actual = normal_scores(targets)[~train]
    error = ((actual - predict(inputs, targets, train)[~train]) ** 2).mean(axis=0)
    return np.asarray(1 - error / np.maximum(actual.var(axis=0), 1e-12))


def _spread(values: Array) -> Array:
    spread = values.std(axis=0)
    return np.asarray(np.where(spread > 0, spread, 1))


def _hinges(values: Array, knots: Array = _KNOTS) -> Array:
    return np.hstack([values, np.maximum(values[:, :, None] - knots, 0).reshape(len(values), -1)])


def _ridge(basis: Array, targets: Array, train: Array, penalties: Array = _PENALTIES) -> Array:
    """Each target gets the penalty with the least leave-one-out error."""
    basis = basis - basis[train].mean(axis=0)
    mean, rows = targets[train].mean(axis=0), int(train.sum())
    variances, axes = np.linalg.eigh(basis[train].T @ basis[train] / rows)
    turned = basis @ axes
    seen, centred = turned[train], targets[train] - mean
    moments, gains = seen.T @ centred / rows, 1 / (np.maximum(variances, 0) + penalties[:, None])
    spare = np.maximum(1 - (1 + seen**2 @ gains.T) / rows, 1e-6).T
    errors = [
        (((centred - seen @ (g[:, None] * moments)) / s[:, None]) ** 2).mean(axis=0)
        for g, s in zip(gains, spare, strict=True)
    ]
    return np.asarray(turned @ (gains[np.argmin(errors, axis=0)].T * moments) + mean)
