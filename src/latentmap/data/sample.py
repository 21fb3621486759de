"""Some rows of each condition, and each column's statistics in them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from latentmap.stats.matrices import Array

_ROWS_A_PART = (25, 5000)  # the fewest and the most
_MOST_PARTS = 400
_CELLS = 6_000_000


def sampled(sizes: Sequence[int], width: int) -> dict[int, Array]:
    """For some of the parts of these `sizes`, the places of some of their rows, in order. `width` columns are read."""
    room = max(_CELLS // (width * int(min(np.median(sizes), _ROWS_A_PART[0]) or 1)), 2)
    chosen = range(0, len(sizes), -(-len(sizes) // min(room, _MOST_PARTS)))
    most, random = int(np.clip(_CELLS // (width * len(chosen)), *_ROWS_A_PART)), np.random.default_rng(0)
    return {part: np.sort(random.choice(sizes[part], min(sizes[part], most), replace=False)) for part in chosen}


class Sample:
    """The values must be finite.

    Attributes:
        names: Those of the columns.
        parts: Each condition's rows, in the order of their file.
        pooled: These parts, one below the other.
        sorted: A row for each column, with its values in rising order.
        distinct: Each column's number of values.
        at_lowest: The share of the rows that have the column's lowest value.
        at_commonest: The share that have its commonest.
        ties: The chance that two rows agree in the column.
        is_whole: Whether all its values are whole numbers.
    """

    def __init__(self, names: Sequence[str], parts: Sequence[Array]) -> None:
        self.names, self.pooled = np.array(names, dtype=object), np.vstack(parts, dtype=float)
        self.parts = np.split(self.pooled, np.cumsum([len(part) for part in parts])[:-1])
        self.sorted = np.sort(np.ascontiguousarray(self.pooled.T), axis=1)
        starts_run = np.diff(self.sorted, axis=1, prepend=-np.inf) != 0
        self.distinct = starts_run.sum(axis=1)
        shares = np.diff(np.flatnonzero(starts_run), append=starts_run.size) / len(self.pooled)
        firsts = np.cumsum(self.distinct) - self.distinct
        self.at_lowest, self.at_commonest = shares[firsts], np.maximum.reduceat(shares, firsts)
        self.ties = np.add.reduceat(shares**2, firsts)
        self.is_whole = (self.sorted == np.floor(self.sorted)).all(axis=1)
