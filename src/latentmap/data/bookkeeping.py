"""Numeric columns that describe the rows and measure nothing. As features they would fake effects.

A column is surely such if its values leave no doubt, or if its name and its values agree. Neither rests on the order of
the rows, since a file may be sorted by a feature. A weaker sign only raises a doubt.
"""

from __future__ import annotations

from itertools import compress
from typing import NamedTuple

import numpy as np

from latentmap.data.features import is_no_count
from latentmap.data.naming import Suggestion, suggestion
from latentmap.data.sample import Sample
from latentmap.stats.matrices import Array

BEYOND_CHANCE = 20  # rows that follow a pattern, or ties that fail to occur
_MOST_LEVELS = 30
_ROWS_A_LEVEL = 3
_LABELS: tuple[Suggestion, ...] = ("id", "unit", "batch", "dose", "concentration", "time")
_EVEN = 0.7  # evenness, which is 1 for levels of one size and about 0.55 for a rounded bell curve
_MOSTLY = 0.8  # of the rows
_NEARLY_ALL = 0.98  # of the steps; a clock may be reset


class Suspicion(NamedTuple):
    """`kind` is that of the finding, and `reason` completes "it …". `is_sure` columns are no default features."""

    kind: str
    reason: str
    is_sure: bool


def suspicions(sample: Sample, counts: bool) -> dict[str, Suspicion]:
    """The columns that may measure nothing, in their order. `counts` says whether the features are counts."""
    suggested = list(map(suggestion, sample.names))

    def named(*suggestions: Suggestion) -> Array:
        return np.asarray(np.any([_if_unusual(np.array([one == s for one in suggested])) for s in suggestions], axis=0))

    varies, is_even = sample.distinct > 1, 1 / (sample.ties * sample.distinct) > _EVEN
    repeats = len(sample.pooled) * (1 - sample.at_commonest) >= _ROWS_A_LEVEL * (sample.distinct - 1)
    has_levels = varies & repeats & (sample.distinct <= _MOST_LEVELS)
    is_discrete = varies & (sample.is_whole | has_levels)
    stands_out = is_discrete & ((varies & ~is_discrete).sum() >= (is_discrete & ~named(*_LABELS)).sum().clip(1))
    is_label = stands_out | (is_discrete & is_even & repeats)  # among counts, whole numbers alone are no sign
    is_setting = is_label & has_levels
    is_fixed, restates = _fixed_by_condition(sample)
    is_steady, runs_one_way = _is_steady(sample), _runs_one_way(sample)
    is_dose = (named("dose", "concentration") & is_setting) | (named("dose") & varies & is_fixed)
    is_no_count_here = counts & (is_no_count(sample.sorted).mean(axis=1) > 0.5)
    is_total = counts & _is_total(sample, ~(is_no_count_here | named("quality") | (named(*_LABELS) & is_label)))
    sure = (
        ("timestamp", "holds times", named("time") & (is_setting | is_steady)),
        ("counter", "counts the rows or the time", _if_unusual(_never_repeats(sample) & is_steady)),
        ("few values", "holds ids", named("id", "unit") & is_label),
        ("few values", "numbers the batches", named("batch") & is_label),
        ("gives away the dataset", "holds doses", is_dose),
        ("gives away the dataset", "only restates the condition", _if_unusual(restates)),
        ("quality", "measures the rows' quality", named("quality") & (sample.is_whole | counts)),
        ("quality", "holds no counts", is_no_count_here & (is_no_count_here.mean() < 1 - _MOSTLY)),
        ("quality", "is the sum of the others", is_total),
    )
    looks_coded = stands_out & (is_even | has_levels) & (sample.at_commonest < _MOSTLY)  # and not like a rare gene
    doubtful = (
        ("timestamp", "runs one way, like a clock", _if_unusual(runs_one_way & (is_steady | named("time")))),
        ("quality", "is named like a measure of quality", named("quality")),
        ("gives away the dataset", "is named like a dose", named("dose") & varies),
        ("few values", "is named like a label", named("id", "unit", "batch") & is_discrete),
        ("few values", "has values like a label's", looks_coded),
    )
    found: dict[str, Suspicion] = {}
    for rules in (sure, doubtful):
        for kind, reason, applies in rules:
            for name in compress(sample.names, applies):
                found.setdefault(name, Suspicion(kind, reason, is_sure=rules is sure))
    return {name: found[name] for name in sample.names if name in found}


def _if_unusual(applies: Array) -> Array:
    """What holds of most columns is the nature of the data, as in a table of ranks or of concentrations."""
    return np.asarray(applies & (applies.mean() <= 0.5))


def _fixed_by_condition(sample: Sample) -> tuple[Array, Array]:
    """Which columns have a single value in some condition; and which have in each, but not the same in all."""
    parts = [part for part in sample.parts if len(part) > 1]
    if 2 * sum(len(part) - 1 for part in parts) < BEYOND_CHANCE:
        return np.zeros(len(sample.names), dtype=bool), np.zeros(len(sample.names), dtype=bool)
    is_fixed = np.array([np.ptp(part, axis=0) == 0 for part in parts])
    differs = np.ptp([part[0] for part in parts], axis=0) > 0
    return np.asarray(is_fixed.any(axis=0)), is_fixed.all(axis=0) & differs


def _never_repeats(sample: Sample) -> Array:
    """Columns whose values keep a distance from each other, overall or within conditions, as drawn values would not."""
    found = np.zeros(len(sample.names), dtype=bool)
    for parts in ([sample.sorted.T], [np.sort(part, axis=0) for part in sample.parts]):
        if parts := [part for part in parts if len(part) > 1]:
            distance = np.min([np.diff(part, axis=0).min(axis=0) for part in parts], axis=0)
            density = (len(part) * (len(part) - 1) / 2 / (part[-1] - part[0] + distance).clip(1e-300) for part in parts)
            with np.errstate(over="ignore", invalid="ignore"):
                found |= sum(density) * distance > BEYOND_CHANCE  # the pairs that chance would bring closer
    return found


def _is_steady(sample: Sample) -> Array:
    """Columns that fill their range evenly, as a clock does. A bell curve's tails are four times thinner."""
    parts = [part for part in sample.parts if len(part) >= BEYOND_CHANCE] or [sample.pooled]
    votes = []
    for part in sorted(parts, key=len)[-BEYOND_CHANCE:]:
        lowest, low, lower, upper, high, highest = np.quantile(part, [0.01, 0.1, 0.25, 0.75, 0.9, 0.99], axis=0)
        votes.append((low - lowest + highest - high) / 0.18 < 2 * (upper - lower) / 0.5)
    return np.asarray((np.mean(votes, axis=0) > 0.5) & (len(sample.pooled) >= BEYOND_CHANCE))


def _runs_one_way(sample: Sample) -> Array:
    steps = sum(len(part) - 1 for part in sample.parts)
    rising, falling = (sum(test(p[1:], p[:-1]).sum(axis=0) for p in sample.parts) for test in (np.greater, np.less))
    return np.asarray((np.maximum(rising, falling) > _NEARLY_ALL * steps) & (steps >= BEYOND_CHANCE))


def _is_total(sample: Sample, summed: Array) -> Array:
    return np.asarray(_if_unusual((2 * sample.pooled == (sample.pooled @ summed)[:, None]).all(axis=0)))
