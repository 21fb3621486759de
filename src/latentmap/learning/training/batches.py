"""Batches of rows. Every process draws the same batch, and reads only its own share of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from latentmap.learning.training.cluster import Cluster
from latentmap.stats.matrices import Array

_MOST_GROUPS = 64  # regimes in a batch
_MOST_IN_COMMON, _ROWS_A_COORDINATE = 24, 10  # regimes in the common sample, and the fewest rows of each
_FEWEST_IN_A_SWEEP = 50  # rows of a regime
_SLICE = 4096


class Batch(NamedTuple):
    """`x` is (groups, rows, coordinates). Over all processes, the (groups, rows) `weights` sum to 1."""

    x: Tensor
    regimes: Tensor
    weights: Tensor


class Sampler:
    """`values` may be a memory map. `members` holds the row numbers of each regime."""

    def __init__(self, values: Array, members: Sequence[Array], cluster: Cluster) -> None:
        self.values, self.cluster = values, cluster
        self.counts = np.array([len(rows) for rows in members])
        self._rows, self._starts = np.concatenate(members), np.cumsum(self.counts) - self.counts
        # Small datasets carry most of the evidence on what changes, so they count for more than their rows.
        self.shares = np.sqrt(self.counts) / np.sqrt(self.counts).sum()

    def __len__(self) -> int:
        return len(self._rows)

    def draw(self, random: np.random.Generator, size: int) -> Batch:
        regimes, shares = np.flatnonzero(self.counts), self.shares[self.counts > 0]
        if len(regimes) > _MOST_GROUPS:
            regimes, shares = (random.choice(regimes, _MOST_GROUPS, p=shares), np.full(_MOST_GROUPS, 1 / _MOST_GROUPS))
        each = max(min(size, len(self)) // len(regimes), self.cluster.size)
        places = (random.random((len(regimes), each)) * self.counts[regimes, None]).astype(int)
        own = places[:, self.cluster.rank :: self.cluster.size] + self._starts[regimes, None]
        return self._batch(own, regimes, np.repeat(shares[:, None] / each, own.shape[1], axis=1))

    def common_sample(self, random: np.random.Generator, size: int) -> Tensor:
        """(regimes, rows, coordinates), from the largest regimes: the same in every process, and on the CPU."""
        regimes = np.argsort(-self.counts, kind="stable")[:_MOST_IN_COMMON]
        each = max(min(size, len(self)) // len(regimes), _ROWS_A_COORDINATE * self.values.shape[1])
        regimes = regimes[self.counts[regimes] >= min(each // 2, self.counts.max())]
        places = [np.resize(random.permutation(self.counts[regime]), each) + self._starts[regime] for regime in regimes]
        return torch.from_numpy(np.asarray(self.values[self._rows[np.array(places)]]))

    def sweep(self, most: int = 100_000) -> Iterator[Batch]:
        """Each row once, as a group of its own; of larger regimes, evenly spaced rows."""
        taken = np.minimum(self.counts, max(most // len(self.counts), _FEWEST_IN_A_SWEEP))
        regimes = np.repeat(np.arange(len(taken)), taken)
        order = np.arange(len(regimes)) - (np.cumsum(taken) - taken)[regimes]
        places = self._starts[regimes] + order * self.counts[regimes] // taken[regimes]
        own = np.arange(self.cluster.rank, len(places), self.cluster.size)
        for start in range(0, len(own), _SLICE):
            part = own[start : start + _SLICE]
            yield self._batch(
                places[part, None], regimes[part], (self.shares[regimes[part]] / taken[regimes[part]])[:, None]
            )

    def _batch(self, places: Array, regimes: Array, weights: Array) -> Batch:
        arrays = (np.asarray(self.values[self._rows[places]]), regimes, weights.astype(np.float32))
        return Batch(*(torch.from_numpy(array).to(self.cluster.device) for array in arrays))
