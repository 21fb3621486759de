"""A study's rows, with the same features in the same order in every dataset."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from latentmap.data.account import ColumnAccount, account_of_columns, left_out_note
from latentmap.data.categories import (
    Covariate,
    Doses,
    Units,
    category_labels,
    doubtful_quantities,
    names_categories,
)
from latentmap.data.columns import folded, spelled
from latentmap.data.features import Features
from latentmap.data.finding import Finding
from latentmap.data.images import Images
from latentmap.data.reading import described, files_of, opened
from latentmap.data.rows import Data, Rows
from latentmap.data.selection import NoRowsError, Pool, Selector
from latentmap.data.table import Table
from latentmap.data.units import in_batches_of_their_own, unnamed_design
from latentmap.errors import LatentmapError, Place, counted, listed
from latentmap.files import PathLike
from latentmap.stats.matrices import Array
from latentmap.study import Study, as_study

_IDS_KEPT = 100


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
    are_fixed = bool(features)
    ignore, features = () if are_fixed else study.ignore, features or study.features
    optional = {*optional, *(study.references if study.differences else ())}
    optional |= {name for name, dataset in study.datasets.items() if dataset.planned}
    if isinstance(data, Data):  # which lacks the columns that were ignored when it was loaded
        ignore = tuple(name for name in ignore if folded(name) in map(folded, data.columns or ()))
    if isinstance(data, Data) and not ignore and _is_ready(data, study, features, optional):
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
    if not given:
        _require_truth(study, list(pools))
    tables = _named_alike(pools)
    by_table = {table: [rows for pool, rows in chosen.values() if pool.content is table] for table in tables}
    is_counts = study.measurement == "counts"
    account = account_of_columns(
        by_table, roles, features=features, ignore=ignore, counts=is_counts, are_fixed=are_fixed
    )
    findings = [*map(left_out_note, selector.leftovers()), *account.notes]
    categorical = {c for c in study.covariates if names_categories([(*p.locate(c), r) for p, r in pools.items()])}
    controls = _rows_in_use({name: chosen[name] for name in study.references if name in chosen})
    readers = {pool: _PoolReader(study, pool, account, categorical, controls.get(pool, np.arange(0))) for pool in pools}
    rows = {name: readers[pool].take(wanted, drop_missing) for name, (pool, wanted) in chosen.items()}
    findings += _on_dropped({name: (len(rows[name]), len(wanted)) for name, (_, wanted) in chosen.items()}, readers)
    notes = tuple(finding.message for finding in findings)
    findings += doubtful_quantities(
        {c: np.concatenate([r.covariates[c] for r in rows.values()]) for c in study.covariates}
    )
    findings += _unnamed_design(study, chosen, readers, [*roles, *study.ignore, *(account.names or ())])
    if isinstance(data, Data):
        rows = {name: replace(own, truth=data.rows[name].truth) if name in data else own for name, own in rows.items()}
    return Data(
        rows,
        account.names,
        notes,
        read=(*map(described, selector.files.values()), *selector.pairings),
        first_ids=_first_ids(tables[0]) if tables else (),
        absent=absent,
        loaded_from=_keyed_columns(study),
        left_out=account.left_out,
        findings=tuple(findings),
        twin_ids=data.twin_ids if isinstance(data, Data) else tables[0].twin_ids() if tables else {},
        reads=(*files_of(data), *files_of(selector.files)),
    )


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
        self, study: Study, pool: Pool, account: ColumnAccount, categorical: Collection[str], controls: Array
    ) -> None:
        self.content, self.is_counts = pool.content, study.measurement == "counts"
        self.features = account.features[pool.content] if isinstance(pool.content, Table) else None
        self.with_gaps: list[str] = []  # the columns for whose sake rows were dropped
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
            rows, before = column.usable(rows, drop_missing), rows
            self.with_gaps += [column.table.title(column.position)] if len(rows) < len(before) else []
        if self.features is None:
            values: Any = self.content.take(rows)
        else:
            (values, rows), before = self.features.usable(rows, drop_missing=drop_missing, counts=self.is_counts), rows
            self.with_gaps += self.features.with_gaps(np.setdiff1d(before, rows)) if len(rows) < len(before) else []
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


def _named_alike(pools: Collection[Pool]) -> list[Table]:
    """The pools' tables, in which genes that share a symbol now have the names that they have in the first."""
    tables = list(dict.fromkeys(pool.content for pool in pools if isinstance(pool.content, Table)))
    twin_ids = tables[0].twin_ids() if tables[1:] else {}
    renamed: dict[Table | Images, Table] = {
        table: table.named_by_ids(twin_ids) if twin_ids else table for table in tables
    }
    for pool in pools:
        pool.content = renamed.get(pool.content, pool.content)
    return list(renamed.values())


def _on_dropped(sizes: Mapping[str, tuple[int, int]], readers: Mapping[Pool, _PoolReader]) -> Iterator[Finding]:
    """`sizes` are each dataset's rows after and before."""
    if columns := list(dict.fromkeys(name for reader in readers.values() for name in reader.with_gaps)):
        dropped = (
            f"{counted(before - after, 'row')} of {before:,} in {name!r}"
            for name, (after, before) in sizes.items()
            if after < before
        )
        yield left_out_note(f"Dropped {listed(dropped)}, for a gap in {listed(map(repr, columns), most=4)}.", columns)


def _unnamed_design(
    study: Study, chosen: Mapping[str, tuple[Pool, Array]], readers: Mapping[Pool, _PoolReader], taken: list[str]
) -> list[Finding]:
    """It is looked for in the file that holds most datasets. Each dose counts as a condition."""
    [(pool, _)] = Counter(pool for pool, _ in chosen.values()).most_common(1)
    conditions: dict[str, list[Array]] = {}
    for name in (name for name in chosen if chosen[name][0] is pool):
        conditions.setdefault(study.datasets[name].condition, []).append(chosen[name][1])
    table, rows = pool.labels or pool.content, list(map(np.concatenate, conditions.values()))
    if doses := readers[pool].doses:
        rows = [part.to_numpy() for own in rows for _, part in pd.Series(own).groupby(doses.values[own])]
    if not isinstance(table, Table):
        return []
    datasets = {name: own for name, (its_pool, own) in chosen.items() if its_pool is pool}
    return [
        *unnamed_design(table, rows, taken, has_unit=bool(study.unit)),
        *in_batches_of_their_own(table, datasets, study.references, taken),
    ]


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
