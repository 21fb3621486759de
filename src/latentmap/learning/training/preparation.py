"""The first process reads, checks and splits the data. The others learn the outcome from the scratch folder."""

from __future__ import annotations

import hashlib
import json
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from latentmap.data import splitting
from latentmap.data.checks import check
from latentmap.data.loading import load_data
from latentmap.data.rows import Data
from latentmap.errors import LatentmapWarning
from latentmap.learning.training.rows import TrainingRows
from latentmap.learning.training.scratch import Scratch
from latentmap.learning.training.screens import Screen
from latentmap.stats import covariates
from latentmap.stats.covariates import Regressor
from latentmap.stats.matrices import Array, Matrix
from latentmap.study import Study
from latentmap.study.nuisance import with_domain_nuisance


@dataclass(frozen=True, eq=False)
class Prepared:
    """What a fit starts from.

    Attributes:
        study: With the datasets that have rows only, and with any block in which a draft's domains differ.
        data: As read. Only the first process has it.
        seen: The fingerprints of the rows that shape the model. Only the first process has them.
        fingerprint: Stands for all that decides the result: the study, the rows and the settings.
        screen: The design, where the study is one whose factors are told by the changes of means.
    """

    study: Study
    data: Data | None
    seen: Array
    fingerprint: str
    features: tuple[str, ...] | None
    twin_ids: Mapping[str, str]
    has_images: bool
    regressors: tuple[Regressor, ...]
    screen: Screen | None
    scratch: Scratch
    _index: Array
    _codes: Array

    def rows(self, matrices: list[Matrix]) -> TrainingRows:
        """These matrices, one below the other, as the rows of the fit."""
        regimes, parts, ranks = self._index
        return TrainingRows(matrices, self._codes, regimes, parts, ranks, self.scratch)

    def table_rows(self) -> TrainingRows:
        matrices = list(self.data.values()) if self.data else []
        is_alone = self.scratch.cluster.size == 1
        return self.rows(matrices if is_alone else [self.scratch.mapped_matrix("features", matrices)])


def prepare(study: Study, given: Any, drop_missing: bool, settings: Mapping[str, Any], scratch: Scratch) -> Prepared:
    """All processes call this together. `given` is the `data` of `fit`, and `settings` go into the fingerprint."""
    facts: Any = None
    data, seen, index, codes = None, *np.zeros((3, 0))
    if scratch.cluster.leads:
        data = load_data(study, given, drop_missing=drop_missing, optional=study.datasets)
        for finding in check(study, data).findings:
            warnings.warn(str(finding), LatentmapWarning, stacklevel=4)
        study = study.with_datasets(data)
        if not data.has_images:
            study = with_domain_nuisance(study, next(iter(data.values())).shape[1])
        prints, index = _split(study, data)
        regimes, parts, ranks = index
        is_held_out = parts == splitting.HELD_OUT
        order = np.lexsort([ranks, regimes])
        screen = Screen.of(study, data, order[~is_held_out[order]])
        seen = np.setdiff1d(prints[~is_held_out], prints[is_held_out])
        regressors = covariates.described(study.covariates, [rows.covariates for rows in data.rows.values()])
        codes = np.vstack([covariates.coded(regressors, rows.covariates, len(rows)) for rows in data.rows.values()])
        of_data = data.columns, dict(data.twin_ids), data.has_images
        description = [list(data), *of_data, list(map(asdict, regressors)), settings]
        facts = study, _fingerprint(study, description, [prints, index, codes]), *of_data, regressors, screen
    study, fingerprint, features, twin_ids, has_images, regressors, screen = scratch.shared(facts)
    index, codes = (np.array(scratch.mapped(name, [x], len(x))) for name, x in (("index", index), ("codes", codes)))
    return Prepared(
        study, data, seen, fingerprint, features, twin_ids, has_images, regressors, screen, scratch, index, codes
    )


def _split(study: Study, data: Data) -> tuple[Array, Array]:
    """The rows' fingerprints; and their regimes, parts and ranks."""
    by_dataset = {name: splitting.fingerprints(rows.features) for name, rows in data.rows.items()}
    prints = np.concatenate(list(by_dataset.values()))
    parts = np.concatenate(list(splitting.split(data.rows, by_dataset, study.regime_of).values()))
    regimes = np.repeat([study.regime_of[name] for name in data], [len(rows) for rows in data.rows.values()])
    return prints, np.stack([regimes, parts, np.argsort(np.argsort(prints, kind="stable"))])


def _fingerprint(study: Study, facts: list[Any], arrays: list[Array]) -> str:
    changes = [list(map(str, study.changes(name).values())) for name in study.datasets]
    design = [study.graph.to_json(), study.dims, changes, study.measurement, asdict(study.assume)]
    digest = hashlib.sha256(json.dumps([design, facts]).encode())
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()
