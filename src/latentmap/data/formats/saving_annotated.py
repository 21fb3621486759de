"""AnnData as an output: made from a table, or as a copy of a file with some of its elements replaced."""

from __future__ import annotations

import io
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from latentmap import files
from latentmap.data.columns import numbered
from latentmap.data.formats import annotated, saving
from latentmap.data.table import Table
from latentmap.stats.matrices import Array

_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def is_anndata_name(path: Path) -> bool:
    """Whether the name asks for AnnData."""
    return path.suffix.lower() == ".h5ad"


def genes_in(path: Path) -> pd.Index:
    """The `var_names` of an .h5ad file or a Zarr store."""
    import anndata

    with annotated.stored(path) as root:
        is_old = annotated.is_before_0_7(root)
        return annotated.read_whole(path).var_names if is_old else anndata.io.read_elem(root["var"]).index


def genes_of(table: Table, features: Sequence[int]) -> pd.Index:
    """The `var_names` that `write_new` gives."""
    return pd.Index([table.title(position) for position in _in_x(table, features)])


def with_matrix(cells: Any, key: str, matrix: Any) -> Any:
    """A copy in memory of an AnnData or a MuData, with `matrix` at `key`."""
    import anndata

    modality, key = annotated.split_key(key)
    if modality:
        copy = cells.copy()
        copy.mod[modality.split("/")[1]] = with_matrix(annotated.element(cells, modality), key, matrix)
        return copy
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
    var = (pd.DataFrame(index=range(matrix.shape[1])) if table.var is None else table.var).set_axis(
        genes_of(table, features)
    )
    with _created(path, anndata.AnnData(_storable(matrix), _obs(table, features), var)) as file:
        _put(file, elements)


def write_amended(path: Path, source: Path, elements: Mapping[str, Any]) -> None:
    """A copy of the stored AnnData `source` with these `elements`, by keys such as `obsm/X_pca`.

    An element that is None is removed. All else stays as it is.
    """
    with annotated.stored(source) as root:
        can_be_copied = hasattr(root, "filename") and not annotated.is_before_0_7(root)
    with _created(path, source if can_be_copied else annotated.read_whole(source)) as file:
        _put(file, elements)


def write_subset(path: Path, source: Path, rows: Array, key: str, matrix: Any) -> None:
    """The `rows` of the stored AnnData `source`, with `matrix` at `key`."""
    with _created(path, with_matrix(annotated.read_whole(source)[rows], key, matrix)):
        pass


class _PatientFile(io.FileIO):
    """HDF5 crashes the interpreter once a write has failed. So it is not told: the error is raised on leaving."""

    error: OSError | None = None

    def write(self, content: Any, /) -> int:
        rest = memoryview(content)
        with self._keeping_errors():
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        return len(content)

    def truncate(self, size: int | None = None, /) -> int:
        with self._keeping_errors():
            return super().truncate(size)
        return 0

    def __exit__(self, *_: object) -> None:
        self.close()
        if self.error:
            raise self.error

    @contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = self.error or error.with_traceback(None)


@contextmanager
def _created(path: Path, start: Any) -> Iterator[Any]:
    """An open .h5ad file that holds an AnnData, or a copy of the file at a path."""
    import anndata
    import h5py

    with files.atomic(path) as scratch:
        if is_copy := isinstance(start, Path):
            shutil.copyfile(start, scratch)
        with _PatientFile(scratch, "r+") as stream, h5py.File(stream, "r+" if is_copy else "w") as file:
            if not is_copy:
                start.strings_to_categoricals()
                anndata.io.write_elem(file, "/", start)
                _put(file, {"raw": None} if start.raw is None else {})  # which older versions could not read
            yield file


def _in_x(table: Table, features: Sequence[int]) -> Sequence[int]:
    return features if table.matrix is None else range(table.matrix.shape[1])


def _put(file: Any, elements: Mapping[str, Any]) -> None:
    import anndata

    for key, element in elements.items():
        group, _, name = key.rpartition("/")
        if element is None:
            file.pop(key, None)
            continue
        if group and group not in file:
            anndata.io.write_elem(file, group, {})
        compression = getattr(file.get(f"{key}/data", file.get(key)), "compression", None)
        options = {"compression": compression} if compression else {}
        anndata.io.write_elem(file[group or "/"], name, _storable(element), dataset_kwargs=options)
        if group == "obs":  # a table lists its columns
            file[group].attrs["column-order"] = list(dict.fromkeys([*file[group].attrs["column-order"], name]))


def _storable(element: Any) -> Any:
    """Many of scanpy's functions know SciPy's sparse matrices, but not its sparse arrays. anndata writes no map."""
    if isinstance(element, np.memmap):
        return np.asarray(element)
    return sparse.csr_matrix(element) if sparse.issparse(element) else element


def _obs(table: Table, features: Sequence[int]) -> pd.DataFrame:
    names = pd.Index((pd.Series(np.arange(len(table))) if table.ids is None else table.ids).astype(str).tolist())
    others = sorted(set(table.notes).union(table.measurements()).difference(_in_x(table, features)))
    if not others:
        return pd.DataFrame(index=names)
    # To HDF5, a slash starts a group.
    titles = tuple(numbered([table.title(position).replace("/", "_") for position in others]))
    columns = [table.column(position) for position in others]
    content = saving.typed([replace(table, names=titles, columns=columns, matrix=None, schema=None)])
    obs = content.to_pandas(types_mapper=_NULLABLE.get).set_axis(names)
    for title, column in obs.items():
        if column.dtype.kind not in "fiub" and not isinstance(column.dtype, pd.CategoricalDtype):
            obs[title] = column.map(str, na_action="ignore").astype(object).astype("category")
    return obs
