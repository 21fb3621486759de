"""A screen as `discover` reads it: one table, the rows of each condition, and none of the held-out ones."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from latentmap.data.categories import Covariate, names_categories
from latentmap.data.columns import folded
from latentmap.data.features import Features, default_features, feature_positions, is_no_count, undescribed
from latentmap.data.loading import column_labels
from latentmap.data.reading import IN_MEMORY, opened
from latentmap.data.rows import Rows
from latentmap.data.splitting import HELD_OUT, fingerprints, split
from latentmap.data.table import Table
from latentmap.discovery.bookkeeping import BATCH_NAMES, bookkeeping
from latentmap.discovery.labels import condition_rows, require_enough_rows
from latentmap.errors import LatentmapError, Place, counted, listed
from latentmap.stats import covariates as regressors
from latentmap.stats.counts import depth_warnings, totals
from latentmap.stats.matrices import Array, Matrix, stored
from latentmap.study.sources import Layout, with_layout_flag, written_part

_FEW_REPEATS = 0.1  # of the rows


@dataclass(frozen=True, eq=False)
class Screen:
    """The rows that may inform a draft.

    Attributes:
        rows: The numbers of each condition's rows, the control first. They stand in an order that depends only on
            their content, and is as good as random.
        sizes: How many rows each condition has, the held-out ones included.
        keys: What a study says of these data: `data`, `measurement`, `covariates` and `features`.
        notes: What was left out in reading.
    """

    rows: dict[str, Array]
    sizes: dict[str, int]
    keys: dict[str, Any]
    notes: list[str]
    features: Features
    covariates: tuple[regressors.Regressor, ...]
    covariate_codes: Array

    @property
    def has_counts(self) -> bool:
        return bool(self.keys["measurement"] == "counts")

    def values(self, rows: Array) -> Matrix:
        """The features of these rows."""
        return self.features.usable(rows)[0]

    def design(self, rows: Array) -> Array:
        """The covariates of these rows, as the columns of a regression."""
        return regressors.design_matrix(self.covariates, self.covariate_codes[rows])


@contextmanager
def fixes_without_a_study() -> Iterator[None]:
    """Rewords a reader's advice for a user who has only the data."""
    try:
        yield
    except LatentmapError as error:
        if not error.fix:
            raise
        fix = error.fix.replace("out of `features`", "out with --ignore").replace(", or a table of `labels`", "")
        raise LatentmapError(error.cause, with_layout_flag(fix), error.place) from None


def read_screen(
    data: Any,
    by: str,
    control: str,
    *,
    covariates: Sequence[str],
    ignore: Sequence[str],
    counts: bool,
    part: str | None,
    layout: Layout,
    min_rows: int,
    drop_missing: bool,
) -> Screen:
    """The arguments are those of `discover`. The table is not copied, so that a large screen fits in memory once."""
    if data is None or isinstance(data, np.ndarray | Mapping):
        fix = "pass a file, a DataFrame or an AnnData that holds all rows"
        raise LatentmapError(f"a screen is one table with a column {by!r}", fix)
    _, table = column_labels(opened(data, "the data", part=part, expected=[by], layout=layout), by)
    rows, notes = condition_rows(table, by, control, min_rows=min_rows, drop_missing=drop_missing)
    by, *covariates = (table.title(table.position(name)) for name in (by, *covariates))
    if by in covariates:
        cause = f"{by!r} names the conditions, so removing its effect would leave nothing to find"
        raise LatentmapError(cause, "take it out of the covariates", Place(table.source))
    covariates = list(dict.fromkeys(covariates))
    features, listing, left_out = _features(table, [by, *covariates], ignore, rows, counts)
    notes += [*left_out, *_forgotten_batches(table, [by, *covariates], ignore, features)]

    labelled = np.concatenate(list(rows.values()))
    columns = {
        name: Covariate(table, position, names_categories([(table, position, labelled)]))
        for name, position in zip(covariates, map(table.position, covariates), strict=True)
    }
    found = {name: _surveyed(own, features, columns.values(), counts, drop_missing) for name, own in rows.items()}
    require_enough_rows({name: one.usable for name, one in found.items()}, Place(table.source))
    notes += _notes_on_values(list(found.values()), len(labelled), counts)
    if counts:
        found_of_depth = depth_warnings({name: one.totals for name, one in found.items()})
        notes += [f"{message} To mend that, {fix}." for message, fix, _ in found_of_depth]

    informing = {name: one.informing for name, one in found.items()}
    kept = np.concatenate(list(informing.values()))
    described = regressors.described(covariates, [{name: column.values[kept] for name, column in columns.items()}])
    codes = np.zeros((len(table), len(described)))
    codes[kept] = regressors.coded(described, {name: one.values[kept] for name, one in columns.items()}, len(kept))
    keys = {
        "data": _source(data, by, part) | layout.to_keys(),
        "measurement": "counts" if counts else "continuous",
        "covariates": covariates,
        "features": listing,
    }
    sizes = {name: len(one.usable) for name, one in found.items()}
    return Screen(informing, sizes, keys, notes, features, described, codes)


