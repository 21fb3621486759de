"""Numeric columns of a plain table that describe the rows and measure nothing. As features they would fake effects."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from latentmap.data.columns import folded
from latentmap.data.features import is_no_count
from latentmap.stats.matrices import Array

_ONE_WAY = 0.98  # the share of a clock's steps that go forward
_ID = re.compile(
    r"(.*[\W_])?(id|barcode)|(patient|subject|participant|animal)([\W_]?(no|nr|number)\.?)?", re.IGNORECASE
)
BATCH_NAMES = ("batch", "plate", "replicate", "donor", "lane")
# What scanpy and Seurat call their quality measures.
_QUALITY = re.compile(
    r"(log1p_)?(n_genes|n_counts|n_umis?|total_counts|pct_counts|ncount|nfeature)(_.*)?|(percent|pct)[._](mt|mito)"
    r"|doublet_score",
    re.IGNORECASE,
)


def bookkeeping(names: Sequence[str], values: Array, rows: Mapping[str, Array], counts: bool) -> dict[str, str]:
    """Each such column, with the reason.

    Args:
        names: The numeric columns.
        values: Their cells, (rows, columns), with NaN for gaps.
        rows: The rows of each condition.
        counts: Whether the features are counts.
    """
    used = np.sort(np.concatenate(list(rows.values())))
    cells = values[used]
    steps = np.vstack([np.diff(values[numbers], axis=0) for numbers in rows.values()])
    is_fixed_by_condition = (steps == 0).all(axis=0) & (cells != cells[0]).any(axis=0)
    reasons = {
        "is named like an id": np.array([bool(_ID.fullmatch(name)) for name in names]),
        "is named like a quality measure": np.array([bool(_QUALITY.fullmatch(name)) for name in names]),
        "is named like a batch": np.array([folded(name) in BATCH_NAMES for name in names]),
        "only restates the condition": is_fixed_by_condition,
        "counts the rows or the time": _is_counter(cells, steps),
    }
    if counts:
        is_other_number = is_no_count(np.nan_to_num(cells)).any(axis=0)
        if is_other_number.mean() < 0.5:  # otherwise the table holds no counts, which is an error
            reasons["holds no counts"] = is_other_number
        others = np.nan_to_num(cells[:, ~np.any(list(reasons.values()), axis=0)])
        reasons["is the sum of the others"] = (2 * cells == others.sum(axis=1, keepdims=True)).all(axis=0)
    found: dict[str, str] = {}
    for reason, applies in reasons.items():
        found |= {name: reason for name in compress(names, applies) if name not in found}
    return found if len(found) < len(names) else {}


def _is_counter(cells: Array, steps: Array) -> Array:
    """Columns that only go up, or whose values are consecutive whole numbers in any order."""
    is_serial_number = np.ptp(cells, axis=0) == len(cells) - 1
    for column in np.flatnonzero(is_serial_number):
        is_serial_number[column] = len(np.unique(cells[:, column])) == len(cells)
    return np.asarray(is_serial_number | ((steps > 0).mean(axis=0) > _ONE_WAY))
