"""Swirls and loops: flows that keep the product of a window's inner factors in every dataset.

The cross product N of the gradients of n − 1 functions has no divergence, and keeps each of them
constant (Nambu 1973). Take the log density ratios among them. Then N / p keeps the density p of one
dataset and all ratios, also when it is scaled by anything that N keeps constant.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from latentmap.identification.concrete.models import Array
from latentmap.identification.concrete.second_models import Change, Site

Field = Callable[[Array], Array]

_STEPS = 16
_REACH = 0.05  # the longest way that a point goes, as a share of the radius
_SAMPLES = 200
_LEAST_RADIUS = 2e-4  # below it, rounding would hide whether the densities agree


class Cross:
    """The cross product, on the `moving` coordinates, of the gradients of these contrasts and of random planes.

    `spare` more gradients are left for the caller to give. `exists` is False if there is no room for them.
    """

    def __init__(
        self, site: Site, contrasts: Array, moving: Array, centre: Array, spare: int, random: np.random.Generator
    ) -> None:
        self.site, self.moving = site, moving
        left, singular, right = np.linalg.svd(contrasts @ site.scores(centre)[:, moving])
        rank = int((singular > 1e-9).sum())
        free = len(right) - rank
        self.exists, self.weakest = free > spare, float(singular[:rank].min(initial=1))
        self._blend = left[:, :rank].T / singular[:rank, None] @ contrasts
        self.planes = np.linalg.qr(random.standard_normal((free, free))).Q[1 + spare :] @ right[rank:]

    def __call__(self, values: Array, *further: Array) -> Array:
        planes = np.broadcast_to(self.planes, (*values.shape[:-1], *self.planes.shape))
        ratios = [self._blend @ self.site.scores(values)[..., self.moving]] if len(self._blend) else []
        held = np.concatenate([*ratios, planes, *(row[..., None, self.moving] for row in further)], axis=-2)
        # The product lies along the one normal of these rows, and is as long as the signed volume that they span.
        normal = np.linalg.qr(held.mT, mode="complete").Q[..., -1]
        volume = np.linalg.det(np.concatenate([normal[..., None, :], held], axis=-2))
        product = np.zeros(values.shape)
        product[..., self.moving] = volume[..., None] * normal
        return product


def integrated(velocity: Field, values: Array, time: Array | float, steps: int = 1) -> Array:
    """By the classical Runge-Kutta method."""
    step = time / steps
    for _ in range(steps):
        slopes = [velocity(values)]
        for share in (0.5, 0.5, 1):
            slopes.append(velocity(values + share * step * slopes[-1]))
        values = values + step * (slopes[0] + 2 * slopes[1] + 2 * slopes[2] + slopes[3]) / 6
    return values


def fading(height: Array) -> Array:
    """1 at height 0, and smoothly 0 from height 1 on."""
    return np.asarray(np.maximum(1 - height, 0) ** 5)


def flow(site: Site, random: np.random.Generator) -> Change | None:
    """A swirl where the model leaves two directions free, and otherwise a loop. None if this draw has no peak."""
    count, centre = len(site.datasets), site.typical_point(random)
    contrasts = np.eye(count) - np.eye(count)[0]
    cross = Cross(site, contrasts, site.moved, centre, 1, random)
    if not cross.exists:
        return _loop(site, contrasts, centre, random)
    radius = 0.3 * min(1.0, cross.weakest / max(1.0, np.abs(_curvatures(site, centre)).max()))

    def direction(values: Array) -> Array:
        offset = (values - centre) * site.scope / radius
        return np.asarray(fading((offset**2).sum(axis=-1, keepdims=True)) * cross(values, offset))

    return _along(site, direction, centre, radius, {"shape": "swirl", "planes": cross.planes.tolist()}, random)


def _loop(site: Site, contrasts: Array, start: Array, random: np.random.Generator) -> Change | None:
    """Near a peak of one contrast, its level sets are closed, and hold the curves on which all ratios stay put."""
    moving, held = site.moved, site.scope & ~site.moved
    weights = random.standard_normal(len(contrasts)) @ contrasts
    peak = _peak(site, weights, start)
    curvature = np.einsum("k,ikj->ij", weights, _curvatures(site, peak))[moving]
    flattest, sharpest = np.linalg.eigvalsh(-curvature[:, moving])[[0, -1]]
    if flattest < 0.002 * abs(sharpest) or np.abs(weights @ site.scores(peak)[:, moving]).max() > 1e-4:
        return None
    outer = 0.05 * np.sqrt(flattest / sharpest)  # the contrast is nearly quadratic up to here
    drop, leeway = flattest * outer**2 / 8, outer * flattest / (4 * np.abs(curvature).max())

    def height(values: Array) -> Array:
        below_peak = (site.log_inner(np.where(moving, peak, values)) - site.log_inner(values)) @ weights
        return np.asarray(below_peak / drop + (((values - peak) * held / leeway) ** 2).sum(axis=-1))

    rim = _on_sphere(random, moving) * outer + _on_sphere(random, held) * leeway * random.random((_SAMPLES, 1))
    cross = Cross(site, contrasts, moving, peak + rim[0] / 10, 0, random)
    if height(peak + rim).min() < 1.5:  # other peaks' surroundings must be cut off at the rim without a jump
        return None

    def direction(values: Array) -> Array:
        is_near = np.linalg.norm((values - peak) * moving, axis=-1) < outer
        return np.asarray(np.where(is_near, fading(height(values)), 0)[..., None] * cross(values))

    radius = min(leeway, np.sqrt(2 * drop / sharpest))
    if radius < _LEAST_RADIUS:
        return None
    return _along(site, direction, peak, radius, {"shape": "loop", "contrast": weights.tolist()}, random)


def _along(
    site: Site, direction: Field, centre: Array, radius: float, details: dict[str, object], random: np.random.Generator
) -> Change:
    at_centre = site.log_inner(centre)[0]

    def velocity(values: Array) -> Array:
        fall = np.minimum(at_centre - site.log_inner(values)[..., :1], 30)  # far away, where nothing moves anyway
        return np.asarray(direction(values) * np.exp(fall))

    points = centre + _on_sphere(random, site.scope) * radius * 0.4
    speeds = np.linalg.norm(velocity(points), axis=-1)
    time = _REACH * radius / max(speeds.max(), 1e-12)
    forth, back = (partial(integrated, velocity, time=sign * time, steps=_STEPS) for sign in (1, -1))
    return Change(forth, back, points[speeds.argmax()], details | {"centre": centre.tolist(), "radius": float(radius)})


def _peak(site: Site, weights: Array, start: Array) -> Array:
    """Where a climb on the moving coordinates ends."""
    from scipy.optimize import minimize

    def placed(moved: Array) -> Array:
        point = start.copy()
        point[site.moved] = moved
        return point

    def depth(moved: Array) -> tuple[float, Array]:
        point = placed(moved)
        return float(-weights @ site.log_inner(point)), -weights @ site.scores(point)[:, site.moved]

    bounds = [(value - 5, value + 5) for value in start[site.moved]]
    return placed(minimize(depth, start[site.moved], jac=True, bounds=bounds, tol=1e-14).x)


def _curvatures(site: Site, point: Array) -> Array:
    """The second derivatives of the inner log factors, as (coordinates, regimes, coordinates)."""
    steps = 1e-5 * np.eye(len(point))
    return np.asarray((site.scores(point + steps) - site.scores(point - steps)) / 2e-5)


def _on_sphere(random: np.random.Generator, coordinates: Array) -> Array:
    points = random.standard_normal((_SAMPLES, len(coordinates))) * coordinates
    return np.asarray(points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-300))
