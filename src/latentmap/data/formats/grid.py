"""From rows of cells, as in a CSV file or a sheet, to a table: skips what is blank, and checks the rows' widths."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from latentmap.data.columns import Labels, spelled
from latentmap.data.formats.header import Top
from latentmap.data.numbers import is_number
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place, listed
from latentmap.study.sources import Layout

NumberedRow = tuple[int, list[Any]]
_LOOKED_AT = 200
_BLOCK_CELLS = 500_000
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}
_WHOLE_FILE = "check that the file was saved whole"


def tables(
    rows: Iterator[NumberedRow], source: str, expected: Collection[str], layout: Layout, *, in_pieces: bool = False
) -> Iterator[Table]:
    """The table, whole or in pieces.

    Args:
        rows: Those that are not blank. Their cells are text, or in a sheet of any type.
        source: What errors call the file.
        expected: Column names that the caller knows of, which help to find the header.
        layout: What is known of the file. A text file has a separator.
        in_pieces: Give a few rows at a time.
    """
    unit, first_rows = "line" if layout.separator else "row", list(islice(rows, _LOOKED_AT))
    if not first_rows:
        raise LatentmapError("there are no rows here", _WHOLE_FILE, Place(source))
    top = Top([(line, _as_text(cells)) for line, cells in first_rows], source, unit)
    header, start = top.header(layout.header, expected)
    if start >= len(first_rows):
        raise LatentmapError("there is a header, but no rows", _WHOLE_FILE, Place(source))
    usual = Counter(map(len, top.rows[start:])).most_common(1)[0][0]
    names = None if header is None else _names(top.rows[header], top.rows[start:], usual)
    empty = Table(
        source, None, [], np.arange(0), unit, layout=replace(layout, header=header is not None and top.lines[header])
    )
    if header is not None and start > header + 1:
        units = listed(map(repr, filter(None, top.rows[start - 1])), most=3)
        empty = replace(empty, skipped=f"{unit} {top.lines[start - 1]}, which was taken for units: {units}")

    blocks = _blocks(chain(first_rows[start:], rows), len(names) if names else usual, source, bool(layout.separator))
    kept: list[int] = []
    for piece in ([block] for block in blocks) if in_pieces else [list(blocks)]:
        lines = np.concatenate([lines for lines, _ in piece])
        columns = [_joined(parts) for parts in zip(*(parts for _, parts in piece), strict=True)]
        in_use = [n for n, column in enumerate(columns) if (names and names[n]) or _has_cells(column)]
        kept = kept or in_use
        if late := set(in_use) - set(kept):
            raise LatentmapError(f"column {min(late) + 1} has no name", "name it, or remove it", Place(source))
        titles = None if names is None else tuple(names[n] for n in kept)
        table = replace(empty, names=titles, columns=[columns[n] for n in kept], lines=lines)
        _require_no_summary(table)
        yield table


def _as_text(cells: list[Any]) -> list[str]:
    return [cell.strip() if isinstance(cell, str) else spelled(cell) for cell in cells]


def _names(cells: list[str], body: list[list[str]], usual: int) -> list[str]:
    """A name for each column, also where NumPy's savetxt or R's write.table wrote the header."""
    names = [cells[0].removeprefix("# ") if len(cells[0]) > 2 else cells[0], *cells[1:]]
    names = names[1:] if names[0] == "#" and len(names) == usual + 1 else names
    firsts = [row[0] for row in body]
    are_labels = len(set(firsts)) == len(firsts) and all(cell.isdecimal() or not is_number(cell) for cell in firsts)
    has_row_names = len(names) == usual - 1 and are_labels and any(row[-1] for row in body)
    return ["", *names] if has_row_names else names


def _blocks(rows: Iterator[NumberedRow], width: int, source: str, is_text: bool) -> Iterator[tuple[Any, list[Any]]]:
    """The lines and the columns of some rows at a time. Text goes into Arrow, where it takes little room."""
    while True:
        lines, flat = [], []
        for line, cells in islice(rows, max(_BLOCK_CELLS // width, 500)):
            if len(cells) > width and any(_as_text(cells[width:])):
                cause = f"this row has {len(cells)} cells, but the table has {width} columns"
                fix = "put quotes around a cell that holds the separator, or give `separator` and `header` under `data`"
                raise LatentmapError(cause, fix, Place(source, line))
            lines.append(line)
            flat += cells if len(cells) == width else cells[:width] + ["" if is_text else None] * (width - len(cells))
        if not lines:
            return
        if is_text:
            by_column = pa.array(flat, pa.string()).take(np.arange(len(flat)).reshape(-1, width).T.ravel())
            yield np.array(lines), [by_column.slice(n * len(lines), len(lines)) for n in range(width)]
        else:
            yield np.array(lines), [flat[n::width] for n in range(width)]


def _joined(parts: tuple[Any, ...]) -> pd.Series:
    if isinstance(parts[0], pa.Array):
        return pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array(parts)))
    return pd.Series(list(chain(*parts)), dtype=object).convert_dtypes()


def _has_cells(column: pd.Series) -> bool:
    return bool(spelled(column[0])) or any(Labels.of(column).names)


def _require_no_summary(table: Table) -> None:
    last = spelled(table.column(0).iloc[-1])
    if last.casefold() in _SUMMARIES and len(table.labels(0).rows(last)) == 1:
        raise LatentmapError(
            f"the row {last!r} looks like a summary", "remove it", Place(table.source, table.lines[-1])
        )
