"""Edges and confounders, from hard interventions. The factors are taken to act on each other linearly.

With z = B z + e, a condition on factor j changes the mean along the total effect of e_j, its descendants included. So
reading the rows in the factors' directions gives each factor's own part e, and a confounder is a correlation of two.
A hard intervention sets z_j free of its parents. There, what is read as e_j is z_j − Σ B_ji z_i, and its regression on
the other factors' own parts gives j's parents, whatever is confounded.
"""

from __future__ import annotations

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from latentmap.data.matrices import Array
from latentmap.discovery.changes import Shifts
from latentmap.discovery.placing import Placement

Pair = tuple[int, int]

_WEAKEST_EDGE, _WEAKEST_CONFOUNDER = 0.12, 0.2  # a standardised weight, and a correlation
_FALSE_EDGES = 0.1  # how many are expected by chance in a whole graph
_MODEL_ERROR = 0.02  # of a coefficient, for what is not quite linear
_MOST_NOISE = 0.8  # of a reading's variance; a larger correction would only magnify errors
_ROUNDS = 3


class Edges(NamedTuple):
    """Standardised weights by (cause, effect), and the correlations of confounded pairs."""

    directed: dict[Pair, float]
    bidirected: dict[Pair, float]


class _Readings(NamedTuple):
    """The factors' own parts, scaled to variance 1 where no condition hits them.

    `observed` holds each condition's covariance, `noise` what the features' noise adds to it, `usual` the covariance
    where neither factor is hit, from `usual_rows`, and `leak` the variance of each one's share in the others' readings.
    """

    observed: Array
    noise: Array
    usual: Array
    usual_rows: Array
    leak: Array


def estimate_edges(shifts: Shifts, placement: Placement) -> Edges:
    """The graph over the factors of `placement`, from the rows behind `shifts`."""
    count = len(placement.weights)
    if count < 2:
        return Edges({}, {})
    readings = _read(shifts, placement)
    bar = -ndtri(min(_FALSE_EDGES / (count * (count - 1)), 0.002) / 2)
    regressions = [_regression(readings, shifts.rows, placement, factor) for factor in range(count)]
    total = np.eye(count) + np.array([effects for effects, _ in regressions])
    evidence = np.abs(total) * np.sqrt([precision.diagonal() for _, precision in regressions])
    is_descendant = (np.maximum(evidence, bar) < evidence.T) | np.eye(count, dtype=bool)
    for _ in range(_ROUNDS):
        spread = np.sqrt(np.einsum("ij,jk,ik->i", total, readings.usual - readings.noise, total).clip(1e-6))
        fits = [
            _parents(*regression, total, is_descendant[factor], bar, _WEAKEST_EDGE * spread[factor] / spread)
            for factor, regression in enumerate(regressions)
        ]
        weights = _acyclic(*map(np.array, zip(*fits, strict=True)))
        total = linalg.inv(np.eye(count) - weights)
    directed = {(int(i), int(j)): float(weights[j, i] * spread[i] / spread[j]) for j, i in np.argwhere(weights)}

    correlations = (readings.usual - readings.noise).clip(-1, 1)
    errors = np.sqrt(readings.usual.diagonal() * readings.usual.diagonal()[:, None] / readings.usual_rows)
    errors = np.sqrt(errors**2 + readings.leak + readings.leak[:, None])
    is_confounded = np.abs(correlations) > np.maximum(_WEAKEST_CONFOUNDER, bar * errors)
    return Edges(directed, {p: float(correlations[p]) for p in combinations(range(count), 2) if is_confounded[p]})


