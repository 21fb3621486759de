"""From rows of cells, as in a CSV file or a sheet, to a table: names the columns, and checks the rows' widths."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from latentmap.data.columns import FORMULA, Labels, spelled
from latentmap.data.formats.header import Top
from latentmap.data.numbers import is_number
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place, listed
from latentmap.stats.matrices import Array
from latentmap.study.sources import Layout

NumberedRow = tuple[int, list[Any]]
_LOOKED_AT = 200
_BLOCK_CELLS = 500_000
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}
_FOOT_ROWS = 4  # rows such as SD, SEM and n often follow the mean
_QUOTE_IT = "put quotes around a cell that holds the separator, or give `separator` and `header`"
_ONE_HEADER = "give each column a name of its own, all in one row, and not in two rows or in merged cells"
_WHOLE_FILE = "check that the file was saved whole"


class Block(NamedTuple):
    """Some rows: their lines in the file, and their columns, as Arrow's text or as lists of a sheet's cells."""

    lines: Array
    columns: Sequence[Any]


class Grid:
    """The shape of a table, as its first rows show it. `body` gives the rows that follow the header.

    Args:
        rows: Those that are not blank. Their cells are text, or in a sheet of any type.
        source: What errors call the file.
        expected: Column names that the caller knows of, which help to find the header.
        layout: What is known of the file. A text file has a separator.
    """

    def __init__(self, rows: Iterator[NumberedRow], source: str, expected: Collection[str], layout: Layout) -> None:
        unit, first_rows = "line" if layout.separator else "row", list(islice(rows, _LOOKED_AT))
        if not first_rows:
            raise LatentmapError("there are no rows here", _WHOLE_FILE, Place(source))
        as_text = str.strip if layout.separator else spelled
        top = Top([(line, list(map(as_text, cells))) for line, cells in first_rows], source, unit)
        header, start = top.header(layout.header, expected)
        if start >= len(first_rows):
            raise LatentmapError("there is a header, but no rows", _WHOLE_FILE, Place(source))
        usual = Counter(map(len, top.rows[start:])).most_common(1)[0][0]
        self._names = None if header is None else _names(top.rows[header], top.rows[start:], usual)
        self.width, self.body = len(self._names) if self._names else usual, chain(first_rows[start:], rows)
        layout = replace(layout, header=header is not None and top.lines[header])
        self._empty, self._kept = Table(source, None, [], np.arange(0), unit, layout=layout), list[int]()
        if header is not None and start > header + 1:
            units = listed(map(repr, filter(None, top.rows[start - 1])), most=3)
            skipped = f"{unit} {top.lines[start - 1]}, which was taken for units: {units}"
            self._empty = replace(self._empty, skipped=skipped)

    def blocks(self, rows: Iterator[NumberedRow]) -> Iterator[Block]:
        """These rows, some at a time. Short ones are padded."""
        width, is_text = self.width, bool(self._empty.layout.separator)
        while True:
            lines, flat = [], []
            for line, cells in islice(rows, max(_BLOCK_CELLS // width, 500)):
                if len(cells) > width and any(map(spelled, cells[width:])):
                    cause = f"this row has {len(cells)} cells, but the table has {width} columns"
                    fix, flag_fix = (_QUOTE_IT, f"{_QUOTE_IT} with --layout") if is_text else (_ONE_HEADER, None)
                    raise LatentmapError(cause, fix, Place(self._empty.source, line), flag_fix=flag_fix)
                lines.append(line)
                flat += cells[:width] + ["" if is_text else None] * (width - len(cells))
            if not lines:
                return
            columns = [flat[number::width] for number in range(width)]
            yield Block(np.array(lines), [pa.array(cells, pa.string()) for cells in columns] if is_text else columns)

    def table(self, blocks: Sequence[Block]) -> Table:
        """The blocks as one table. Columns without a name or a cell in the first such table are left out of all."""
        names, source = self._names, self._empty.source
        columns = [_joined(parts) for parts in zip(*(block.columns for block in blocks), strict=True)]
        in_use = [number for number, column in enumerate(columns) if (names and names[number]) or _has_cells(column)]
        self._kept = self._kept or in_use
        if late := set(in_use) - set(self._kept):
            raise LatentmapError(f"column {min(late) + 1} has no name", "name it, or remove it", Place(source))
        table = replace(
            self._empty,
            names=None if names is None else tuple(names[number] for number in self._kept),
            columns=[columns[number] for number in self._kept],
            lines=np.concatenate([block.lines for block in blocks]),
        )
        _require_no_summary(table)
        return table


def _require_no_summary(table: Table) -> None:
    for label, line in zip(map(spelled, table.column(0).iloc[-_FOOT_ROWS:]), table.lines[-_FOOT_ROWS:], strict=True):
        if label.casefold() in _SUMMARIES and len(table.labels(0).rows(label)) == 1:
            fix = "remove it, and any other summary below it"
            raise LatentmapError(f"the row {label!r} looks like a summary", fix, Place(table.source, line))


def _names(cells: list[str], body: list[list[str]], usual: int) -> list[str]:
    """A name for each column, also where NumPy's savetxt or R's write.table wrote the header."""
    names = [cells[0].removeprefix("# ") if len(cells[0]) > 2 else cells[0], *cells[1:]]
    names = names[1:] if names[0] == "#" and len(names) == usual + 1 else names
    firsts = [row[0] for row in body]
    are_labels = len(set(firsts)) == len(firsts) and all(cell.isdecimal() or not is_number(cell) for cell in firsts)
    has_row_names = len(names) == usual - 1 and are_labels and any(row[-1] for row in body)
    return ["", *names] if has_row_names else names


def _joined(parts: tuple[Any, ...]) -> pd.Series:
    if isinstance(parts[0], pa.Array):
        text = pa.chunked_array(parts)
        if pc.any(pc.starts_with(text, "'")).as_py():
            text = pc.replace_substring_regex(text, f"^'({FORMULA})", r"\1")
        return pd.Series(pd.arrays.ArrowExtensionArray(text), copy=False)
    return pd.Series(list(chain(*parts)), dtype=object).convert_dtypes()


def _has_cells(column: pd.Series) -> bool:
    return bool(spelled(column[0])) or any(Labels.of(column).names)
