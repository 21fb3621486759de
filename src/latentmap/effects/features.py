"""Each arm's change of every feature, in the features' own units. Predictions are made of these."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import sparse

from latentmap.effects.experiment import Source
from latentmap.effects.summary import FeatureChanges
from latentmap.stats.contrasts import Contrasts
from latentmap.stats.counts import totals
from latentmap.stats.covariates import design_matrix
from latentmap.stats.design import Design
from latentmap.stats.matrices import Array, Matrix, dense, evenly, sums_by
from latentmap.stats.regression import Information
from latentmap.stats.testing import VariancePrior
from latentmap.study.labels import own_features

_ROWS_FOR_A_TOTAL = 4000


def feature_changes(design: Design, source: Source, weights: Array, has_own: bool) -> FeatureChanges:
    """One pass over the rows. `weights` are the replicates', and `has_own` says whether targets are transcripts."""
    usual = evenly(source.rows[design.is_usual[design.arm_of_row]], _ROWS_FOR_A_TOTAL)
    total = float(totals(source.stream.take(usual)).mean()) if source.counts else None
    origin = 0.0 if source.counts else dense(source.stream.take(usual[:1]))[0].astype(float)
    means, squares = _moments(design, source, total, origin)

    contrasts, domain = Contrasts(design, weights), design.domain_of_arm
    levels = contrasts.levels(means) + origin
    changes = contrasts.changes(means) + (origin if design.baseline == "zero" else 0)
    baselines = (levels - changes)[np.unique(domain, return_index=True)[1]]
    residuals = contrasts.residuals(means)
    with np.errstate(invalid="ignore"):
        noise = np.einsum("ij,ij->j", residuals, residuals, dtype=float) / np.float64(contrasts.df)
    of_replicate = domain[design.arm_of_replicate]
    centres = sums_by(of_replicate, means * design.sizes[:, None])
    between = (centres**2 / np.bincount(of_replicate, design.sizes)[:, None]).sum(axis=0)
    spreads = np.sqrt((squares - between).clip(0) / design.sizes.sum())
    if source.counts:
        baselines = baselines.clip(0)
        changes = np.log1p((baselines[domain] + changes).clip(0)) - np.log1p(baselines[domain])
        slopes = 1 / (1 + levels.mean(axis=0).clip(0))
        noise, spreads, baselines = noise * slopes**2, spreads * slopes, np.log1p(baselines)
    spreads, df = np.where(spreads > 0, spreads, 1), contrasts.df
    if df:
        moderated = VariancePrior.fit(noise / spreads**2, df).moderate(noise / spreads**2, df)
        noise, df = moderated.variances * spreads**2, float(moderated.df[0])
    named = own_features({arm.condition for arm in design.arms}, source.features) if has_own else {}
    own = [(number, feature) for number, arm in enumerate(design.arms) for feature in named.get(arm.condition, ())]
    domains = tuple(dict.fromkeys(arm.domain for arm in design.arms))
    own_pairs = np.array(own, int).reshape(-1, 2)
    return FeatureChanges(changes.astype(np.float32), noise, df, spreads, domains, baselines, own_pairs)


def _moments(design: Design, source: Source, total: float | None, origin: Array | float) -> tuple[Array, Array]:
    """The replicates' means, less what covariates that vary within them do; and each feature's sum of squares."""
    order, width = np.argsort(design.replicate_of_row, kind="stable"), source.stream.width
    means, squares = np.zeros((len(design.sizes), width), np.float32), np.zeros(width)
    cross = np.zeros((design.covariate_means.shape[1], width))
    for places, values in source.stream.map(partial(_scaled, total, origin), source.rows[order]):
        present, which = np.unique(design.replicate_of_row[order[places]], return_inverse=True)
        shares = sparse.csr_array((1 / design.sizes[present][which], (which, np.arange(len(which)))))
        means[present] += dense(shares @ values)
        squares += np.asarray((values**2).sum(axis=0)).ravel()
        if design.covariate_scatter.any():
            columns = design_matrix(source.regressors, source.codes[order[places]])
            cross += (columns - design.covariate_means[present][which]).T @ values
    effects = Information.of(design.covariate_scatter, design.sizes.sum()).solve(cross)
    return means - (design.covariate_means @ effects).astype(np.float32), squares


def _scaled(total: float | None, origin: Array | float, values: Matrix) -> Matrix:
    if total is None:
        return np.asarray(dense(values) - origin)
    return sparse.diags_array(total / totals(values).clip(1)) @ values
