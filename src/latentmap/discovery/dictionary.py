"""Factors where real changes share a part and keep a part of their own: a sparse dictionary.

    change, scaled to length 1 = sum of effects · directions + a remainder

The effects carry a lasso's penalty (Mairal et al. 2009). The number of factors is the one that parts the changes best.
"""

from __future__ import annotations

from functools import cache

import numpy as np
from scipy import sparse

from latentmap.discovery.changes import Products
from latentmap.discovery.grouping import Grouping, nearest_factors
from latentmap.stats.matrices import Array

_PENALTY = 0.2
_ROUNDS = 25
_MOST_CHANGES = 1000  # to which the directions are fitted; the others are only placed
_MOST_A_ROOT = 3  # factors that are tried, over the root of the number of changes
_STEP = 1.25  # from one number of factors that is tried to the next
_ALONE = 0.25  # a change stands alone if no factor explains this share of it
_SECOND = 0.25  # of what the main factor leaves, that a second must explain


def sparse_factors(products: Products, count: int | None) -> Grouping:
    """Fit the dictionary.

    Args:
        products: Of the changes.
        count: The number of factors. By default it is chosen, and clear changes that stand alone get one each.
    """
    clearest = np.lexsort([-products.gram.diagonal(), products.misfit_errors])[:_MOST_CHANGES]
    cosines = products.among(clearest).cosines()
    values, axes = np.linalg.eigh(cosines)  # the correction for noise can make some negative
    vectors = axes[:, values > 1e-6] * np.sqrt(values[values > 1e-6])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    starts = _representatives(vectors, count or int(min(len(vectors) / 2, _MOST_A_ROOT * np.sqrt(len(vectors)))))
    directions = _fitted(vectors, vectors[starts]) if count else _best_of_all_sizes(vectors, starts)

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


def separation(cosines: Array, groups: Array) -> float:
    """The mean silhouette (Rousseeuw 1987): how much nearer a change is to its own group than to the next.

    It is discounted by the share of the changes that the groups use up. Otherwise it hardly falls as true groups are
    split into smaller ones, such as a mechanism into its compounds.
    """
    own = np.unique(groups, return_inverse=True)[1]
    changes, sizes = np.arange(len(own)), np.bincount(own)
    sums = (sparse.csr_array((np.ones(len(own)), (own, changes))) @ (1 - np.abs(cosines))).T
    within, between = sums[changes, own] / np.maximum(sizes[own] - 1, 1), sums / sizes
    between[changes, own] = 1
    nearest = between.min(axis=1)
    widths = (sizes[own] > 1) * (nearest - within) / np.maximum(np.maximum(within, nearest), 1e-9)
    return float(widths.mean() * np.sqrt(1 - len(sizes) / len(own)))


def _best_of_all_sizes(vectors: Array, starts: list[int]) -> Array:
    """The sizes are tried in growing steps, and then more finely round the best."""
    cosines, fits = vectors @ vectors.T, {}

    @cache
    def score(size: int) -> float:
        fits[size] = _fitted(vectors, vectors[starts[:size]])
        return separation(cosines, np.abs(vectors @ fits[size].T).argmax(axis=1))

    def best_of(sizes: Array) -> int:
        return max(sorted({int(size) for size in sizes.round().clip(1, len(starts))}), key=score)

    return fits[best_of(best_of(2 * _STEP ** np.arange(30)) * _STEP ** np.linspace(-1, 1, 13))]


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
