"""A drafted study as YAML, with the evidence in comments. Each dataset and each edge has a line of its own."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from latentmap.data.reading import IN_MEMORY
from latentmap.discovery.findings import WITH_EDGES, WITHOUT_EDGES, Condition, Edge
from latentmap.graph import Graph, to_dagitty
from latentmap.study.inline import inline

_WIDTH = 116
_COMMENT_COLUMN = 48
_NODES_A_LINE = 8
_HEADING = (
    "Drafted by `latentmap discover`. The factors and targets are estimates: correct them where you know better. "
    "Effects are in standard deviations. Stability is the share of random halves of the rows that agree."
)


def commented(
    document: Mapping[str, Any],
    conditions: Mapping[str, Condition],
    edges: Sequence[Edge],
    hard: bool,
    notes: Sequence[str],
) -> str:
    """The text of a study. `document` is its `to_dict`, with only a list of the latents under `graph`."""
    lines = [*_comment(_HEADING), *(line for note in notes for line in _comment(f"Note: {note}")), "drafted: true"]
    is_unsaved = document["data"]["file"].endswith(IN_MEMORY)
    lines.append(_line(f"data: {inline(document['data'])}", "save the rows, and name their file" if is_unsaved else ""))
    lines += [f"{key}: {inline(document[key])}" for key in ("measurement", "covariates") if key in document]
    lines += _comment(WITH_EDGES if hard else WITHOUT_EDGES)
    lines += _graph(document["graph"], edges)
    lines += _datasets(document["datasets"], conditions)
    if "features" in document:
        lines += _wrapped_list("features: ", document["features"])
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


def _datasets(datasets: Mapping[str, Any], conditions: Mapping[str, Condition]) -> Iterator[str]:
    yield "datasets:"
    control, *others = datasets
    yield _line(f"  {inline(control)}: {{}}", "the control")
    if any(isinstance(targets, dict) for entry in datasets.values() for targets in entry.values()):
        yield "  # {factor: label} is one mechanism that several conditions share. It counts once as evidence."
    for name in (name for name in others if conditions[name].latents):
        found = conditions[name]
        yield _line(f"  {inline(name)}: {inline(datasets[name])}", f"{found.size}, {found.verdict}")
    if idle := [name for name in others if not conditions[name].latents]:
        yield "  # No effect was found of these. They add rows to the control, and no evidence to the map."
        yield from (f"  {inline(name)}: {{}}" for name in idle)


def _wrapped_list(key: str, items: Sequence[str]) -> list[str]:
    lines = [f"{key}["]
    for item in map(inline, items):
        if len(lines[-1]) + len(item) > _WIDTH:
            lines.append("  ")
        lines[-1] += f"{item}, "
    return [*map(str.rstrip, lines[:-1]), lines[-1].removesuffix(", ") + "]"]


def _line(text: str, comment: str) -> str:
    return f"{text:{_COMMENT_COLUMN - 2}}  # {comment}" if comment else text


def _comment(text: str) -> list[str]:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)  # YAML has more line breaks
    return textwrap.wrap(printable, _WIDTH, initial_indent="# ", subsequent_indent="# ")
