"""How far a fitted model is from obeying the study, judged without any true latent.

Under a model that holds, the noise behind the rows is standard normal in every regime.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from latentmap.learning.parts import Fit
from latentmap.learning.training.rows import SampleSize, TrainingRows
from latentmap.stats.curved import curved_share
from latentmap.stats.matrices import Array

NEGLIGIBLE = 0.01  # a misfit, or a share of noise, that costs a latent about as much of its variance
_SAMPLE = SampleSize(cells=6_000_000, fewest=3000, most=16_000)
_MOST_REGIMES = 24
_FEWEST_ROWS = 30  # of a regime in the sample
_ROWS_FOR_A_BEND, _COORDINATES_FOR_A_BEND = 2000, 16  # each coordinate takes a regression on all the others
_JITTER = 0.25  # inside a tight cluster, the faintest trace of a coordinate would give all of it away
_WILDEST = 6  # standard deviations


class Misfit(NamedTuple):
    """Both are near 0 for a model that holds, since what chance alone would give is taken off.

    Attributes:
        gap: What a free mean and covariance for each regime would gain, in nats a row and a coordinate.
        bend: The share of a typical coordinate's noise that is a curved function of the others, within a regime.
    """

    gap: float
    bend: float


def misfit(fit: Fit, rows: TrainingRows, size: int) -> Misfit:
    """Of the first `size` coordinates, which are the study's."""
    numbers, _, regimes = rows.sample(_SAMPLE.rows(rows.width))
    counts = np.bincount(regimes)
    largest = [r for r in np.argsort(-counts, kind="stable")[:_MOST_REGIMES].tolist() if counts[r] >= _FEWEST_ROWS]
    noises = [fit.measurement.abduct(numbers[regimes == r], fit.prior, r).clip(-_WILDEST, _WILDEST) for r in largest]
    if not noises:
        return Misfit(0.0, 0.0)
    weights = [len(noise) for noise in noises]
    gap = np.average([_gap(noise, size) for noise in noises], weights=weights)
    bends = [_bend(noise[:_ROWS_FOR_A_BEND, :_COORDINATES_FOR_A_BEND], size) for noise in noises]
    return Misfit(float(gap), float(np.average(bends, weights=weights)))


def _gap(noise: Array, size: int) -> float:
    """The divergence from a standard normal, to second order, from the products of two halves of the rows."""
    halves = (noise[::2], noise[1::2])
    means = [half[:, :size].mean(axis=0) for half in halves]
    excess = [half[:, :size].T @ half / len(half) - np.eye(size, noise.shape[1]) for half in halves]
    return float(means[0] @ means[1] / 2 + (excess[0] * excess[1]).sum() / 4) / size


def _bend(noise: Array, size: int) -> float:
    jittered = noise + _JITTER * np.random.default_rng(0).standard_normal(noise.shape)
    coordinates = range(min(size, noise.shape[1]) if noise.shape[1] > 1 else 0)
    shares = [curved_share(np.delete(jittered, i, axis=1), noise[:, [i]]) for i in coordinates]
    return float(np.mean(shares)) if shares else 0.0
