"""`report`: one page that works offline."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup, escape

from latentmap import files, outputs
from latentmap.data.checks import check
from latentmap.errors import LatentmapError, counted, listed, needing_learn
from latentmap.evaluation.evaluating import Evaluation, evaluate, rows_for
from latentmap.evaluation.verdicts import KINDS
from latentmap.identification.assumptions import DRAFTED
from latentmap.identification.explanation import Explanation
from latentmap.identification.proof import Pair
from latentmap.identification.result import DisentanglementMap, identify
from latentmap.planning.candidates import Experiment
from latentmap.planning.planner import Plan, plan
from latentmap.reporting import panels, pictures
from latentmap.reporting.canvas import STATES, inline_svg
from latentmap.reporting.terminal.evaluations import comparison, leak_warnings
from latentmap.reporting.terminal.plans import described
from latentmap.reporting.text import goal_lines, visible
from latentmap.study import Study, as_study
from latentmap.study.nuisance import without_nuisance
from latentmap.version import __version__

if TYPE_CHECKING:
    from latentmap.learning.model import Model

_LARGEST_DRAWN = 80  # latents; of more, the map is a list, and no plan is made unless there are goals
_WIDEST_DESIGN = 30  # latents
_EXAMPLE_COORDINATES, _EXAMPLE_REGIMES = 5, 12  # of a larger study, a counterexample is too long to read
_EXPLAINING = 150_000  # latents times datasets, summed over the pairs that get a whole proof


def report(
    study: Study | files.PathLike,
    out: files.PathLike,
    *,
    model: Model | files.PathLike | None = None,
    data: Any = None,
    drop_missing: bool = False,
    force: bool = False,
) -> Path:
    """Write one page with the map, every proof and the next experiment. With a model, it opens with the verdicts.

    Args:
        study: A study, or the path of its file.
        out: The HTML file to write. It is returned as a Path.
        model: A model of that study, or the path of its folder.
        data: Rows as for `fit`, to check and to judge the model on. By default the study's files, or the fit's.
        drop_missing: Leave out rows with a missing, infinite or non-numeric value.
        force: Replace an earlier page. No input is ever replaced.

    >>> import tempfile, latentmap as lm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     "Drug is disentangled" in report(lm.example("epilepsy"), f"{folder}/report.html").read_text("utf-8")
    True
    """
    study = as_study(study)
    if model is not None:
        with needing_learn():
            from latentmap.learning.model import as_model

        model, study = as_model(model), without_nuisance(study)
        _require_fitted_to(model, study)
    given = data.values() if isinstance(data, Mapping) else [data]
    path = outputs.require_file(out, force=force, reads=[*study.reads, *(model.reads if model else ()), *given])
    write_page(study, path, model, data, drop_missing)
    return path


def write_page(study: Study, path: Path, model: Model | None, data: Any, drop_missing: bool) -> Evaluation | None:
    """The work of `report`, once its arguments are checked."""
    result = model.map if model else identify(study)
    found = _of_the_model(study, model, data, drop_missing) if model else _of_the_data(study, data, drop_missing)
    evaluation: Evaluation | None = found.get("evaluation")
    goals, is_drawn = study.goal_pairs(), len(study.latents) <= _LARGEST_DRAWN
    is_planned = bool(goals) or (is_drawn and len(study.latents) > 1)
    caveats = result.caveats
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("latentmap.reporting"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"to_run": _to_run, "listed": listed, "counted": counted, "goal_lines": goal_lines}
    environment.filters["code"] = _with_code
    page = environment.get_template("report.html").render(
        found,
        result=result,
        study=study,
        model=model,
        goals=goals,
        unproved=[pair for pair in goals if not result.is_disentangled(*pair)],
        fragile_goals=[pair for pair in goals if pair in caveats],
        caveats=caveats,
        fragile={latent for latent, _ in caveats},
        warnings=[warning for warning in result.warnings if warning != DRAFTED],
        figures=_figures(study, model, evaluation, is_drawn),
        cells=_explanations(result, goals) if is_drawn else None,
        examples=_examples(result),
        is_planned=is_planned,
        plan=_plan(study, result) if is_planned else None,
        states=STATES,
        kinds=KINDS,
        version=__version__,
    )
    files.write_text(path, visible(page))
    return evaluation


def _with_code(text: str) -> Markup:
    """Messages put commands between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _to_run(experiments: Iterable[Experiment]) -> list[str]:
    counts = Counter(map(described, experiments))
    return [f"{what}, in {count} different versions" if count > 1 else what for what, count in counts.items()]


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


