"""The column of conditions: which rows each condition has, and which labels are combinations of others."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from latentmap import limits
from latentmap.data.categories import stated_labels
from latentmap.data.selection import Pool
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place, counted, listed
from latentmap.stats.matrices import Array

FEWEST_ROWS = 10  # of a dataset that `fit` accepts


def condition_rows(
    table: Table, by: str, control: str, *, min_rows: int, drop_missing: bool
) -> tuple[dict[str, Array], list[str]]:
    """The rows of each condition, the control first; and notes on what was left out.

    Args:
        table: The screen.
        by: The column of conditions.
        control: The label of the untreated rows, in any case.
        min_rows: Conditions with fewer rows are left out.
        drop_missing: Leave out rows without a label, which are otherwise refused.
    """
    position = table.position(by)
    place = Place(table.source, detail=f"column {table.title(position)!r}")
    written = table.labels(position)
    if control not in written.names:
        control = str(written.text(Pool(table).finder(by).rows([control], (), is_name=False)[:1])[0])
    if not control:
        raise LatentmapError("the control needs a label", "give its rows one, such as `control`", place)
    is_control = written.codes == written.names.index(control)  # even where it is spelled like a gap, as NA is
    stated, notes = stated_labels(table, position), []
    if "" in stated.names and len(unlabelled := stated.rows("")[~is_control[stated.rows("")]]):
        if not drop_missing:
            cause = f"the condition is missing ({counted(len(unlabelled), 'such row')} of {len(table):,})"
            fix = "label these rows, or leave them out with --drop-missing"
            raise LatentmapError(cause, fix, table.place(int(unlabelled[0]), position))
        notes.append(f"Left out for having no label: {counted(len(unlabelled), 'row')}.")

    rows = {control: np.flatnonzero(is_control)}
    rows |= {name: stated.rows(name) for name in sorted(stated.names) if name not in ("", control)}
    if len(rows) == 1:
        cause = f"the only condition is {control!r}, so there is nothing to compare it with"
        raise LatentmapError(cause, "name the column that tells treated rows from untreated ones with --by", place)
    if small := [name for name in rows if name != control and len(rows[name]) < min_rows]:
        if len(small) == len(rows) - 1:
            raise LatentmapError(f"no condition has {min_rows:,} rows", "lower --min-rows, or check --by", place)
        notes.append(f"Left out for having fewer than {min_rows:,} rows: {listed(small)}.")
        rows = {name: numbers for name, numbers in rows.items() if name == control or len(numbers) >= min_rows}
    limits.require_at_most(len(rows), limits.DATASETS, "conditions", place)
    require_enough_rows(rows, place)
    return rows, notes


def require_enough_rows(rows: dict[str, Array], place: Place) -> None:
    """Refuse conditions that are too small to fit. The first of `rows` is the control."""
    small = [name for name, numbers in rows.items() if len(numbers) < FEWEST_ROWS]
    if not small:
        return
    sizes = listed((f"{name!r} has {counted(len(rows[name]), 'row')}" for name in small), most=4)
    if small[0] == next(iter(rows)):
        fix = "the control is among them, so check --control and --by"
    else:
        fix = f"leave small conditions out with --min-rows {FEWEST_ROWS}, or correct the label if it is misspelt"
    raise LatentmapError(f"a condition needs {FEWEST_ROWS} rows or more, but {sizes}", fix, place)


def combinations(names: Sequence[str]) -> dict[int, tuple[int, ...]]:
    """For each label such as A+B whose parts were all run alone, the places of these. The first name is the control.

    >>> combinations(["ctrl", "A", "B+ctrl", "A + B", "A+C", "CD4+"])
    {3: (1, 2)}
    """
    parts = [[part.strip() for part in name.split("+") if part.strip() != names[0]] for name in names]
    alone = {own[0]: number for number, own in reversed(list(enumerate(parts))) if len(own) == 1}
    return {
        number: tuple(dict.fromkeys(alone[part] for part in own))
        for number, own in enumerate(parts)
        if len(own) > 1 and all(part in alone for part in own)
    }
