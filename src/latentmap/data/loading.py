"""A study's rows, with the same features in the same order in every dataset."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from latentmap.data.images import FileImages, Images
from latentmap.data.reading import opened
from latentmap.data.rows import Array, Data, Rows
from latentmap.data.table import Table, folded
from latentmap.errors import LatentmapError, Place, counted, listed, unknown
from latentmap.study import DataSource, Study


class _Part(NamedTuple):
    """One dataset as read. `labels` has a row for each row of `content`."""

    content: Table | Images
    labels: Table | None

    def holder(self, column: str) -> Table | None:
        tables = (table for table in (self.labels, self.content) if isinstance(table, Table))
        return next((table for table in tables if table.has(column)), None)

    def require(self, column: str) -> Table:
        table = self.holder(column) or self.labels or self.content
        if isinstance(table, Images):
            raise LatentmapError(f"images have no column {column!r}", "add a table of `labels`", Place(table.source))
        table.position(column)
        return table

    def take(self, rows: Any) -> _Part:
        return _Part(self.content.take(rows), self.labels and self.labels.take(rows))


def load_data(
    study: Study,
    data: Mapping[str, Any] | None = None,
    *,
    features: Sequence[str] | None = None,
    drop_missing: bool = False,
) -> Data:
    """The rows of every dataset: from the study's files, or from {dataset: array, DataFrame or path}.

    Args:
        features: In place of the study's own.
        drop_missing: Leave out rows with a missing, infinite or non-numeric feature. `notes` counts them.
    """
    if not study.datasets:
        raise LatentmapError("the study has no datasets", "add them under `datasets`")
    if data is not None:
        if not isinstance(data, Mapping):
            raise LatentmapError("data must be a mapping", "pass {dataset name: array or DataFrame}")
        for name in data:
            study.dataset(name)
    if isinstance(data, Data) and set(data) == set(study.datasets) and _has_features(data, features or study.features):
        return Data({name: data.rows[name] for name in study.datasets}, data.columns, data.notes)
    features = features or study.features
    wheres = [column for d in study.datasets.values() if d.data for column in d.data.where]
    described = [*(c for columns in study.truth.values() for c in columns), *wheres, *filter(None, [study.split_by])]
    opener = _Opener([*(features or ()), *described])
    parts = {name: opener.part(study, name, data) for name in study.datasets}
    if len({isinstance(part.content, Images) for part in parts.values()}) > 1:
        raise LatentmapError("some datasets are images, and others tables", "use one kind for all")

    tables = [part.content for part in parts.values() if isinstance(part.content, Table)]
    notes = list(opener.leftovers())
    if tables and features is None:
        features = _default_features(tables, {folded(column) for column in described}, notes)
    rows = {}
    for name, part in parts.items():
        values: Any = part.content
        if isinstance(values, Table):
            count = len(features or tables[0].columns)
            values, usable = values.finite_values(feature_positions(values, features, count), drop_missing)
            if not usable.all():
                notes.append(f"Dropped {counted(int((~usable).sum()), 'row')} of {len(usable):,} in {name!r}.")
            part = part.take(usable)
        groups = part.require(study.split_by).labels(study.split_by) if study.split_by else None
        rows[name] = Rows(
            values, data.rows[name].truth if isinstance(data, Data) and name in data else _truth(study, part), groups
        )
    _require_one_shape([part.content for part in parts.values() if isinstance(part.content, Images)])
    for column in (column for columns in study.truth.values() for column in columns) if data is None else ():
        if not any(part.holder(column) for part in parts.values()):  # misspelt, the real one would be a feature
            next(iter(parts.values())).require(column)
    return Data(rows, tuple(features) if tables and features else None, tuple(notes))


def feature_positions(table: Table, features: Sequence[str] | None, count: int) -> list[int]:
    """By name where both sides have names, and otherwise by order."""
    if features and table.names is not None:
        return [table.position(name) for name in features]
    positions = table.measurements()
    if len(positions) != count:
        cause = f"there are {counted(len(positions), 'column')} here, but {counted(count, 'feature')}"
        raise LatentmapError(
            cause, "without names, columns are matched by order: give exactly the features", Place(table.source)
        )
    return positions


class _Opener:
    """Reads each file once, however many datasets are stacked in it."""

    def __init__(self, expected: list[str]) -> None:
        self.expected = expected
        self._files: dict[tuple[Path, str | None], Table | Images] = {}
        self._untaken: dict[tuple[Path, str | None], tuple[_Part, list[str], Array]] = {}

    def part(self, study: Study, name: str, data: Mapping[str, Any] | None) -> _Part:
        label, source = f"dataset {name!r}", study.datasets[name].data
        if isinstance(data, Data) and name in data and not data.has_images:
            return _Part(Table.of_array(data[name], label, data.columns), None)
        if data is not None and name in data:
            return _Part(opened(data[name], label, expected=self.expected), None)
        if source is None:
            raise LatentmapError(f"the {label} has no data", "add `data:` to it in the study, or pass its rows")
        part = _Part(content := self._file(source.file, source.part), self._labels(source, content))
        chosen = np.ones(len(content), dtype=bool)
        for column, wanted in source.where.items():
            chosen &= part.require(column).matching(column, wanted)
        if not chosen.any():
            raise LatentmapError(
                f"no row meets all of `where` for the {label}", "check its conditions", Place(content.source)
            )
        untaken = self._untaken.setdefault((source.file, source.part), (part, list(source.where), ~chosen))[2]
        untaken &= ~chosen
        return part.take(chosen)

    def leftovers(self) -> Iterator[str]:
        """A misspelt label would otherwise lose its rows without a word."""
        for part, columns, untaken in self._untaken.values():
            if untaken.any():
                values = zip(
                    *(part.require(column).labels(column)[untaken].tolist() for column in columns), strict=True
                )
                seen = listed(dict.fromkeys(repr(", ".join(row)) for row in values), most=4)
                rows = counted(int(untaken.sum()), "row")
                file = Path(part.content.source).name
                yield f"No dataset takes {rows} of {file}, whose {', '.join(columns)} is {seen}."

    def _file(self, path: Path, part: str | None) -> Table | Images:
        if (path, part) not in self._files:
            self._files[path, part] = opened(path, str(path), part=part, expected=self.expected)
        return self._files[path, part]

    def _labels(self, source: DataSource, content: Table | Images) -> Table | None:
        if source.labels is None:
            return None
        labels = self._file(source.labels, None)
        if isinstance(labels, Images):
            raise LatentmapError("`labels` must be a table", "name a CSV file", Place(labels.source))
        column = next(filter(labels.has, ("file", "filename")), None)
        if column and isinstance(content, FileImages):
            row_of = {name.replace("\\", "/"): row for row, name in enumerate(labels.labels(column).tolist())}
            if missing := [name for name in content.names if name not in row_of]:
                raise unknown("image", missing[0], list(row_of)[:1000], Place(labels.source))
            return labels.take(np.array([row_of[name] for name in content.names]))
        if len(labels) != len(content):
            cause = f"there are {len(labels):,} rows of labels for the {len(content):,} of {content.source}"
            raise LatentmapError(cause, "give one for each, in the same order", Place(labels.source))
        return labels


def _has_features(data: Data, features: Sequence[str] | None) -> bool:
    return features is None or data.has_images or data.columns == tuple(features)


def _default_features(tables: list[Table], described: set[str], notes: list[str]) -> list[str] | None:
    """All named columns but the described ones and those of plain text. The files must agree on them."""
    found: list[tuple[Table, list[str]]] = []
    for table in (table for table in tables if table.names is not None):
        kept = [n for n in table.measurements() if folded(table.title(n)) not in described]
        if unnamed := [n for n in kept if table.names and not table.names[n]]:
            raise LatentmapError(f"column {unnamed[0] + 1} has no name", "name it, or remove it", Place(table.source))
        found.append((table, [table.title(n) for n in kept]))
    if not found:
        return None
    numeric = {folded(name) for table, names in found for name in names if not table.is_text(table.position(name))}
    if text := dict.fromkeys(name for _, names in found for name in names if folded(name) not in numeric):
        notes.append(f"Left out for holding no numbers: {listed(map(repr, text))}.")
    features = [name for name in found[0][1] if folded(name) in numeric]
    for table, names in found[1:]:
        for name in features:
            table.position(name)
        if extra := [name for name in names if folded(name) in numeric - set(map(folded, features))]:
            cause = f"the column {extra[0]!r} is not in {found[0][0].source}"
            raise LatentmapError(cause, "list the common columns under `features`", Place(table.source))
    if not features:
        raise LatentmapError("no column holds numbers", "check the separator and the header", Place(found[0][0].source))
    return features


def _truth(study: Study, part: _Part) -> dict[str, Any]:
    """A gap in the truth is NaN: it only costs that row its place in the scores."""
    truth = {}
    for latent, columns in study.truth.items():
        holders = [part.holder(column) for column in columns]
        if all(holders):
            truth[latent] = np.hstack([t.values([t.position(c)]) for t, c in zip(holders, columns, strict=True) if t])
    return truth


def _require_one_shape(sources: list[Images]) -> None:
    for images in sources[1:]:
        if images.shape[:2] != sources[0].shape[:2]:
            sizes = ["×".join(map(str, one.shape[1::-1])) for one in (images, sources[0])]
            cause = f"these images are {sizes[0]}, but those of {sources[0].source} are {sizes[1]}"
            raise LatentmapError(cause, "bring all to one size", Place(images.source))
