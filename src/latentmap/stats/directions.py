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
    """`mixing` is (factors, arms), and sums the changes to the directions. `effects` is (arms, factors)."""

    mixing: Array
    effects: Array


def fit_directions(changes: Array, pattern: Array, weights: Array, main: Array) -> Directions:
    """Alternating least squares.

    If all arms that move one factor also move another, the changes leave open how much of the other's direction is in
    the first's. It is then given none, so that the scores of the two are uncorrelated. A response that is shared in
    this way, and is no arm's main one, lies along the main axis of its arms.

    Args:
        changes: (arms, columns), whitened.
        pattern: (arms, factors): which effects may differ from 0.
        weights: For each arm.
        main: Each arm's main factor. A factor starts along the arms whose main factor it is.

    >>> changes, pattern = np.array([[2.0, 0], [0, 1], [-2, 3]]), np.array([[1, 0], [0, 1], [1, 1]], bool)
    >>> np.abs(fit_directions(changes, pattern, np.ones(3), np.array([0, 1, 1])).effects[2]).round(3)
    array([2., 3.])
    """
    roots, is_main = np.sqrt(weights), pattern & (main[:, None] == np.arange(pattern.shape[1]))
    left, together = changes * roots[:, None], pattern.T.astype(float) @ pattern
    is_shared = ~is_main.any(axis=0) & (((together == together.diagonal()) & is_main.any(axis=0)).sum(axis=1) > 1)
    mixing, effects = np.zeros(pattern.T.shape), np.zeros(pattern.shape)
    for factor in np.flatnonzero(is_shared):
        effects[:, factor] = pattern[:, factor] * (left @ _main_axis(left[pattern[:, factor]]))
        mixing[factor] = _solving(effects[:, [factor]], effects, mixing)[0]
        left = left - np.outer(effects[:, factor], mixing[factor] @ (changes * roots[:, None]))
    own = _alternated(left, pattern[:, ~is_shared], is_main[:, ~is_shared])
    mixing[~is_shared], effects[:, ~is_shared] = _solving(own, effects, mixing), own
    return Directions(mixing * roots, effects / roots[:, None])


def _solving(own: Array, effects: Array, mixing: Array) -> Array:
    """The weights that give the directions of `own` effects, from what the earlier factors leave of the changes."""
    inverse = np.linalg.pinv(own, rcond=_NEGLIGIBLE)
    return np.asarray(inverse - inverse @ effects @ mixing)


def _alternated(changes: Array, pattern: Array, is_main: Array) -> Array:
    """The effects along directions of length 1."""
    directions, explained = _start(changes, pattern, is_main), 0.0
    for _ in range(_ROUNDS):
        effects = effects_along(directions, changes, pattern)
        directions = _least_squares(effects, changes)
        before, explained = explained, float((effects.T @ effects * (directions @ directions.T)).sum())
        directions = _unit(directions)
        if explained - before <= _SETTLED * explained:
            break
    return effects_along(_without_nesting(directions, pattern), changes, pattern)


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
    """Each factor along the main axis of what the factors before it leave of its arms."""
    directions, has_main = np.zeros((pattern.shape[1], changes.shape[1])), np.asarray(is_main.any(axis=0))
    for factor in np.argsort(~has_main, kind="stable"):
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
