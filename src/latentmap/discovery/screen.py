"""A screen as `discover` reads it: one table, its design, and the rows that may inform a draft."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from latentmap import limits
from latentmap.data.account import ColumnAccount, account_of_columns
from latentmap.data.categories import Covariate, Doses, Units, doubtful_quantities, names_categories
from latentmap.data.designs import within_plates
from latentmap.data.features import Features, is_no_count
from latentmap.data.pairing import paired
from latentmap.data.reading import IN_MEMORY, opened, opened_labels
from latentmap.data.rows import Rows
from latentmap.data.selection import Pool
from latentmap.data.splitting import HELD_OUT, fingerprints, split
from latentmap.data.table import Table
from latentmap.data.units import unnamed_design
from latentmap.discovery.labels import Labelling, read_labels
from latentmap.effects.experiment import Source
from latentmap.errors import LatentmapError, Place, counted
from latentmap.stats.counts import depth_warnings, totals
from latentmap.stats.design import Design
from latentmap.stats.matrices import Array, Matrix, stored
from latentmap.study.sources import Layout, written_part

_FEW_REPEATS = 0.1  # of the rows


@dataclass(frozen=True)
class Request:
    """The arguments of `discover` that say how to read the screen."""

    by: str
    controls: Sequence[str]
    covariates: Sequence[str]
    unit: str | None
    dose: str | None
    domain: str | None
    differences: bool
    counts: bool
    labels: Any
    ignore: Sequence[str]
    part: str | None
    layout: Layout
    min_rows: int
    drop_missing: bool


@dataclass(frozen=True, eq=False)
class Screen:
    """The design's rows stand in an order that depends only on their content, and is as good as random.

    Attributes:
        sizes: How many rows each (label, domain) has, the held-out ones included.
        taken: The columns that have a role, are features, or are ignored.
        keys: What a study says of these data.
        notes: What was left out in reading.
    """

    pool: Pool
    labelling: Labelling
    design: Design
    source: Source
    sizes: Mapping[tuple[str, str], int]
    taken: Sequence[str]
    keys: dict[str, Any]
    notes: list[str]


class _Survey(NamedTuple):
    """What one pass tells of each row."""

    prints: Array
    totals: Array
    is_finite: Array
    looks_counted: Array
    has_zero: Array


def read_screen(data: Any, asked: Request) -> Screen:
    """The table is not copied, and a large matrix is left in its file."""
    table, pool, notes = _opened(data, asked)
    roles = _roles(pool, asked)
    by, unit, dose, domain = (roles.get(name or "") for name in (asked.by, asked.unit, asked.dose, asked.domain))
    covariates = list(dict.fromkeys(roles[name] for name in asked.covariates))
    labelling = read_labels(
        pool, asked.by, asked.controls, set(table.names or ()), min_rows=asked.min_rows, differences=asked.differences
    )
    rows = labelled = np.flatnonzero(labelling.codes >= 0)
    conditions = np.array([labelling.conditions.get(name, "") for name in labelling.names])[labelling.codes]
    by_condition = _rows_by(labelling.codes, rows, labelling)
    limits.require_at_most(len(by_condition), limits.DATASETS, "conditions", Place(table.source))
    described = [*roles.values(), *filter(None, [pool.id_column])]
    ignored = [name for name in asked.ignore if table.has(name) or not pool.holder(name)]
    account = account_of_columns({table: list(by_condition.values())}, described, ignore=ignored, counts=asked.counts)
    features, taken = account.features[table], [*described, *asked.ignore, *(account.names or ())]

    nuisance = {n: Covariate(*pool.locate(n), names_categories([(*pool.locate(n), rows)])) for n in covariates}
    units = Units(*pool.locate(unit)) if unit else None
    domains = Domains(*pool.locate(domain)) if domain else None
    doses = Doses(*pool.locate(dose), np.flatnonzero(conditions == labelling.control)) if dose else None
    for column in filter(None, [*nuisance.values(), units, domains, doses]):
        rows = column.usable(rows, asked.drop_missing)
    rows, survey = _surveyed(features, rows, asked)

    def design_of(some: Array) -> Design:
        of_rows = {name: column.values[some] for name, column in nuisance.items()}
        return Design.of(
            conditions[some],
            [labelling.control] if labelling.control and not asked.differences else [],
            domains=domains.values[some] if domains else None,
            doses=doses.values[some] if doses else None,
            units=within_plates(unit, units.values[some], of_rows) if units and unit else None,
            covariates=of_rows,
            differences=asked.differences,
        )

    design, informing = design_of(rows), rows
    datasets = _rows_of_datasets(design)
    if design.evidence == "blocks":  # where replicates are the evidence, none can be spared
        prints = {name: survey.prints[own] for name, own in datasets.items()}
        parts = split({name: Rows(own[:, None]) for name, own in prints.items()}, prints)
        informing = rows[np.sort(np.concatenate([own[parts[name] != HELD_OUT] for name, own in datasets.items()]))]
        design = design_of(informing)

    treatments = list(by_condition.values())
    if doses:
        treatments = [own[same] for own in treatments for _, same in _grouped(doses.values[own])]
    found = [
        *doubtful_quantities({name: column.values[rows] for name, column in nuisance.items()}),
        *account.doubts,
        *unnamed_design(pool.labels or table, treatments, taken, has_unit=bool(unit)),
    ]
    notes += [*labelling.notes, *(one.message for one in account.notes), *map(str, found)]
    notes += _notes_on_values(survey, datasets, len(labelled), asked.counts)
    keys = {
        "data": _source(data, asked, by, domain),
        "measurement": "counts" if asked.counts else "continuous",
        "unit": unit,
        "dose": dose,
        "differences": asked.differences,
        "covariates": covariates,
        "ignore": _to_ignore(table, ignored, account),
    }
    of_rows = {name: column.values[informing] for name, column in nuisance.items()}
    source = Source(features.stream, informing, of_rows, asked.counts, account.names or ())
    sizes = _sizes(labelling, rows, domains)
    return Screen(pool, labelling, design, source, sizes, taken, {k: v for k, v in keys.items() if v}, notes)


class Domains(Covariate):
    """One table's column of domains, as text."""

    _fix = "every row needs its domain: fill it in, or drop such rows with --drop-missing"

    def __init__(self, table: Table, position: int) -> None:
        super().__init__(table, position, is_categorical=True)


