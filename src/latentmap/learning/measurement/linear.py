"""The measurement of an instrument whose features are linear in the latents, each with a noise of its own."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latentmap.learning.measurement.noisy import Noisy
from latentmap.learning.priors.prior import Prior
from latentmap.stats.matrices import Array

_FLAT = 1e8  # the variance of a prior that says nothing


@dataclass(frozen=True, eq=False)
class NoisyLinear(Noisy):
    """numbers = offset + loadings · latents + noise · N(0, I), with `loadings` (features, coordinates).

    Latents are inferred from the features in `used` only. The others add nothing, but are still generated.
    """

    offset: Array
    loadings: Array
    noise: Array
    used: Array
    shares: Array
    is_linear = True
    advice = "Try `--learner neural`, and compare the verdicts."

    @property
    def mixing(self) -> Array:
        return self._decomposition[1]

    def scores(self, numbers: Array) -> Array:
        return np.asarray(self._in_units_of_noise(numbers) @ self._decomposition[0])

    def generate(self, latents: Array, random: np.random.Generator | None = None) -> Array:
        expected = np.asarray(self.offset + latents @ self.loadings.T)
        return expected if random is None else expected + self.noise * random.standard_normal(expected.shape)

    def loss(self, numbers: Array, prior: Prior, regime: int) -> Array:
        axes, scaled = self._decomposition[0], self._in_units_of_noise(numbers)
        beside = ((scaled - scaled @ axes @ axes.T) ** 2).sum(axis=1) + (len(axes) - len(axes.T)) * np.log(2 * np.pi)
        return np.asarray(
            self.loss_of_scores(numbers, prior, regime) + beside / 2 + np.log(self.noise[self.used]).sum()
        )

    def _in_units_of_noise(self, numbers: Array) -> Array:
        return np.asarray((numbers[:, self.used] - self.offset[self.used]) / self.noise[self.used])

    @cached_property
    def _decomposition(self) -> tuple[Array, Array]:
        axes, mixing = np.linalg.qr(self.loadings[self.used] / self.noise[self.used, None])
        return axes, mixing


@dataclass(frozen=True, eq=False)
class Scoring(NoisyLinear):
    """The measurement of a screen. Where a row's dataset is unknown, its latents are weighted sums of its features.

    Weighing the row against every condition would draw it to the nearest one, which is wrong for a new compound. So
    all rows have one prior: independent normals with these `means` and `variances`. The first `factors` coordinates
    are the study's. The others count as noise, even for `invert`: they are many, and no condition moves them.
    """

    means: Array
    variances: Array
    factors: int

    def infer(self, numbers: Array, prior: Prior, regime: int | None = None) -> Array:
        return self._read(numbers, self._gains[0]) if regime is None else super().infer(numbers, prior, regime)

    def invert(self, numbers: Array) -> Array:
        return self._read(numbers, self._gains[1])

    def _read(self, numbers: Array, gain: Array) -> Array:
        return np.asarray(self.means + (numbers - self._centre) @ gain)

    @cached_property
    def _centre(self) -> Array:
        return self.generate(self.means)

    @cached_property
    def _gains(self) -> Array:
        """(2, features, coordinates): with the factors' prior, and without."""
        flat = np.where(np.arange(len(self.means)) < self.factors, _FLAT, self.variances)
        gains, weighted = np.zeros((2, *self.loadings.shape)), self.loadings[self.used].T / self.noise[self.used] ** 2
        for gain, variances in zip(gains, (self.variances, flat), strict=True):
            gain[self.used] = np.linalg.solve(self.precision + np.diag(1 / variances), weighted).T
        return gains
