"""Where datasets share a mechanism, its noise must look the same in each, given the latent's causes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from latentmap.errors import counted, listed
from latentmap.evaluation.checks.significance import SIGNIFICANT, detectable, outcome
from latentmap.evaluation.diagnostics import Diagnostic
from latentmap.evaluation.evidence import Evidence, Sample
from latentmap.stats.matrices import Array

_SHIFT = 0.2  # standard deviations; a smaller one does not matter
_MATTERS = _SHIFT**2 / 2  # the same in nats a row
MUST_SEE = 0.5  # standard deviations; about what a leak of 0.1 brings in from an ordinary intervention
_ROWS_A_TERM = 5
_MOST_SET_ASIDE = 3


class _Departure(NamedTuple):
    """Of a sample from all the others. `effect` is in nats a row, less what chance gives."""

    sample: Sample
    effect: float
    statistic: float
    p_value: float
    is_large: bool


def check(evidence: Evidence) -> Iterator[Diagnostic]:
    shared = [(latent, group) for latent in evidence.study.latents for group in _sharing(evidence, latent)]
    tests = sum(len(group) for _, group in shared)
    for latent, group in shared:
        yield _judged(evidence, latent, group, tests)


def _sharing(evidence: Evidence, latent: str) -> list[list[Sample]]:
    own, groups = evidence.study.spans[latent], dict[int, list[Sample]]()
    for sample in evidence.samples:
        if len(sample) >= _ROWS_A_TERM * len(sample.contexts[own[-1]]):
            groups.setdefault(sample.conditionals[own[0]], []).append(sample)
    return [group for group in groups.values() if len(group) > 1]


def _judged(evidence: Evidence, latent: str, group: Sequence[Sample], tests: int) -> Diagnostic:
    own = evidence.study.spans[latent]
    ranked = _ranked(evidence, group, own)
    worst, seen = ranked[0], detectable(float(np.median([len(sample) for sample in group])), tests)
    found = outcome(worst.is_large, worst.p_value, tests, seen <= MUST_SEE)
    names = [name for sample in group for name in sample.datasets]
    among = listed(names) if len(names) <= 3 else counted(len(names), "dataset")
    shift, failing = f"{np.sqrt(2 * worst.effect):.2f} standard deviations", _culprits(evidence, ranked, own, tests)
    if found == "failed":
        message = f"the mechanism of {latent} differs in {listed(failing, 3)}, by as much as a shift of {shift}"
    elif found == "passed":
        least = max(seen, _SHIFT)
        message = f"the mechanism of {latent} is the same in {among}; a shift of {least:.2f} would have shown"
    elif seen > MUST_SEE:
        message = f"the rows are too few to show a shift of {latent} under {seen:.2f} standard deviations"
    else:
        message = f"the mechanism of {latent} may differ in {worst.sample.name}, by as much as a shift of {shift}"
    return Diagnostic("mechanism", latent, worst.effect, found, message, (latent,), failing)


def _ranked(evidence: Evidence, group: Sequence[Sample], coordinates: range) -> list[_Departure]:
    """The worst first. Two samples differ from each other alike; the blame then goes to the one with more going on."""
    return sorted(
        _departures(group, coordinates),
        key=lambda one: (not one.is_large, -round(one.statistic, 3), one.sample is evidence.reference),
    )


def _culprits(evidence: Evidence, ranked: list[_Departure], coordinates: range, tests: int) -> tuple[str, ...]:
    """One odd sample makes every other differ from its rest, so the others are tested again without it."""
    found: list[str] = []
    while failing := [one.sample.name for one in ranked if one.is_large and one.p_value < SIGNIFICANT / tests]:
        if len(found) == _MOST_SET_ASIDE:
            return (*found, *failing)
        found.append(failing[0])
        rest = [one.sample for one in ranked if one.sample.name != failing[0]]
        ranked = _ranked(evidence, rest, coordinates) if len(rest) > 1 else []
    return tuple(found)


def _departures(group: Sequence[Sample], coordinates: range) -> Iterator[_Departure]:
    """A likelihood-ratio test: one Gaussian regression for all, against one for the sample and one for the rest."""
    rows, borders = np.array([len(sample) for sample in group]), np.cumsum([len(sample) for sample in group])[:-1]
    others, statistic, freedom = rows.sum() - rows, np.zeros(len(group)), 0
    for i in coordinates:
        context = list(group[0].contexts[i])
        values = np.vstack([np.column_stack([s.calibrated[:, context], s.noise[:, i]]) for s in group]).astype(float)
        values = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12)
        terms = np.column_stack([np.ones(len(values)), values])
        sums = np.stack([part.T @ part for part in np.split(terms, borders)])
        total = sums.sum(axis=0)
        gain = _deviance(total, rows.sum()) - _deviance(sums, rows) - _deviance(total - sums, others)
        # Heavy tails make a variance wander more than the chi-squared law allows.
        statistic += gain / max((np.mean(values[:, -1] ** 4) - 1) / 2, 1)
        freedom += len(context) + 2
    effect = (statistic - freedom).clip(0) / (2 * rows * others / rows.sum())
    columns = (effect, statistic, chdtrc(freedom, statistic.clip(0)), effect > _MATTERS * len(coordinates) ** 0.5)
    return map(_Departure, group, *(column.tolist() for column in columns))


def _deviance(sums: Array, rows: Array) -> Array:
    """Rows times the log variance that a regression leaves of the last term."""
    precision = np.linalg.inv(sums + 1e-8 * np.eye(sums.shape[-1]))[..., -1, -1]
    return np.asarray(-rows * np.log(rows * precision))
