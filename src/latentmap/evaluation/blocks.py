"""Latents as `score` needs them, from the forms in which people have them."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from latentmap.errors import LatentmapError, Place, counted, listed, unknown
from latentmap.stats.matrices import Array

Blocks = Mapping[str, Array]
"""A (rows, coordinates) array for each latent."""

_FEWEST_ROWS = 6


def as_labels(datasets: Any) -> Array:
    labels = np.asarray(datasets)
    if labels.ndim != 1 or len(labels) < _FEWEST_ROWS:
        fix = f"give a list with the name of each row's dataset, for {_FEWEST_ROWS} rows or more"
        raise LatentmapError(f"this has the shape {labels.shape}", fix, Place(detail="datasets"))
    return labels.astype(str) if labels.dtype == object else labels


def as_blocks(values: Any, argument: str, latents: Collection[str], rows: int) -> Blocks:
    """`argument` names the values in a message."""
    place = Place(detail=argument)
    if isinstance(values, pd.DataFrame) and (named := _columns_of_each(values, latents)):
        values = {latent: values[columns] for latent, columns in named.items()}
    if isinstance(values, Mapping):
        return {
            latent: _matrix(block, rows, Place(detail=f"{argument}[{latent!r}]")) for latent, block in values.items()
        }
    matrix = _matrix(values, rows, place)
    if matrix.shape[1] != len(latents):
        cause = f"there are {counted(matrix.shape[1], 'column')} for the latents {listed(latents)}"
        raise LatentmapError(cause, "give one column for each, or a mapping from each latent to its columns", place)
    return {latent: matrix[:, [number]] for number, latent in enumerate(latents)}


def require_comparable(
    learned: Blocks, truth: Blocks, may_depend_on: Mapping[str, Sequence[str]], may_swap: Sequence[Sequence[str]]
) -> None:
    if not truth:
        raise LatentmapError("there are no true latents", "give one or more", Place(detail="truth"))
    for latent in truth:
        if latent not in may_depend_on:
            raise unknown("latent", str(latent), may_depend_on, Place(detail="truth"))
    if lacking := [q for q in (*truth, *(q for group in may_swap for q in group)) if q not in learned]:
        raise LatentmapError(f"there are no values for {lacking[0]!r}", "add them", Place(detail="learned"))


def _columns_of_each(frame: pd.DataFrame, latents: Collection[str]) -> dict[str, list[str]]:
    """A vector's columns are `Rest.1`, `Rest.2` and so on."""
    found: dict[str, list[str]] = {}
    for column in frame.columns:
        stem, _, number = str(column).rpartition(".")
        if column in latents or (stem in latents and number.isdigit()):
            found.setdefault(column if column in latents else stem, []).append(column)
    return found


def _matrix(values: Any, rows: int, place: Place) -> Array:
    try:
        matrix = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise LatentmapError("this is no array of numbers", "give a row of numbers for each row", place) from None
    if matrix.ndim not in (1, 2) or len(matrix) != rows or not matrix.size:
        cause = f"this has the shape {matrix.shape}, but `datasets` has {rows:,} labels"
        raise LatentmapError(cause, f"give ({rows},) or ({rows}, coordinates)", place)
    if not np.isfinite(matrix).all():
        raise LatentmapError("some values are missing or infinite", "leave out those rows", place)
    return matrix.reshape(rows, -1)
