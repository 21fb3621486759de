"""A model's view of one dataset's rows, for `evaluate`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy.stats import iqr

from latentmap.data.inspection import Inspection, LinearLaw
from latentmap.data.matrices import Array
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.measurement.marginals import residuals
from latentmap.learning.measurement.noisy import Noisy
from latentmap.learning.parts import Parts
from latentmap.learning.priors.conditionals import Neural
from latentmap.learning.priors.moments import Moments, regress
from latentmap.learning.priors.prior import Prior

_DRAWS = 4000  # of each regime, to which a neural prior's linear likeness is fitted
_LIKENESSES: WeakKeyDictionary[Prior, Prior] = WeakKeyDictionary()


def inspection(parts: Parts, given: Given, dataset: str) -> Inspection:
    return _Inspected(parts, parts.regime(dataset), np.vstack([parts.numbers(piece) for piece in parts.pieces(given)]))


@dataclass(frozen=True, eq=False)
class _Inspected:
    """`Inspection` documents each part."""

    parts: Parts
    regime: int
    numbers: Array

    @cached_property
    def latents(self) -> Array:
        fit = self.parts.fit
        return self.parts.in_users_units(fit.measurement.infer(self.numbers, fit.prior))

    @cached_property
    def within(self) -> Array:
        fit = self.parts.fit
        return self.parts.in_users_units(fit.measurement.infer(self.numbers, fit.prior, self.regime))

    @cached_property
    def noise(self) -> Array:
        return self.parts.fit.measurement.abduct(self.numbers, self.parts.fit.prior, self.regime)

    @cached_property
    def calibrated(self) -> Array:
        return self.parts.fit.prior.sample(self.noise, self.conditionals)

    @cached_property
    def loss(self) -> Array:
        return self.parts.fit.measurement.loss(self.numbers, self.parts.fit.prior, self.regime)

    @cached_property
    def free_loss(self) -> Array | None:
        free = self.parts.free
        return free.measurement.loss(self.numbers, free.prior, self.regime) if free else None

    @cached_property
    def second(self) -> Array | None:
        second = self.parts.second
        return second.measurement.infer(self.numbers, second.prior) if second else None

    @property
    def conditionals(self) -> tuple[int, ...]:
        return self.parts.fit.prior.structure.table[self.regime]

    @property
    def contexts(self) -> tuple[tuple[int, ...], ...]:
        return tuple(self.parts.fit.prior.structure.contexts[conditional] for conditional in self.conditionals)

    @property
    def law(self) -> LinearLaw:
        measurement, prior = self.parts.fit.measurement, _linear_likeness(self.parts.fit.prior)
        of_latents = residuals(prior.conditionals.coefficients, prior.targets).rows(prior.table[self.regime])
        slopes, offset = (values.numpy() for values in of_latents)
        identity = np.eye(len(slopes))
        if not isinstance(measurement, Noisy):
            return LinearLaw(slopes, offset, identity)
        response = np.linalg.solve(slopes.T, measurement.mixing.T)
        return LinearLaw(slopes, offset, identity - np.linalg.inv(identity + response @ response.T))

    @property
    def unmodelled_noise(self) -> Array:
        measurement, prior = self.parts.fit.measurement, self.parts.fit.prior
        size, features = prior.structure.size, self.numbers.shape[1]
        if isinstance(measurement, Noisy) or features <= size:
            return np.zeros(size)
        random = np.random.default_rng(self.regime)
        latents = measurement.infer(self.numbers, prior)
        clean, noisy = (measurement.infer(measurement.generate(latents, draw), prior) for draw in (None, random))
        # Quartiles, since a flow magnifies the noise of a few rows enormously.
        share = (iqr(noisy - clean, axis=0) / np.maximum(iqr(latents, axis=0), 1e-12)) ** 2
        # The noise was measured beside the coordinates' own directions, and so is too small by their share.
        return np.asarray((share * features / (features - size)).clip(0, 1))

    @property
    def rows_of_the_fit(self) -> int:
        return len(self.parts.seen)

    def first(self, rows: int) -> Inspection:
        return replace(self, numbers=self.numbers[:rows])

    def rehearsal(self, rows: int) -> tuple[Array, Array]:
        measurement, prior = self.parts.fit.measurement, self.parts.fit.prior
        random = np.random.default_rng(self.regime)
        latents = prior.sample(random.standard_normal((rows, prior.structure.size)), self.conditionals)
        if not isinstance(measurement, Noisy):
            return latents, latents
        return latents, measurement.infer(measurement.generate(latents, random), prior)


def _linear_likeness(prior: Prior) -> Prior:
    if not isinstance(prior.conditionals, Neural):
        return prior
    if prior not in _LIKENESSES:
        structure = prior.structure
        noise = np.random.default_rng(0).standard_normal((_DRAWS, structure.size))
        draws = (np.column_stack([prior.sample(noise, used), np.ones(_DRAWS)]) for used in structure.table)
        sums = torch.from_numpy(np.stack([rows.T @ rows for rows in draws]))
        likeness = Prior(structure).double().requires_grad_(False)
        regress(likeness, Moments.of_sums(sums, torch.ones(len(sums), dtype=torch.float64) / len(sums)))
        _LIKENESSES[prior] = likeness
    return _LIKENESSES[prior]
