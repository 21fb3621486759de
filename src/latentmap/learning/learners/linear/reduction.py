"""From many features to the few directions in which they carry more than noise, in one pass over the rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy import linalg

from latentmap.learning.measurement.protocol import require_directions
from latentmap.learning.priors.moments import Moments
from latentmap.learning.training.rows import SampleSize, TrainingRows
from latentmap.stats.factor_analysis import factor_analysis, noise_edge
from latentmap.stats.matrices import Array

_MOST_FEATURES = 2500  # their covariance must fit in memory, and be decomposed in seconds
_FEW_FEATURES = 100
_FEW_FOR_A_FACTOR, _FEW_BESIDES = 4, 8  # features; with no more than these, factor analysis misjudges their noise
_SAMPLE = SampleSize(cells=4_000_000, fewest=1000, most=20_000)
_COVARIANCE_CELLS = 100_000_000
_MOMENT_CELLS = 30_000_000  # regimes times directions squared
_ROWS_A_SLOPE = 20
_OUTLIERS = 0.001  # of the rows at each end, which have no say in a feature's scale
_WILDEST = 25  # standard deviations; a glitch beyond this must not decide a covariance
_RAREST = 0.01  # of the rows; among many features, one that is constant in all the others is passed over
_DEPENDENT = 1e-10  # of a feature's variance, where other features explain all the rest


@dataclass(frozen=True, eq=False)
class Scaling:
    """Brings the features in `used` to a mean of about 0 and a spread of about 1."""

    centre: Array
    spread: Array
    used: Array

    def __call__(self, numbers: Array) -> Array:
        standard = (numbers if len(self.used) == len(self.centre) else numbers[:, self.used]) - self.centre[self.used]
        standard /= self.spread[self.used]
        return np.asarray(standard.clip(-_WILDEST, _WILDEST, out=standard))


@dataclass(frozen=True, eq=False)
class Reduction:
    """scores = scaling(numbers) · projection, and scaling(numbers) ≈ scores · basis.

    Attributes:
        noise: The variance of each scaled feature's own noise. In the scores it is standard normal.
        factors: How many directions stand out of the noise. The scores begin with these, strongest first.
        is_whole: Whether all directions were kept, since the features are few.
    """

    scaling: Scaling
    projection: Array
    basis: Array
    noise: Array
    factors: int
    is_whole: bool

    def scores(self, numbers: Array) -> Array:
        return np.asarray(self.scaling(numbers) @ self.projection)


def reduce(rows: TrainingRows, least: int) -> Reduction:
    """`least` is the number of the study's coordinates."""
    scaling = _scaling(rows, least)
    require_directions(len(scaling.used), least)
    scaled, most_rows = rows.through(lambda numbers, _: scaling(numbers)), _COVARIANCE_CELLS // len(scaling.used)
    moments = scaled.moments("pooled", most_rows)
    count, covariance = int(moments.counts.sum()), moments.merged().pooled_covariance()
    means = (moments if count == rows.counts.sum() else scaled.moments()).means
    kept = _independent(covariance) if count > 2 * len(covariance) else np.flatnonzero(covariance.diagonal() > 0)
    require_directions(len(kept), least)
    scaling = Scaling(scaling.centre, scaling.spread, scaling.used[kept])
    most = max(int(np.sqrt(_MOMENT_CELLS / len(rows.counts))) - 2 * least, 2 * least)
    loadings, noise = factor_analysis(covariance[np.ix_(kept, kept)], count, least=least, most=most)
    scale, factors = np.sqrt(noise), loadings.shape[1]
    few = min(_FEW_FEATURES, _FEW_FOR_A_FACTOR * factors + _FEW_BESIDES)
    is_whole = len(kept) <= few or len(kept) == factors
    axes = np.linalg.qr(loadings / scale[:, None], mode="complete" if is_whole else "reduced").Q
    if not is_whole:
        axes = np.hstack([axes, _moved_beside(axes, means[:, kept] / scale, rows.counts)[:, : 2 * least]])
    return Reduction(scaling, axes / scale[:, None], axes.T * scale, noise, factors, is_whole)


def moments_of(rows: TrainingRows) -> Moments:
    """The weights are the regimes' shares."""
    found, counts = rows.moments("each"), rows.counts
    return Moments(*map(torch.from_numpy, (counts / counts.sum(), found.means, found.scatter / counts[:, None, None])))


def feature_basis(rows: TrainingRows, reduction: Reduction) -> tuple[Array, Array, Array]:
    """For all features, in their own units: numbers ≈ offset + scores · basis, and the spread that this leaves.

    The features that the scores do not use are regressed on them.
    """
    scaling = reduction.scaling
    offset, left = scaling.centre.copy(), np.zeros(rows.width)
    basis = np.zeros((len(reduction.basis), rows.width))
    basis[:, scaling.used] = reduction.basis * scaling.spread[scaling.used]
    if not len(others := np.setdiff1d(np.arange(rows.width), scaling.used)):
        return offset, basis, left
    most = max(_COVARIANCE_CELLS // rows.width, _ROWS_A_SLOPE * len(basis))
    fitted = rows.regression(lambda piece: reduction.scores(piece.numbers), within=False, most=most)
    offset[others], basis[:, others], left[others] = (values[..., others] for values in fitted)
    return offset, basis, left


def _scaling(rows: TrainingRows, least: int) -> Scaling:
    """It uses the features that vary; of too many, those whose means differ most between the regimes."""
    sample = np.asarray(rows.sample(_SAMPLE.rows(rows.width)).numbers, dtype=float)
    low, middle, high = np.quantile(sample, [_OUTLIERS, 0.5, 1 - _OUTLIERS], axis=0, method="nearest")
    usual = np.where(high > low, sample.clip(low, high), sample)
    is_varied = np.ptp(sample, axis=0) > 0
    centre, spread = np.where(is_varied, usual.mean(axis=0), middle), np.where(is_varied, usual.std(axis=0), 1)
    is_common = (sample != middle).mean(axis=0) > _RAREST
    scaling = Scaling(centre, spread, np.flatnonzero(is_common if is_common.sum() > _FEW_FEATURES else is_varied))
    most = max(_MOST_FEATURES, 2 * least)
    if len(scaling.used) <= most:
        return scaling
    means = rows.through(lambda numbers, _: scaling(numbers)).moments().means
    movement = rows.counts @ (means - rows.counts @ means / rows.counts.sum()) ** 2
    return Scaling(centre, spread, np.sort(scaling.used[np.argsort(-movement, kind="stable")[:most]]))


def _independent(covariance: Array) -> Array:
    """The features that are no sums of others. A copy would pass for a factor that is measured without noise."""
    _, order, rank, _ = linalg.lapack.dpstrf(covariance, tol=_DEPENDENT)
    return np.sort(order[:rank] - 1)


def _moved_beside(axes: Array, means: Array, counts: Array) -> Array:
    """Further directions in which the regimes' means differ by more than their noise, strongest first.

    A weak program hides in the pooled covariance, and still shows in the mean of many rows.
    """
    differences = (means - counts @ means / counts.sum()) * np.sqrt(counts)[:, None]
    _, strengths, directions = np.linalg.svd(differences - differences @ axes @ axes.T, full_matrices=False)
    room = len(axes) - axes.shape[1]
    return np.asarray(directions[strengths**2 > len(counts) * noise_edge(len(counts), room)][:room].T)
