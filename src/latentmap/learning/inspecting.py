"""A model's view of one dataset's rows, for `evaluate`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.stats import iqr

from latentmap.data.inspection import Inspection, LinearLaw
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.parts import Parts
from latentmap.stats.matrices import Array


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
        return LinearLaw(*self.parts.fit.linear_law(self.regime))

    @property
    def unmodelled_noise(self) -> Array:
        measurement, prior = self.parts.fit.measurement, self.parts.fit.prior
        size, features = prior.structure.size, self.numbers.shape[1]
        if not measurement.is_exact or features <= size:
            return np.zeros(size)
        random = np.random.default_rng(self.regime)
        latents = measurement.infer(self.numbers, prior)
        clean, noisy = (measurement.infer(measurement.generate(latents, draw), prior) for draw in (None, random))
        # Quartiles, since a flow magnifies the noise of a few rows enormously.
        share = (iqr(noisy - clean, axis=0) / np.maximum(iqr(latents, axis=0), 1e-12)) ** 2
        # The noise was measured beside the coordinates' own directions, and so is too small by their share.
        return np.asarray((share * features / (features - size)).clip(0, 1))

    @property
    def is_linear(self) -> bool:
        return self.parts.fit.measurement.is_linear

    @property
    def is_exact(self) -> bool:
        return self.parts.fit.measurement.is_exact

    @property
    def advice_on_curves(self) -> str:
        return self.parts.fit.measurement.advice

    @property
    def rows_of_the_fit(self) -> int:
        return len(self.parts.seen)

    def first(self, rows: int) -> Inspection:
        return replace(self, numbers=self.numbers[:rows].copy())

    def rehearsal(self, rows: int) -> tuple[Array, Array]:
        measurement, prior = self.parts.fit.measurement, self.parts.fit.prior
        random = np.random.default_rng(self.regime)
        latents = prior.sample(random.standard_normal((rows, prior.structure.size)), self.conditionals)
        if measurement.precision is None:
            return latents, latents
        return latents, measurement.infer(measurement.generate(latents, random), prior)
