"""What the noisy measurements share: from a row's scores, which are linear in the latents, to its latents."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from latentmap.learning.measurement.marginals import Affine, Departures, Marginals, residuals
from latentmap.learning.priors.prior import Prior
from latentmap.stats.matrices import Array, slices

_ROWS_AT_ONCE = 2048  # each row is weighed against every regime


class Noisy(ABC):
    """scores(numbers) = mixing · latents + standard normal noise. `shares` are the regimes' shares of the rows."""

    shares: Array
    is_exact = False

    @property
    def precision(self) -> Array:
        return np.asarray(self.mixing.T @ self.mixing)

    @property
    @abstractmethod
    def mixing(self) -> Array:
        """(scores, coordinates)"""

    @abstractmethod
    def scores(self, numbers: Array) -> Array:
        """All that each row says of its latents."""

    @abstractmethod
    def generate(self, latents: Array, random: np.random.Generator | None = None) -> Array: ...

    def infer(self, numbers: Array, prior: Prior, regime: int | None = None) -> Array:
        scores = torch.from_numpy(self.scores(numbers))
        if regime is None:
            latents, shares = self._latents(prior, prior.structure.reference), torch.tensor(self.shares)
            parts = slices(len(scores), _ROWS_AT_ONCE)
            innovations = torch.cat([self._marginals(prior).innovations(scores[part], shares) for part in parts])
        else:
            latents = self._latents(prior, regime)
            left, strengths, right, offset = self._axes(latents)
            innovations = (scores - offset) @ (left * (strengths / (1 + strengths**2))) @ right
        return (innovations @ latents.matrix.T + latents.shift).numpy()

    def invert(self, numbers: Array) -> Array:
        return np.asarray(self.scores(numbers) @ np.linalg.pinv(self.mixing).T)

    def abduct(self, numbers: Array, prior: Prior, regime: int) -> Array:
        """Of all the ways to whiten a row, this stays closest to its true innovations."""
        left, strengths, right, offset = self._axes(self._latents(prior, regime))
        white = (torch.from_numpy(self.scores(numbers)) - offset) @ (left / (1 + strengths**2).sqrt())
        return (white @ right).numpy()

    def move(self, numbers: Array, before: Array, after: Array) -> Array:
        return np.asarray(numbers + (self.generate(after) - self.generate(before)))

    def reliability(self, prior: Prior) -> Array:
        latents = self._latents(prior, prior.structure.reference)
        _, strengths, right, _ = self._axes(latents)
        variances = (latents.matrix @ right.T).square()
        return (variances @ (strengths**2 / (1 + strengths**2)) / variances.sum(1)).numpy()

    def loss_of_scores(self, numbers: Array, prior: Prior, regime: int) -> Array:
        strengths = self._axes(self._latents(prior, regime))[1]
        log_volume = float(strengths.square().log1p().sum() + len(strengths) * math.log(2 * math.pi)) / 2
        return np.asarray((self.abduct(numbers, prior, regime) ** 2).sum(axis=1) / 2 + log_volume)

    def _latents(self, prior: Prior, regime: int) -> Affine:
        """From the regime's innovations to the latents."""
        of_latents = residuals(prior.conditionals.coefficients, prior.targets)
        return of_latents.rows(prior.table[regime]).inverse()

    def _axes(self, latents: Affine) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The singular value decomposition of the scores' response to the innovations, and the scores' mean."""
        mixing = torch.tensor(self.mixing)
        left, strengths, right = torch.linalg.svd(mixing @ latents.matrix, full_matrices=False)
        return left, strengths, right, mixing @ latents.shift

    def _marginals(self, prior: Prior) -> Marginals:
        if prior not in self._by_prior:
            mixing, latents = torch.tensor(self.mixing), self._latents(prior, prior.structure.reference)
            view, noise = Affine(mixing @ latents.matrix, mixing @ latents.shift), torch.eye(len(mixing)).double()
            self._by_prior[prior] = Marginals(Departures(prior.structure), prior.conditionals.coefficients, view, noise)
        return self._by_prior[prior]

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_by_prior"}  # weak, so not for pickle

    @cached_property
    def _by_prior(self) -> WeakKeyDictionary[Prior, Marginals]:
        return WeakKeyDictionary()
