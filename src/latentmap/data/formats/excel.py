"""Excel workbooks."""

from __future__ import annotations

import re
import warnings
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from latentmap.data.columns import spelled
from latentmap.data.formats.archives import open_zip, understood
from latentmap.data.formats.grid import Grid, NumberedRow
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place, listed, unknown
from latentmap.study.sources import Layout

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


def read(path: Path, part: str | None, expected: Collection[str], layout: Layout) -> Table:
    """The sheet `part`, or the only one with cells. The other arguments are those of `Grid`."""
    with understood(path, "an Excel workbook"), open_zip(path), path.open("rb") as file, warnings.catch_warnings():
        from openpyxl.reader.excel import ExcelReader
        from openpyxl.utils import range_boundaries

        warnings.simplefilter("ignore")  # about styles, which we do not read
        reader = ExcelReader(file, read_only=True, data_only=True)
        reader.read()
        sheet = _chosen({sheet.title: sheet for sheet in reader.wb.worksheets}, part, Place(str(path)))
        # openpyxl tells of merged cells only if it loads the whole workbook, with an object for every cell.
        member = next(relation.target for entry, relation in reader.parser.find_sheets() if entry.name == sheet.title)
        merged = [range_boundaries(cells.decode()) for cells in _MERGED.findall(reader.archive.read(member))]
        layout = replace(layout, separator=None, encoding=None)
        grid = Grid(_rows(sheet, merged), str(path), expected, layout)
        return grid.table(list(grid.blocks(grid.body)))


def _chosen(sheets: dict[str, Any], part: str | None, place: Place) -> Any:
    for sheet in sheets.values():
        sheet.reset_dimensions()  # some programs record a wrong extent, which would cut rows off
    if part is None:
        filled = [name for name, sheet in sheets.items() if sheet.sheet_state == "visible" and any(_rows(sheet, []))]
        if len(filled) > 1:
            cause = f"this workbook has several sheets: {listed(filled)}"
            raise LatentmapError(
                cause, "name one with `sheet:` in the study, or --part", place, flag_fix="name one with --part"
            )
        part = next(iter(filled or sheets))
    if part not in sheets:
        raise unknown("sheet", part, sheets, place)
    return sheets[part]


def _rows(sheet: Any, merged: list[tuple[int, int, int, int]]) -> Iterator[NumberedRow]:
    """The rows that are not blank. A cell that is merged downwards gives its value to each of its rows."""
    last_rows = {(top, left - 1): bottom for left, top, _, bottom in merged if bottom > top}
    columns = {column for _, column in last_rows}
    running: dict[int, tuple[int, Any]] = {}
    for number, row in enumerate(sheet.values, 1):
        if not any(map(spelled, row)):
            continue
        cells = [*row, *[None] * (max(columns, default=-1) + 1 - len(row))]
        for column in columns:
            if (number, column) in last_rows:
                running[column] = last_rows[number, column], cells[column]
            elif column in running and number <= running[column][0]:
                cells[column] = running[column][1]
        yield number, cells
