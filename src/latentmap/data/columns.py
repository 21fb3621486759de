"""One column, in the type that its file gave it, seen as numbers or as labels."""

from __future__ import annotations

import datetime
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from latentmap.data import numbers
from latentmap.stats.matrices import Array

# A spreadsheet would run such a cell; an apostrophe in front keeps it text. Labels such as -/- and +dox are harmless.
FORMULA = r"(?:[=@\t\r]|[-+](?s:.*)[(|!=]|[-+][0-9.]+[-+*/^&])"
_MIDNIGHT = re.compile(r"(?<=\d{4}-\d\d-\d\d)[ T]00:00:00(\.0+)?$")


def folded(name: str) -> str:
    """What names are matched by. An apostrophe in front is how spreadsheets mark text."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\u200b", "").casefold().split()).lstrip("'")


def numbered(names: Sequence[str], positions: Iterable[int] | None = None) -> list[str]:
    """A name that repeats among those at these `positions` gets -1, -2 and so on, as in scanpy.

    >>> numbered(["a", "b", "a", "a-1"])
    ['a', 'b', 'a-2', 'a-1']
    """
    unique, taken, seen = list(names), set(names), dict[str, Any]()
    for position in range(len(names)) if positions is None else positions:
        if (name := names[position]) in seen:
            unique[position] = next(new for number in seen[name] if (new := f"{name}-{number}") not in taken)
        seen.setdefault(name, count(1))
    return unique


def holds_numbers(column: pd.Series) -> bool:
    """Whether the column's own type is numeric."""
    return bool(column.dtype.kind in "fiub")


def text_cells(column: pd.Series) -> pa.Array:
    """The cells that are text, and nulls in place of all others."""
    if isinstance(column.dtype, pd.StringDtype) or column.dtype.kind == "U":
        return pa.array(column.array)
    cells = [cell.encode(errors="replace") if isinstance(cell, str) else None for cell in column.tolist()]
    return pa.array(cells, pa.string())


def as_numbers(column: pd.Series, mark: str) -> Array:
    """Floats, with NaN for whatever is no number. Only text is read by the decimal mark."""
    if holds_numbers(column):
        return np.asarray(column.to_numpy(float, na_value=np.nan))
    text = text_cells(column)
    values = numbers.parse(text, mark).copy()
    if text.null_count and column.dtype.kind == "O":
        is_other = np.asarray(text.is_null())
        values[is_other] = pd.to_numeric(column[is_other].astype(object), errors="coerce").astype(float)
    return values


def spelled(value: Any) -> str:
    """A cell as a label, alike from any format.

    >>> [spelled(value) for value in (1.0, " a ", None, datetime.datetime(2024, 1, 31))]
    ['1', 'a', '', '2024-01-31']
    """
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return without_midnight(str(value))
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()


def without_midnight(label: str) -> str:
    """A date, where the label is that date's first moment."""
    return _MIDNIGHT.sub("", label)


@dataclass(frozen=True, eq=False)
class Labels:
    """A column as text: its distinct `names`, and each row's place among them. A missing label is ""."""

    names: list[str]
    codes: Array

    @classmethod
    def of(cls, column: pd.Series) -> Labels:
        """The labels of a column of any type."""
        is_hashable = column.dtype != object and column.dtype.type not in (list, dict)
        is_hashable = is_hashable or pd.api.types.infer_dtype(column) == "string"
        codes, distinct = pd.factorize(column if is_hashable else column.map(spelled), use_na_sentinel=False)
        values = distinct.to_numpy() if distinct.dtype.kind == "f" else distinct  # keeps single precision short
        return cls([], codes).renamed([unicodedata.normalize("NFC", spelled(value)) for value in values])

    def renamed(self, names: list[str]) -> Labels:
        """With a new name in the place of each. Labels that get the same name become one."""
        merged, distinct = pd.factorize(np.array(names, dtype=object))
        return Labels(distinct.tolist(), merged[self.codes])

    def text(self, rows: Array | slice = slice(None)) -> Array:
        """The label of each of these rows."""
        return np.asarray(self._spelled[self.codes[rows]])

    def rows(self, name: str) -> Array:
        """The numbers of the rows that have this label, in their order."""
        return self._rows[name]

    @cached_property
    def _spelled(self) -> Array:
        return np.array(self.names, dtype=str)

    @cached_property
    def _rows(self) -> dict[str, Array]:
        borders = np.cumsum(np.bincount(self.codes, minlength=len(self.names)))[:-1]
        return dict(zip(self.names, np.split(np.argsort(self.codes, kind="stable"), borders), strict=True))
