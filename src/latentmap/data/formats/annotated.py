"""AnnData and MuData, in memory or stored: one of their matrices, with the `obs` columns as notes.

Elements are named by their keys in a file, such as `raw/X` or `mod/rna/layers/counts`, also in an object.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from latentmap.data.formats import stores
from latentmap.data.formats.archives import understood
from latentmap.data.lazy import LazyMatrix
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place, counted, listed
from latentmap.study.sources import written_part

_GENES = ("gene expression", "gex", "rna")  # as a feature type, or as the name of a modality
_TAGS = "crispr|guide|multiplexing|hashtag|hto"  # feature types whose counts give away a cell's condition or sample


def is_anndata(given: Any) -> bool:
    """Whether this is an AnnData or a MuData object. It can be told without importing either."""
    return hasattr(given, "obs") and hasattr(given, "obsm")


def of_object(cells: Any, source: str, part: str | None, lazy: bool = False) -> Table:
    """From an object, which may be a view or backed by a file. With `lazy`, a matrix that is not in memory stays so."""
    with understood(Path(source), "AnnData"):
        return _table(cells, source, part, lazy)


def read(path: Path, part: str | None, lazy: bool = False) -> Table:
    """Of the matrices of an .h5ad, .h5mu or Zarr store, only the chosen one is read. Cell Ranger's .h5 has one."""
    with stored(path) as root:
        if "obs" in root:
            return _table(read_whole(path) if is_before_0_7(root) else root, str(path), part, lazy)
        if not any(hasattr(root[name], "keys") and "barcodes" in root[name] for name in root):
            cause = "this is neither AnnData, MuData nor a matrix of Cell Ranger"
            raise LatentmapError(cause, "save it as .h5ad", Place(str(path)))
    with understood(path, "Cell Ranger's .h5", "single-cell"), warnings.catch_warnings(action="ignore"):
        import scanpy

        return _table(scanpy.read_10x_h5(path, gex_only=False), str(path), part, lazy)


@contextmanager
def stored(path: Path) -> Iterator[Any]:
    """The top group of a file or store. anndata's warnings, of older layouts and repeated names, are not ours."""
    with understood(path, "AnnData"), warnings.catch_warnings(action="ignore"):
        yield stores.open_root(path)


def is_before_0_7(root: Any) -> bool:
    """Such a file holds its tables as arrays, and anndata only reads it whole."""
    return hasattr(root["obs"], "dtype")


def read_whole(path: Path) -> Any:
    """An .h5ad file or a Zarr store, as an AnnData in memory."""
    import anndata

    with stored(path) as root:
        return anndata.read_h5ad(path) if hasattr(root, "filename") else anndata.read_zarr(root)


def key_of(given: Any, part: str | None) -> str | None:
    """The key of the matrix that is read for `part`, of an object or the file at a path. None if there is none."""
    with nullcontext(given) if is_anndata(given) else stored(given) as holder:
        parts = _parts(holder)
    return next((parts[name] for name in _meant(part or "X", parts)), None)


def element(holder: Any, key: str) -> Any:
    """What stands at `key` in an object or a stored group, or None. Nothing is read."""
    for name in filter(None, key.split("/")):
        holder = holder.get(name) if hasattr(holder, "get") else getattr(holder, name, None)
    return holder


def split_key(key: str) -> tuple[str, str]:
    """The modality that holds a matrix, and the key within that.

    >>> split_key("mod/rna/raw/X"), split_key("X")
    (('mod/rna/', 'raw/X'), ('', 'X'))
    """
    inner = key.split("/", 2)[2] if key.startswith("mod/") else key
    return key.removesuffix(inner), inner


def of_genes(matrix: Any, var: pd.DataFrame, source: str) -> Table:
    """Cells by genes. Guides, hashtags, antibodies and whatever else `feature_types` lists beside genes are notes."""
    table = replace(Table.of_array(matrix, source, var.index.astype(str).tolist()), var=var)
    kinds = pd.Series(var.get("feature_types", var.get("feature_type", ())), dtype=object).reset_index(drop=True)
    kinds = kinds.dropna().astype(str)
    is_gene = kinds.str.casefold().isin(_GENES)
    others = kinds[~is_gene if is_gene.any() else kinds.str.contains(_TAGS, case=False)]
    if len(others) in (0, len(var)):
        return table
    skipped = f"{counted(len(others), 'column')} of {listed(others.unique())}, unless `features` lists them"
    return replace(table, notes=frozenset(others.index), skipped=skipped)


def _parts(holder: Any, prefix: str = "") -> dict[str, str]:
    """The key of each matrix, by the name that users give it, such as `layers/counts`, or `rna/raw` in a MuData."""
    modalities = element(holder, "mod") or ()
    # To look at the X of a backed view would load it.
    # Some versions of anndata store a missing X as an element of the type null.
    has_x = not modalities and (
        is_anndata(holder) or ("X" in holder and holder["X"].attrs.get("encoding-type") != "null")
    )
    has_raw = element(holder, "raw" if is_anndata(holder) else "raw/X") is not None
    keys = {name: key for name, key, has_it in (("X", "X", has_x), ("raw", "raw/X", has_raw)) if has_it}
    for name in modalities:
        inner = _parts(element(holder, f"mod/{name}"), f"mod/{name}/")
        keys |= {name if part == "X" else f"{name}/{part}": key for part, key in inner.items()}
    for group in ("layers", "obsm"):
        members = element(holder, group)
        names = members.keys() if hasattr(members, "keys") else ()
        keys |= {f"{group}/{name}": f"{group}/{name}" for name in names if name}
    return {part: prefix + key for part, key in keys.items()}


