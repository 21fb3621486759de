"""Which rows of which file belong to each dataset."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from latentmap.data import numbers
from latentmap.data.columns import Labels, folded, without_midnight
from latentmap.data.images import Images
from latentmap.data.pairing import SUGGESTED_AMONG, paired
from latentmap.data.reading import opened, opened_labels
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place, counted, listed
from latentmap.stats.matrices import Array
from latentmap.study import DataSource, Study
from latentmap.study.sources import Layout

_EXACT_UP_TO = 2**53  # larger whole numbers, such as long ids, share their float with others


@dataclass(eq=False)
class Pool:
    """A table or images from which datasets take their rows, with the table of `labels` in the same order."""

    content: Table | Images
    labels: Table | None = None
    id_column: str | None = None
    _finders: dict[str, _Finder] = field(default_factory=dict)

    def holder(self, column: str) -> Table | None:
        """The table that has this column."""
        tables = (table for table in (self.labels, self.content) if isinstance(table, Table))
        return next((table for table in tables if table.has(column)), None)

    def locate(self, column: str) -> tuple[Table, int]:
        """The table that has this column, and its position there. One must."""
        table = self.holder(column) or self.labels or self.content
        if isinstance(table, Images):
            raise LatentmapError(f"images have no column {column!r}", "add a table of `labels`", Place(table.source))
        return table, table.position(column)

    def finder(self, column: str) -> _Finder:
        """What finds rows by their label in this column."""
        if column not in self._finders:
            self._finders[column] = _Finder(*self.locate(column))
        return self._finders[column]


class NoRowsError(LatentmapError):
    """The dataset has no `data`, or no row has its label."""


class _Untaken(NamedTuple):
    """The mask of a pool's `rows` that no dataset has taken, and the `columns` by which the first one chose its own."""

    pool: Pool
    columns: list[str]
    rows: Array


class Selector:
    """Gives each dataset its rows. It reads each file once, however many datasets are stacked in it.

    Args:
        study: The datasets and their sources.
        expected: Column names that the study uses, which help to find a header.
        shared: Rows that stand in for the file of the study's own `data`.
    """

    def __init__(self, study: Study, expected: Collection[str], shared: Any = None) -> None:
        self.study, self.expected = study, expected
        self.files: dict[tuple[Path, str | None, Layout], Table | Images] = {}
        self.pairings: list[str] = []
        self._pools: dict[tuple[Any, ...], Pool] = {}
        self._untaken: dict[Table | Images, _Untaken] = {}
        self._asked: dict[tuple[Path, str], set[str]] = {}
        for source in filter(None, map(study.source, study.datasets)):
            for column, values in source.where.items():
                self._asked.setdefault((source.file, folded(column)), set()).update(values)
        if shared is not None and study.data is not None:
            key = (study.data.file, study.data.full_part, study.data.layout)
            self.files[key] = opened(shared, "the data", part=study.data.full_part, expected=expected)

    def rows(self, dataset: str) -> tuple[Pool, Array]:
        """Where the dataset's rows are, and their numbers there."""
        source = self.study.source(dataset)
        if source is None:
            fix = "add `data:` to it in the study, or pass its rows"
            raise NoRowsError(f"the dataset {dataset!r} has no data", fix)
        pool, shared = self._pool(source), self.study.data
        naming = (shared.by, shared.domain) if shared and self.study.datasets[dataset].data is None else ()
        found = [
            pool.finder(column).rows(values, self._asked[source.file, folded(column)], is_name=column in naming)
            for column, values in source.where.items()
        ]
        rows = reduce(_common, sorted(found, key=len)) if found else np.arange(len(pool.content))
        if not len(rows) and shared and shared.domain in source.where and naming:
            entry = self.study.datasets[dataset]
            cause = f"no row of the domain {entry.domain!r} has the condition {entry.condition!r}"
            raise NoRowsError(cause, f"remove the dataset {dataset!r} from the study", Place(pool.content.source))
        if not len(rows):
            cause = f"no row meets all of `where` for the dataset {dataset!r}"
            raise (NoRowsError if naming else LatentmapError)(cause, "check its conditions", Place(pool.content.source))
        if pool.content not in self._untaken:
            self._untaken[pool.content] = _Untaken(pool, list(source.where), np.ones(len(pool.content), dtype=bool))
        self._untaken[pool.content].rows[rows] = False
        return pool, rows

    def leftovers(self) -> Iterator[str]:
        """A note for each file with rows that no dataset took, since a label may be misspelt."""
        for pool, columns, untaken in self._untaken.values():
            if untaken.any():
                values = zip(*(pool.finder(column).labels.text(untaken).tolist() for column in columns), strict=True)
                seen = listed((repr(", ".join(row)) for row in dict.fromkeys(values)), most=4)
                rows, file = counted(int(untaken.sum()), "row"), Path(pool.content.source).name
                yield f"No dataset takes {rows} of {file}, whose {', '.join(columns)} is {seen}."

    def _pool(self, source: DataSource) -> Pool:
        key = (source.file, source.full_part, source.layout, source.labels, source.labels_layout, not source.where)
        if key not in self._pools:
            content = self._file(source.file, source.full_part, source.layout)
            labels = self._labels(source.labels, source.labels_layout) if source.labels else None
            self._pools[key] = Pool(content) if labels is None else self._labelled(content, labels, bool(source.where))
        return self._pools[key]

    def _labelled(self, content: Table | Images, labels: Table | Images, partial: bool) -> Pool:
        pairing = paired(content, labels, partial=partial)
        names = listed(Path(one.source).name for one in (content, labels))
        self.pairings.append(f"The rows of {names} are paired {pairing.how}.")
        return Pool(content, pairing.labels, pairing.column)

    def _labels(self, path: Path, layout: Layout) -> Table | Images:
        if (path, None, layout) not in self.files:
            self.files[path, None, layout] = opened_labels(path, self.expected, layout)
        return self.files[path, None, layout]

    def _file(self, path: Path, part: str | None, layout: Layout) -> Table | Images:
        if (path, part, layout) not in self.files:
            self.files[path, part, layout] = opened(path, str(path), part=part, expected=self.expected, layout=layout)
        return self.files[path, part, layout]


