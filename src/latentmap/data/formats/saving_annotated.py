"""AnnData as an output: made from a table, or as a copy of a file with some of its elements replaced."""

from __future__ import annotations

import shutil
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from latentmap import files
from latentmap.data.formats import saving
from latentmap.data.formats.annotated import is_anndata
from latentmap.data.formats.archives import understood
from latentmap.data.matrices import Array
from latentmap.data.table import Table

_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def is_anndata_name(path: Path) -> bool:
    """Whether the name asks for AnnData."""
    return path.suffix.lower() == ".h5ad"


def key_of(cells: Any, part: str | None) -> str | None:
    """Where a matrix stands in an AnnData or an .h5ad file, such as `layers/counts`. None if it is not there."""
    if part in (None, "X"):
        return "X"
    keys = ["raw/X"] if part == "raw" else [str(part), f"layers/{part}", f"obsm/{part}"]
    if is_anndata(cells):
        present = [f"{group}/{name}" for group in ("layers", "obsm") for name in getattr(cells, group)]
        present += [] if cells.raw is None else ["raw/X"]
        return next((key for key in keys if key in present), None)
    import h5py

    with understood(cells, "AnnData"), h5py.File(cells, "r") as file:
        return next((key for key in keys if key in file), None)


def genes_in(path: Path) -> pd.Index:
    """The `var_names` of an .h5ad file."""
    import anndata
    import h5py

    with h5py.File(path, "r") as file, warnings.catch_warnings(action="ignore"):  # about older layouts
        return anndata.read_h5ad(path).var_names if _is_before_0_7(file) else anndata.io.read_elem(file["var"]).index


def genes_of(table: Table, features: Sequence[int]) -> pd.Index:
    """The `var_names` that `write_new` gives."""
    return pd.Index([table.title(position) for position in _in_x(table, features)])


def with_matrix(cells: Any, key: str, matrix: Any) -> Any:
    """A copy in memory of an AnnData, with `matrix` at `key`."""
    import anndata

    copy = cells.to_memory(copy=True)
    group, _, name = key.partition("/")
    if group == "raw":
        copy.raw = anndata.AnnData(_storable(matrix), var=copy.raw.var, varm=dict(copy.raw.varm))
    elif name:
        getattr(copy, group)[name] = _storable(matrix)
    else:
        copy.X = None  # or the new values would be cast to the old type
        copy.X = _storable(matrix)
    return copy


def write_new(path: Path, table: Table, features: Sequence[int], elements: Mapping[str, Any]) -> None:
    """A table as AnnData.

    Args:
        path: The file.
        table: Its ids become `obs_names`, and its columns that are not in X become `obs`.
        features: The columns of X. Where the table came as a matrix, X is all of that.
        elements: Further elements, by keys such as `obsm/X_pca`.
    """
    import anndata

    matrix = table.values(features) if table.matrix is None else table.matrix
    cells = anndata.AnnData(_storable(matrix), _obs(table, features), pd.DataFrame(index=genes_of(table, features)))
    with files.atomic(path) as scratch:
        cells.write_h5ad(scratch)
        _put(scratch, elements)


def write_amended(path: Path, source: Path, elements: Mapping[str, Any]) -> None:
    """A copy of the file `source` with these `elements`, by keys such as `obsm/X_pca`. All else stays as it is."""
    import anndata
    import h5py

    with h5py.File(source, "r") as file:
        is_old = _is_before_0_7(file)
    with files.atomic(path) as scratch:
        if is_old:
            with warnings.catch_warnings(action="ignore"):  # about the old layout
                anndata.read_h5ad(source).write_h5ad(scratch)
        else:
            shutil.copyfile(source, scratch)
        _put(scratch, elements)


def write_subset(path: Path, source: Path, rows: Array, key: str, matrix: Any) -> None:
    """The `rows` of the file `source`, with `matrix` at `key`."""
    import anndata

    with files.atomic(path) as scratch:
        with_matrix(anndata.read_h5ad(source)[rows], key, matrix).write_h5ad(scratch)


def _is_before_0_7(file: Any) -> bool:
    """Such a file holds its tables as arrays, and anndata only reads it whole."""
    return hasattr(file["obs"], "dtype")


def _in_x(table: Table, features: Sequence[int]) -> Sequence[int]:
    return features if table.matrix is None else range(table.matrix.shape[1])


def _put(path: Path, elements: Mapping[str, Any]) -> None:
    import anndata
    import h5py

    with h5py.File(path, "r+") as file:
        for key, element in elements.items():
            group, _, name = key.rpartition("/")
            if group and group not in file:
                anndata.io.write_elem(file, group, {})
            compression = getattr(file.get(f"{key}/data", file.get(key)), "compression", None)
            options = {"compression": compression} if compression else {}
            anndata.io.write_elem(file[group or "/"], name, _storable(element), dataset_kwargs=options)


def _storable(element: Any) -> Any:
    """Many of scanpy's functions know SciPy's sparse matrices, but not its sparse arrays. anndata writes no map."""
    if isinstance(element, np.memmap):
        return np.asarray(element)
    return sparse.csr_matrix(element) if sparse.issparse(element) else element


def _obs(table: Table, features: Sequence[int]) -> pd.DataFrame:
    from anndata.utils import make_index_unique

    names = pd.Index((pd.Series(np.arange(len(table))) if table.ids is None else table.ids).astype(str).tolist())
    others = sorted(set(table.notes).union(table.measurements()).difference(_in_x(table, features)))
    if not others:
        return pd.DataFrame(index=names)
    # To HDF5, a slash starts a group.
    titles = tuple(make_index_unique(pd.Index([table.title(position).replace("/", "_") for position in others])))
    columns = [table.column(position) for position in others]
    content = saving.typed([replace(table, names=titles, columns=columns, matrix=None, schema=None)])
    obs = content.to_pandas(types_mapper=_NULLABLE.get).set_axis(names)
    for title, column in obs.items():
        if column.dtype.kind not in "fiub" and not isinstance(column.dtype, pd.CategoricalDtype):
            obs[title] = column.map(str, na_action="ignore").astype(object).astype("category")
    return obs
