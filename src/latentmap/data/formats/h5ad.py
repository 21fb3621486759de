"""AnnData's .h5ad files: the matrix, a layer or an `obsm` embedding, with the `obs` columns as notes."""

from __future__ import annotations

from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from latentmap import limits
from latentmap.data.formats.archives import understood
from latentmap.data.rows import Array
from latentmap.data.table import Table, typed
from latentmap.errors import LatentmapError, Place, unknown


def read(path: Path, part: str | None) -> Table:
    with understood(path, "AnnData"):
        import h5py

        with h5py.File(path, "r") as file:
            return _Reader(file, path).table(part)


class _Reader:
    def __init__(self, file: Any, path: Path) -> None:
        self.file, self.source, self.size = file, str(path), path.stat().st_size
        self.place = Place(self.source)

    def table(self, part: str | None) -> Table:
        parts = {"X": "X"} if "X" in self.file else {}
        parts |= {name: f"{group}/{name}" for group in ("layers", "obsm") for name in self.file.get(group, ())}
        part = part or "X"
        if part not in parts:
            raise unknown("matrix", part, parts, self.place)
        element = self.file[parts[part]]
        if element.attrs.get("encoding-type") == "dataframe":
            features = self._frame(element)
            names, columns = list(features), list(features.values())
        else:
            columns = list(typed(self._matrix(element), self.source).T)
            names = [f"{part}.{number + 1}" for number in range(len(columns))]
            if not parts[part].startswith("obsm/"):
                names = self._column(self.file["var"][self.file["var"].attrs["_index"]]).tolist()
        notes = self._frame(self.file["obs"])
        return Table(
            self.source,
            (*names, *notes),
            [*columns, *notes.values()],
            np.arange(1, len(columns[0]) + 1),
            notes=frozenset(range(len(names), len(names) + len(notes))),
        )

    def _frame(self, group: Any) -> dict[str, Array]:
        if "__categories" in group:
            raise LatentmapError(
                "this is an old AnnData layout", "read and write it with anndata 0.8 or later", self.place
            )
        return {name: self._column(group[name]) for name in group.attrs["column-order"]}

    def _column(self, element: Any) -> Array:
        if hasattr(element, "dtype"):
            return typed(self._array(element), self.source)
        if "codes" in element:
            codes = self._array(element["codes"])
            values, is_missing = self._column(element["categories"])[codes], codes < 0
        else:
            values, is_missing = self._column(element["values"]), self._array(element["mask"])
        return typed(np.where(is_missing, "", values.astype(object)), self.source) if is_missing.any() else values

    def _matrix(self, element: Any) -> Array:
        if hasattr(element, "dtype"):
            return self._array(element)
        from scipy import sparse

        shape = tuple(int(size) for size in element.attrs["shape"])
        limits.require_at_most(prod(shape), limits.DENSE_CELLS, "cells (an `obsm` embedding has fewer)", self.place)
        kind = sparse.csr_array if element.attrs["encoding-type"] == "csr_matrix" else sparse.csc_array
        matrix = kind(tuple(self._array(element[name]) for name in ("data", "indices", "indptr")), shape=shape)
        matrix.check_format(full_check=True)
        return np.asarray(matrix.toarray())

    def _array(self, element: Any) -> Array:
        if element.file != self.file or element.external or element.is_virtual:
            raise LatentmapError(f"{element.name} points into another file", "save one whole file", self.place)
        limits.require_plausible_unpacking(element.size * element.dtype.itemsize, self.size, self.place)
        return np.asarray((element.asstr() if element.dtype.kind in "OS" else element)[()])
