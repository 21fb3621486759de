"""How often the same draft comes from half of the replicates (stability selection: Meinshausen and Bühlmann 2010)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from latentmap.discovery.changes import Shifts
from latentmap.discovery.edges import Pair, estimate_edges
from latentmap.discovery.placing import Placement, Settings, place
from latentmap.progress import Advance
from latentmap.stats.matrices import Array

RESAMPLES = 20


class Stability(NamedTuple):
    """The share of the halves that place each treatment alike, and that find each edge and confounder.

    It is NaN for a treatment that has no replicates to halve.
    """

    treatments: Array
    directed: dict[Pair, float]
    bidirected: dict[Pair, float]


def resample(shifts: Shifts, settings: Settings, placement: Placement, edges: bool, advance: Advance) -> Stability:
    """Place the treatments again in each half. With `edges`, estimate those among the factors of `placement` too."""
    can_be_halved = shifts.trends @ (shifts.experiment.design.replicates > 1) > 0
    alike, directed, bidirected = np.zeros(len(placement.hits)), Counter[Pair](), Counter[Pair]()
    for number, is_kept in enumerate(_halves(shifts) if can_be_halved[shifts.treated].any() else ()):
        advance("resampling", 0.75 + 0.25 * number / RESAMPLES)
        half = shifts.among(is_kept)
        alike += _agreement(placement, place(half, settings, placement))
        if edges:
            found = estimate_edges(half, placement)
            directed.update(found.directed.keys())
            bidirected.update(found.bidirected.keys())
    shares = ({pair: times / RESAMPLES for pair, times in found.items()} for found in (directed, bidirected))
    return Stability(np.where(can_be_halved, alike / RESAMPLES, np.nan), *shares)


def _halves(shifts: Shifts) -> Iterator[Array]:
    """Half of the replicates, and then the other half. An arm that would have none keeps its own."""
    design, weights = shifts.experiment.design, shifts.experiment.contrasts.weights
    for seed in range(RESAMPLES // 2):
        folds = design.folds(2, seed)
        for is_kept in (folds == 0, folds == 1):
            yield is_kept | (np.bincount(design.arm_of_replicate, is_kept * weights) == 0)[design.arm_of_replicate]


def _agreement(whole: Placement, half: Placement) -> list[bool]:
    """Which treatments have the same factors, once each factor of the half is paired with at most one of the whole.

    Where changes keep remainders, second factors come and go, and the main one must stay among them.
    """
    shared = np.zeros((len(half.weights), len(whole.weights)))
    for in_half, in_whole in zip(half.hits, whole.hits, strict=True):
        if in_half and in_whole:
            shared[np.ix_(in_half, in_whole)] += 1 / (len(in_half) * len(in_whole))
            shared[in_half[0], in_whole[0]] += 0.5
    partner = dict(zip(*linear_sum_assignment(shared, maximize=True), strict=True))
    found = [set(map(partner.get, own)) for own in half.hits]
    return [
        usual[0] in own if usual and whole.has_remainders else own == set(usual)
        for own, usual in zip(found, whole.hits, strict=True)
    ]
