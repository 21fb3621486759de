"""The nonparametric regression behind every R² that we report."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtri, ndtri
from scipy.stats import rankdata

from latentmap.data.rows import Array

_KNOTS = np.linspace(-2.5, 2.5, 17)
_FEW_KNOTS, _FEW_INPUTS = np.array([-0.7, 0.7]), 20  # more inputs than this get coarser splines
_ROWS_A_BUMP, _BUMPS_AN_INPUT, _MOST_BUMPS = 12, 30, 500  # a curve in one input needs few, and is the common case
_SCREENED, _BINS = 5, 8  # more inputs than this are also screened, each in so many bins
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
    width = int(np.clip(train.sum() // _ROWS_A_BUMP, 10, min(_BUMPS_AN_INPUT * white.shape[1] ** 2, _MOST_BUMPS)))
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


def linear_fit(inputs: Array, targets: Array, train: Array) -> Array:
    """Predictions for all rows, from a linear ridge regression on the rows where `train` is true."""
    return _ridge(inputs / _spread(inputs), targets, train)


def r_squared(inputs: Array, targets: Array, train: Array) -> Array:
    """For each target, on normal scores, on the rows where `train` is false.

    A curve in one input of many drowns in a regression on all of them. So a second regression takes the linear
    fit, and only those inputs on which its residual depends. The better of the two counts.
    """
    scores = normal_scores(targets)

    def explained(predicted: Array, actual: Array) -> Array:
        error = ((actual - predicted)[~train] ** 2).mean(axis=0)
        return np.asarray(1 - error / np.maximum(actual[~train].var(axis=0), 1e-12))

    shares = explained(predict(inputs, targets, train), scores)
    if inputs.shape[1] > _SCREENED:
        straight = linear_fit(inputs, scores, train)
        for i, chosen in enumerate(_curved_in(inputs[train], (scores - straight)[train])):
            few = np.column_stack([straight[:, i], inputs[:, chosen]])
            shares[i] = max(shares[i], explained(predict(few, targets[:, [i]], train), scores[:, [i]])[0])
    return shares


def _curved_in(inputs: Array, residuals: Array) -> list[Array]:
    """For each residual, the few inputs with which its mean or its spread clearly varies."""
    rows, size = inputs.shape
    bins = (rankdata(inputs, axis=0, method="ordinal") - 1) * _BINS // rows + np.arange(size) * _BINS
    members = csr_array((np.ones(bins.size), (bins.ravel(), np.repeat(np.arange(rows), size))), (size * _BINS, rows))
    statistic = np.zeros((size, residuals.shape[1]))
    for values in (residuals, np.abs(residuals)):
        sums = members @ ((values - values.mean(axis=0)) / _spread(values))
        statistic += (sums**2).reshape(size, _BINS, -1).sum(axis=1) * _BINS / rows
    is_clear = statistic > chdtri(2 * (_BINS - 1), 0.01 / size)
    strongest = np.argsort(-statistic, axis=0)[: _SCREENED - 2].T
    return [chosen[is_clear[chosen, i]] for i, chosen in enumerate(strongest)]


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
