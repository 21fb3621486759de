"""`report`: one page that works offline. Each question has a template, and a module where it needs figures."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup

from latentmap import files, outputs
from latentmap.data.checks import check
from latentmap.errors import LatentmapError, listed, needing_learn
from latentmap.evaluation.evaluating import Evaluation, evaluate, rows_for
from latentmap.evaluation.verdicts import QUESTIONS
from latentmap.identification.result import identify
from latentmap.reporting import pictures
from latentmap.reporting.canvas import COLOURS, STATES, inline_svg
from latentmap.reporting.page import factors, filters
from latentmap.reporting.page.charts import Scale
from latentmap.reporting.page.conditions import POWER, Conditions
from latentmap.reporting.page.doses import dose_charts, dose_fits
from latentmap.reporting.page.outlook import outlook_of
from latentmap.reporting.page.proofs import LARGEST_DRAWN, proofs_of
from latentmap.reporting.terminal.evaluations import comparison, leak_warnings
from latentmap.reporting.text import visible
from latentmap.stats.testing import FALSE_DISCOVERY_RATE
from latentmap.study import Study, as_study, coordinate_names
from latentmap.study.nuisance import without_nuisance
from latentmap.version import __version__

if TYPE_CHECKING:
    from latentmap.learning.model import Model

_WIDEST_DESIGN = 30  # latents
_SUGGESTIONS = 5


def report(
    study: Study | files.PathLike,
    out: files.PathLike,
    *,
    model: Model | files.PathLike | None = None,
    data: Any = None,
    drop_missing: bool = False,
    force: bool = False,
) -> Path:
    """Write one page: whether the fit held, what each condition did, what is proved, and what to run next.

    Args:
        study: A study, or the path of its file.
        out: The HTML file to write. It is returned as a Path.
        model: A model of that study, or the path of its folder. Without one, the page has no effects or verdicts.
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
    found |= _of_the_effects(study, model) if model else {"groups": _drafted_groups(study)}
    evaluation: Evaluation | None = found.get("evaluation")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= filters.FILTERS
    environment.tests["known"] = filters.is_known
    page = environment.get_template("report.html").render(
        found,
        result=result,
        study=study,
        model=model,
        figures=_figures(study, model, evaluation),
        proofs=proofs_of(study, result),
        outlook=outlook_of(study, result),
        domain_colours=dict(zip(study.domains, cycle(COLOURS))),
        scale_of=Scale.of,
        level=FALSE_DISCOVERY_RATE,
        power=POWER,
        questions=QUESTIONS,
        states=STATES,
        version=__version__,
    )
    files.write_text(path, visible(page))
    return evaluation


def _require_fitted_to(model: Model, study: Study) -> None:
    own = without_nuisance(model.study)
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
    found: dict[str, Any] = {"makeup": factors.makeup(model, study.latents)}
    if data is None and holder is None:
        return found
    rows = rows_for(model, data, drop_missing, holder or fitted)
    evaluation = evaluate(model, rows)
    return found | {
        "evaluation": evaluation,
        **_marks(study, evaluation),
        **_of_the_data(fitted.with_datasets(rows), rows, drop_missing),
        "comparison": comparison(evaluation, evaluation.scores) if evaluation.scores else None,
        "leak_warnings": leak_warnings(evaluation),
        "strips": factors.strips(model, rows, study.latents),
        "edits": factors.edits(model, rows, [q for q in study.latents if q not in evaluation.contradicted]),
    }


def _marks(study: Study, evaluation: Evaluation) -> dict[str, Any]:
    """The `marks` of contradicted latents and their coordinates; the `voided` ones are no measure of effects."""
    columns, marks, voided = coordinate_names(study.dims), dict[str, str](), set[str]()
    for latent in (latent for latent in evaluation.contradicted if latent in columns):
        names, verdicts = {latent, *columns[latent]}, evaluation.verdicts[latent]
        is_usable = verdicts.effects == "supported"
        marks |= dict.fromkeys(names, "contradicted for single rows" if is_usable else "contradicted")
        voided |= set() if is_usable else names
    return {"marks": marks, "voided": voided}


def _of_the_effects(study: Study, model: Model) -> dict[str, Any]:
    conditions = Conditions(study, model.effects)
    try:
        if conditions.effects.empty:
            return {}
    except LatentmapError as error:
        return {"no_effects": str(error)}
    controls, fits = [f"“{name}”" for name in study.control or study.references], dose_fits(conditions)
    return {
        "conditions": conditions,
        "reference": "the control" if study.differences else listed(controls, 3) or "the mean of the conditions",
        "groups": conditions.alike,
        "dose_charts": dose_charts(conditions, fits),
        "dose_fits": fits,
        "suggestions": _suggestions(model),
    }


def _suggestions(model: Model) -> list[Any]:
    try:
        return list(model.suggest(top=_SUGGESTIONS).itertuples())
    except LatentmapError:  # a model of images predicts nothing
        return []


def _drafted_groups(study: Study) -> dict[str, list[list[str]]]:
    """The conditions by their main factor, which a draft names first."""
    mains = {one.condition: one.interventions[0].latent for one in study.datasets.values() if one.interventions}
    groups = {latent: [name for name in mains if mains[name] == latent] for latent in study.latents}
    return {latent: [names] for latent, names in groups.items() if names and study.drafted}


def _figures(study: Study, model: Model | None, evaluation: Evaluation | None) -> dict[str, Markup]:
    figures = {}
    if len(study.latents) <= LARGEST_DRAWN:
        figures["diagram"] = pictures.selection_diagram(study)
    if len(study.latents) <= _WIDEST_DESIGN and study.datasets:
        figures["design"] = pictures.design(study)
    if model and model.training["curves"]:
        figures["training"] = pictures.training(model)
    if evaluation and evaluation.scores:
        figures["latents"] = pictures.latents(evaluation)
    return {name: Markup(inline_svg(figure)) for name, figure in figures.items()}
