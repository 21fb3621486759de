"""A study as a document that `schema` reads back unchanged."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from latentmap.graph import to_dagitty
from latentmap.study.parts import Candidate, Dataset, Mechanism, StudyFields
from latentmap.study.schema import DEFAULT_DOMAIN, MEASUREMENTS
from latentmap.study.sources import one_or_list, written_source


def to_document(study: StudyFields, folder: Path | None) -> dict[str, Any]:
    """Paths are written relative to `folder`, or absolute without one."""
    implicit = list(study.domains) == [DEFAULT_DOMAIN] and not study.domains[DEFAULT_DOMAIN].shifts
    document: dict[str, Any] = {
        "drafted": study.drafted,
        "data": study.data and written_source(study.data, folder),
        "measurement": None if study.measurement == MEASUREMENTS[0] else study.measurement,
        "unit": study.unit,
        "dose": study.dose,
        "differences": study.differences,
        "control": study.control and one_or_list(study.control),
        "covariates": list(study.covariates),
        "ignore": list(study.ignore),
        "conditions": {condition: list(labels) for condition, labels in study.conditions.items()},
        "assume": {key: value for key, value in asdict(study.assume).items() if value},
        "graph": to_dagitty(study.graph, wrapped=False),
        "dims": {latent: size for latent, size in study.dims.items() if size > 1},
        "domains": {} if implicit else {name: changes(domain.shifts) for name, domain in study.domains.items()},
        "datasets": {name: _dataset(dataset, implicit, folder) for name, dataset in study.datasets.items()},
        "features": list(study.features or ()),
        "truth": {latent: one_or_list(columns) for latent, columns in study.truth.items()},
        "split_by": study.split_by,
        "goals": {q: "all" if 1 < len(zs) == len(study.dims) - 1 else list(zs) for q, zs in study.goals.items()},
        "cannot_intervene": list(study.cannot_intervene),
    }
    document = {key: value for key, value in document.items() if value}
    if study.control == ():
        document["control"] = []
    if study.candidates is not None:
        document["candidates"] = [_candidate(candidate) for candidate in study.candidates]
    return document


def to_yaml(document: dict[str, Any]) -> str:
    yaml = YAML()
    yaml.default_flow_style, yaml.width = None, 110
    graph = document["graph"]
    printable = graph.replace("\n", "").isprintable()
    stream = io.StringIO()
    yaml.dump(_quoted(document) | ({"graph": LiteralScalarString(graph)} if printable else {}), stream)
    return stream.getvalue()


def _quoted(value: Any) -> Any:
    """ruamel leaves some text bare, such as `:a`, that it cannot read back inside braces."""
    if isinstance(value, dict):
        return {_quoted(key): _quoted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_quoted(item) for item in value]
    return DoubleQuotedScalarString(value) if isinstance(value, str) and re.search(r"[^\w ./-]", value) else value


def changes(mechanisms: Iterable[Mechanism]) -> dict[str, Any]:
    """The `shifts`, `soft` and `hard` keys: a list, or a mapping where any mechanism has a label."""
    labels: dict[str, dict[str, str | None]] = {}
    for mechanism in mechanisms:
        key = "shifts" if mechanism.kind == "shift" else mechanism.kind
        labels.setdefault(key, {})[mechanism.latent] = mechanism.label
    return {key: entries if any(entries.values()) else list(entries) for key, entries in labels.items()}


def _dataset(dataset: Dataset, implicit_domain: bool, folder: Path | None) -> dict[str, Any]:
    entry: dict[str, Any] = {} if dataset.condition == dataset.name else {"condition": dataset.condition}
    entry |= ({} if implicit_domain else {"domain": dataset.domain}) | changes(dataset.interventions)
    entry |= {"planned": True} if dataset.planned else {}
    return entry | ({"data": written_source(dataset.data, folder)} if dataset.data else {})


def _candidate(candidate: Candidate) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "name": candidate.name,
        "domain": candidate.domain,
        "shifts": None if candidate.shifts is None else [],
    }
    entry |= changes([*(candidate.shifts or ()), *candidate.interventions])
    entry_with_costs = entry | {"cost": candidate.cost, "at_most": candidate.at_most}
    return {key: value for key, value in entry_with_costs.items() if value is not None}
