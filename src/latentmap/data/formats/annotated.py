"""AnnData, in memory or as an .h5ad file: one of its matrices, with the `obs` columns as notes."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from latentmap import limits
from latentmap.data.formats.archives import understood
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place, listed, unknown
from latentmap.study.sources import written_part


def is_anndata(given: Any) -> bool:
    """Whether this is an AnnData object. It can be told without importing anndata."""
    return hasattr(given, "obs") and hasattr(given, "layers")


def of_object(cells: Any, source: str, part: str | None) -> Table:
    """From an AnnData object, which may be a view or backed by a file."""
    parts = _parts(True, cells.raw is not None, cells.layers, cells.obsm)
    chosen = _chosen(part, parts, source)
    group, _, name = chosen.partition("/")
    owner = cells.raw if chosen == "raw" else cells
    with understood(Path(source), "AnnData"):
        matrix = getattr(cells, group)[name] if name else owner.X
        if matrix is None:
            raise unknown("matrix", chosen, parts[1:], Place(source))
        if not isinstance(matrix, np.ndarray | pd.DataFrame) and not sparse.issparse(matrix):
            matrix = matrix.to_memory() if hasattr(matrix, "to_memory") else np.asarray(matrix)
    return _table(matrix, owner.var_names, cells.obs, chosen, parts, source)


def read(path: Path, part: str | None) -> Table:
    """Of the file's matrices, only the chosen one is read."""
    with understood(path, "AnnData"), warnings.catch_warnings():
        import anndata
        import h5py

        warnings.simplefilter("ignore")  # about the layouts of older versions
        with h5py.File(path, "r") as file:
            _require_self_contained(file, path)
            if "obs" not in file:
                raise LatentmapError("this HDF5 file is not AnnData", "save it as .h5ad", Place(str(path)))
            if not isinstance(file["obs"], h5py.Group):  # from before anndata 0.7, which only reads whole
                return of_object(anndata.read_h5ad(path), str(path), part)
            parts = _parts("X" in file, "raw/X" in file, file.get("layers", ()), file.get("obsm", ()))
            chosen = _chosen(part, parts, str(path))
            keys = ("raw/X", "raw/var", "obs") if chosen == "raw" else (chosen, "var", "obs")
            matrix, var, obs = (anndata.io.read_elem(file[key]) for key in keys)
        if sparse.issparse(matrix):  # in place, since it is ours and may be large
            matrix.check_format(full_check=True)
            matrix = matrix.tocsr()
            matrix.sum_duplicates()
        return _table(matrix, var.index, obs, chosen, parts, str(path))


def _parts(has_x: bool, has_raw: bool, layers: Collection[str], embeddings: Collection[str]) -> list[str]:
    whole = [name for name, is_there in (("X", has_x), ("raw", has_raw)) if is_there]
    return [*whole, *(f"layers/{name}" for name in layers if name), *(f"obsm/{name}" for name in embeddings)]


def _chosen(part: str | None, parts: list[str], source: str) -> str:
    """A name alone will do where only one matrix has it."""
    wanted = part or "X"
    alike = [wanted] if wanted in parts else [p for p in parts if p.split("/", 1)[-1] == wanted.split("/", 1)[-1]]
    if not alike:
        fix = f"use one of {listed((f'`{written_part(name)}`' for name in parts), most=12)}"
        raise LatentmapError(f"unknown matrix {wanted!r}", fix, Place(source))
    if len(alike) > 1:
        fix = f"write `{written_part(alike[0])}` or `{written_part(alike[1])}`; with --part, {alike[0]} or {alike[1]}"
        raise LatentmapError(f"there are two matrices called {wanted!r}", fix, Place(source))
    return alike[0]


def _table(matrix: Any, genes: pd.Index, obs: pd.DataFrame, part: str, parts: list[str], source: str) -> Table:
    from anndata.utils import make_index_unique

    if isinstance(matrix, pd.DataFrame):
        table = Table.of_frame(matrix.reset_index(drop=True), source)
    else:
        numbered = [f"{part.removeprefix('obsm/')}.{number + 1}" for number in range(np.prod(matrix.shape[1:2]))]
        names = numbered if part.startswith("obsm/") else make_index_unique(genes.astype(str)).tolist()
        table = Table.of_array(matrix if sparse.issparse(matrix) else np.asarray(matrix), source, names)
    if len(table) != len(obs) or len(table.columns) != len(table.names or ()):
        cause = f"the matrix {part!r} does not have a row for each of `obs` and a column for each of `var`"
        raise LatentmapError(cause, "save the file again with anndata", Place(source))
    others = tuple(written_part(name) for name in parts if name != part and not name.startswith("obsm/"))
    table = table.with_notes({str(name): column for name, column in obs.items()})
    return replace(table, index=obs.index.to_series(), other_parts=others)


def _require_self_contained(file: Any, path: Path) -> None:
    """HDF5 can point into any file of the reader's machine, and can unpack to far more than it holds."""
    import h5py

    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)
    arrays = {n: file[n] for n, link in links.items() if isinstance(link, h5py.HardLink) and hasattr(file[n], "dtype")}
    outside = [name for name, link in links.items() if isinstance(link, h5py.ExternalLink)]
    outside += [name for name, array in arrays.items() if array.external or array.is_virtual]
    if outside:
        raise LatentmapError(f"/{outside[0]} points into another file", "save one whole file", Place(str(path)))
    for array in arrays.values():
        limits.require_plausible_unpacking(
            (array.size or 0) * array.dtype.itemsize, path.stat().st_size, Place(str(path))
        )
