"""From rows of cells, as in a CSV file or a sheet, to a table: finds the header, and skips what is blank."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice, pairwise

import numpy as np
import pandas as pd

from latentmap.data.columns import folded
from latentmap.data.matrices import Array
from latentmap.data.numbers import NO_NUMBER, TEXT, is_number
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place
from latentmap.study.sources import Layout

NumberedRow = tuple[int, list[str]]
_LOOKED_AT = 200
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


def to_table(rows: Iterator[NumberedRow], source: str, expected: Collection[str], unit: str) -> Table:
    """`expected` are column names that the caller knows of, which helps to find the header."""
    rows = ((line, cells) for line, cells in rows if "".join(cells).strip())
    top = [(line, [cell.strip() for cell in cells]) for line, cells in islice(rows, _LOOKED_AT)]
    if not top:
        raise LatentmapError("there are no rows here", "check that the file was saved whole", Place(source))
    header, start = _header_and_start([cells for _, cells in top], expected)
    names = None if header is None else top[header][1]
    usual = Counter(len(cells) for _, cells in top[start:] or top).most_common(1)[0][0]
    if names is not None:
        names = [names[0].removeprefix("# ") if len(names[0]) > 2 else names[0], *names[1:]]
        names = names[1:] if names[0] == "#" and len(names) == usual + 1 else names  # numpy's savetxt
        if len(names) == usual - 1 and _has_row_names([cells for _, cells in top[start:]]):
            names = ["", *names]  # R's write.table
    width = len(names) if names else usual

    blocks: list[Array] = [np.empty((0, width), TEXT)]
    lines, body = [], chain(top[start:], rows)
    while block := list(islice(body, 8192)):
        for line, cells in block:
            if "".join(cells[width:]).strip():
                cause = f"this row has {len(cells)} cells, but the table has {width} columns"
                raise LatentmapError(cause, "put quotes around a cell that holds the separator", Place(source, line))
        lines += [line for line, _ in block]
        blocks.append(np.array([cells[:width] + [""] * (width - len(cells)) for _, cells in block], TEXT))
    cells_by_column = np.strings.strip(np.concatenate(blocks)).T
    kept = [n for n, column in enumerate(cells_by_column) if (names and names[n]) or (column != "").any()]
    if not lines:
        raise LatentmapError("there is a header, but no rows", "check that the file was saved whole", Place(source))
    first = cells_by_column[kept[0]]
    if first[-1].casefold() in _SUMMARIES and (first == first[-1]).sum() == 1:
        raise LatentmapError(f"the row {first[-1]!r} looks like a summary", "remove it", Place(source, lines[-1]))
    titles = None if names is None else tuple(names[n] for n in kept)
    return Table(
        source,
        titles,
        [pd.Series(cells_by_column[n].tolist(), dtype="string[pyarrow]") for n in kept],
        np.array(lines),
        unit,
        layout=Layout(header=header is not None),
    )


def _header_and_start(top: list[list[str]], expected: Collection[str]) -> tuple[int | None, int]:
    """The header's place among the first rows, if there is one, and that of the first row of data."""
    wanted = {folded(name) for name in expected}
    matches = [len(wanted.intersection(map(folded, cells))) for cells in top[:50]]
    if wanted and max(matches) >= min(len(wanted), 2):
        return (header := matches.index(max(matches))), header + 1
    later = top[len(top) // 2 :]
    votes = Counter(n for cells in later for n, cell in enumerate(cells) if is_number(cell))
    numeric = [n for n, count in votes.items() if count >= len(later) / 2]

    def is_data(cells: list[str]) -> bool:
        found = [cells[n] for n in numeric if n < len(cells) and cells[n]]
        counts = sum(is_number(cell) or cell.casefold() in NO_NUMBER | {"inf", "-inf"} for cell in found)
        return counts > 0 and 2 * counts >= len(found) and 2 * len(cells) > max(numeric) + 1

    first = next((number for number, cells in enumerate(top) if is_data(cells)), 1) if numeric else 1
    if _names_are_numbers(top[first : first + 20]):
        return first, first + 1
    filled = [sum(map(bool, cells)) for cells in top[: first + 1]]
    if first == 0 or 2 * max(filled[:first]) < filled[-1]:
        return None, first  # at most a title
    header = max(range(first), key=lambda number: (min(filled[number], filled[-1]), number))
    return header, header + 1


def _names_are_numbers(rows: list[list[str]]) -> bool:
    """Such as pandas' 0, 1, 2, or wavelengths: rising whole numbers above rows that are not."""

    def rising(cells: list[str]) -> bool:
        filled = [cell for cell in cells[not (cells[0].isdecimal()) :] if cell]
        return (
            len(filled) > 1
            and all(map(str.isdecimal, filled))
            and all(float(a) < float(b) for a, b in pairwise(filled))
        )

    if len(rows) < 3 or not rising(rows[0]):
        return False
    counts_columns = [cell for cell in rows[0] if cell] == [str(n) for n in range(sum(map(bool, rows[0])))]
    has_fractions = all(any(is_number(c) and not c.lstrip("-").isdecimal() for c in cells) for cells in rows[1:])
    return has_fractions or (counts_columns and len(rows[0]) > 3 and not any(map(rising, rows[1:])))


def _has_row_names(rows: list[list[str]]) -> bool:
    firsts = [cells[0] for cells in rows]
    is_label = all(cell.isdecimal() or not is_number(cell) for cell in firsts)
    return is_label and len(set(firsts)) == len(firsts) and any(cells[-1] for cells in rows)
