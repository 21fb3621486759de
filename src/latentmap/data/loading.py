"""A study's rows, with the same features in the same order in every dataset."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from latentmap.data.categories import Covariate, Doses, Units, category_labels, names_categories, stated_labels
from latentmap.data.columns import spelled
from latentmap.data.features import Features, default_features, feature_positions, undescribed
from latentmap.data.images import Images
from latentmap.data.matrices import Array
from latentmap.data.reading import described, opened
from latentmap.data.rows import Data, Rows
from latentmap.data.selection import NoRowsError, Pool, Selector
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place, counted, listed
from latentmap.files import PathLike
from latentmap.study import Study, as_study

_IDS_KEPT = 100
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?[^\d\s]{1,6}|[$€£] ?\d[\d.,]*")


def load_data(
    study: Study | PathLike,
    data: Any = None,
    *,
    features: Sequence[str] | None = None,
    drop_missing: bool = False,
    optional: Collection[str] = (),
) -> Data:
    """The rows of every dataset. A sparse matrix stays sparse, and a memory map stays one.

    Args:
        study: The study, or the path of its file.
        data: Rows in place of the study's files: {dataset: array, sparse matrix, DataFrame, AnnData or path}.
            Where the study has `data: {by: ...}`, it may also be one DataFrame or AnnData with that column.
        features: The features' names, in place of the study's own.
        drop_missing: Leave out rows with a missing, infinite or non-numeric feature or covariate. `notes` counts them.
        optional: Datasets that may have no `data`, or no row with their label. They are then left out.
    """
    study = as_study(study)
    if not study.datasets:
        raise LatentmapError("the study has no datasets", "add them under `datasets`")
    given, shared = (data, None) if isinstance(data, Mapping) else ({}, data)
    given = given if isinstance(given, Data) else {str(name): rows for name, rows in given.items()}
    if shared is not None and study.data is None:
        fix = "pass {dataset name: array or DataFrame}; one table for all needs `data: {by: COLUMN}` in the study"
        raise LatentmapError("data must be a mapping", fix)
    for name in given:
        study.dataset(name)
    features, optional = features or study.features, {*optional, *(study.references if study.differences else ())}
    if isinstance(data, Data) and _is_ready(data, study, features, optional):
        return _as_loaded(data, study)

    roles = _columns_with_a_role(study)
    selector = Selector(study, [*(features or ()), *roles], shared)
    chosen: dict[str, tuple[Pool, Array]] = {}
    absent: dict[str, LatentmapError] = {}
    for name in study.datasets:
        try:
            chosen[name] = _whole(study, given, name, selector.expected) if name in given else selector.rows(name)
        except NoRowsError as error:
            absent[name] = LatentmapError(error.cause, error.fix, error.place)  # without the traceback's hold on files
    if required := [name for name in absent if name not in optional or not chosen]:
        raise absent[required[0]]

    pools = _rows_in_use(chosen)
    _require_one_kind([pool.content for pool in pools])
    roles += [pool.id_column for pool in pools if pool.id_column]
    tables = list(dict.fromkeys(pool.content for pool in pools if isinstance(pool.content, Table)))
    notes = list(selector.leftovers())
    notes += [f"Skipped in {Path(table.source).name}: {table.skipped}." for table in tables if table.skipped]
    if tables and features is None:
        features, wordy = default_features(tables, roles)
        notes += [_left_out(tables[0], wordy)] if wordy else []
    count = len(features or undescribed(tables[0], roles)) if tables else 0
    numbers: dict[Table | Images, Features] = {
        table: Features(table, feature_positions(table, features, count, roles)) for table in tables
    }
    if not given:
        _require_truth(study, list(pools))
    categorical = {c for c in study.covariates if names_categories([(*p.locate(c), r) for p, r in pools.items()])}
    controls = _rows_in_use({name: chosen[name] for name in study.references if name in chosen})
    readers = {
        pool: _PoolReader(study, pool, numbers.get(pool.content), categorical, controls.get(pool, np.arange(0)))
        for pool in pools
    }
    rows = {}
    for name, (pool, wanted) in chosen.items():
        rows[name] = readers[pool].take(wanted, drop_missing)
        if dropped := len(wanted) - len(rows[name]):
            notes.append(f"Dropped {counted(dropped, 'row')} of {len(wanted):,} in {name!r}.")
        if isinstance(data, Data) and name in data:
            rows[name] = replace(rows[name], truth=data.rows[name].truth)
    read = (*map(described, selector.files.values()), *selector.pairings)
    columns, ids = tuple(features) if tables and features else None, _first_ids(tables[0]) if tables else ()
    return Data(rows, columns, tuple(notes), read=read, first_ids=ids, absent=absent, loaded_from=_keyed_columns(study))


def column_labels(given: Any, column: str) -> tuple[Array, Table]:
    """Each row's label in a column, with "" where it has none; and the table, which `load_data` takes as its `data`.

    Args:
        given: A path, a DataFrame or an AnnData.
        column: The column's name.
    """
    content = opened(given, "the data", expected=[column])
    table, position = Pool(content).locate(column)
    return stated_labels(table, position).text(), table


def learned_elsewhere(study: Study, present: Collection[str]) -> list[str]:
    """The other datasets of the study all of whose mechanisms occur in the `present` ones, which have rows."""
    changes = [change for name in present for change in study.changes(name).values()]
    seen, changed_in = set(changes), Counter(change.latent for change in changes)
    never_usual = {latent for latent, count in changed_in.items() if count == len(present)}
    others = {name: study.changes(name) for name in study.datasets if name not in present}
    return [name for name, own in others.items() if seen.issuperset(own.values()) and never_usual <= own.keys()]


class _PoolReader:
    """Reads the columns of one pool once, and hands out rows."""

    def __init__(
        self, study: Study, pool: Pool, features: Features | None, categorical: Collection[str], controls: Array
    ) -> None:
        self.content, self.features, self.is_counts = pool.content, features, study.measurement == "counts"
        self.covariates = {name: Covariate(*pool.locate(name), name in categorical) for name in study.covariates}
        self.groups = category_labels(*pool.locate(study.split_by)) if study.split_by else None
        self.units = Units(*pool.locate(study.unit)) if study.unit else None
        self.doses = Doses(*pool.locate(study.dose), controls) if study.dose else None
        # A gap in the truth is NaN: it only costs that row its place in the scores.
        self.truth = {
            latent: np.hstack([table.values([position]) for table, position in map(pool.locate, columns)])
            for latent, columns in study.truth.items()
            if all(map(pool.holder, columns))
        }

    def take(self, rows: Array, drop_missing: bool) -> Rows:
        for column in filter(None, [*self.covariates.values(), self.units, self.doses]):
            rows = column.usable(rows, drop_missing)
        if self.features is None:
            values: Any = self.content.take(rows)
        else:
            values, rows = self.features.usable(rows, drop_missing=drop_missing, counts=self.is_counts)
        truth = {latent: columns[rows] for latent, columns in self.truth.items()}
        covariates = {name: covariate.values[rows] for name, covariate in self.covariates.items()}
        units, doses = (column.values[rows] if column else None for column in (self.units, self.doses))
        return Rows(values, truth, self.groups.text(rows) if self.groups else None, covariates, units, doses)


def _columns_with_a_role(study: Study) -> list[str]:
    """The columns that the study uses for something else than features."""
    sources = filter(None, [study.data, *(dataset.data for dataset in study.datasets.values())])
    selecting = [column for source in sources for column in (*source.where, source.by, source.domain)]
    truth = [column for columns in study.truth.values() for column in columns]
    return list(
        dict.fromkeys(filter(None, [*truth, *selecting, *study.covariates, study.split_by, study.unit, study.dose]))
    )


def _whole(study: Study, given: Mapping[str, Any], name: str, expected: Collection[str]) -> tuple[Pool, Array]:
    """All the rows that were passed for this dataset."""
    label, labels = f"dataset {name!r}", None
    if isinstance(given, Data):
        held = _held_columns(given, name, study)
        for column in _keyed_columns(study).values():
            if column not in held and column not in (given.columns or ()):
                cause = f"these rows were loaded without the column {column!r}, which the study needs"
                raise LatentmapError(cause, "load them with this study, or pass the table itself", Place(label))
        labels = Table.of_columns(held, label) if held else None
    if isinstance(given, Data) and not given.has_images:
        content: Table | Images = Table.of_array(given[name], label, given.columns)
    else:
        content = opened(given[name], label, expected=expected)
    return Pool(content, labels), np.arange(len(content))


def _keyed_columns(study: Study) -> dict[str, str]:
    """The column that the study names for each of these attributes of `Rows`."""
    named = {"groups": study.split_by, "units": study.unit, "doses": study.dose}
    return {attribute: column for attribute, column in named.items() if column}


def _held_columns(data: Data, dataset: str, study: Study) -> dict[str, Array]:
    """What loaded rows hold beside their features, by column. Rows that come from no file take the study's names."""
    rows, names = data.rows[dataset], {**_keyed_columns(study), **data.loaded_from}
    held = {column: getattr(rows, attribute) for attribute, column in names.items()}
    return {**{column: values for column, values in held.items() if values is not None}, **rows.covariates}


