"""Tables and images as files, in the format that the name asks for."""

from __future__ import annotations

import csv
import gzip
import io
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from latentmap import files
from latentmap.data.formats.arrays import IDX_TYPES
from latentmap.data.images import SUFFIXES, as_bytes
from latentmap.data.matrices import Array, slices
from latentmap.data.numbers import TEXT, is_number
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place

_ARRAYS = (".npy", ".npz")


def write_table(path: Path, table: Table, decimal_mark: str = ".") -> None:
    """.csv, .tsv (either may end in .gz), .parquet, .xlsx, .npy or .npz."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _ARRAYS:
        numeric = [number for number in range(len(table.columns)) if not table.is_text(number)]
        write_array(path, table.values(numeric))
    elif suffix == ".parquet":
        import pyarrow.parquet

        with files.atomic(path) as scratch:
            columns = [pyarrow.array(column) for column in _typed_columns(table)]
            pyarrow.parquet.write_table(pyarrow.table(columns, names=_titles(table)), scratch)
    elif suffix == ".xlsx":
        _write_workbook(path, table)
    elif suffix in (".h5ad", ".xls", *SUFFIXES):
        raise LatentmapError(
            f"tables are not written as {suffix}", "use .csv, .parquet, .xlsx or .npy", Place(str(path))
        )
    else:
        _write_delimited(path, table, "\t" if suffix == ".tsv" else table.layout.separator or ",", decimal_mark)


def write_array(path: Path, array: Array) -> None:
    """.npz, IDX (a name with idx or ubyte in it), or else .npy."""
    name = path.name.lower()
    with files.atomic(path) as scratch, _open(scratch) as file:
        if name.endswith(".npz"):
            np.savez(file, array)
        elif is_idx_name(path):
            codes = {np.dtype(dtype).newbyteorder("="): code for code, dtype in IDX_TYPES.items()}
            code = codes.get(array.dtype.newbyteorder("="), 0x0E)
            file.write(struct.pack(f">xxBB{array.ndim}I", code, array.ndim, *array.shape))
            file.write(array.astype(IDX_TYPES[code]).tobytes())
        else:
            np.save(file, array)


def is_idx_name(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".idx", "ubyte"))


def is_array_name(path: Path) -> bool:
    return is_idx_name(path) or path.name.lower().removesuffix(".gz").endswith(_ARRAYS)


def write_image(path: Path, pixels: Array) -> None:
    """One (height, width, channels) image, of bytes or with white at 1."""
    from PIL import Image

    content = pixels if pixels.dtype == np.uint8 else as_bytes(pixels)
    with files.atomic(path) as scratch:
        Image.fromarray(content[..., 0] if content.shape[2] == 1 else content).save(scratch, quality=95)


def _open(path: Path) -> gzip.GzipFile | io.BufferedWriter:
    return gzip.GzipFile(path, "wb", mtime=0) if path.name.lower().endswith(".gz") else path.open("wb")


def _write_delimited(path: Path, table: Table, separator: str, decimal_mark: str) -> None:
    with files.atomic(path) as scratch, io.TextIOWrapper(_open(scratch), "utf-8", "replace", newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator="\n")
        if table.names is not None:
            writer.writerow(_inert(table.names))
        columns = _plain(table)
        for part in slices(len(table)):
            writer.writerows(zip(*(_cells(column[part], decimal_mark) for column in columns), strict=True))


def _cells(column: Array, decimal_mark: str) -> Iterable[str]:
    if column.dtype == TEXT:
        return _inert(column.tolist())
    return [cell.replace(".", decimal_mark) for cell in column.astype(str).tolist()]


def _inert(cells: Sequence[str]) -> list[str]:
    """A spreadsheet would run a cell that begins like a formula. An apostrophe keeps it text."""
    return ["'" + cell if cell.startswith(tuple("=+-@\t\r")) and not is_number(cell) else cell for cell in cells]


def _write_workbook(path: Path, table: Table) -> None:
    import openpyxl

    book = openpyxl.Workbook()
    for row in (_titles(table), *zip(*_typed_columns(table), strict=True)):
        book.active.append(
            [openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.sub("", v) if isinstance(v, str) else v for v in row]
        )
    for cell in (cell for row in book.active.rows for cell in row if cell.data_type == "f"):
        cell.data_type = "s"
    with files.atomic(path) as scratch:
        book.save(scratch)


def _plain(table: Table) -> list[Array]:
    columns = (np.asarray(table.column(number)) for number in range(len(table.columns)))
    return [column if column.dtype.kind in "fiub" else column.astype(str).astype(TEXT) for column in columns]


def _titles(table: Table) -> list[str]:
    return list(table.names or (f"x{number + 1}" for number in range(len(table.columns))))


def _typed_columns(table: Table) -> list[list[object]]:
    """Text that is all numbers goes into a typed format as numbers."""
    typed = []
    for number, column in enumerate(_plain(table)):
        values = table.values([number])[:, 0] if column.dtype == TEXT else column
        typed.append((column if column.dtype == TEXT and np.isnan(values).any() else values).tolist())
    return typed
