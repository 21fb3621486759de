"""The law of counts, given the latents: a negative binomial for each feature, scaled by the row's total.

Latents are inferred from logarithms, by any of the other measurements. This law turns latents back into counts.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from latentmap.stats.matrices import Array, slices

_ROUNDS = 12
_LONGEST_STEP = 0.3  # in log rate, for one standard deviation of the inputs
_RIDGE = 2.0  # counts; keeps the slopes of rare features near 0
_DISPERSIONS = (1e-4, 20.0)
_FEATURES_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class CountLaw:
    """count ~ Poisson(total · softmax(intercepts + inputs · slopes) · Gamma with mean 1 and variance `dispersions`)

    The inputs are the latents and then the covariates' design. `totals` are those of some rows of the reference: the
    regime with the fewest changes, and of equals the largest.
    """

    intercepts: Array
    slopes: Array
    dispersions: Array
    totals: Array

    @classmethod
    def fit(cls, counts: Array, inputs: Array, is_reference: Array) -> CountLaw:
        """A regression for each feature. Give it draws from the posterior: its means would inflate the slopes."""
        totals, centre = counts.sum(axis=1, dtype=float), inputs.mean(axis=0)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(inputs.T)))
        whitener = axes[:, variances > 1e-6] / np.sqrt(variances[variances > 1e-6])
        white = np.column_stack([np.ones(len(inputs)), (inputs - centre) @ whitener]).astype(np.float32)
        blocks = [_regression(counts[:, part], white, totals) for part in slices(counts.shape[1], _FEATURES_AT_ONCE)]
        weights, dispersions = (np.concatenate(values, axis=-1).astype(float) for values in zip(*blocks, strict=True))
        slopes = whitener @ weights[1:]
        usual_totals = totals[is_reference] if is_reference.any() else totals
        return cls(weights[0] - centre @ slopes, slopes, dispersions, usual_totals)

    def expected(self, inputs: Array, totals: Array | None = None) -> Array:
        """By default at the reference's mean total. Inputs that are left off the end count as average."""
        shares = softmax(self.intercepts + inputs @ self.slopes[: inputs.shape[1]], axis=1)
        return np.asarray(shares * (self.totals.mean() if totals is None else totals[:, None]))

    def generate(self, inputs: Array, random: np.random.Generator) -> Array:
        rates = self.expected(inputs, random.choice(self.totals, len(inputs)))
        return np.asarray(random.poisson(rates * random.gamma(1 / self.dispersions, self.dispersions, rates.shape)))

    def move(self, counts: Array, before: Array, after: Array, random: np.random.Generator) -> Array:
        """The counts, had the inputs been `after`.

        Each row keeps its own molecules: a falling rate thins them, and a rising one adds to them at the pace
        that this row's count suggests.
        """
        counts, totals = counts.astype(np.int64), counts.sum(axis=1, dtype=float)
        old, new = (self.expected(inputs, totals) + 1e-300 for inputs in (before, after))
        own_level = random.gamma(counts + 1 / self.dispersions, 1 / (old + 1 / self.dispersions))
        kept = random.binomial(counts, np.minimum(new / old, 1))
        return np.asarray(kept + random.poisson(own_level * np.maximum(new - old, 0)))


def _regression(counts: Array, inputs: Array, totals: Array) -> tuple[Array, Array]:
    """Fisher scoring, for inputs that are a 1 and then white, so that each feature's information is nearly a number."""
    counts, totals = counts.astype(np.float32), np.maximum(totals, 1).astype(np.float32)[:, None]
    weights = np.zeros((inputs.shape[1], counts.shape[1]), np.float32)
    weights[0] = np.log((counts.sum(axis=0) + 0.01) / totals.sum())
    pace, last_step = np.ones(counts.shape[1], np.float32), np.zeros_like(weights)
    for _ in range(_ROUNDS):
        rates = totals * np.exp(np.minimum(inputs @ weights, 0))
        errors = counts - rates
        excess = (errors**2 - rates).sum(axis=0) / (rates**2).sum(axis=0)
        dispersions = excess.clip(*_DISPERSIONS)
        trust = 1 / (1 + dispersions * rates)
        gradient = inputs.T @ (errors * trust)
        gradient[1:] -= _RIDGE * weights[1:]
        step = gradient / ((rates * trust).sum(axis=0) + _RIDGE)
        pace[(step * last_step).sum(axis=0) < 0] /= 2  # the last step overshot
        last_step = pace * step * np.minimum(1, _LONGEST_STEP / (np.linalg.norm(step, axis=0) + 1e-12))
        weights += last_step
    return weights, dispersions
