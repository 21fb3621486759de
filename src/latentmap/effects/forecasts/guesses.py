"""What the kinds of prediction have in common: the measured changes, a guess with its doubt, and a trial."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from latentmap.effects.summary import Arms, FeatureChanges, Summary
from latentmap.stats.matrices import Array, evenly, finite_medians
from latentmap.stats.testing import NORMAL_QUANTILE

MOST_CASES = 200  # of a trial
_FEWEST_CASES = 3  # from which an interval's width is learned
_FEWEST_FOR_A_BULK, _MOST_FOR_A_BULK = 20, 500  # arms


class Guess(NamedTuple):
    """A change of all columns, and how far a measurement of it may be expected to lie from that."""

    change: Array
    doubt: Array


class Case(NamedTuple):
    """A measured change, our guess at it when it is held out, and the plain method's."""

    measured: Array
    ours: Guess
    plain: Array


@dataclass(frozen=True)
class Trial:
    """How one `kind` of prediction did on the study's own pairs, doses or domains, each held out in turn.

    Attributes:
        baseline: The plain method, in words.
        error: Our squared error, as a share of the squared changes. `baseline_error` is the plain method's.
        widths: For the features and for the factors, the multiple of the doubt that covered 95% of the errors.
    """

    kind: str
    baseline: str
    cases: int
    error: float | None
    baseline_error: float | None
    widths: tuple[float, float]

    @property
    def gives_baseline(self) -> bool:
        """Whether the plain method did better, so that its prediction is given."""
        return self.error is not None and self.baseline_error is not None and self.baseline_error <= self.error


@dataclass(frozen=True, eq=False)
class Changes:
    """The arms' changes, with a column for each feature and then one for each factor."""

    summary: Summary
    features: FeatureChanges

    @property
    def arms(self) -> Arms:
        return self.summary.arms

    @property
    def width(self) -> int:
        """The number of features."""
        return len(self.features.spreads)

    @cached_property
    def spreads(self) -> Array:
        return np.asarray(np.r_[self.features.spreads, np.ones(len(self.summary.factors.names))])

    def of(self, arms: Array | int) -> Array:
        return np.concatenate([self.features.values[arms], self.summary.effects.values[arms]], axis=-1)

    def is_own(self, arms: Array) -> Array:
        """(arms, columns): whether a column is the arm's own transcript."""
        marks, own = np.zeros((len(arms), len(self.spreads)), bool), self.features.own
        rows, pairs = np.nonzero(arms[:, None] == own[:, 0])
        marks[rows, own[pairs, 1]] = True
        return marks

    def standard(self, values: Array) -> Array:
        """The features alone, each in its own standard deviations."""
        return np.asarray(values[..., : self.width] / self.features.spreads)

    def typical_square(self, values: Array) -> Array:
        """For each column, the mean of its own square and of what a usual one's is in that column's unit."""
        squares, parts = (values / self.spreads) ** 2, np.arange(len(self.spreads)) >= self.width
        usual = np.where(parts, *(squares[..., part].mean(axis=-1, keepdims=True) for part in (parts, ~parts)))
        return np.asarray((squares + usual) / 2 * self.spreads**2)

    @cached_property
    def noise(self) -> Array:
        """Each column's variance in a replicate of weight 1.

        Without replicates, it is what the weaker half of the changes' principal directions holds, if there are many.
        """
        arms, treated = self.arms, evenly(np.flatnonzero(~self.arms.is_control), _MOST_FOR_A_BULK)
        if self.features.df:
            with np.errstate(divide="ignore", invalid="ignore"):
                of_factors = finite_medians(self.summary.effects.variances / arms.variances[:, None], 0)
            return np.asarray(np.r_[self.features.noise, of_factors])
        if not _FEWEST_FOR_A_BULK <= len(treated) <= self.width:
            return np.zeros(len(self.spreads))
        values = np.where(self.is_own(treated), 0, self.of(treated)) / np.sqrt(arms.variances[treated, None])
        standard = self.standard(values)
        strengths, axes = np.linalg.eigh(standard @ standard.T)
        noise = ((axes[:, : len(treated) // 2].T @ values) ** 2).mean(axis=0)
        return np.asarray(noise * np.median(strengths) / strengths[: len(treated) // 2].mean())

    @cached_property
    def standard_noise(self) -> Array:
        """The features' `noise`, each as a share of its own variance."""
        return np.asarray((self.noise / self.spreads**2)[: self.width])

    def measured(self, arm: int) -> Guess:
        """The doubt is the standard error."""
        return Guess(self.of(arm), np.sqrt(self.noise * self.arms.variances[arm]))

    def trial(self, kind: str, baseline: str, cases: Iterable[Case], usual_width: float = NORMAL_QUANTILE) -> Trial:
        """With too few cases, the intervals have their `usual_width`."""
        if not (found := list(cases)):
            return Trial(kind, baseline, 0, None, None, (usual_width, usual_width))
        measured, plain = np.array([case.measured for case in found]), np.array([case.plain for case in found])
        ours, doubts = np.array([case.ours for case in found]).transpose(1, 0, 2)
        whole = (self.standard(measured) ** 2).sum() + 1e-30
        errors = [float((self.standard(guess - measured) ** 2).sum() / whole) for guess in (ours, plain)]
        ratios = np.abs((ours if errors[0] < errors[1] else plain) - measured) / (doubts + 1e-30)
        widths = [float(np.quantile(part, 0.95)) for part in np.split(ratios, [self.width], axis=1)]
        widths = widths if len(found) >= _FEWEST_CASES else [max(width, usual_width) for width in widths]
        return Trial(kind, baseline, len(found), errors[0], errors[1], (widths[0], widths[1]))

    def half_widths(self, guess: Guess, trial: Trial) -> Array:
        """Of the 95% intervals."""
        return np.asarray(guess.doubt * np.where(np.arange(len(self.spreads)) < self.width, *trial.widths))
