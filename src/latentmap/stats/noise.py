"""How replicates scatter, and whether a change of many features is more than that.

With more features than replicates, a residual that informed the whitening looks far too small in it. So each is
judged by a whitening from the others.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from latentmap.stats.contrasts import Contrasts
from latentmap.stats.matrices import Array, evenly, squared_lengths
from latentmap.stats.testing import FALSE_ALARMS, POWER, Moderated, VariancePrior
from latentmap.stats.whitening import Whitening, feature_scale

_FOLDS = 10
_MOST_CELLS, _MOST_SIDE = 4_000_000, 800  # of the residuals from which a whitening is fitted
_MOST_PROBES, _FEWEST_PAIRS = 400, 40
_PRIOR_DF = 20  # for an arm's rough scale
_OUTLYING = 4  # times the usual squared length of a residual


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise of a replicate of weight 1. The weights in `contrasts` allow for arms whose replicates scatter more.

    Attributes:
        duals: Each replicate's residual, times an inverse covariance that was estimated without it.
        squares: Each residual's squared length for one degree of freedom, before the weights were changed; or NaN.
        trace: The noise's expected squared length, once whitened. It is NaN where no arm has two replicates.
        dimensions: That length is distributed like a chi-square with so many degrees of freedom.
        scales: By how much each arm's weights were divided, and the degrees of freedom of that estimate.
    """

    contrasts: Contrasts
    whitening: Whitening
    duals: Array
    squares: Array
    trace: float
    dimensions: float
    scales: Moderated

    @classmethod
    def of(cls, contrasts: Contrasts, means: Array, *, is_white: bool = False) -> Noise:
        """From the replicates' `means`. Say `is_white` if they were whitened by rows that scatter as they do."""
        arm, free, residuals = contrasts.design.arm_of_replicate, contrasts.free, contrasts.residuals(means)
        whitening, duals, folds = Whitening.of_scale(np.ones(means.shape[1])), residuals, np.zeros(len(arm))
        if not is_white and contrasts.df:
            whitening, duals, folds = _cross_fitted(contrasts, means, residuals)
        sums, df = np.einsum("ij,ij->i", duals, residuals, dtype=float), np.bincount(arm, free)
        squares = np.divide(sums, free, out=np.full(len(free), np.nan), where=free > 0)
        if not sums @ free > 1e-9 * np.square(means[0]).sum():
            unknown = Moderated(np.ones(len(df)), np.zeros(len(df)))
            return cls(contrasts, whitening, duals, squares, np.nan, np.nan, unknown)

        trace, dimensions = float(sums.sum() / df.sum()), _dimensions(contrasts, residuals, duals, sums, folds)
        scales = _scales(squares / trace, np.bincount(arm, sums) / np.maximum(df, 1e-9) / trace, df, dimensions)
        duals /= np.sqrt(scales.variances[arm, None]).astype(duals.dtype)
        weighted = Contrasts(contrasts.design, contrasts.weights / scales.variances[arm])
        return cls(weighted, whitening, duals, squares, trace, dimensions, scales)

    @property
    def is_known(self) -> bool:
        """Whether there are replicates to tell it. Otherwise nothing can be tested."""
        return bool(np.isfinite(self.trace))

    @property
    def trace_of_square(self) -> float:
        """Of the whitened noise's covariance."""
        return self.trace**2 / self.dimensions

    def probes(self) -> Array:
        """Some of the `duals`, scaled so that the sum of their squared products with a direction is its variance."""
        free = self.contrasts.free
        chosen = evenly(np.flatnonzero(free), _MOST_PROBES)
        return np.asarray(self.duals[chosen] / np.sqrt(max(free[chosen].sum(), 1e-9)))

    def among(self, is_kept: Array) -> Noise:
        """The same noise, for changes that are estimated from these replicates alone."""
        return replace(self, contrasts=Contrasts(self.contrasts.design, self.contrasts.weights * is_kept))

    def p_values(self, changes: Array, variances: Array, df: Array) -> Array:
        """For no change at all, if the changes' noise has these `variances`, estimated with `df` degrees of freedom."""
        white = self.whitening.white(changes)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = squared_lengths(white) / (variances * self.trace)
        return np.asarray(special.fdtrc(self.dimensions, df, ratios))

    def detectable(self, variances: Array, df: Array, level: float) -> Array:
        """The whitened length of a change that a test at this `level` would most likely find."""
        needed = special.fdtri(self.dimensions, df, 1 - level) * self.dimensions
        noncentrality = special.chndtrinc(needed, self.dimensions, 1 - POWER)
        return np.asarray(np.sqrt(variances * self.trace / self.dimensions * noncentrality))

    def outliers(self) -> tuple[Array, Array]:
        """The replicates that lie far from the others of their arm; and those in a pair that lies far apart."""
        arm, free = self.contrasts.design.arm_of_replicate, self.contrasts.free
        if not self.is_known:
            return np.zeros(len(arm), bool), np.zeros(len(arm), bool)
        chance = special.chdtri(self.dimensions, FALSE_ALARMS / len(arm)) / special.chdtri(self.dimensions, 0.5)
        bar = max(_OUTLYING, chance)
        is_far = self.squares > bar * np.nanmedian(self.squares)
        is_outlier, is_pair = is_far.copy(), np.bincount(arm, free > 0)[arm] < 3
        for replicate in np.flatnonzero(is_far & ~is_pair):
            own = (arm == arm[replicate]) & (free > 0)
            left = self.squares[own] @ free[own] - self.squares[replicate]
            others = min(left / max(free[own].sum() - 1, 0.5), np.median(self.squares[own]))
            is_outlier[replicate] = self.squares[replicate] > bar * others
        return is_outlier & ~is_pair, is_far & is_pair


