"""Graphviz DOT. An edge means what it draws: its arrowheads decide."""

from __future__ import annotations

import html
import re

from latentmap.graph.draft import Draft
from latentmap.graph.formats.tokens import QUOTED, Tokens, quoted
from latentmap.graph.mixed import Graph

_PATTERN = re.compile(
    rf"""(?P<skip>\s+|//[^\n]*|/\*[\s\S]*?\*/|\#[^\n]*)
    |(?P<arrow><->|->|--|[→↔])
    |(?P<string>{QUOTED})
    |(?P<html><(?:[^<>]|<[^<>]*+>)*+>)
    |(?P<sign>[{{}}\[\];,=:+])
    |(?P<word>-?(?:[\w.]|[^\x00-\x7f\s→↔])++)""",
    re.VERBOSE,
)
_Attributes = dict[str, str]


def read(text: str, draft: Draft) -> None:
    _Parser(text, draft).run()


def write(graph: Graph) -> str:
    lines = [f"{quoted(node)};" for node in graph.nodes]
    lines += [f"{quoted(a)} -> {quoted(b)};" for a, b in graph.directed]
    lines += [f"{quoted(a)} -> {quoted(b)} [dir=both, style=dashed];" for a, b in graph.bidirected]
    return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _unescaped(text: str, line_break: str | None = None) -> str:
    def replace(escape: re.Match[str]) -> str:
        if escape[1] in "nlr" and line_break is not None:
            return line_break
        return {'"': '"', "\\": "\\", "\n": ""}.get(escape[1], escape[0])

    return re.sub(r"\\([\s\S])", replace, text)


class _Parser:
    def __init__(self, text: str, draft: Draft) -> None:
        self.tokens = Tokens(text, _PATTERN, draft, "mend the DOT syntax here; unusual names need double quotes")
        self.draft = draft

    def run(self) -> None:
        while self.tokens.current.kind in ("word", "string"):  # strict, digraph, and the graph's name
            self.tokens.take()
        self.block({})
        self.tokens.accept(";")
        if self.tokens.current.kind != "end":
            raise self.tokens.unexpected("the end of the graph")

    def keyword(self, *words: str) -> str | None:
        token = self.tokens.current
        return self.tokens.take().text.lower() if token.kind == "word" and token.text.lower() in words else None

    def block(self, inherited: _Attributes) -> list[str]:
        edge_defaults = dict(inherited)
        nodes: dict[str, None] = {}
        self.tokens.expect("{")
        with self.tokens.nested():
            while not self.tokens.accept("}"):
                if kind := self.keyword("graph", "node", "edge"):
                    settings = self.attributes()
                    edge_defaults.update(settings if kind == "edge" else {})
                elif not self.tokens.accept(";"):
                    nodes.update(dict.fromkeys(self.statement(edge_defaults)))
        return list(nodes)

    def statement(self, edge_defaults: _Attributes) -> list[str]:
        is_block = self.tokens.at("{") or self.tokens.current.text.lower() == "subgraph"
        ends, arrows = [self.operand(edge_defaults)], []
        while self.tokens.current.kind == "arrow":
            arrows.append(self.tokens.take())
            ends.append(self.operand(edge_defaults))
        settings = self.attributes()
        if not arrows and not is_block:
            for node in ends[0]:
                self.describe(node, settings)
        for arrow, tails, heads in zip(arrows, ends, ends[1:], strict=False):
            for tail in tails:
                for head in heads:
                    self.edge(tail, arrow.text, head, edge_defaults | settings, arrow.line)
        return [node for end in ends for node in end]

    def describe(self, node: str, settings: _Attributes) -> None:
        if settings.get("label", "").strip() not in ("", "\\N"):
            self.draft.labels[node] = _unescaped(settings["label"], " ").replace("\\N", node).strip()
        if settings.get("observed", "").lower() in ("no", "false") or settings.get("latent") in ("true", "1"):
            self.draft.unobserved.add(node)

    def edge(self, tail: str, arrow: str, head: str, settings: _Attributes, line: int) -> None:
        if "invis" in settings.get("style", ""):
            self.draft.notes.append(f"Left out the invisible edge from {tail} to {head}, as layout.")
            return
        drawn = {"--": "none", "<->": "both", "↔": "both"}.get(arrow, "forward")
        direction = settings.get("dir", drawn).lower()
        if direction not in ("forward", "back", "both", "none"):
            raise self.draft.error(f"unknown dir={direction}", "use forward, back or both", line)
        at_tail = settings.get("arrowtail", "normal").lower() if direction in ("back", "both") else "none"
        at_head = settings.get("arrowhead", "normal").lower() if direction in ("forward", "both") else "none"
        if "odot" in (at_tail, at_head):
            self.draft.edge(tail, "o-o", head, line)
        self.draft.edge_by_arrowheads(tail, head, at_tail != "none", at_head != "none", line)

    def operand(self, edge_defaults: _Attributes) -> list[str]:
        if self.keyword("subgraph") and not self.tokens.at("{"):
            self.value()
        if self.tokens.at("{"):
            return self.block(edge_defaults)
        nodes: list[str] = []
        while not nodes or self.tokens.accept(","):
            line, name = self.tokens.current.line, _unescaped(self.value())
            if self.tokens.accept("="):
                self.value()
                return nodes
            while self.tokens.accept(":"):  # a port
                self.value()
            if self.tokens.current.text.startswith("-") and self.tokens.current.kind == "word":
                raise self.tokens.unexpected("an arrow")
            self.draft.node(name, line)
            nodes.append(name)
        return nodes

    def value(self) -> str:
        """With its backslashes, which labels and names read differently."""
        if self.tokens.current.kind not in ("word", "string", "html"):
            raise self.tokens.unexpected("a name")
        token = self.tokens.take()
        if token.kind == "html":
            spaced = re.sub(r"(?i)<br[^>]*>|</td>", " ", token.text[1:-1])
            return " ".join(html.unescape(re.sub(r"<[^>]*>", "", spaced)).split())
        text = token.text[1:-1] if token.kind == "string" else token.text
        while token.kind == "string" and self.tokens.accept("+"):
            if self.tokens.current.kind != "string":
                raise self.tokens.unexpected("a quoted text")
            text += self.tokens.take().text[1:-1]
        return text

    def attributes(self) -> _Attributes:
        settings = {}
        while self.tokens.accept("["):
            while not self.tokens.accept("]"):
                key = self.value().lower()
                settings[key] = self.value() if self.tokens.accept("=") else "true"
                self.tokens.accept(",", ";")
        return settings
