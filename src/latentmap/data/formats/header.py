"""Which of the first rows of a text file or a sheet names the columns, and where the data starts."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection

from latentmap.data import numbers
from latentmap.data.columns import folded
from latentmap.data.formats.numbered import are_names
from latentmap.errors import LatentmapError, Place
from latentmap.study.sources import layout_error

_CELLS_WEIGHED = 60  # of each row; more tell nothing new
_LONGEST_PREAMBLE = 50
_NO_MEASUREMENT = numbers.NO_NUMBER | {"inf", "-inf"}
_BASE_UNIT = r"(?:[kMGcdhmµμunp]?(?:m|g|s|l|L|M|V|A|W|J|N|K|T|Pa|Hz|mol|bar|Ω|Ohm|eV)|h|min|d|%|°.?|deg ?[CF]?|C|F)"
_UNIT = re.compile(
    rf"[(\[].*[)\]]|{_BASE_UNIT}(?:[/*· ]{_BASE_UNIT}|[²³]|(?:\^-?|-|(?<=m))[1-3])*|1/\w+|-+|:?-+:?"
    r"|(?i:a\.?u\.?|units?|counts?|pp[mb]|[br]pm|mmhg|psi|lu?x|db|rad|sec|years?|days?|hours?|seconds?|[ri]f?u|%rh)"
)


class Top:
    """The first rows that are not blank, as (line, cells), and what they say about the table below."""

    def __init__(self, rows: list[tuple[int, list[str]]], source: str, unit: str) -> None:
        self.lines, self.rows = [line for line, _ in rows], [cells for _, cells in rows]
        self.source, self.unit = source, unit
        later = self.rows[len(rows) // 2 :]
        votes = Counter(n for row in later for n, cell in enumerate(row[:_CELLS_WEIGHED]) if numbers.is_number(cell))
        self.numeric = sorted(n for n, count in votes.items() if count >= len(later) / 2)

    def header(self, stated: int | bool | None, expected: Collection[str]) -> tuple[int | None, int]:
        """The places among these rows of the header, if there is one, and of the first row of data.

        Args:
            stated: The study's `header`.
            expected: Column names that the caller knows of.
        """
        first = next((number for number, cells in enumerate(self.rows) if self._is_data(cells)), 1)
        if stated is False:
            return None, 0
        if stated is None:
            header = self._naming(expected, first)
            header = self._found(first) if header is None else header
        elif stated is True or stated in self.lines:
            header = 0 if stated is True else self.lines.index(stated)
        else:
            fix = f"set `header` to the {self.unit} with the column names, counted from 1"
            cause = f"there are no column names in {self.unit} {stated}"
            raise LatentmapError(cause, fix, Place(self.source), flag_fix=f"{fix}, with --layout header=NUMBER")
        if header is None:
            return None, first
        below = self.rows[header + 1] if header + 1 < len(self.rows) else []
        has_units_row = self.numeric and not any(map(numbers.is_number, below)) and not self._is_data(below)
        return header, header + (2 if below and has_units_row and (stated or _are_units(below)) else 1)

    def _naming(self, expected: Collection[str], first: int) -> int | None:
        """The row with most of the expected names. Where names are numbers, a row of data may have a few by chance."""
        wanted = {folded(name) for name in expected}
        best, most = None, min(len(wanted), 2) - 1
        for number, cells in enumerate(self.rows[:_LONGEST_PREAMBLE] if wanted else ()):
            matches = len(wanted.intersection(map(folded, cells)))
            could_be_names = len(set(cells)) == len(cells) and (number <= first or matches == len(wanted))
            if matches > most and (could_be_names or not self._is_data(cells)):
                best, most = number, matches
            if most == len(wanted):
                break
        return best

    def _found(self, first: int) -> int | None:
        """The header is the last full row of words above the data, unless that row gives units."""
        if not self.numeric:
            return 0
        filled = [sum(map(bool, cells)) for cells in self.rows[: first + 1]]
        are_sentences = filled[-1] > 1 and all(len(cells) == 1 for cells in self.rows[:first])
        is_lone_name = first == 1 and " " not in self.rows[0][0]  # as R writes one column, after the rows' names
        if first == 0 or 2 * max(filled[:first]) < filled[-1] or (are_sentences and not is_lone_name):  # a title
            return first if self._has_numbers_as_names(first) else None
        header = max(range(first), key=lambda number: (min(filled[number], filled[-1]), number))
        if filled[header] < filled[-1] - 1 and self._has_numbers_as_names(first):
            return first
        above, cells = self.rows[header - 1], self.rows[header]
        is_adjacent = header > 0 and len(cells) > 1 and self.lines[header] - self.lines[header - 1] == 1
        if not is_adjacent or len(above) != len(cells) or len(set(filter(None, above))) < filled[header]:
            return header
        is_damaged_data = any(map(numbers.is_number, cells)) and not any(map(numbers.is_number, above))
        if is_damaged_data or (_are_units(cells) and above[0] != "#"):
            return header - 1
        is_title = any(" " in cell or cell.startswith("#") or numbers.is_number(cell) for cell in above)
        if is_title:
            return header
        cause = f"both this {self.unit} and the next could hold the column names"
        raise layout_error(cause, self._place(header - 1), "header", *self.lines[header - 1 : header + 1])

    def _is_data(self, cells: list[str]) -> bool:
        found = [cells[n] for n in self.numeric if n < len(cells) and cells[n]]
        measured = sum(numbers.is_number(cell) or cell.casefold() in _NO_MEASUREMENT for cell in found)
        is_wide_enough = 2 * len(cells) > max(self.numeric, default=0) + 1
        return measured > 0 and 2 * measured >= len(found) and is_wide_enough and not _are_units(cells)

    def _has_numbers_as_names(self, first: int) -> bool:
        """Whether a first row of numbers names the columns. Raises where it may or may not."""
        cells = [[row[n] if n < len(row) else "" for n in self.numeric] for row in self.rows[first:]]
        verdict = are_names(cells, has_blank_corner=not self.rows[first][0])
        if verdict is None:
            cause = f"the numbers in this {self.unit} could be column names or the first row of data"
            raise layout_error(cause, self._place(first), "header", self.lines[first], "false")
        return verdict

    def _place(self, number: int) -> Place:
        return Place(self.source, detail=f"{self.unit} {self.lines[number]}")


def _are_units(cells: list[str]) -> bool:
    """
    >>> _are_units(["", "°C", "mg/dL", "[a.u.]"]), _are_units(["time", "dose", "m"])
    (True, False)
    """
    filled = [cell for cell in cells[:_CELLS_WEIGHED] if cell]
    if any(map(numbers.is_number, filled)) or all(
        cell != "-" and cell.casefold() in _NO_MEASUREMENT for cell in filled
    ):
        return False
    return 2 * sum(bool(len(cell) < 30 and _UNIT.fullmatch(cell)) for cell in filled) >= len(filled)