class _Finder:
    """Finds rows by their label in one column. Case does not count unless it must, and 1 finds 1.0."""

    def __init__(self, table: Table, position: int) -> None:
        self.table, self.position = table, position
        self.labels: Labels = table.labels(position)
        self._found: dict[frozenset[str], Array] = {}  # a domain's rows are asked for once for each condition

    def rows(self, wanted: Sequence[str], asked: Collection[str], is_name: bool) -> Array:
        """The rows with one of the `wanted` labels, in their order.

        Args:
            wanted: The dataset's values.
            asked: The values of all datasets. A label that one of them spells exactly belongs to that one.
            is_name: Whether the values name a condition or a domain. One label of a condition is then enough.
        """
        place = Place(self.table.source, detail=f"column {self.table.title(self.position)!r}")
        chosen: set[str] = set()
        for value in wanted:
            value = unicodedata.normalize("NFC", value)
            alike = self._by_spelling.get(_spelling(value)) or self._same_number(value)
            alike = [label for label in alike if label == value or label not in asked]
            if not alike and not is_name:
                raise self._unknown(value, place)
            if len(alike) > 1 and not (is_name and value in alike):
                cause = f"there are both {alike[0]!r} and {alike[1]!r}, which may or may not be the same"
                raise LatentmapError(cause, "list both under `where`, give each a dataset, or rename one", place)
            chosen.update([value] if value in alike else alike)
        if not chosen:
            cause = f"no row is labelled {wanted[0]!r}, which is where a dataset takes its rows from"
            raise NoRowsError(cause, self._unknown(wanted[0], place).fix, place)
        if (key := frozenset(chosen)) not in self._found:
            self._found[key] = np.sort(np.concatenate([self.labels.rows(label) for label in chosen]))
        return self._found[key]

    def _unknown(self, value: str, place: Place) -> LatentmapError:
        if not any(self.labels.names):
            return LatentmapError(f"no row has the value {value!r}, since this column is empty", "fill it in", place)
        return self.table.unknown("value", value, self.labels.names[:SUGGESTED_AMONG], place)

    def _same_number(self, value: str) -> list[str]:
        [number] = numbers.parse([value], ".")
        return self._by_number.get(number, []) if abs(number) < _EXACT_UP_TO else []

    @cached_property
    def _by_spelling(self) -> dict[str, list[str]]:
        return _grouped(map(_spelling, self.labels.names), self.labels.names)

    @cached_property
    def _by_number(self) -> dict[float, list[str]]:
        mark = self.table.decimal_marks.of([self.position])[0]
        return _grouped(numbers.parse(self.labels.names, mark).tolist(), self.labels.names)


def _spelling(label: str) -> str:
    return folded(without_midnight(label))


def _grouped(keys: Iterable[Any], labels: list[str]) -> dict[Any, list[str]]:
    groups: dict[Any, list[str]] = {}
    for key, label in zip(keys, labels, strict=True):
        groups.setdefault(key, []).append(label)
    return groups


def _common(few: Array, many: Array) -> Array:
    """The numbers in both sorted arrays."""
    return np.asarray(few[many[np.searchsorted(many, few).clip(max=len(many) - 1)] == few])
