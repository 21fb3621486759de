"""What each latent's estimate is made of: its slope along each feature, with the other features held."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import linalg

from latentmap.errors import LatentmapError
from latentmap.learning import generating
from latentmap.learning.parts import Parts
from latentmap.stats.matrices import Array, slices

_ROWS = 256
_CELLS, _CELLS_AT_ONCE = 30_000_000, 4_000_000
_STEP = 0.25  # of a feature's standard deviation


def weights(parts: Parts, regime: int | None, unbiased: bool) -> tuple[Array, Array]:
    """(coordinates, features) for one standard deviation of each of the encoder's numbers, and these deviations.

    Both are averages over simulated rows of the reference regime.
    """
    if parts.has_images:
        raise LatentmapError("weights are for the features of a table", "look at this model's loadings instead")
    measurement, prior = parts.fit.measurement, parts.fit.prior
    rows = measurement.generate(generating.reference_latents(parts, _ROWS), np.random.default_rng(0))
    spreads, width = rows.std(axis=0), rows.shape[1]

    def estimate(numbers: Array) -> Array:
        latents = measurement.invert(numbers) if unbiased else measurement.infer(numbers, prior, regime)
        return parts.in_users_units(latents)

    def of_features(function: Callable[[Array], Array], points: Array) -> Array:
        blocks = (np.eye(len(range(width)[part]), width, part.start) for part in slices(width, 256))
        return np.vstack([_slopes(function, points, block * spreads) for block in blocks])

    if not measurement.is_linear:
        return of_features(estimate, rows[: max(_CELLS // width**2, 2)]).T, spreads
    # Every estimate of a linear measurement looks at the same few directions.
    axes = linalg.orth(of_features(measurement.invert, rows[:1])).T
    return _slopes(estimate, rows[: max(_CELLS // axes.size, 2)], axes * spreads).T @ axes, spreads


def _slopes(function: Callable[[Array], Array], points: Array, directions: Array) -> Array:
    """(directions, outputs): central differences, averaged over the points."""
    found = []
    for part in slices(len(directions), max(_CELLS_AT_ONCE // points.size, 1)):
        steps = _STEP * directions[part, None]
        after, before = (function((points + sign * steps).reshape(-1, points.shape[1])) for sign in (1, -1))
        found.append((after - before).reshape(len(steps), len(points), -1).mean(axis=1) / (2 * _STEP))
    return np.vstack(found)
