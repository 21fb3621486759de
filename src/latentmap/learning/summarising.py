"""Gives a fitted model the summary of its replicates, and each row its probability of having responded."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from latentmap.data.categories import Doses
from latentmap.data.designs import domain_in_design
from latentmap.data.rows import Data, Rows
from latentmap.effects.summarising import Encoded, comparable, summarise
from latentmap.effects.summary import Summary
from latentmap.errors import LatentmapError
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.parts import Parts
from latentmap.stats.matrices import Array, evenly

_MOST_IMAGES = 300  # of each dataset, since each must go through the encoder again


def with_summary(parts: Parts, data: Data) -> Parts:
    """All rows take part, since replicates are too few to spare. Nothing of it reaches `evaluate`'s held-out scores."""
    rows = comparable(parts.study, data.rows)
    if not rows:
        return parts
    if parts.has_images:
        rows = {name: _some(one, evenly(np.arange(len(one)), _MOST_IMAGES)) for name, one in rows.items()}
    given = (parts.read(one) for one in rows.values())
    latents = np.vstack([parts.in_users_units(parts.latents(one, unbiased=True)).astype(np.float32) for one in given])
    encoded = Encoded(latents, parts.fit.measurement.is_linear)
    summary, signs = summarise(parts.study, replace(data, rows=rows), encoded)
    return replace(parts, summary=summary, spread=signs * parts.spread)


def summary_of(parts: Parts) -> Summary:
    """For a model whose study has something to compare its conditions with."""
    study, summary = parts.study, parts.summary
    if summary is not None and (summary.baseline != "mean" or study.control == ()):
        return summary
    if summary is None and study.references and set(study.datasets) - set(study.references):
        cause = "this model was fitted by an earlier release, which kept nothing of the replicates"
        raise LatentmapError(cause, "fit it again")
    cause = "an effect is a difference from a reference, and this study has no pair of a reference and another dataset"
    raise LatentmapError(
        cause, "name the reference under `control`, or add a dataset without interventions; then fit again"
    )


def responded(parts: Parts, given: Given, dataset: str | None) -> Array:
    """Each row's probability: 0 for a control, and NaN where its condition's responders cannot be told."""
    summary, arms = summary_of(parts), _arms_of_rows(parts, given, dataset)
    latents = parts.encoded(given, None, True)
    found = np.where((arms >= 0) & summary.arms.is_control[arms], 0, np.nan)
    for response in summary.responses:
        is_own = arms == response.arm
        found[is_own] = response.mixture.probability(latents[is_own] @ response.weights)
    return found


def _arms_of_rows(parts: Parts, given: Given, dataset: str | None) -> Array:
    """From the columns that the study names, or from `dataset`. A row of no arm has -1."""
    study, arms, table = parts.study, summary_of(parts).arms, given.matched and given.matched.table

    def column(name: str | None) -> Array:
        if not name or not table or not table.has(name):
            cause = f"these rows have no column {name!r}" if name else "these rows do not say their condition"
            raise LatentmapError(f"{cause}, which responders need", "add it, or name the rows' dataset with --dataset")
        return table.labels(table.position(name)).text()

    if dataset is None:
        pooled = {label: name for name, labels in study.conditions.items() for label in labels}
        conditions = [pooled.get(label, label) for label in column(study.data.by if study.data else None).tolist()]
        domains = (
            column(study.data.domain if study.data else None) if len(study.domains) > 1 else np.full(len(given), "")
        )
    else:
        conditions = [study.dataset(dataset).condition] * len(given)
        domains = np.full(len(given), domain_in_design(study, study.dataset(dataset).domain))
    doses = np.full(len(given), np.nan)
    if study.dose and table and len(column(study.dose)):
        doses = Doses(table, table.position(study.dose), np.arange(0)).values
    controls = {study.datasets[name].condition for name in study.references}
    of_controls = {arms.domains[arm]: int(arm) for arm in np.flatnonzero(arms.is_control)}
    keys = list(zip(conditions, domains.tolist(), doses.astype(str).tolist(), strict=True))
    known = {
        key: of_controls.get(key[1]) if key[0] in controls else arms.at(*key[:2], float(key[2])) for key in set(keys)
    }
    return np.array([-1 if known[key] is None else known[key] for key in keys])


def _some(rows: Rows, places: Array) -> Rows:
    units, doses = (None if column is None else column[places] for column in (rows.units, rows.doses))
    covariates = {name: column[places] for name, column in rows.covariates.items()}
    return Rows(rows.features.take(places), covariates=covariates, units=units, doses=doses)
