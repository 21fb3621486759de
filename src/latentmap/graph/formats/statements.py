"""What dagitty and DOT share: blocks of statements such as `A -> {B C} [key=value]`, with defaults."""

from __future__ import annotations

from abc import ABC, abstractmethod
from itertools import product

from lark import ParseTree

from latentmap.graph.draft import Draft
from latentmap.graph.formats.attributes import FLAGS, edge_mark, typed_mark
from latentmap.graph.formats.grammar import subtrees, tokens

QUOTED = r'"(?:[^"\\]|\\[\s\S])*"'
# A format adds the rules `_operand`, `names` and `text`, and the terminals ARROW and _SEPARATOR.
RULES = """
block: "{" (statement | setting | _SEPARATOR)* "}"
statement: _operand (ARROW _operand)* _attributes*
setting: text "=" text
_attributes: "[" (attribute | _SEPARATOR | ",")* "]"
attribute: text ("=" text)?
"""
_DAGITTY_LETTERS = {"u": "latent", "l": "latent", "s": "selected", "e": "exposure", "o": "outcome", "a": "adjusted"}
_KNOWN_FLAGS = {*FLAGS, *_DAGITTY_LETTERS.values(), "source", "target"}
_Attributes = dict[str, str]
_Defaults = dict[str, _Attributes]


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


class StatementReader(ABC):
    """Walks the tree of `source`. Afterwards `described` holds the attributes of each node."""

    def __init__(self, source: str, draft: Draft) -> None:
        self.source, self.draft = source, draft
        self.described: dict[str, _Attributes] = {}

    @abstractmethod
    def text(self, tree: ParseTree, is_name: bool) -> str:
        """What a `text` stands for, as the name of a node or else within attributes."""

    def read(self, block: ParseTree) -> None:
        self._block(block, {"graph": {}, "node": {}, "edge": {}})
        for node, attributes in self.described.items():
            self.draft.describe(node, attributes)

    def _block(self, block: ParseTree, inherited: _Defaults) -> list[str]:
        defaults, nodes = dict(inherited), []
        for statement in subtrees(block, "statement"):
            nodes += self._statement(statement, defaults)
        return list(dict.fromkeys(nodes))

    def _statement(self, statement: ParseTree, defaults: _Defaults) -> list[str]:
        operands, arrows = subtrees(statement, "names", "block"), tokens(statement)
        attributes = dict(map(self._attribute, subtrees(statement, "attribute")))
        if attributes and not arrows and (kind := _bare_word(operands[0])) in defaults:
            defaults[kind] = defaults[kind] | _shareable(attributes)
            return []
        ends = [self._operand(operand, defaults) for operand in operands]
        if not arrows:
            for node in ends[0]:
                self.described[node] |= attributes if operands[0].data == "names" else _shareable(attributes)
        elif misplaced := attributes.keys() & {"latent", "hidden", "unobserved", "selected"}:
            self.draft.notes.append(f"[{min(misplaced)}] after an edge marks no node. Give the node its own statement.")
        for arrow, tails, heads in zip(arrows, ends, ends[1:], strict=False):
            self._edges(tails, typed_mark(arrow), heads, defaults["edge"] | attributes, arrow.line)
        return [node for end in ends for node in end]

    def _edges(self, tails: list[str], drawn: str, heads: list[str], attributes: _Attributes, line: int | None) -> None:
        if "invis" in attributes.get("style", "").lower():
            self.draft.notes.append(f"Left out the invisible edge from {', '.join(tails)} to {', '.join(heads)}.")
            return
        if attributes.get("dir", "both").lower() not in ("forward", "back", "both", "none"):
            raise self.draft.error(f"unknown dir={attributes['dir'][:40]}", "use forward, back or both", line)
        mark = edge_mark(attributes, drawn)
        for tail, head in product(tails, heads):
            self.draft.edge(tail, mark, head, line)

    def _operand(self, operand: ParseTree, defaults: _Defaults) -> list[str]:
        if operand.data == "block":
            return self._block(operand, defaults)
        names = []
        for text in subtrees(operand, "text"):
            names.append(name := self.text(text, is_name=True))
            self.draft.node(name, tokens(text)[0].line)
            self.described.setdefault(name, dict(defaults["node"]))
        return names

    def _attribute(self, attribute: ParseTree) -> tuple[str, str]:
        written, *values = (self.text(text, is_name=False) for text in subtrees(attribute, "text"))
        if values:
            return written.lower(), values[0]
        flag, token = _DAGITTY_LETTERS.get(written.lower(), written.lower()), tokens(subtrees(attribute, "text")[0])[0]
        if flag not in _KNOWN_FLAGS:
            bracket = self.source.rfind("[", 0, token.start_pos)
            if not self.source[bracket - 1].isspace() or not flag.isidentifier():
                cause = f"[{written[:40]}] is no attribute, and may be part of a name"
                raise self.draft.error(cause, 'put a name with brackets in double quotes, as "X[1]"', token.line)
            self.draft.notes.append(f"[{written}] was passed over. If it is part of a name, quote that name.")
        return flag, "true"


def _bare_word(operand: ParseTree) -> str:
    """In lower case, and with any quotation marks, so that `"node"` is no keyword."""
    return " ".join(token for text in subtrees(operand, "text") for token in tokens(text)).lower()


def _shareable(attributes: _Attributes) -> _Attributes:
    """A label names one node."""
    return {key: value for key, value in attributes.items() if key != "label"}
