"""What the noisy measurements share: from a row's scores, which are linear in the latents, to its latents."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from latentmap.learning.measurement.marginals import Affine, Departures, Marginals, residuals
from latentmap.learning.priors.prior import Prior
from latentmap.stats.matrices import Array, slices

_ROWS_AT_ONCE = 2048  # each row is weighed against every regime


class _Response(NamedTuple):
    """Of one regime: the `latents` from its innovations, the SVD of the scores' response to these, and their mean."""

    latents: Affine
    left: Tensor
    strengths: Tensor
    right: Tensor
    offset: Tensor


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
            latents, left, strengths, right, offset = self._response(prior, regime)
            innovations = (scores - offset) @ (left * (strengths / (1 + strengths**2))) @ right
        return (innovations @ latents.matrix.T + latents.shift).numpy()

    def invert(self, numbers: Array) -> Array:
        return np.asarray(self.scores(numbers) @ np.linalg.pinv(self.mixing).T)

    def abduct(self, numbers: Array, prior: Prior, regime: int) -> Array:
        """Of all the ways to whiten a row, this stays closest to its true innovations."""
        _, left, strengths, right, offset = self._response(prior, regime)
        white = (torch.from_numpy(self.scores(numbers)) - offset) @ (left / (1 + strengths**2).sqrt())
        return (white @ right).numpy()

    def move(self, numbers: Array, before: Array, after: Array) -> Array:
        return np.asarray(numbers + (self.generate(after) - self.generate(before)))

    def reliability(self, prior: Prior) -> Array:
        latents, _, strengths, right, _ = self._response(prior, prior.structure.reference)
        variances = (latents.matrix @ right.T).square()
        return (variances @ (strengths**2 / (1 + strengths**2)) / variances.sum(1)).numpy()

    def loss_of_scores(self, numbers: Array, prior: Prior, regime: int) -> Array:
        strengths = self._response(prior, regime).strengths
        log_volume = float(strengths.square().log1p().sum() + len(strengths) * math.log(2 * math.pi)) / 2
        return np.asarray((self.abduct(numbers, prior, regime) ** 2).sum(axis=1) / 2 + log_volume)

    def _latents(self, prior: Prior, regime: int) -> Affine:
        """From the regime's innovations to the latents."""
        of_latents = residuals(prior.conditionals.coefficients, prior.targets)
        return of_latents.rows(prior.table[regime]).inverse()

    def _response(self, prior: Prior, regime: int) -> _Response:
        """The last one is kept, since callers ask several things of one regime before they go on to the next."""
        kept = self._kept(prior)
        if kept.get("regime") != regime:
            mixing, latents = torch.tensor(self.mixing), self._latents(prior, regime)
            axes = torch.linalg.svd(mixing @ latents.matrix, full_matrices=False)
            kept.update(regime=regime, response=_Response(latents, axes.U, axes.S, axes.Vh, mixing @ latents.shift))
        return cast(_Response, kept["response"])

    def _marginals(self, prior: Prior) -> Marginals:
        kept = self._kept(prior)
        if "marginals" not in kept:
            mixing, latents = torch.tensor(self.mixing), self._latents(prior, prior.structure.reference)
            view, noise = Affine(mixing @ latents.matrix, mixing @ latents.shift), torch.eye(len(mixing)).double()
            kept["marginals"] = Marginals(Departures(prior.structure), prior.conditionals.coefficients, view, noise)
        return cast(Marginals, kept["marginals"])

    def _kept(self, prior: Prior) -> dict[str, object]:
        return self._by_prior.setdefault(prior, {})

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_by_prior"}  # weak, so not for pickle

    @cached_property
    def _by_prior(self) -> WeakKeyDictionary[Prior, dict[str, object]]:
        return WeakKeyDictionary()