def _features(
    table: Table, roles: list[str], ignore: Sequence[str], rows: dict[str, Array], counts: bool
) -> tuple[Features, list[str] | None, list[str]]:
    """The features; their names, if the study must list them; and notes on the columns that were left out."""
    usual, wordy = default_features([table], roles)
    positions = feature_positions(table, usual, len(usual or undescribed(table, roles)), roles)
    ignored = {table.position(name, is_feature=True) for name in ignore}
    kept, notes = [position for position in positions if position not in ignored], []
    if table.skipped:
        notes.append(f"Skipped: {table.skipped}.")
    if wordy := [name for name in wordy if folded(name) not in map(folded, ignore)]:
        notes.append(f"Left out for holding no numbers: {listed(wordy)}.")
    if not kept:
        raise LatentmapError("no feature is left", "ignore fewer columns", Place(table.source))
    if table.matrix is None:  # a matrix, as in AnnData, keeps what describes its rows apart
        reasons = bookkeeping([table.title(position) for position in kept], table.values(kept), rows, counts)
        kept = [position for position in kept if table.title(position) not in reasons]
        if reasons:
            notes.append(f"Not taken for features: {listed(f'{name} ({why})' for name, why in reasons.items())}.")
    return Features(table, kept), None if kept == positions else list(map(table.title, kept)), notes


def _forgotten_batches(table: Table, roles: list[str], ignore: Sequence[str], features: Features) -> Iterator[str]:
    unaccounted = set(BATCH_NAMES) - set(map(folded, [*roles, *ignore]))
    for position, name in enumerate(table.names or ()):
        if folded(name) in unaccounted and position not in features.positions and len(table.labels(position).names) > 1:
            yield (
                f"The column {name!r} looks like a batch. If it changes the features, "
                "name it with --covariate, or its effect may pass for a factor."
            )


class _Survey(NamedTuple):
    """One condition's rows that lack no value, those of them that may inform the draft, and what their values are."""

    usable: Array
    informing: Array
    repeats: int
    looks_counted: bool
    has_zeros: bool
    totals: Array


def _surveyed(
    rows: Array, features: Features, covariates: Iterable[Covariate], counts: bool, drop_missing: bool
) -> _Survey:
    for covariate in covariates:
        rows = covariate.usable(rows, drop_missing)
    values, rows = features.usable(rows, drop_missing=drop_missing)
    looks_counted = not is_no_count(stored(values)).any()
    if counts and not looks_counted:
        _refuse_other_numbers(features, rows)
    prints = fingerprints(values)
    repeats = len(prints) - len(np.unique(prints))
    return _Survey(rows, rows[_informing(values, prints)], repeats, looks_counted, values.min() == 0, totals(values))


def _notes_on_values(surveys: Sequence[_Survey], labelled: int, counts: bool) -> Iterator[str]:
    if dropped := labelled - sum(len(one.usable) for one in surveys):
        yield f"Left out for a missing value: {counted(dropped, 'row')}. `fit` needs --drop-missing too."
    if not counts and all(one.looks_counted for one in surveys) and any(one.has_zeros for one in surveys):
        yield "All features are whole numbers from 0 up. If they are counts, pass --counts."
    if (repeats := sum(one.repeats for one in surveys)) > _FEW_REPEATS * labelled:
        yield (
            f"Exactly like another row of their condition: {counted(repeats, 'row')}. "
            "If these are copies, remove them, since they make chance differences look like effects."
        )


def _informing(values: Matrix, prints: Array) -> Array:
    """The places of the rows that `evaluate` does not hold out, by their fingerprints."""
    order = np.argsort(prints, kind="stable")
    return np.asarray(order[split({"": Rows(values)}, {"": prints})[""][order] != HELD_OUT])


def _refuse_other_numbers(features: Features, rows: Array) -> None:
    try:
        features.usable(rows, counts=True)
    except LatentmapError as error:
        fix = "give the raw counts, not normalised ones, or leave out --counts"
        if parts := [repr(part.partition(": ")[2]) for part in features.table.other_parts]:
            fix += f". This file also has {listed(parts)}: if one holds the counts, name it with --part"
        raise LatentmapError("--counts needs whole numbers from 0 up, and this is none", fix, error.place) from None


def _source(data: Any, by: str, part: str | None) -> dict[str, str]:
    file = data if isinstance(data, str | os.PathLike) else getattr(data, "isbacked", False) and data.filename
    key, _, name = written_part(part).partition(": ") if part else ("", "", "")
    return {"file": str(Path(file or IN_MEMORY).absolute()), "by": by} | ({key: name} if part else {})
