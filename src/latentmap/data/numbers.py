"""Numbers as people write them."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from latentmap.data.rows import Array
from latentmap.errors import LatentmapError, Place

TEXT = np.dtypes.StringDType()
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", ".", "?", "<na>", "nat"})

_SPACING = str.maketrans({"\u00a0": " ", "\u202f": " ", "\u2009": " ", "'": " ", "’": " ", "−": "-", "–": "-"})
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_WITH = {
    mark: re.compile(rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}")
    for mark, group in ((".", ","), (",", "."))
}


def parse(cell: str, mark: str) -> float:
    """NaN unless the cell is a number with this decimal mark.

    >>> parse("1.234,5", ","), parse("−1,234.5", "."), parse("1,5", ".")
    (1234.5, -1234.5, nan)
    """
    text = cell.translate(_SPACING).strip()
    if not _WITH[mark].fullmatch(text):
        return np.nan
    return float(text.replace(" ", "").replace("," if mark == "." else ".", "").replace(",", "."))


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell.translate(_SPACING).strip()) for pattern in _WITH.values())


def parse_all(cells: Array, mark: str) -> Array:
    has_marks_to_weigh = np.strings.find(cells, "_" if mark == "." else ".").max(initial=-1) >= 0
    if not has_marks_to_weigh:
        try:
            return (cells if mark == "." else np.strings.replace(cells, ",", ".")).astype(float)
        except ValueError:
            pass
    return np.array([parse(cell, mark) for cell in cells.tolist()], dtype=float)


def decimal_mark(columns: Iterable[Array], place: Place) -> str:
    """The mark under which most cells are numbers. Where 1,234 could mean either, that is an error."""
    votes, doubtful = {".": 0, ",": 0}, None
    for cells in columns:
        with_comma = np.strings.find(cells, ",") >= 0
        for marked in (with_comma, np.strings.find(cells, ".") >= 0):
            for cell in cells[marked][:300].tolist():
                fitting = [mark for mark in votes if not np.isnan(parse(cell, mark))]
                if len(fitting) == 1:
                    votes[fitting[0]] += 1
                elif fitting and "," in cell:
                    doubtful = cell
    if doubtful and not any(votes.values()):
        cause = f"{doubtful!r} could have a decimal comma or a thousands separator"
        raise LatentmapError(cause, "save the numbers with a decimal point and no thousands separator", place)
    return max(votes, key=votes.__getitem__)
