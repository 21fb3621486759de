"""A table's features on a scale where changes add, and without what the covariates do to them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from latentmap.stats.counts import at_usual_depth, depth_slopes, usual_total
from latentmap.stats.covariates import Regressor, design_matrix
from latentmap.stats.matrices import Array, Matrix, dense, row_pieces
from latentmap.stats.regression import Information

MOST_FEATURES = 2000
_ROWS_FOR_THE_DEPTH = 4000
_RAREST = 10  # a feature must differ from its extremes in this many sampled rows
_PROGRAMS = 50  # features are chosen by their share in this many leading directions
_ROWS_FOR_A_CHOICE = 300  # with fewer, the leading directions are mostly chance, and all features are kept
_POWER_STEPS = 4


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """Logs counts, keeps the features that can show something, and removes the covariates' effects.

    Attributes:
        columns: The features that are kept. They are chosen without the labels, so the choice fakes no effect.
        origin: What is subtracted from other values than counts, since a large offset would swamp single precision.
        total: For counts, the total to which each row is scaled. `slopes` are their `depth_slopes`.
        effects: (the covariates' columns, kept features).

    >>> values = np.array([[1.0, 7], [2, 7], [4, 7], [3, 7]])
    >>> Preprocessor.of_sample(values, counts=False).apply(values).ravel()
    array([0., 1., 3., 2.], dtype=float32)
    """

    columns: Array
    origin: Array
    total: float | None = None
    slopes: Array | None = None
    covariates: tuple[Regressor, ...] = ()
    effects: Array | None = None

    @classmethod
    def of_sample(cls, sample: Matrix, *, counts: bool, wanted: Sequence[int] = ()) -> Preprocessor:
        """From some rows, with no covariates yet. Of very many features, the `wanted` ones are kept too."""
        rows, everything = sample.shape[0], np.arange(sample.shape[1])
        if counts:
            some = sample[:: rows // _ROWS_FOR_THE_DEPTH + 1]
            whole = cls(everything, np.zeros(0), usual_total(some), depth_slopes(some, usual_total(some)))
        else:
            whole = cls(everything, dense(sample[:1])[0].astype(float))
        values, start = np.empty(sample.shape, dtype=np.float32), 0
        for piece in map(whole.apply, row_pieces(sample)):
            values[start : start + len(piece)], start = piece, start + len(piece)
        return replace(whole, columns=_telling_columns(values, wanted))

    def with_covariates(self, covariates: Sequence[Regressor], scatter: Array, rows: int) -> tuple[Preprocessor, Array]:
        """With the covariates' effects, and the features' sums of products once these are removed.

        Args:
            covariates: What they are.
            scatter: The sums of products of the kept features and then the covariates' columns. They must be taken
                within conditions, so that a condition which is commoner in one batch keeps its own effect.
            rows: How many rows are behind them.
        """
        width = len(self.columns)
        effects = Information.of(scatter[width:, width:], rows).solve(scatter[width:, :width])
        left = scatter[:width, :width] - scatter[:width, width:] @ effects
        return replace(self, covariates=tuple(covariates), effects=effects.astype(np.float32)), left

    def apply(self, values: Matrix, codes: Array | None = None) -> Array:
        """(rows, kept features), dense and in single precision. `codes` are the covariates', from `coded`."""
        if self.total is not None and self.slopes is not None:
            kept = at_usual_depth(values, self.total, self.slopes, np.float32)
            kept = kept if len(self.columns) == kept.shape[1] else kept[:, self.columns]
        else:
            kept = (dense(values[:, self.columns]) - self.origin[self.columns]).astype(np.float32)
        if codes is not None and self.effects is not None and self.effects.any():
            kept -= design_matrix(self.covariates, codes).astype(np.float32) @ self.effects
        return kept


def _telling_columns(values: Array, wanted: Sequence[int]) -> Array:
    """The features that vary; of very many, those that share the most with others. `values` is overwritten."""
    varying = np.minimum((values > values.min(axis=0)).sum(axis=0), (values < values.max(axis=0)).sum(axis=0))
    is_usable = varying >= np.clip(len(values) // 100, 1, _RAREST)
    if is_usable.sum() <= MOST_FEATURES or len(values) < _ROWS_FOR_A_CHOICE:
        return np.flatnonzero(is_usable)
    values -= values.mean(axis=0)
    values *= np.divide(1, np.sqrt(np.einsum("ij,ij->j", values, values)), where=is_usable, out=0 * values[0])
    # A randomised range finder (Halko, Martinsson and Tropp 2011).
    basis = np.random.default_rng(0).standard_normal((len(values), _PROGRAMS), dtype=np.float32)
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(values @ (values.T @ basis))[0]
    axes, strengths, _ = np.linalg.svd(values.T @ basis, full_matrices=False)
    shared = axes**2 @ (strengths**2 - strengths[-1] ** 2)  # the weakest direction stands for chance
    added = [column for column in wanted if is_usable[column]][: MOST_FEATURES // 2]
    return np.union1d(np.argsort(-shared)[:MOST_FEATURES], added).astype(int)
