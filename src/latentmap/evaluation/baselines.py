"""What simpler representations score on the same rows."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from latentmap.data.regression import regress, whitened
from latentmap.data.rows import Array
from latentmap.evaluation.scores import Blocks, Scores, correlations, equal_shares, score


def baselines(
    features: Array, truth: Blocks, datasets: Array, is_held_out: Array, may_depend_on: Mapping[str, Sequence[str]]
) -> dict[str, Scores]:
    """The raw features and FastICA, each matched freely; and as a ceiling, a regression that sees the truth."""
    labels, held_truth = datasets[is_held_out], {q: block[is_held_out] for q, block in truth.items()}
    targets, pooled = np.hstack(list(truth.values())), equal_shares(labels)
    borders = np.cumsum([block.shape[1] for block in truth.values()])[:-1]
    spread = features.std(axis=0)
    standard = (features - features.mean(axis=0))[:, spread > 0] / spread[spread > 0]
    candidates = {"raw features": standard, "FastICA": _fast_ica(standard, max(len(may_depend_on), targets.shape[1]))}
    if (~is_held_out).sum() >= 20:
        candidates["supervised"] = regress(standard, targets, ~is_held_out)
    found = {}
    for name, values in candidates.items():
        values = values[is_held_out]
        if values.shape[1] >= targets.shape[1]:
            strengths = np.abs(correlations(targets[is_held_out][pooled], values[pooled]))
            matched = values[:, linear_sum_assignment(strengths, maximize=True)[1]]
            found[name] = score(
                dict(zip(truth, np.hsplit(matched, borders), strict=True)), held_truth, labels, may_depend_on
            )
    return found


def _fast_ica(standard: Array, at_least: int) -> Array:
    from sklearn.decomposition import FastICA

    white = whitened(standard)[:, : max(at_least, 12)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it need not converge to serve as a baseline
        return np.asarray(FastICA(whiten=False, random_state=0).fit_transform(white))
