"""A folder with a matrix of counts for each sample, as a series from GEO unpacks."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from latentmap.data.images import SUFFIXES
from latentmap.data.table import MatrixColumns, Table
from latentmap.errors import LatentmapError, Place, counted, listed

_MATRIX = re.compile(
    r"(.*?)[\W_]*(?:(?:filtered|raw)_(?:feature|gene)_bc_)?(?:matrix|counts)?\.(?:mtx(?:\.gz)?|h5|h5ad)"
)
_ACCESSION = re.compile(r"GSM\d+")
_NAME_ONE = "name one of them as the `file`, or keep only one matrix for each sample in the folder"


def matrices_in(folder: Path) -> list[Path]:
    """The folder's MatrixMarket files; or else its HDF5 files; or else its subfolders' MatrixMarket files."""
    for pattern in ("[!.]*.mtx*", "[!.]*.h5*", "[!.]*/[!.]*.mtx*"):
        if ".h5" in pattern and any(path.suffix.lower() in (*SUFFIXES, ".parquet") for path in folder.rglob("*")):
            break  # the matrices may only describe them
        found = [path for path in sorted(folder.glob(pattern), reverse=True) if _MATRIX.fullmatch(path.name)]
        if found:  # of a file and its packed copy, the one that is not packed
            return sorted({str(path).removesuffix(".gz"): path for path in found}.values())
    return []


def joined(tables: Mapping[Path, Table], folder: Path) -> Table:
    """The samples one below the other, with their names in the column `sample`.

    Where samples share a barcode, every id gets its sample's name in front, as in GSM1_AAACCTG-1.
    """
    (first_path, first), place = next(iter(tables.items())), Place(str(folder))
    if len(tables) == 1:
        return first
    _require_different_cells(tables, place)
    for path, table in tables.items():
        if table.matrix is None or table.var is None or table.ids is None:
            raise LatentmapError(f"{path.name} has no lists of barcodes and features", _NAME_ONE, place)
        if first.var is not None and not table.var.index.equals(first.var.index):
            fix = "give each dataset its own `file`, and list the common genes under `features`"
            raise LatentmapError(f"{first_path.name} and {path.name} do not have the same genes", fix, place)
    names = [_sample(path, folder) for path in tables]
    samples = pd.Series(np.repeat(names, [len(table) for table in tables.values()]))
    ids = pd.concat([table.ids for table in tables.values()], ignore_index=True)
    ids = ids if ids.is_unique else (samples + "_" + ids).rename(ids.name)
    matrix = sparse.vstack([sparse.csr_array(table.matrix) for table in tables.values()], format="csr")
    width = matrix.shape[1]
    obs = [
        pd.DataFrame({one.title(n): one.column(n) for n in range(width, len(one.columns))}) for one in tables.values()
    ]
    notes = {"sample": samples} | dict(pd.concat(obs, ignore_index=True).reindex(samples.index).items())
    return replace(
        first,
        source=str(folder),
        names=first.names and first.names[:width],
        columns=MatrixColumns(matrix),
        lines=np.arange(1, len(ids) + 1),
        notes=frozenset(position for position in first.notes if position < width),
        matrix=matrix,
        index=ids,
        remarks=(f"Read together, and named in the column 'sample': {listed(names)}.",),
    ).with_notes(notes)


def _sample(path: Path, folder: Path) -> str:
    match = _MATRIX.fullmatch(path.name)
    return path.parent.name if path.parent != folder else (match and match[1]) or path.name


def _require_different_cells(tables: Mapping[Path, Table], place: Place) -> None:
    """Raw and filtered counts, or spliced and unspliced, are no samples. GEO's accessions always are."""
    ids = {path: set(() if table.ids is None else table.ids) for path, table in tables.items()}
    accessions = {path: _ACCESSION.findall(str(path))[-1:] for path in tables}
    for one, other in combinations(tables, 2):
        if accessions[one] == accessions[other] and ids[one] and (ids[one] <= ids[other] or ids[one] >= ids[other]):
            names = listed(str(path.relative_to(place.source or "")) for path in tables)
            cause = f"this folder has {counted(len(tables), 'matrix file')}, some of the same cells: {names}"
            raise LatentmapError(cause, _NAME_ONE, place)
