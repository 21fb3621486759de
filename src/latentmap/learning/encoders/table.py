"""The encoder of tables. Continuous features stay as they are, and counts become logarithms."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentmap.data.matching import matched_rows
from latentmap.errors import LatentmapWarning, counted
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.training.rows import SampleSize, TrainingRows
from latentmap.stats import counts
from latentmap.stats.covariates import Regressor
from latentmap.stats.matrices import Array, Matrix, dense

_SAMPLE = SampleSize(cells=4_000_000, fewest=1000, most=4000)


@dataclass(frozen=True, eq=False)
class TableEncoder:
    """With a `total` and `depth_slopes`, rows are counts, and are read as if they all had that total.

    `twin_ids` has the name and the id of each gene that shares its symbol with another.
    """

    size: int
    features: tuple[str, ...] | None
    total: float | None = None
    depth_slopes: Array | None = None
    twin_ids: tuple[tuple[str, str], ...] = ()
    takes_images = False
    can_decode = True

    @classmethod
    def fit(cls, rows: TrainingRows, features: tuple[str, ...] | None, is_counted: bool) -> TableEncoder:
        if not is_counted:
            return cls(rows.width, features)
        sample = rows.sample(_SAMPLE.rows(rows.width)).numbers
        total = counts.usual_total(sample)
        return cls(rows.width, features, total, counts.depth_slopes(sample, total))

    def read(self, rows: Any, covariates: Sequence[Regressor], part: str | None, drop_missing: bool) -> Given:
        matched = matched_rows(
            rows,
            self.features or self.size,
            covariates=[covariate.name for covariate in covariates],
            categorical=[covariate.name for covariate in covariates if covariate.levels],
            levels=[level for covariate in covariates for level in covariate.levels],
            twin_ids=dict(self.twin_ids),
            counts=self.total is not None,
            part=part,
            drop_missing=drop_missing,
        )
        if self.total is not None and (empty := int((counts.totals(matched.values) == 0).sum())):
            message = f"There are no counts at all in {counted(empty, 'row')}. The latents of such a row mean nothing."
            warnings.warn(message, LatentmapWarning, stacklevel=5)
        return Given(matched.values, matched.covariates, matched)

    def encode(self, features: Matrix) -> Array:
        if self.total is None or self.depth_slopes is None:
            return np.asarray(dense(features), float)
        return counts.at_usual_depth(features, self.total, self.depth_slopes)

    def decode(self, numbers: Array) -> Array:
        return numbers if self.total is None else np.expm1(numbers.clip(0))
