"""A study, or a problem with one, as the JSON that the page draws."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from latentmap.editor import drawing
from latentmap.editor.reading import StudyText
from latentmap.editor.text import positions
from latentmap.errors import LatentmapError, Place
from latentmap.study import Mechanism, Study


def of_study(source: StudyText) -> dict[str, Any]:
    """What the graph and the design of `source` show. Names are never keys, since JavaScript reorders some."""
    study, graph_text = source.study, source.graph_text.text
    points = drawing.points(study.graph, graph_text)
    domain_lines, dataset_lines = source.lines("domains"), source.lines("datasets")
    return {
        "fingerprint": fingerprint(study),
        "latents": [
            {"name": name, "at": points[name], "size": size, "can_intervene": name not in study.cannot_intervene}
            for name, size in study.dims.items()
        ],
        "is_placed": bool(positions.stated(graph_text)),
        "causes": study.graph.directed,
        "confounders": study.graph.bidirected,
        "domains": [
            {"name": name, "line": domain_lines.get(name), "changes": _changes(domain.shifts)}
            for name, domain in study.domains.items()
        ],
        "datasets": [
            {
                "name": name,
                "line": dataset_lines[name],
                "condition": dataset.condition,
                "pooled": study.conditions.get(dataset.condition, ()),
                "domain": dataset.domain,
                "changes": _changes(study.changes(name).values()),
                "main": next((change.latent for change in dataset.interventions), None),
            }
            for name, dataset in study.datasets.items()
        ],
        "is_draft": study.drafted,
        "unit": study.unit,
        "dose": study.dose,
        "assumed": [key for key, value in asdict(study.assume).items() if value],
        "goals": list(study.goals.items()),
    }


def of_problem(error: LatentmapError) -> dict[str, Any]:
    """The cause and the fix of `error`, with the line and the cycle that the page can mark."""
    place = error.place or Place()
    is_in_other_file = bool(place.source)
    return {
        "cause": f"{place}: {error.cause}" if is_in_other_file else error.cause,
        "fix": error.fix,
        "line": None if is_in_other_file else place.line,
        "cycle": getattr(error, "cycle", ()),
    }


def fingerprint(study: Study) -> str:
    """The same for texts that mean the same `study`, so that a comment or a move keeps the map current."""
    meaning = (study.to_dict(), study.graph.notes) if study.latents else None
    return hashlib.sha256(ascii(meaning).encode()).hexdigest()


def _changes(mechanisms: Iterable[Mechanism]) -> list[dict[str, str | None]]:
    return [{"latent": change.latent, "kind": change.kind, "label": change.label} for change in mechanisms]
