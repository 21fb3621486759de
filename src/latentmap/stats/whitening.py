"""Coordinates in which the noise is about the same in all directions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from latentmap.stats.factor_analysis import factor_analysis
from latentmap.stats.matrices import Array
from latentmap.stats.testing import VariancePrior

FEW_FEATURES = 40  # up to here, every direction is an axis
FEWEST_DF = 15  # of residuals from which axes are estimated
_MOST_AXES = 150
_QUIETEST = 1e-6  # of a feature's variance; noiseless data must not magnify their rounding errors
_RIDGE = 0.5  # added to the eigenvalues of the correlation matrix where the features far outnumber the residuals


@dataclass(frozen=True, eq=False)
class Whitening:
    """A covariance: features of this `scale`, with these `variances` along the `axes`, and `floor` along all others.

    >>> whitening = Whitening(np.ones(2), np.array([[0.6, 0.8]]), np.array([25.0]))
    >>> whitening.white(np.array([3.0, 4.0]))
    array([0.6, 0.8])
    """

    scale: Array
    axes: Array
    variances: Array
    floor: float = 1.0

    @classmethod
    def of_scale(cls, scale: Array) -> Whitening:
        """For uncorrelated features."""
        return cls(scale, np.zeros((0, len(scale))), np.zeros(0))

    @classmethod
    def of_covariance(cls, covariance: Array, df: int, scale: Array) -> Whitening:
        """From many rows: each feature is scaled by its own noise, and the axes are those of a factor analysis.

        `scale` is the features' spread over all rows, which serves for those that hardly vary in `covariance`.
        """
        spread = np.sqrt(np.maximum(covariance.diagonal(), _QUIETEST * scale**2))
        correlations = covariance / np.outer(spread, spread)
        np.fill_diagonal(correlations, 1)
        factors = factor_analysis(correlations, df, least=1, most=_MOST_AXES)
        noise = np.sqrt(np.maximum(factors.noise, _QUIETEST))
        is_narrow = len(noise) <= min(FEW_FEATURES, df / 4)
        span = np.eye(len(noise)) if is_narrow else linalg.orth(factors.loadings / noise[:, None])
        variances, turn = linalg.eigh(span.T @ (correlations / np.outer(noise, noise)) @ span)
        is_varying = variances > _QUIETEST**0.5
        return cls(spread * noise, (span @ turn).T[is_varying][::-1], variances[is_varying][::-1])

    @classmethod
    def of_residuals(cls, residuals: Array, df: float, scale: Array, axes_wanted: int | None = None) -> Whitening:
        """From rows that may be fewer than the features. Eigenvalues that chance explains are levelled.

        `scale` serves for the features that never vary. `axes_wanted` makes it a like model to one from other rows.
        """
        size, squares = residuals.shape[1], np.einsum("ij,ij->j", residuals, residuals, dtype=float) / max(df, 1e-9)
        is_varying = squares > _QUIETEST**2 * scale**2
        if df < 0.5 or not is_varying.any():
            return cls.of_scale(scale)
        moderated = VariancePrior.fit(squares[is_varying] / scale[is_varying] ** 2, df).moderate(squares / scale**2, df)
        scale = scale * np.where(is_varying, np.sqrt(moderated.variances), 1)
        standard = residuals / scale / np.sqrt(df)
        is_wide = len(standard) < size
        values, vectors = np.linalg.eigh(standard @ standard.T if is_wide else standard.T @ standard)
        values, vectors = values[::-1].clip(0), vectors[:, ::-1]
        floors = np.cumsum(values[::-1])[::-1] / (size - np.arange(len(values)))
        most = (min(size, int((values > _QUIETEST).sum()) + 1, len(values), round(df)) - 1) * (df >= FEWEST_DF)
        taken = np.arange(most)  # each axis uses up a feature and a degree of freedom
        is_above_chance = values[:most] > floors[:most] * (1 + np.sqrt((size - taken) / (df - taken))) ** 2
        kept = int(np.argmin(np.r_[is_above_chance, False])) if axes_wanted is None else min(axes_wanted, most)
        axes = vectors[:, :kept].T @ standard / np.sqrt(values[:kept, None]) if is_wide else vectors[:, :kept].T
        ridge = _RIDGE * (size / (size + df)) ** 2
        return cls(scale, axes, values[:kept] + ridge, float(floors[kept] + ridge))

    def white(self, changes: Array) -> Array:
        """The coordinates. Each still belongs to its feature as far as it can."""
        return self._power(changes / self.scale.astype(changes.dtype), -0.5)

    def dual(self, changes: Array) -> Array:
        """Times the inverse covariance: `dual(a) @ b` is the inner product of `white(a)` and `white(b)`."""
        scale = self.scale.astype(changes.dtype)
        return np.asarray(self._power(changes / scale, -1) / scale)

    def coloured(self, white: Array) -> Array:
        """The changes whose coordinates these are."""
        return np.asarray(self._power(white, 0.5) * self.scale.astype(white.dtype))

    def weights(self, of_white: Array) -> Array:
        """The weights on the features that give the same scores as these give on the coordinates."""
        return np.asarray(self._power(of_white, -0.5) / self.scale)

    def without(self, white: Array, features: list[int]) -> Array:
        """The coordinates of a change, once these features are set to what the others let one expect."""
        picked = np.zeros((len(features), len(white)))
        picked[np.arange(len(features)), features] = 1
        basis = linalg.orth(self.white(picked).T)
        return np.asarray(white - basis @ (white @ basis))

    def _power(self, standard: Array, power: float) -> Array:
        axes, gains = (x.astype(standard.dtype) for x in (self.axes, self.variances**power - self.floor**power))
        result = standard * self.floor**power
        return np.asarray(result + (standard @ axes.T * gains) @ axes if len(axes) else result)


def feature_scale(values: Array) -> Array:
    """Each column's standard deviation, or 1 for one that is constant."""
    spread = values.std(axis=0, dtype=float)
    return np.where(spread > 1e-12 * np.abs(values).max(axis=0), spread, 1.0)
