"""From latents to rows: decoding, sampling, prediction and loadings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from latentmap.errors import LatentmapError
from latentmap.learning.parts import Parts
from latentmap.learning.priors.combining import combined_changes, conditionals_under, stacked_changes
from latentmap.stats.matrices import Array
from latentmap.study import Dataset, Mechanism

_ROWS_FOR_A_MEAN = 4096
_ROWS_FOR_A_LOADING = 128
_ROWS_FOR_A_SPREAD = 1024


def expected(parts: Parts, latents: Array) -> Iterator[Array]:
    """The rows without noise, at average covariates, a piece at a time. `latents` are in the prior's units."""
    for part in parts.slices(len(latents)):
        if parts.counts:
            yield parts.counts.expected(latents[part])
        else:
            yield parts.encoder.decode(parts.fit.measurement.generate(latents[part]))


def sampled(parts: Parts, datasets: Sequence[str], rows: int, seed: int) -> Iterator[Array]:
    """New rows, a piece at a time, under the interventions of all these datasets together."""
    if not all(isinstance(number, Integral) for number in (rows, seed)) or rows < 1 or seed < 0:
        raise LatentmapError("there is nothing to draw", "ask for 1 row or more, with a whole seed of 0 or more")
    random = np.random.default_rng(int(seed))
    changes = combined_changes(parts.whole_study, datasets)
    latents = _latents(parts, changes, random.standard_normal((rows, len(parts.centre))))
    for part in parts.slices(rows):
        if parts.counts:
            yield parts.counts.generate(latents[part], random)
        else:
            yield parts.encoder.decode(parts.fit.measurement.generate(latents[part], random))


def predicted(parts: Parts, datasets: Sequence[Dataset], domain: str) -> Array:
    """Each feature's expected value in `domain`, under the interventions of all these datasets together."""
    return predicted_with_latents(parts, datasets, domain)[0]


def predicted_with_latents(parts: Parts, datasets: Sequence[Dataset], domain: str) -> tuple[Array, Array]:
    """The same, and the latents' expected values in the prior's units. Counts stop at 0."""
    noise, features, latents = _even_noise(_ROWS_FOR_A_MEAN, len(parts.centre)), [], []
    for sign, changes in stacked_changes(parts.whole_study, datasets, domain):
        drawn = _latents(parts, changes, noise)
        features.append(sign * _mean(parts, drawn))
        latents.append(sign * drawn.mean(axis=0))
    return np.sum(features, axis=0).clip(0 if parts.counts else -np.inf), np.sum(latents, axis=0)


def baseline(parts: Parts, domain: str) -> Array:
    """The mean of the measurement's numbers in this domain, without any intervention."""
    shifts = {change.latent: change for change in parts.study.domains[domain].shifts}
    latents = _latents(parts, shifts, _even_noise(_ROWS_FOR_A_MEAN, len(parts.centre)))
    sums = [parts.fit.measurement.generate(latents[part]).sum(axis=0) for part in parts.slices(len(latents))]
    return np.asarray(np.sum(sums, axis=0) / len(latents))


def additive_guess(parts: Parts, datasets: Sequence[Dataset], domain: str) -> Array:
    """The values without interventions, plus the change that each dataset brings alone. Counts stop at 0."""
    stacked_changes(parts.whole_study, datasets, domain)  # refuses what cannot be combined
    distinct = {frozenset(dataset.interventions): dataset for dataset in datasets}.values()
    reference = predicted(parts, [], domain)
    guess = np.asarray(reference + sum(predicted(parts, [one], domain) - reference for one in distinct))
    return guess.clip(0) if parts.counts else guess


def loadings(parts: Parts) -> Array:
    """(coordinates, features…): the mean change of the rows for one of `encode`'s units, with the others held.

    Where the measurement is curved, this is the average over the reference regime.
    """
    latents, halves = reference_latents(parts, _ROWS_FOR_A_LOADING), np.diag(parts.spread / 2)
    return np.stack([_mean(parts, latents + half) - _mean(parts, latents - half) for half in halves])


def feature_spreads(parts: Parts) -> Array:
    """Each feature's standard deviation in the reference regime, noise included. Counts are at the usual total."""
    latents = reference_latents(parts, _ROWS_FOR_A_SPREAD)
    if parts.counts is None:
        return np.asarray(parts.fit.measurement.generate(latents, np.random.default_rng(0)).std(axis=0))
    rates = parts.counts.expected(latents)
    return np.asarray(np.sqrt(rates.var(axis=0) + (rates + parts.counts.dispersions * rates**2).mean(axis=0)))


def reference_latents(parts: Parts, rows: int) -> Array:
    prior = parts.fit.prior
    return prior.sample(_even_noise(rows, len(parts.centre)), prior.structure.table[prior.structure.reference])


def _latents(parts: Parts, changes: Mapping[str, Mechanism], noise: Array) -> Array:
    prior = parts.fit.prior
    return prior.sample(noise, conditionals_under(parts.study, prior.structure, changes))


def _mean(parts: Parts, latents: Array) -> Array:
    return np.asarray(sum(rows.sum(axis=0, dtype=float) for rows in expected(parts, latents)) / len(latents))


def _even_noise(rows: int, size: int) -> Array:
    """Standard normal points that fill the space evenly, in opposite pairs, so that a linear mean is exact."""
    half = ndtri(qmc.Sobol(size, seed=0).random(rows // 2).clip(1e-9, 1 - 1e-9))
    return np.vstack([half, -half])
