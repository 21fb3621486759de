"""Linear regression: from sums of products, or from rows with a ridge that they choose themselves."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from latentmap.stats.matrices import Array

PENALTIES = np.logspace(-9, 1, 11)
_ROUNDING = 1e-9  # of the largest eigenvalue


class Information(NamedTuple):
    """What the inputs' sums of products, XᵀX, can tell.

    Attributes:
        root: root · rootᵀ is the pseudo-inverse of XᵀX, and so the coefficients' covariance for noise of variance 1.
        unknown: Its columns span the combinations of inputs that never vary. Their coefficients are left at 0.
    """

    root: Array
    unknown: Array

    @classmethod
    def of(cls, gram: Array, size: float = 0.0) -> Information:
        """`size` is that of the sums before they were centred, so that rounding errors pass for no information."""
        values, axes = np.linalg.eigh(gram)
        is_known = values > _ROUNDING * values.max(initial=size)
        return cls(axes[:, is_known] / np.sqrt(values[is_known]), axes[:, ~is_known])

    def solve(self, cross: Array) -> Array:
        """The least-squares coefficients, from XᵀY."""
        return np.asarray(self.root @ (self.root.T @ cross))


def ridge(basis: Array, targets: Array, train: Array, penalties: Array = PENALTIES) -> Array:
    """Predictions for all rows, from those where `train` is true. Each target gets its best leave-one-out penalty."""
    basis = basis - basis[train].mean(axis=0)
    mean, rows = targets[train].mean(axis=0), int(train.sum())
    variances, axes = np.linalg.eigh(basis[train].T @ basis[train] / rows)
    turned = basis @ axes
    seen, centred = turned[train], targets[train] - mean
    moments, gains = seen.T @ centred / rows, 1 / (np.maximum(variances, 0) + penalties[:, None])
    spare = np.maximum(1 - (1 + seen**2 @ gains.T) / rows, 1e-6).T
    errors = [
        (((centred - seen @ (g[:, None] * moments)) / s[:, None]) ** 2).mean(axis=0)
        for g, s in zip(gains, spare, strict=True)
    ]
    return np.asarray(turned @ (gains[np.argmin(errors, axis=0)].T * moments) + mean)
