"""Edited features, put back into the form in which the user gave the rows."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from latentmap.data.formats.annotated import is_anndata
from latentmap.data.formats.saving_annotated import key_of, with_matrix
from latentmap.data.matching import MatchedRows
from latentmap.data.matrices import Array, Matrix, dense
from latentmap.errors import LatentmapError, LatentmapWarning, listed
from latentmap.learning.encoders.protocol import Given
from latentmap.study import Study


def joined(pieces: Iterable[Array], given: Given) -> Matrix:
    """The edited pieces of a table as one matrix. Sparse counts stay sparse."""
    is_sparse = sparse.issparse(given.features)
    parts = [sparse.csr_array(piece) if is_sparse and piece.dtype.kind == "i" else piece for piece in pieces]
    return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.vstack(parts)


def has_other_columns(rows: Any) -> bool:
    """Whether `in_own_form` gives back more than the features."""
    return isinstance(rows, pd.DataFrame) or is_anndata(rows)


def in_own_form(rows: Any, matched: MatchedRows | None, edited: Matrix, part: str | None) -> Any:
    """A copy of `rows` with the `edited` features. What is no object of a known kind gives only those."""
    if matched and is_anndata(rows):
        return with_matrix(rows, key_of(rows, part) or "X", whole_matrix(matched, edited))
    if matched and isinstance(rows, pd.DataFrame):
        frame = rows.copy()
        for position, values in zip(matched.positions, edited.T, strict=True):
            frame.isetitem(position, values)
        return frame
    if matched and sparse.issparse(rows):
        return type(rows)(whole_matrix(matched, edited))
    return edited.reshape(rows.shape) if isinstance(rows, np.ndarray) and not rows.dtype.names else edited


def whole_matrix(matched: MatchedRows, edited: Matrix) -> Matrix:
    """The matrix of the user's table with the `edited` features in it, in its own type if that can hold them."""
    matrix, positions = matched.table.matrix, matched.positions
    if matrix is None or max(positions) >= matrix.shape[1]:
        raise LatentmapError("the features of this AnnData are not all in one matrix", "edit them as a table")
    dtype = matrix.dtype
    if dtype.kind != "f":
        dtype = np.result_type(dtype, np.min_scalar_type(edited.max()) if edited.dtype.kind == "i" else edited.dtype)
    if not sparse.issparse(matrix):
        whole = matrix.astype(dtype)
        whole[:, positions] = dense(edited)
        return whole
    others = np.setdiff1d(np.arange(matrix.shape[1]), positions)
    both = sparse.hstack([sparse.csr_array(edited), matrix[:, others]], format="csr", dtype=dtype)
    return both[:, np.argsort(np.concatenate([positions, others]))].sorted_indices()


def warn_of_stale_truth(study: Study, matched: MatchedRows) -> None:
    """An edit passes the true latents through, though the features no longer agree with them."""
    if stale := [repr(name) for names in study.truth.values() for name in names if matched.table.has(name)]:
        message = f"The truth in {listed(stale, most=30)} is passed through: it describes the rows before this edit."
        warnings.warn(message, LatentmapWarning, stacklevel=3)
