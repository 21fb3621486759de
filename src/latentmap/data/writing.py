"""Tables and images as files, in the format that the name asks for."""

from __future__ import annotations

import gzip
import struct
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, cast

import numpy as np

from latentmap import files
from latentmap.data.formats import saving
from latentmap.data.formats.arrays import IDX_TYPES
from latentmap.data.images import as_bytes, for_display, pictures
from latentmap.data.images.base import side_by_side
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place
from latentmap.stats.matrices import Array

_ARRAYS = (".npy", ".npz")
_TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", "")
_PARQUET = (".parquet", ".pq")
_GZIP_LEVEL = 3  # of 9: a tenth larger than the best, and several times as fast


def require_table_name(path: Path) -> None:
    """Refuse a name whose format `write_table` does not write. Call it before the work."""
    is_packed, suffix = path.name.lower().endswith(".gz"), _suffix(path)
    if suffix not in ((*_TEXT, ".npy") if is_packed else (*_TEXT, *_ARRAYS, *_PARQUET, ".xlsx")):
        cause = f"tables are not written as {suffix}{'.gz' if is_packed else ''}"
        raise LatentmapError(cause, "use .csv, .tsv, .csv.gz, .parquet, .xlsx or .npy", Place(str(path)))


def write_table(path: Path, table: Table, decimal_mark: str = ".") -> None:
    """As `write_pieces`, for one table."""
    write_pieces(path, [table], decimal_mark)


def write_pieces(path: Path, pieces: Iterable[Table], decimal_mark: str | None = None) -> None:
    """Write tables with the same columns one below the other. The file appears only once it is whole.

    Args:
        path: Its suffix picks the format: .csv, .tsv (either may end in .gz), .parquet, .xlsx, .npy or .npz.
            Text is written as the pieces come. Arrays get only the columns that hold numbers.
        pieces: At least one. Each column keeps its type and its gaps.
        decimal_mark: For numbers in a text file. By default it is that of the first piece.
    """
    require_table_name(path)
    suffix = _suffix(path)
    if suffix in _ARRAYS:
        write_array(path, saving.as_array(pieces))
        return
    with _created(path) as file:
        if suffix in _PARQUET:
            saving.write_parquet(file, pieces)
        elif suffix == ".xlsx":
            saving.write_workbook(file, pieces, Place(str(path)))
        else:
            saving.write_delimited(file, pieces, "\t" if suffix in (".tsv", ".tab") else None, decimal_mark)


def write_array(path: Path, array: Array) -> None:
    """.npz, IDX (a name with idx or ubyte in it), or else .npy."""
    write_array_pieces(path, [array], len(array))


def write_array_pieces(path: Path, pieces: Iterable[Array], rows: int) -> None:
    """As `write_array`, for an array of so many `rows` whose `pieces` are written as they come."""
    rest = iter(pieces)
    first = next(rest)
    shape, dtype = (rows, *first.shape[1:]), first.dtype
    with _created(path) as file, ExitStack() as stack:
        if path.name.lower().endswith(".npz"):
            archive = stack.enter_context(zipfile.ZipFile(file, "w"))
            file = stack.enter_context(archive.open("arr_0.npy", "w", force_zip64=True))
        if is_idx_name(path):
            codes = {np.dtype(known).newbyteorder("="): code for code, known in IDX_TYPES.items()}
            code = codes.get(dtype.newbyteorder("="), 0x0E)
            file.write(struct.pack(f">xxBB{len(shape)}I", code, len(shape), *shape))
            dtype = np.dtype(IDX_TYPES[code])
        else:
            np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        for piece in chain([first], rest):
            file.write(np.ascontiguousarray(piece, dtype).reshape(-1).view(np.uint8).data)


def is_idx_name(path: Path) -> bool:
    """Whether the name asks for MNIST's format."""
    return path.name.lower().removesuffix(".gz").endswith((".idx", "ubyte"))


def is_array_name(path: Path) -> bool:
    """Whether the name asks for an array, which has no column names."""
    return is_idx_name(path) or _suffix(path) in _ARRAYS


def has_types(path: Path) -> bool:
    """Whether the name asks for a table that tells numbers from text."""
    return _suffix(path) in (*_PARQUET, ".xlsx")


def write_image(path: Path, pixels: Array) -> None:
    """One (height, width, channels) image to look at: of whole numbers, or with white at 1."""
    content = pixels if pixels.dtype in (np.uint8, np.uint16) else as_bytes(for_display(pixels))
    pictures.write(path, side_by_side(content))


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def _created(path: Path) -> Iterator[IO[bytes]]:
    with files.atomic(path) as scratch, scratch.open("wb") as file:
        if path.name.lower().endswith(".gz"):
            with gzip.GzipFile(path.name, "wb", _GZIP_LEVEL, file, mtime=0) as packed:
                yield cast("IO[bytes]", packed)
        else:
            yield file
