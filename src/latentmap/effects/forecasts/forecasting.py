"""A prediction for any conditions, dose and domain, with its interval and the reason to believe it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import special

from latentmap.data.designs import domain_in_design
from latentmap.effects.forecasts import transport
from latentmap.effects.forecasts.domains import Domains
from latentmap.effects.forecasts.doses import Doses
from latentmap.effects.forecasts.guesses import Changes, Guess, Trial
from latentmap.effects.forecasts.pairs import Pairs
from latentmap.errors import LatentmapError, listed
from latentmap.stats.matrices import Array
from latentmap.study import Dataset, Study
from latentmap.study.labels import combinations

BASES = ("observed", "transported", "extrapolated")  # from the surest


@dataclass(frozen=True, eq=False)
class Forecast:
    """The change of each feature and then of each factor, within `half_widths` with 95% confidence.

    Attributes:
        basis: One of `BASES`.
        reasons: Sentences on how it was made.
        trials: How the same kinds of prediction did on the study's own held-out arms.
        weights: The domains that it was taken from.
        arm: Where it was run just so.
        is_sum: Whether it was put together from parts.
    """

    change: Array
    half_widths: Array
    basis: str
    reasons: tuple[str, ...] = ()
    trials: tuple[Trial, ...] = ()
    weights: Mapping[str, float] = field(default_factory=dict)
    arm: int | None = None
    is_sum: bool = False


class Forecaster:
    """Domains are named as in the summary, where a study's only one is ""."""

    def __init__(self, study: Study, changes: Changes) -> None:
        self.study, self.changes, self.arms = study, changes, changes.arms
        self.parts = combinations(condition for condition, _ in self.arms.series)
        self._nothing = np.zeros(len(changes.spreads))
        self.quantile = float(special.stdtrit(changes.features.df or np.inf, 0.975))

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs(self.changes)

    @cached_property
    def doses(self) -> Doses:
        return Doses(self.changes)

    @cached_property
    def domains(self) -> Domains:
        return Domains(self.changes)

    def forecast(self, conditions: Sequence[str], dose: float | None, domain: str) -> Forecast:
        """The conditions together. Each must have been run somewhere. Without a `dose`, each has its highest."""
        parts = list(dict.fromkeys(part for name in conditions for part in self.parts.get(name, (name,))))
        run_together = [name for name, own in self.parts.items() if set(own) == set(parts)]
        has_singles = all((part, domain) in self.arms.series for part in parts)
        if run_together and ((run_together[0], domain) in self.arms.series or not has_singles):
            parts = run_together[:1]
        found = [self._single(part, dose, domain) for part in parts]
        if len(found) < 2:
            return found[0] if found else Forecast(self._nothing, self._nothing, "observed")

        trial, arms = self.pairs.trial, [one.arm for one in found if one.arm is not None]
        reasons = [reason for one in found for reason in one.reasons]
        trials = tuple(dict.fromkeys([trial, *(own for one in found for own in one.trials)]))
        if len(arms) == len(found) and not self.arms.is_hidden[arms].any():
            ours, plain = self.pairs.predict([arms])
            change = plain[0] if trial.gives_baseline else ours.change[0]
            half_widths = self.changes.half_widths(Guess(change, ours.doubt[0]), trial)
            how = "their plain sum" if trial.gives_baseline else "their sum, with the noise taken out"
            if trial.cases and not trial.gives_baseline:
                how += ", and what like combinations left over"
        else:
            change, how = np.sum([one.change for one in found], axis=0), "their plain sum"
            interaction = self.changes.half_widths(Guess(change, self.pairs.interaction(change)), trial)
            half_widths = np.sqrt(np.sum([one.half_widths**2 for one in found], axis=0) + interaction**2)
        reasons.append(f"{listed(parts)} were not run together. The prediction is {how}.")
        if self.changes.summary.baseline == "mean":
            reasons.append("Without a control, each part is a change from the mean of all, so the sum is biased.")
            half_widths = np.hypot(half_widths, np.sqrt(self.changes.typical_square(change)) * (not trial.cases))
        return Forecast(change, half_widths, "extrapolated", tuple(reasons), trials, found[0].weights, is_sum=True)

    def runs(self, condition: str) -> list[Dataset]:
        """Its datasets, one for each domain in which it was run."""
        own = (one for one in self.study.datasets.values() if one.condition == condition)
        return [one for one in own if (condition, domain_in_design(self.study, one.domain)) in self.arms.series]

    def _single(self, condition: str, dose: float | None, domain: str) -> Forecast:
        if (condition, domain) in self.arms.series:
            return self._at_a_dose(condition, dose, domain)
        runs = self.runs(condition)
        doubts = {run.domain: self._doubt_of_the_diagram(run, domain) for run in runs}
        if alike := transport.carrying_over(self.study, [run for run in runs if not doubts[run.domain]], domain):
            needed, sources = transport.needed_for_a_change(self.study, alike[0]), [run.domain for run in alike]
            found = [self._at_a_dose(condition, dose, source) for source in sources]
            errors = np.nan_to_num([self.changes.standard(one.half_widths) for one in found], nan=1)
            weights = 1 / (errors**2 + 1e-30).sum(axis=1)
            weights /= weights.sum()
            change = weights @ [one.change for one in found]
            half_widths = np.sqrt(weights**2 @ np.square([one.half_widths for one in found]))
            why = f"{condition} was not run in {domain}. {transport.argument(self.study, needed, sources, domain)}"
            basis = max("transported", *(one.basis for one in found), key=BASES.index)
            trials = []
        else:
            sources, trial, basis = [run.domain for run in runs], self.domains.trial, "extrapolated"
            found = [self._at_a_dose(condition, dose, source) for source in sources]
            known = [Guess(one.change, np.nan_to_num(one.half_widths) / self.quantile) for one in found]
            ours, plain, weights = self.domains.predict(domain, sources, known)
            if trial.gives_baseline:
                ours, weights = Guess(plain, ours.doubt), np.full(len(sources), 1 / len(sources))
            change, half_widths = ours.change, self.changes.half_widths(ours, trial)
            trials = [trial]
            shares = listed(f"{sources[n]} ({weights[n]:.0%})" for n in np.argsort(-weights, kind="stable"))
            why = f"{condition} was not run in {domain}. {transport.objection(self.study, runs, domain, doubts)}"
            weighting = ", by how alike their controls are" if np.ptp(weights) else ""
            why += f" It is taken from {shares}{weighting}."
        reasons = (*dict.fromkeys(reason for one in found for reason in one.reasons), why)
        tried = tuple(dict.fromkeys([*trials, *(own for one in found for own in one.trials)]))
        return Forecast(change, half_widths, basis, reasons, tried, dict(zip(sources, weights.tolist(), strict=True)))

    def _doubt_of_the_diagram(self, run: Dataset, domain: str) -> str:
        """What the data hold against carrying this run's change over to `domain`, whatever the diagram says."""
        factors = np.isin(self.changes.summary.factors.latents, list(transport.needed_for_a_change(self.study, run)))
        if other := self.domains.acts_otherwise(run.domain, domain, factors):
            return f"{other} moves the same factors differently in {domain} and in {run.domain}"
        # A draft knows only the factors that its conditions move.
        if self.study.drafted and self.domains.differ_beside_the_factors(run.domain, domain):
            return f"the controls of {domain} differ in more than the drafted factors"
        return ""

    def _at_a_dose(self, condition: str, dose: float | None, domain: str) -> Forecast:
        series = self.arms.series[condition, domain]
        if dose is None:
            top = self.arms.doses[series[-1]]
            reasons = () if np.isnan(top) else (f"{condition} is taken at its highest dose, {top:g}.",)
            found = self._observed(int(series[-1]))
            return replace(found, reasons=(*reasons, *found.reasons))
        if dose == 0:
            return Forecast(self._nothing, self._nothing, "extrapolated", ("A dose of 0 does nothing.",))
        if (arm := self.arms.at(condition, domain, dose)) is not None:
            return self._observed(arm)
        series = series[self.arms.doses[series] > 0]
        if not len(series):
            cause = f"{condition!r} was run only at the dose 0, so it has no curve"
            raise LatentmapError(cause, "leave out the dose; or give its rows their true dose, and fit again")
        doses, trial = self.arms.doses[series], self.doses.trial
        ours, plain = self.doses.predict(series, dose)
        if doses[0] < dose < doses[-1]:
            upper = np.searchsorted(doses, dose)
            ours = Guess(plain, ours.doubt) if trial.gives_baseline else ours
            how = "a straight line" if trial.gives_baseline else "its curve"
            why = f"It lies between the doses {doses[upper - 1]:g} and {doses[upper]:g}, and is read off {how}."
        else:
            why = (
                f"That is beyond the measured range, {doses[0]:g} to {doses[-1]:g}. The curve is only continued: no "
                "held-out dose tests that, and toxic doses often turn."
            )
        reason = f"{condition} was not run at the dose {dose:g}. {why}"
        return Forecast(ours.change, self.changes.half_widths(ours, trial), "extrapolated", (reason,), (trial,))

    def _observed(self, arm: int) -> Forecast:
        change, errors = self.changes.measured(arm)
        half_widths = np.where(self.changes.noise.any(), errors * self.quantile, np.nan)
        low, high, _ = self.changes.summary.effects.intervals(arm)
        half_widths[self.changes.width :] = (high - low) / 2
        if not self.arms.is_hidden[arm]:
            return Forecast(change, half_widths, "observed", arm=arm)
        reason = f"The change under {self.arms.conditions[arm]} can hardly be told from a batch, and has no interval."
        return Forecast(change, np.nan * half_widths, "observed", (reason,), arm=arm)
