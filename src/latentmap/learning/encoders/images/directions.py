"""The few directions of an embedding in which the datasets differ, and how well they tell unseen rows apart.

Most of an embedding describes what is in the image, and is far from normal. It would swamp the learner.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from latentmap.stats.factor_analysis import noise_edge
from latentmap.stats.matrices import Array

_COMPONENTS = (1, 4, 8, 16, 32, 64, 128, 256)  # principal components; more hold more signal, but also more curvature
_FOLDS = 4
_RIDGE = 1e-6  # of the largest variance
_ROWS_OF_A_GUESS = 20  # each regime's covariance is drawn towards the common one, as if by so many rows


class Reduced(NamedTuple):
    """numbers = (embedding − centre) · projection. `evidence` is in nats a row, on rows that did not shape it."""

    centre: Array
    projection: Array
    evidence: float


def reduced(embedding: Array, regimes: Array, size: int) -> Reduced:
    """The `size` directions that change most between the regimes.

    The evidence is what those directions tell about a row's regime. It is 0 for an embedding that has lost the latents.
    """
    regimes, embedding = np.unique(regimes, return_inverse=True)[1], embedding.astype(float)
    centre, spread = embedding.mean(axis=0), embedding.std(axis=0)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > _RIDGE * spread.max())
    standard = (embedding - centre) * scale
    variances, axes = np.linalg.eigh(standard.T @ standard)
    axes = axes[:, variances > _RIDGE * variances[-1]][:, ::-1]
    if axes.shape[1] < size:
        return Reduced(centre, np.zeros((len(centre), size)), -np.inf)
    scores = standard @ axes[:, : max(_COMPONENTS[-1], size)]
    counts = sorted({int(np.clip(count, size, scores.shape[1])) for count in _COMPONENTS})
    evidence, count = max((_cross_validated(scores[:, :count], regimes, size), count) for count in counts)
    return Reduced(centre, scale[:, None] * axes[:, :count] @ _changing(scores[:, :count], regimes, size), evidence)


def _changing(scores: Array, regimes: Array, size: int) -> Array:
    """Where the means differ (Fisher's discriminants), then where the spreads do. All are white within the regimes."""
    present, members, counts = np.unique(regimes, return_inverse=True, return_counts=True)
    means = np.stack([scores[regimes == regime].mean(axis=0) for regime in present])
    within = scores - means[members]
    variances, axes = np.linalg.eigh(within.T @ within / len(within))
    whitener = axes / np.sqrt(variances + _RIDGE * variances[-1])
    moves = (means - scores.mean(axis=0)) @ whitener * np.sqrt(counts)[:, None]
    _, strengths, turn = np.linalg.svd(moves)
    moved = min(int((strengths**2 > len(counts) * noise_edge(len(counts), len(whitener))).sum()), size)
    found, rest = whitener @ turn[:moved].T, whitener @ turn[moved:].T
    if moved < size:
        rest = rest @ _reshaped(within @ rest, members)
        found = np.hstack([found, rest[:, : size - moved]])
    return np.asarray(found)


def _reshaped(white: Array, regimes: Array) -> Array:
    """The axes along which the regimes' covariances differ, most first. A product of two halves cancels the noise."""
    identity = np.eye(white.shape[1])
    change = np.zeros_like(identity)
    for rows in (white[regimes == regime] for regime in np.unique(regimes)):
        one, other = (half.T @ half / max(len(half), 1) - identity for half in (rows[::2], rows[1::2]))
        change += len(rows) * (one @ other + other @ one)
    return np.asarray(np.linalg.eigh(change).eigenvectors[:, ::-1])


def _cross_validated(scores: Array, regimes: Array, size: int) -> float:
    """The mean of log p(own regime | row) / p(own regime), with a normal for each regime."""
    order = np.argsort(regimes, kind="stable")
    folds, gains = np.argsort(order) % _FOLDS, []
    for fold in range(_FOLDS):
        known, unseen = folds != fold, (folds == fold) & np.isin(regimes, regimes[folds != fold])
        numbers = scores @ _changing(scores[known], regimes[known], size)
        present, counts = np.unique(regimes[known], return_counts=True)
        densities = np.stack([_log_density(numbers[known & (regimes == r)], numbers[unseen]) for r in present])
        own = densities[np.searchsorted(present, regimes[unseen]), np.arange(unseen.sum())]
        gains.append(own - logsumexp(densities, axis=0, b=counts[:, None] / counts.sum()))
    return float(np.concatenate(gains).mean())


def _log_density(known: Array, unseen: Array) -> Array:
    mean, guess = known.mean(axis=0), _ROWS_OF_A_GUESS * np.eye(known.shape[1])
    root = np.linalg.cholesky(((known - mean).T @ (known - mean) + guess) / (len(known) + _ROWS_OF_A_GUESS))
    return np.asarray(-(np.linalg.solve(root, (unseen - mean).T) ** 2).sum(axis=0) / 2 - np.log(root.diagonal()).sum())
