"""Bends: a slide along one free direction, by an amount that varies with the absorbing latent.

Take a curve along which all kept ratios stay put. Each dataset keeps its marginal on the absorbing
latent's parents if, summed over that latent's values, no probability passes any point of the curve.
That is one equation for each absorbing mechanism, and Newton's method solves them at each point.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander

from latentmap.identification.concrete.flows import Cross, fading, integrated
from latentmap.identification.concrete.models import SPACING, Array
from latentmap.identification.concrete.second_models import Change, Site

_ALONG = leggauss(2)
_ROUNDS, _SETTLED = 12, 1e-13  # the change is so small that each round of an iteration gains about two digits


def bend(site: Site, random: np.random.Generator) -> Change | None:
    """None if the equations are too ill-conditioned in this model."""
    centre, radius = site.typical_point(random), float(random.uniform(0.3, 0.8))
    width = SPACING * (len(set(site.absorbed_by)) + 2) / 2  # along the absorbing coordinate, on either side
    centre[np.flatnonzero(site.absorbing)[-1]] = random.uniform(-1, 1)
    strength = radius * 10 ** random.uniform(-2, -1.3)
    slide = _Slide(site, centre, (radius, width), strength, random) if (site.moved & ~site.absorbing).any() else None
    is_set_somewhere = (site.absorbed_by < 0).any()

    def undo(values: Array) -> Array:
        if not is_set_somewhere:  # then the absorbing latent may be stretched at will
            height = (((values - centre) * site.scope / radius) ** 2).sum(axis=-1, keepdims=True)
            values = values + strength * fading(height) * (site.moved & site.absorbing)
        elif slide:
            values = slide.rearranged(values)
        return slide(values) if slide else values

    def apply(values: Array) -> Array:
        return _fixed_point(lambda guess: guess + values - undo(guess), values)

    point = centre + 0.3 * radius * site.scope / np.sqrt(site.scope.sum())
    if slide and not slide.is_solved(centre + 0.3 * radius * random.standard_normal((6, len(centre)))):
        return None
    return Change(apply, undo, point, {"shape": "bend", "centre": centre.tolist(), "radius": radius, "width": width})


class _Slide:
    """The amount is a polynomial in the absorbing coordinate: one fixed shape, and a correction for each equation."""

    def __init__(
        self, site: Site, centre: Array, extent: tuple[float, float], strength: float, random: np.random.Generator
    ) -> None:
        self.site, self.centre, (self.radius, self.width), self.strength = site, centre, extent, strength
        self.nodes, self.weights = leggauss(int(8 * self.width))
        self.coordinate = int(np.flatnonzero(site.absorbing)[-1])
        self.others = site.scope & (np.arange(len(centre)) != self.coordinate)
        # One regime stands for each mechanism. If the latent is set by force anywhere, that one comes first.
        _, self.leaders, groups = np.unique(site.absorbed_by, return_index=True, return_inverse=True)
        regimes = np.eye(len(groups))
        self.cross = Cross(
            site, regimes - regimes[self.leaders[groups]], site.moved & ~site.absorbing, centre, 0, random
        )
        self.shapes = np.eye(len(self.leaders) + 1)
        _, slopes = self._flux(centre[None], np.zeros((1, len(self.shapes))))
        self.shapes = np.linalg.svd(slopes[0] / np.linalg.norm(slopes[0], axis=1, keepdims=True)).Vh.T
        self.shapes /= np.abs(self._basis(centre[self.coordinate] + self.width * self.nodes)).max(axis=0)

    def __call__(self, values: Array) -> Array:
        amounts = self._basis(values[:, self.coordinate]) * self._coefficients(values)
        return integrated(self.cross, values, amounts.sum(axis=1, keepdims=True))

    def is_solved(self, values: Array) -> bool:
        with np.errstate(all="ignore"):
            coefficients = self._coefficients(values)
            flux, slopes = self._flux(values, coefficients)
        is_small = np.abs(coefficients).max() < 3 * self.strength
        return bool(is_small and (np.abs(flux) < 1e-11 * np.abs(slopes).max(axis=-1)).all())

    def rearranged(self, values: Array) -> Array:
        """Moves the absorbing coordinate so that after the slide it keeps its law where it is set by force."""
        step, column = 1e-3 * self.radius, self.coordinate
        either_side = np.concatenate([integrated(self.cross, values, side) for side in (step, -step)])
        coefficients, start = self._coefficients(either_side), values[:, column]

        def density(at: Array) -> Array:
            return self._densities(self._with(values, at))[..., 0]

        def improved(end: Array) -> Array:
            passed = self._flux(either_side, coefficients, np.tile(end, 2))[0][:, 0].reshape(2, -1)
            between = density(start[:, None] + (end - start)[:, None] * (_ALONG[0] + 1) / 2) @ _ALONG[1] / 2
            is_inside = np.abs(start - self.centre[column]) < self.width
            return np.asarray(start - np.where(is_inside, passed[0] - passed[1], 0) / (2 * step * between + 1e-300))

        return self._with(values, _fixed_point(improved, start)[:, None])[:, 0]

    def _coefficients(self, values: Array) -> Array:
        height = (((values - self.centre) * self.others / self.radius) ** 2).sum(axis=1)
        coefficients, near = np.zeros((len(values), len(self.shapes))), height < 1
        coefficients[:, -1] = self.strength * fading(height)
        for _ in range(_ROUNDS):
            flux, slopes = self._flux(values[near], coefficients[near])
            correction = np.linalg.solve(slopes[..., :-1], flux[..., None])[..., 0]
            coefficients[near, :-1] -= correction
            if not _SETTLED < np.abs(correction).max(initial=0) < self.radius:
                break
        return coefficients

    def _flux(self, values: Array, coefficients: Array, up_to: Array | None = None) -> tuple[Array, Array]:
        """For each mechanism, the probability that passes each point; and roughly its slopes by the coefficients."""
        lowest, highest = self.centre[self.coordinate] + np.array([-self.width, self.width])
        lengths = (np.full(len(values), highest) if up_to is None else up_to.clip(lowest, highest))[:, None] - lowest
        across, weights = lowest + lengths * (self.nodes + 1) / 2, lengths * self.weights / 2
        basis = self._basis(across)
        amounts = np.einsum("pqc,pc->pq", basis, coefficients)
        times = (amounts[..., None] * (_ALONG[0] + 1) / 2)[..., None]
        on_the_way = integrated(self.cross, self._with(values, across)[:, :, None], times)
        densities = self._densities(on_the_way).mean(axis=2) * weights[..., None]
        return np.einsum("pqg,pq->pg", densities, amounts), np.einsum("pqg,pqc->pgc", densities, basis)

    def _densities(self, values: Array) -> Array:
        return np.asarray(np.exp(self.site.log_inner(values)[..., self.leaders]))

    def _basis(self, at: Array) -> Array:
        scaled = (at - self.centre[self.coordinate]) / self.width
        return np.asarray(fading(scaled**2)[..., None] * legvander(scaled, len(self.shapes) - 1) @ self.shapes)

    def _with(self, values: Array, at: Array) -> Array:
        """(rows, places, coordinates): each row with its absorbing coordinate at each of its places."""
        points = np.repeat(values[:, None], at.shape[1], axis=1)
        points[..., self.coordinate] = at
        return points


def _fixed_point(improved: Callable[[Array], Array], guess: Array) -> Array:
    for _ in range(_ROUNDS):
        guess, last = improved(guess), guess
        if np.abs(guess - last).max(initial=0) < 100 * _SETTLED:
            break
    return guess
