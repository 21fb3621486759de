"""How many independent rows a dataset is worth, where its rows come in wells or donors (Kish's design effect).

Units that are crossed with the conditions are taken as nested. That understates what the rows are worth, so a check
is then slower to fail and slower to pass. A donor that is also a covariate costs nothing.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from latentmap.stats.matrices import Array
from latentmap.stats.moments import GroupMoments


class Clustering(NamedTuple):
    """The correlation of two rows of one unit. By default there is none, as where no unit is named.

    Attributes:
        of_means: For each coordinate of the noise.
        of_products: For its squares and products, from which spreads, correlations and curves are estimated.
        df: The units' degrees of freedom.
    """

    of_means: Array | float = 0.0
    of_products: float = 0.0
    df: float = 1e6

    @classmethod
    def of(cls, arms: Iterable[tuple[Array, Array]]) -> Clustering:
        """A one-way analysis of variance, pooled over the `arms`: the noise of each, and its rows' units."""
        between, within, df, df_within, size = 0.0, 0.0, 0, 0, 0.0
        for noise, units in arms:
            values = np.hstack([noise, (noise - noise.mean(axis=0)) ** 2])
            moments = GroupMoments.of(values, np.unique(units, return_inverse=True)[1], "squares")
            between += moments.counts @ (moments.means - values.mean(axis=0)) ** 2
            within += moments.scatter.sum(axis=0)
            df, df_within = df + len(moments.counts) - 1, df_within + moments.df
            size += len(units) - unit_size(units)
        if not df or not df_within:  # nothing tells a unit from its rows, so each counts once
            return cls(1.0, 1.0, df)
        of_rows = np.asarray(within) / df_within
        of_units = ((between - df * of_rows) / size).clip(0)
        of_means, of_squares = np.split(of_units / np.maximum(of_units + of_rows, 1e-12), 2)
        return cls(np.maximum(of_means, of_squares.mean()), float(of_squares.mean()), df)


def unit_size(units: Array | None) -> float:
    """The rows of the average row's unit."""
    return 1.0 if units is None else float((np.unique(units, return_counts=True)[1] ** 2).sum() / len(units))


def effective_rows(rows: Array | float, size: Array | float, correlation: Array | float) -> Array:
    """What so many `rows` are worth, in units of that `unit_size`."""
    return np.asarray(rows / (1 + (size - 1) * correlation))
