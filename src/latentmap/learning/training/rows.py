"""The rows of a fit, as every process sees them. Rows are numbered in the order of the datasets."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from latentmap.data.splitting import HELD_OUT, TRAINING, VALIDATION
from latentmap.data.streaming import Stream
from latentmap.learning.training.batches import Sampler
from latentmap.learning.training.scratch import Scratch
from latentmap.stats.matrices import Array, Matrix, dense, slices
from latentmap.stats.moments import GroupMoments, Products
from latentmap.stats.regression import Information

_CELLS_AT_ONCE = 4_000_000
_ROWS_AT_ONCE = 2048
_ROWS_FOR_FULL_EFFORT = 10_000


class Piece(NamedTuple):
    """Some rows: their numbers, their covariates' codes and their regimes."""

    numbers: Array
    covariates: Array
    regimes: Array


class Regression(NamedTuple):
    """numbers ≈ intercepts + inputs · slopes, which leaves each number a standard deviation of `residual`."""

    intercepts: Array
    slopes: Array
    residual: Array


class SampleSize(NamedTuple):
    """As many rows as hold this many `cells`, within these bounds."""

    cells: int
    fewest: int
    most: int

    def rows(self, width: int) -> int:
        return min(max(self.cells // width, self.fewest), self.most)


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The rows stay as they were read, sparse or mapped. Only a piece at a time becomes dense numbers.

    Attributes:
        matrices: One below the other, they are the rows.
        covariates: Each row's codes.
        regimes: Each row's regime.
        parts: Whether each row trains, validates or is held out.
        ranks: Each row's place in an order that is random and ignores that of the files.
        numbers_of: From a piece of a matrix, with its covariates, to numbers.
    """

    matrices: Sequence[Matrix]
    covariates: Array
    regimes: Array
    parts: Array
    ranks: Array
    scratch: Scratch
    numbers_of: Callable[[Matrix, Array], Array] = lambda features, _: dense(features)

    @cached_property
    def counts(self) -> Array:
        """The number of training rows in each regime."""
        return np.array([len(rows) for rows in self._members(TRAINING)])

    @cached_property
    def width(self) -> int:
        return int(self[np.arange(1)].shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        """With this and indexing, the rows serve as a matrix of their numbers."""
        return len(self.parts), self.width

    def __getitem__(self, rows: Array) -> Array:
        # Matrix by matrix, since each piece of rows in random order would visit thousands of them.
        order = np.argsort(np.searchsorted(self._starts, rows, side="right"), kind="stable")
        found = np.zeros(0)
        for places, numbers in Stream(self.matrices).map(self.numbers_of, rows[order], self.covariates[rows[order]]):
            found = found if len(found) else np.empty((len(rows), *numbers.shape[1:]), numbers.dtype)
            found[order[places]] = numbers
        return found

    def training_length(self, effort: float) -> float:
        """Few rows are exhausted by fewer gradient steps."""
        return effort * min(1, math.sqrt(self.counts.sum() / _ROWS_FOR_FULL_EFFORT))

    def through(self, function: Callable[[Array, Array], Array]) -> TrainingRows:
        """The rows with a further function of their numbers and covariates applied."""
        return replace(self, numbers_of=lambda features, codes: function(self.numbers_of(features, codes), codes))

    def half(self) -> TrainingRows:
        """With every other training row of each regime only."""
        parts = self.parts.copy()
        parts[np.concatenate([rows[1::2] for rows in self._members(TRAINING)])] = HELD_OUT
        return replace(self, parts=parts)

    def moments(self, products: Products = "none", most: int | None = None) -> GroupMoments:
        """By regime, of the training rows or of about `most` of them."""
        total = self._no_moments(self.width, products)
        for numbers, _, regimes in self._own_share(most):
            total += GroupMoments.of(np.asarray(numbers, float), regimes, products)
        return GroupMoments.total(self.scratch.cluster.gathered(total))

    def regression(self, inputs_of: Callable[[Piece], Array], *, within: bool, most: int | None = None) -> Regression:
        """Of every number on some inputs: `within` the regimes, or across them."""
        first = self.sample(1)
        size, origin = inputs_of(first).shape[1], first.numbers[0]  # a large offset would swamp the sums
        moments, products = self._no_moments(size + self.width, "squares"), np.zeros((size, size + self.width))
        for piece in self._own_share(most):
            both = np.hstack([inputs_of(piece), piece.numbers - origin], dtype=float)
            moments += GroupMoments.of(both, piece.regimes * within, "squares")
            products += both[:, :size].T @ both
        moments = GroupMoments.total(self.scratch.cluster.gathered(moments))
        products = np.sum(self.scratch.cluster.gathered(products), axis=0)
        scale = np.sqrt(products.diagonal().clip(1e-300))[:, None]
        gram, cross = np.hsplit((products - moments.means[:, :size].T * moments.counts @ moments.means) / scale, [size])
        scaled = Information.of(gram / scale.T, 1).solve(cross)
        left = moments.scatter[:, size:].sum(axis=0) - (scaled * cross).sum(axis=0)
        (inputs, numbers), slopes = np.split(moments.merged().means[0], [size]), scaled / scale
        return Regression(origin + numbers - inputs @ slopes, slopes, np.sqrt(left.clip(0) / moments.counts.sum()))

    def sample(self, most: int, part: int = TRAINING) -> Piece:
        """The rows that `chosen` names."""
        return self._piece(self.chosen(most, part))

    def chosen(self, most: int, part: int = TRAINING) -> Array:
        """The numbers of random rows of a part: the same in every process, and the same share of each regime's.

        The lowest ranks would not do: the split takes those, and stops at another rank in each dataset.
        """
        members = self._members(part)
        places = np.concatenate([(np.arange(len(rows)) + 0.5) / len(rows) for rows in members])
        chosen = np.concatenate(members)[np.argsort(places, kind="stable")[:most]]
        return np.asarray(chosen[np.argsort(self.ranks[chosen])])

    def stored(self, name: str) -> TrainingRows:
        """With the numbers computed once, and kept in a memory map."""
        pieces = (
            self.numbers_of(matrix[part], self.covariates[start : start + matrix.shape[0]][part])
            for matrix, start in zip(self.matrices, self._starts, strict=False)
            for part in slices(matrix.shape[0], _ROWS_AT_ONCE)
        )
        matrix = self.scratch.mapped(name, pieces, len(self.parts))
        return TrainingRows([matrix], self.covariates, self.regimes, self.parts, self.ranks, self.scratch)

    def samplers(self) -> tuple[Sampler, Sampler]:
        """Batches of stored rows, for training and for validation."""
        [values], cluster = self.matrices, self.scratch.cluster
        training, validation = (Sampler(values, self._members(p), cluster) for p in (TRAINING, VALIDATION))
        return training, validation

    def _members(self, part: int) -> list[Array]:
        rows = np.flatnonzero(self.parts == part)
        rows = rows[np.lexsort([self.ranks[rows], self.regimes[rows]])]
        return np.split(rows, np.searchsorted(self.regimes[rows], np.arange(1, self.regimes.max() + 1)))

    def _own_share(self, most: int | None) -> Iterator[Piece]:
        """This process's share of the training rows, or of about `most` of them, regime after regime."""
        cluster, share = self.scratch.cluster, 1 if most is None else most / self.counts.sum()
        rows = np.concatenate([own[: math.ceil(len(own) * share)] for own in self._members(TRAINING)])
        rows, step = rows[cluster.rank :: cluster.size], max(_CELLS_AT_ONCE // self.matrices[0].shape[1], 64)
        return (self._piece(rows[start : start + step]) for start in range(0, len(rows), step))

    def _no_moments(self, width: int, products: Products) -> GroupMoments:
        return GroupMoments.of(np.zeros((0, width)), 0, products).padded(np.arange(len(self.counts)))

    def _piece(self, rows: Array) -> Piece:
        return Piece(self[rows], self.covariates[rows], self.regimes[rows])

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum([0, *(matrix.shape[0] for matrix in self.matrices)])