def _opened(data: Any, asked: Request) -> tuple[Table, Pool, list[str]]:
    cause = f"a screen is one table with a column {asked.by!r}"
    if data is None or isinstance(data, Mapping) or (isinstance(data, np.ndarray) and asked.labels is None):
        raise LatentmapError(cause, "pass a file, a DataFrame or an AnnData that holds all rows")
    table = opened(data, "the data", part=asked.part, expected=[asked.by], layout=asked.layout, lazy=True)
    if not isinstance(table, Table):
        raise LatentmapError(f"{cause}, and these are images", "measure features in them first", Place(table.source))
    if asked.labels is not None:
        pairing = paired(table, opened_labels(asked.labels, [asked.by]), partial=True)
        return table, Pool(table, pairing.labels, pairing.column), [f"The labels are paired {pairing.how}."]
    if table.matrix is not None and len(table.columns) == table.matrix.shape[1] and not table.has(asked.by):
        fix = "name a table with each row's id and its labels with --labels FILE"
        raise LatentmapError(f"there are only features here, and no column {asked.by!r}", fix, Place(table.source))
    return table, Pool(table), []


def _roles(pool: Pool, asked: Request) -> dict[str, str]:
    """Each column that has a role, as the file spells it. Only a unit may also be a covariate."""
    wanted: dict[str, Sequence[str | None]]
    wanted = {"--by": [asked.by], "--dose": [asked.dose], "--domain": [asked.domain], "--unit": [asked.unit]}
    titles: dict[str, str] = {}
    flags: dict[str, str] = {}
    for flag, names in (wanted | {"--covariate": list(asked.covariates)}).items():
        for name in filter(None, names):
            table, position = pool.locate(name)
            titles[name] = table.title(position)
            first = flags.setdefault(titles[name], flag)
            if first == "--by" and flag == "--covariate":
                cause = f"{titles[name]!r} names the conditions, so removing its effect would leave nothing to find"
                raise LatentmapError(cause, "take it out of the covariates", Place(table.source))
            if first != flag and (first, flag) != ("--unit", "--covariate"):
                cause = f"the column {titles[name]!r} cannot serve as both {first} and {flag}"
                raise LatentmapError(cause, f"leave out {flag} {name}", Place(table.source))
    return titles


def _rows_by(codes: Array, rows: Array, labelling: Labelling) -> dict[str, Array]:
    """Each condition's rows, in the order of the file."""
    names, of_label = np.unique([labelling.conditions.get(name, "") for name in labelling.names], return_inverse=True)
    return {str(names[number]): rows[own] for number, own in _grouped(of_label[codes[rows]])}


