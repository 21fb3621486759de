"""Tests between datasets in which a unit, and not a row, is the evidence."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import sparse
from scipy.special import stdtr

from latentmap.data.checks.coordinates import Coordinates
from latentmap.stats.contrasts import Contrasts, unit_correlation
from latentmap.stats.design import Design
from latentmap.stats.matrices import Array, dense
from latentmap.stats.moments import GroupMoments
from latentmap.stats.testing import VariancePrior, detectable

_MOST_REPLICATES = 32  # of a dataset; more units are dealt into so many
_STRETCHES = 8  # of a series
_NEARLY_INDEPENDENT = 0.1  # the correlation of a row with the next
_ROWS_FOR_A_SPREAD = 10


class ReplicateTests:
    """Moderated t-tests on the replicates' means and spreads, with the noise pooled over the datasets as in limma.

    The replicates are the study's units, or else its groups of `split_by`, or else stretches of a series, or else rows.

    Args:
        coordinates: The datasets' rows.
        names: The datasets to compare. Units pair them if each has most of its units in common with the first.
    """

    def __init__(self, coordinates: Coordinates, names: Sequence[str]) -> None:
        self._coordinates, self._of_features = coordinates, cache(self._feature_moments)
        parts = [coordinates.of(name) for name in names]
        units = {name: _units(part, coordinates.units(name)) for name, part in zip(names, parts, strict=True)}
        self._are_rows = {name for name, own in units.items() if len(np.unique(own)) == len(own)}
        first = units[names[0]]
        is_paired = first.dtype.kind != "i" and all(
            np.isin(np.unique(own), first).mean() > 0.5 for own in units.values()
        )
        known = np.unique(np.concatenate(list(units.values()))) if is_paired else None
        self._replicate = {
            name: np.searchsorted(np.unique(own) if known is None else known, own) % _MOST_REPLICATES
            for name, own in units.items()
        }
        dataset = np.repeat(np.arange(len(names)), list(map(len, parts)))
        design = Design.of(
            np.array(names)[dataset],
            names[:1],
            units=np.concatenate(list(self._replicate.values())) + (0 if is_paired else _MOST_REPLICATES * dataset),
            covariates=coordinates.covariates(names),
        )
        self._arm = {arm.condition: number for number, arm in enumerate(design.arms)}
        values = np.vstack(parts)
        within = GroupMoments.of(values, dataset, "squares")
        self._row_variance = within.pooled_covariance()
        if np.median(design.sizes) >= _ROWS_FOR_A_SPREAD:
            values = np.hstack([values, np.abs(values - within.means[dataset])])
        moments = GroupMoments.of(values, design.replicate_of_row, "squares")
        weights = design.weights(unit_correlation(design, moments.means, moments.pooled_covariance()))
        self._contrasts = Contrasts(design, weights)
        self._changes = self._contrasts.changes(moments.means)
        squares = GroupMoments.of(self._contrasts.residuals(moments.means) ** 2, design.arm_of_replicate)
        sums, self._df = (
            squares.means * squares.counts[:, None],
            np.bincount(design.arm_of_replicate, self._contrasts.free),
        )
        self._pooled = sums.sum(axis=0) / max(self._contrasts.df, 1)
        self._sums = np.divide(sums, self._pooled, out=np.zeros_like(sums), where=self._pooled > 0)
        self._prior = VariancePrior.fit(self._sums / self._df.clip(1e-9)[:, None], self._df[:, None])

    def rest_on_rows(self, *names: str) -> bool:
        """Whether each row of these datasets is a unit of its own."""
        return self._are_rows.issuperset(names)

    def p_value(self, one: str, other: str) -> float:
        """For the hypothesis that no coordinate differs. It is 1 where there are no replicates."""
        errors, df = self._standard_errors(one, other)
        return _smallest_p_value(self._changes[self._arm[one]] - self._changes[self._arm[other]], errors, df)

    def p_value_of_features(self, one: str, other: str) -> float:
        """The same for each feature's mean. It sees a change in a few of many, which the leading coordinates miss."""
        first, second = self._of_features(one), self._of_features(other)
        variances = np.maximum(first.covariances(), second.covariances()) * (1 / first.counts + 1 / second.counts)
        return _smallest_p_value(first.means - second.means, np.sqrt(variances), first.df + second.df)

    def detectable_shift(self, one: str, other: str) -> float:
        """Of a typical coordinate, in standard deviations of a row."""
        errors, df = self._standard_errors(one, other)
        varies = np.flatnonzero(self._row_variance > 0)
        if not df or not len(varies):
            return np.inf
        return float(np.median(errors[varies] / np.sqrt(self._row_variance[varies]))) * detectable(1, len(errors))

    def _standard_errors(self, one: str, other: str) -> tuple[Array, float]:
        arms, signs = np.array([self._arm[one], self._arm[other]]), np.array([1, -1])
        own_df = self._df[arms].sum()
        ratios, df = self._prior.moderate(self._sums[arms].sum(axis=0) / max(own_df, 1e-9), own_df)
        variances = np.nan_to_num(ratios) * self._pooled * (signs @ self._contrasts.covariance(arms) @ signs)
        return np.sqrt(variances), float(df.min(initial=self._contrasts.df))

    def _feature_moments(self, name: str) -> GroupMoments:
        _, which, sizes = np.unique(self._replicate[name], return_inverse=True, return_counts=True)
        averaging = sparse.csr_array((1 / sizes[which], (which, np.arange(len(which)))))
        return GroupMoments.of(dense(averaging @ self._coordinates.features(name)), 0, "squares")


def serial_correlations(values: Array) -> tuple[Array, Array]:
    """Each column's correlation with its next row, or 0 where chance explains it; and its sum of squares."""
    centred = values - values.mean(axis=0)
    squares = (centred**2).sum(axis=0)
    correlations = (centred[1:] * centred[:-1]).sum(axis=0) / np.where(squares > 0, squares, 1)
    return np.where(correlations > 4 / np.sqrt(len(values)), correlations, 0), squares


def _units(values: Array, named: Array | None) -> Array:
    """Text where the study names them, and otherwise numbers."""
    if named is not None:
        return named
    is_series = serial_correlations(values)[0].max(initial=0) > _NEARLY_INDEPENDENT
    return np.arange(len(values)) * (_STRETCHES if is_series else len(values)) // len(values)


def _smallest_p_value(differences: Array, errors: Array, df: float) -> float:
    """With Bonferroni's correction."""
    statistics = np.divide(np.abs(differences), errors, out=np.zeros_like(errors), where=errors > 0)
    return min(float(2 * stdtr(df, -statistics.max()) * statistics.size), 1) if df and statistics.size else 1.0
