"""`evaluate`: a model's diagnostics, and where the truth is known its scores, on rows that it has not seen."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from latentmap.data.counts import log_scaled, totals
from latentmap.data.images import Images
from latentmap.data.inspection import Inspection
from latentmap.data.loading import load_data
from latentmap.data.matrices import Matrix, dense
from latentmap.data.rows import Array, Data, Rows
from latentmap.display import Printable
from latentmap.errors import LatentmapError, unknown
from latentmap.evaluation.baselines import baselines as baseline_scores
from latentmap.evaluation.diagnostics import Diagnostic, Inspections, blocks, diagnose
from latentmap.evaluation.scores import Blocks, Scores, score
from latentmap.identification.result import DisentanglementMap
from latentmap.study import Study

_ROWS = 60_000
_FEWEST_ROWS = 12


class Fitted(Protocol):
    """What `evaluate` needs of a `Model`."""

    @property
    def map(self) -> DisentanglementMap: ...
    @property
    def features(self) -> tuple[str, ...] | None: ...
    @property
    def training(self) -> Mapping[str, Any]: ...
    def has_seen(self, rows: Any) -> Array: ...
    def inspect(self, rows: Any, dataset: str) -> Inspection: ...


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Printable):
    """`scores` is None, and `baselines` is empty, without true latents. `loss` is in nats a row."""

    map: DisentanglementMap
    rows: Mapping[str, int]
    loss: float
    diagnostics: tuple[Diagnostic, ...]
    scores: Scores | None
    baselines: Mapping[str, Scores]
    notes: tuple[str, ...]
    _points: tuple[Blocks, Blocks, Array] | None = field(default=None)

    @property
    def passed(self) -> bool:
        return all(diagnostic.passed for diagnostic in self.diagnostics)

    @property
    def leak(self) -> Mapping[str, float]:
        return self.scores.leak if self.scores else {}

    @property
    def correlation(self) -> Mapping[str, Mapping[str, float]]:
        return self.scores.correlation if self.scores else {}

    @property
    def mcc(self) -> float | None:
        return self.scores.mcc if self.scores else None

    def to_json(self) -> dict[str, Any]:
        return (self.scores.to_json() if self.scores else {"leak": {}, "correlation": {}, "mcc": None}) | {
            "baselines": {name: scores.to_json() for name, scores in self.baselines.items()},
            "passed": self.passed,
            "diagnostics": [dict(vars(diagnostic)) for diagnostic in self.diagnostics],
            "loss": self.loss,
            "rows": dict(self.rows),
            "may_depend_on": self.map.to_json()["may_depend_on"],
            "notes": list(self.notes),
        }


def evaluate(
    model: Fitted, data: Study | Mapping[str, Any] | None = None, *, baselines: bool = True, drop_missing: bool = False
) -> Evaluation:
    """Rows that took part in the fit are recognised, and left out.

    Args:
        data: As for `fit`, or a study that names the files. By default, the files of the fit.
        baselines: Also score the raw features, FastICA and a supervised regression.
    """
    result = model.map
    loaded = _loaded(model, data, drop_missing)
    each = max(_ROWS // len(loaded), 200)
    unseen = {name: ~model.has_seen(rows) for name, rows in loaded.rows.items()}
    held = {name: np.flatnonzero(mask)[:each] for name, mask in unseen.items() if mask.any()}
    if sum(map(len, held.values())) < _FEWEST_ROWS:
        raise LatentmapError(
            "the model has seen nearly all of these rows", "evaluate on the whole data of the fit, or on new rows"
        )
    found = {name: model.inspect(_taken(loaded.rows[name], rows), name) for name, rows in held.items()}
    diagnostics = list(diagnose(result, found))
    if not model.training["finished"]:
        message = "the time limit ended the fit early; `fit --resume` finishes it"
        diagnostics.append(Diagnostic("convergence", "the fit", 0, False, message))
    loss = float(np.mean([one.loss.clip(max=1e4).mean() for one in found.values()]))
    counts = {name: len(rows) for name, rows in held.items()}
    evaluation = Evaluation(result, counts, loss, tuple(diagnostics), None, {}, loaded.notes)
    return _with_scores(evaluation, loaded, held, unseen if baselines else None, found)


def _loaded(model: Fitted, data: Study | Mapping[str, Any] | None, drop_missing: bool) -> Data:
    own = model.map.study
    study = data if isinstance(data, Study) else own.with_datasets(data) if isinstance(data, Mapping) else own
    if not (shared := [name for name in study.datasets if name in own.datasets]):
        raise unknown("dataset", next(iter(study.datasets), ""), own.datasets)
    if others := [name for name, dataset in study.datasets.items() if name not in shared and dataset.data]:
        raise unknown("dataset", others[0], own.datasets)
    study = replace(study.with_datasets(shared), covariates=own.covariates, measurement=own.measurement)
    own.graph.require_nodes(study.truth)
    return load_data(
        study, None if isinstance(data, Study) else data, features=model.features, drop_missing=drop_missing
    )


def _with_scores(
    evaluation: Evaluation,
    data: Data,
    held: Mapping[str, Array],
    unseen: Mapping[str, Array] | None,
    found: Inspections,
) -> Evaluation:
    result, names = evaluation.map, [name for name in held if data.rows[name].truth]
    latents = [q for q in result.study.latents if names and all(q in data.rows[name].truth for name in names)]
    if not latents:
        return evaluation

    def gathered(rows: Mapping[str, Array]) -> tuple[dict[str, Array], Array, Array]:
        truth = {q: np.vstack([data.rows[name].truth[q][rows[name]] for name in names]) for q in latents}
        is_known = np.isfinite(np.hstack(list(truth.values()))).all(axis=1)
        labels = np.repeat(names, [len(rows[name]) for name in names])
        return {q: block[is_known] for q, block in truth.items()}, labels[is_known], is_known

    truth, labels, is_known = gathered(held)
    if not is_known.all():
        note = f"{int((~is_known).sum()):,} held-out rows lack a true latent, and are not scored."
        evaluation = replace(evaluation, notes=(*evaluation.notes, note))
    if is_known.sum() < _FEWEST_ROWS:
        return evaluation
    learned = blocks(result.study, np.vstack([found[name].latents for name in names])[is_known])
    within = blocks(result.study, np.vstack([found[name].within for name in names])[is_known])
    scores = score(learned, truth, labels, result.may_depend_on, result.may_swap, within=within)
    evaluation = replace(evaluation, scores=scores, _points=(learned, truth, labels))
    if unseen is None:
        return evaluation
    fitted = {name: np.flatnonzero(~unseen[name])[: 12_000 // len(names) + 1] for name in names}
    if not any(map(len, fitted.values())):  # all rows are new: half of them must serve the ceiling
        fitted, held = {name: held[name][::2] for name in names}, {name: held[name][1::2] for name in names}
    both = {name: np.concatenate([held[name], fitted[name]]) for name in names}
    truth, labels, is_known = gathered(both)
    features = np.vstack([_flat(_rows(data[name], both[name])) for name in names])[is_known]
    if result.study.measurement == "counts":
        features = log_scaled(features, float(np.median(totals(features))))
    is_held_out = np.concatenate([np.arange(len(both[name])) < len(held[name]) for name in names])[is_known]
    return replace(evaluation, baselines=baseline_scores(features, truth, labels, is_held_out, result.may_depend_on))


def _taken(rows: Rows, chosen: Array) -> Rows:
    return Rows(_rows(rows.features, chosen), covariates={name: c[chosen] for name, c in rows.covariates.items()})


def _rows(features: Matrix | Images, rows: Array) -> Matrix | Images:
    return features.take(rows) if isinstance(features, Images) else features[rows]


def _flat(features: Matrix | Images) -> Array:
    """Of images, a grid of about 14×14 pixels."""
    if not isinstance(features, Images):
        return dense(features).astype(float)
    stride = max(1, max(features.shape[:2]) // 14)
    grids = (piece.read()[:, ::stride, ::stride] for piece in features.pieces())
    return np.vstack([np.broadcast_to(grid, (*grid.shape[:3], 3)).reshape(len(grid), -1) for grid in grids]).astype(
        float
    )
