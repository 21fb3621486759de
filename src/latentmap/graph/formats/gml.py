"""GML, as networkx, igraph, DoWhy and yEd write it."""

from __future__ import annotations

import html
import re

from lark import ParseTree

from latentmap.graph.draft import Draft
from latentmap.graph.formats.attributes import drawn_mark, edge_mark, shown_label
from latentmap.graph.formats.grammar import parse, subtrees, tokens

_GRAMMAR = r"""
start: (pair | block)*
block: WORD "[" (pair | block)* "]"
pair: WORD (WORD | STRING)

STRING: /"[^"]*"/
WORD: /[^\s\[\]"#][^\s\[\]"]*/
%ignore /\s+|#[^\n]*/
"""
_HINT = 'GML is pairs of a key and a value, such as: node [ id 0 label "A" ]'


def read(text: str, draft: Draft) -> None:
    graphs = _blocks(parse(_GRAMMAR, text, draft, _HINT), "graph")
    if len(graphs) != 1:
        raise draft.error(f"the file holds {len(graphs)} graphs", "keep exactly one")
    for node in _blocks(graphs[0], "node"):
        values = _values(node)
        if values.get("isgroup") != "1":
            name, label = values.get("id", values.get("label", "")), values.get("label") or values.get("name", "")
            draft.declare(name, shown_label(label), values, tokens(node)[0].line)
    is_directed = _values(graphs[0]).get("directed") == "1"
    for edge in _blocks(graphs[0], "edge"):
        _edge(edge, is_directed, draft)


def _edge(edge: ParseTree, is_directed: bool, draft: Draft) -> None:
    values, line = _values(edge), tokens(edge)[0].line
    graphics = {key: value for block in _blocks(edge, "graphics") for key, value in _values(block).items()}
    if "sourcearrow" in graphics or "targetarrow" in graphics:
        drawn = drawn_mark(graphics.get("sourcearrow", "none"), graphics.get("targetarrow", "none"))
    else:
        drawn = {"both": "<->", "first": "<-"}.get(graphics.get("arrow", "").lower(), "->" if is_directed else "--")
    mark = edge_mark(values, drawn)
    if mark == "--" and not is_directed:
        raise draft.error("the graph is undirected", "add `directed 1` if sources cause targets", line)
    draft.edge_of_declared(values.get("source", ""), mark, values.get("target", ""), line)


def _blocks(tree: ParseTree, key: str) -> list[ParseTree]:
    return [block for block in subtrees(tree, "block") if tokens(block)[0].lower() == key]


def _values(block: ParseTree) -> dict[str, str]:
    pairs = map(tokens, subtrees(block, "pair"))
    return {key.lower(): _unescaped(value[1:-1]) if value.type == "STRING" else str(value) for key, value in pairs}


def _unescaped(text: str) -> str:
    return re.sub(r"&#?\w{1,10};", lambda entity: html.unescape(entity[0]), text)
