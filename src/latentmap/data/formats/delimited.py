"""CSV, TSV and their relatives."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from latentmap import files
from latentmap.data.formats.grid import NumberedRow, to_table
from latentmap.data.numbers import is_number
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place
from latentmap.study.sources import Layout

_SEPARATORS = "\t;,| "  # in a tie, the first wins: a comma may be a decimal mark


def read(path: Path, expected: Collection[str]) -> Table:
    text = files.decode(files.read_bytes(path), Place(str(path)))
    sample = [line for line in text.split("\n", 300)[:300] if line.strip()]
    separator = max(_SEPARATORS, key=lambda candidate: _plausibility(sample, candidate))
    return replace(
        to_table(_rows(text, separator, str(path)), str(path), expected, "line"), layout=Layout(separator=separator)
    )


def _rows(text: str, separator: str, source: str) -> Iterator[NumberedRow]:
    lines = (line.strip() for line in io.StringIO(text)) if separator == " " else io.StringIO(text)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if reader.line_num > line + 20:  # a stray quote would swallow rows without a word
                raise csv.Error("a quoted cell runs on for many lines")
            if not re.fullmatch(r"sep=.?", cells[0] if cells else ""):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise LatentmapError(f"cannot be read as a table: {error}", "close the quote", Place(source, line)) from None


def _plausibility(sample: list[str], separator: str) -> tuple[bool, float]:
    """Whether it splits the rows at all, and how regular and how numeric the result is."""
    try:
        rows = list(csv.reader((line.strip(" ") for line in sample), delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return False, 0
    if not rows:
        return False, 0
    width, count = Counter(map(len, rows)).most_common(1)[0]
    cells = [cell for row in rows[-20:] for cell in row[:200] if cell.strip()]
    regular, numeric = count / len(rows), sum(map(is_number, cells)) / max(len(cells), 1)
    # A lone column of decimal commas is split evenly by commas, except for its header.
    has_header = any(len(row) >= width - 1 and len(row) > 1 for row in rows[:30] if not all(map(is_number, row)))
    is_all_numbers = all(is_number(cell) for cell in rows[0])
    return width > 1 or numeric == 1, regular + numeric + (has_header or is_all_numbers) / 4
