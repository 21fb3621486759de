"""A condition in a domain where it was not run: the mean of its changes elsewhere, with like domains counting more."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import special

from latentmap.effects.forecasts.guesses import MOST_CASES, Case, Changes, Guess, Trial
from latentmap.stats.matrices import Array, evenly

_ERRORS, _NOTABLE = 3.5, 0.2  # standard errors, and the share of an effect, by which it must differ
_SHARPNESSES = (4.0, 2.0, 8.0, 1.0, 16.0)  # how fast a domain's weight falls with its controls' distance
_BEYOND_NOISE = 3  # times the squared gap that noise alone makes
_OFF_THE_FACTORS = 0.05  # the share of a squared gap that errors in the directions explain


class Domains:
    def __init__(self, changes: Changes) -> None:
        self.changes, self._names = changes, changes.features.domains
        controls = changes.standard(changes.features.baselines)
        self._distances = np.linalg.norm(controls[:, None] - controls, axis=2)
        self._distances /= np.median(self._distances[np.triu_indices(len(controls), 1)]) + 1e-30

    def predict(self, domain: str, sources: Sequence[str], known: Sequence[Guess]) -> tuple[Guess, Array, Array]:
        """From the condition's change in each of the `sources`: ours, the plain mean, and our weights."""
        return self._weighted(domain, sources, known, self._sharpness)

    def acts_otherwise(self, one: str, other: str, factors: Array) -> str | None:
        """A condition that was run in both domains, and whose effect on one of these `factors` clearly differs."""
        arms, effects = self.changes.arms, self.changes.summary.effects
        for arm in np.flatnonzero(~arms.is_control & (np.array(arms.domains) == one)).tolist():
            if (twin := arms.at(arms.conditions[arm], other, arms.doses[arm])) is not None:
                both = effects.values[[arm, twin]][:, factors]
                error = np.sqrt(np.nan_to_num(effects.variances[[arm, twin]][:, factors]).sum(axis=0))
                is_hit = self.changes.summary.factors.targeted[[arm, twin]][:, factors].any(axis=0)
                if (
                    is_hit & (np.ptp(both, axis=0) > np.maximum(_ERRORS * error, _NOTABLE * np.abs(both).max(axis=0)))
                ).any():
                    return arms.conditions[arm]
        return None

    def differ_beside_the_factors(self, one: str, other: str) -> bool:
        """Whether the two domains' controls clearly differ in a way that no factor accounts for."""
        changes, arms = self.changes, self.changes.arms
        controls = [arm for arm in np.flatnonzero(arms.is_control) if arms.domains[arm] in (one, other)]
        if len(controls) < 2:
            return True
        baselines = changes.features.baselines
        gap = changes.standard(baselines[self._names.index(other)] - baselines[self._names.index(one)])
        left = gap - np.linalg.lstsq(self._directions.T, gap)[0] @ self._directions
        noise = changes.standard_noise.sum() * (1 / arms.precisions[controls]).sum()
        return bool(left @ left > _BEYOND_NOISE * noise + _OFF_THE_FACTORS * gap @ gap)

    @cached_property
    def _directions(self) -> Array:
        effects, changes = self.changes.summary.effects.values, self.changes.standard(self.changes.features.values)
        return np.asarray(np.linalg.lstsq(effects * self.changes.summary.factors.targeted, changes)[0])

    @cached_property
    def trial(self) -> Trial:
        """Each arm is held out in turn, if its condition was run in another domain at that dose."""
        width = float(special.stdtrit(max(len(self._names) - 2, 2), 0.975))
        return self.changes.trial("domains", "the mean of the other domains", self._cases(self._sharpness), width)

    def _weighted(
        self, domain: str, sources: Sequence[str], known: Sequence[Guess], sharpness: float
    ) -> tuple[Guess, Array, Array]:
        changes = self.changes
        values, errors = np.array(known).transpose(1, 0, 2)
        distances = self._distances[self._names.index(domain), [self._names.index(name) for name in sources]]
        # A domain with few rows counts less, as far as its noise exceeds the differences between domains.
        noise = (changes.standard(errors) ** 2).sum(axis=1)
        between = np.median((changes.standard(values - np.median(values, axis=0)) ** 2).sum(axis=1)) + 1e-30
        weights = special.softmax(-sharpness * distances - np.log1p(noise / between))
        change, broad = weights @ values, (weights + 1 / len(weights)) / 2
        # With one known domain, nothing tells how much they differ, and the whole change is in doubt.
        spread = (
            broad @ changes.typical_square(values - change) if len(known) > 1 else changes.typical_square(change) / 4
        )
        doubt = np.sqrt(spread * (1 + weights @ weights) + (weights**2 + weights) @ errors**2)
        return Guess(change, doubt), values.mean(axis=0), weights

    @cached_property
    def _sharpness(self) -> float:
        def error(sharpness: float) -> float:
            cases = self._cases(sharpness)
            return float(sum((self.changes.standard(case.ours.change - case.measured) ** 2).sum() for case in cases))

        return min(_SHARPNESSES, key=error) if len(self._names) > 2 else _SHARPNESSES[0]

    def _cases(self, sharpness: float) -> list[Case]:
        arms, cases = self.changes.arms, []
        for arm in evenly(np.flatnonzero(~arms.is_control), MOST_CASES).tolist():
            others = {name: arms.at(arms.conditions[arm], name, arms.doses[arm]) for name in self._names}
            known = {name: self.changes.measured(one) for name, one in others.items() if one not in (None, arm)}
            if known:
                ours, plain, _ = self._weighted(arms.domains[arm], list(known), list(known.values()), sharpness)
                cases.append(Case(self.changes.of(arm), ours, plain))
        return cases
