"""Screens: studies without edges whose factors are best told by how the conditions change the means."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from latentmap.data.designs import design_of
from latentmap.data.rows import Data
from latentmap.data.splitting import HELD_OUT, TRAINING
from latentmap.learning.training.rows import TrainingRows
from latentmap.stats.design import BLOCKS, Design
from latentmap.stats.matrices import Array
from latentmap.study import Study

_FEWEST_ROWS = 5
_MOST_LATENTS, _MOST_REGIMES = 100, 200


@dataclass(frozen=True, eq=False)
class Screen:
    """The design of the `rows` that are not held out, with their `covariates`.

    `why` says why the likelihood of each dataset's mean and covariance cannot serve. If it is None, that may, though
    it is slow where the study `is_large`.
    """

    design: Design
    rows: Array
    covariates: Mapping[str, Array]
    features: tuple[str, ...]
    why: str | None
    is_large: bool

    @classmethod
    def of(cls, study: Study, data: Data, rows: Array) -> Screen | None:
        """None where the changes of the means cannot tell the factors, or need not."""
        if data.has_images or not _is_told_by_shifts(study):
            return None
        why = _why(study, data)
        is_large = len(study.latents) > _MOST_LATENTS or (study.drafted and len(study.regimes) > _MOST_REGIMES)
        if not (why or is_large or study.drafted):
            return None
        parts = data.rows.values()
        covariates = {
            name: np.concatenate([part.covariates[name] for part in parts])[rows] for name in study.covariates
        }
        return cls(design_of(study, data, rows), rows, covariates, data.columns or (), why, is_large)

    def regime_of_arm(self, rows: TrainingRows) -> Array:
        return np.asarray(rows.regimes[self.rows[np.unique(self.design.arm_of_row, return_index=True)[1]]])

    def by_arm(self, rows: TrainingRows, is_kept: Array | None = None) -> TrainingRows:
        """With the arms in place of the regimes. All rows train, or those of the replicates that `is_kept` marks."""
        arms, parts = np.zeros_like(rows.regimes), np.full_like(rows.parts, HELD_OUT)
        arms[self.rows] = self.design.arm_of_row
        parts[self.rows if is_kept is None else self.rows[is_kept[self.design.replicate_of_row]]] = TRAINING
        return replace(rows, regimes=arms, parts=parts)


def _is_told_by_shifts(study: Study) -> bool:
    """Whether each latent that the study changes is one direction, along which conditions leave a baseline."""
    targets = {change.latent for dataset in study.datasets.values() for change in dataset.interventions}
    shifted = {shift.latent for domain in study.domains.values() for shift in domain.shifts}
    controlled = {study.datasets[name].domain for name in study.references}
    has_baseline = study.differences or study.control == () or controlled >= {d.domain for d in study.datasets.values()}
    has_lines = bool(targets) and all(study.dims[latent] == 1 for latent in targets)
    has_edges = study.graph.directed or study.graph.bidirected
    return has_lines and has_baseline and not has_edges and (study.drafted or shifted <= targets)


def _why(study: Study, data: Data) -> str | None:
    sizes = [len(data.rows[name]) for name, dataset in study.datasets.items() if dataset.interventions]
    reasons = {
        "The rows are changes already": study.differences,
        "The study has doses": study.dose,
        "Some conditions have too few rows to show their spread": np.median(sizes) < 2 * BLOCKS
        or min(sizes) < _FEWEST_ROWS,
        "The draft's domains may differ in any way": study.drafted and len(study.domains) > 1,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)