def _left_out(table: Table, wordy: list[str]) -> str:
    """With a word on the columns in which a reader may well see numbers."""
    note = f"Left out for holding no numbers: {listed(map(repr, wordy))}."
    titles = (position for position in table.measurements() if table.title(position) in wordy)
    cells = [spelled(table.column(position).iloc[0]) for position in titles]
    if with_unit := next(filter(_WITH_UNIT.fullmatch, cells), None):
        return f"{note} A cell such as {with_unit!r} is no number: write it without its unit."
    is_sheet = table.layout.header is not None and table.layout.separator is None
    return f"{note} A formula counts only once Excel has saved its value." if is_sheet and "" in cells else note


def _first_ids(table: Table) -> tuple[str, ...]:
    ids = table.column(0) if table.ids is None and table.is_text(0) else table.ids
    labels = () if ids is None else tuple(map(spelled, ids.iloc[:_IDS_KEPT]))
    return labels if len(set(labels)) == len(labels) else ()


def _rows_in_use(chosen: Mapping[str, tuple[Pool, Array]]) -> dict[Pool, Array]:
    parts: dict[Pool, list[Array]] = {}
    for pool, rows in chosen.values():
        parts.setdefault(pool, []).append(rows)
    return {pool: np.concatenate(rows) for pool, rows in parts.items()}


