"""Counts on a scale where their noise is about even, and a row's total no longer matters."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from latentmap.data.rows import Array


def totals(counts: Any) -> Array:
    """Each row's sum, its library size."""
    return np.asarray(counts.sum(axis=1, dtype=float)).ravel()


def log_scaled(counts: Any, total: float) -> Array:
    """log(1 + count) of a dense or sparse piece, as if each row summed to `total`. The result is dense.

    >>> np.expm1(log_scaled(np.array([[1, 3], [10, 30], [0, 0]]), 8)).round(6)
    array([[2., 6.],
           [2., 6.],
           [0., 0.]])
    """
    factors = total / np.maximum(totals(counts), 1)
    if not sparse.issparse(counts):
        return np.asarray(np.log1p(counts * factors[:, None]))
    rows = sparse.csr_array(counts)
    logs = np.log1p(rows.data * np.repeat(factors, np.diff(rows.indptr)))
    return np.asarray(sparse.csr_array((logs, rows.indices, rows.indptr), shape=rows.shape).toarray())