def _meant(part: str, parts: dict[str, str]) -> list[str]:
    """A name without its group will do, and so will one without its modality, if that is the genes' or the only one."""
    modalities = [name for name, key in parts.items() if key == f"mod/{name}/X"]
    usual = [name for name in modalities if name.casefold() in _GENES or len(modalities) == 1][:1]
    inner = {name: split_key(key)[1].removesuffix("/X") for name, key in parts.items()}
    at_hand = [name for name, key in parts.items() if split_key(key)[0] in ("", *(f"mod/{one}/" for one in usual))]
    if part in parts:
        return [part]
    exact = [name for name in at_hand if inner[name] == part]
    return exact or [name for name in at_hand if inner[name].split("/", 1)[-1] == part.split("/", 1)[-1]]


def _chosen(part: str | None, parts: dict[str, str], source: str) -> str:
    meant = _meant(part or "X", parts)
    if len(meant) == 1:
        return meant[0]
    cause = f"there are two matrices called {part!r}" if meant else f"there is no matrix {part or 'X'!r}"
    names = (meant or list(parts))[:12]
    fix = f"write {' or '.join(f'`{written_part(name)}`' for name in names)}; with --part, {' or '.join(names)}"
    raise LatentmapError(cause, fix, Place(source), flag_fix=f"write {' or '.join(f'`--part {n}`' for n in names)}")


def _table(holder: Any, source: str, part: str | None, lazy: bool) -> Table:
    parts = _parts(holder)
    chosen = _chosen(part, parts, source)
    key = parts[chosen]
    modality, inner = split_key(key)
    if element(holder, key) is None:
        _chosen(chosen, {name: other for name, other in parts.items() if name != chosen}, source)
    matrix, obs = _matrix(element(holder, key), source, lazy), _frame(element(holder, f"{modality}obs"))
    if isinstance(matrix, pd.DataFrame):
        table = Table.of_frame(matrix.reset_index(drop=True), source)
    elif inner.startswith("obsm/"):
        numbered = [f"{inner.removeprefix('obsm/')}.{number + 1}" for number in range(np.prod(matrix.shape[1:2]))]
        table = Table.of_array(matrix, source, numbered)
    else:
        table = of_genes(matrix, _var(element(holder, modality), inner), source)
    if len(table) != len(obs) or len(table.columns) != len(table.names or ()):
        cause = f"the matrix {chosen!r} does not have a row for each of `obs` and a column for each of `var`"
        raise LatentmapError(cause, "save the file again with anndata", Place(source))
    notes = {str(name): column for name, column in obs.items()}
    if modality:
        notes |= {name: column for name, column in _shared_obs(holder, obs.index).items() if name not in notes}
    others = tuple(written_part(name) for name in parts if name != chosen and "obsm/" not in name)
    return replace(table.with_notes(notes), index=obs.index.to_series(), other_parts=others, key=key)


def _var(holder: Any, key: str) -> pd.DataFrame:
    """`raw` was often set aside before the feature types were added."""
    var = _frame(element(holder, "var"))
    if key != "raw/X":
        return var
    raw = _frame(element(holder, "raw/var"))
    if "feature_types" in var and "feature_types" not in raw and var.index.is_unique:
        return raw.assign(feature_types=var["feature_types"].reindex(raw.index).to_numpy())
    return raw


def _shared_obs(holder: Any, cells: pd.Index) -> dict[str, pd.Series]:
    """What a MuData and its modalities say of these cells. A modality's columns are named as in `guides:target`."""
    frames = {"": _frame(element(holder, "obs"))}
    frames |= {f"{name}:": _frame(element(holder, f"mod/{name}/obs")) for name in element(holder, "mod")}
    columns: dict[str, pd.Series] = {}
    for prefix, frame in frames.items():
        if frame.index.equals(cells) or frame.index.is_unique:
            aligned = frame if frame.index.equals(cells) else frame.reindex(cells)
            columns = {f"{prefix}{name}": column for name, column in aligned.items()} | columns
    return columns


def _frame(given: Any) -> pd.DataFrame:
    import anndata

    if isinstance(given, pd.DataFrame):
        return given
    return given.to_memory() if hasattr(given, "to_memory") else anndata.io.read_elem(given)


def _matrix(given: Any, source: str, lazy: bool) -> Any:
    """A stored matrix that is compressed by columns cannot be read by rows, and is always loaded."""
    import anndata

    if isinstance(given, np.ndarray | pd.DataFrame) or sparse.issparse(given):
        return np.asarray(given) if isinstance(given, np.matrix) else given
    if hasattr(given, "dask"):
        return LazyMatrix(given, source) if lazy else LazyMatrix(given, source)[:]
    if getattr(given, "attrs", {}).get("encoding-type") in ("csr_matrix", "csc_matrix"):
        given = anndata.io.sparse_dataset(given)
    if lazy and len(getattr(given, "shape", ())) == 2 and getattr(given, "format", "csr") == "csr":
        return LazyMatrix(given, source)
    matrix = given.to_memory() if hasattr(given, "to_memory") else anndata.io.read_elem(given)
    if sparse.issparse(matrix):  # in place, since it is ours and may be large
        matrix.check_format(full_check=True)
        matrix = matrix.tocsr()
        matrix.sum_duplicates()
    return matrix
