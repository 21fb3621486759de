"""Rows that are reduced piece by piece, wherever they are: in memory, in a file, or on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from latentmap.data.lazy import LazyMatrix
from latentmap.stats.matrices import Array, Matrix, as_csr, slices

Result = TypeVar("Result")

_PIECE_CELLS = 2**22
_BLOCKS_AT_ONCE = 32  # of a Dask array; their results are in memory together


@dataclass(frozen=True, eq=False)
class Stream:
    """The rows of some matrices, one below the other, in the `columns` that are given or else in all.

    >>> stream = Stream([np.arange(4).reshape(2, 2), np.array([[8, 9]])])
    >>> stream.take(np.array([2, 0])).tolist()
    [[8, 9], [0, 1]]
    """

    matrices: Sequence[Matrix | LazyMatrix]
    columns: Array | None = None

    @property
    def width(self) -> int:
        return int(self.matrices[0].shape[1] if self.columns is None else len(self.columns))

    def take(self, rows: Array) -> Matrix:
        """These rows, in memory."""
        places, pieces = zip(*self.map(_same, rows), strict=True)
        return _stacked(pieces)[np.argsort(np.concatenate(places))]

    def map(self, function: Callable[..., Result], rows: Array, *per_row: Array) -> Iterator[tuple[Array, Result]]:
        """One pass: for each piece of `rows`, its places among them and `function(its values, *its per_row)`.

        Rows in memory go in the order of `rows`, so that the file's order does not even change a rounding error.
        The others go in the order in which they are stored. Dask runs `function` on its own workers.
        """
        lazy = self.matrices[0]
        if not isinstance(lazy, LazyMatrix):
            for part in slices(len(rows), max(_PIECE_CELLS // self.width, 1)):
                places, values = np.arange(*part.indices(len(rows))), self._from_memory(rows[part])
                yield places, _applied(function, values, None, self.columns, *(column[part] for column in per_row))
            return
        order = np.argsort(rows, kind="stable")
        by_chunk = np.split(order, np.searchsorted(rows[order], lazy.borders[1:-1]))
        jobs = [(span, own) for span, own in zip(pairwise(lazy.borders), by_chunk, strict=True) if len(own)]
        for part in slices(len(jobs), _BLOCKS_AT_ONCE if lazy.is_dask else 1):
            calls: list[tuple[Any, ...]] = []
            for (start, stop), own in jobs[part]:
                chunk = lazy.array[start:stop] if lazy.is_dask else lazy.read(start, stop)
                calls.append((function, chunk, rows[own] - start, self.columns, *(column[own] for column in per_row)))
            results = _on_dask(calls) if lazy.is_dask else [_applied(*call) for call in calls]
            yield from zip((own for _, own in jobs[part]), results, strict=True)

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum([0, *(matrix.shape[0] for matrix in self.matrices)])

    def _from_memory(self, rows: Array) -> Any:
        if len(self.matrices) == 1:
            return self.matrices[0][rows]
        owner = np.searchsorted(self._starts, rows, side="right") - 1
        pieces = [self.matrices[one][rows[owner == one] - self._starts[one]] for one in np.unique(owner)]
        return _stacked(pieces)[np.argsort(np.argsort(owner, kind="stable"))]


def _stacked(pieces: Sequence[Matrix]) -> Matrix:
    if any(map(sparse.issparse, pieces)):
        return sparse.vstack([sparse.csr_array(piece) for piece in pieces], "csr")
    return np.vstack(pieces)


def _same(values: Matrix) -> Matrix:
    return values


def _applied(
    function: Callable[..., Result], chunk: Any, rows: Array | None, columns: Array | None, *per_row: Array
) -> Result:
    values = chunk if isinstance(chunk, np.ndarray | sparse.csr_array) else as_csr(chunk)
    values = values if rows is None else values[rows]
    return function(values if columns is None else values[:, columns], *per_row)


def _on_dask(calls: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    import dask  # whoever has a Dask array has it

    return tuple(dask.compute(*(dask.delayed(_applied)(*call) for call in calls)))  # type: ignore[attr-defined,no-untyped-call]
