"""`evaluate`: a verdict for each latent, the checks behind it, and where the truth is known, scores."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from latentmap.data.loading import load_data
from latentmap.data.rows import Data
from latentmap.display import Printable
from latentmap.errors import LatentmapError, counted, listed, needing_learn, unknown
from latentmap.evaluation.amendments import Repair
from latentmap.evaluation.checks import diagnose
from latentmap.evaluation.diagnostics import Diagnostic
from latentmap.evaluation.evidence import Fitted, gather
from latentmap.evaluation.repairs import repairs
from latentmap.evaluation.scores import Scores
from latentmap.evaluation.truth import Points, Truth
from latentmap.evaluation.verdicts import Verdict, blind_spots, judge
from latentmap.files import PathLike
from latentmap.identification.result import DisentanglementMap
from latentmap.progress import late_progress
from latentmap.study import Study
from latentmap.study.nuisance import nuisance_of, without_nuisance

_LARGEST_LOSS = 1e4
_STUDY_FILES = (".yaml", ".yml", ".json")


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Printable):
    """What `evaluate` found.

    Attributes:
        map: The map that holds for the model.
        rows: The number of held-out rows of each dataset.
        loss: Their negative log likelihood, in nats a row. It is NaN if no row was held out.
        diagnostics: The checks that need no true latents.
        scores: None without true latents.
        baselines: The scores of simpler representations. It is empty without true latents.
        notes: What was left out in reading or in scoring.
        points: The held-out rows that `scores` were computed from.
        verdicts: For each latent, whether it may be used, and why. No true latent has a say in them.
        repairs: Changes to the study under which a quick refit passes the failed checks. Each is a hypothesis.
        blind_spots: What no check can see.
    """

    map: DisentanglementMap
    rows: Mapping[str, int]
    loss: float
    diagnostics: tuple[Diagnostic, ...]
    scores: Scores | None
    baselines: Mapping[str, Scores]
    notes: tuple[str, ...]
    points: Points | None = None
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    repairs: tuple[Repair, ...] = ()
    blind_spots: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether no check failed. A check without the power to fail does not count against this: see `supported`."""
        return all(diagnostic.passed for diagnostic in self.diagnostics)

    @property
    def supported(self) -> bool:
        """What `--strict` asks: some latent has a proof, all that have one are supported, and none is contradicted."""
        kinds = {one.verdict for one in self.verdicts.values() if one.has_proof or one.verdict == "contradicted"}
        return kinds == {"supported"}

    @property
    def contradicted(self) -> tuple[str, ...]:
        """The latents of which either verdict is "contradicted"."""
        return tuple(latent for latent, one in self.verdicts.items() if "contradicted" in (one.verdict, one.effects))

    @property
    def headline(self) -> str:
        """The outcome in a sentence or two, with any failure first."""
        factors = [self.verdicts[latent] for latent in without_nuisance(self.map.study).latents]
        for_effects = sum(one.effects == "supported" for one in factors)
        for_rows = sum(one.verdict == "supported" for one in factors)
        failure = ""
        if self.contradicted:
            cause = f"the data contradict the study at {listed(self.contradicted, 4)}"
            if self.contradicted == (nuisance_of(self.map.study),):
                cause = f"some datasets differ in more than the study's factors (see {self.contradicted[0]})"
            is_of_rows = for_effects and all(one.effects != "contradicted" for one in factors)
            failure = f"The fit does not hold{' for single rows' if is_of_rows else ''}: {cause}. "
        elif failed := sorted({check.kind for check in self.diagnostics if not check.passed}):
            failure = f"The fit fails the {'checks' if failed[1:] else 'check'} of {listed(failed)}. "
        return (
            f"{failure}Supported for comparing conditions: {for_effects} of {counted(len(factors), 'factor')}. "
            f"For reading single rows: {for_rows}."
        )

    @property
    def leak(self) -> Mapping[str, float]:
        """That of `scores`, or empty."""
        return self.scores.leak if self.scores else {}

    @property
    def correlation(self) -> Mapping[str, Mapping[str, float]]:
        """That of `scores`, or empty."""
        return self.scores.correlation if self.scores else {}

    @property
    def mcc(self) -> float | None:
        """That of `scores`, or None."""
        return self.scores.mcc if self.scores else None

    def to_json(self) -> dict[str, Any]:
        """What `latentmap evaluate --json` prints."""
        return {
            "verdicts": {latent: verdict.to_json() for latent, verdict in self.verdicts.items()},
            "supported": self.supported,
            "headline": self.headline,
            "repairs": [repair.to_json() for repair in self.repairs],
            "blind_spots": list(self.blind_spots),
            **(self.scores.to_json() if self.scores else {"leak": {}, "correlation": {}, "mcc": None}),
            "baselines": {name: scores.to_json() for name, scores in self.baselines.items()},
            "passed": self.passed,
            "diagnostics": [diagnostic.to_json() for diagnostic in self.diagnostics],
            "loss": None if math.isnan(self.loss) else self.loss,
            "rows": dict(self.rows),
            "may_depend_on": {latent: list(others) for latent, others in self.map.may_depend_on.items()},
            "notes": list(self.notes),
        }


