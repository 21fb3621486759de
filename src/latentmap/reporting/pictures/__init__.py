"""Pictures of studies, maps and models. Each is a matplotlib figure; `save` writes SVG, PNG or PDF."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from latentmap import files
from latentmap.errors import unknown
from latentmap.identification.result import DisentanglementMap
from latentmap.reporting.canvas import FORMATS, save
from latentmap.reporting.diagram import selection_diagram
from latentmap.reporting.pictures.drafts import draft
from latentmap.reporting.pictures.maps import design, map_graph, map_matrix
from latentmap.reporting.pictures.models import latents, scores, training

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


def save_all(
    result: DisentanglementMap,
    folder: files.PathLike,
    *,
    model: Model | None = None,
    evaluation: Evaluation | None = None,
    kind: str = "svg",
    force: bool = False,
) -> list[Path]:
    """Every picture that these results allow, as `kind`: "svg", "png" or "pdf"."""
    if kind not in FORMATS:
        raise unknown("picture format", kind, FORMATS)
    files.require_unused(Path(folder), force)
    paths = []
    for name, figure in all_figures(result, model, evaluation).items():
        paths.append(Path(folder) / f"{name}.{kind}")
        save(figure, paths[-1], force=True)
    return paths


def all_figures(result: DisentanglementMap, model: Model | None, evaluation: Evaluation | None) -> dict[str, Figure]:
    figures = {
        "diagram": selection_diagram(result.study),
        "map_graph": map_graph(result),
        "map_matrix": map_matrix(result),
    }
    if result.study.datasets:
        figures["design"] = design(result.study)
    if model:
        figures["training"] = training(model)
    if evaluation and evaluation.scores:
        figures |= {"latents": latents(evaluation), "scores": scores(evaluation)}
    return figures
