"""What in the data will hurt a fit."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from latentmap.data.comparison import compare
from latentmap.data.images import Images
from latentmap.data.loading import learned_elsewhere, load_data
from latentmap.data.matrices import Matrix, dense
from latentmap.data.rows import Array, Data
from latentmap.display import Printable
from latentmap.errors import LatentmapError, counted, listed
from latentmap.study import Study

_FEWEST_ROWS = 10
_ROWS_LOOKED_AT = 5000
_ALL_PAIRS_UP_TO = 8  # regimes; more are each compared with the plainest
_TIME = re.compile(r"(^|[\W_])(time|timestamp|date|datetime|epoch|unix)($|[\W_])", re.IGNORECASE)
_LEAVE_OUT = "leave it out of `features`"


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    fix: str
    columns: tuple[str, ...] = ()
    datasets: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.message} Fix: {self.fix}."


@dataclass(frozen=True, repr=False)
class DataCheck(Printable):
    """Findings warn. Data that cannot be used at all raises an error instead."""

    findings: tuple[Finding, ...]
    rows: Mapping[str, int]

    def to_json(self) -> dict[str, Any]:
        findings = [vars(f) | {"columns": list(f.columns), "datasets": list(f.datasets)} for f in self.findings]
        return {"findings": findings, "rows": dict(self.rows)}


def check(study: Study, data: Any = None, *, drop_missing: bool = False) -> DataCheck:
    """Look over the study's files, or over {dataset: array or DataFrame}."""
    loaded = load_data(study, data, drop_missing=drop_missing, optional=study.datasets)
    absent = list(_absent(study, loaded, is_accepted=isinstance(data, Data) and bool(data.absent)))
    study = study.with_datasets(loaded)
    findings = [Finding("left out", note, "nothing, if that is meant") for note in loaded.notes]
    findings += absent
    findings += _rows(study, loaded)
    most = min(_ROWS_LOOKED_AT, max(20, 20_000 // len(loaded)))
    samples = {name: _sample(rows.features, most) for name, rows in loaded.rows.items()}
    if not loaded.has_images:
        width = next(iter(samples.values())).shape[1]
        names = np.array(loaded.columns or [f"column {number + 1}" for number in range(width)], dtype=object)
        usable = np.ones(width, dtype=bool)
        findings += _columns(samples, names, usable)
        findings += _features(sum(study.dims.values()), int(usable.sum()), width)
        samples = {name: values[:, usable] for name, values in samples.items()}
    findings += _datasets(study, samples)
    return DataCheck(tuple(findings), {name: len(rows) for name, rows in loaded.rows.items()})


def _absent(study: Study, data: Data, is_accepted: bool) -> Iterator[Finding]:
    absent = tuple(name for name in study.datasets if name not in data)
    learnable = learned_elsewhere(study, data)
    for name in absent:
        if name not in learnable and not is_accepted:
            raise data.absent.get(name) or LatentmapError(f"the dataset {name!r} has no data", "pass its rows")
    if absent:
        message = f"There are no rows for {listed(absent)}, which can only be predicted from the other datasets."
        yield Finding("no rows", message, "nothing, unless a name is misspelt or `data` is missing", datasets=absent)


def _sample(features: Matrix | Images, most: int) -> Array:
    """Evenly spaced rows, in their order. Images are read to the last one, and count as thumbnails."""
    if not isinstance(features, Images):
        return dense(features[:: -(-features.shape[0] // most)]).astype(float)
    cells = [np.unique(np.linspace(0, size, 7, endpoint=False).astype(int)) for size in features.shape[:2]]
    small = (np.add.reduceat(np.add.reduceat(piece.read(), cells[0], 1), cells[1], 2) for piece in features.pieces())
    return _sample(np.vstack([np.broadcast_to(t, (*t.shape[:3], 3)).reshape(len(t), -1) for t in small]), most)


def _rows(study: Study, data: Data) -> Iterator[Finding]:
    enough = max(500, 30 * sum(study.dims.values()))
    counts = {names: sum(len(data.rows[name]) for name in names) for names in study.regimes}
    for names, count in counts.items():
        if count < _FEWEST_ROWS:
            cause = f"the dataset {names[0]!r} has {counted(count, 'row')}, too few to learn from"
            raise LatentmapError(cause, f"give it {_FEWEST_ROWS} or more, or take it out of the study")
    if few := tuple(name for names, count in counts.items() if count < enough for name in names):
        message = f"There are fewer than {enough:,} rows in {listed(few)}, so the fit will be noisy."
        yield Finding("few rows", message, "collect more, and read `evaluate` closely", datasets=few)


def _columns(samples: Mapping[str, Array], names: Array, usable: Array) -> Iterator[Finding]:
    """Clears `usable` for each column that measures nothing of its own."""
    pooled, parts = np.vstack(list(samples.values())), list(samples.values())
    lows, highs = (np.array([part.min(axis=0) for part in parts]), np.array([part.max(axis=0) for part in parts]))
    steps = np.vstack([np.diff(part, axis=0) for part in parts])
    one_way = np.maximum((steps > 0).mean(axis=0), (steps < 0).mean(axis=0))
    is_ordered = (one_way > 0.98) & (len(steps) >= 20)
    is_even = np.vstack([np.diff(part, 2, axis=0) == 0 for part in parts]).mean(axis=0) > 0.95
    is_named_time = np.array([bool(_TIME.search(name)) for name in names]) & ((steps >= 0).mean(axis=0) > 0.98)
    apart = (np.sort(highs, axis=0)[:-1] < np.sort(lows, axis=0)[1:]).all(axis=0) & (len(parts) > 2)
    is_label = ((lows == highs).all(axis=0) | apart) & (np.ptp(pooled, axis=0) > 0) & (len(parts) > 1)
    tests = (
        ("constant", np.ptp(pooled, axis=0) == 0, "Constant, and so ignored", "nothing, unless it should vary"),
        ("counter", is_ordered & is_even, "Counts the rows", _LEAVE_OUT),
        (
            "timestamp",
            is_ordered | is_named_time,
            "Runs one way, like a clock",
            f"unless the rows are sorted by it, {_LEAVE_OUT}",
        ),
    )
    for kind, found, message, fix in tests:
        if columns := tuple(names[found & usable]):
            yield Finding(kind, f"{message}: {listed(columns)}.", fix, columns)
        usable &= ~found
    if columns := tuple(names[is_label]):
        yield Finding(
            "gives away the dataset", f"Tells the datasets apart by itself: {listed(columns)}.", _LEAVE_OUT, columns
        )
    usable &= ~is_label
    # Copies, in any units, agree in two random projections of their standardised values.
    standard = (pooled[:, usable] - pooled[:, usable].mean(axis=0)) / pooled[:, usable].std(axis=0)
    signatures = np.abs(np.random.default_rng(0).standard_normal((2, len(pooled))) @ standard) / len(pooled) ** 0.5
    originals: dict[tuple[float, ...], int] = {}
    for column, signature in zip(np.flatnonzero(usable).tolist(), signatures.T.round(5), strict=True):
        if (original := originals.setdefault(tuple(signature), column)) != column:
            usable[column] = False
            yield Finding(
                "duplicate",
                f"{names[column]} repeats {names[original]}, and is ignored.",
                _LEAVE_OUT,
                (names[original], names[column]),
            )
    if columns := tuple(
        names[c]
        for c in np.flatnonzero(usable)
        if len(np.unique(pooled[:2000, c])) <= 5 and len(np.unique(pooled[:, c])) <= 5
    ):
        yield Finding(
            "few values",
            f"Takes at most 5 values, but the theory needs continuous data: {listed(columns)}.",
            f"if it is a label or a flag, {_LEAVE_OUT}",
            columns,
        )


def _features(dimensions: int, usable: int, width: int) -> Iterator[Finding]:
    fix = "measure more features, or take latents out of the study"
    if usable < dimensions:
        message = f"Only {usable} of {counted(width, 'feature')} carry information, for {dimensions} latent dimensions."
        yield Finding("few features", message, fix)


def _datasets(study: Study, samples: Mapping[str, Array]) -> Iterator[Finding]:
    for first, *others in study.regimes:
        for other in others:
            if compare(samples[first], samples[other]).p_value < 1e-4:
                message = f"{first} and {other} are declared the same, but differ."
                yield Finding(
                    "declared same", message, "declare the shift or intervention between them", datasets=(first, other)
                )
    names = sorted(
        (name for name, *_ in study.regimes), key=lambda name: (len(study.changes(name)), -len(samples[name]))
    )
    pairs = (
        list(combinations(names, 2)) if len(names) <= _ALL_PAIRS_UP_TO else [(names[0], name) for name in names[1:200]]
    )
    apart = []
    for pair in pairs:
        comparison = compare(samples[pair[0]], samples[pair[1]])
        if comparison.p_value > 0.01:
            message = f"{pair[0]} and {pair[1]} are declared different, but look the same."
            fix = "check their files; if nothing changed, do not count on it for the map"
            yield Finding("declared different", message, fix, datasets=pair)
        elif comparison.confusion < 0.002 and comparison.p_value < 1e-9:
            apart.append(pair)
    if apart:
        named = listed((f"{a} against {b}" for a, b in apart), most=3)
        message = f"The supports hardly overlap for {named}, so the map is no guarantee."
        involved = tuple(dict.fromkeys(name for pair in apart for name in pair))
        yield Finding(
            "supports", message, "add datasets in between, and trust scores within datasets only", datasets=involved
        )
