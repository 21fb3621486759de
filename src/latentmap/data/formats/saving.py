"""A table's columns in each format that we write, with as much of their types as the format can hold."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from latentmap.data import numbers
from latentmap.data.columns import FORMULA, spelled
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place
from latentmap.stats.matrices import Array, dense, slices

_FORMULA_AS_NAME = r"^(?:[=@\t\r]|[-+](?s:.*)[^0-9.])"
_SHEET_SHAPE = (1_048_575, 16_384)  # below the header
_SHEET_DIGITS = 15
_WHOLE_NUMBER = r"^(?:0|-?[1-9][0-9]*)$"
_ONLY_TEXT_CAN_HOLD = r"^\s*(?:\+|-?0[0-9]|-?[0-9]{16,}\s*$)"  # such as 007, or a long id


def write_delimited(file: IO[bytes], pieces: Iterable[Table], separator: str | None, mark: str | None) -> None:
    """UTF-8, with the separator and the decimal mark of the first piece unless they are given."""
    for number, table in enumerate(pieces):
        separator = separator or (table.layout.separator if len(table.columns) > 1 else None) or ","
        mark = mark or table.decimal_mark
        if number == 0 and table.names is not None:
            names = _inert(_arrow(pd.Series(table.names, dtype=object)), _FORMULA_AS_NAME).to_pylist()
            names = names[1:] if separator == " " and not names[0] else names  # as R writes the rows' names
            file.write(_quoted_lines([[name] for name in names], separator))
        columns = [_arrow(table.column(position)) for position in range(len(table.columns))]
        gap = "NA" if separator == " " else ""  # spaces in a row count as one
        for part in slices(len(table), max(2**20 // len(columns), 1000)):
            file.write(_lines([_cells(column[part], mark).fill_null(gap) for column in columns], separator))


def _lines(columns: list[Any], separator: str) -> bytes:
    """Arrow is five times as fast as the csv module, and ten times as fast as pandas.

    But it quotes all text or none, and leaves a lone gap blank, so such rows go to the csv module.
    """
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
    lines = io.BytesIO()
    with suppress(pa.ArrowInvalid):
        if len(columns) > 1:
            pyarrow.csv.write_csv(pa.table(columns, [""] * len(columns)), lines, options)
            return lines.getvalue()
    return _quoted_lines([column.to_pylist() for column in columns], separator)


def _quoted_lines(columns: list[list[str]], separator: str) -> bytes:
    lines = io.StringIO()
    csv.writer(lines, delimiter=separator, lineterminator="\n").writerows(zip(*columns, strict=True))
    return lines.getvalue().encode()


def write_parquet(file: IO[bytes], pieces: Iterable[Table]) -> None:
    """With pandas' record of the index and of the column types, where the table came with one."""
    pyarrow.parquet.write_table(typed(pieces), file)


def write_workbook(file: IO[bytes], pieces: Iterable[Table], place: Place) -> None:
    """One sheet, in which no text is a formula. `place` is what errors name."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    content = typed(pieces)
    if content.num_rows > _SHEET_SHAPE[0] or content.num_columns > _SHEET_SHAPE[1]:
        cause = f"a sheet cannot hold {content.num_rows:,} rows of {content.num_columns:,} columns"
        raise LatentmapError(cause, "write .csv or .parquet", place)
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        is_too_long = isinstance(value, int) and abs(value) >= 10**_SHEET_DIGITS
        if is_too_long or isinstance(value, str | bytes | list | dict) or getattr(value, "tzinfo", None):
            text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", str(value)))
            text.data_type = "s"
            return text
        return value

    for row in (content.column_names, *zip(*(column.to_pylist() for column in content.columns), strict=True)):
        sheet.append(list(map(cell, row)))
    book.save(file)


def as_array(pieces: Iterable[Table]) -> Array:
    """The columns that hold numbers in the first piece."""
    parts, numeric = [], list[int]()
    for table in pieces:
        numeric = numeric or [position for position in range(len(table.columns)) if not table.is_text(position)]
        is_matrix = table.matrix is not None and numeric == list(range(table.matrix.shape[1]))
        parts.append(dense(table.matrix) if is_matrix else table.values(numeric))
    return np.concatenate(parts)


def _arrow(column: pd.Series) -> Any:
    """A column of several types, as a sheet can have, becomes text. So do the intervals of `pandas.cut`."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind == "O":
        column = (
            column.cat.rename_categories(str) if column.cat.categories.map(str).is_unique else column.astype(object)
        )
    with suppress(pa.ArrowException, OverflowError, UnicodeError, TypeError):
        return pa.array(column, from_pandas=True)
    cells = (cell if isinstance(cell, str) else spelled(cell) or None for cell in column)
    return pa.array([cell and cell.encode(errors="replace") for cell in cells], pa.string())


