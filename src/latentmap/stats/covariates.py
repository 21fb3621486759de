"""Covariates as the columns of a regression."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from latentmap.errors import LatentmapError, Place, listed
from latentmap.stats.matrices import Array

MOST_LEVELS = 1000


@dataclass(frozen=True)
class Regressor:
    """Categories have `levels`, and the share of the rows in each as their `centre`. A quantity has no levels."""

    name: str
    levels: tuple[str, ...]
    centre: tuple[float, ...]
    spread: float = 1.0

    @classmethod
    def of(cls, name: str, column: Array) -> Regressor:
        if column.dtype.kind == "f":
            return cls(name, (), (float(column.mean()),), float(column.std()) or 1.0)
        levels, counts = np.unique(column, return_counts=True)
        if len(levels) > MOST_LEVELS:
            cause = f"the covariate {name!r} has {len(levels):,} levels, and the limit is {MOST_LEVELS:,}"
            raise LatentmapError(cause, "take it out of `covariates`, or join its levels into groups")
        return cls(name, tuple(levels.tolist()), tuple((counts / len(column)).tolist()))

    def coded(self, column: Array, source: str | None = None) -> Array:
        """A number for each row: the quantity, or the place of its level."""
        place = Place(source, detail=f"column {self.name!r}")
        if not self.levels:
            try:
                return np.asarray(column.astype(float))
            except ValueError:
                raise LatentmapError("this covariate was a number in the fit", "give numbers", place) from None
        distinct, which = np.unique(column, return_inverse=True)
        labels = [f"{value:.15g}" if isinstance(value, float) else str(value) for value in distinct.tolist()]
        if unseen := [label for label in labels if label not in self.levels]:
            raise LatentmapError(
                f"the fit never saw {listed(map(repr, unseen), most=4)} in this covariate, so its effect is unknown",
                "to encode a new batch, name its control rows with --control (`control=` in Python); "
                f"or use {listed(map(repr, self.levels), most=6)}; or fit again with these rows; "
                "or leave the column out, to take the average effect",
                place,
            )
        return np.asarray(np.array([self.levels.index(label) for label in labels], dtype=float)[which])

    def columns(self, coded: Array) -> Array:
        """Centred, so that 0 stands for the average row. So does a code of NaN."""
        values = coded[:, None] == np.arange(len(self.levels)) if self.levels else coded[:, None]
        return np.where(np.isnan(coded)[:, None], 0, (values - np.array(self.centre)) / self.spread)


def described(names: Sequence[str], datasets: Sequence[Mapping[str, Array]]) -> tuple[Regressor, ...]:
    """From each dataset's columns."""
    return tuple(Regressor.of(name, np.concatenate([columns[name] for columns in datasets])) for name in names)


def coded(covariates: Sequence[Regressor], columns: Mapping[str, Array], rows: int, source: str | None = None) -> Array:
    """(rows, covariates), with NaN for a column that is absent."""
    codes = np.full((rows, len(covariates)), np.nan)
    for number, covariate in enumerate(covariates):
        if covariate.name in columns:
            codes[:, number] = covariate.coded(columns[covariate.name], source)
    return codes


def design_matrix(covariates: Sequence[Regressor], codes: Array) -> Array:
    """A column for each quantity and each level.

    >>> batch = Regressor.of("batch", np.array(["a", "b"]))
    >>> design_matrix([batch], coded([batch], {"batch": np.array(["b"])}, 1))
    array([[-0.5,  0.5]])
    """
    return np.hstack([codes[:, :0], *(one.columns(column) for one, column in zip(covariates, codes.T, strict=True))])
