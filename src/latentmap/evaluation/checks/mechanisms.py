"""Where datasets share a mechanism, its noise must look the same in each, given the latent's causes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from latentmap.errors import counted, listed
from latentmap.evaluation.diagnostics import Diagnostic
from latentmap.evaluation.evidence import Evidence
from latentmap.stats.matrices import Array
from latentmap.stats.moments import GroupMoments
from latentmap.stats.testing import SIGNIFICANT, detectable, outcome

_LEAST_EFFECT = 0.2  # a shift, in standard deviations
MUST_DETECT = 0.5  # about the shift that a leak of 0.1 brings in from an ordinary intervention
_ROWS_A_TERM = 5
_MOST_SET_ASIDE = 3


class _Group(NamedTuple):
    """The samples that share a mechanism. `sums` are of products of 1, the latent's causes, and its noise."""

    samples: Array
    sums: Array
    effective_rows: Array
    tails: Array


class _Departure(NamedTuple):
    """Of the sample at `place` in its group, from the others. `shift` would be as large, less what chance gives."""

    place: int
    shift: float
    p_value: float
    is_large: bool


def check(evidence: Evidence) -> Iterator[Diagnostic]:
    shared = [(latent, samples) for latent in evidence.study.latents for samples in _sharing(evidence, latent)]
    tests = sum(len(samples) for _, samples in shared)
    for latent, samples in shared:
        yield _judged(evidence, latent, _group(evidence, evidence.study.spans[latent], samples), tests)


def _sharing(evidence: Evidence, latent: str) -> list[list[int]]:
    own, groups = evidence.study.spans[latent], dict[int, list[int]]()
    for number, sample in enumerate(evidence.samples):
        if len(sample) >= _ROWS_A_TERM * len(sample.contexts[own[-1]]):
            groups.setdefault(sample.conditionals[own[0]], []).append(number)
    return [group for group in groups.values() if len(group) > 1]


def _group(evidence: Evidence, own: range, numbers: list[int]) -> _Group:
    samples, coordinates = [evidence.samples[number] for number in numbers], slice(own.start, own.stop)
    causes, rows = list(samples[0].contexts[own[0]]), [len(sample) for sample in samples]
    values = np.vstack([sample.noise[:, coordinates] for sample in samples]).astype(float)
    if causes:
        values = np.hstack([np.vstack([sample.calibrated[:, causes] for sample in samples]), values])
    values = np.column_stack([np.ones(len(values)), values - values.mean(axis=0)])
    moments = GroupMoments.of(values, np.repeat(np.arange(len(rows)), rows), "each")
    sums = moments.scatter + moments.counts[:, None, None] * moments.means[:, :, None] * moments.means[:, None]
    squares = values[:, -len(own) :] ** 2
    # Heavy tails make a variance wander more than the chi-squared law allows.
    tails = np.maximum((squares / np.maximum(squares.mean(axis=0), 1e-24)).var(axis=0) / 2, 1)
    return _Group(np.array(numbers), sums, evidence.effective_rows[numbers, coordinates], tails)


def _judged(evidence: Evidence, latent: str, group: _Group, tests: int) -> Diagnostic:
    samples, seen = [evidence.samples[n] for n in group.samples], detectable(np.median(group.effective_rows), tests)
    worst = next(_departures(evidence, group, np.arange(len(samples))))
    found = outcome(worst.is_large, worst.p_value, tests, seen <= MUST_DETECT)
    shift, failing = f"by as much as a shift of {worst.shift:.2f} standard deviations", ()
    if found == "failed":
        failing = tuple(samples[place].name for place in _culprits(evidence, group, tests))
        message = f"the mechanism of {latent} differs in {listed(failing, 3)}, {shift}"
    elif found == "passed":
        names = [name for sample in samples for name in sample.datasets]
        among = listed(names) if len(names) <= 3 else counted(len(names), "dataset")
        message = (
            f"the mechanism of {latent} is the same in {among}; a shift of {max(seen, _LEAST_EFFECT):.2f} would show"
        )
    elif seen > MUST_DETECT:
        message = (
            f"the {evidence.replicates} are too few to show a shift of {latent} under {seen:.2f} standard deviations"
        )
    else:
        message = f"the mechanism of {latent} may differ in {samples[worst.place].name}, {shift}"
    return Diagnostic("mechanism", latent, worst.shift**2 / 2, found, message, (latent,), failing)


def _culprits(evidence: Evidence, group: _Group, tests: int) -> Iterator[int]:
    """One odd sample makes every other differ from its rest, so the others are tested again without it."""
    rest = np.arange(len(group.samples))
    for set_aside in range(min(_MOST_SET_ASIDE + 1, len(rest) - 1)):
        departures = _departures(evidence, group, rest)
        if not (failing := [one.place for one in departures if one.is_large and one.p_value < SIGNIFICANT / tests]):
            return
        yield from failing if set_aside == _MOST_SET_ASIDE else failing[:1]
        rest = rest[rest != failing[0]]


def _departures(evidence: Evidence, group: _Group, places: Array) -> Iterator[_Departure]:
    """A likelihood-ratio test: one Gaussian regression for all, against one for the sample and one for the rest.

    The worst come first. Two samples differ from each other alike; the blame then goes away from the reference.
    """
    sums, effective, size = group.sums[places], group.effective_rows[places], len(group.tails)
    total, terms = sums.sum(axis=0), sums.shape[1]
    gains = (_deviance(total) - _deviance(sums) - _deviance(total - sums))[:, -size:] / group.tails
    rows, worth = (n * (1 - n / n.sum(axis=0)) for n in (sums[:, :1, 0], effective))
    statistic, freedom = (gains * worth / rows).sum(axis=1).clip(0), sum(range(terms - size + 1, terms + 1))
    shifts = np.sqrt((statistic - freedom).clip(0) / worth.mean(axis=1))
    p_values = np.nan_to_num(fdtrc(freedom, evidence.clustering.df * size, statistic / freedom), nan=1)
    is_large, is_reference = shifts > _LEAST_EFFECT * size**0.25, group.samples[places] == 0
    for n in np.lexsort([is_reference, -statistic.round(3), ~is_large]):
        yield _Departure(int(places[n]), float(shifts[n]), float(p_values[n]), bool(is_large[n]))


def _deviance(sums: Array) -> Array:
    """For each term, the rows times the log of the variance that a regression on the earlier terms leaves."""
    rows, ridge = sums[..., :1, 0], 1e-10 * sums.diagonal(0, -2, -1).max() * np.eye(sums.shape[-1])
    return np.asarray(rows * np.log(np.linalg.cholesky(sums + ridge).diagonal(0, -2, -1) ** 2 / rows))
