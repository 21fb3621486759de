"""Dose curves: effect = top · dose^slope / (dose^slope + half^slope), Hill's equation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from latentmap.stats.matrices import Array

FEWEST_DOSES = 3
_SLOPES = np.geomspace(0.5, 4, 13)
_BEYOND = np.log(100)  # how far outside the measured doses a half-effect dose is sought


class Curve(NamedTuple):
    """`half` is the dose with half of the `top` effect. Its 95% limits are NaN unless the doses reach round them."""

    top: float
    half: float
    slope: float
    low: float = np.nan
    high: float = np.nan

    def at(self, doses: Array | float) -> Array:
        return np.asarray(self.top / (1 + (self.half / np.maximum(doses, 1e-300)) ** self.slope))


def fit_curve(doses: Array, effects: Array, covariance: Array, df: float) -> Curve:
    """By least squares on a grid, with the profile's limits. Where the curve fits poorly, they widen by as much.

    Args:
        doses: Positive and rising.
        effects: At each.
        covariance: Of the effects, with `df` degrees of freedom. With NaN there are no limits.

    >>> doses = np.array([0.1, 1, 10, 100])
    >>> curve = fit_curve(doses, 4 * doses / (doses + 3), 0.01 * np.eye(4), 20)
    >>> round(curve.top), round(curve.half), curve.low < 3 < curve.high
    (4, 3, True)
    """
    is_known, logs = bool(np.isfinite(covariance).all() and covariance.any()), np.log(doses)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)) if is_known else np.eye(len(doses))
    halves = np.linspace(logs[0] - _BEYOND, logs[-1] + _BEYOND, 400)
    slopes = _SLOPES if len(doses) >= FEWEST_DOSES else np.ones(1)
    shapes, white = special.expit(slopes[:, None] * (logs - halves[:, None, None])) @ whitening.T, whitening @ effects
    tops = shapes @ white / (shapes**2).sum(axis=2)
    misfits = white @ white - tops * (shapes @ white)
    # Of curves that fit alike, the one with the usual slope is taken.
    preference = 1e-6 * (white @ white) * np.log(slopes) ** 2
    best = np.unravel_index(np.argmin(misfits + preference), misfits.shape)
    curve = Curve(float(tops[best]), float(np.exp(halves[best[0]])), float(slopes[best[1]]))
    if not is_known or len(doses) < FEWEST_DOSES:
        return curve
    excess = max(misfits[best] / max(len(doses) - 2, 1), 1)
    plausible = halves[misfits.min(axis=1) <= misfits[best] + excess * special.fdtri(1, df, 0.95)]
    step = halves[1] - halves[0]
    if not logs[0] <= halves[best[0]] <= logs[-1] or plausible[0] == halves[0] or plausible[-1] == halves[-1]:
        return curve
    return curve._replace(low=float(np.exp(plausible[0] - step / 2)), high=float(np.exp(plausible[-1] + step / 2)))
