"""Matrices of (rows, features), dense or sparse, and how to go through them without a full copy."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Array | sparse.csr_array

_PIECE_CELLS = 2**20  # small enough for the temporary arrays to stay in the processor's cache


def slices(rows: int, size: int = 8192) -> list[slice]:
    """Pieces that fit in memory. There is always one, even of no rows."""
    return [slice(start, start + size) for start in range(0, max(rows, 1), size)]


def row_pieces(matrix: Matrix) -> Iterator[Matrix]:
    """Consecutive rows, about a million cells at a time."""
    parts = slices(matrix.shape[0], max(1, _PIECE_CELLS // max(matrix.shape[1], 1)))
    return iter([matrix]) if len(parts) == 1 else (matrix[part] for part in parts)


def evenly(places: Array, most: int) -> Array:
    """All of the places, or as many as allowed, drawn at random but always alike. They keep their order."""
    return places if len(places) <= most else places[np.sort(np.random.default_rng(0).choice(len(places), most, False))]


def finite_medians(values: Array, otherwise: float) -> Array:
    """Each column's median over its finite entries."""
    finite = (column[np.isfinite(column)] for column in values.T)
    return np.array([np.median(column) if len(column) else otherwise for column in finite])


def sums_by(groups: Array, values: Array) -> Array:
    """(groups, columns): the sums of the rows of `values`."""
    return np.asarray(sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups))))) @ values)


def squared_lengths(values: Array) -> Array:
    """Of each row, without a copy of the matrix."""
    return np.asarray(np.einsum("ij,ij->i", values, values))


def dense(matrix: Matrix) -> Array:
    """The matrix with its zeros written out."""
    return np.asarray(matrix if isinstance(matrix, np.ndarray) or not sparse.issparse(matrix) else matrix.toarray())


def stored(matrix: Matrix) -> Array:
    """The values that the matrix holds in memory: all, or all but the zeros of a sparse one."""
    return np.asarray(matrix.data if sparse.issparse(matrix) else matrix)


def as_csr(matrix: Any) -> sparse.csr_array:
    """Any SciPy sparse matrix by rows, with one entry a cell. The caller's matrix is not altered."""
    by_rows = sparse.csr_array(matrix)
    by_rows.check_format(full_check=True)
    if not by_rows.has_canonical_format:
        by_rows = by_rows.copy()
        by_rows.sum_duplicates()
    if max(by_rows.nnz, *by_rows.shape) <= np.iinfo(np.int32).max:
        by_rows.indices = by_rows.indices.astype(np.int32, copy=False)
        by_rows.indptr = by_rows.indptr.astype(np.int32, copy=False)
    return by_rows


def take_rows(matrix: Matrix, rows: Array) -> Matrix:
    """The rows with these numbers. A run of rows is a view, so that a memory map stays one."""
    if not len(rows) or (np.diff(rows) != 1).any():
        return matrix[rows]
    return matrix if len(rows) == matrix.shape[0] else matrix[rows[0] : rows[-1] + 1]
