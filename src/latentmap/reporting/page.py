"""`report`: one page that works offline."""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
from markupsafe import Markup

from latentmap import files, outputs
from latentmap.data.images import as_bytes
from latentmap.data.loading import load_data
from latentmap.data.rows import Data
from latentmap.errors import LatentmapError
from latentmap.evaluation.evaluating import evaluate
from latentmap.identification.explanation import Explanation
from latentmap.identification.proof import Pair
from latentmap.identification.result import DisentanglementMap, identify
from latentmap.planning.planner import plan
from latentmap.reporting import pictures
from latentmap.reporting.canvas import STATES, inline_svg
from latentmap.reporting.terminal.plans import described
from latentmap.reporting.text import goal_lines, visible
from latentmap.study import Study
from latentmap.version import __version__

if TYPE_CHECKING:
    from latentmap.learning.model import Model

_LARGEST_MATRIX = 80
_EXPLAINING = 150_000  # latents times datasets, summed over the pairs that get a whole proof


def report(
    study: Study,
    out: files.PathLike,
    *,
    model: Model | None = None,
    data: Mapping[str, Any] | None = None,
    drop_missing: bool = False,
    force: bool = False,
) -> Path:
    """The study, its map with every proof, the goals and a plan; and with a model, its checks, scores and edits.

    The model is scored on `data`, or else on the study's files, or those that it was fitted on.
    """
    reads = [*study.reads, *(model.reads if model else ()), *(data or {}).values()]
    out = outputs.require_file(out, force=force, reads=reads)
    result, context = identify(study), dict[str, Any]()
    if model is not None:
        _require_fitted_to(model, study)
        holder = next(
            (s for s in (study, model.study) if all(n in s.datasets and s.source(n) for n in model.study.datasets)),
            None,
        )
        if data is not None or holder is not None:
            data = load_data(
                (holder or study).with_datasets(model.study.datasets),
                data,
                features=model.features,
                drop_missing=drop_missing,
            )
            context = {"evaluation": evaluate(model, data), "edits": _edits(model, data)}
    figures = pictures.all_figures(result, model, context.get("evaluation"))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("latentmap.reporting"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["described"] = described
    page = environment.get_template("report.html").render(
        context,
        result=result,
        study=study,
        model=model,
        figures={name: Markup(inline_svg(figure)) for name, figure in figures.items() if name != "map_matrix"},
        cells=_explanations(result) if len(study.latents) <= _LARGEST_MATRIX else None,
        examples=_examples(result),
        plan=None if result.goals_met else plan(study),
        goal_lines=goal_lines,
        states=STATES,
        version=__version__,
    )
    files.write_text(Path(out), visible(page))
    return Path(out)


def _require_fitted_to(model: Model, study: Study) -> None:
    own = model.study
    same_edges = (own.graph.directed, own.graph.bidirected) == (study.graph.directed, study.graph.bidirected)
    same_design = set(own.datasets) <= set(study.datasets) and all(
        own.changes(n) == study.changes(n) for n in own.datasets
    )
    if not (same_edges and same_design and set(study.latents) <= set(own.latents)):
        raise LatentmapError(
            "the model was fitted to another graph or other datasets", "name the study of the fit, or fit again"
        )


def _explanations(result: DisentanglementMap) -> dict[Pair, Explanation]:
    """In a large study, the goals and as many other pairs as is quick get a whole proof; the rest an outline."""
    study = result.study
    pairs = dict.fromkeys([*result.goals, *study.goal_pairs("all")])
    whole = _EXPLAINING // (len(study.latents) * max(len(study.regimes), 1))
    return {pair: result.explain(*pair, brief=number >= whole) for number, pair in enumerate(pairs)}


def _examples(result: DisentanglementMap) -> dict[Pair, str]:
    if sum(result.study.dims.values()) > 5 or len(result.study.regimes) > 12:
        return {}
    found = {(q, z): result.counterexample(q, z) for q, others in result.entangled_with.items() for z in others}
    return {pair: str(example) for pair, example in found.items() if example}


def _edits(model: Model, data: Data) -> list[dict[str, Any]]:
    """For each scalar latent, what a shift by one standard deviation does in the first dataset."""
    from latentmap.learning.exporting import editing_sheet

    dataset, edits = next(iter(data)), []
    rows = data[dataset].take(slice(4)) if data.has_images else data[dataset][:500]
    for latent in [latent for latent, size in model.study.dims.items() if size == 1][:12]:
        edit: dict[str, Any] = {"latent": latent, "dataset": dataset}
        try:
            edit["unprotected"] = model.unprotected([latent], dataset=dataset)
            if data.has_images:
                edit["sheet"] = _png(editing_sheet(model, rows, dataset, [latent], propagate=True))
            else:
                moves = (model.encode(model.edit(rows, dataset=dataset, shift={latent: 1})) - model.encode(rows)).mean(
                    axis=0
                )
                edit["moves"] = {
                    name: move for name, move in zip(model.columns, moves, strict=True) if abs(move) >= 0.005
                }
        except LatentmapError as error:
            edit["refusal"] = error.cause
        edits.append(edit)
    return edits


def _png(pixels: Any) -> str:
    from PIL import Image

    buffer = io.BytesIO()
    Image.fromarray(np.squeeze(as_bytes(pixels))).save(buffer, "PNG")
    return base64.b64encode(buffer.getvalue()).decode()
