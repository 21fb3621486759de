"""What every kind of measurement offers."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from latentmap.errors import LatentmapError, counted
from latentmap.learning.priors.prior import Prior
from latentmap.stats.matrices import Array


class Measurement(Protocol):
    """How latents give rise to an encoder's numbers. All arrays have a row for each row, in double precision."""

    @property
    def is_linear(self) -> bool:
        """Whether the numbers are a linear function of the latents, plus noise. Such a fit has no error of its own."""

    @property
    def is_exact(self) -> bool:
        """Whether it takes the numbers to be free of noise, as a flow does."""

    @property
    def precision(self) -> Array | None:
        """What a row tells of its latents: the inverse covariance of `invert`'s error. None if a row fixes them."""

    @property
    def advice(self) -> str:
        """A sentence on what to try where it misses curves in the data."""

    def infer(self, numbers: Array, prior: Prior, regime: int | None = None) -> Array:
        """The best estimate of the latents: under one regime's prior, or with the regime unknown."""

    def invert(self, numbers: Array) -> Array:
        """The estimate that uses no prior. On average, it is the latents."""

    def abduct(self, numbers: Array, prior: Prior, regime: int) -> Array:
        """A value for each coordinate. If the model holds in this regime, they are independent standard normals."""

    def generate(self, latents: Array, random: np.random.Generator | None = None) -> Array:
        """The expected numbers; or with `random`, numbers with noise."""

    def move(self, numbers: Array, before: Array, after: Array) -> Array:
        """The numbers, with their own noise, had their latents been `after` in place of `before`."""

    def loss(self, numbers: Array, prior: Prior, regime: int) -> Array:
        """The negative log likelihood of each row, or a bound on it."""

    def reliability(self, prior: Prior) -> Array:
        """The share of each coordinate's variance that a row recovers, in the reference regime."""


def require_directions(found: int, least: int) -> None:
    """No measurement can read `least` latent coordinates from numbers that vary in fewer directions."""
    if found < least:
        raise LatentmapError(
            f"the data vary in {counted(found, 'direction')}, but the study has {least} latent dimensions",
            "measure more features, or take latents out of the study",
        )
