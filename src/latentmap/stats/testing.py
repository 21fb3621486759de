"""The levels and the rules of every test: moderated variances, the correction for many tests, and power."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np
from scipy import optimize, special

from latentmap.stats.matrices import Array

Outcome = Literal["passed", "failed", "inconclusive"]

FALSE_DISCOVERY_RATE = 0.05  # among the effects that are reported
FALSE_ALARMS = 0.01  # the chance that a screen in which nothing happens shows a factor, or an outlier
# For checks of a model. Both are for all the tests of one kind together, so a large study raises no more false alarms.
SIGNIFICANT = 1e-3
SUSPICIOUS = 0.02
POWER = 0.8  # with which an effect is found, if it is called detectable
NORMAL_QUANTILE = float(special.ndtri(0.975))  # the half-width of a 95% interval, in standard errors
_MOST_DF = 1e6  # stands for infinity


class Moderated(NamedTuple):
    """Variances, and the degrees of freedom of a t or F test that uses them."""

    variances: Array
    df: Array


class VariancePrior(NamedTuple):
    """How the variances of many small tests scatter: a scaled inverse chi-square, as in limma (Smyth 2004).

    >>> variances = np.random.default_rng(0).chisquare(2, 1000) / 2
    >>> moderated = VariancePrior.fit(variances, 2).moderate(variances, 2)
    >>> bool(moderated.variances.std() < 0.1 * variances.std())
    True
    """

    variance: float
    df: float

    @classmethod
    def fit(cls, variances: Array, df: Array | float) -> VariancePrior:
        """From the variances that have degrees of freedom. The prior is worth no more than they are together."""
        df = np.broadcast_to(df, variances.shape)
        is_known = (df > 1e-6) & (variances > 0)
        variances, df = variances[is_known], df[is_known]
        if len(variances) < 2:
            return cls(float(variances.sum()), float(df.sum()))
        logs = np.log(variances) - special.digamma(df / 2) + np.log(df / 2)
        excess = logs.var(ddof=1) - special.polygamma(1, df / 2).mean()
        if excess <= special.polygamma(1, min(df.sum(), _MOST_DF) / 2):
            return cls(float(np.average(variances, weights=df)), float(df.sum()))
        half = optimize.brentq(lambda half: special.polygamma(1, half) - excess, 1e-4, _MOST_DF)
        return cls(float(np.exp(logs.mean() + special.digamma(half) - np.log(half))), 2 * half)

    def moderate(self, variances: Array, df: Array | float) -> Moderated:
        """Each variance, shrunk toward the prior's. Where neither has degrees of freedom, it is NaN."""
        total = np.broadcast_to(self.df + df, variances.shape)
        sums = self.df * self.variance + df * np.nan_to_num(variances)
        return Moderated(np.divide(sums, total, out=np.full(total.shape, np.nan), where=total > 0), total)


def q_values(p_values: Array) -> Array:
    """The false discovery rate at which each test is significant (Benjamini and Hochberg 1995). NaN is no test.

    >>> q_values(np.array([0.01, np.nan, 0.04]))
    array([0.02,  nan, 0.04])
    """
    order = np.argsort(p_values, axis=None)[: np.isfinite(p_values).sum()]
    rates = p_values.flat[order] * len(order) / np.arange(1, len(order) + 1)
    found = np.full(p_values.shape, np.nan)
    found.flat[order] = np.minimum.accumulate(rates[::-1])[::-1].clip(max=1)
    return found


def detectable(rows: float, tests: int) -> float:
    """The correlation, or the shift in standard deviations, that so many rows would most likely have shown."""
    return float((special.ndtri(POWER) - special.ndtri(SUSPICIOUS / tests / 2)) / rows**0.5)


def outcome(is_large: bool, p_value: float, tests: int, has_power: bool) -> Outcome:
    """A check fails on a misfit that is significant and large enough to matter. It passes only if it had the power."""
    if is_large and p_value < SIGNIFICANT / tests:
        return "failed"
    is_suspicious = is_large and p_value < SUSPICIOUS / tests
    return "passed" if has_power and not is_suspicious else "inconclusive"
