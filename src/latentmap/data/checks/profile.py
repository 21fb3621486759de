"""What the checks need to know of each feature, found once."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from latentmap.data.features import LEAST_DISPERSION
from latentmap.data.rows import Data
from latentmap.data.sample import Sample, sampled
from latentmap.stats.matrices import Array, Matrix, dense

_NEARLY_ALL, _OFTEN = 0.95, 0.05  # shares
_SMALL_COUNT = 200


class Profile(Sample):
    """A sample of the rows. `lows` and `highs` are the extremes of all rows, and for a sparse matrix they include 0."""

    def __init__(self, data: Data) -> None:
        matrices = list(data.values())
        width = matrices[0].shape[1]
        chosen = sampled([matrix.shape[0] for matrix in matrices], width)
        names = data.columns or [f"column {number + 1}" for number in range(width)]
        super().__init__(names, [dense(matrices[part][rows]) for part, rows in chosen.items()])
        extremes = np.array([_extremes(matrix) for matrix in matrices], dtype=float)
        self.lows, self.highs = extremes[:, 0].min(axis=0), extremes[:, 1].max(axis=0)

    @property
    def looks_like_counts(self) -> bool:
        """Whole numbers that are small or often 0, and scatter as counts must. A sensor's whole readings do not."""
        varies = self.distinct > 1
        if (self.is_whole & (self.lows >= 0)).mean() < _NEARLY_ALL or varies.sum() < 3 or self.highs.max() < 2:
            return False
        means, variances = self.sorted.mean(axis=1)[varies], self.sorted.var(axis=1)[varies]
        is_small_or_zero = np.median(means) < _SMALL_COUNT or (self.pooled == 0).mean() > _OFTEN
        return bool(is_small_or_zero and np.median(variances / np.abs(means).clip(1e-9)) > LEAST_DISPERSION)


def spaced(matrix: Matrix, most: int) -> Matrix:
    """At most so many rows, evenly spaced and in their order."""
    return matrix if matrix.shape[0] <= most else matrix[:: -(-matrix.shape[0] // most)]


def _extremes(matrix: Matrix) -> tuple[Array, Array]:
    if not sparse.issparse(matrix):
        return matrix.min(axis=0), matrix.max(axis=0)
    rows = sparse.csr_array(matrix)
    lows, highs = np.zeros((2, rows.shape[1]), rows.dtype)
    np.maximum.at(highs, rows.indices, rows.data)
    if rows.data.min(initial=0) < 0:
        np.minimum.at(lows, rows.indices, rows.data)
    return lows, highs
