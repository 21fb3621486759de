"""A sample of each dataset in a few dozen coordinates, in which datasets are cheap to compare."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import sparse

from latentmap.data.checks.profile import Profile, spaced
from latentmap.data.images import Images
from latentmap.data.rows import Data
from latentmap.stats.covariates import coded, described, design_matrix
from latentmap.stats.matrices import Array, Matrix, dense
from latentmap.stats.moments import GroupMoments
from latentmap.stats.regression import Information
from latentmap.study import Study

_ROWS = 2000
_KEPT_AS_THEY_ARE = 60  # features; more are projected on their leading directions
_DIRECTIONS = 40
_THUMBNAIL = 7


class Coordinates:
    """Counts are taken relative to their row's total, on a log scale. The covariates' effects are removed.

    Args:
        study: What is measured.
        data: The datasets.
        profile: Their features, or None for images, which count as thumbnails.
        useful: Which of the features to use.
        names: The datasets that will be asked for.
    """

    def __init__(
        self, study: Study, data: Data, profile: Profile | None, useful: Array | None, names: Sequence[str]
    ) -> None:
        self._data, self._useful = data, useful
        self._regressors = described(study.covariates, [data.rows[name].covariates for name in names])
        self._total: float | None = None
        self._basis: Array | None = None
        self.of, self._projected = cache(self._coordinates), cache(self._projection)
        self._thumbnails = {name: _thumbnails(images) for name, images in data.items()} if profile is None else {}
        if profile is not None and useful is not None:
            is_wide = useful.sum() > _KEPT_AS_THEY_ARE
            if study.measurement == "counts" and is_wide:
                self._total = float(np.median(profile.pooled.sum(axis=1))) or 1
            sample = dense(self._scaled(profile.pooled))[:, useful]
            sample -= sample.mean(axis=0)
            self._scale = np.ones(sample.shape[1]) if self._total else sample.std(axis=0)
            if is_wide:
                self._basis = np.zeros((len(useful), min(_DIRECTIONS, len(sample))))
                self._basis[useful] = _leading_directions(sample / self._scale) / self._scale[:, None]
        self._effects = self._covariate_effects(names) if self._regressors else None

    def units(self, dataset: str) -> Array | None:
        """The units of the rows that `of` gives, or else their groups of `split_by`."""
        rows = self._data.rows[dataset]
        labels = rows.groups if rows.units is None else rows.units
        return None if labels is None else spaced(labels, _ROWS)

    def covariates(self, datasets: Sequence[str]) -> dict[str, Array]:
        """Those of the rows that `of` gives, for these datasets one below the other."""
        parts = [self._data.rows[name].covariates for name in datasets]
        return {one.name: np.concatenate([spaced(part[one.name], _ROWS) for part in parts]) for one in self._regressors}

    def features(self, dataset: str) -> Matrix:
        """The useful features of the rows that `of` gives."""
        values = self._features(dataset, False)
        return values if self._useful is None else values[:, np.flatnonzero(self._useful)]

    def _coordinates(self, dataset: str, consecutive: bool = False) -> Array:
        """(rows, coordinates) for evenly spaced rows, or for the first ones."""
        values = self._projected(dataset, consecutive)
        return values if self._effects is None else values - self._design(dataset, consecutive) @ self._effects

    def _features(self, dataset: str, consecutive: bool) -> Matrix:
        return self._scaled(_some(self._thumbnails.get(dataset, self._data[dataset]), consecutive).astype(float))

    def _projection(self, dataset: str, consecutive: bool) -> Array:
        values = self._features(dataset, consecutive)
        if self._basis is not None:
            return np.asarray(values @ self._basis)
        return dense(values) if self._useful is None else dense(values)[:, self._useful] / self._scale

    def _scaled(self, values: Matrix) -> Matrix:
        if self._total is None:
            return values
        return np.log1p(sparse.diags_array(self._total / values.sum(axis=1).clip(1)) @ values)

    def _covariate_effects(self, datasets: Sequence[str]) -> Array:
        """A regression within datasets, so that their own differences stay."""
        joined = (np.hstack([self._design(name, False), self._projected(name, False)]) for name in datasets)
        moments = GroupMoments.total(GroupMoments.of(part, number, "pooled") for number, part in enumerate(joined))
        width = sum(len(one.centre) for one in self._regressors)
        gram, cross = np.hsplit(moments.scatter[:width], [width])
        return Information.of(gram, moments.counts.sum()).solve(cross)

    def _design(self, dataset: str, consecutive: bool) -> Array:
        columns = {name: _some(values, consecutive) for name, values in self._data.rows[dataset].covariates.items()}
        return design_matrix(self._regressors, coded(self._regressors, columns, len(next(iter(columns.values())))))


def _some(rows: Matrix, consecutive: bool) -> Matrix:
    return rows[:_ROWS] if consecutive else spaced(rows, _ROWS)


def _leading_directions(centred: Array) -> Array:
    """The principal axes, by a randomised range finder (Halko, Martinsson and Tropp 2011)."""
    basis = np.random.default_rng(0).standard_normal((centred.shape[1], min(_DIRECTIONS, len(centred))))
    for _ in range(3):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    return np.asarray(basis @ np.linalg.svd(centred @ basis, full_matrices=False)[2].T)


def _thumbnails(images: Images) -> Array:
    """Every image is read, so that a damaged one shows before the fit."""
    cells = [np.unique(np.linspace(0, size, _THUMBNAIL, endpoint=False).astype(int)) for size in images.shape[:2]]
    small = (np.add.reduceat(np.add.reduceat(piece.read(), cells[0], 1), cells[1], 2) for piece in images.pieces())
    channels = 3 if images.shape[2] == 1 else images.shape[2]  # grey datasets may stand beside colour ones
    return np.vstack([np.broadcast_to(t, (*t.shape[:3], channels)).reshape(len(t), -1) for t in small])
