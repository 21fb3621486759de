"""CSV, TSV and their relatives."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import clevercsv

from latentmap import files, limits
from latentmap.data.formats import grid
from latentmap.data.formats.archives import open_unpacked, understood
from latentmap.data.numbers import is_number
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place
from latentmap.study.sources import Layout

_SEPARATORS = "\t;,| "
_BLOCK_BYTES = 2**22
_SAMPLE_LINES, _SAMPLE_WIDTH = 300, 1000
_LONGEST_CELL = 20  # lines; a stray quote would otherwise swallow rows without a word


def tables(path: Path, expected: Collection[str], layout: Layout, *, in_pieces: bool = False) -> Iterator[Table]:
    """The file's table, whole or in pieces. The arguments are those of `grid.tables`."""
    place = Place(str(path))
    telling = (block for block in _blocks(path) if not block.isascii() or b"\0" in block)
    encoding = layout.encoding or files.encoding_of(next(telling, b""))
    lines = chain.from_iterable(io.StringIO(files.decode(block, place, encoding)) for block in _blocks(path))
    first = list(islice(lines, _SAMPLE_LINES))
    separator = layout.separator or _separator(first, place)
    rows = _rows(chain(first, lines), separator, str(path))
    layout = replace(layout, encoding=encoding, separator=separator)
    return grid.tables(rows, str(path), expected, layout, in_pieces=in_pieces)


def _blocks(path: Path) -> Iterator[bytes]:
    """The content, cut at line ends. UTF-16, known by its NULs, cannot be cut so, and comes whole."""
    size = path.stat().st_size
    most = limits.unpacked_allowance(size)
    with understood(path, "text"), open_unpacked(path) as file:
        while block := file.read(_BLOCK_BYTES):
            block += file.read(most) if b"\0" in block else file.readline(most)
            limits.require_plausible_unpacking(file.tell(), size, Place(str(path)))
            yield block


def _separator(lines: list[str], place: Place) -> str:
    sample = [re.sub(" +", " ", line[:_SAMPLE_WIDTH]).strip(" \n") for line in lines if line.strip()]
    body = sample[len(sample) // 2 :][:30]  # a title has another shape
    names = [line for line in sample if not is_number(line)] or sample  # 1,5 under one name is one number
    offered = [s for s in _SEPARATORS if 2 * sum(s in line for line in body) > len(body) and s in "".join(names)]
    if len(offered) < 2:
        return offered[0] if offered else "\t"
    dialect = clevercsv.Detector().detect("\n".join(sample if len(sample) < 8 else body), delimiters=offered)
    if dialect is None or not dialect.delimiter:
        cause = f"the columns could be separated by {' or '.join(map(repr, offered))}"
        raise LatentmapError(cause, f"say which under `data`, as in `separator: {offered[0]!r}`", place)
    return str(dialect.delimiter)


def _rows(lines: Iterable[str], separator: str, source: str) -> Iterator[grid.NumberedRow]:
    reader = csv.reader(
        map(str.strip, lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True
    )
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line + _LONGEST_CELL:
                raise csv.Error("a quoted cell runs on for many lines")
            is_blank = not cells or not (cells[-1].strip() or "".join(cells).strip())
            if not is_blank and not (line == 1 and re.fullmatch(r"sep=.?", cells[0])):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise LatentmapError(f"cannot be read as a table: {error}", "close the quote", Place(source, line)) from None
