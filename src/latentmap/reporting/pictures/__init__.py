"""Pictures of studies, maps and models. Each is a matplotlib figure; `save` writes SVG, PNG or PDF."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from latentmap import files, outputs
from latentmap.errors import unknown
from latentmap.identification.result import DisentanglementMap
from latentmap.reporting.canvas import FORMATS, save
from latentmap.reporting.diagram import selection_diagram
from latentmap.reporting.pictures.drafts import draft
from latentmap.reporting.pictures.maps import design, map_graph, map_matrix
from latentmap.reporting.pictures.models import latents, scores, training
from latentmap.study import Study

if TYPE_CHECKING:
    from latentmap.evaluation.evaluating import Evaluation
    from latentmap.learning.model import Model

__all__ = [
    "design",
    "draft",
    "latents",
    "map_graph",
    "map_matrix",
    "save",
    "save_all",
    "scores",
    "selection_diagram",
    "training",
]
_NAMES = ("diagram", "map_graph", "map_matrix", "design", "training", "latents", "scores")


def save_all(
    result: DisentanglementMap,
    folder: files.PathLike,
    *,
    model: Model | files.PathLike | None = None,
    evaluation: Evaluation | None = None,
    kind: str = "svg",
    force: bool = False,
) -> list[Path]:
    """Write every picture that these results allow. Returns the files.

    Args:
        result: A study's map.
        folder: Where the pictures go.
        model: A model or its folder, for the curves of its training.
        evaluation: For the scores, where the true latents are known.
        kind: "svg", "png" or "pdf".
        force: Replace earlier output.
    """
    if model is not None:
        from latentmap.learning.model import as_model

        model = as_model(model)
    target, paths = require_folder(result.study, folder, model=model, kind=kind, force=force), []
    for name, figure in all_figures(result, model, evaluation).items():
        paths.append(target / f"{name}.{kind}")
        save(figure, paths[-1], force=True)
    return paths


def require_folder(study: Study, folder: files.PathLike, *, model: Model | None, kind: str, force: bool) -> Path:
    """Refuse a folder in which `save_all` would replace earlier output, or anything that is read."""
    if kind not in FORMATS:
        raise unknown("picture format", kind, FORMATS)
    reads, writes = [*study.reads, *(model.reads if model else ())], [f"{name}.{kind}" for name in _NAMES]
    return outputs.require_folder(folder, force=force, reads=reads, writes=writes)


def all_figures(result: DisentanglementMap, model: Model | None, evaluation: Evaluation | None) -> dict[str, Figure]:
    figures = {
        "diagram": selection_diagram(result.study),
        "map_graph": map_graph(result),
        "map_matrix": map_matrix(result),
    }
    if result.study.datasets:
        figures["design"] = design(result.study)
    if model and model.training["curves"]:
        figures["training"] = training(model)
    if evaluation and evaluation.scores:
        figures |= {"latents": latents(evaluation), "scores": scores(evaluation)}
    return figures