def _of_the_data(study: Study, data: Any, drop_missing: bool) -> dict[str, Any]:
    """The page fits nothing, so what would stop a fit is said on it, and does not stop it."""
    if data is None and not any(map(study.source, study.datasets)):
        return {}
    try:
        return {"data_check": check(study, data, drop_missing=drop_missing)}
    except LatentmapError as error:
        return {"refusal": str(error)}


def _of_the_model(study: Study, model: Model, data: Any, drop_missing: bool) -> dict[str, Any]:
    fitted = study.with_datasets(model.study.datasets)
    holder = next((one for one in (fitted, model.study) if all(map(one.source, fitted.datasets))), None)
    found: dict[str, Any] = {"loadings": panels.loadings(model, study.latents)}
    if data is None and holder is None:
        return found
    rows = rows_for(model, data, drop_missing, holder or fitted)
    evaluation = evaluate(model, rows)
    usable = [latent for latent in study.latents if evaluation.verdicts[latent].verdict != "contradicted"]
    return found | {
        "evaluation": evaluation,
        **_of_the_data(fitted.with_datasets(rows), rows, drop_missing),
        "comparison": comparison(evaluation, evaluation.scores) if evaluation.scores else None,
        "leak_warnings": leak_warnings(evaluation),
        "effects": panels.effects(model, rows, study.latents),
        "strips": panels.strips(model, rows, study.latents),
        "edits": panels.edits(model, rows, usable),
    }


def _figures(study: Study, model: Model | None, evaluation: Evaluation | None, is_drawn: bool) -> dict[str, Markup]:
    figures = {}
    if is_drawn:
        figures["diagram"] = pictures.selection_diagram(study)
    if len(study.latents) <= _WIDEST_DESIGN and study.datasets:
        figures["design"] = pictures.design(study)
    if model and model.training["curves"]:
        figures["training"] = pictures.training(model)
    if evaluation and evaluation.scores:
        figures["latents"] = pictures.latents(evaluation)
    return {name: Markup(inline_svg(figure)) for name, figure in figures.items()}


def _plan(study: Study, result: DisentanglementMap) -> Plan | None:
    """From the datasets that the map rests on, to the goals. Without goals, it frees each factor of all others.

    A vector that no dataset changes stands for all the rest, and nobody would intervene on that.
    """
    changed = {latent for name in study.datasets for latent in study.changes(name)}
    factors = [latent for latent in study.latents if study.dims[latent] == 1 or latent in changed]
    wanted = study.goals or {q: tuple(z for z in study.latents if z != q) for q in factors}
    if all(set(result.may_depend_on[latent]).isdisjoint(others) for latent, others in wanted.items()):
        return None
    start = replace(result.study, candidates=study.candidates, cannot_intervene=study.cannot_intervene)
    return plan(start, wanted, cannot_intervene=set(start.latents) - set(study.latents))


def _explanations(result: DisentanglementMap, goals: tuple[Pair, ...]) -> dict[Pair, Explanation]:
    """In a large study, the goals and as many other pairs as is quick get a whole proof; the rest an outline."""
    study = result.study
    pairs = dict.fromkeys([*goals, *study.goal_pairs("all")])
    whole = _EXPLAINING // (len(study.latents) * max(len(study.regimes), 1))
    return {pair: result.explain(*pair, brief=number >= whole) for number, pair in enumerate(pairs)}


def _examples(result: DisentanglementMap) -> dict[Pair, str]:
    if sum(result.study.dims.values()) > _EXAMPLE_COORDINATES or len(result.study.regimes) > _EXAMPLE_REGIMES:
        return {}
    found = {(q, z): result.counterexample(q, z) for q, others in result.entangled_with.items() for z in others}
    return {pair: str(example) for pair, example in found.items() if example}
