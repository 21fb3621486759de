"""Each row of a screen in a few coordinates, and each condition's mean in all features.

Features are freed of the covariates and scaled by their own noise. The directions in which they vary together give
each row's *scores*. What lies outside these directions is the *rest*. A weak program can hide there, so the
conditions' means keep it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from latentmap.discovery.preparing import BLOCKS, Reader, Sample
from latentmap.discovery.screen import Screen
from latentmap.errors import LatentmapError
from latentmap.progress import Advance
from latentmap.stats.factor_analysis import factor_analysis
from latentmap.stats.matrices import Array

_FEW_FEATURES = 40  # up to here, every direction is kept
_FEATURES_A_FACTOR = 3
_MOST_SCORES = 150
_QUIETEST = 1e-6  # of a feature's variance; noiseless data must not magnify their rounding errors


@dataclass(frozen=True, eq=False)
class Cloud:
    """One condition. Row number i belongs to block i mod BLOCKS.

    Attributes:
        scores: (rows, scores).
        rest_squares: The squared length of each row's rest.
        rest_sums: The sum of each block's rests, (BLOCKS, features).
    """

    scores: Array
    rest_squares: Array
    rest_sums: Array

    def of_blocks(self, blocks: Array) -> Cloud:
        """With the rows of these blocks only."""
        is_kept = np.isin(np.arange(len(self)) % BLOCKS, blocks)
        return Cloud(self.scores[is_kept], self.rest_squares[is_kept], self.rest_sums[blocks])

    @cached_property
    def mean(self) -> Array:
        return np.asarray(self.scores.mean(axis=0, dtype=float))

    def covariance(self) -> Array:
        centred = self.scores - self.mean
        return np.asarray(centred.T @ centred / (len(self) - 1))

    def __len__(self) -> int:
        return len(self.scores)


@dataclass(frozen=True, eq=False)
class Embedding:
    """A screen, reduced. Within a typical condition, the scores are uncorrelated and have variance 1.

    Attributes:
        clouds: The conditions, the control first.
        strengths: Each score's variance before it was scaled to 1, in units of the features' noise.
        knows_noise: Whether there are enough features to tell their noise from the factors.
        is_wide: Whether there are many features for each factor.
        rest_size: How many independent directions the rest is worth. It is 0 where there are few features.
        leverage: (scores, scores). The directions were fitted to these rows, and so took up some of their noise: for
            two rows with scores a and b, a·leverage·b of a rest's variance is missing from their rests' product.
        imbalance: (conditions, n). Its rows' inner products are what the estimated effects of the covariates add to
            the covariance of the conditions' differences from the control.
        confounded: The conditions whose difference from the control cannot be told from a covariate's effect.
    """

    clouds: list[Cloud]
    strengths: Array
    knows_noise: bool
    is_wide: bool
    rest_size: float
    leverage: Array
    imbalance: Array
    confounded: list[int]


def embed(screen: Screen, advance: Advance) -> Embedding:
    """Reduce `screen` in one pass over a sample and one over all rows, and tell `advance` how far that is."""
    advance("choosing features", 0.1)
    reader = Reader(screen)
    sample = Sample(reader)
    advance("finding the directions in which features vary together", 0.15)
    size = len(sample.covariance)
    factors = factor_analysis(sample.covariance, sample.rows, least=1, most=_MOST_SCORES)
    knows_noise = size > 2 * factors.loadings.shape[1]
    noise_scale = np.sqrt(np.maximum(factors.noise, _QUIETEST))
    scaling = np.outer(noise_scale, noise_scale)
    span = np.eye(size) if size <= _FEW_FEATURES else linalg.orth(factors.loadings / noise_scale[:, None])
    strengths, turn = linalg.eigh(span.T @ (sample.within / scaling) @ span)
    is_varying = strengths > _QUIETEST**0.5
    strengths, axes = strengths[is_varying][::-1], (span @ turn)[:, is_varying][:, ::-1]
    if not len(strengths):
        cause = "the rows of a condition are all alike"
        fix = "give single measurements, not each condition's mean"
        if screen.covariates:
            cause, fix = f"{cause}, once the covariates are removed", f"use no id as a covariate, and {fix}"
        raise LatentmapError(cause, fix, reader.place)

    has_rest = span.shape[1] < size
    projection, to_noise_units = axes.astype(np.float32), (1 / (sample.scale * noise_scale)).astype(np.float32)
    clouds, mean_designs = [], []
    for number, rows in enumerate(screen.rows.values()):
        advance("measuring each condition", 0.3 + 0.4 * number / len(screen.rows))
        pieces, sums, designs = [], np.zeros((BLOCKS, size if has_rest else 0), dtype=np.float32), []
        for values, design in reader.pieces(rows):
            values = sample.adjusted(values, design) * to_noise_units
            scores = values @ projection
            rest = values - scores @ projection.T if has_rest else values[:, :0]
            sums += [rest[block::BLOCKS].sum(axis=0) for block in range(BLOCKS)]
            pieces.append((scores / np.sqrt(strengths, dtype=np.float32), np.einsum("ij,ij->i", rest, rest)))
            designs.append(design.sum(axis=0) / len(rows))
        clouds.append(Cloud(np.vstack([p[0] for p in pieces]), np.concatenate([p[1] for p in pieces]), sums))
        mean_designs.append(np.sum(designs, axis=0))
    rest_size = _rest_size(sample.covariance / scaling, axes, sample.rows) if has_rest else 0.0
    imbalance, confounded = sample.imbalance(np.array(mean_designs) - mean_designs[0])
    is_wide = has_rest or size >= _FEATURES_A_FACTOR * factors.loadings.shape[1]
    to_scores = axes / np.sqrt(strengths)
    leverage = linalg.inv(to_scores.T @ (sample.covariance / scaling) @ to_scores) / sample.rows
    leverage *= 2 * sample.rows / sum(map(len, clouds)) - 1  # outside the sample, the directions' errors add instead
    return Embedding(clouds, strengths, knows_noise, is_wide, rest_size, leverage, imbalance, confounded)


def _rest_size(covariance: Array, axes: Array, rows: int) -> float:
    """Satterthwaite's degrees of freedom for a squared length in the rest: tr(R)² / tr(R²), less the sample's bias."""
    rest = covariance - axes @ (axes.T @ covariance)
    rest -= (rest @ axes) @ axes.T
    total, most = np.trace(rest), len(rest) - axes.shape[1]
    return float(total**2 / max((rest**2).sum() - total**2 / rows, total**2 / most)) if total > 0 else 0.0
