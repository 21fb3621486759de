"""Graph text in dagitty's notation, taken one statement at a time. The graph reader says what each one means."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from latentmap.errors import LatentmapError
from latentmap.graph import Graph, parse_graph, to_dagitty
from latentmap.graph.formats.statements import quoted

_QUOTED = r'"(?:[^"\\\n]|\\.)*"'
_ATTRIBUTES = rf'\[(?:{_QUOTED}|[^\]"\n])*\]'
_PART = rf'(?:{_QUOTED}|{_ATTRIBUTES}|\{{[^{{}}\n]*\}}|[^\s;"#\[{{}}/]|/(?![/*]))'
_COMMENT = r"(?:#|//).*|/\*[\s\S]*?(?:\*/|\Z)"
_PIECE = re.compile(rf"(?P<comment>{_COMMENT})|(?P<code>{_PART}(?:[ \t]*{_PART})*)(?P<end>[ \t]*;[ \t]*)?")
_TRAILING_ATTRIBUTES = re.compile(rf"{_QUOTED}|(?P<attributes>{_ATTRIBUTES})$")
_REMOVED = "\0"


@dataclass(frozen=True)
class Statement:
    """`code` is its text, `graph` what it says alone, and `attributes` the [...] at its end."""

    code: str
    graph: Graph
    attributes: str

    def renamed(self, names: Mapping[str, str]) -> str:
        """Its code with the new `names` in the places of the old, and nothing else changed."""
        spellings = {spelling: node for node in self.graph.nodes for spelling in (node, quoted(node))}
        longest_first = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))

        def replacement(found: re.Match[str]) -> str:
            node = spellings.get(found[0])
            return spelled(names[node]) if node is not None and node in names else found[0]

        return re.sub(rf"{_ATTRIBUTES}|(?<!\w)(?:{longest_first})(?!\w)|{_QUOTED}", replacement, self.code)


def statements(text: str) -> Iterator[Statement]:
    """Those statements of `text` that can be read alone."""
    return filter(None, (_read(piece["code"]) for piece in _PIECE.finditer(text) if piece["code"]))


def comments(text: str) -> list[str]:
    """The comments of `text`, as lines that are comments in dagitty's notation too."""
    lines = (line.strip() for piece in _PIECE.finditer(text) for line in (piece["comment"] or "").splitlines())
    return [line if line.startswith(("#", "//")) else f"# {line}" for line in lines]


def is_blank(text: str) -> bool:
    """Whether `text` holds nothing but comments."""
    return not any(piece["code"] for piece in _PIECE.finditer(text))


def rewritten(text: str, change: Callable[[Statement], str]) -> str:
    """`text` with each statement replaced by `change` of it. A line that this leaves empty goes."""

    def replacement(piece: re.Match[str]) -> str:
        statement = piece["code"] and _read(piece["code"])
        if not statement:
            return piece[0]
        code = change(statement)
        return code + (piece["end"] or "") if code else _REMOVED

    marked = _PIECE.sub(replacement, text.rstrip("\n") + "\n")
    marked = re.sub(rf"(?m)^[ \t]*{_REMOVED}[ \t{_REMOVED}]*\n", "", marked)
    return re.sub(rf"(?m);[ \t]*{_REMOVED}+$|{_REMOVED}[ \t]*", "", marked).lstrip("\n")


def extended(text: str, lines: list[str]) -> str:
    """`text` with `lines` at its end, inside the braces of `dag { }` if they stand on lines of their own."""
    closing = re.search(r"(?m)^[ \t]*\}\s*\Z", text)
    end = closing.start() if closing else len(text)
    return text[:end] + "".join(f"{line}\n" for line in lines) + text[end:]


def on_lines(text: str) -> str:
    """`text` with a line's end after each bracket that ends a statement, for a graph that came on one line."""
    return re.sub(rf"{_COMMENT}|((?:bb\s*=\s*{_QUOTED}|{_ATTRIBUTES}|\{{))|{_QUOTED}", _line_ended, text)


def _line_ended(found: re.Match[str]) -> str:
    return f"{found[0]}\n" if found[1] else found[0]


def spelled(name: str) -> str:
    """The name, in quotes if it needs them."""
    return to_dagitty(Graph((name,)), wrapped=False).strip().removesuffix(";")


@lru_cache(maxsize=4096)
def _read(code: str) -> Statement | None:
    try:
        graph = parse_graph(code, keep_unobserved=True)
    except LatentmapError:
        return None
    attributes = "".join(found["attributes"] or "" for found in _TRAILING_ATTRIBUTES.finditer(code))
    return Statement(code, graph, attributes)
