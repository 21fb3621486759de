"""The design of a study's loaded rows, as the statistics take it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from latentmap.data.rows import Data, Rows
from latentmap.stats.design import Design
from latentmap.stats.matrices import Array
from latentmap.study import Study


def domain_in_design(study: Study, domain: str) -> str:
    """A design gives no name to a study's only domain."""
    return domain if len(study.domains) > 1 else ""


def design_of(study: Study, rows: Data | Mapping[str, Rows], kept: Array | None = None) -> Design:
    """Each row's condition, domain, dose, unit and covariates. The datasets stand one below the other.

    The controls are the study's `references`. If it states no `control` and some domain has no reference with rows,
    each arm is compared with the mean of its domain's arms.

    Args:
        study: The study with which the rows were loaded.
        rows: The datasets, in the order in which the design is to have them.
        kept: A mask or the numbers of the rows to use, counted through all datasets. By default all are used.
    """
    rows = rows.rows if isinstance(rows, Data) else rows
    datasets, parts = [study.dataset(name) for name in rows], list(rows.values())
    chosen = slice(None) if kept is None else kept
    dataset_of_row = np.repeat(np.arange(len(parts)), list(map(len, parts)))[chosen]

    def joined(columns: list[Array | None]) -> Array | None:
        present = [column for column in columns if column is not None]
        return np.concatenate(present)[chosen] if present else None

    references = [study.datasets[name] for name in study.references if name in rows]
    has_controls = bool(study.control) or {one.domain for one in references} == {one.domain for one in datasets}
    covariates = {name: np.concatenate([part.covariates[name] for part in parts])[chosen] for name in study.covariates}
    units = joined([part.units for part in parts])
    return Design.of(
        np.array([dataset.condition for dataset in datasets])[dataset_of_row],
        {dataset.condition for dataset in references} if has_controls else (),
        domains=np.array([dataset.domain for dataset in datasets])[dataset_of_row] if len(study.domains) > 1 else None,
        doses=joined([part.doses for part in parts]),
        units=None if units is None else within_plates(study.unit or "", units, covariates),
        covariates=covariates,
        differences=study.differences,
    )


def within_plates(column: str, units: Array, covariates: Mapping[str, Array]) -> Array:
    """The units' names, made distinct: a well is named by its position, which every plate has.

    >>> within_plates("well", np.array(["A1", "A1"]), {"plate": np.array(["p", "q"])}).tolist()
    ['p:A1', 'q:A1']
    """
    for name, plates in covariates.items():
        if "well" in column.casefold() and "plate" in name.casefold() and plates.dtype.kind != "f":
            joined = np.char.add(np.char.add(plates.astype(str), ":"), units.astype(str))
            return joined if len(np.unique(joined)) > len(np.unique(units)) else units
    return units
