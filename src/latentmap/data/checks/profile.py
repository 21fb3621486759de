"""What the checks need to know of each feature, found once."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from latentmap.data.features import is_no_count
from latentmap.data.matrices import Array, Matrix, dense
from latentmap.data.rows import Data

_MOST_DATASETS = 40
_ROWS_A_DATASET = (25, 5000)  # the fewest and the most in the sample
_SAMPLE_CELLS = 6_000_000
_NEARLY_ALL, _OFTEN = 0.95, 0.05  # shares
_SMALL_COUNT = 200
_LEAST_DISPERSION = 0.7  # variance over mean, which is 1 for Poisson counts and more for most others


class Profile:
    """A sample of the rows, and each feature's statistics.

    Attributes:
        names: The features' names.
        parts: Evenly spaced rows of some datasets, in their order.
        pooled: These parts, one below the other.
        lows, highs: Each feature's extremes in all rows. For a sparse matrix they include 0.
        sorted: A row for each feature, with its values in the sample in rising order.
        distinct: Each feature's number of values in the sample.
        at_lowest: The share of the sample that has the feature's lowest value.
        ties: The chance that two rows of the sample agree in the feature.
        is_whole: Whether all the feature's values in the sample could be counts.
    """

    def __init__(self, data: Data) -> None:
        matrices = list(data.values())
        width = matrices[0].shape[1]
        self.names = np.array(data.columns or [f"column {number + 1}" for number in range(width)], dtype=object)
        chosen = matrices[:: -(-len(matrices) // _MOST_DATASETS)]
        most = int(np.clip(_SAMPLE_CELLS // (width * len(chosen)), *_ROWS_A_DATASET))
        parts = [spaced(matrix, most) for matrix in chosen]
        self.pooled = np.vstack([dense(part) for part in parts], dtype=float)
        self.parts = np.split(self.pooled, np.cumsum([part.shape[0] for part in parts])[:-1])
        extremes = np.array([_extremes(matrix) for matrix in matrices], dtype=float)
        self.lows, self.highs = extremes[:, 0].min(axis=0), extremes[:, 1].max(axis=0)

        self.sorted = np.sort(np.ascontiguousarray(self.pooled.T), axis=1)
        starts_run = np.diff(self.sorted, axis=1, prepend=-np.inf) != 0
        self.distinct = starts_run.sum(axis=1)
        shares = np.diff(np.flatnonzero(starts_run), append=starts_run.size) / len(self.pooled)
        firsts = np.cumsum(self.distinct) - self.distinct
        self.at_lowest, self.ties = shares[firsts], np.add.reduceat(shares**2, firsts)
        self.is_whole = ~is_no_count(self.sorted).any(axis=1)

    @property
    def looks_like_counts(self) -> bool:
        """Whole numbers that are small or often 0, and scatter as counts must. A sensor's whole readings do not."""
        varies = self.distinct > 1
        if self.is_whole.mean() < _NEARLY_ALL or varies.sum() < 3 or self.highs.max() < 2:
            return False
        means, variances = self.sorted.mean(axis=1)[varies], self.sorted.var(axis=1)[varies]
        is_small_or_zero = np.median(means) < _SMALL_COUNT or (self.pooled == 0).mean() > _OFTEN
        return bool(is_small_or_zero and np.median(variances / np.abs(means).clip(1e-9)) > _LEAST_DISPERSION)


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
