"""The factors' directions, where it is known which arms move which factors.

changes ≈ effects · directions, with effects[arm, factor] = 0 wherever pattern[arm, factor] is false
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from latentmap.stats.matrices import Array

_ROUNDS = 50
_SETTLED = 1e-5  # the gain of a round, as a share of the changes' sum of squares
_NEGLIGIBLE = 1e-8


class Directions(NamedTuple):
    """`directions` is (factors, columns), each of length 1 or, where the changes leave it open, 0."""

    directions: Array
    effects: Array


def fit_directions(changes: Array, pattern: Array, weights: Array, main: Array | None = None) -> Directions:
    """Alternating least squares.

    If all arms that move one factor also move another, the changes leave open how much of the other's direction is in
    the first's. It is then given none, so that the scores of the two are uncorrelated.

    Args:
        changes: (arms, columns), whitened.
        pattern: (arms, factors): which effects may differ from 0.
        weights: For each arm.
        main: Each arm's main factor. A factor starts along the arms whose main factor it is.

    >>> changes, pattern = np.array([[2.0, 0], [0, 1], [-2, 3]]), np.array([[1, 0], [0, 1], [1, 1]], bool)
    >>> np.abs(fit_directions(changes, pattern, np.ones(3)).effects[2]).round(3)
    array([2., 3.])
    """
    weighted = changes * np.sqrt(weights)[:, None]
    is_main = pattern.sum(axis=1, keepdims=True) == 1 if main is None else main[:, None] == np.arange(pattern.shape[1])
    directions, explained = _start(weighted, pattern, pattern & is_main), 0.0
    for _ in range(_ROUNDS):
        effects = effects_along(directions, weighted, pattern)
        directions = _least_squares(effects, weighted)
        before, explained = explained, float((effects.T @ effects * (directions @ directions.T)).sum())
        directions = _unit(directions)
        if explained - before <= _SETTLED * explained:
            break
    directions = _without_nesting(directions, pattern)
    return Directions(directions, effects_along(directions, changes, pattern))


def effects_along(directions: Array, changes: Array, pattern: Array) -> Array:
    """(arms, factors): each whitened change, regressed on the directions that the `pattern` allows it."""
    gram, products, effects = directions @ directions.T, changes @ directions.T, np.zeros(pattern.shape)
    gram[np.diag_indices_from(gram)] += _NEGLIGIBLE * np.where(gram.diagonal() > 0, gram.diagonal(), 1)
    sizes = pattern.sum(axis=1)
    for size in np.unique(sizes[sizes > 0]):
        arms = np.flatnonzero(sizes == size)[:, None]
        own = np.nonzero(pattern[arms[:, 0]])[1].reshape(-1, size)
        effects[arms, own] = np.linalg.solve(gram[own[:, :, None], own[:, None]], products[arms, own, None])[..., 0]
    return effects


def _least_squares(effects: Array, changes: Array) -> Array:
    gram = effects.T @ effects
    ridge = _NEGLIGIBLE * np.where(gram.diagonal() > 0, gram.diagonal(), 1)
    return np.asarray(np.linalg.solve(gram + np.diag(ridge), effects.T @ changes))


def _start(changes: Array, pattern: Array, is_main: Array) -> Array:
    """Each factor along the main axis of what the factors before it leave of its arms.

    A response that several factors' arms share goes first, or those factors would take it up.
    """
    directions = np.zeros((pattern.shape[1], changes.shape[1]))
    has_main, shared = is_main.any(axis=0), pattern.T.astype(float) @ pattern
    is_wide = ((shared == shared.diagonal()) & has_main).sum(axis=1) > 1
    for factor in np.argsort(np.where(has_main, 1, np.where(is_wide, 0, 2)), kind="stable"):
        own = (is_main if has_main[factor] else pattern)[:, factor]
        left = changes[own] - effects_along(directions, changes[own], pattern[own]) @ directions
        if (left**2).sum() > _NEGLIGIBLE * (changes[own] ** 2).sum():
            directions[factor] = _main_axis(left)
    return directions


def _main_axis(changes: Array) -> Array:
    return _unit(np.linalg.eigh(changes @ changes.T).eigenvectors[:, -1] @ changes)


def _without_nesting(directions: Array, pattern: Array) -> Array:
    shared = pattern.T.astype(float) @ pattern
    order, directions = np.argsort(-shared.diagonal(), kind="stable"), directions.copy()
    for place, factor in enumerate(order):
        if len(wider := directions[order[:place][shared[factor, order[:place]] == shared[factor, factor]]]):
            left = directions[factor] - np.linalg.lstsq(wider.T, directions[factor])[0] @ wider
            directions[factor] = _unit(left) if left @ left > _NEGLIGIBLE else 0
    return directions


def _unit(vectors: Array) -> Array:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1))
