"""Columns that describe rows: whether one is a quantity or names categories, and its values either way."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from latentmap.data import numbers
from latentmap.data.columns import Labels, holds_numbers
from latentmap.data.features import unusable_cell
from latentmap.data.finding import Finding
from latentmap.data.naming import suggestion
from latentmap.data.table import Table
from latentmap.errors import LatentmapError
from latentmap.stats.matrices import Array
from latentmap.study.sources import Layout

MOST_NUMBERED_CATEGORIES = 20  # more distinct whole numbers than this are a quantity, such as an age
_ROWS_A_BATCH = 5
_NEARLY_ALL = 0.9
_WHOLE = re.compile(r"(-?\d+)[.,]0{1,2}|(-?\d+)\.0{4,}")  # three zeros may be thousands
_ZERO_PADDED = re.compile(r"0\d+")


def stated_labels(table: Table, position: int) -> Labels:
    """The column's labels, with "" also for what a text file writes in a gap, such as NA."""
    labels = table.labels(position)
    if table.layout == Layout():
        return labels
    return labels.renamed(["" if name in numbers.NO_LABEL else name for name in labels.names])


def category_labels(table: Table, position: int) -> Labels:
    """The column's labels, spelled alike from any format: 1 for 1.0, and True for TRUE."""
    labels = stated_labels(table, position)
    booleans = {"true": "True", "false": "False"}
    wholes = [match[1] or match[2] if (match := _WHOLE.fullmatch(name)) else name for name in labels.names]
    return labels.renamed([booleans.get(name.casefold(), name) for name in wholes])


def names_categories(columns: Sequence[tuple[Table, int, Array]]) -> bool:
    """Whether a covariate names categories, given its (table, position, rows in use) in each table.

    Whole numbers do if they are few, or however many they are if the column is called like a batch or an id.
    """
    found: list[Array] = []
    has_words = False
    for table, position, rows in columns:
        column = table.column(position)
        if not holds_numbers(column):
            labels = table.labels(position)
            cells = [labels.names[code] for code in np.unique(labels.codes[rows])]
            has_words |= any(not numbers.is_number(c) and c.casefold() not in numbers.NO_NUMBER for c in cells)
            is_typed_text = table.layout == Layout() and pd.api.types.infer_dtype(column) == "string"
            if is_typed_text or any(map(_ZERO_PADDED.fullmatch, cells)):
                return True
        if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind in "bMm":
            return True
        found.append(table.values([position])[rows, 0])
    values = np.concatenate(found)
    distinct = np.unique(values[np.isfinite(values)])
    is_many = len(distinct) > MOST_NUMBERED_CATEGORIES
    if has_words:  # a few words among many numbers are mistakes, not categories
        return not (is_many and np.isfinite(values).mean() > _NEARLY_ALL)
    is_named = suggestion(columns[0][0].title(columns[0][1])) in ("batch", "unit", "id")
    return (is_named or not is_many) and bool((distinct == distinct.round()).all())


def doubtful_quantities(covariates: Mapping[str, Array]) -> Iterator[Finding]:
    """A finding for each covariate that was taken for a quantity, though its whole numbers may name batches."""
    for name, values in covariates.items():
        if values.dtype.kind == "f" and suggestion(name) not in ("quantity", "quality"):
            distinct = np.unique(values)
            if (distinct == distinct.round()).all() and len(values) >= _ROWS_A_BATCH * len(distinct):
                message = f"The covariate {name} is taken for a quantity, so only a slope is removed."
                fix = f"if its {len(distinct):,} numbers name batches, call the column {name}_batch"
                yield Finding("numbered covariate", message, fix, (name,))


class Covariate:
    """One table's column of a covariate: text if it names categories, and otherwise floats."""

    _fix = "every row needs its covariates: correct it, or drop such rows with --drop-missing"

    def __init__(self, table: Table, position: int, is_categorical: bool) -> None:
        self.table, self.position = table, position
        self.values = category_labels(table, position).text() if is_categorical else table.values([position])[:, 0]
        self._is_missing = self.values == "" if is_categorical else ~np.isfinite(self.values)

    def usable(self, rows: Array, drop_missing: bool) -> Array:
        """Those of the rows that have a value. Without `drop_missing`, all must."""
        is_missing = self._is_missing[rows]
        if is_missing.any() and (not drop_missing or is_missing.all()):
            raise unusable_cell(self.table, int(rows[np.argmax(is_missing)]), self.position, is_missing, self._fix)
        return np.asarray(rows[~is_missing])


class Units(Covariate):
    """One table's column of units, as text."""

    _fix = "every row needs its unit: fill it in, or drop such rows with --drop-missing"

    def __init__(self, table: Table, position: int) -> None:
        super().__init__(table, position, is_categorical=True)


class Doses(Covariate):
    """One table's column of doses, as floats. The rows that `controls` picks need none, and then have 0."""

    _fix = (
        "every row but a control's needs its dose, as a bare number such as 0.5. Write 1 throughout a condition "
        "that has no doses, or drop such rows with --drop-missing"
    )

    def __init__(self, table: Table, position: int, controls: Array) -> None:
        super().__init__(table, position, is_categorical=False)
        if table.column(position).dtype == np.float32:  # so that 0.1 is one dose in every file
            distinct, which = np.unique(self.values, return_inverse=True)
            self.values = distinct.astype(np.float32).astype(str).astype(float)[which]
        self.values[controls] = np.where(self._is_missing[controls], 0, self.values[controls])
        self._is_missing[controls] = False

    def usable(self, rows: Array, drop_missing: bool) -> Array:
        """Those of the rows that have a dose. Without `drop_missing`, all must, and none may be negative."""
        rows = super().usable(rows, drop_missing)
        for row in rows[self.values[rows] < 0][:1]:
            cause, fix = f"the dose {self.values[row]:g} is negative", "give the dose itself, not its logarithm"
            raise LatentmapError(cause, fix, self.table.place(int(row), self.position))
        return rows
