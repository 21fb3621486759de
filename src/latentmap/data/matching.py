"""Rows for a fitted model: the user's columns, matched with the model's features and covariates."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from latentmap.data.categories import Covariate, names_categories
from latentmap.data.features import Features, feature_positions
from latentmap.data.images import Images
from latentmap.data.numbers import NO_LABEL
from latentmap.data.reading import opened
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, LatentmapWarning, Place, listed
from latentmap.stats.matrices import Array, Matrix
from latentmap.study.sources import Layout


@dataclass(frozen=True, eq=False)
class MatchedRows:
    """What a user gave, as a model needs it.

    Attributes:
        values: (rows, features) in the model's order, dense or CSR.
        covariates: Those of the model's covariates that the rows have, as in `Rows.covariates`.
        table: The same rows with all their columns and ids.
        positions: The features' columns in `table`.
        dropped: The number of rows that were left out.
    """

    values: Matrix
    covariates: Mapping[str, Array]
    table: Table
    positions: list[int]
    dropped: int


def matched_rows(
    given: Any,
    features: Sequence[str] | int,
    *,
    covariates: Collection[str] = (),
    categorical: Collection[str] | None = None,
    levels: Collection[str] = (),
    twin_ids: Mapping[str, str] | None = None,
    counts: bool = False,
    part: str | None = None,
    drop_missing: bool = False,
) -> MatchedRows:
    """Read rows for a fitted model.

    Args:
        given: A path, an array, a sparse matrix, a DataFrame, an AnnData or a `Table`. One row may be a vector.
        features: The model's feature names, or their number if they have none.
        covariates: The model's covariates. The rows need not have them.
        categorical: Those among them that name categories. By default it is judged from these rows alone,
            which a few rows can mislead: three ages look like three categories.
        levels: The categories that the model knows. If NA is one, it is no gap in a text file.
        twin_ids: The ids of the model's genes that share a symbol, as `Table.twin_ids` gave them.
        counts: Refuse negative and fractional values.
        part: The sheet, array, layer or embedding.
        drop_missing: Leave out rows with a missing, infinite or non-numeric feature or covariate.
    """
    names, count = (None, features) if isinstance(features, int) else (features, len(features))
    if isinstance(given, pd.Series) and (len(given) == count > 1 or (names and set(names) <= set(given.index))):
        given = given.to_frame().T.infer_objects()
    elif count > 1 and getattr(given, "shape", None) == (count,) and not getattr(given.dtype, "names", None):
        given = given.reshape(1, count)
    table = opened(given, "the rows", part=part, expected=[*(names or ()), *covariates])
    if isinstance(table, Images):
        fix = "give it data like that which it was fitted on"
        raise LatentmapError("this model takes tables", fix, Place(table.source))
    table = table.named_by_ids(twin_ids or {})
    positions, rows = feature_positions(table, names, count, covariates), np.arange(len(table))
    if twins := dict.fromkeys(repr(table.twins[position]) for position in positions if position in table.twins):
        message = f"Several columns of {table.source} are called {listed(twins, most=3)}. Only their order tells them"
        warnings.warn(f"{message} apart, so it must be that of the fit.", LatentmapWarning, stacklevel=2)
    present = {name: table.position(name) for name in covariates if table.has(name)}
    if categorical is None:
        categorical = [name for name, position in present.items() if names_categories([(table, position, rows)])]
    literal = table if NO_LABEL.isdisjoint(levels) else replace(table, layout=Layout())
    columns = {
        name: Covariate(literal if name in categorical else table, position, name in categorical)
        for name, position in present.items()
    }
    for column in columns.values():
        rows = column.usable(rows, drop_missing)
    values, rows = Features(table, positions).usable(rows, drop_missing=drop_missing, counts=counts)
    dropped = len(table) - len(rows)
    found = {name: column.values[rows] for name, column in columns.items()}
    return MatchedRows(values, found, table.take(rows) if dropped else table, positions, dropped)
