"""Conditions that make a factor vary more or less, and leave its mean alone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import stdtr

from latentmap.stats.matrices import Array

_ROWS_A_SCORE = 8  # a direction is sought among no more scores than the rows can resolve
_FARTHEST = 3  # a deviation counts up to this many typical ones, so that outliers decide nothing
_RIDGE = 1e-6
_CONTROLS_A_ROW, _FEWEST_CONTROLS = 4, 1000  # more of the control's rows would cost time and add little power


class Spread(NamedTuple):
    """A change of spread along one direction. `log_ratio` compares the standard deviation with the control's."""

    p_value: float
    log_ratio: float
    direction: Array


_UNTESTED = Spread(1.0, 0.0, np.zeros(0))


def along(rows: Array, control: Array, directions: Array) -> Spread:
    """The clearest change along any of the `directions`, (directions, scores). The p-value allows for the choice."""
    control = _enough_of(control, rows)
    if min(len(rows), len(control)) < _ROWS_A_SCORE // 2:
        return _UNTESTED
    statistics, log_ratios = _levene(rows @ directions.T, control @ directions.T)
    best = int(np.argmax(np.abs(statistics)))
    p_value = 2 * len(directions) * stdtr(min(len(rows), len(control)) - 1, -abs(statistics[best]))
    return Spread(float(p_value), float(log_ratios[best]), np.eye(len(directions))[best])


def anywhere(rows: Array, control: Array) -> Spread:
    """The largest change in any direction. Each half of the rows is tested along the direction of the other half.

    The length of `direction` gives it the sampling error that a change of the mean has.
    """
    control = _enough_of(control, rows)
    if min(len(rows), len(control)) < _ROWS_A_SCORE // 2:
        return _UNTESTED
    size = int(np.clip(min(len(rows), len(control)) // _ROWS_A_SCORE, 1, rows.shape[1]))
    halves = [(rows[start::2, :size], control[start::2, :size]) for start in (0, 1)]
    statistic = 0.0
    for chosen_by, tested in (halves, halves[::-1]):
        ratio, reading, _ = _extreme(*chosen_by)
        statistic += np.sign(ratio - 1) * _levene(*(part @ reading[:, None] for part in tested))[0][0] / 2
    ratio, _, direction = _extreme(rows[:, :size], control[:, :size])
    direction = np.pad(direction, (0, rows.shape[1] - size)) * abs(ratio - 1) / np.sqrt(ratio)
    return Spread(float(stdtr(min(map(len, halves[1])) - 1, -statistic)), float(np.log(ratio) / 2), direction)


def _enough_of(control: Array, rows: Array) -> Array:
    return control[: max(_CONTROLS_A_ROW * len(rows), _FEWEST_CONTROLS)]


def _extreme(rows: Array, control: Array) -> tuple[float, Array, Array]:
    """The ratio of variances that is farthest from 1, the weights that read it, and the direction that changes."""
    own, usual = (np.atleast_2d(np.cov(part.T)) + _RIDGE * np.eye(rows.shape[1]) for part in (rows, control))
    ratios, readings = linalg.eigh(own, usual)
    best = int(np.argmax(np.abs(np.log(ratios))))
    return float(ratios[best]), readings[:, best], usual @ readings[:, best]


def _levene(rows: Array, control: Array) -> tuple[Array, Array]:
    """For each column, Brown and Forsythe's t statistic for a wider spread, and the log of the spreads' ratio."""
    own, usual = (np.abs(part - np.median(part, axis=0)) + _RIDGE for part in (rows, control))
    log_ratios = np.log(own.mean(axis=0) / usual.mean(axis=0))
    most = _FARTHEST * np.vstack([own, usual]).mean(axis=0)
    own, usual = np.minimum(own, most), np.minimum(usual, most)
    variance = np.vstack([own, usual]).var(axis=0) * (1 / len(own) + 1 / len(usual))
    return (own.mean(axis=0) - usual.mean(axis=0)) / np.sqrt(variance + _RIDGE**2), log_ratios