def _rows_of_datasets(design: Design) -> dict[str, Array]:
    """The places of the rows of each condition in each domain."""
    names = [f"{arm.condition} in {arm.domain}" if arm.domain else arm.condition for arm in design.arms]
    distinct, of_arm = np.unique(names, return_inverse=True)
    return {str(distinct[number]): own for number, own in _grouped(of_arm[design.arm_of_row])}


def _grouped(groups: Array) -> Iterator[tuple[int, Array]]:
    order = np.argsort(groups, kind="stable")
    distinct, starts = np.unique(groups[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=True)


def _surveyed(features: Features, rows: Array, asked: Request) -> tuple[Array, _Survey]:
    """The rows that lack no value, in the order of their fingerprints."""
    places, pieces = zip(*features.stream.map(_survey, rows), strict=True)
    order = np.argsort(np.concatenate(places))
    survey = _Survey(*(np.concatenate(field)[order] for field in zip(*pieces, strict=True)))
    if not survey.is_finite.any() or not (survey.is_finite.all() or asked.drop_missing):
        features.usable(rows)
    if asked.counts and (is_odd := survey.is_finite & ~survey.looks_counted).any():
        features.usable(rows[is_odd][:10_000], counts=True)
    order = np.argsort(survey.prints, kind="stable")
    order = order[survey.is_finite[order]]
    return rows[order], _Survey(*(field[order] for field in survey))


def _survey(values: Matrix) -> _Survey:
    def rows_with(is_found: Array) -> Array:
        if isinstance(values, np.ndarray):
            return np.asarray(is_found.any(axis=1))
        return np.asarray(np.diff(np.r_[0, np.cumsum(is_found)][values.indptr]) > 0)

    cells = stored(values)
    has_zero = np.full(values.shape[0], cells.size < np.prod(values.shape) or (cells == 0).any())
    is_finite, looks_counted = ~rows_with(~np.isfinite(cells)), ~rows_with(is_no_count(cells))
    with np.errstate(invalid="ignore"):
        return _Survey(fingerprints(values), totals(values), is_finite, looks_counted, has_zero)


def _notes_on_values(survey: _Survey, datasets: Mapping[str, Array], labelled: int, counts: bool) -> Iterator[str]:
    if dropped := labelled - len(survey.prints):
        yield f"Left out for a missing value: {counted(dropped, 'row')}. `fit` needs --drop-missing too."
    if not counts and survey.looks_counted.all() and survey.has_zero.any():
        yield "All features are whole numbers from 0 up. If they are counts, pass --counts."
    if counts and not survey.looks_counted.all():
        yield "Some counts are not whole, as where reads were shared out between genes. They are taken as they are."
    repeats = sum(len(own) - len(np.unique(survey.prints[own])) for own in datasets.values())
    if repeats > _FEW_REPEATS * labelled:
        yield (
            f"Exactly like another row of their condition: {counted(repeats, 'row')}. "
            "If these are copies, remove them, since they make chance differences look like effects."
        )
    depths = {name: survey.totals[own] for name, own in datasets.items()}
    yield from (f"{message} To mend that, {fix}." for message, fix, _ in (depth_warnings(depths) if counts else ()))


def _sizes(labelling: Labelling, rows: Array, domains: Domains | None) -> dict[tuple[str, str], int]:
    names, domain = np.unique(domains.values[rows] if domains else np.full(len(rows), ""), return_inverse=True)
    pairs, counts = np.unique(labelling.codes[rows].astype(int) * len(names) + domain, return_counts=True)
    keys = ((labelling.names[pair // len(names)], str(names[pair % len(names)])) for pair in pairs.tolist())
    return dict(zip(keys, counts.tolist(), strict=True))


def _to_ignore(table: Table, ignored: Sequence[str], account: ColumnAccount) -> list[str]:
    return [*(table.title(table.position(name, is_feature=True)) for name in ignored), *account.to_ignore]


def _source(data: Any, asked: Request, by: str | None, domain: str | None) -> dict[str, Any]:
    """The study's `data`. A view of a file holds other rows than the file, so it has none."""

    def path(given: Any) -> str:
        is_whole_file = getattr(given, "isbacked", False) and not given.is_view
        file = given if isinstance(given, str | os.PathLike) else given.filename if is_whole_file else IN_MEMORY
        return str(Path(file).absolute())

    key, _, name = written_part(asked.part).partition(": ") if asked.part else ("", "", "")
    has_labels = isinstance(asked.labels, str | os.PathLike)
    keys = {"file": path(data), "by": by, "domain": domain, key: name, "labels": has_labels and path(asked.labels)}
    return {key: value for key, value in keys.items() if value} | asked.layout.to_keys()
