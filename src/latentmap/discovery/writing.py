"""A drafted study as YAML, with the evidence in comments. Each dataset and each edge has a line of its own."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from latentmap.data.reading import IN_MEMORY
from latentmap.discovery.findings import WITH_EDGES, WITHOUT_EDGES, Condition, Edge
from latentmap.graph import Graph, to_dagitty
from latentmap.study.inline import inline

if TYPE_CHECKING:
    from latentmap.discovery.draft import Draft

_PLAIN_KEYS = ("measurement", "unit", "dose", "differences", "control", "covariates")
_WIDTH = 116
_COMMENT_COLUMN = 48
_NODES_A_LINE = 8
_HEADING = (
    "Drafted by `latentmap discover`. The factors and targets are estimates: correct them where you know better. "
    "Effects are in standard deviations. Stability is the share of random halves of the replicates that agree."
)


def commented(document: Mapping[str, Any], draft: Draft) -> str:
    """The text of a study. `document` is its `to_dict`, with only a list of the latents under `graph`."""
    lines = [*_comment(_HEADING), *(line for note in draft.notes for line in _comment(f"Note: {note}"))]
    is_unsaved = document["data"]["file"].endswith(IN_MEMORY)
    lines.append("drafted: true")
    lines.append(_line(f"data: {inline(document['data'])}", "save the rows, and name their file" if is_unsaved else ""))
    lines += [f"{key}: {inline(document[key])}" for key in _PLAIN_KEYS if key in document]
    lines += _wrapped_list("ignore: ", document["ignore"]) if "ignore" in document else []
    lines += _comment(WITH_EDGES if draft.hard else WITHOUT_EDGES)
    lines += _graph(document["graph"], draft.edges)
    if "domains" in document:
        lines.append(_line("domains:", "`shifts` are the factors in which the controls differ from the first's"))
        lines += [f"  {inline(name)}: {inline(entry)}" for name, entry in document["domains"].items()]
    if "conditions" in document:
        lines.append(_line("conditions:", "the labels that each condition pools"))
        lines += _pooled(document["conditions"], draft.conditions)
    lines += _datasets(document["datasets"], draft)
    return "\n".join(lines) + "\n"


def _graph(nodes: Sequence[str], edges: Sequence[Edge]) -> Iterator[str]:
    yield "graph:"
    for start in range(0, len(nodes), _NODES_A_LINE):
        statements = "; ".join(_node(node) for node in nodes[start : start + _NODES_A_LINE])
        yield f"  - {_statement_line(statements)}"
    for edge in edges:
        ends = map(_node, edge.ends)
        statement = (" <-> " if edge.is_confounder else " -> ").join(ends)
        yield _line(f"  - {_statement_line(statement)}", f"{edge.weight:+.2f}, {edge.verdict}")


def _node(name: str) -> str:
    return to_dagitty(Graph((name,)), wrapped=False).strip().removesuffix(";")


def _statement_line(text: str) -> str:
    return text if re.fullmatch(r"\w+(;| -> | <-> )[\w ;]+", text) else inline(text)


def _pooled(conditions: Mapping[str, Sequence[str]], found: Mapping[str, Condition]) -> Iterator[str]:
    for name, labels in conditions.items():
        cosines = [found[label].agreement for label in labels if label in found]
        agreement = ", ".join(f"{cosine:.2f}" for cosine in cosines if cosine is not None)
        *first, last = _wrapped_list(f"  {inline(name)}: ", labels)
        yield from (*first, _line(last, agreement and f"agreement {agreement}"))


def _datasets(datasets: Mapping[str, Any], draft: Draft) -> Iterator[str]:
    yield "datasets:"
    by_condition = {found.condition: found for found in draft.conditions.values()}
    controls, effective, idle = [], [], []
    for name, entry in datasets.items():
        text, found = f"  {inline(name)}: {inline(entry)}", by_condition.get(entry.get("condition", name))
        own = found and found.domains.get(entry.get("domain"), found)
        if own is None:
            controls.append(_line(text, "the control"))
        elif own.latents:
            effective.append(_line(text, f"{own.size}, {own.verdict}"))
        else:
            idle.append(_line(text, "" if own.detectable is None else f"{own.detectable:.1f} would have shown"))
    yield from controls
    if any(isinstance(targets, dict) for entry in datasets.values() for targets in entry.values()):
        yield "  # {factor: label} is one mechanism that several datasets share. It counts once as evidence."
    yield from effective
    if idle:
        yield "  # No effect was found of these. They add no evidence to the map."
    yield from idle


def _wrapped_list(key: str, items: Sequence[str]) -> list[str]:
    lines = [f"{key}["]
    for item in map(inline, items):
        if len(lines[-1]) + len(item) > _WIDTH:
            lines.append("    ")
        lines[-1] += f"{item}, "
    return [*map(str.rstrip, lines[:-1]), lines[-1].removesuffix(", ") + "]"]


def _line(text: str, comment: str) -> str:
    return f"{text:{_COMMENT_COLUMN - 2}}  # {comment}" if comment else text


def _comment(text: str) -> list[str]:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)  # YAML has more line breaks
    return textwrap.wrap(printable, _WIDTH, initial_indent="# ", subsequent_indent="# ")
