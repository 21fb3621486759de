"""Edges and confounders, from hard interventions. The factors are taken to act on each other linearly.

With z = B z + e, a condition on factor j changes the mean along the total effect of e_j, its descendants included. So
reading the rows in the factors' directions gives each factor's own part e, and a confounder is a correlation of two.
A hard intervention sets z_j free of its parents. There, what is read as e_j is z_j − Σ B_ji z_i, and its regression on
the other factors' own parts gives j's parents, whatever is confounded.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from latentmap.discovery.changes import Shifts
from latentmap.discovery.placing import Placement
from latentmap.stats.matrices import Array

Pair = tuple[int, int]

_WEAKEST_EDGE, _WEAKEST_CONFOUNDER = 0.13, 0.2  # a standardised weight, and a correlation
_FALSE_EDGES = 0.3  # how many are expected by chance in a whole graph
_LAXEST_LEVEL = 0.002  # the p-value that an edge must beat even in a small graph
_MODEL_ERROR = 0.025  # of a coefficient, for what is not quite linear
_MOST_NOISE = 0.8  # of a reading's variance; a larger correction would only magnify errors
_LIKELY_ANCESTOR = 2  # standard errors; the search for parents starts from these
_FEWEST_ROWS = 10  # of a typical treatment
_ROUNDS = 3  # of choosing the parents, each from the total effects that the last one gave
_FLATTEST = 0.02  # of the median eigenvalue
_LEAST_OWN = 0.15  # the share of a factor's direction that must lie outside the span of the others
_LASTING = 0.5  # the share of a correlation that may outlast a hard intervention


class Edges(NamedTuple):
    """A graph over the factors' numbers.

    Attributes:
        directed: Standardised weights, by (cause, effect).
        bidirected: The correlations of confounded pairs.
        uncut: Pairs that stay correlated whichever of the two is hit. No link would, were the conditions hard.
        unreadable: Factors that were left out, since their direction is nearly a sum of the others'.
    """

    directed: dict[Pair, float]
    bidirected: dict[Pair, float]
    uncut: tuple[Pair, ...] = ()
    unreadable: tuple[int, ...] = ()


class _Readings(NamedTuple):
    """The factors' own parts, scaled to variance 1 where no condition hits them. All are matrices over the factors.

    Attributes:
        observed: Each condition's covariance.
        noise: What the features' noise adds to it.
        usual: The covariance where neither factor is hit.
        confounding: The correlation of each confounded pair, and 0 for the others.
        leak: The variance of the share that the column's own part has in the row's reading, by error.
        is_uncut: Whether a pair stays correlated whichever of the two is hit. That then counts as noise.
    """

    observed: Array
    noise: Array
    usual: Array
    confounding: Array
    leak: Array
    is_uncut: Array


def has_rows_for_edges(shifts: Shifts) -> bool:
    """Edges show in how the rows of one replicate vary together."""
    return bool(len(shifts.strengths) and shifts.rows.min() > 2 and np.median(shifts.rows) >= _FEWEST_ROWS)


def estimate_edges(shifts: Shifts, placement: Placement) -> Edges:
    """The graph over the factors of `placement`, from the rows behind `shifts`."""
    kept = _readable(shifts, placement)
    left_out = tuple(factor for factor in range(len(placement.weights)) if factor not in kept)
    order = [*kept, *left_out]
    hits = [tuple(map(order.index, own)) for own in placement.hits]
    found = _among(shifts, replace(placement, hits=hits, weights=placement.weights[kept]))
    directed, bidirected = (
        {(kept[a], kept[b]): weight for (a, b), weight in links.items()} for links in (found.directed, found.bidirected)
    )
    return Edges(directed, bidirected, tuple((kept[a], kept[b]) for a, b in found.uncut), left_out)


def _readable(shifts: Shifts, placement: Placement) -> list[int]:
    """A direction in the span of the others would spoil all their readings. The least certain such one goes first."""
    directions, errors = placement.directions(shifts), placement.weights**2 @ _own_errors(shifts)
    kept = list(range(len(directions)))
    while len(kept) > 1:
        gram = directions[kept] @ directions[kept].T
        gram = gram / _scales(gram) + 1e-9 * np.eye(len(kept))
        is_spanned = 1 / np.linalg.inv(gram).diagonal() < _LEAST_OWN
        if not is_spanned.any():
            break
        del kept[int(np.argmax(is_spanned * errors[kept]))]
    return kept


def _among(shifts: Shifts, placement: Placement) -> Edges:
    """The graph, where all factors are readable."""
    count = len(placement.weights)
    if count < 2:
        return Edges({}, {})
    bar = -ndtri(min(_FALSE_EDGES / (count * (count - 1)), _LAXEST_LEVEL) / 2)
    readings = _read(shifts, placement, bar)
    regressions = [_regression(readings, shifts.rows, placement, factor) for factor in range(count)]
    total = np.eye(count) + np.array([effects for effects, _ in regressions])
    evidence = np.abs(total) * np.sqrt([precision.diagonal() for _, precision in regressions])
    is_descendant = (np.maximum(evidence, bar) < evidence.T) | np.eye(count, dtype=bool)
    is_barred = is_descendant | readings.is_uncut
    for _ in range(_ROUNDS):
        spread = np.sqrt(np.einsum("ij,jk,ik->i", total, readings.usual - readings.noise, total).clip(1e-6))
        fits = [
            _parents(*regression, total, is_barred[factor], bar, _WEAKEST_EDGE * spread[factor] / spread)
            for factor, regression in enumerate(regressions)
        ]
        weights = _acyclic(*map(np.array, zip(*fits, strict=True)))
        total = linalg.inv(np.eye(count) - weights)
    directed = {(int(i), int(j)): float(weights[j, i] * spread[i] / spread[j]) for j, i in np.argwhere(weights)}
    pairs = list(combinations(range(count), 2))
    bidirected = {pair: float(readings.confounding[pair]) for pair in pairs if readings.confounding[pair]}
    return Edges(directed, bidirected, tuple(pair for pair in pairs if readings.is_uncut[pair]))


def _read(shifts: Shifts, placement: Placement, bar: float) -> _Readings:
    """A pair is confounded if its correlation exceeds `bar` standard errors."""
    count = len(placement.weights)
    is_idle = np.array([not hits for hits in placement.hits])
    baseline = np.average(shifts.scores[is_idle], axis=0, weights=shifts.rows[is_idle])  # surer than the control's
    shares = np.delete(placement.weights, list(placement.spread_directions), axis=1).sum(axis=1)
    reading = np.linalg.pinv(placement.directions(shifts) - np.outer(shares, baseline))
    observed = np.array([np.cov((scores @ reading).T) for scores in shifts.scores_of_rows])
    is_spared = np.array([[factor not in hits for factor in range(count)] for hits in placement.hits], dtype=float)
    usual_rows = np.einsum("c,ci,cj->ij", shifts.rows, is_spared, is_spared)
    usual = _positive(np.einsum("c,ci,cj,cij->ij", shifts.rows, is_spared, is_spared, observed) / usual_rows)
    knows_noise = shifts.features_a_factor > 2
    noise = reading.T @ (reading / shifts.strengths[:, None]) if knows_noise else np.zeros_like(usual)
    noise = noise * min(1, _MOST_NOISE / max(linalg.eigvalsh(noise, usual)[-1], 1e-12))

    scale = np.sqrt((usual - noise).diagonal())
    correlations, noisiness = (usual - noise) / np.outer(scale, scale), usual.diagonal() / scale**2
    direction_errors = placement.weights**2 @ _own_errors(shifts) + shares**2 / shifts.rows[is_idle].sum()
    leak = np.outer(noisiness, direction_errors * scale**2) + _MODEL_ERROR**2
    chance = leak + leak.T + np.outer(noisiness, noisiness) / usual_rows
    np.fill_diagonal(correlations, 0)
    is_confounded = np.abs(correlations) > np.maximum(_WEAKEST_CONFOUNDER, bar * np.sqrt(chance))
    # Any other correlation is the sum of two leaks, so it tells how to set the readings right.
    mending = (np.eye(count) - np.where(is_confounded, 0, correlations * leak / chance)) / scale
    observed, noise, usual = (mending @ covariance @ mending.T for covariance in (observed, noise, usual))
    leak = np.where(is_confounded, leak, leak * (1 - leak / chance))
    is_uncut = is_confounded & _outlasts_both(observed, usual, noise, shifts.rows, placement)
    noise = np.where(is_uncut, usual, noise)
    return _Readings(observed, noise, usual, np.where(is_confounded & ~is_uncut, correlations, 0), leak, is_uncut)


def _own_errors(shifts: Shifts) -> Array:
    """The variance of each change that is not its control's. It rests on the units, where there are any."""
    return np.asarray(shifts.mixing**2 @ shifts.experiment.contrasts.own_variances)


