"""Recognises a data file's format by its content, and reads it."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from latentmap.data.formats import annotated, arrays, delimited, excel, market, parquet, samples, stores
from latentmap.data.formats.archives import open_unpacked, open_zip, understood
from latentmap.data.images import ArrayImages, FileImages, Images, is_image
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place, counted
from latentmap.study.sources import SEPARATOR_NAMES, Layout

IN_MEMORY = "rows-passed-in-python"  # a draft's name for the file of a screen that has none
_UNSTATED = Layout()
_START_BYTES = 1024
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_PICKLES = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


def opened(
    given: Any,
    label: str,
    *,
    part: str | None = None,
    expected: Collection[str] = (),
    layout: Layout = _UNSTATED,
    lazy: bool = False,
) -> Table | Images:
    """A table or images, as they were saved.

    Args:
        given: A path, an array, a sparse matrix, a DataFrame or an AnnData.
        label: What errors call data that has no file.
        part: The sheet, array, layer or embedding.
        expected: Column names that the caller knows of, which help to find a header.
        layout: What the study says about a text file or a sheet.
        lazy: Leave an AnnData's matrix in its file, or as a Dask array.
    """
    if isinstance(given, Table | Images):
        return given
    if isinstance(given, str | os.PathLike):
        content = _read(Path(given), part, expected, layout, lazy)
    else:
        content = _in_memory(given, label, part, lazy)
    if isinstance(content, Table) and not (len(content) and len(content.columns)):
        raise LatentmapError("there are no rows here", "give a table of (rows, features)", Place(content.source))
    return content.with_twins_numbered() if isinstance(content, Table) else content


def opened_labels(given: Any, expected: Collection[str], layout: Layout = _UNSTATED) -> Table | Images:
    """A table of `labels`, to which neither the keys of `data` nor --layout and --part apply."""
    try:
        return opened(given, "the labels", expected=expected, layout=layout)
    except LatentmapError as error:
        if error.flag_fix is None:
            raise
        plain = "save the labels as a CSV file in UTF-8, with commas, and with the column names in its first line"
        fix = f"{plain}; or state the layout, as in `labels: {{file: {Path(given).name}, header: 1}}`"
        raise LatentmapError(error.cause, fix, error.place, flag_fix=plain) from None


def pieces(
    path: Path, *, part: str | None = None, expected: Collection[str] = (), layout: Layout = _UNSTATED
) -> Iterator[Table | Images]:
    """A text or Parquet file some rows at a time, and any other whole. The arguments are those of `opened`."""
    kind = format_of(path) if part is None else None
    if kind == "text":
        yield from map(Table.with_twins_numbered, delimited.pieces(path, expected, layout))
    elif kind == "parquet":
        yield from parquet.pieces(path)
    else:
        yield opened(path, str(path), part=part, expected=expected, layout=layout)


def files_of(given: Any) -> list[Path]:
    """The files behind rows, however they were passed: paths, backed AnnData, memory maps, or a mapping of those."""
    if isinstance(given, Mapping):
        parts = (*getattr(given, "reads", ()), *given.values())
        return list(dict.fromkeys(path for rows in parts for path in files_of(rows)))
    if isinstance(given, Table | Images):
        given = given.source
    elif isinstance(given, np.memmap) or annotated.is_anndata(given):
        given = given.filename
    return [Path(given).absolute()] if isinstance(given, str | os.PathLike) and os.path.lexists(given) else []


def described(content: Table | Images) -> str:
    """A sentence on what was read, so that a wrong guess about a file shows."""
    name = Path(content.source).name
    if isinstance(content, Images):
        return f"{name}: {counted(len(content), 'image')} of {content.shape[1]}×{content.shape[0]}."
    layout, width = content.layout, len(content.columns)
    facts = [f"{counted(len(content), 'row')} and {counted(width - len(content.notes), 'column')}"]
    if sparse.issparse(content.matrix):
        facts.append("sparse")
    if layout.header is not None:
        facts.append(f"names in {content.unit} {layout.header}" if layout.header else "no header")
    if layout.separator and width > 1:
        facts.append(f"separator {SEPARATOR_NAMES.get(layout.separator, layout.separator)}")
        facts.append(f"decimal {'comma' if content.decimal_mark == ',' else 'point'}")
    if layout.encoding:
        facts.append(f"encoding {layout.encoding}")
    first = ", ".join(repr(content.title(number)) for number in content.measurements()[:3]) if content.names else ""
    return f"{name}: {'; '.join(facts)}." + (f" The first columns are {first}." if first else "")


def _in_memory(given: Any, label: str, part: str | None, lazy: bool) -> Table | Images:
    if annotated.is_anndata(given):
        return annotated.of_object(given, label, part, lazy)
    if isinstance(given, pd.DataFrame):
        return Table.of_frame(given, label)
    if hasattr(given, "columns"):  # polars, and whatever else speaks Arrow
        with understood(Path(label), "a table"):
            return parquet.of_arrow(pa.table(given), label)
    if sparse.issparse(given):
        return Table.of_array(given, label)
    try:
        array = given if np.ma.isMaskedArray(given) or isinstance(given, np.memmap) else _as_array(given)
    except ValueError:
        array = np.array(None)
    if not array.ndim or not array.size:
        fix = (
            f"give an array of (rows, features), a DataFrame or an AnnData; this is of the type {type(given).__name__}"
        )
        raise LatentmapError("there are no rows here", fix, Place(label))
    return _from_array(array, label)


def _as_array(given: Any) -> Any:
    return np.asarray(given.detach().cpu() if hasattr(given, "detach") else given)


def _read(path: Path, part: str | None, expected: Collection[str], layout: Layout, lazy: bool) -> Table | Images:
    kind = format_of(path)
    if kind == "workbook":
        return excel.read(path, part, expected, layout)
    if kind == "archive":
        return _from_array(arrays.read_archive(path, part), str(path))
    if kind in ("anndata", "cells"):
        return annotated.read(path, part, lazy)
    if kind == "samples":
        tables = {file: _read(file, part, expected, layout, False) for file in samples.matrices_in(path)}
        return samples.joined(cast("dict[Path, Table]", tables), path)
    if part is not None:
        raise LatentmapError(f"this kind of file has no part such as {part!r}", "leave that out", Place(str(path)))
    if kind == "array":
        return _from_array(arrays.read(path), str(path))
    if kind == "parquet":
        return parquet.read(path)
    if kind == "market":
        return market.read(path)
    if kind == "images":
        return FileImages.in_folder(path) if path.is_dir() else FileImages([path], str(path))
    return delimited.read(path, expected, layout)


def format_of(path: Path) -> str:
    """One of anndata, archive, array, cells (MuData, Cell Ranger), images, market, parquet, samples, text, workbook."""
    if path.is_dir():
        if stores.is_zarr(path):
            return _kind_of_store(path)
        return "samples" if samples.matrices_in(path) else "parquet" if parquet.is_folder_of_parts(path) else "images"
    if path.name == IN_MEMORY:
        fix = "pass the same rows as `data`; or save them, and name their file in the study"
        raise LatentmapError("this study was drafted from rows in memory, so it has no file", fix)
    if not path.exists():
        fix = "check the path; in a study it starts from the study's folder"
        raise LatentmapError("no such file", fix, Place(str(path)))
    with understood(path, "a data file"), open_unpacked(path) as file:
        start = file.read(_START_BYTES)
    if start.startswith(b"PK\3\4"):
        with understood(path, "an archive"), open_zip(path) as archive:
            if stores.is_zarr(zipfile.Path(archive)):
                return _kind_of_store(path)
            return "workbook" if any(name.startswith("xl/") for name in archive.namelist()) else "archive"
    if start.startswith((_OLD_WORKBOOK, *_PICKLES)):
        fix = "save it as CSV, Parquet or .xlsx"
        raise LatentmapError("old .xls workbooks and pickles are not read", fix, Place(str(path)))
    if stores.is_hdf5(start):
        return _kind_of_store(path)
    signs = {
        "array": arrays.is_array(start),
        "parquet": start.startswith(b"PAR1"),
        "market": start.lower().startswith(market.BANNER),
        "images": is_image(start),
    }
    return next((kind for kind, is_it in signs.items() if is_it), "text")


def _kind_of_store(path: Path) -> str:
    with understood(path, "AnnData"):
        root = stores.open_root(path, checked=False)
        return "anndata" if "obs" in root and "mod" not in root else "cells"


def _from_array(array: Any, source: str) -> Table | Images:
    return ArrayImages(array, source) if array.ndim > 2 else Table.of_array(array, source)
