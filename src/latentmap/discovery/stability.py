"""How often the same draft comes from half of the rows (stability selection: Meinshausen and Bühlmann 2010)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations as subsets
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from latentmap.discovery.changes import Shifts
from latentmap.discovery.edges import Pair, estimate_edges
from latentmap.discovery.embedding import Embedding
from latentmap.discovery.placing import Placement, place
from latentmap.discovery.preparing import BLOCKS
from latentmap.progress import Advance
from latentmap.stats.matrices import Array

RESAMPLES = 20


class Stability(NamedTuple):
    """The share of the halves that place each condition alike, and that find each edge and confounder."""

    conditions: Array
    directed: dict[Pair, float]
    bidirected: dict[Pair, float]


def resample(
    embedding: Embedding,
    placement: Placement,
    combinations: Mapping[int, tuple[int, ...]],
    count: int | None,
    hard: bool,
    advance: Advance,
) -> Stability:
    """Place the conditions again in each half. With `hard`, estimate the edges among the factors of `placement` too."""
    alike, directed, bidirected = np.zeros(len(placement.hits)), Counter[Pair](), Counter[Pair]()
    for number, blocks in enumerate(_halves()):
        advance("resampling", 0.75 + 0.25 * number / RESAMPLES)
        shifts = Shifts(replace(embedding, clouds=[cloud.of_blocks(blocks) for cloud in embedding.clouds]))
        alike += _agreement(placement, place(shifts, combinations, count, placement.damping))
        if hard:
            edges = estimate_edges(shifts, placement)
            directed.update(edges.directed.keys())
            bidirected.update(edges.bidirected.keys())
    shares = ({pair: times / RESAMPLES for pair, times in found.items()} for found in (directed, bidirected))
    return Stability(alike / RESAMPLES, *shares)


def _halves() -> list[Array]:
    """Sets of half of the blocks, each followed by the other half."""
    with_first = [blocks for blocks in subsets(range(BLOCKS), BLOCKS // 2) if 0 in blocks]
    chosen = np.random.default_rng(0).choice(with_first, RESAMPLES // 2, replace=False)
    return [half for blocks in chosen for half in (blocks, np.setdiff1d(np.arange(BLOCKS), blocks))]


def _agreement(whole: Placement, half: Placement) -> list[bool]:
    """Which conditions have the same factors, once each factor of the half is paired with at most one of the whole."""
    shared = np.zeros((len(half.weights), len(whole.weights)))
    for in_half, in_whole in zip(half.hits, whole.hits, strict=True):
        if len(in_half) == len(in_whole) == 1:
            shared[in_half[0], in_whole[0]] += 1
    partner = dict(zip(*linear_sum_assignment(shared, maximize=True), strict=True))
    return [set(map(partner.get, own)) == set(usual) for own, usual in zip(half.hits, whole.hits, strict=True)]
