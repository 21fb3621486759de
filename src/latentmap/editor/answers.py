"""The engine's answers, as JSON or as files. These can be slow, so workers run them."""

from __future__ import annotations

import io
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import latentmap as lm
from latentmap.reporting.terminal.plans import described
from latentmap.reporting.text import goal_lines
from latentmap.study import Study

_LETTERS = {"disentangled": "d", "fragile": "f", "entangled": "e", "open": "o", "itself": "="}
_NOT_YET_SEARCHED = "u"
_MOST_WORKED_COORDINATES = 8  # a larger example is slow to build, and too long to read
_last_map: dict[bool | None, lm.DisentanglementMap] = {}


def warm_up() -> None:
    """Has the engine's modules loaded before the first question."""
    explanation(lm.example("epilepsy"), None, "Seizures", "Drug")


def the_map(study: Study, search: bool | None) -> dict[str, Any]:
    """The map of `study`, with a letter for each pair. `search` is `counterexamples` of `identify`."""
    result = _identified(study, search)
    return {
        "latents": study.latents,
        "rows": ["".join(_LETTERS[result.cell(latent, other)] for other in study.latents) for latent in study.latents],
        "is_draft": study.drafted,
        "fragile": [{"pair": pair, "fails": caveat.fails} for pair, caveat in result.caveats.items()],
        "may_swap": result.may_swap,
        "warnings": result.warnings,
        "assumptions": result.assumptions,
    }


def proofs(study: Study) -> dict[str, Any]:
    """The map of `study` before the search for counterexamples and fragile proofs, which takes most of the time."""
    rows = the_map(study, search=False)["rows"]
    unproved = [row.replace(_LETTERS["open"], _NOT_YET_SEARCHED) for row in rows]
    return {"latents": study.latents, "rows": unproved, "is_draft": study.drafted, "is_partial": True}


def explanation(study: Study, search: bool | None, latent: str, other: str) -> dict[str, Any]:
    """Why `latent` is, or is not, disentangled from `other` in the map that `study` and `search` give."""
    result = _identified(study, search)
    found = result.explain(latent, other)
    remarks = list(found.remarks)
    if found.status == "entangled" and (example := _worked_example(result, latent, other)):
        remarks.insert(1, example)
    steps = list(map(str, found.steps))
    return {"verdict": found.verdict, "steps": steps, "datasets": found.datasets, "remarks": remarks}


def plan(study: Study, budget: float | None) -> dict[str, Any]:
    """The cheapest plan for `study` within `budget`, with the arguments of the edit that adds it."""
    found = lm.plan(study, budget=budget)
    after = found.study.to_dict()
    new_domains = [experiment.new_domain.name for experiment in found.experiments if experiment.new_domain]
    return {
        "experiments": [{"what": described(experiment), "cost": experiment.cost} for experiment in found.experiments],
        "cost": found.cost,
        "goals_met": found.goals_met,
        "optimal": found.optimal,
        "lower_bound": found.lower_bound,
        "unreachable": list(goal_lines(found.unreachable)),
        "fragile": list(goal_lines(list(found.fragile))),
        "over_budget": list(goal_lines(found.over_budget)),
        "addition": {
            "domains": {name: after["domains"][name] for name in new_domains},
            "datasets": [(e.dataset.name, after["datasets"][e.dataset.name]) for e in found.experiments],
            "runs_left": [candidate.at_most for candidate in found.study.candidates or ()],
        },
    }


def report(study: Study) -> bytes:
    """The report on `study`, as one HTML page."""
    with tempfile.TemporaryDirectory() as folder:
        return lm.report(study, Path(folder) / "report.html").read_bytes()


def pictures(study: Study, search: bool | None, kind: str) -> bytes:
    """A zip archive with the pictures of the map that `study` and `search` give, in the format `kind`."""
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in lm.pictures.save_all(_identified(study, search), folder, kind=kind):
            archive.write(path, path.name)
    return packed.getvalue()


def _identified(study: Study, search: bool | None) -> lm.DisentanglementMap:
    """People click on many pairs of one map."""
    last = _last_map.get(search)
    if last is None or last.study != study or last.study.graph.notes != study.graph.notes:
        last = _last_map[search] = lm.identify(study, counterexamples=search)
    return last


def _worked_example(result: lm.DisentanglementMap, latent: str, other: str) -> str | None:
    """The numbers of a counterexample. The pair stays entangled even if none can be found."""
    if sum(result.study.dims.values()) > _MOST_WORKED_COORDINATES:
        return None
    try:
        found = result.counterexample(latent, other)
    except lm.LatentmapError:
        return None
    return None if found is None else str(found)
