"""Edited features, put back into the form in which the user gave the rows."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from latentmap.data.formats.annotated import is_anndata, key_of
from latentmap.data.formats.saving_annotated import with_matrix
from latentmap.data.matching import MatchedRows
from latentmap.errors import LatentmapError, LatentmapWarning, listed
from latentmap.learning.encoders.protocol import Given
from latentmap.stats.matrices import Array, Matrix, dense
from latentmap.study import Study


def joined(pieces: Iterable[Array], given: Given) -> Matrix:
    """The edited pieces of a table as one matrix. Sparse counts stay sparse."""
    is_sparse = sparse.issparse(given.features)
    parts = [sparse.csr_array(piece) if is_sparse and piece.dtype.kind == "i" else piece for piece in pieces]
    return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.vstack(parts)


def by_row(changes: Mapping[str, Any] | None, rows: Any, matched: MatchedRows | None) -> dict[str, Any]:
    """The changes, with each Series in the order of the rows, where both have the same labels."""
    if not isinstance(changes, Mapping | None):
        raise LatentmapError("an edit needs a value for each latent", 'give a dict, as in shift={"A": 1}')
    labels = rows.index if isinstance(rows, pd.DataFrame) else None
    if labels is None and matched and matched.table.ids is not None:
        labels = pd.Index(matched.table.ids)
    return {name: _in_order(value, labels) for name, value in (changes or {}).items()}


def _in_order(value: Any, labels: pd.Index | None) -> Any:
    """By their labels. The 0, 1, 2 that pandas gives to an array count as positions only if the rows have others."""
    if labels is None or not isinstance(value, pd.Series | pd.DataFrame) or value.index.equals(labels):
        return value
    if value.index.is_unique and labels.isin(value.index).all():
        return value.loc[labels]
    if value.index.equals(pd.RangeIndex(len(value))):
        return value
    cause = "the index of an edit's values does not name each of the rows once"
    raise LatentmapError(cause, "give them the rows' index; or pass `.to_numpy()`, which goes by their order")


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
        whole = np.array(matrix, dtype)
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
