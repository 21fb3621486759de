"""dagitty's notation, which is also the study file's own."""

from __future__ import annotations

import re
from urllib.parse import unquote

from latentmap.graph.draft import Draft
from latentmap.graph.formats.tokens import QUOTED, Tokens, quoted, unquoted
from latentmap.graph.mixed import Graph

_HINT = 'write edges as A -> B or A <-> B, and put unusual names in "double quotes"'
_TYPED = {"→": "->", "⟶": "->", "-->": "->", "←": "<-", "⟵": "<-", "<--": "<-"}
_TYPED |= {"↔": "<->", "⟷": "<->", "<-->": "<->"}
_PATTERN = re.compile(
    rf"""(?P<skip>[^\S\n]+|(?:\#|//)[^\n]*|[\ufe0e\ufe0f\u200b\ufeff])
    |(?P<newline>\n)
    |(?P<arrow><--?>|<-[@o](?=\s)|[@o]-[@o>](?=\s)|@--?>?|--?@|<--?|--?>|---?|[→⟶←⟵↔⟷—–-](?!\d))
    |(?P<string>{QUOTED}|“[^”\n]*+”)
    |(?P<sign>[{{}}\[\];,=])
    |(?P<word>(?:[^\s{{}}\[\];,="“<>@→⟶←⟵↔⟷⇒⇐⇔➔➜➡-]|-(?![->@\s]))++)""",
    re.VERBOSE,
)
_WRAPPER = re.compile(r'\b(dag|pdag|mag|pag)\b[ \t]*(?:"[^"\n]{0,200}"|\w{1,200})?\s*\{', re.IGNORECASE)
_RESERVED = {"dag", "pdag", "mag", "pag", "graph", "digraph", "strict", "node", "edge", "o"}
_LEGACY_NODE = re.compile(r"(\S+)[ \t]+([1EOAUS]+)(?:[ \t]+@\S+)?")


def read(text: str, draft: Draft) -> None:
    text = re.sub(r"(?m)^[ \t]*+(?:https?://\S*+|```\w*+)[ \t]*$", "", text)  # pasted along with the graph
    wrapper = _WRAPPER.search(re.sub(r"(?m)^[ \t]*+(?:#|//).*", lambda line: " " * len(line.group()), text))
    if wrapper and re.fullmatch(r"\s*+(?:(?:#|//).*+\s*+)*+", text[: wrapper.start()]):
        if wrapper[1].lower() in ("mag", "pag"):
            raise draft.error(
                f"this is a {wrapper[1].upper()}, whose edges stand for ancestry in a whole class of graphs",
                "choose one diagram from the class, and wrap it as dag { ... }",
                text.count("\n", 0, wrapper.start()) + 1,
            )
        lines_before = "\n" * text.count("\n", 0, wrapper.end())
        _Parser(lines_before + "{" + text[wrapper.end() :], draft, wrapped=True).run()
    else:
        _Parser(text, draft, wrapped=False).run()


def write(graph: Graph, *, wrapped: bool = True) -> str:
    def name(node: str) -> str:
        plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", node)
        return node if plain and node.lower() not in _RESERVED else quoted(node)

    edges = [(a, "->", b) for a, b in graph.directed] + [(a, "<->", b) for a, b in graph.bidirected]
    lines = [f"{name(a)} {mark} {name(b)}" for a, mark, b in edges]
    if wrapped or tuple(dict.fromkeys(node for a, _, b in edges for node in (a, b))) != graph.nodes:
        names = [name(node) for node in graph.nodes]
        lines = [*names, *lines] if wrapped else ["; ".join(names) + ";", *lines]
    return "\n".join(["dag {", *lines, "}"] if wrapped else lines) + "\n"


