"""Recognises a data file's format by its content, and reads it."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from latentmap.data.formats import arrays, delimited, excel, h5ad, parquet
from latentmap.data.formats.archives import open_unpacked, open_zip, understood
from latentmap.data.images import ArrayImages, FileImages, Images
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place


def opened(given: Any, label: str, *, part: str | None = None, expected: Collection[str] = ()) -> Table | Images:
    """From a path, an array or a DataFrame. `label` is what errors call data that has no file."""
    if isinstance(given, Table | Images):
        return given
    if isinstance(given, str | os.PathLike):
        return _read(Path(given), part, expected)
    if hasattr(given, "columns"):
        return Table.of_frame(given, label)
    try:
        dense = given.toarray() if hasattr(given, "toarray") else given
        array = np.asarray(dense.detach().cpu() if hasattr(dense, "detach") else dense)
    except ValueError:
        array = np.array(None)
    if not array.ndim or not array.size:
        raise LatentmapError("there are no rows here", "give an array of (rows, features)", Place(label))
    return _from_array(array, label)


def _read(path: Path, part: str | None, expected: Collection[str]) -> Table | Images:
    if path.is_dir():
        return FileImages.in_folder(path)
    if not path.exists():
        raise LatentmapError(
            "no such file", "check the path; in a study it starts from the study's folder", Place(str(path))
        )
    with understood(path, "a data file"), open_unpacked(path) as file:
        start = file.read(8)
    if start.startswith(b"PK\3\4"):
        with understood(path, "an archive"), open_zip(path) as archive:
            is_workbook = any(name.startswith("xl/") for name in archive.namelist())
        return (
            excel.read(path, part, expected) if is_workbook else _from_array(arrays.read_archive(path, part), str(path))
        )
    if start.startswith(b"\x89HDF"):
        return h5ad.read(path, part)
    if part is not None:
        raise LatentmapError(f"this kind of file has no part such as {part!r}", "leave that out", Place(str(path)))
    if arrays.is_array(start):
        return _from_array(arrays.read(path), str(path))
    if start.startswith(b"PAR1"):
        return parquet.read(path)
    if start.startswith((b"\x89PNG", b"\xff\xd8\xff")):
        return FileImages([path], str(path))
    if start.startswith((b"\xd0\xcf\x11\xe0", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")):
        raise LatentmapError(
            "old .xls workbooks and pickles are not read", "save it as CSV, Parquet or .xlsx", Place(str(path))
        )
    return delimited.read(path, expected)


def _from_array(array: Any, source: str) -> Table | Images:
    return ArrayImages(array, source) if array.ndim > 2 else Table.of_array(array, source)
