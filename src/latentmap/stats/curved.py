"""The one curved regression: a ridge regression on random tanh features (Rahimi and Recht 2007).

`regress` is the whole of it, and `r_squared` and `curved_share` are the two questions that it answers. A model that
stores its curve, or adds terms of its own, takes the features alone: `tanh_weights` and `tanh_features`.
"""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtri, ndtri
from scipy.stats import rankdata

from latentmap.stats.matrices import Array
from latentmap.stats.regression import PENALTIES, Information, ridge

_KNOTS = np.linspace(-2.5, 2.5, 17)
_FEW_KNOTS, _FEW_INPUTS = np.array([-0.7, 0.7]), 20  # more inputs than this get coarser splines
_ROWS_A_FEATURE = 12
_SCREENED, _BINS = 5, 8  # more inputs than this are also screened, each in so many bins


def tanh_weights(inputs: int, count: int, random: np.random.Generator) -> Array:
    """The weights of `count` features of so many standardised `inputs`, gentle and steep. The last row is the bias."""
    slopes = random.standard_normal((inputs, count)) * random.uniform(0.3, 2, count) / np.sqrt(inputs)
    return np.vstack([slopes, random.normal(0, 1.2, count)])


def tanh_features(inputs: Array, weights: Array) -> Array:
    """(rows, count), from (rows, inputs) and their `tanh_weights`."""
    return np.asarray(np.tanh(inputs @ weights[:-1] + weights[-1]))


def regress(inputs: Array, targets: Array, train: Array) -> Array:
    """Predictions of the (rows, targets) for all rows, from a fit to those where `train` is true.

    The terms are the inputs, a spline of each, and tanh features of all.

    >>> x = np.linspace(-2, 2, 400)[:, None]
    >>> bool(np.abs(regress(x, x**2, np.arange(400) % 2 == 0) - x**2).mean() < 0.01)
    True
    """
    white = whitened(standardised(inputs)) if inputs.size else inputs
    if not (size := white.shape[1]):
        return np.broadcast_to(targets[train].mean(axis=0), targets.shape)
    # A curve in one input needs few features, and is the common case.
    count = int(np.clip(train.sum() // _ROWS_A_FEATURE, 10, min(30 * size**2, 500)))
    features = tanh_features(white, tanh_weights(size, count, np.random.default_rng(0)))
    splines = _hinges(normal_scores(inputs), _KNOTS if inputs.shape[1] <= _FEW_INPUTS else _FEW_KNOTS)
    return ridge(np.hstack([10 * white, features, splines]), targets, train)


def linear_fit(inputs: Array, targets: Array, train: Array) -> Array:
    """As `regress`, with the inputs as the only terms."""
    return ridge(standardised(inputs), targets, train)


def curved_share(inputs: Array, targets: Array, count: int = 60) -> Array:
    """For each target, the share of what a straight line leaves that `count` tanh features explain.

    It is an adjusted R², so it is near 0, on either side, where there is no curve. It needs no held-out rows.
    """
    weights = tanh_weights(inputs.shape[1], min(count, len(inputs) // _ROWS_A_FEATURE), np.random.default_rng(0))
    straight = np.column_stack([standardised(inputs), np.ones(len(inputs))])

    def residual_variance(terms: Array) -> Array:
        slopes = Information.of(terms.T @ terms).solve(terms.T @ targets)
        return np.asarray((((targets - terms @ slopes) ** 2).sum(axis=0) + 1e-12) / (len(terms) - terms.shape[1]))

    curved = np.hstack([straight, tanh_features(straight[:, :-1], weights)])
    return np.asarray(1 - residual_variance(curved) / residual_variance(straight))


def r_squared(inputs: Array, targets: Array, train: Array) -> Array:
    """For each target, on normal scores, on the rows where `train` is false.

    A curve in one input of many drowns in a regression on all of them. So a second regression takes the linear
    fit, and only those inputs on which its residual depends. The better of the two counts.
    """
    scores = normal_scores(targets)

    def explained(predicted: Array, actual: Array) -> Array:
        error = ((actual - predicted)[~train] ** 2).mean(axis=0)
        return np.asarray(1 - error / np.maximum(actual[~train].var(axis=0), 1e-12))

    shares = explained(_predicted_scores(inputs, targets, train), scores)
    if inputs.shape[1] > _SCREENED:
        straight = linear_fit(inputs, scores, train)
        for i, chosen in enumerate(_curved_in(inputs[train], (scores - straight)[train])):
            few = np.column_stack([straight[:, i], inputs[:, chosen]])
            shares[i] = max(shares[i], explained(_predicted_scores(few, targets[:, [i]], train), scores[:, [i]])[0])
    return shares


def standardised(values: Array) -> Array:
    """Columns of mean 0 and variance 1. A constant one becomes 0."""
    spread = values.std(axis=0)
    return np.asarray((values - values.mean(axis=0)) / np.where(spread > 0, spread, 1))


def whitened(values: Array) -> Array:
    """Uncorrelated columns of variance 1. Directions without variance are dropped."""
    left, singular, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    return np.asarray(left[:, singular > 1e-7 * singular.max(initial=0)] * np.sqrt(len(values)))


def normal_scores(values: Array) -> Array:
    """Each column's ranks as standard normal quantiles, which no monotone map can alter."""
    return np.asarray(ndtri(rankdata(values, axis=0) / (len(values) + 1)))


def _predicted_scores(inputs: Array, targets: Array, train: Array) -> Array:
    """Predictions of the targets' normal scores.

    The targets are regressed as they are and as normal scores, and a spline of both fits gives the
    answer, since a smooth function can turn sharp once its values are replaced by ranks.
    """
    scores = normal_scores(targets)
    first = normal_scores(regress(inputs, np.hstack([standardised(targets), scores]), train))
    count = targets.shape[1]
    refined = [ridge(_hinges(first[:, [i, count + i]]), scores[:, [i]], train, PENALTIES[4:]) for i in range(count)]
    return np.hstack(refined).clip(scores.min(), scores.max())


def _curved_in(inputs: Array, residuals: Array) -> list[Array]:
    """For each residual, the few inputs with which its mean or its spread clearly varies."""
    rows, size = inputs.shape
    bins = (rankdata(inputs, axis=0, method="ordinal") - 1) * _BINS // rows + np.arange(size) * _BINS
    members = csr_array((np.ones(bins.size), (bins.ravel(), np.repeat(np.arange(rows), size))), (size * _BINS, rows))
    statistic = np.zeros((size, residuals.shape[1]))
    for values in (residuals, np.abs(residuals)):
        sums = members @ standardised(values)
        statistic += (sums**2).reshape(size, _BINS, -1).sum(axis=1) * _BINS / rows
    is_clear = statistic > chdtri(2 * (_BINS - 1), 0.01 / size)
    strongest = np.argsort(-statistic, axis=0)[: _SCREENED - 2].T
    return [chosen[is_clear[chosen, i]] for i, chosen in enumerate(strongest)]


def _hinges(values: Array, knots: Array = _KNOTS) -> Array:
    return np.hstack([values, np.maximum(values[:, :, None] - knots, 0).reshape(len(values), -1)])
