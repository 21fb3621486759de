"""Which columns of a table are the features, and their numbers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from copy import copy
from functools import cached_property

import numpy as np
from scipy import sparse

from latentmap.data.columns import folded, spelled
from latentmap.data.lazy import LazyMatrix
from latentmap.data.numbers import NO_NUMBER, is_number
from latentmap.data.sample import sampled
from latentmap.data.streaming import Stream
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place, UnusableCellError, counted, listed
from latentmap.stats.matrices import Array, Matrix, dense, row_pieces, stored, take_rows

LEAST_DISPERSION = 0.7  # variance over mean, which is 1 for Poisson counts and more for most others
_ROWS_TO_JUDGE = 30
_NEARLY_ALL = 0.9


class Features:
    """The numbers in some columns of a table. They are read once, however many datasets take rows from them."""

    def __init__(self, table: Table, positions: list[int]) -> None:
        self.table, self.positions = table, positions
        self._columns: Array | None = None
        self._can_be_ignored = False
        if table.matrix is None or max(positions, default=0) >= table.matrix.shape[1]:
            self._matrix: Matrix | LazyMatrix = table.values(positions)
        else:
            self._matrix = table.matrix
            self._columns = None if positions == list(range(table.matrix.shape[1])) else np.array(positions)

    def only(self, places: list[int]) -> Features:
        """Those at these `places`. They are a user's choice and no model's, so errors may advise to leave one out."""
        kept = copy(self)
        kept._can_be_ignored = True
        if len(places) < len(self.positions):
            kept.positions = [self.positions[place] for place in places]
            kept._columns = np.array(places) if self._columns is None else self._columns[places]
        return kept

    @property
    def stream(self) -> Stream:
        """For a pass over the rows that never holds them all."""
        return Stream([self._matrix], self._columns)

    @property
    def may_have_gaps(self) -> bool:
        """Whether a column could be mostly missing. No tool stores such a one in a sparse matrix."""
        return bool(self._matrix.dtype.kind == "f" and not sparse.issparse(self._matrix[:1]))

    def has_misread_cells(self, place: int) -> bool:
        """Whether this feature has cells with digits that make no number, as with another decimal mark."""
        position = self.positions[place]
        if self.table.matrix is not None and position < self.table.matrix.shape[1]:
            return False
        cells = self.table.column(position)[np.isnan(self.table.values([position])[:, 0])]
        return bool(cells.astype(str).str.contains(r"\d").any())

    def values(self, rows: Array) -> Matrix:
        """The matrix of these rows, with NaN for whatever is no number."""
        if isinstance(self._matrix, LazyMatrix):
            return self.stream.take(rows)
        values = take_rows(self._matrix, rows)
        return values if self._columns is None else values[:, self._columns]

    def usable(self, rows: Array, *, drop_missing: bool = False, counts: bool = False) -> tuple[Matrix, Array]:
        """The matrix of these rows, and the numbers of the rows that it holds.

        Args:
            rows: Row numbers, from 0.
            drop_missing: Leave out the rows with a missing, infinite or non-numeric value, which are otherwise refused.
            counts: Refuse negative values, and fractions that look normalised.
        """
        values = self.values(rows)
        is_bad = _rows_with(values, _is_not_finite)
        if is_bad.any():
            if not drop_missing or is_bad.all():
                raise self._unusable(values, rows, is_bad)
            values, rows = values[np.flatnonzero(~is_bad)], rows[~is_bad]
        if counts and _rows_with(values, is_no_count).any():
            test = is_no_count if self._look_normalised else _is_negative
            if (is_bad := _rows_with(values, test)).any():
                raise self._no_count(*self._first(values, rows, is_bad, test))
        return values, rows

    def with_gaps(self, rows: Array) -> list[str]:
        """The names of the columns that lack a number in these rows, those that lack most first."""
        gaps = sum(_is_not_finite(dense(piece)).sum(axis=0) for piece in row_pieces(self.values(rows)))
        order = np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps)]
        return [self.table.title(self.positions[place]) for place in order]

    @cached_property
    def _look_normalised(self) -> bool:
        """Counts that were shared out between genes still scatter as Poisson's do, and their rows' totals differ."""
        [rows] = sampled([len(self.table)], len(self.positions)).values()
        values = np.nan_to_num(dense(self.values(rows)).astype(float), posinf=0, neginf=0)
        if len(values) < _ROWS_TO_JUDGE:
            return bool((values != np.floor(values)).sum() > _NEARLY_ALL * np.count_nonzero(values))
        totals, means = values.sum(axis=1), values.mean(axis=0)
        largest = means >= max(np.quantile(means, 0.9), means.max() / 1e3)
        dispersion = np.median(values[:, largest].var(axis=0) / means[largest].clip(1e-9))
        return bool(dispersion < LEAST_DISPERSION or totals.std() < 1e-3 * totals.mean())

    def _first(self, values: Matrix, rows: Array, is_bad: Array, test: Callable[[Array], Array]) -> tuple[int, int]:
        first = int(np.argmax(is_bad))
        return int(rows[first]), self.positions[int(np.argmax(test(dense(values[[first]])[0])))]

    def _unusable(self, values: Matrix, rows: Array, is_bad: Array) -> LatentmapError:
        columns = listed(map(repr, self.with_gaps(rows[is_bad])), most=4)

        def worded(ignoring: str) -> str:
            ways = ["correct it"]
            ways += [f"leave out {columns} with {ignoring}"] if self._can_be_ignored else []
            return ", or ".join(ways + ([] if is_bad.all() else ["drop such rows with --drop-missing"]))

        row, position = self._first(values, rows, is_bad, _is_not_finite)
        return unusable_cell(self.table, row, position, is_bad, worded("`ignore`"), worded("--ignore"))

    def _no_count(self, row: int, position: int) -> LatentmapError:
        cell = spelled(self.table.column(position).iloc[row])
        cause = f"the value {cell} is no count: these features look scaled or normalised"
        fix = "give the raw counts, or take `measurement: counts` out of the study"
        flag_fix = "give the raw counts" + ", or leave out --counts" * self._can_be_ignored
        if parts := self.table.other_parts:
            advice = ". This file also has {}: if one holds the counts, name it {}"
            fix += advice.format(listed(f"`{part}`" for part in parts), "in the study's `data`")
            flag_fix += advice.format(listed(repr(part.partition(": ")[2]) for part in parts), "with --part")
        return LatentmapError(cause, fix, self.table.place(row, position), flag_fix=flag_fix)


def is_no_count(values: Array) -> Array:
    """Which values are negative or fractional."""
    return (values < 0) | (values != np.floor(values)) if values.dtype.kind == "f" else values < 0


def unusable_cell(
    table: Table, row: int, position: int, is_bad: Array, fix: str, flag_fix: str | None = None
) -> UnusableCellError:
    """The error for the first cell that cannot be used. `is_bad` marks all the rows that have one."""
    cell = spelled(table.column(position).iloc[row])
    is_infinite = cell.casefold().lstrip("+-") in ("inf", "infinity")
    problem = "missing" if cell.casefold() in NO_NUMBER else "infinite" if is_infinite else "not a number"
    value = f"the value {cell[:40]!r}" if cell else "the value"
    cause = f"{value} is {problem} ({counted(int(is_bad.sum()), 'such row')} of {len(is_bad):,})"
    if table.layout.decimal and is_number(cell) and not is_infinite:
        fix = "it has another decimal mark than the one stated, so correct the cell or the stated `decimal`"
        flag_fix = f"{fix} (--layout decimal=VALUE)"
    return UnusableCellError(cause, fix, table.place(row, position), flag_fix=flag_fix)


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
            error = LatentmapError(cause + listed(map(repr, lacking), most=4), fix, Place(table.source))
            raise table.with_hint_on_layout(error, lacking)
        if has_names_to_match or not lacking:
            return [table.position(name, is_feature=True) for name in features]
    if len(positions) != count:
        cause = f"found {counted(len(positions), 'column')} here, but {counted(count, 'feature')}"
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
        flag_fix = "check the file, or give its `separator` and `header` with --layout KEY=VALUE"
        raise LatentmapError("no column holds numbers", fix, Place(found[0][0].source), flag_fix=flag_fix)
    everything = dict.fromkeys(name for names in titles for name in names)
    return features, [name for name in everything if folded(name) not in numeric]


def _are_numbers_from_zero(names: Sequence[str]) -> bool:
    return bool(names) and names[0].isdecimal() and set(names) == set(map(str, range(len(names))))


def _is_negative(values: Array) -> Array:
    return values < 0


def _is_not_finite(values: Array) -> Array:
    return np.asarray(~np.isfinite(values))


def _rows_with(matrix: Matrix, test: Callable[[Array], Array]) -> Array:
    """Which rows have a value for which the test is true. It must be false for 0."""
    found = [
        test(dense(piece)).any(axis=1) if test(stored(piece)).any() else np.zeros(piece.shape[0], dtype=bool)
        for piece in row_pieces(matrix)
    ]
    return np.concatenate(found)