def _cells(column: Any, mark: str) -> Any:
    column = column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
    kind = column.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        text = column.cast(pa.string())
        return text if mark == "." else pc.replace_substring(text, ".", mark)
    if pa.types.is_boolean(kind):
        return pc.if_else(column, "True", "False")
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+($|[-+Z])", r"\1")
    is_text = pa.types.is_string(kind) or pa.types.is_large_string(kind)
    text = column.cast(pa.string()) if is_text else pa.array(map(spelled, column.to_pylist()), pa.string())
    return _inert(text, f"^{FORMULA}")


def _inert(text: Any, formula: str) -> Any:
    """With an apostrophe before each formula. A lone carriage return would end the row, and becomes a line feed."""
    text = pc.if_else(pc.match_substring_regex(text, formula), pc.binary_join_element_wise("'", text, ""), text)
    return pc.replace_substring_regex(text, r"\r\n?", "\n")


def typed(pieces: Iterable[Table]) -> pa.Table:
    """All pieces as one. A text file's columns get the type that fits all their cells, so they wait for the last."""
    parts = []
    for table in pieces:
        names = list(table.names or (f"x{number + 1}" for number in range(len(table.columns))))
        parts.append([_arrow(table.column(position)) for position in range(len(names))])
    numbered = [str(position) for position in range(len(names))]  # names may repeat
    content = pa.concat_tables([pa.table(part, numbered) for part in parts], promote_options="permissive")
    columns = content.columns
    if table.layout.separator:
        mark = table.decimal_mark
        columns = [_as_number(column, mark) if pa.types.is_string(column.type) else column for column in columns]
    content = pa.table(columns, names)
    return content if table.schema is None else content.replace_schema_metadata(_metadata(table.schema, content.schema))


def _as_number(text: Any, mark: str) -> Any:
    """A text file's column as numbers, if that alters none of its cells."""
    text = pc.if_else(pc.equal(text, ""), None, text)
    if pc.all(pc.match_substring_regex(text, _WHOLE_NUMBER)).as_py():
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.int64())
    values = numbers.parse(text, mark)
    is_gap = np.asarray(pc.is_in(text.fill_null(""), pa.array(sorted(numbers.NO_LABEL))))
    is_numeric = np.array_equal(np.isnan(values), is_gap) and not is_gap.all()
    if is_numeric and not pc.any(pc.match_substring_regex(text, _ONLY_TEXT_CAN_HOLD)).as_py():
        return pa.array(values, from_pandas=True)
    return text


def _metadata(before: pa.Schema, after: pa.Schema) -> dict[bytes, bytes]:
    """What the input file said about itself, less what pandas noted of columns that have changed."""
    if not (about := before.pandas_metadata):
        return dict(before.metadata or {})
    same = {(field.name, field.type) for field in before} & {(field.name, field.type) for field in after}
    kept = {name for name, _ in same} | {field.name for field in after if pa.types.is_dictionary(field.type)}
    about["columns"] = [column for column in about["columns"] if column.get("field_name") in kept]
    about["index_columns"] = [index for index in about["index_columns"] if not isinstance(index, str) or index in kept]
    return {**before.metadata, b"pandas": json.dumps(about).encode()}
