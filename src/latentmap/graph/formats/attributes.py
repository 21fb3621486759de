"""What attributes say about a node or an edge. Every format comes here, so a mark means the same in all."""

from __future__ import annotations

import html
import re
from collections.abc import Mapping
from typing import Any

_YES, _NO = ("1", "1.0", "true", "t", "yes", "y"), ("0", "0.0", "false", "f", "no", "n")
_HIDDEN = ("latent", "hidden", "unobserved", "unmeasured")
_SELECTION = ("selected", "selection")
_BIDIRECTED = ("bidirected", "bi-directed", "bi_directed", "bidirectional", "confounded")
_KINDS = {
    "->": ("->", "-->", "→", "⟶", "directed", "cause", "causes", "causal"),
    "<-": ("<-", "<--", "←", "⟵"),
    "<->": ("<->", "<-->", "↔", "⟷", *_BIDIRECTED, "confounder", "confounding"),
    "--": ("--", "---", "undirected"),
    "o-o": ("o-o", "circle"),
    "o->": ("o->",),
    "<-o": ("<-o",),
}
_MARKS = {word: mark for mark, words in _KINDS.items() for word in words}
_NODE_KIND_KEYS = ("type", "node_type", "kind", "role")
EDGE_TYPE_KEYS = ("type", "edge_type", "edge type")
_EDGE_KIND_KEYS = (*EDGE_TYPE_KEYS, "kind", "edge", "e", "interaction", "relation", "direction")
FLAGS = (*_HIDDEN, *_SELECTION, *_BIDIRECTED, "observed")


def named_mark(word: str) -> str | None:
    """The mark that a word or an arrow stands for, such as <-> for `Bidirected`."""
    return _MARKS.get(word.strip().lower())


def typed_mark(arrow: str) -> str:
    """An arrow in its usual spelling, or as it is if it has none."""
    return named_mark(arrow) or str(arrow)


def drawn_mark(at_source: str, at_target: str) -> str:
    """The mark of an edge that ends in these shapes, under the names of Graphviz or yEd.

    >>> drawn_mark("none", "normal"), drawn_mark("transparent_circle", "standard"), drawn_mark("none", "none")
    ('->', 'o->', '--')
    """

    def end(shape: str, head: str) -> str:
        return "o" if re.search("odot|circle", shape.lower()) else "-" if shape.lower() == "none" else head

    return typed_mark(f"{end(at_source, '<')}-{end(at_target, '>')}")


def edge_mark(attributes: Mapping[Any, object], drawn: str) -> str:
    """The mark of an edge that would be `drawn` so, were it not for its attributes."""
    if not attributes:
        return drawn
    texts = _lowered(attributes)
    direction = texts.get("dir", {"->": "forward", "<->": "both", "--": "none"}.get(drawn))
    if direction in ("forward", "back", "both", "none"):
        at_source = texts.get("arrowtail", "normal") if direction in ("back", "both") else "none"
        at_target = texts.get("arrowhead", "normal") if direction in ("forward", "both") else "none"
        drawn = drawn_mark(at_source, at_target)
    if texts.get("directed") in _NO and drawn in ("->", "<-"):
        drawn = "--"
    stated = next(filter(None, (named_mark(texts.get(key, "")) for key in _EDGE_KIND_KEYS)), None)
    if any(texts.get(key) in _YES for key in _BIDIRECTED):
        stated = "<->"
    # `directed` adds nothing to arrowheads, and no word settles a circle.
    drawing_says_more = "o" in drawn or (stated == "->" and drawn != "--")
    return drawn if stated is None or drawing_says_more else stated


def is_unobserved(attributes: Mapping[Any, object]) -> bool:
    return _lowered(attributes).get("observed") in _NO or _is_marked(attributes, _HIDDEN)


def is_selection(attributes: Mapping[Any, object]) -> bool:
    return _is_marked(attributes, _SELECTION)


def plain_label(markup: str) -> str:
    """The text that a label in HTML shows.

    >>> plain_label("<html>V<sub>1</sub><br>R&amp;D</html>")
    'V1 R&D'
    """
    spaced = re.sub(r"(?i)<br[^<>]*>|</(?:td|p|div)>", " ", markup)
    return " ".join(html.unescape(re.sub(r"<[^<>]*>", "", spaced)).split())


def shown_label(label: str) -> str:
    """yEd draws a label as HTML if it begins with that tag."""
    return plain_label(label) if label.lstrip().lower().startswith("<html>") else label


def _is_marked(attributes: Mapping[Any, object], words: tuple[str, ...]) -> bool:
    texts = _lowered(attributes)
    return any(texts.get(word) in _YES for word in words) or any(texts.get(key) in words for key in _NODE_KIND_KEYS)


def _lowered(attributes: Mapping[Any, object]) -> dict[str, str]:
    """pydot leaves the quotation marks of DOT on its values."""
    return {str(key).strip().lower(): str(value).strip('" \n\t').lower() for key, value in attributes.items()}