def _read(shifts: Shifts, placement: Placement) -> _Readings:
    embedding, count = shifts.embedding, len(placement.weights)
    reading = np.linalg.pinv(placement.directions(shifts))
    observed = np.array([np.cov((cloud.scores @ reading).T) for cloud in embedding.clouds])
    is_spared = np.array([[factor not in hits for factor in range(count)] for hits in placement.hits], dtype=float)
    usual_rows = np.einsum("c,ci,cj->ij", shifts.rows, is_spared, is_spared)
    usual = np.einsum("c,ci,cj,cij->ij", shifts.rows, is_spared, is_spared, observed) / usual_rows
    noise = reading.T @ (reading / embedding.strengths[:, None]) if embedding.knows_noise else np.zeros_like(usual)
    noise = noise * min(1, _MOST_NOISE / max(linalg.eigvalsh(noise, _positive(usual))[-1], 1e-12))
    scale = np.sqrt((usual - noise).diagonal())
    scaling = np.outer(scale, scale)
    error = placement.weights**2 @ (1 / shifts.rows) + placement.weights.sum(axis=1) ** 2 / shifts.rows[0]
    leak = error * scale**2 * np.median(usual.diagonal() / scale**2) + _MODEL_ERROR**2
    return _Readings(observed / scaling, noise / scaling, usual / scaling, usual_rows, leak)


def _positive(covariance: Array) -> Array:
    """Entries that come from different rows need not make a positive definite matrix."""
    values, axes = linalg.eigh(covariance)
    return np.asarray(axes * values.clip(0.02 * np.median(np.abs(values))) @ axes.T)


def _regression(readings: _Readings, rows: Array, placement: Placement, factor: int) -> tuple[Array, Array]:
    """The total effect of each own part on this factor, and the precision of that estimate."""
    count, own = len(readings.usual), [number for number, hits in enumerate(placement.hits) if hits == (factor,)]
    # A few usual rows keep a small condition's covariance invertible.
    size = rows[own].sum() + count
    observed = (np.tensordot(rows[own], readings.observed[own], 1) + count * _positive(readings.usual)) / size
    clean, others = observed - readings.noise, np.flatnonzero(np.arange(count) != factor)
    among = np.ix_(others, others)
    inverse = linalg.inv(_positive(clean[among]))
    effects, precision = np.zeros(count), np.zeros((count, count))
    effects[others] = -inverse @ clean[others, factor]
    residual = (effects + np.eye(count)[factor]) @ observed @ (effects + np.eye(count)[factor])
    precision[among] = linalg.inv(
        residual * inverse @ observed[among] @ inverse / size + np.diag(readings.leak[others])
    )
    return effects, precision


def _parents(effects: Array, precision: Array, total: Array, barred: Array, bar: float, least: Array) -> list[Array]:
    """The few factors whose total effects account for this one's, chosen stepwise: their weights and t statistics."""
    gram, overlaps = total @ precision @ total.T, total @ precision @ effects
    chosen: list[int] = []
    tried = set(np.flatnonzero(barred).tolist())
    while True:
        inverse = np.linalg.pinv(gram[np.ix_(chosen, chosen)]) if chosen else np.zeros((0, 0))
        weights = inverse @ overlaps[chosen]
        statistics = np.abs(weights) / np.sqrt(inverse.diagonal())
        if (is_needless := (statistics < bar) | (np.abs(weights) < least[chosen])).any():
            del chosen[int(np.argmin(np.where(is_needless, statistics, np.inf)))]
            continue
        left = gram.diagonal() - np.einsum("ij,jk,ik->i", gram[:, chosen], inverse, gram[:, chosen])
        gains = np.abs(overlaps - gram[:, chosen] @ weights) / np.sqrt(left.clip(1e-12))
        gains[list(tried)] = 0
        if gains.max() < bar:
            return [
                np.bincount(chosen, values, len(total)) if chosen else 0 * gains for values in (weights, statistics)
            ]
        chosen.append(int(np.argmax(gains)))
        tried.add(chosen[-1])


def _acyclic(weights: Array, statistics: Array) -> Array:
    """Without the least certain edge of each cycle."""
    while True:
        parts = connected_components(weights != 0, connection="strong")[1]
        in_cycle = (weights != 0) & (parts == parts[:, None])
        if not in_cycle.any():
            return weights
        weights.flat[np.argmin(np.where(in_cycle, statistics, np.inf))] = 0
