"""The text that TETRAD and causal-learn print."""

from __future__ import annotations

import re

from latentmap.errors import unknown
from latentmap.graph.draft import Draft
from latentmap.graph.formats.attributes import typed_mark

_MARK = re.compile(r"\s([<o-]-[>o-])\s")
_BRACKETS = {"()": "latent", "[]": "selection"}


def read(text: str, draft: Draft) -> None:
    section = None
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.strip()
        if not _MARK.search(line) and re.match(r"(?i)graph [a-z ]+:|.*triples.*:", line):
            title, _, line = line.partition(":")
            section, line = title.lower(), line.strip()
        if line and section == "graph nodes":
            for entry in filter(None, map(str.strip, line.split(";" if ";" in line else ","))):
                kind = _BRACKETS.get(entry[0] + entry[-1])
                draft.node(name := entry[1:-1] if kind else entry, number)
                draft.describe(name, {"type": kind})
        elif line and section == "graph edges":
            _edge(re.sub(r"^\d+\.\s+", "", line), number, draft)


def _edge(line: str, number: int, draft: Draft) -> None:
    parts = _MARK.split(line, maxsplit=1)
    if len(parts) != 3:
        raise draft.error(f"{line[:60]!r} is not an edge", "write it as: 1. A --> B", number)
    left, mark, right = map(str.strip, parts)
    if right not in draft.nodes:  # edge properties and bootstrap shares may follow the name
        right = re.split(r"\s(?:\[|(?:dd|nl|pd|pl)\b)", right)[0].strip()
    for name in (left, right):
        if name not in draft.nodes:
            raise unknown("node", name, draft.nodes, draft.place(number))
    draft.edge(left, typed_mark(mark), right, number)