class _Parser:
    """Inside braces a space parts two names, as in dagitty. Outside them it belongs to the name."""

    def __init__(self, text: str, draft: Draft, wrapped: bool) -> None:
        self.tokens = Tokens(text, _PATTERN, draft, _HINT)
        self.draft, self.wrapped = draft, wrapped
        self.spaced: dict[str, int] = {}

    def run(self) -> None:
        if self.wrapped:
            self.skip_separators()
            self.operand(in_braces=True)
            self.skip_separators()
        else:
            self.statements(in_braces=False)
        if self.tokens.current.kind != "end":
            raise self.tokens.unexpected("the end of the graph")
        for name, line in self.spaced.items():
            if all(word in self.draft.nodes for word in name.split()):
                raise self.draft.error(
                    f"{name!r} could be one name or several, since each of its words is a node too",
                    "quote it if it is one name, or put ';' between the names",
                    line,
                )
        if self.spaced:
            self.draft.notes.append(f"Read as one name each: {', '.join(map(repr, self.spaced))}.")

    def skip_separators(self) -> None:
        while self.tokens.at(";", ",") or self.tokens.current.kind == "newline":
            self.tokens.take()

    def statements(self, in_braces: bool) -> list[str]:
        nodes: dict[str, None] = {}
        self.skip_separators()
        while self.tokens.current.kind != "end" and not self.tokens.at("}"):
            mentioned = self.statement(in_braces)
            nodes.update(dict.fromkeys(mentioned))
            if not in_braces and self.tokens.current.kind in ("word", "string"):
                raise self.tokens.unexpected("an arrow, ';' or a new line")
            self.skip_separators()
        return list(nodes)

    def statement(self, in_braces: bool) -> list[str]:
        left = self.operand(in_braces)
        mentioned, has_edges = list(left), False
        while self.at_arrow():
            arrow = self.tokens.take()
            while self.tokens.current.kind == "newline" and self.wrapped:
                self.tokens.take()
            right = self.operand(in_braces)
            for a in left:
                for b in right:
                    self.draft.edge(a, _TYPED.get(arrow.text, arrow.text), b, arrow.line)
            mentioned += right
            left, has_edges = right, True
        if {"latent", "unobserved", "u", "l"} & self.attributes() and not has_edges:
            self.draft.unobserved.update(left)
        if not in_braces and self.tokens.at(","):  # `A -> B, C` may or may not mean an edge to C
            raise self.draft.error(
                "a comma is ambiguous here",
                "end statements with ';', write several effects as A -> {B C}, and quote a name with a comma",
                self.tokens.current.line,
            )
        return mentioned

    def at_arrow(self) -> bool:
        while self.wrapped and self.tokens.current.kind == "newline":
            self.tokens.take()
        return self.tokens.current.kind == "arrow"

    def operand(self, in_braces: bool) -> list[str]:
        tokens = self.tokens
        if tokens.accept("{"):
            with tokens.nested():
                nodes = self.statements(in_braces=True)
            tokens.expect("}")
            return nodes
        line, bare = tokens.current.line, tokens.current.kind == "word"
        name = self.value()
        while bare and not in_braces and tokens.current.kind == "word":
            name += " " + tokens.take().text
        if tokens.at("="):  # a setting of the whole graph, such as its bounding box
            if not (self.wrapped or name == "bb"):
                raise tokens.unexpected("an arrow, ';' or a new line")
            tokens.take()
            self.value()
            return []
        if bare and name == "graph" and tokens.at("["):
            return []
        if bare and " " in name:
            self.spaced.setdefault(name, line)
        self.draft.node(name, line)
        return [name]

    def value(self) -> str:
        if self.tokens.current.kind not in ("word", "string"):
            raise self.tokens.unexpected("a name")
        token = self.tokens.take()
        return unquoted(token.text) if token.kind == "string" else token.text

    def attributes(self) -> set[str]:
        """The names of those that are switched on."""
        found = set()
        while self.tokens.accept("["):
            self.skip_separators()
            while not self.tokens.accept("]"):
                key = self.value().lower()
                setting = self.value().lower() if self.tokens.accept("=") else "true"
                if setting not in ("0", "false", "no"):
                    found.add(key)
                self.skip_separators()
        return found


def is_legacy(text: str) -> bool:
    """The layout before 2016: `name status @x,y` lines, a blank line, then `cause effect effect` lines."""
    head, _, tail = re.sub(r"(?m)^[ \t]++$", "", text).strip().partition("\n\n")
    nodes = [_LEGACY_NODE.fullmatch(line.strip()) for line in head.split("\n")]
    return all(nodes) and bool(tail or "@" in head) and not re.search("[<>→←↔]", text)


def read_legacy(text: str, draft: Draft) -> None:
    in_edges = False
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            in_edges = bool(draft.nodes)
            continue
        first, *rest = line.split()
        first, rest = unquote(first), [unquote(word) for word in rest if not word.startswith("@")]
        if not in_edges:
            draft.node(first, number)
            if "U" in rest[0]:
                draft.unobserved.add(first)
            continue
        for name in (first, *rest):
            if name not in draft.nodes:
                raise draft.error(f"{name!r} is not among the nodes above", "list it there", number)
        for effect in rest:
            draft.edge(first, "->", effect, number)
