"""CSV, TSV and their relatives."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from latentmap import files, limits
from latentmap.data.formats.archives import open_unpacked, understood
from latentmap.data.formats.grid import Block, Grid, NumberedRow
from latentmap.data.numbers import is_number
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place
from latentmap.study.sources import SEPARATOR_NAMES, Layout, layout_error

_SEPARATORS = "\t;,| "
_CHUNK_BYTES = 2**22
_LONG_LINE_BYTES = 4000  # each column of each chunk has its cost, so a wide file gets larger chunks
_SAMPLE_LINES, _SAMPLE_WIDTH, _ROWS_DETECTED = 300, 1000, 30
_QUOTED = re.compile(r'"[^"]*"')
_MOST_THOUSANDS = 3  # commas in a cell that may be one number
_NO_ROW = re.compile(r"sep=.?|```\w*")  # Excel's hint of the separator, and Markdown's fence
_LONGEST_CELL = 20  # lines; a stray quote would otherwise swallow rows without a word


def read(path: Path, expected: Collection[str], layout: Layout) -> Table:
    """The file's table. The other arguments are those of `Grid`."""
    grid, blocks = _parsed(path, expected, layout)
    return grid.table(list(blocks))


def pieces(path: Path, expected: Collection[str], layout: Layout) -> Iterator[Table]:
    """The same table, some rows at a time."""
    grid, blocks = _parsed(path, expected, layout)
    return (grid.table([block]) for block in blocks)


def _parsed(path: Path, expected: Collection[str], layout: Layout) -> tuple[Grid, Iterator[Block]]:
    place = Place(str(path))
    telling = (chunk for chunk in _chunks(path) if not chunk.isascii() or b"\0" in chunk)
    encoding = layout.encoding or files.encoding_of(next(telling, b""))
    texts = (files.decode(chunk, place, encoding) for chunk in _chunks(path))
    head = next(texts, "")
    separator = layout.separator or _separator(head.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES], place)
    ends_in_quotes = head.count('"') % 2
    rows = _rows(chain([head], texts if ends_in_quotes else ()), 1, separator, place)
    grid = Grid(rows, str(path), expected, replace(layout, encoding=encoding, separator=separator))

    def blocks() -> Iterator[Block]:
        """Arrow is several times as fast, so it reads on until it meets something irregular."""
        yield from grid.blocks(grid.body)
        line = head.count("\n") + 1
        for text in texts:
            if (columns := _regular_columns(text, separator, grid.width)) is None:
                yield from grid.blocks(_rows(chain([text], texts), line, separator, place))
            else:
                yield Block(np.arange(line, line + len(columns[0])), columns)
                line += len(columns[0])

    return grid, blocks()


def _regular_columns(text: str, separator: str, width: int) -> list[pa.Array] | None:
    """The columns, if each line is one full row that is neither blank nor padded."""
    names = list(map(str, range(width)))
    if separator == " " or text.count('"') % 2:
        return None
    try:
        content = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=8 * _CHUNK_BYTES),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    if len(content) != text.count("\n") + (0 if text.endswith("\n") else 1):
        return None
    columns = [column.chunk(0) for column in content.combine_chunks().columns]
    is_blank = np.logical_and.reduce([np.asarray(pc.utf8_length(column)) == 0 for column in columns[:3]])
    is_padded = pc.any(pc.starts_with(columns[-1], " ")).as_py()
    return None if is_padded or is_blank.any() else columns


def _chunks(path: Path) -> Iterator[bytes]:
    """The content, cut at line ends. UTF-16, known by its NULs, cannot be cut so, and comes whole."""
    size = path.stat().st_size
    most, wanted = limits.unpacked_allowance(size), _CHUNK_BYTES
    with understood(path, "text"), open_unpacked(path) as file:
        while chunk := file.read(wanted):
            chunk += file.read(most) if b"\0" in chunk else file.readline(most)
            limits.require_plausible_unpacking(file.tell(), size, Place(str(path)))
            yield chunk
            if len(chunk) > _LONG_LINE_BYTES * chunk.count(b"\n"):
                wanted = 6 * _CHUNK_BYTES


def _separator(lines: list[str], place: Place) -> str:
    """CleverCSV chooses among the signs that most rows have. It cannot know that 1,5 may be one number."""
    sample = [re.sub(" +", " ", _QUOTED.sub("x", line)[:_SAMPLE_WIDTH]).strip(" ") for line in lines if line.strip()]
    body = sample[len(sample) // 2 :]  # a title has another shape
    offered = [sign for sign in _SEPARATORS if 2 * sum(sign in line for line in body) > len(body)]
    cells = (cell for line in sample for cell in re.split("[\t;| ]", line) if "," in cell)
    if "," in offered and all(is_number(cell) and cell.count(",") <= _MOST_THOUSANDS for cell in cells):
        if offered == [","] and all(is_number(line) and not re.search(r"^-0,|,0\d|\.", line) for line in sample):
            raise layout_error(f"{sample[0]!r} could be one number or several", place, "separator", ",", ";")
        offered.remove(",")
    if offered[:1] == ["\t"] and not re.search(r"[,;|]\t", "".join(body)):  # unless tabs only pad another separator
        return "\t"
    if len(offered) < 2:
        return offered[0] if offered else "\t"
    rows = [line for line in sample if offered[0] in line]
    dialect = clevercsv.Detector().detect("\n".join(rows[:1] + rows[1:][-_ROWS_DETECTED:]), offered)
    if dialect is None or not dialect.delimiter:
        names = (SEPARATOR_NAMES.get(sign, sign) for sign in offered)
        raise layout_error("it is unclear what separates the columns", place, "separator", *names)
    return str(dialect.delimiter)


def _rows(texts: Iterable[str], start: int, separator: str, place: Place) -> Iterator[NumberedRow]:
    """The rows that are not blank. `start` is the number of the first line."""
    lines = chain.from_iterable(map(io.StringIO, texts))
    reader = csv.reader(
        map(str.strip, lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True
    )
    line = start
    try:
        for cells in reader:
            if start + reader.line_num > line + _LONGEST_CELL + 1:
                raise csv.Error("a quoted cell runs on for many lines")
            is_blank = not cells or not (cells[-1].strip() or "".join(cells).strip())
            if not is_blank and not _NO_ROW.fullmatch(cells[0]):
                yield line, cells
            line = start + reader.line_num
    except csv.Error as error:
        raise LatentmapError(
            f"cannot be read as a table: {error}", "close the quote", replace(place, line=line)
        ) from None
