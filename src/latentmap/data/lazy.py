"""A matrix that stays where it is: in an .h5ad file, in a Zarr store, or on a Dask cluster."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from latentmap.data.formats.archives import understood
from latentmap.stats.matrices import Array, Matrix, as_csr

_CHUNK_CELLS = 2**23


@dataclass(frozen=True, eq=False)
class LazyMatrix:
    """Reads consecutive rows at a time. Indexing it, as `[rows]` or `[rows, columns]`, gives a matrix in memory.

    Attributes:
        array: An h5py dataset, a Zarr array, anndata's CSR dataset, or a Dask array.
        source: What errors call it.
    """

    array: Any
    source: str

    @property
    def shape(self) -> tuple[int, ...]:
        """(rows, columns)"""
        return tuple(map(int, self.array.shape))

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the values."""
        dtype: np.dtype[Any] = np.dtype(self.array.dtype)
        return dtype

    @property
    def is_dask(self) -> bool:
        """Whether `array` is a Dask array, whose blocks are dense or sparse."""
        return hasattr(self.array, "dask")

    def __getitem__(self, index: Any) -> Matrix:
        """Only the chunks that hold one of the rows are read, and only what is asked for is kept."""
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        wanted = np.arange(self.shape[0])[rows]
        order = np.argsort(wanted, kind="stable")
        by_chunk = np.split(wanted[order], np.searchsorted(wanted[order], self.borders[1:-1]))
        parts = [self._rows(own)[:, columns] for own in by_chunk if len(own)] or [self.read(0, 1)[:0, columns]]
        joined = sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
        return joined if (np.diff(order) == 1).all() else joined[np.argsort(order)]

    @cached_property
    def borders(self) -> list[int]:
        """Where the chunks begin and end. They follow those of the stored chunks, each of which is unpacked whole."""
        if self.is_dask:
            return sorted({0, *np.cumsum(self.array.chunks[0]).tolist()})
        stored = (getattr(self.array, "chunks", None) or (1,))[0]
        height = stored * max(_CHUNK_CELLS // max(self.shape[1], 1) // stored, 1)
        return [*range(0, self.shape[0], height), self.shape[0]]

    def _rows(self, rows: Array) -> Matrix:
        return self.read(int(rows[0]), int(rows[-1]) + 1)[rows - rows[0]]

    def read(self, start: int, stop: int) -> Matrix:
        """A run of rows."""
        with understood(Path(self.source), "AnnData"):
            chunk = self.array[start:stop].compute() if self.is_dask else self.array[start:stop]
            return as_csr(chunk) if sparse.issparse(chunk) else np.asarray(chunk)