def _outlasts_both(observed: Array, usual: Array, noise: Array, rows: Array, placement: Placement) -> Array:
    """For each pair, whether most of its correlation beyond the noise's is left when either of the two is hit."""
    is_alone = np.array([[hits == (factor,) for factor in range(len(usual))] for hits in placement.hits])
    correlations = np.array([covariance / _scales(covariance) for covariance in observed])
    when_hit = np.einsum("c,ci,cij->ij", rows, is_alone, correlations) / (rows @ is_alone)[:, None]
    lost, at_stake = usual / _scales(usual) - when_hit, (usual - noise) / _scales(usual)
    is_left = lost * at_stake < (1 - _LASTING) * at_stake**2
    return np.asarray(is_left & is_left.T)


def _scales(covariance: Array) -> Array:
    deviations = np.sqrt(covariance.diagonal().clip(1e-12))
    return np.outer(deviations, deviations)


def _positive(covariance: Array) -> Array:
    """Entries that come from different rows need not make a positive definite matrix."""
    values, axes = linalg.eigh(covariance)
    return np.asarray(axes * values.clip(_FLATTEST * np.median(np.abs(values))) @ axes.T)


def _regression(readings: _Readings, rows: Array, placement: Placement, factor: int) -> tuple[Array, Array]:
    """The total effect of each own part on this factor, and the precision of that estimate."""
    count, own = len(readings.usual), [number for number, hits in enumerate(placement.hits) if hits == (factor,)]
    # A few usual rows keep a small condition's covariance invertible.
    size = rows[own].sum() + count
    observed = (np.tensordot(rows[own], readings.observed[own], 1) + count * readings.usual) / size
    clean, others = observed - readings.noise, np.flatnonzero(np.arange(count) != factor)
    among = np.ix_(others, others)
    inverse = linalg.inv(_positive(clean[among]))
    effects, precision = np.zeros(count), np.zeros((count, count))
    effects[others] = -inverse @ clean[others, factor]
    residual = (effects + np.eye(count)[factor]) @ observed @ (effects + np.eye(count)[factor])
    # Leaks both ways bias the regression. Once mended they are equal and opposite, and mostly cancel.
    own_variance, into, out_of = clean[factor, factor], readings.leak[factor], readings.leak[:, factor]
    cancelled = into * ((1 - own_variance) ** 2 + effects @ effects)
    bias = np.where(readings.confounding[factor], into + out_of * own_variance**2, cancelled) + _MODEL_ERROR**2
    precision[among] = linalg.inv(residual * inverse @ observed[among] @ inverse / size + np.diag(bias[others]))
    return effects, precision


def _parents(effects: Array, precision: Array, total: Array, barred: Array, bar: float, least: Array) -> list[Array]:
    """The few factors whose total effects account for this one's, chosen stepwise: their weights and t statistics.

    No factor in `barred` is chosen, and none whose t statistic is under `bar` or whose weight is under `least`.
    """
    gram, overlaps = total @ precision @ total.T, total @ precision @ effects
    chosen = np.flatnonzero(~barred & (np.abs(effects) * np.sqrt(precision.diagonal()) > _LIKELY_ANCESTOR)).tolist()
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
            return [values @ np.eye(len(total))[chosen] for values in (weights, statistics)]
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
