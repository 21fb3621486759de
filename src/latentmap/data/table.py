"""A table as it was read, with its own types and labels, before anything is asked to be a number."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from latentmap import limits
from latentmap.data import numbers
from latentmap.data.columns import Labels, as_numbers, folded, holds_numbers, numbered, spelled
from latentmap.data.decimals import DecimalMarks
from latentmap.data.lazy import LazyMatrix
from latentmap.errors import LatentmapError, Place, listed, unknown
from latentmap.stats.matrices import Array, Matrix, as_csr, dense
from latentmap.study.sources import Layout

_INDEX = re.compile(r"|#|index|idx|row|row ?names?|level_0|unnamed: ?\d+|__index_level_\d+__|\.\.\.1")
_GENE_IDS = ("gene_ids", "gene_id", "ensembl_id", "ensembl_gene_id", "ensembl", "feature_id", "id")
_NUMBERED = re.compile(r"-\d+$")


class MatrixColumns(Sequence[Any]):
    """The columns of a matrix, each made when it is asked for, and then some others."""

    def __init__(self, matrix: Matrix | LazyMatrix, others: Sequence[Any] = ()) -> None:
        self.matrix, self.others = matrix, others

    def __len__(self) -> int:
        return int(self.matrix.shape[1]) + len(self.others)

    def __getitem__(self, position: Any) -> Any:
        width = self.matrix.shape[1]
        return dense(self.matrix[:, [position]])[:, 0] if position < width else self.others[position - width]


@dataclass(frozen=True, eq=False)
class Table:
    """Named or unnamed columns of equal length.

    Attributes:
        source: What errors call the table.
        names: The columns' names, or None without a header.
        columns: Arrays or pandas Series, each in its own type. Those of a CSV file are the text as it was written.
        lines: Each row's number in its file.
        unit: The word for that number.
        notes: The positions of the columns that describe rows, such as AnnData's `obs`. They are no default features.
        layout: How a text file or a sheet was read.
        matrix: The first columns, where they came as one matrix. It is a `LazyMatrix` only if that was asked for.
        var: What AnnData or Cell Ranger says of the matrix's columns.
        key: Where the matrix stands in an AnnData or a MuData, such as `layers/counts`.
        twins: The name that the file gives to each column that shares it with another.
        index: The rows' labels, where they stand apart from the columns, as in a DataFrame.
        other_parts: What else the file holds, each as the study would name it.
        has_default_names: Whether the names are only the 0, 1, 2 that pandas gives to an array's columns.
        skipped: What was passed over though it might have been data.
        remarks: Sentences on what else a user should know of the reading.
        schema: The Arrow schema that the table came with.
    """

    source: str
    names: tuple[str, ...] | None
    columns: Sequence[Any] = field(repr=False)
    lines: Array = field(repr=False)
    unit: str = "row"
    notes: frozenset[int] = frozenset()
    layout: Layout = field(default_factory=Layout)
    matrix: Matrix | LazyMatrix | None = field(default=None, repr=False)
    var: pd.DataFrame | None = field(default=None, repr=False)
    key: str | None = None
    twins: Mapping[int, str] = field(default_factory=dict)
    index: pd.Series | None = field(default=None, repr=False)
    other_parts: tuple[str, ...] = ()
    has_default_names: bool = False
    skipped: str | None = None
    remarks: tuple[str, ...] = ()
    schema: Any = field(default=None, repr=False)

    @classmethod
    def of_array(cls, array: Any, source: str, names: Sequence[str] | None = None) -> Table:
        """From a dense, masked, structured or sparse array, whose columns may be given `names`."""
        if array.dtype.names:
            return cls.of_columns({name: _unmasked(array[name]) for name in array.dtype.names}, source)
        array = array.reshape(-1, 1) if len(array.shape) == 1 else array
        limits.require_at_most(array.shape[1], limits.COLUMNS, "columns", Place(source))
        matrix = as_csr(array) if sparse.issparse(array) else _unmasked(array)
        titles, lines = None if names is None else tuple(names), np.arange(1, matrix.shape[0] + 1)
        if matrix.dtype.kind == "c" or len(matrix.shape) > 2:
            raise LatentmapError("this is not a table of real numbers", "give one real number a cell", Place(source))
        if matrix.dtype.kind not in "fiub":
            return cls(source, titles, list(matrix.T), lines)
        return cls(source, titles, MatrixColumns(matrix), lines, matrix=matrix)

    @classmethod
    def of_columns(cls, columns: Mapping[str, Any], source: str) -> Table:
        """From {name: column}."""
        return cls(source, tuple(columns), list(columns.values()), np.arange(1, len(next(iter(columns.values()))) + 1))

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, source: str) -> Table:
        """From a pandas DataFrame. A named index can be used like a column."""
        columns, titles = [column for _, column in frame.items()], list(frame.columns)
        table = cls(source, tuple(map(spelled, titles)), columns, np.arange(1, len(frame) + 1))
        is_counted = isinstance(frame.index, pd.RangeIndex) and frame.index.equals(pd.RangeIndex(len(frame)))
        index = None if is_counted and frame.index.name is None else frame.index.to_flat_index().to_series()
        levels = [name for name in frame.index.names if name is not None and name not in titles]
        table = table.with_notes({str(name): frame.index.get_level_values(name).to_series() for name in levels})
        return replace(table, index=index, has_default_names=set(titles) == set(range(len(titles))))

    def with_notes(self, notes: Mapping[str, Any]) -> Table:
        """With these columns added at the end, as ones that describe the rows."""
        columns: Sequence[Any]
        if isinstance(self.columns, MatrixColumns):
            columns = MatrixColumns(self.columns.matrix, [*self.columns.others, *notes.values()])
        else:
            columns = [*self.columns, *notes.values()]
        added = frozenset(range(len(self.columns), len(columns)))
        names = (*map(self.title, range(len(self.columns))), *notes) if notes else self.names
        return replace(self, names=names, columns=columns, notes=self.notes | added)

    def with_twins_numbered(self) -> Table:
        """With -1, -2 and so on after the names that repeat among the columns of numbers."""
        width = len(self.columns) if self.matrix is None else self.matrix.shape[1]
        names, counts = self.names or (), Counter((self.names or ())[:width])
        alike = [n for n, name in enumerate(names[:width]) if name and counts[name] > 1]
        twins = {n: names[n] for n in alike if self.matrix is not None or not (n in self.notes or self.is_text(n))}
        if not twins:
            return self
        unique = (*numbered(names[:width], twins), *names[width:])
        changed = [repr(unique[n]) for n in twins if unique[n] != names[n] and n not in self.notes]
        remarks = [f"Repeated names are numbered in their order: {listed(changed, most=4)}."] if changed else []
        return replace(self, names=unique, twins=twins, remarks=(*self.remarks, *remarks))

    def twin_ids(self) -> dict[str, str]:
        """The id of each gene that shares its symbol, by its numbered name. scanpy may have numbered it already."""
        symbols = [_NUMBERED.sub("", name) for name in (self.names or ())[: len(self._gene_ids)]]
        counts = Counter(symbols)
        return {self.title(n): gene for n, gene in enumerate(self._gene_ids) if gene and counts[symbols[n]] > 1}

    def named_by_ids(self, twin_ids: Mapping[str, str]) -> Table:
        """With the names that the genes have in the table of those `twin_ids`, whatever their order here."""
        name_of = {gene: name for name, gene in twin_ids.items()}
        found = {n: name_of[gene] for n, gene in enumerate(self._gene_ids) if gene in name_of}
        if not found:
            return self
        names = list(self.names or ())
        for position, gene in enumerate(self._gene_ids):
            names[position] = found.get(position, gene if gene and names[position] in twin_ids else names[position])
        return replace(self, names=tuple(names), twins={n: name for n, name in self.twins.items() if n not in found})

    def with_values(self, positions: Sequence[int], values: Array) -> Table:
        """With the columns of `values` at these positions. A column of single precision stays one."""
        changed = dict(zip(positions, values.T, strict=True))
        columns = [changed[n] if n in changed else self.columns[n] for n in range(len(self.columns))]
        for position in positions:
            is_in_matrix = self.matrix is not None and position < self.matrix.shape[1]
            dtype = self.matrix.dtype if self.matrix is not None and is_in_matrix else self.column(position).dtype
            if dtype.kind == "f" and dtype.itemsize == 4:
                columns[position] = changed[position].astype(np.float32)
        layout = replace(self.layout, decimal=self.decimal_mark) if self.layout.separator else self.layout
        return replace(self, columns=columns, matrix=None, layout=layout)

    def __len__(self) -> int:
        return len(self.lines)

    def has(self, name: str) -> bool:
        """Whether a column has this name, in any case and spacing."""
        return bool(self._called(name))

    def position(self, name: str, *, is_feature: bool = False) -> int:
        """The column with this name. Where a note has the name of a feature, `is_feature` says which is meant."""
        names, found = self.names or (), self._called(name)
        found = [number for number in found if (number not in self.notes) == is_feature] or found
        found = [number for number in found if names[number].strip() == name.strip()] or found
        if not found and self.names is None:
            cause = f"there is no column {name!r}, since the columns have no names"
            raise LatentmapError(cause, "add a header, or a table of `labels`", Place(self.source))
        if not found:
            notes = [] if is_feature or self.matrix is None else [names[number] for number in sorted(self.notes)]
            raise self.unknown("column", name, notes or names, Place(self.source))
        if not is_feature and found[0] in self.twins and self.twins[found[0]] == names[found[0]]:
            found = [number for number, shared in self.twins.items() if shared == names[found[0]]]
        if len(found) > 1:
            cause = f"columns {listed(str(number + 1) for number in found)} are all called {name!r}"
            raise LatentmapError(cause, "give each a name of its own", Place(self.source))
        return found[0]

    def unknown(self, kind: str, name: str, known: Sequence[str], place: Place) -> LatentmapError:
        """The error for a `name` that is not among the `known` ones of this table, which may have been misread."""
        return self.with_hint_on_layout(unknown(kind, name, known, place), [name])

    def with_hint_on_layout(self, error: LatentmapError, lacking: Sequence[str]) -> LatentmapError:
        """The error for names that are `lacking`, with more advice if they may lack only as a text file was read."""
        encoding = self.layout.encoding or "utf"
        if self.layout.separator and len(self.columns) == 1:
            doubt, key = "the file was read as one column: if it has more", "separator"
        elif not encoding.startswith("utf") and not all(name.isascii() for name in lacking):
            doubt, key = f"the file was read as {encoding}: if its letters look wrong", "encoding"
        else:
            return error
        fix = f"{error.fix} ({doubt}, give `{key}`"
        return LatentmapError(error.cause, f"{fix})", error.place, flag_fix=f"{fix} with --layout {key}=VALUE)")

    def title(self, position: int) -> str:
        """The column's name, or else its number."""
        return self.names[position] if self.names and self.names[position] else str(position + 1)

    def place(self, row: int, position: int) -> Place:
        """Where a cell stands in the file. A row of labels that the file lacks has the number 0."""
        line = f"{self.unit} {self.lines[row]}" if self.lines[row] else "a row that it lacks"
        return Place(self.source, detail=f"{line}, column {self.title(position)!r}")

    def column(self, position: int) -> pd.Series:
        """The column in its own type, with the rows numbered from 0."""
        column = self.columns[position]
        if isinstance(column, pd.Series):
            is_numbered = isinstance(index := column.index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
            return column if is_numbered else column.reset_index(drop=True)
        array = np.asarray(column)
        return pd.Series(array.astype(object if array.dtype.kind in "TUS" else array.dtype.newbyteorder("=")))

    def measurements(self) -> list[int]:
        """The columns that are not notes or an index."""
        return [number for number in range(self._has_index_column, len(self.columns)) if number not in self.notes]

    @cached_property
    def ids(self) -> pd.Series | None:
        """What names the rows: the index, AnnData's `obs_names`, or a first column that is an index."""
        if self.index is None:
            return self.column(0).rename(self.names and self.names[0]) if self._has_index_column else None
        return self.index.reset_index(drop=True)

    def is_text(self, position: int) -> bool:
        """Whether the column holds no number at all, as one of words or an empty one does."""
        if self.matrix is not None and position < self.matrix.shape[1]:
            return False
        column = self.column(position)
        if column.dtype.kind == "b":  # a sheet's TRUE is a word, as it is in a text file
            return self.layout.header is not None or bool(column.hasnans)
        if holds_numbers(column):
            return bool(column.isna().all())
        if isinstance(first := column.array[0], str) and numbers.is_number(first):
            return False
        return all(np.isnan(as_numbers(column, mark)).all() for mark in ".,")

    def values(self, positions: Sequence[int]) -> Array:
        """(rows, columns) as floats, with NaN for whatever is no number."""
        values = np.empty((len(positions), len(self)))
        for place, (position, mark) in enumerate(zip(positions, self.decimal_marks.of(positions), strict=True)):
            if (column := self.column(position)).dtype.kind == "c":
                raise LatentmapError("this is no real number", "give one real number a cell", self.place(0, position))
            values[place] = as_numbers(column, mark)
        return np.ascontiguousarray(values.T)

    @cached_property
    def decimal_marks(self) -> DecimalMarks:
        """How the numbers in the table's text are written."""
        # Bound to a copy, so that no circle of references keeps a large table in memory.
        twin = replace(self)
        return DecimalMarks(twin.column, len(self.columns), self.layout, twin.place)

    @property
    def decimal_mark(self) -> str:
        """The mark for numbers that are written beside this table's."""
        return self.decimal_marks.usual()

    def labels(self, position: int) -> Labels:
        """The column as text."""
        if position not in self._labels:
            self._labels[position] = Labels.of(self.column(position))
        return self._labels[position]

    def take(self, rows: Array) -> Table:
        """The rows with these numbers, or those where a mask is true."""
        if rows.dtype == bool and rows.all():
            return self
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        matrix = None if self.matrix is None else self.matrix[rows]
        others = [self.column(n).iloc[rows] for n in range(0 if matrix is None else matrix.shape[1], len(self.columns))]
        columns = others if matrix is None else MatrixColumns(matrix, others)
        index = None if self.index is None else self.index.iloc[rows]
        return replace(self, columns=columns, lines=self.lines[rows], matrix=matrix, index=index)

    def _called(self, name: str) -> list[int]:
        """AnnData cannot store a slash in a column's name, so there an underscore stands for it."""
        stored = name.replace("/", "_") if self.key else name
        return self._positions.get(folded(name)) or self._positions.get(folded(stored), [])

    @cached_property
    def _labels(self) -> dict[int, Labels]:
        return {}

    @cached_property
    def _gene_ids(self) -> list[str]:
        columns = {} if self.var is None else {folded(str(name)): column for name, column in self.var.items()}
        ids = next((columns[name] for name in _GENE_IDS if name in columns), pd.Series()).astype(str)
        return list(ids.mask(ids.duplicated(keep=False), ""))

    @cached_property
    def _has_index_column(self) -> bool:
        """Fractions are a measurement, such as a body mass index, unless they have no name."""
        if self.matrix is not None or not (self.names and self.names[1:] and _INDEX.fullmatch(folded(self.names[0]))):
            return False
        if folded(self.names[0]) not in ("index", "idx", "row"):
            return True
        return not any(np.nansum(as_numbers(self.column(0), mark) % 1) for mark in ".,")

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for number, name in enumerate(self.names or ()):
            positions.setdefault(folded(name), []).append(number)
        return positions


def _unmasked(array: Array) -> Array:
    """With NaN or None in the place of each masked cell."""
    if not np.ma.isMaskedArray(array):
        return array
    if not np.ma.is_masked(array):  # type: ignore[no-untyped-call,unused-ignore]
        return np.asarray(array)
    gap: Any = np.nan if array.dtype.kind in "fiub" else None
    return np.where(np.ma.getmaskarray(array), gap, np.asarray(array))
