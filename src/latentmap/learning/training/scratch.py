"""Files that the first process of a fit writes, and all of them read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from latentmap import files
from latentmap.learning.training.cluster import Cluster, Shared
from latentmap.stats.matrices import Array, Matrix, dense, row_pieces


class Scratch:
    """All processes make each call together. Only the first one's arguments count, and each gets the result."""

    def __init__(self, folder: Path, cluster: Cluster) -> None:
        self.folder, self.cluster = folder, cluster

    def shared(self, value: Shared) -> Shared:
        """For what is small. It needs no file."""
        return self.cluster.gathered(value)[0]

    def mapped(self, name: str, pieces: Iterable[Array], rows: int) -> Array:
        """The pieces, one below the other, as a memory map."""
        path = self.folder / f"{name}.npy"

        def write() -> None:
            with files.atomic(path) as partial, partial.open("wb") as file:
                for piece in pieces:
                    if not file.tell():
                        header = {"descr": piece.dtype.str, "fortran_order": False, "shape": (rows, *piece.shape[1:])}
                        np.lib.format.write_array_header_1_0(file, header)
                    file.write(piece.tobytes())

        self._first_does(write)
        return np.asarray(np.load(path, mmap_mode="r"))

    def mapped_matrix(self, name: str, matrices: Sequence[Matrix]) -> Matrix:
        """Like `mapped`, and sparse matrices stay sparse."""
        shape = [sum(matrix.shape[0] for matrix in matrices), *(matrices[0].shape[1:] if matrices else ())]
        shape, is_sparse = self.shared((shape, all(map(sparse.issparse, matrices))))
        dtype = np.result_type(np.int8, *(matrix.dtype for matrix in matrices))
        if not is_sparse:
            pieces = (dense(piece).astype(dtype) for matrix in matrices for piece in row_pieces(matrix))
            return self.mapped(name, pieces, shape[0])
        compressed: list[Any] = list(matrices)
        starts = np.cumsum(np.concatenate([[0], *(np.diff(matrix.indptr) for matrix in compressed)]))
        index = np.int32 if starts[-1] < 2**31 else np.int64
        values = self.mapped(f"{name}-values", (matrix.data.astype(dtype) for matrix in compressed), int(starts[-1]))
        columns = self.mapped(f"{name}-columns", (matrix.indices.astype(index) for matrix in compressed), len(values))
        return sparse.csr_array(
            (values, columns, self.mapped(f"{name}-starts", [starts.astype(index)], len(starts))), shape
        )

    def _first_does(self, write: Callable[[], None]) -> None:
        if self.cluster.leads:
            write()
        self.cluster.wait_for_all()
