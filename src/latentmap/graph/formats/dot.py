"""Graphviz DOT."""

from __future__ import annotations

import re

from lark import ParseTree

from latentmap.graph.draft import Draft
from latentmap.graph.formats.attributes import plain_label
from latentmap.graph.formats.grammar import parse, subtrees, tokens
from latentmap.graph.formats.statements import QUOTED, RULES, StatementReader, quoted
from latentmap.graph.mixed import Graph

_GRAMMAR = rf"""{RULES}
start: text+ block _SEPARATOR?
_operand: names | block | "subgraph"i text? block
names: text port* ("," text port*)*
port: ":" text
text: WORD | HTML | STRING ("+" STRING)*

_SEPARATOR: ";"
ARROW.2: /<->|->|--|[→↔]/
STRING: /{QUOTED}/
HTML: /<(?:[^<>]|<[^<>]*>)*>/
WORD: /(?<!\w)-[\d.]+|(?:[\w.]|(?![\s→↔])[^ -~\x00-\x1f])+/
%ignore /\s+|\/\/[^\n]*|\/\*[\s\S]*?\*\/|#[^\n]*/
"""


def read(text: str, draft: Draft) -> None:
    tree = parse(_GRAMMAR, text, draft, "mend the DOT syntax here; unusual names need double quotes")
    reader = _Reader(text, draft)
    reader.read(subtrees(tree, "block")[0])
    for node, attributes in reader.described.items():
        draft.labels[node] = attributes.get("label", "").replace("\\N", node).strip()


def write(graph: Graph) -> str:
    """`graph` as the text of a DOT file, in which a confounder is a dashed edge with two arrowheads."""
    lines = [f"{quoted(node)};" for node in graph.nodes]
    lines += [f"{quoted(a)} -> {quoted(b)};" for a, b in graph.directed]
    lines += [f"{quoted(a)} -> {quoted(b)} [dir=both, style=dashed];" for a, b in graph.bidirected]
    return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


class _Reader(StatementReader):
    def text(self, tree: ParseTree, is_name: bool) -> str:
        parts = tokens(tree)
        if parts[0].type != "STRING":
            return plain_label(parts[0][1:-1]) if parts[0].type == "HTML" else str(parts[0])
        # In a label, \n, \l and \r break the line.
        meanings = {'"': '"', "\\": "\\", "\n": ""} | ({} if is_name else dict.fromkeys("nlr", " "))
        joined = "".join(part[1:-1] for part in parts)
        return re.sub(r"\\([\s\S])", lambda escape: meanings.get(escape[1], escape[0]), joined)