def _cross_fitted(contrasts: Contrasts, means: Array, residuals: Array) -> tuple[Whitening, Array, Array]:
    """The whitening from all replicates, and each residual's dual in one from the other folds, and its fold."""
    design, arm, scale = contrasts.design, contrasts.design.arm_of_replicate, feature_scale(means)
    most = _MOST_SIDE if means.shape[1] > _MOST_SIDE else _MOST_CELLS // max(means.shape[1], 200)

    def fitted(to: Contrasts, axes: int | None = None) -> Whitening:
        chosen = evenly(np.flatnonzero(to.free), most)
        evened = _evened(to.residuals(means)[chosen], arm[chosen], to.free[chosen])
        return Whitening.of_residuals(evened, to.free[chosen].sum(), scale, axes)

    # Small arms go whole, since an arm that loses one of two replicates has no residual left.
    goes_whole = (design.replicates[arm] < _FOLDS / 2) & (len(design.arms) >= _FOLDS)
    folds = np.where(goes_whole, arm, np.arange(len(arm))) % (_FOLDS if contrasts.df < 2 * _MOST_SIDE else 2)
    whole, duals = fitted(contrasts), np.zeros_like(residuals)
    for fold in np.unique(folds[contrasts.free > 0]):
        is_out = folds == fold
        duals[is_out] = fitted(Contrasts(design, contrasts.weights * ~is_out), len(whole.axes)).dual(residuals[is_out])
    return whole, duals, folds


def _evened(residuals: Array, arm: Array, free: Array) -> Array:
    """With all arms about equally noisy, so that a few noisy ones do not decide the whitening."""
    squares = residuals**2
    sums = (squares / squares.sum(axis=0).clip(1e-30)).sum(axis=1) * free.sum()
    scales = (np.bincount(arm, sums) + _PRIOR_DF) / (np.bincount(arm, free) * residuals.shape[1] + _PRIOR_DF)
    return np.asarray(residuals / np.sqrt(scales[arm, None]).astype(residuals.dtype))


def _dimensions(contrasts: Contrasts, residuals: Array, duals: Array, sums: Array, folds: Array) -> float:
    """Satterthwaite's: one over the mean squared cosine between two independent residuals.

    Real wells have more large cosines than normal ones would. Then the number that fits the largest 1% is taken.
    """
    chosen = evenly(np.flatnonzero((contrasts.free > 0) & (sums > 0)), _MOST_PROBES)
    covariance, lengths = contrasts.residual_covariance(chosen), np.sqrt(sums[chosen])
    correlations = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    cosines = duals[chosen] @ residuals[chosen].T / np.outer(lengths, lengths)
    is_apart = np.abs(correlations) < 0.9
    # A residual that informed the other's whitening has too small a cosine with it.
    is_unseen = is_apart & (folds[chosen] == folds[chosen, None])
    is_apart = is_unseen if (is_unseen & (np.abs(correlations) < 0.1)).sum() >= _FEWEST_PAIRS else is_apart
    if not is_apart.any():
        return 1.0
    excess = ((cosines - correlations) ** 2)[is_apart].sum() / ((1 - correlations**2) ** 2)[is_apart].sum()
    found, apart = 1 / max(excess, 1e-12), cosines[is_apart & (np.abs(correlations) < 0.1)]
    if len(apart) > _MOST_PROBES:
        found = min(found, special.chdtri(1, 0.01) / max(np.quantile(apart**2, 0.99), 1e-12))
    return float(np.clip(found, 1, residuals.shape[1]))


def _scales(of_replicates: Array, of_arms: Array, df: Array, dimensions: float) -> Moderated:
    """Each arm's variance, shrunk toward the others'. One that they make implausible is left as it is.

    The prior is fitted to single replicates, so it also covers wells that are noisy one by one.
    """
    prior = VariancePrior.fit(of_replicates[np.isfinite(of_replicates)], dimensions)
    prior = prior._replace(df=min(prior.df, dimensions * df.sum()))
    moderated = prior.moderate(of_arms, dimensions * df)
    is_apart = special.fdtrc(dimensions * df, prior.df, of_arms / prior.variance) < FALSE_ALARMS / len(df)
    variances = np.where(is_apart, of_arms, moderated.variances).clip(1e-6)
    return Moderated(variances, np.minimum(np.where(is_apart, dimensions * df, moderated.df), dimensions * df.sum()))
