"""dagitty's notation, which is also the study file's own."""

from __future__ import annotations

import re
from urllib.parse import unquote

from lark import ParseTree

from latentmap.graph.draft import Draft
from latentmap.graph.formats.grammar import parse, subtrees, tokens
from latentmap.graph.formats.statements import QUOTED, RULES, StatementReader, quoted
from latentmap.graph.mixed import Graph

_HINT = 'write edges as A -> B or A <-> B, one a line, and put unusual names in "double quotes"'
_SHARED = rf"""{RULES}
_operand: names | block
names: text
%override block: "{{" (statement | setting | _SEPARATOR | ",")* "}}"
text: WORD | STRING

ARROW.2: /<--?>|<-[@o](?=\s)|[@o]-[@o>](?=\s)|@--?>?|--?@|<--?|--?>|---?|[→⟶←⟵↔⟷—–-](?!\d)/
STRING: /{QUOTED}|“[^”\n]*”/
WORD: /(?:[^\s{{}}\[\];,="“<>@→⟶←⟵↔⟷⇒⇐⇔➔➜➡-]|-(?![->@\s]))+/
SKIPPED.3: /[^\S\n]+|(?:#|\/\/)[^\n]*|[\ufe0e\ufe0f\u200b\ufeff]/
%ignore SKIPPED
"""
_WRAPPED = rf"""{_SHARED}
start: text+ block (_SEPARATOR | ",")*
_SEPARATOR: ";"
%ignore /\n/
"""
# Inside braces a space parts two names, as in dagitty. Outside them it belongs to the name.
_BARE = rf"""{_SHARED}
start: _line? ((_SEPARATOR | comma) _line?)*
_line: outer_statement | setting
outer_statement: _outer (ARROW _outer)* _attributes* -> statement
_outer: outer_names | block
outer_names: phrase -> names
phrase: (WORD+ | STRING) -> text
!comma: ","
_SEPARATOR: /[;\n]/
"""
_RESERVED = {"dag", "pdag", "mag", "pag", "graph", "digraph", "strict", "node", "edge", "o"}
_LEGACY_NODE = re.compile(r"(\S+)[ \t]+([1EOAUS]+)(?:[ \t]+@\S+)?")


def read_wrapped(text: str, draft: Draft) -> None:
    """`dag { ... }`, as dagitty writes it."""
    tree = parse(_WRAPPED, text, draft, _HINT)
    kind = tokens(subtrees(tree, "text")[0])[0]
    if kind.lower() in ("mag", "pag"):
        raise draft.error(
            f"this is a {kind.upper()}, whose edges stand for ancestry in a whole class of graphs",
            "choose one diagram from the class, and wrap it as dag { ... }",
            kind.line,
        )
    _Reader(text, draft).read(subtrees(tree, "block")[0])


def read_bare(text: str, draft: Draft) -> None:
    """Statements alone, as people type them."""
    tree = parse(_BARE, text, draft, _HINT)
    for comma in subtrees(tree, "comma"):  # `A -> B, C` may or may not mean an edge to C
        fix = "end statements with ';', write several effects as A -> {B C}, and quote a name with a comma"
        raise draft.error("a comma is ambiguous here", fix, tokens(comma)[0].line)
    for setting in subtrees(tree, "setting"):  # only dagitty's bounding box, and no equation
        if (key := tokens(subtrees(setting, "text")[0])[0]) != "bb":
            raise draft.error("unexpected '='", _HINT, key.line)
    reader = _Reader(text, draft)
    reader.read(tree)
    for name, line in reader.spaced.items():
        if all(word in draft.nodes for word in name.split()):
            cause = f"{name!r} could be one name or several, since each of its words is a node too"
            raise draft.error(cause, "quote it if it is one name, or put ';' between the names", line)
    if reader.spaced:
        draft.notes.append(f"Read as one name each: {', '.join(map(repr, reader.spaced))}.")


def write(graph: Graph, *, wrapped: bool = True) -> str:
    """`graph` in dagitty's notation: inside `dag { }` if `wrapped`, and otherwise as it stands in a study file."""

    def name(node: str) -> str:
        plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", node)
        return node if plain and node.lower() not in _RESERVED else quoted(node)

    edges = [(a, "->", b) for a, b in graph.directed] + [(a, "<->", b) for a, b in graph.bidirected]
    lines = [f"{name(a)} {mark} {name(b)}" for a, mark, b in edges]
    if wrapped or tuple(dict.fromkeys(node for a, _, b in edges for node in (a, b))) != graph.nodes:
        names = [name(node) for node in graph.nodes]
        lines = [*names, *lines] if wrapped else ["; ".join(names) + ";", *lines]
    return "\n".join(["dag {", *lines, "}"] if wrapped else lines) + "\n"


class _Reader(StatementReader):
    def __init__(self, source: str, draft: Draft) -> None:
        super().__init__(source, draft)
        self.spaced: dict[str, int | None] = {}

    def text(self, tree: ParseTree, is_name: bool) -> str:
        words = tokens(tree)
        if words[0].type == "STRING":
            return unquoted(words[0])
        if len(words) > 1:
            self.spaced.setdefault(" ".join(words), words[0].line)
        return " ".join(map(str, words))


def unquoted(text: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", text[1:-1])


def is_legacy(text: str) -> bool:
    """The layout before 2016: `name status @x,y` lines, a blank line, then `cause effect effect` lines."""
    head, _, tail = re.sub(r"(?m)^[ \t]+$", "", text).strip().partition("\n\n")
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
            draft.describe(first, {"latent": "U" in rest[0], "selected": "S" in rest[0]})
            continue
        for name in (first, *rest):
            if name not in draft.nodes:
                raise draft.error(f"{name!r} is not among the nodes above", "list it there", number)
        for effect in rest:
            draft.edge(first, "->", effect, number)
