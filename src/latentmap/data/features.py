"""Which columns of a table are the features, and their numbers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

import numpy as np

from latentmap.data.columns import folded, spelled
from latentmap.data.matrices import Array, Matrix, dense, row_pieces, stored, take_rows
from latentmap.data.numbers import NO_NUMBER, is_number
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place, UnusableCellError, counted, listed


class Features:
    """The numbers in some columns of a table. They are read once, however many datasets take rows from them."""

    def __init__(self, table: Table, positions: list[int]) -> None:
        self.table, self.positions = table, positions
        self._columns: Array | None = None
        if table.matrix is None or max(positions, default=0) >= table.matrix.shape[1]:
            self._matrix: Matrix = table.values(positions)
        else:
            self._matrix = table.matrix
            self._columns = None if positions == list(range(table.matrix.shape[1])) else np.array(positions)

    def usable(self, rows: Array, *, drop_missing: bool = False, counts: bool = False) -> tuple[Matrix, Array]:
        """The matrix of these rows, and the numbers of the rows that it holds.

        Args:
            rows: Row numbers, from 0.
            drop_missing: Leave out the rows with a missing, infinite or non-numeric value, which are otherwise refused.
            counts: Refuse negative and fractional values.
        """
        values = take_rows(self._matrix, rows)
        values = values if self._columns is None else values[:, self._columns]
        is_bad = _rows_with(values, _is_not_finite)
        if is_bad.any():
            if not drop_missing or is_bad.all():
                row, position = self._first(values, rows, is_bad, _is_not_finite)
                fix = "correct it, leave the column out of `features`, or drop such rows with --drop-missing"
                raise unusable_cell(self.table, row, position, is_bad, fix)
            values, rows = values[np.flatnonzero(~is_bad)], rows[~is_bad]
        if counts and (is_bad := _rows_with(values, is_no_count)).any():
            raise self._no_count(*self._first(values, rows, is_bad, is_no_count))
        return values, rows

    def _first(self, values: Matrix, rows: Array, is_bad: Array, test: Callable[[Array], Array]) -> tuple[int, int]:
        first = int(np.argmax(is_bad))
        return int(rows[first]), self.positions[int(np.argmax(test(dense(values[[first]])[0])))]

    def _no_count(self, row: int, position: int) -> LatentmapError:
        cell = spelled(self.table.column(position).iloc[row])
        cause = f"the value {cell} is no count, but `measurement: counts` needs whole numbers from 0 up"
        fix = "give the raw counts, not normalised ones, or take `measurement: counts` out of the study"
        if self.table.other_parts:
            parts = listed(f"`{part}`" for part in self.table.other_parts)
            fix += (
                f". This file also has {parts}: if one holds the counts, name it in the study's `data`, "
                "or for `encode` and `edit` with --part"
            )
        return LatentmapError(cause, fix, self.table.place(row, position))


def is_no_count(values: Array) -> Array:
    """Which values are negative or fractional."""
    return (values < 0) | (values != np.floor(values)) if values.dtype.kind == "f" else values < 0


def unusable_cell(table: Table, row: int, position: int, is_bad: Array, fix: str) -> UnusableCellError:
    """The error for the first cell that cannot be used. `is_bad` marks all the rows that have one."""
    cell = spelled(table.column(position).iloc[row])
    is_infinite = cell.casefold().lstrip("+-") in ("inf", "infinity")
    problem = "missing" if cell.casefold() in NO_NUMBER else "infinite" if is_infinite else "not a number"
    cause = f"the value {cell[:40]!r} is {problem} ({counted(int(is_bad.sum()), 'such row')} of {len(is_bad):,})"
    if table.layout.decimal and is_number(cell) and not is_infinite:
        fix = "it has another decimal mark than the one stated, so correct the cell or the key `decimal`"
    return UnusableCellError(cause, fix, table.place(row, position))


def feature_positions(
    table: Table, features: Sequence[str] | None, count: int, described: Collection[str] = ()
) -> list[int]:
    """The features' columns: by name where both sides have names, and otherwise by order.

    Args:
        table: Where to look.
        features: Their names, if they have any.
        count: Their number.
        described: Columns that serve another purpose, and so do not count in the order.
    """
    positions = undescribed(table, described)
    titles = [table.title(position) for position in positions] if table.names else []
    is_numbered = _are_numbers_from_zero(titles)
    if features and table.names is not None:
        has_names_to_match = not is_numbered and not _are_numbers_from_zero(features)
        lacking = [name for name in features if not table.has(name)]
        if has_names_to_match and len(lacking) > 1:
            cause = f"{len(lacking):,} of the {len(features):,} features are no columns here: "
            fix = f"give each under that name; the columns here are {listed(map(repr, titles or table.names), most=4)}"
            fix += table.hint_on_layout(lacking)
            raise LatentmapError(cause + listed(map(repr, lacking), most=4), fix, Place(table.source))
        if has_names_to_match or not lacking:
            return [table.position(name, is_feature=True) for name in features]
    if len(positions) != count:
        cause = f"there are {counted(len(positions), 'column')} here, but {counted(count, 'feature')}"
        fix = "without names, columns are matched by order: give exactly the features"
        raise LatentmapError(cause, fix, Place(table.source))
    return sorted(positions, key=lambda position: int(table.title(position))) if is_numbered else positions


def undescribed(table: Table, described: Collection[str]) -> list[int]:
    """The columns that are no note, no index, and none of those named."""
    taken = {table.position(name) for name in described if table.has(name)}
    return [position for position in table.measurements() if position not in taken]


def default_features(tables: Sequence[Table], described: Collection[str]) -> tuple[list[str] | None, list[str]]:
    """The names of the features, on which all tables must agree; and of the columns left out for holding no number."""
    found: list[tuple[Table, list[int]]] = []
    for table in tables:
        kept = undescribed(table, described)
        if table.names is None or (table.has_default_names and kept == table.measurements()):
            continue
        if unnamed := [position for position in kept if not table.names[position] and not table.is_text(position)]:
            raise LatentmapError(f"column {unnamed[0] + 1} has no name", "name it, or remove it", Place(table.source))
        found.append((table, [position for position in kept if table.names[position]]))
    if not found:
        return None, []
    numeric = {folded(table.title(n)) for table, kept in found for n in kept if not table.is_text(n)}
    titles = [[table.title(n) for n in kept] for table, kept in found]
    features = [name for name in titles[0] if folded(name) in numeric]
    uncommon = numeric - set(map(folded, features))
    for (table, _), names in zip(found[1:], titles[1:], strict=True):
        if names == titles[0]:
            continue
        for name in features:
            table.position(name, is_feature=True)
        if extra := [name for name in names if folded(name) in uncommon]:
            cause = f"the column {extra[0]!r} is not in {found[0][0].source}"
            raise LatentmapError(cause, "list the common columns under `features`", Place(table.source))
    if not features:
        fix = "check the file, or give its `separator` and `header` under `data`"
        raise LatentmapError("no column holds numbers", fix, Place(found[0][0].source))
    everything = dict.fromkeys(name for names in titles for name in names)
    return features, [name for name in everything if folded(name) not in numeric]


def _are_numbers_from_zero(names: Sequence[str]) -> bool:
    return bool(names) and names[0].isdecimal() and set(names) == set(map(str, range(len(names))))


def _is_not_finite(values: Array) -> Array:
    return np.asarray(~np.isfinite(values))


def _rows_with(matrix: Matrix, test: Callable[[Array], Array]) -> Array:
    """Which rows have a value for which the test is true. It must be false for 0."""
    found = [
        test(dense(piece)).any(axis=1) if test(stored(piece)).any() else np.zeros(piece.shape[0], dtype=bool)
        for piece in row_pieces(matrix)
    ]
    return np.concatenate(found)
