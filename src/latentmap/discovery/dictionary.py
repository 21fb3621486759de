"""Factors where real changes share a part and keep a part of their own: a sparse dictionary.

    change, scaled to length 1 = sum of effects · directions + a remainder

The effects carry a lasso's penalty (Mairal et al. 2009). The number of factors is the smallest whose silhouette
(Rousseeuw 1987) is within a standard error of the best.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from latentmap.discovery.changes import Products
from latentmap.discovery.grouping import Grouping, nearest_factors
from latentmap.stats.matrices import Array

_PENALTY = 0.2
_ROUNDS = 25
_MOST_CHANGES = 1000  # to which the directions are fitted; the others are only placed
_STEP = 1.15  # from one number of factors that is tried to the next
_ALONE = 0.25  # a change stands alone if no factor explains this share of it
_SECOND = 0.25  # of what the main factor leaves, that a second must explain


def sparse_factors(products: Products, count: int | None, most: int | None = None) -> Grouping:
    """Fit the dictionary.

    Args:
        products: Of the changes.
        count: The number of factors. By default it is chosen, and clear changes that stand alone get one each.
        most: The largest number that is tried.
    """
    clearest = np.lexsort([-products.gram.diagonal(), products.misfit_errors])[:_MOST_CHANGES]
    cosines = products.among(clearest).cosines()
    values, axes = np.linalg.eigh(cosines)  # the correction for noise can make some negative
    vectors = axes[:, values > 1e-6] * np.sqrt(values[values > 1e-6])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    starts = _representatives(vectors, count or most or len(vectors) // 2)
    tried = [len(starts)] if count else np.unique(np.ceil(_STEP ** np.arange(2, 99)).clip(max=len(starts))).astype(int)
    fits, widths = [], []
    for size in tried:
        fits.append(_fitted(vectors, vectors[starts[:size]]))
        widths.append(silhouettes(vectors @ vectors.T, np.abs(vectors @ fits[-1].T).argmax(axis=1)))
    means = np.mean(widths, axis=1)
    directions = fits[int(np.argmax(means >= means.max() - widths[means.argmax()].std() / np.sqrt(len(vectors))))]

    weights = np.zeros((len(directions), len(products.gram)))
    weights[:, clearest] = (
        directions @ np.linalg.pinv(vectors, rcond=1e-3) / np.sqrt(products.gram.diagonal()[clearest])
    )
    weights /= np.sqrt(products.of_sums(weights).gram.diagonal().clip(1e-12))[:, None]
    if not count:
        weights = np.vstack([weights, _standing_alone(products, weights)])
    hits = nearest_factors(products, weights, _SECOND)
    if len(used := sorted({own[0] for own in hits})) < len(weights):
        weights, hits = weights[used], nearest_factors(products, weights[used], _SECOND)
    return Grouping(weights, hits, has_remainders=True)


def silhouettes(cosines: Array, groups: Array) -> Array:
    """How much nearer each change is to its own group than to the next, from -1 to 1. Alone in its group, it has 0."""
    own = np.unique(groups, return_inverse=True)[1]
    changes, sizes = np.arange(len(own)), np.bincount(own)
    sums = (sparse.csr_array((np.ones(len(own)), (own, changes))) @ (1 - np.abs(cosines))).T
    within, between = sums[changes, own] / np.maximum(sizes[own] - 1, 1), sums / sizes
    between[changes, own] = 1
    nearest = between.min(axis=1)
    return np.asarray((sizes[own] > 1) * (nearest - within) / np.maximum(np.maximum(within, nearest), 1e-9))


def _representatives(vectors: Array, count: int) -> list[int]:
    """Changes, each of which explains the most of what those before it leave. No start is left to chance."""
    shares, explained, chosen = (vectors @ vectors.T) ** 2, np.zeros(len(vectors)), []
    for _ in range(min(count, len(vectors))):
        chosen.append(int(np.argmax((shares - explained).clip(0).sum(axis=1))))
        explained = np.maximum(explained, shares[chosen[-1]])
    return chosen


def _fitted(vectors: Array, directions: Array) -> Array:
    """Coordinate descent on the effects and on the directions in turn."""
    effects = np.zeros((len(directions), len(vectors)))
    for _ in range(_ROUNDS):
        products, cosines = directions @ vectors.T, directions @ directions.T
        for factor in 2 * list(range(len(directions))):
            free = products[factor] - cosines[factor] @ effects + effects[factor]
            effects[factor] = free - free.clip(-_PENALTY, _PENALTY)
        wanted, overlaps = effects @ vectors, effects @ effects.T
        for factor in np.flatnonzero(overlaps.diagonal()).tolist():
            free = wanted[factor] - overlaps[factor] @ directions + overlaps[factor, factor] * directions[factor]
            directions[factor] = free / np.linalg.norm(free)
    return directions


def _standing_alone(products: Products, weights: Array) -> Array:
    """The weights of further factors: long changes that are like no other. They at most double the number."""
    lengths = np.sqrt(products.gram.diagonal())
    added: list[Array] = []
    explained = ((weights @ products.gram / lengths) ** 2).max(axis=0)
    # A short change may be mostly noise, which is like nothing.
    is_clear = products.misfit_errors < _ALONE / 2 if products.square_errors.any() else lengths >= np.median(lengths)
    for change in np.argsort(-lengths, kind="stable"):
        if is_clear[change] and explained[change] < _ALONE and len(added) < len(weights):
            added.append((np.arange(len(lengths)) == change) / lengths[change])
            explained = np.maximum(explained, (added[-1] @ products.gram / lengths) ** 2)
    return np.array(added).reshape(-1, len(lengths))