def _is_ready(data: Data, study: Study, features: Sequence[str] | None, optional: Collection[str]) -> bool:
    """Whether rows that were loaded before are all that the study asks for."""
    lacking = [name for name in study.datasets if name not in data]
    has_datasets = all(name in optional and (name in data.absent or not study.source(name)) for name in lacking)
    has_covariates = all(name in rows.covariates for rows in data.rows.values() for name in study.covariates)
    has_features = features is None or data.has_images or data.columns == tuple(features)
    has_keyed = all(
        data.loaded_from.get(attribute, column) == column and getattr(rows, attribute) is not None
        for attribute, column in _keyed_columns(study).items()
        for rows in data.rows.values()
    )
    return len(data) > 0 and has_datasets and has_covariates and has_features and has_keyed


def _as_loaded(data: Data, study: Study) -> Data:
    unasked: dict[str, Any] = dict.fromkeys({"units", "doses"} - _keyed_columns(study).keys())
    rows = {name: replace(data.rows[name], **unasked) for name in study.datasets if name in data}
    for name in rows if study.measurement == "counts" and not data.has_images else ():
        table = Table.of_array(data[name], f"dataset {name!r}", data.columns)
        Features(table, list(range(len(table.columns)))).usable(np.arange(len(table)), counts=True)
    return replace(data, rows=rows)


def _require_truth(study: Study, pools: list[Pool]) -> None:
    """Were a truth column misspelt, the real one would become a feature."""
    for column in (column for columns in study.truth.values() for column in columns):
        if not any(pool.holder(column) for pool in pools):
            pools[0].locate(column)


def _require_one_kind(contents: list[Table | Images]) -> None:
    sources = [content for content in contents if isinstance(content, Images)]
    if 0 < len(sources) < len(contents):
        raise LatentmapError("some datasets are images, and others tables", "use one kind for all")
    for images in sources[1:]:
        if images.shape[:2] != sources[0].shape[:2]:
            sizes = ["×".join(map(str, one.shape[1::-1])) for one in (images, sources[0])]
            cause = f"these images are {sizes[0]}, but those of {sources[0].source} are {sizes[1]}"
            raise LatentmapError(cause, "bring all to one size", Place(images.source))
