"""From changes to factors: by their lines where they keep to lines, and otherwise by a sparse dictionary."""

from __future__ import annotations

import numpy as np

from latentmap.discovery.changes import Products
from latentmap.discovery.dictionary import separation, sparse_factors
from latentmap.discovery.grouping import Grouping, Tolerance, along_lines, centres_of, nearest_factors, tight_lines
from latentmap.stats.matrices import Array

# The squared cosines of the lines with their nearest neighbours: more than a few confounded factors would give.
_CROWDED_SUM, _CROWDED_MEAN = 2.5, 0.1
_WELL_APART = 0.6  # a `separation`
_SHARED = 0.25  # the cosine that three in four pairs of lines exceed, where one response is common to all
_LEAST_PART, _ERRORS = 0.02, 3.5  # of a change's squared length, and standard errors, for a part of it to count
_FEWEST_BESIDE = 3  # factors beside a shared response; fewer would be a bent line


def find_factors(products: Products, tolerance: Tolerance, count: int | None, like: Grouping | None = None) -> Grouping:
    """Find the factors.

    Args:
        products: Of the changes.
        tolerance: How far a curved measurement may bend a line.
        count: The number of factors, if it is known.
        like: What was found in all the rows, if these are some of them. Its kind of model is kept.
    """
    if like is None or like.shared is not None:
        beside = _beside_a_shared_response(products, tolerance, like)
        if beside and count in (None, len(beside.weights)):
            return beside
    return _lines_or_dictionary(products, tolerance, count, like)


def _lines_or_dictionary(
    products: Products, tolerance: Tolerance, count: int | None, like: Grouping | None
) -> Grouping:
    if like and like.has_remainders:
        return sparse_factors(products, len(like.weights) - (like.shared is not None))
    lines = along_lines(products, tolerance)
    overlaps = (products.of_sums(lines.weights).cosines() ** 2 - np.eye(len(lines.weights))).max(axis=1)
    if like is None and overlaps.sum() > _CROWDED_SUM and overlaps.mean() > _CROWDED_MEAN:
        fitted, cosines = sparse_factors(products, count), products.cosines()
        least = _separation(cosines, fitted)
        if len(lines.weights) > len(fitted.weights):  # near copies, such as a compound's doses, make lines too
            least = max(least, _WELL_APART)
        if count or _separation(cosines, lines) < least:
            return fitted
    return along_lines(products, tolerance, count) if count else lines


def _separation(cosines: Array, found: Grouping) -> float:
    return separation(cosines, np.array([own[0] for own in found.hits]))


def _beside_a_shared_response(products: Products, tolerance: Tolerance, like: Grouping | None) -> Grouping | None:
    """Where all changes lean one way, that way is a factor, and the others are sought in what it leaves."""
    lines, lengths = tight_lines(products), np.sqrt(products.gram.diagonal())
    if len(lines) < _FEWEST_BESIDE:
        return None
    centres = centres_of(products, lines)
    if np.quantile(products.of_sums(centres).cosines()[np.triu_indices(len(lines), 1)], 0.25) < _SHARED:
        return None
    shared = centres.sum(axis=0)
    shared /= np.sqrt(shared @ products.gram @ shared)
    along = products.gram @ shared
    least = _LEAST_PART + _ERRORS * products.misfit_errors
    own = np.flatnonzero(1 - (along / lengths) ** 2 > least)
    if len(own) < _FEWEST_BESIDE:
        return None
    rests = products.among(own)
    rests = Products(rests.gram - np.outer(along[own], along[own]), rests.noise, rests.square_errors)
    # The rests sum to nothing, so each would pass for a mixture of the others.
    found = _lines_or_dictionary(rests, tolerance._replace(plane=-np.inf), None, like)
    if len(found.weights) < _FEWEST_BESIDE:
        return None

    weights = np.zeros((len(found.weights), len(lengths)))
    weights[:, own] = found.weights
    weights = np.vstack([weights - np.outer(weights @ along, shared), shared])
    last, beside = len(found.weights), dict(zip(own.tolist(), found.hits, strict=True))
    has_shared = along**2 > np.maximum(_SHARED**2 * lengths**2, _ERRORS**2 * products.noise)
    hits = [beside.get(n, ()) + (last,) * bool(has_shared[n] or n not in beside) for n in range(len(lengths))]
    return Grouping(weights, hits, found.has_remainders, last)


def placed_beside(products: Products, found: Grouping) -> list[tuple[int, ...]]:
    """The factors of changes that had no part in `found`, whose weights must cover them with zeros."""
    if found.shared is None:
        return nearest_factors(products, found.weights)
    along = products.gram @ found.weights[found.shared]
    gram = products.gram - np.outer(along, along)
    is_own = gram.diagonal() > (_LEAST_PART + _ERRORS * products.misfit_errors) * products.gram.diagonal()
    np.fill_diagonal(gram, np.maximum(gram.diagonal(), _LEAST_PART * products.gram.diagonal()))
    hits = nearest_factors(Products(gram, products.noise, products.square_errors), found.weights[:-1])
    return [own * bool(has_own) + (found.shared,) for own, has_own in zip(hits, is_own, strict=True)]
