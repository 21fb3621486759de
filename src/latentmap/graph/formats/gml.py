"""GML, as networkx, igraph, DoWhy and yEd write it."""

from __future__ import annotations

import html
import re
from dataclasses import dataclass, field

from latentmap.graph.draft import Draft
from latentmap.graph.formats.attributes import is_unobserved, stated_mark
from latentmap.graph.formats.tokens import Tokens

_PATTERN = re.compile(r'(?P<skip>\s+|\#[^\n]*)|(?P<string>"[^"]*+")|(?P<sign>[\[\]])|(?P<word>[^\s\[\]"]++)')
_HINT = 'GML is pairs of a key and a value, such as: node [ id 0 label "A" ]'


@dataclass
class _Block:
    line: int
    values: dict[str, str] = field(default_factory=dict)
    blocks: list[tuple[str, _Block]] = field(default_factory=list)

    def all(self, key: str) -> list[_Block]:
        return [block for name, block in self.blocks if name == key]


def read(text: str, draft: Draft) -> None:
    tokens = Tokens(text, _PATTERN, draft, _HINT)
    graphs = _block(tokens).all("graph")
    if tokens.current.kind != "end":
        raise tokens.unexpected("a key")
    if len(graphs) != 1:
        raise draft.error(f"the file holds {len(graphs)} graphs", "keep exactly one")
    for node in graphs[0].all("node"):
        if node.values.get("isgroup") == "1":
            continue
        name = node.values.get("id", node.values.get("label", ""))
        if name in draft.nodes:
            raise draft.error(f"two nodes have the id {name!r}", "give each its own", node.line)
        draft.node(name, node.line)
        draft.labels[name] = node.values.get("label") or node.values.get("name", name)
        if is_unobserved(node.values):
            draft.unobserved.add(name)
    for edge in graphs[0].all("edge"):
        _edge(edge, graphs[0].values.get("directed") == "1", draft)


def _edge(edge: _Block, directed: bool, draft: Draft) -> None:
    source, target = edge.values.get("source", ""), edge.values.get("target", "")
    for end in (source, target):
        if end not in draft.nodes:
            raise draft.error(f"an edge names {end!r}, which is no node's id", "add that node", edge.line)
    drawn = {key: value for block in edge.all("graphics") for key, value in block.values.items()}
    if "sourcearrow" in drawn or "targetarrow" in drawn:
        at_source, at_target = (drawn.get(key, "none") != "none" for key in ("sourcearrow", "targetarrow"))
        draft.edge_by_arrowheads(source, target, at_source, at_target, edge.line)
    elif mark := {"both": "<->", "first": "<-"}.get(drawn.get("arrow", "")) or stated_mark(edge.values):
        draft.edge(source, mark, target, edge.line)
    elif directed:
        draft.edge(source, "->", target, edge.line)
    else:
        raise draft.error("the graph is undirected", "add `directed 1` if sources cause targets", edge.line)


def _block(tokens: Tokens) -> _Block:
    block = _Block(tokens.current.line)
    while tokens.current.kind == "word":
        key = tokens.take().text.lower()
        if tokens.accept("["):
            with tokens.nested():
                block.blocks.append((key, _block(tokens)))
            tokens.expect("]")
        elif tokens.current.kind in ("word", "string"):
            token = tokens.take()
            block.values[key] = _unescaped(token.text[1:-1]) if token.kind == "string" else token.text
        else:
            raise tokens.unexpected("a value")
    return block


def _unescaped(text: str) -> str:
    return re.sub(r"&#?\w{1,10};", lambda entity: html.unescape(entity[0]), text)
