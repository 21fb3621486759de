"""causalfusion's text, in which `--` is a confounder."""

from __future__ import annotations

import re

from latentmap.errors import unknown
from latentmap.graph.draft import Draft
from latentmap.graph.formats.attributes import typed_mark
from latentmap.graph.formats.dagitty import unquoted
from latentmap.graph.formats.statements import QUOTED

_MARK = re.compile(r"(<->|->|<-|--|[→←↔])")
_POSITION = re.compile(r"\s-?[\d.]+\s?,\s?-?[\d.]+$")


def read(text: str, draft: Draft) -> None:
    section = None
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.strip()
        if re.fullmatch(r"<[A-Za-z_ ]+>", line):
            section = line.upper()
        elif line and section == "<NODES>":
            _node(line, number, draft)
        elif line and section == "<EDGES>":
            _edge(line, number, draft)


def _node(line: str, number: int, draft: Draft) -> None:
    """`name ["label"] [latent] [x,y]`. Edges use the name; the label is only how it is typeset."""
    entry, *kind = re.split(r"(?i)\s(latent|basic)$", _POSITION.sub("", line).strip())
    name = unquoted(match[0]) if (match := re.match(QUOTED, entry)) else entry.partition('"')[0].strip()
    draft.node(name, number)
    draft.describe(name, {"type": "".join(kind)})


def _edge(line: str, number: int, draft: Draft) -> None:
    parts = _MARK.split(line, maxsplit=1)
    if len(parts) != 3:
        raise draft.error(f"{line[:60]!r} is not an edge", "write it as A -> B or A -- B", number)
    left, mark, right = map(str.strip, parts)
    if right.strip('"') not in draft.nodes:  # a label and a curvature may follow the name
        right = re.sub(rf"\s{QUOTED}$", "", re.sub(r"\s-?[\d.]+(?:e-?\d+)?$", "", right).strip()).strip()
    left, right = left.strip('"'), right.strip('"')
    for name in (left, right):
        if name not in draft.nodes:
            raise unknown("node", name, draft.nodes, draft.place(number))
    draft.edge(left, "<->" if mark == "--" else typed_mark(mark), right, number)
