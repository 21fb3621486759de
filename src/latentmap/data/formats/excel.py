"""Excel workbooks."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

from latentmap.data.formats.archives import open_zip, understood
from latentmap.data.formats.grid import to_table
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place, listed, unknown


def read(path: Path, part: str | None, expected: Collection[str]) -> Table:
    with understood(path, "an Excel workbook"), open_zip(path), path.open("rb") as file, warnings.catch_warnings():
        import openpyxl

        warnings.simplefilter("ignore")  # about styles, which we do not read
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        for sheet in sheets.values():
            sheet.reset_dimensions()  # some programs record a wrong extent, which would cut rows off
        if part is None:
            filled = [name for name, sheet in sheets.items() if sheet.sheet_state == "visible" and _has_cells(sheet)]
            if len(filled) > 1:
                cause = f"this workbook has several sheets: {listed(filled)}"
                raise LatentmapError(cause, "name one with `sheet:` in the study, or --part", Place(str(path)))
            part = next(iter(filled or sheets))
        if part not in sheets:
            raise unknown("sheet", part, sheets, Place(str(path)))
        cells = (["" if value is None else str(value) for value in row] for row in sheets[part].values)
        return to_table(enumerate(cells, 1), str(path), expected, "row")


def _has_cells(sheet: Any) -> bool:
    return any(value is not None for row in sheet.values for value in row)
