"""Which rows responded to their condition: a mixture of the control's law and a shifted copy of it.

The idea is Mixscape's (Papalexi et al., Nature Genetics 2021). Here the control's law need not be normal.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

from latentmap.stats.matrices import Array

FEWEST_ROWS = 30
LEAST_SHIFT = 2.0  # control standard deviations; under this, two laws make one hump
_NEGLIGIBLE = 0.01  # nats a row
_WIDEST_INTERVAL = 0.4
_MOST_ROWS = 5000
_GRID = np.linspace(-8, 8, 161)
_LEAST_SHARE = 0.005
_SPREADS = (np.log(0.1), np.log(3))


@dataclass(frozen=True, eq=False)
class Mixture:
    """score ~ (1 − share) · control + share · (shift + spread · control), in standard deviations of the control.

    Attributes:
        share: Of the rows that responded, between `low` and `high` with 95% confidence.
        centre: The control's mean score, in the scores' own units. `scale` is its standard deviation.
        log_density: The control's law, at evenly spaced points.
    """

    share: float
    low: float
    high: float
    shift: float
    spread: float
    centre: float
    scale: float
    log_density: Array

    def probability(self, scores: Array) -> Array:
        """That each row responded. Past either law's centre it no longer changes, since tails say little."""
        lowest, highest = sorted([-np.sign(self.shift), self.shift])
        standard = np.clip((scores - self.centre) / self.scale, lowest, highest)
        idle, moved = _log_densities(self.log_density, standard, self.shift, self.spread)
        return np.asarray(special.expit(moved - idle + special.logit(self.share)))


def fit_mixture(control: Array, treated: Array) -> Mixture | None:
    """The mixture, or None where a weak shift of all rows cannot be told from a strong one of few.

    Args:
        control: The control rows' scores along the condition's direction.
        treated: The condition's. The direction must not have been fitted to their noise.

    >>> random = np.random.default_rng(0)
    >>> control, treated = random.normal(size=(2, 2000))
    >>> round(fit_mixture(control, treated + 3 * (np.arange(2000) < 1400)).share, 1)
    0.7
    >>> fit_mixture(control, treated + 0.5) is None
    True
    """
    if min(len(control), len(treated)) < FEWEST_ROWS or not np.ptp(control):
        return None
    centre, scale = float(control.mean()), float(control.std())
    law, scores = _smoothed((_thinned(control) - centre) / scale), (_thinned(treated) - centre) / scale

    def loss(share: float, shift: float, log_spread: float) -> float:
        idle, moved = _log_densities(law, scores, shift, np.exp(log_spread))
        return -float(np.logaddexp(np.log(max(1 - share, 1e-300)) + idle, np.log(share) + moved).sum())

    bounds = [(_LEAST_SHARE, 1), (None, None), _SPREADS]
    is_one_hump = abs(scores.var() - 1) < 0.3  # then one start is enough
    starts = [(share, scores.mean() / share, 0) for share in (0.9, 0.3)[: 1 if is_one_hump else 2]]
    fits = (optimize.minimize(lambda x: loss(*x), x, bounds=bounds, tol=1e-7) for x in starts)
    best = min(fits, key=lambda fit: fit.fun)
    # A spread of their own makes the responders' share much less sure, so they get one only if the rows insist.
    even = optimize.minimize(lambda x: loss(*x), (*best.x[:2], 0), bounds=[*bounds[:2], (0, 0)], tol=1e-7)
    if even.fun - best.fun < 2 + _NEGLIGIBLE * len(scores):
        best, bounds = even, [*bounds[:2], (0, 0)]
    share, shift, log_spread = map(float, best.x)
    if abs(shift) < LEAST_SHIFT:
        return None

    def limit(side: int) -> float:
        """Where the profile likelihood falls to the 95% level, if it is a parabola on this side."""
        other = float(np.clip(share + side * len(scores) ** -0.5, _LEAST_SHARE, 1))
        start = shift * share / other, log_spread
        fall = optimize.minimize(lambda x: loss(other, *x), start, bounds=bounds[1:], tol=1e-6).fun - best.fun
        # The control's law is itself an estimate.
        allowed = stats.chi2.ppf(0.95, 1) / 2 * (1 + (1 - share) * len(scores) / len(control))
        return float(np.clip(share + (other - share) * np.sqrt(allowed / max(fall, 1e-9)), 0, 1))

    low, high = limit(-1), limit(1)
    if high - low > _WIDEST_INTERVAL:
        return None
    return Mixture(share, low, high, shift, float(np.exp(log_spread)), centre, scale, law)


def _thinned(scores: Array) -> Array:
    return scores if len(scores) <= _MOST_ROWS else np.quantile(scores, (np.arange(_MOST_ROWS) + 0.5) / _MOST_ROWS)


def _smoothed(standard: Array) -> Array:
    """A kernel estimate that keeps the variance, with heavy tails for the rows that no control row was like."""
    width = min(1.5 * len(standard) ** -0.2, 0.9)
    kernels = stats.norm.pdf(_GRID[:, None], standard * np.sqrt(1 - width**2), width).mean(axis=1)
    return np.asarray(np.log(kernels + (stats.t.pdf(_GRID, 3) - kernels) * 3 / len(standard)))


def _log_densities(law: Array, scores: Array, shift: float, spread: float) -> tuple[Array, Array]:
    def at(values: Array) -> Array:
        return np.asarray(np.interp(values, _GRID, law) - 4 * np.log(np.maximum(np.abs(values) / _GRID[-1], 1)))

    return at(scores), at((scores - shift) / spread) - np.log(spread)
