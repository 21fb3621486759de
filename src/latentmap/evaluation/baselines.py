"""What simpler representations score on the same rows."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from latentmap.evaluation.blocks import Blocks
from latentmap.evaluation.scores import Scores, correlations, equal_shares, scores_of
from latentmap.stats.curved import linear_fit, regress, standardised, whitened
from latentmap.stats.matrices import Array

_FEWEST_SOURCES, _FEWEST_COMPONENTS = 12, 60
_FEWEST_FITTED = 20  # rows
_ROWS_A_TERM = 10
_REGRESSED_ROWS = 3600  # for the leak, which need be less precise than the model's own
_ROUNDING = 1e-5  # of the largest component's spread; a regression would magnify what lies below into wild errors
_UNMIXED_ROWS = 5000


def baselines(
    features: Array, truth: Blocks, datasets: Array, is_held_out: Array, may_depend_on: Mapping[str, Sequence[str]]
) -> dict[str, Scores]:
    """The raw features and FastICA, each matched freely; and as a ceiling, a regression that sees the truth."""
    labels, held_truth = datasets[is_held_out], {q: block[is_held_out] for q, block in truth.items()}
    targets, pooled = np.hstack(list(truth.values())), equal_shares(labels)
    borders = np.cumsum([block.shape[1] for block in truth.values()])[:-1]
    standard = standardised(features[:, np.ptp(features, axis=0) > 0])
    sources = max(len(may_depend_on), targets.shape[1], _FEWEST_SOURCES)
    components = _principal_components(standard, max(_FEWEST_COMPONENTS, 2 * sources))
    candidates = {"raw features": standard, "FastICA": _fast_ica(components, sources)}
    found = {}

    def scored(values: Array, within: Array) -> Scores:
        learned, inside = (dict(zip(truth, np.hsplit(v[is_held_out], borders), strict=True)) for v in (values, within))
        return scores_of(learned, held_truth, labels, may_depend_on, (), inside, _REGRESSED_ROWS)

    for name, values in candidates.items():
        if values.shape[1] >= targets.shape[1]:
            strengths = np.abs(correlations(targets[is_held_out][pooled], values[is_held_out][pooled]))
            matched = values[:, linear_sum_assignment(strengths, maximize=True)[1]]
            found[name] = scored(matched, matched)
    if (~is_held_out).sum() >= _FEWEST_FITTED:
        # A curve is needed along each latent's own direction, which no single component need follow.
        straight = linear_fit(components, targets, ~is_held_out)
        overall = regress(np.hstack([components, straight]), targets, ~is_held_out)
        found["supervised"] = scored(overall, _refitted_within(components, overall, targets, datasets, ~is_held_out))
    return found


def _refitted_within(components: Array, overall: Array, targets: Array, datasets: Array, train: Array) -> Array:
    """A model is told the dataset for its score within that dataset, so the ceiling is told too."""
    within = overall.copy()
    names, counts = np.unique(datasets[train], return_counts=True)
    for name in names[counts >= _ROWS_A_TERM * (components.shape[1] + overall.shape[1])]:
        rows = datasets == name
        within[rows] = linear_fit(np.hstack([components[rows], overall[rows]]), targets[rows], train[rows])
    return within


def _principal_components(standard: Array, most: int) -> Array:
    """The features themselves, unless they are more than `most`."""
    from sklearn.decomposition import PCA

    most = min(most, len(standard))
    if standard.shape[1] <= most:
        return standard
    components = PCA(most, random_state=0).fit_transform(standard)
    spreads = components.std(axis=0)
    return np.asarray(components[:, spreads > _ROUNDING * spreads.max()])


def _fast_ica(values: Array, sources: int) -> Array:
    from sklearn.decomposition import FastICA

    white = whitened(values)[:, :sources]
    some = white[:: len(white) // _UNMIXED_ROWS + 1]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it need not converge to serve as a baseline
        return np.asarray(FastICA(whiten=False, max_iter=100, random_state=0).fit(some).transform(white))