def evaluate(
    model: Fitted | PathLike,
    data: Any = None,
    *,
    baselines: bool = True,
    drop_missing: bool = False,
    progress: bool = False,
) -> Evaluation:
    """Judge each latent of a model. Rows that took part in the fit are recognised, and never scored.

    Args:
        model: A model, or the path of its folder.
        data: As for `fit`; or a study that names the files, or the path of one. By default, the files of the fit.
        baselines: Where there are true latents, also score the raw features, FastICA and a supervised regression.
        drop_missing: Leave out rows with a missing, infinite or non-numeric value. This is implied if the fit did so.
        progress: Show a progress bar on standard error, once the work proves slow.

    >>> import latentmap as lm
    >>> datasets = {"plain": {}, "a": {"hard": ["A"]}, "b": {"hard": ["B"]}}
    >>> study = lm.Study.from_dict({"graph": "A -> B", "datasets": datasets})
    >>> data = lm.simulate(study, 1000, mixing="sensors", sensor_noise=0.3)
    >>> model = lm.fit(study, data, learner="linear", progress=False)
    >>> evaluate(model, data, baselines=False).verdicts["A"].verdict
    'supported'
    """
    fitted = as_model(model)
    # The matrices are small, and on a busy machine threads wait for each other.
    with late_progress(progress) as advance, threadpool_limits(1, "blas"):
        advance("reading the data", 0)
        loaded = rows_for(fitted, data, drop_missing)
        advance("encoding the rows", 0.1)
        evidence = gather(fitted, loaded)
        advance("checking the fit", 0.4)
        diagnostics = tuple(diagnose(evidence))
        changes = tuple(repairs(evidence, diagnostics))
        advance("scoring", 0.6)
        truth = Truth(evidence, loaded)
        scores, points, notes = truth.scored()
        rivals = truth.of_baselines() if scores and baselines else {}
        advance("done", 1)
    losses = [one.loss.clip(max=_LARGEST_LOSS).mean() for one in evidence.held_out.values()]
    return Evaluation(
        map=fitted.map,
        rows={name: len(one.rows) for name, one in evidence.held_out.items()},
        loss=float(np.mean(losses)) if losses else math.nan,
        diagnostics=diagnostics,
        scores=scores,
        baselines=rivals,
        notes=(*loaded.notes, *notes),
        points=points,
        verdicts=judge(evidence, diagnostics, changes),
        repairs=changes,
        blind_spots=tuple(blind_spots(evidence)),
    )


def as_model(model: Fitted | PathLike) -> Fitted:
    if isinstance(model, str | os.PathLike):
        with needing_learn():
            from latentmap.learning.model import Model

        return Model.load(model)
    if not hasattr(model, "inspect"):
        cause = f"a model is needed here, but this is of the type {type(model).__name__}"
        raise LatentmapError(cause, "give what `fit` returned, or the path of a model's folder")
    return model


def rows_for(model: Fitted, data: Any, drop_missing: bool, describing: Study | None = None) -> Data:
    """The rows of those datasets that the model was fitted on.

    `data` is as for `evaluate`. Unless it is a study, `describing` tells its columns; by default, the model's study.
    """
    own = model.map.study
    describing = describing or own
    is_path = isinstance(data, str | os.PathLike)
    if is_path and (describing.data is None or os.fspath(data).lower().endswith(_STUDY_FILES)):
        data = Study.load(data)
    if isinstance(data, Study):
        study, data = data, None
    else:
        study = describing.with_datasets(data) if isinstance(data, Mapping) else describing
    if not (shared := [name for name in study.datasets if name in own.datasets]):
        raise unknown("dataset", next(iter(study.datasets), ""), own.datasets)
    if others := [name for name, dataset in study.datasets.items() if name not in shared and dataset.data]:
        raise unknown("dataset", others[0], own.datasets)
    study = replace(study.with_datasets(shared), covariates=own.covariates, measurement=own.measurement)
    own.graph.require_nodes(study.truth)
    # One table for all may be a new batch, in which not every label occurs.
    optional = shared if data is not None and not isinstance(data, Mapping) else ()
    drop_missing = drop_missing or model.training.get("drop_missing", False)
    return load_data(study, data, features=model.features, drop_missing=drop_missing, optional=optional)
