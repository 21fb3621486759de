"""Whether the datasets differ as the study says that they do."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np
from scipy.special import stdtr

from latentmap.data.checks.coordinates import Coordinates
from latentmap.data.comparison import compare
from latentmap.data.finding import Finding
from latentmap.data.rows import Data
from latentmap.errors import listed
from latentmap.stats.matrices import Array
from latentmap.study import Study

_ALL_PAIRS_UP_TO = 8  # regimes; more are each compared with the plainest
_MOST_PAIRS = 100
_PAIRS_NAMED = 3  # more than this make one finding together
_BEYOND_DOUBT, _SURELY_DIFFERENT, _LIKELY_DIFFERENT, _NO_EVIDENCE = 1e-9, 1e-4, 1e-3, 0.01  # p-values
_HARDLY_CONFUSED = 0.002  # of a `Comparison`, in which 0 is apart and 0.5 alike
_SERIAL, _NEARLY_INDEPENDENT = 0.3, 0.1  # correlations of a row with the next


def findings(study: Study, data: Data, coordinates: Coordinates) -> Iterator[Finding]:
    """Compare replicates with each other, and datasets that should differ."""
    largest = sorted(data, key=lambda name: -len(data.rows[name]))[:_ALL_PAIRS_UP_TO]
    serial = {name for name in largest if _is_serial(coordinates.of(name, consecutive=True))}
    if serial and not study.split_by:
        names = tuple(name for name in data if name in serial)
        message = (
            f"Each row resembles the one before it in {listed(names)}, as in a time series. "
            "Such rows hold less evidence than their number suggests, and make held-out scores too good."
        )
        fix = "unless the rows were sorted, name a column of runs, sessions or blocks of time under `split_by`"
        yield Finding("time series", message, fix, datasets=names)
    yield from _replicates(study, data, coordinates)
    yield from _contrasts(study, data, coordinates)


def _replicates(study: Study, data: Data, coordinates: Coordinates) -> Iterator[Finding]:
    pairs = islice(((first, other) for first, *others in study.regimes for other in others), _MOST_PAIRS)

    def differ(pair: tuple[str, str]) -> bool:
        samples = [_independent(coordinates.of(name), coordinates.groups(name)) for name in pair]
        return compare(*samples).p_value < _SURELY_DIFFERENT

    fix = "declare the shift or intervention between them"
    yield from _about_pairs("declared same", list(filter(differ, pairs)), "are declared the same, but differ", fix)


def _contrasts(study: Study, data: Data, coordinates: Coordinates) -> Iterator[Finding]:
    firsts = (name for name, *_ in study.regimes)
    names = sorted(firsts, key=lambda name: (len(study.changes(name)), -len(data.rows[name])))
    all_pairs = list(islice(combinations(names, 2), _MOST_PAIRS))
    # A draft has compared its conditions with each other already, by a test that sees fainter differences.
    pairs = all_pairs if len(names) <= _ALL_PAIRS_UP_TO and not study.drafted else all_pairs[: len(names) - 1]
    alike, apart = [], []
    for one, other in pairs:
        comparison = compare(coordinates.of(one), coordinates.of(other))
        if comparison.p_value > _NO_EVIDENCE and not _a_mean_differs(coordinates, one, other):
            alike.append((one, other))
        elif comparison.confusion < _HARDLY_CONFUSED and comparison.p_value < _BEYOND_DOUBT:
            apart.append((one, other))
    fix = "check their files; if nothing changed, do not count on it for the map"
    yield from _about_pairs("declared different", alike, "are declared different, but look the same", fix)
    if apart:
        named = listed((f"{a} against {b}" for a, b in apart), most=_PAIRS_NAMED)
        message = f"The supports hardly overlap for {named}, so the map is no guarantee."
        fix = "add datasets in between, and trust scores within datasets only"
        yield Finding("supports", message, fix, datasets=_involved(apart))


def _about_pairs(kind: str, pairs: list[tuple[str, str]], verdict: str, fix: str) -> Iterator[Finding]:
    if len(pairs) <= _PAIRS_NAMED:
        yield from (Finding(kind, f"{a} and {b} {verdict}.", fix, datasets=(a, b)) for a, b in pairs)
    else:
        named = listed((f"{a} against {b}" for a, b in pairs), most=_PAIRS_NAMED)
        yield Finding(kind, f"{len(pairs)} pairs of datasets {verdict}: {named}.", fix, datasets=_involved(pairs))


def _involved(pairs: list[tuple[str, str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for pair in pairs for name in pair))


def _a_mean_differs(coordinates: Coordinates, one: str, other: str) -> bool:
    """A t-test of each feature, for a change in a few of many, which the leading coordinates miss."""
    (n, first_mean, first_variance), (m, second_mean, second_variance) = map(coordinates.moments, (one, other))
    error = np.sqrt(np.maximum(first_variance, second_variance) * (1 / n + 1 / m))
    statistic = np.divide(np.abs(first_mean - second_mean), error, out=np.zeros_like(error), where=error > 0)
    return bool(2 * stdtr(n + m - 2, -statistic.max(initial=0)) * len(statistic) < _LIKELY_DIFFERENT)


def _serial_correlations(values: Array) -> tuple[Array, Array]:
    """Each column's correlation with its next row, and its variance."""
    centred = values - values.mean(axis=0)
    squares = (centred**2).sum(axis=0)
    return (centred[1:] * centred[:-1]).sum(axis=0) / np.where(squares > 0, squares, 1), squares


def _chance_correlation(values: Array) -> float:
    return 4 / float(np.sqrt(len(values)))


def _is_serial(values: Array) -> bool:
    correlations, weights = _serial_correlations(values)
    return bool(correlations @ weights > max(_SERIAL, _chance_correlation(values)) * weights.sum())


def _independent(values: Array, groups: Array | None) -> Array:
    """Rows that tell nothing of each other: one of each group, and far enough apart in a series."""
    if groups is not None:
        values = values[np.sort(np.unique(groups, return_index=True)[1])]
    is_thinned = False
    while _serial_correlations(values)[0].max(initial=0) > max(_NEARLY_INDEPENDENT, _chance_correlation(values)):
        values, is_thinned = values[::2], True
    return values[::2] if is_thinned else values  # once more, since few rows hide a correlation
