"""Whether the datasets differ as the study says that they do."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, islice

from latentmap.data.checks.coordinates import Coordinates
from latentmap.data.checks.profile import Profile
from latentmap.data.checks.replicates import ReplicateTests, serial_correlations
from latentmap.data.finding import Finding
from latentmap.data.rows import Data
from latentmap.errors import listed
from latentmap.stats.matrices import Array
from latentmap.stats.testing import SIGNIFICANT, SUSPICIOUS
from latentmap.stats.two_samples import compare
from latentmap.study import Study

Pair = tuple[str, str]

_ALL_PAIRS_UP_TO = 8  # regimes; more are each compared with the reference
_MOST_PAIRS = 100
_PAIRS_NAMED = 3  # more than this make one finding together
_BEYOND_DOUBT = 1e-9  # a p-value
_HARDLY_CONFUSED = 0.002  # of a `Comparison`, in which 0 is apart and 0.5 alike
_NOTABLE_SHIFT = 0.5  # standard deviations. Datasets are only said to look the same if this would have shown
_SERIAL = 0.3  # the correlation of a row with the next


def findings(study: Study, data: Data, profile: Profile | None, useful: Array | None) -> Iterator[Finding]:
    """Compare replicates with each other, and datasets that should differ. The arguments are those of `Coordinates`."""
    # A draft's conditions keep remainders of their own, also where they share a mechanism.
    regimes = [names for names in study.regimes if not (study.drafted and study.dataset(names[0]).interventions)]
    same = list(islice(((first, other) for first, *others in regimes for other in others), _MOST_PAIRS))
    different = _declared_different(study, data)
    largest = sorted(data, key=lambda name: -len(data.rows[name]))[:_ALL_PAIRS_UP_TO]
    compared = _involved([*different, *same])
    coordinates = Coordinates(study, data, profile, useful, list(dict.fromkeys([*compared, *largest])))
    serial = {name for name in largest if _is_serial(coordinates.of(name, consecutive=True))}
    if serial and not study.split_by and not study.unit:
        names = tuple(name for name in data if name in serial)
        message = (
            f"Each row resembles the one before it in {listed(names)}, as in a time series. "
            "Such rows hold less evidence than their number suggests, and make held-out scores too good."
        )
        fix = "unless the rows were sorted, name a column of runs, sessions or blocks of time under `split_by`"
        yield Finding("time series", message, fix, datasets=names)
    if compared:
        tests = ReplicateTests(coordinates, compared)
        yield from _on_same(same, coordinates, tests)
        yield from _on_different(different, coordinates, tests)


def _declared_different(study: Study, data: Data) -> list[Pair]:
    firsts = (name for name, *_ in study.regimes)
    names = sorted(firsts, key=lambda name: (len(study.changes(name)), -len(data.rows[name])))
    pairs = list(islice(combinations(names, 2), _MOST_PAIRS))
    # A draft has compared its conditions with each other already, by a test that sees fainter differences.
    return pairs if len(names) <= _ALL_PAIRS_UP_TO and not study.drafted else pairs[: len(names) - 1]


def _on_same(pairs: list[Pair], coordinates: Coordinates, tests: ReplicateTests) -> Iterator[Finding]:
    """The rows must differ, and by more than their units do."""

    def differ(pair: Pair) -> bool:
        level = SIGNIFICANT / len(pairs)
        is_beyond_units = tests.rest_on_rows(*pair) or tests.p_value(*pair) < level
        return is_beyond_units and compare(*map(coordinates.of, pair)).p_value < level

    fix = "declare the shift or intervention between them"
    yield from _about_pairs("declared same", list(filter(differ, pairs)), "are declared the same, but differ", fix)


def _on_different(pairs: list[Pair], coordinates: Coordinates, tests: ReplicateTests) -> Iterator[Finding]:
    alike, apart = [], []
    for pair in pairs:
        comparison = compare(*map(coordinates.of, pair))
        if comparison.confusion < _HARDLY_CONFUSED and comparison.p_value < _BEYOND_DOUBT:
            apart.append(pair)
        elif (
            (comparison.p_value > SUSPICIOUS or not tests.rest_on_rows(*pair))
            and tests.detectable_shift(*pair) < _NOTABLE_SHIFT
            and min(tests.p_value(*pair), tests.p_value_of_features(*pair)) > SUSPICIOUS
        ):
            alike.append(pair)
    fix = "check their files; if nothing changed, do not count on it for the map"
    yield from _about_pairs("declared different", alike, "are declared different, but look the same", fix)
    if apart:
        named = listed((f"{a} against {b}" for a, b in apart), most=_PAIRS_NAMED)
        message = f"The supports hardly overlap for {named}, so the map is no guarantee."
        fix = "add datasets in between, and trust scores within datasets only"
        yield Finding("supports", message, fix, datasets=_involved(apart))


def _about_pairs(kind: str, pairs: list[Pair], verdict: str, fix: str) -> Iterator[Finding]:
    if len(pairs) <= _PAIRS_NAMED:
        yield from (Finding(kind, f"{a} and {b} {verdict}.", fix, datasets=(a, b)) for a, b in pairs)
    else:
        named = listed((f"{a} against {b}" for a, b in pairs), most=_PAIRS_NAMED)
        yield Finding(kind, f"{len(pairs)} pairs of datasets {verdict}: {named}.", fix, datasets=_involved(pairs))


def _involved(pairs: list[Pair]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for pair in pairs for name in pair))


def _is_serial(values: Array) -> bool:
    correlations, weights = serial_correlations(values)
    return bool(correlations @ weights > _SERIAL * weights.sum())
