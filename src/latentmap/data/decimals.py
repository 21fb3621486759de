"""Which decimal mark the numbers in a table's text have."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from latentmap.data import numbers
from latentmap.data.columns import holds_numbers, text_cells
from latentmap.errors import LatentmapError, Place
from latentmap.study.sources import Layout, layout_error

_FIRST_CELLS, _CELLS_LOOKED_AT = 5, 300


class Evidence(NamedTuple):
    """The mark that most of a column's cells need, if any needs one; and a cell that the two marks read differently.

    `has_hundreds` says that cells such as 987 stand beside that one, as they do where 1.234 is over a thousand.
    """

    mark: str | None = None
    doubtful: str | None = None
    has_hundreds: bool = False


class DecimalMarks:
    """A column has the mark that it shows. One that shows none follows the others, where that is safe.

    Args:
        column: Gives the column at a position.
        width: The number of columns.
        layout: What is known of the file.
        place: Gives the place of a (row, position).
    """

    def __init__(
        self, column: Callable[[int], pd.Series], width: int, layout: Layout, place: Callable[[int, int], Place]
    ) -> None:
        self._column, self._width, self._layout, self._place = column, width, layout, place
        self._evidence = cache(lambda position: _evidence(column(position)))

    def of(self, positions: Sequence[int]) -> list[str]:
        """The mark of each of these columns. Raises where a number such as 1,234 is left with two meanings."""
        if self._layout.decimal:
            return [self._layout.decimal] * len(positions)
        used = set(self._shown(positions))
        return [self._evidence(position).mark or self._borrowed(position, used) for position in positions]

    def usual(self) -> str:
        """The mark of most columns of a text file, and a point for any other table."""
        if self._layout.separator is None:
            return "."
        return self._layout.decimal or max(".,", key=self._shown(range(self._width)).count)

    def require_shown(self) -> None:
        """Raise if a cell has two readings, and no other shows the mark."""
        doubtful = [position for position in range(self._width) if self._evidence(position).doubtful]
        if doubtful and not self._shown(range(self._width)):
            raise self._ambiguity(doubtful[0])

    def _shown(self, positions: Sequence[int]) -> list[str]:
        return [mark for position in positions if (mark := self._evidence(position).mark)]

    def _some_have_hundreds(self) -> bool:
        return any(self._evidence(position).has_hundreds for position in range(self._width))

    def _borrowed(self, position: int, used: set[str]) -> str:
        if (cell := self._evidence(position).doubtful) is None:
            return "."
        shown, separator = used or set(self._shown(range(self._width))), self._layout.separator
        if "." in cell:
            # An unused column with 0,5 in it must not turn 1.234 into a thousand.
            may_be_thousands = not shown and separator == ";" and self._some_have_hundreds()
            if not may_be_thousands and (shown != {","} or (not used and separator in (None, ","))):
                return "."
            if used and separator != ",":
                return ","
        elif len(shown) == 1:
            return next(iter(shown))
        raise self._ambiguity(position)

    def _ambiguity(self, position: int) -> LatentmapError:
        cell = self._evidence(position).doubtful or ""
        cause = f"{cell!r} could have a decimal {'comma' if ',' in cell else 'point'} or a thousands separator"
        row = int(np.argmax(self._column(position).isin([cell])))
        return layout_error(cause, self._place(row, position), "decimal", ".", ",")


def _evidence(column: pd.Series) -> Evidence:
    if holds_numbers(column):
        return Evidence()
    text = text_cells(column)
    shown = [marks for cell in text[:_FIRST_CELLS].to_pylist() if len(marks := numbers.marks(cell or "")) == 1]
    if len(shown) > _FIRST_CELLS / 2 and len(set(shown)) == 1:  # the usual case, which a wide table has thousands of
        return Evidence(shown[0])
    marked = text.filter(pc.match_substring_regex(text, "[.,]"))
    cells = {cell: numbers.marks(cell) for cell in marked[:_CELLS_LOOKED_AT].to_pylist()}
    shown = [marks for marks in cells.values() if len(marks) == 1]
    doubtful = next((cell for cell, marks in cells.items() if len(marks) == 2), None)
    has_hundreds = doubtful is not None and pc.any(pc.match_substring_regex(text, "^-?[1-9][0-9]{2}$")).as_py()
    return Evidence(max(".,", key=shown.count) if shown else None, doubtful, has_hundreds)
