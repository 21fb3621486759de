"""Columns that look like part of the experiment's design, and that nobody has named."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from latentmap.data.columns import folded
from latentmap.data.finding import Finding
from latentmap.data.naming import suggestion
from latentmap.data.table import Table
from latentmap.errors import listed
from latentmap.stats.matrices import Array


def unnamed_design(
    table: Table, conditions: Sequence[Array], taken: Collection[str], *, has_unit: bool
) -> list[Finding]:
    """Point out a column that looks like the unit or like a batch, or that goes one to one with the conditions.

    Args:
        table: The rows, or their table of labels.
        conditions: The numbers of each condition's rows.
        taken: The features, and the columns that select rows, are covariates or are ignored.
        has_unit: Whether the unit is named already. Then only batches are looked for.
    """
    rows = np.concatenate(conditions)
    condition = np.repeat(np.arange(len(conditions)), list(map(len, conditions)))
    width, passed = 0 if table.matrix is None else table.matrix.shape[1], set(map(folded, taken))
    names = {n: table.title(n) for n in range(width, len(table.names or ()))}
    levels = {
        name: table.labels(n).codes[rows]
        for n, name in names.items()
        if (folded(name) not in passed or suggestion(name) == "batch") and not _has_fractions(table.column(n))
    }
    levels = {name: codes for name, codes in levels.items() if 1 < len(np.unique(codes)) < len(codes)}
    batches = [codes for name, codes in levels.items() if suggestion(name) == "batch"]
    free = {name: codes for name, codes in levels.items() if folded(name) not in passed}
    found = [] if has_unit else list(_units(free, batches, condition))
    named = {name for finding in found for name in finding.columns}
    has_batch = any(folded(name) in passed and suggestion(name) == "batch" for name in levels)
    if not has_batch and (forgotten := next((n for n in free if suggestion(n) == "batch" and n not in named), None)):
        message = f"The column {forgotten!r} looks like a batch, whose effect may pass for a factor."
        fix = "if it changes the features, name it under `covariates`, or give discover --covariate"
        found.append(Finding("batch", message, fix, (forgotten,)))
    return found


def _has_fractions(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool(np.modf(column.to_numpy(float, na_value=0))[0].any())


def in_batches_of_their_own(
    table: Table, datasets: Mapping[str, Array], references: Collection[str], taken: Collection[str]
) -> Iterator[Finding]:
    """The datasets that share no level of an unnamed batch with a reference. `taken` is as in `unnamed_design`."""
    controls, passed = [rows for name, rows in datasets.items() if name in references], set(map(folded, taken))
    for position in range(0 if table.matrix is None else table.matrix.shape[1], len(table.names or ())):
        column = table.title(position)
        if not controls or folded(column) in passed or suggestion(column) != "batch":
            continue
        codes = table.labels(position).codes
        has_control = np.bincount(codes[np.concatenate(controls)], minlength=codes.max() + 1) > 0
        apart = tuple(name for name, rows in datasets.items() if not has_control[codes[rows]].any())
        if apart and len(np.unique(codes)) < len(codes) / 2:
            message = f"No control shares a value of {column!r} with {listed(apart)}, so an effect may be the batch's."
            yield Finding("own batch", message, "run such conditions beside controls", (column,), apart)


def _units(levels: dict[str, Array], batches: list[Array], condition: Array) -> Iterator[Finding]:
    """Only the likeliest column is named: one that is called like a unit, and then the coarsest."""
    count, found = int(condition.max()) + 1, []
    for name, codes in levels.items():
        distinct, replicates = len(np.unique(codes)), _groups(codes, condition)
        # A well's position on the plate is no unit where each row is a well.
        if any(_groups(codes, condition, batch) == len(codes) for batch in batches) or 2 * replicates > len(codes):
            continue
        is_named, is_nested = suggestion(name) == "unit", replicates == distinct
        if count > 1 and is_nested and distinct == count:
            message = (
                f"The column {name!r} goes one to one with the conditions. If it names wells or samples, "
                "no test can tell a condition's effect from the difference between two of them."
            )
            fix = "nothing, if it only renames the conditions; otherwise repeat each condition in several"
            found.append((not is_named, distinct, Finding("one unit", message, fix, (name,))))
        elif is_named or (is_nested and distinct >= 2 * count > 2):
            message = f"The column {name!r} looks like a unit, but tests and intervals take each row as independent."
            fix = f"if its rows were treated or sampled together, write `unit: {name}`, or give discover --unit"
            found.append((not is_named, distinct, Finding("unit", message, fix, (name,))))
    if found:
        yield min(found, key=lambda one: one[:2])[2]


def _groups(*columns: Array) -> int:
    """The number of different combinations."""
    combined = columns[0]
    for column in columns[1:]:
        combined = np.unique(combined * (column.max() + 1) + column, return_inverse=True)[1]
    return int(combined.max()) + 1
