"""A table as it was read, before anything is asked to be a number."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from latentmap.data import numbers
from latentmap.data.numbers import MISSING, TEXT
from latentmap.data.rows import Array, slices
from latentmap.errors import LatentmapError, Place, counted, listed, unknown

_INDEX = re.compile(r"|#|index|idx|row|row ?names?|level_0|unnamed: ?\d+|__index_level_\d+__|\.\.\.1")


def folded(name: str) -> str:
    """What column names are matched by. An apostrophe in front is how spreadsheets mark text."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\u200b", "").casefold().split()).lstrip("'")


@dataclass(frozen=True, eq=False)
class Table:
    """`columns` hold numbers or text, and `names` is None without a header.

    `lines` is each row's number in its file, and `unit` the word for it. `notes` are the columns that
    describe rows, and so are never features by default. `matrix` is all columns, where they came as one.
    """

    source: str
    names: tuple[str, ...] | None
    columns: Sequence[Array]
    lines: Array
    unit: str = "row"
    notes: frozenset[int] = frozenset()
    separator: str = ","
    matrix: Array | None = field(default=None, repr=False)

    @classmethod
    def of_array(cls, array: Array, source: str, names: Sequence[str] | None = None) -> Table:
        lines = np.arange(1, len(array) + 1)
        if array.dtype.names:
            return cls(source, array.dtype.names, [typed(array[name], source) for name in array.dtype.names], lines)
        matrix = typed(array[:, None] if array.ndim == 1 else array, source)
        return cls(source, None if names is None else tuple(names), list(matrix.T), lines, matrix=matrix)

    @classmethod
    def of_frame(cls, frame: Any, source: str) -> Table:
        """From a pandas or polars DataFrame."""
        titles = list(frame.columns)
        by_position = frame.iloc if hasattr(frame, "iloc") else frame
        columns = [typed(np.asarray(by_position[:, number]), source) for number in range(len(titles))]
        names = None if titles == list(range(len(titles))) else tuple(map(str, titles))
        return cls(source, names, columns, np.arange(1, len(frame) + 1))

    def __len__(self) -> int:
        return len(self.lines)

    def has(self, name: str) -> bool:
        return folded(name) in self._positions

    def position(self, name: str) -> int:
        names, found = self.names or (), self._positions.get(folded(name), [])
        found = [number for number in found if names[number].strip() == name.strip()] or found
        if not found and self.names is None:
            cause = f"there is no column {name!r}, since the columns have no names"
            raise LatentmapError(cause, "add a header, or a table of `labels`", Place(self.source))
        if not found:
            raise unknown("column", name, names, Place(self.source))
        if len(found) > 1:
            cause = f"columns {listed(str(number + 1) for number in found)} are all called {name!r}"
            raise LatentmapError(cause, "give each a name of its own", Place(self.source))
        return found[0]

    def title(self, position: int) -> str:
        return self.names[position] if self.names and self.names[position] else str(position + 1)

    def measurements(self) -> list[int]:
        """The columns that are not notes or an index."""
        has_index = bool(self.names and len(self.names) > 1 and _INDEX.fullmatch(folded(self.names[0])))
        return [number for number in range(has_index, len(self.columns)) if number not in self.notes]

    def is_text(self, position: int) -> bool:
        """Whether the column holds words, and no number."""
        if self.columns[position].dtype != TEXT:
            return False
        cells = set(self.columns[position].tolist())
        return not any(map(numbers.is_number, cells)) and any(cell.casefold() not in MISSING for cell in cells)

    def values(self, positions: Sequence[int]) -> Array:
        """(rows, columns), with NaN for whatever is no number. A memory map stays one."""
        if self.matrix is not None and self.matrix.dtype != TEXT and list(positions) == list(range(len(self.columns))):
            return self.matrix
        values = np.empty((len(self), len(positions)))
        for place, position in enumerate(positions):
            column = self.columns[position]
            values[:, place] = numbers.parse_all(column, self.decimal_mark) if column.dtype == TEXT else column
        return values

    def finite_values(self, positions: Sequence[int], drop_missing: bool) -> tuple[Array, Array]:
        """The numbers of the usable rows, and which rows those are."""
        values = self.values(positions)
        usable = np.concatenate([np.isfinite(values[part]).all(axis=1) for part in slices(len(self))])
        if usable.all():
            return values, usable
        if drop_missing and usable.any():
            return values[usable], usable
        row = int(np.argmin(usable))
        position = positions[int(np.argmin(np.isfinite(values[row])))]
        cell = str(self.columns[position][row])
        problem = (
            "missing" if cell.casefold() in MISSING else "infinite" if "inf" in cell.casefold() else "not a number"
        )
        raise LatentmapError(
            f"the value {cell[:40]!r} is {problem} ({counted(int((~usable).sum()), 'such row')} of {len(self):,})",
            "correct it, leave the column out of `features`, or drop such rows with --drop-missing",
            Place(self.source, detail=f"{self.unit} {self.lines[row]}, column {self.title(position)!r}"),
        )

    def labels(self, name: str) -> Array:
        """The column as text."""
        return np.asarray(np.strings.strip(self.columns[self.position(name)].astype(TEXT)))

    def matching(self, column: str, wanted: Sequence[str]) -> Array:
        """Which rows have one of these values. Case does not count, and 1 finds 1.0."""
        distinct, which = np.unique(self.labels(column), return_inverse=True)
        labels, chosen = distinct.tolist(), set[str]()
        for value in wanted:
            number = numbers.parse(value, ".")
            alike = [label for label in labels if folded(label) == folded(value)]
            alike = alike or [label for label in labels if numbers.parse(label, self.decimal_mark) == number]
            if not alike:
                raise unknown("value", value, labels[:1000], Place(self.source, detail=f"column {column!r}"))
            if len(alike) > 1 and not set(alike) <= set(wanted):
                cause = (
                    f"the column {column!r} has both {alike[0]!r} and {alike[1]!r}, which may or may not be the same"
                )
                raise LatentmapError(cause, "list both under `where`, or rename one", Place(self.source))
            chosen.update(alike)
        return np.asarray(np.array([label in chosen for label in labels])[which])

    def take(self, rows: Array) -> Table:
        if rows.dtype == bool and rows.all():
            return self
        return replace(self, columns=[column[rows] for column in self.columns], lines=self.lines[rows], matrix=None)

    @cached_property
    def decimal_mark(self) -> str:
        return numbers.decimal_mark((column for column in self.columns if column.dtype == TEXT), Place(self.source))

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for number, name in enumerate(self.names or ()):
            positions.setdefault(folded(name), []).append(number)
        return positions


def typed(values: Array, source: str) -> Array:
    """As numbers if the type says so, or else as text."""
    if values.dtype.kind == "c" or values.ndim > 2:
        raise LatentmapError("this is not a table of real numbers", "give one real number a cell", Place(source))
    if values.dtype.kind in "fiub":
        return values
    return np.asarray(np.strings.strip(values.astype(str).astype(TEXT)))
