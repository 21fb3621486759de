"""Counts, means and sums of products for each group of rows. Two of them add, so rows can come in any pieces."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from latentmap.stats.matrices import Array

Products = Literal["none", "squares", "pooled", "each"]


@dataclass(eq=False)
class GroupMoments:
    """The moments of the groups that have rows. They are kept about the means (Chan, Golub and LeVeque 1979).

    Attributes:
        groups: The groups' numbers, rising.
        counts: Each group's number of rows.
        means: (groups, columns).
        scatter: Sums of products about the groups' means, in the form that `products` names.
        products: "squares" is (groups, columns); "each" is (groups, columns, columns); "pooled" is the sum of that
            over the groups; "none" is 0.

    >>> values, groups = np.array([[1.0], [3.0], [5.0], [9.0]]), np.array([0, 0, 1, 1])
    >>> both = GroupMoments.of(values[:3], groups[:3], "each") + GroupMoments.of(values[3:], groups[3:], "each")
    >>> both.means.ravel(), both.covariances().ravel()
    (array([2., 7.]), array([2., 8.]))
    """

    groups: Array
    counts: Array
    means: Array
    scatter: Array
    products: Products

    @classmethod
    def of(cls, values: Array, groups: Array | int = 0, products: Products = "none") -> GroupMoments:
        """From (rows, columns), and each row's group or the one that all are in. Single precision stays single."""
        values = values.astype(np.result_type(values, np.float32), copy=False)
        present, which, counts = np.unique(
            np.broadcast_to(groups, len(values)), return_inverse=True, return_counts=True
        )
        members = _members(which, len(present), values.dtype)
        means = (members @ values / counts[:, None]).astype(values.dtype)
        if products == "none":
            return cls(present, counts, means, np.zeros(()), products)
        centred = values - means[which]
        if products == "each":
            parts = np.split(centred[np.argsort(which, kind="stable")], np.cumsum(counts))[:-1]
            scatter = np.array([part.T @ part for part in parts]).reshape(len(parts), *2 * values.shape[1:])
        else:
            varied = centred if counts.min(initial=2) > 1 else centred[counts[which] > 1]
            scatter = varied.T @ varied if products == "pooled" else members @ centred**2
        return cls(present, counts, means, scatter.astype(float), products)

    @classmethod
    def total(cls, pieces: Iterable[GroupMoments]) -> GroupMoments:
        """The sum of one piece or more. It holds no more than one of them at a time."""
        remaining = iter(pieces)
        first = next(remaining)
        total = first.padded(first.groups)
        for piece in remaining:
            total += piece
        return total

    def padded(self, groups: Array) -> GroupMoments:
        """A copy that also has these groups, with no rows in those that are new."""
        groups = np.union1d(self.groups, groups)

        def spread_out(values: Array) -> Array:
            wider = np.zeros((len(groups), *values.shape[1:]), values.dtype)
            wider[np.searchsorted(groups, self.groups)] = values
            return wider

        scatter = spread_out(self.scatter) if self.products in ("squares", "each") else self.scatter.copy()
        return GroupMoments(groups, spread_out(self.counts), spread_out(self.means), scatter, self.products)

    def __add__(self, other: GroupMoments) -> GroupMoments:
        return self.padded(other.groups).__iadd__(other)

    def __iadd__(self, other: GroupMoments) -> GroupMoments:
        if not np.isin(other.groups, self.groups).all():
            return self + other
        at = np.searchsorted(self.groups, other.groups)
        share = (other.counts / np.maximum(self.counts[at] + other.counts, 1)).astype(self.means.dtype)
        gap = other.means - self.means[at]
        if self.products == "pooled":
            self.scatter += other.scatter + self._between(gap, self.counts[at] * share)
        elif self.products != "none":
            self.scatter[at] += other.scatter + self._between(gap, self.counts[at] * share)
        self.means[at] += share[:, None] * gap
        self.counts[at] += other.counts
        return self

    def merged(self, into: Array | int = 0) -> GroupMoments:
        """Joins groups. `into` gives the new number of each of `groups`; by default all become one."""
        groups, which = np.unique(np.broadcast_to(into, len(self.groups)), return_inverse=True)
        members = _members(which, len(groups), self.means.dtype)
        counts = np.bincount(which, self.counts).astype(int)
        shares = (self.counts / np.maximum(counts, 1)[which]).astype(self.means.dtype)
        means, scatter = members @ (shares[:, None] * self.means), self.scatter
        if self.products != "none":
            scatter = scatter + self._between(self.means - means[which], self.counts)
        if self.products in ("squares", "each"):
            scatter = (members @ scatter.reshape(len(which), -1)).reshape(len(groups), *scatter.shape[1:])
        return GroupMoments(groups, counts, means, scatter, self.products)

    @property
    def df(self) -> int:
        """The degrees of freedom within the groups."""
        return int((self.counts - 1).clip(0).sum())

    def covariances(self) -> Array:
        """Each group's covariance, or for "squares" its variances. A group of one row has zeros."""
        return np.asarray((self.scatter.T / np.maximum(self.counts - 1, 1)).T)

    def pooled_covariance(self) -> Array:
        """The covariance within the groups, or for "squares" the variances."""
        return np.asarray((self.scatter if self.products == "pooled" else self.scatter.sum(axis=0)) / max(self.df, 1))

    def _between(self, gaps: Array, weights: Array) -> Array:
        """What gaps between means add to the scatter."""
        if self.products == "pooled":
            gaps, weights = gaps[weights > 0], weights[weights > 0]
        scaled = gaps * np.sqrt(weights, dtype=gaps.dtype)[:, None]
        if self.products == "pooled":
            return np.asarray(scaled.T @ scaled)
        return np.asarray(scaled**2 if self.products == "squares" else scaled[:, :, None] * scaled[:, None, :])


def _members(which: Array, groups: int, dtype: np.dtype[np.generic]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(which), dtype), (which, np.arange(len(which)))), (groups, len(which)))
