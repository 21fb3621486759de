"""Columns that describe rows: whether one is a quantity or names categories, and its values either way."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from latentmap.data import numbers
from latentmap.data.columns import Labels, holds_numbers
from latentmap.data.features import unusable_cell
from latentmap.data.matrices import Array
from latentmap.data.table import Table
from latentmap.study.sources import Layout

MOST_NUMBERED_CATEGORIES = 20  # more distinct whole numbers than this are a quantity, such as an age
_NEARLY_ALL = 0.9
_WHOLE = re.compile(r"(-?\d+)[.,]0{1,2}|(-?\d+)\.0{4,}")  # three zeros may be thousands
_ZERO_PADDED = re.compile(r"0\d+")


def stated_labels(table: Table, position: int) -> Labels:
    """The column's labels, with "" also for what a text file writes in a gap, such as NA."""
    labels = table.labels(position)
    if table.layout == Layout():
        return labels
    return labels.renamed(["" if name.casefold() in numbers.NO_LABEL else name for name in labels.names])


def category_labels(table: Table, position: int) -> Labels:
    """The column's labels, spelled alike from any format: 1 for 1.0, and True for TRUE."""
    labels = stated_labels(table, position)
    booleans = {"true": "True", "false": "False"}
    wholes = [match[1] or match[2] if (match := _WHOLE.fullmatch(name)) else name for name in labels.names]
    return labels.renamed([booleans.get(name.casefold(), name) for name in wholes])


def names_categories(columns: Sequence[tuple[Table, int, Array]]) -> bool:
    """Whether a covariate names categories, given its (table, position, rows in use) in each table."""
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
    return not is_many and bool((distinct == distinct.round()).all())


class Covariate:
    """One table's column of a covariate: text if it names categories, and otherwise floats."""

    def __init__(self, table: Table, position: int, is_categorical: bool) -> None:
        self.table, self.position = table, position
        self.values = category_labels(table, position).text() if is_categorical else table.values([position])[:, 0]
        self._is_missing = self.values == "" if is_categorical else ~np.isfinite(self.values)

    def usable(self, rows: Array, drop_missing: bool) -> Array:
        """Those of the rows that have a value. Without `drop_missing`, all must."""
        is_missing = self._is_missing[rows]
        if is_missing.any() and (not drop_missing or is_missing.all()):
            fix = "every row needs its covariates: correct it, or drop such rows with --drop-missing"
            raise unusable_cell(self.table, int(rows[np.argmax(is_missing)]), self.position, is_missing, fix)
        return np.asarray(rows[~is_missing])
