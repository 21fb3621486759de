"""Rows from a batch or an instrument that the fit never saw. Their control rows tell its offset."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from latentmap.data.columns import folded, spelled
from latentmap.errors import LatentmapError, LatentmapWarning, counted, listed, unknown
from latentmap.learning import generating
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.parts import Parts
from latentmap.stats.matrices import Array, sums_by

Control: TypeAlias = str | int | Sequence[str] | Array | pd.Series
"""A label in the study's column `by`, or COLUMN=LABEL, which may be a pattern; several of these; or a mask."""

_FEW_CONTROLS = 10
_KNOWN = ""  # the name of the rows all of whose levels the fit saw


@dataclass(frozen=True, eq=False)
class NewBatches:
    """The offset of each combination of unseen levels. Rows without any are one batch, unless others have some."""

    parts: Parts
    offsets: dict[str, Array]

    @classmethod
    def fit(cls, parts: Parts, pieces: Iterable[Given], control: Control, dataset: str | None) -> NewBatches:
        """Each batch's control rows come to lie, on average, where the model has the controls of their domain."""
        sums: dict[str, Array] = {}
        labels: set[str] = set()
        baselines: dict[str, Array] = {}
        for given in pieces:
            is_control, domains = _is_control(parts, given, control, labels), _domains(parts, given, dataset)
            known, batches = _with_known_levels(parts, given, domains)
            domains = np.where(np.isin(domains, _fitted_domains(parts)), domains, _fitted_domains(parts)[0])
            baselines |= {name: generating.baseline(parts, name) for name in set(domains.tolist()) - baselines.keys()}
            sums |= {name: np.zeros(parts.encoder.size + 1) for name in set(batches.tolist()) - sums.keys()}
            for part in (part for part in parts.slices(len(given)) if is_control[part].any()):
                own = is_control[part]
                gaps = parts.numbers(known.take(part))[own] - [baselines[name] for name in domains[part][own]]
                names, which = np.unique(batches[part][own], return_inverse=True)
                for name, total in zip(names, sums_by(which, np.column_stack([gaps, np.ones(len(gaps))])), strict=True):
                    sums[name] += total
        if labels and not any(total[-1] for total in sums.values()):
            raise unknown("control", _texts(control)[0].rpartition("=")[2], labels)
        sums = {name: total for name, total in sums.items() if name != _KNOWN} or sums
        _require_controls({name or "these rows": int(total[-1]) for name, total in sorted(sums.items())})
        return cls(parts, {name: total[:-1] / total[-1] for name, total in sums.items()})

    def corrected(self, given: Given) -> Given:
        known, batches = _with_known_levels(self.parts, given, _domains(self.parts, given, None))
        names, which = np.unique(batches, return_inverse=True)
        offsets = np.stack([self.offsets.get(name, np.zeros(self.parts.encoder.size)) for name in names])
        return replace(known, offsets=(offsets, which))


def _require_controls(counts: dict[str, int]) -> None:
    if lacking := [name for name, count in counts.items() if not count]:
        cause = f"there is no control row in {listed(lacking, most=4)}, so the offset cannot be estimated"
        raise LatentmapError(cause, "name those rows' control too, or leave them out")
    if few := [f"{counted(count, 'control row')} in {name}" for name, count in counts.items() if count < _FEW_CONTROLS]:
        message = f"An offset rests on only {listed(few, most=4)}. All of a batch's latents share its error."
        warnings.warn(message, LatentmapWarning, stacklevel=4)


def _with_known_levels(parts: Parts, given: Given, domains: Array) -> tuple[Given, Array]:
    """With any seen level for each unseen one, which the offset makes up for; and the name of each row's batch."""
    covariates, names = dict(given.covariates), pd.Series(_KNOWN, range(len(given)))
    columns = {
        one.name: (covariates[one.name], one.levels)
        for one in parts.covariates.regressors
        if one.levels and one.name in covariates
    }
    for name, (column, levels) in [*columns.items(), ("domain", (domains, _fitted_domains(parts)))]:
        is_new = ~np.isin(column, levels)
        names[is_new] += [f", {name} {level!r}" for level in column[is_new].tolist()]
    covariates |= {
        name: np.where(np.isin(column, levels), column, levels[0]) for name, (column, levels) in columns.items()
    }
    return replace(given, covariates=covariates), names.str.removeprefix(", ").to_numpy(str)


def _fitted_domains(parts: Parts) -> tuple[str, ...]:
    return tuple(dict.fromkeys(dataset.domain for dataset in parts.study.datasets.values()))


def _domains(parts: Parts, given: Given, dataset: str | None) -> Array:
    """From the study's column of domains. Rows without it are taken to be of the `dataset`'s, or else of the first."""
    study, table = parts.study, given.matched and given.matched.table
    if study.data and study.data.domain and table and table.has(study.data.domain):
        return table.labels(table.position(study.data.domain)).text()
    return np.full(len(given), _fitted_domains(parts)[0] if dataset is None else study.dataset(dataset).domain)


def _texts(control: Any) -> list[str]:
    return [spelled(one) for one in np.atleast_1d(control).tolist()]


def _is_control(parts: Parts, given: Given, control: Control, seen: set[str]) -> Array:
    """The labels that were looked through are added to `seen`."""
    mask: Array = np.asarray(control)
    if mask.dtype == bool:
        if mask.shape != (len(given),):
            cause = f"the mask of control rows has the shape {mask.shape}, but there are {counted(len(given), 'row')}"
            raise LatentmapError(cause, "give true or false for each row, or the control's label")
        return mask
    study, table, found = parts.study, given.matched and given.matched.table, np.zeros(len(given), bool)
    for text in _texts(control):
        column, has_column, label = text.partition("=")
        if not (has_column and table and table.has(column)):
            column, label = (study.data and study.data.by) or "", text
        if not (table and table.has(column)):
            cause = f"these rows have no column in which to look for the control {text!r}"
            raise LatentmapError(cause, "name it as COLUMN=LABEL; in Python, true or false for each row will do too")
        labels, wanted = table.labels(table.position(column)), study.conditions.get(label, (label,))
        matches = [
            any(name == one or fnmatchcase(folded(name), folded(one)) for one in wanted) for name in labels.names
        ]
        found |= np.array(matches)[labels.codes]
        seen.update(labels.names)
    return found
