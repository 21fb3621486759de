"""The encoder of tables. Continuous features stay as they are, and counts become logarithms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentmap.data import counts
from latentmap.data.covariates import Regressor
from latentmap.data.matching import matched_rows
from latentmap.data.matrices import Array, Matrix, dense
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.training.rows import TrainingRows


@dataclass(frozen=True, eq=False)
class TableEncoder:
    """With a `total`, rows are counts, and are scaled to it before the logarithm."""

    size: int
    features: tuple[str, ...] | None
    total: float | None = None

    @classmethod
    def fit(cls, rows: TrainingRows, features: tuple[str, ...] | None, is_counted: bool) -> TableEncoder:
        total = max(float(np.median(counts.totals(rows.sample(1000).numbers))), 1) if is_counted else None
        return cls(rows.width, features, total)

    def read(self, rows: Any, covariates: Sequence[Regressor], part: str | None, drop_missing: bool) -> Given:
        matched = matched_rows(
            rows,
            self.features or self.size,
            covariates=[covariate.name for covariate in covariates],
            categorical=[covariate.name for covariate in covariates if covariate.levels],
            counts=self.total is not None,
            part=part,
            drop_missing=drop_missing,
        )
        return Given(matched.values, matched.covariates, matched)

    def encode(self, features: Matrix) -> Array:
        return np.asarray(dense(features), float) if self.total is None else counts.log_scaled(features, self.total)

    def decode(self, numbers: Array) -> Array:
        return numbers if self.total is None else np.expm1(numbers.clip(0))
