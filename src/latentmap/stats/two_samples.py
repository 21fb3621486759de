"""Whether two samples come from one distribution, and whether their supports overlap."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr
from scipy.stats import rankdata

from latentmap.stats.curved import whitened
from latentmap.stats.matrices import Array

_ROWS = 2000


class Comparison(NamedTuple):
    """`p_value` is for the hypothesis of one distribution. `confusion` is 1 − AUC: 0.5 for alike, 0 for apart."""

    p_value: float
    confusion: float


def compare(one: Array, other: Array) -> Comparison:
    """A classifier two-sample test (Friedman 2004): fitted on half the rows, and judged on the rest."""
    random = np.random.default_rng(0)
    count = min(len(one), len(other), _ROWS)
    values = np.vstack([sample[np.sort(random.permutation(len(sample))[:count])] for sample in (one, other)])
    values = values.astype(float)[:, np.ptp(values, axis=0) > 0]
    if count < 10 or not values.size:
        return Comparison(1.0, 0.5)
    low, high = np.quantile(values, [0.001, 0.999], axis=0)
    values = values.clip(low, high)
    white = whitened(values / np.where(high > low, high - low, 1))[:, : min(30, count // 5)]
    width = min(150, count // 8)
    directions = random.standard_normal((white.shape[1], width)) / np.sqrt(max(white.shape[1], 1))
    basis = np.hstack([white, white**2 / 2, np.tanh(white @ directions * 1.5 + random.standard_normal(width))])
    is_first = np.arange(2 * count) < count
    # Equal rows stay together, or their twins would give the answer away, with the wrong sign.
    fitted = random.permutation(2 * count)[np.unique(values, axis=0, return_inverse=True)[1].ravel()] % 2 == 0
    basis -= basis[fitted].mean(axis=0)
    gram = basis[fitted].T @ basis[fitted] + np.eye(basis.shape[1])
    scores = basis[~fitted] @ np.linalg.solve(gram, basis[fitted].T @ (is_first[fitted] - 0.5))
    truth = is_first[~fitted]
    firsts, others = int(truth.sum()), int((~truth).sum())
    if not firsts or not others:
        return Comparison(1.0, 0.5)
    area = (rankdata(scores)[truth].sum() - firsts * (firsts + 1) / 2) / (firsts * others)
    spread = np.sqrt((firsts + others + 1) / (12 * firsts * others))
    return Comparison(float(ndtr((0.5 - area) / spread)), float(1 - area))
