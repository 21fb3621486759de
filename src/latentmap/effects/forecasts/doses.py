"""A dose that was not run: along the condition's curve, with what the nearest doses do beside it."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from latentmap.effects.curves import FEWEST_DOSES, fit_curve
from latentmap.effects.forecasts.guesses import MOST_CASES, Case, Changes, Guess, Trial
from latentmap.stats.matrices import Array, evenly

_BEND, _MISFIT = 0.25, 0.1  # the doubt, as a share of the step between the nearest doses and of the change itself


class Doses:
    def __init__(self, changes: Changes) -> None:
        self.changes = changes

    def predict(self, series: Array, dose: float) -> tuple[Guess, Array]:
        """From a condition's arms: ours, and the straight line in the logarithm of the dose, or the nearest dose."""
        changes, arms = self.changes, self.changes.arms
        doses, values, variances = arms.doses[series], changes.of(series), arms.variances[series]
        steps = np.eye(len(series))
        straight = np.array([np.interp(np.log(dose), np.log(doses), step) for step in steps])

        # The series' main direction, and its size at each dose.
        standard, precisions = changes.standard(values), 1 / variances.clip(1e-12)
        sizes = np.linalg.eigh(standard @ standard.T).eigenvectors[:, -1]
        direction = sizes * precisions / (sizes**2 @ precisions)
        curve = fit_curve(doses, sizes, np.full(1, np.nan), 0)
        on_curve, wanted = curve.at(doses), float(curve.at(dose))
        if doses[0] < dose < doses[-1]:
            upper = int(np.searchsorted(doses, dose))
            rise = on_curve[upper] - on_curve[upper - 1]
            share = straight[upper]
            if len(series) >= FEWEST_DOSES and abs(rise) > 1e-9:  # halfway, since few doses tell a curve's bend poorly
                share = (share + (wanted - on_curve[upper - 1]) / rise) / 2
            weights, step = (1 - share) * steps[upper - 1] + share * steps[upper], values[upper] - values[upper - 1]
        else:
            nearest = int(straight.argmax())
            ratio = np.clip(wanted / on_curve[nearest], 0, 2) if abs(on_curve[nearest]) > 1e-9 else 1
            weights = straight * (ratio if len(series) > 1 or dose < doses[0] else 1)
            step = 2 * values[nearest] * min(abs(np.log10(dose / doses[nearest])), 2)

        # What lies off the main direction is drawn in as far as it is noise.
        off = standard - np.outer(sizes, direction @ standard)
        noise = changes.standard_noise.sum() * variances.sum() * (1 - 1 / len(series))
        shrinkage = min(noise / ((off**2).sum() + 1e-30), 1) / 2
        weights = (1 - shrinkage) * weights + shrinkage * (weights @ sizes) * direction
        change = weights @ values
        sampling = changes.noise * (weights**2 @ variances + straight @ variances)
        doubt = np.sqrt(sampling + changes.typical_square(_BEND * step) + changes.typical_square(_MISFIT * change))
        return Guess(change, doubt), straight @ values

    @cached_property
    def trial(self) -> Trial:
        """Each inner dose is held out in turn."""
        doses = self.changes.arms.doses
        all_series = [series[doses[series] > 0] for series in self.changes.arms.series.values()]
        held_out = [(series, arm) for series in all_series for arm in series[1:-1]]
        chosen = (held_out[place] for place in evenly(np.arange(len(held_out)), MOST_CASES))
        cases = (Case(self.changes.of(arm), *self.predict(own[own != arm], doses[arm])) for own, arm in chosen)
        return self.changes.trial("doses", "a straight line between the nearest doses, on a log scale", cases)
