"""What the attributes of GML, GraphML, networkx and edge lists say about a node or an edge."""

from __future__ import annotations

from collections.abc import Mapping

_YES, _NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no")
_KINDS = {
    "->": ("->", "-->", "→", "directed", "cause", "causes", "causal"),
    "<-": ("<-", "<--", "←"),
    "<->": ("<->", "<-->", "↔", "bidirected", "bi-directed", "confounder", "confounded", "confounding"),
    "--": ("--", "---", "undirected"),
    "o-o": ("o-o",),
    "o->": ("o->",),
    "<-o": ("<-o",),
}
EDGE_KIND_KEYS = ("type", "edge_type", "edge type", "kind", "edge", "e", "interaction", "relation", "direction")


def edge_mark(word: str) -> str | None:
    return next((mark for mark, words in _KINDS.items() if word.strip().lower() in words), None)


def stated_mark(attributes: Mapping[str, object]) -> str | None:
    """The kind of an edge, where its attributes state one."""
    texts = {str(key).lower(): str(value).lower() for key, value in attributes.items()}
    if texts.get("bidirected") in _YES or texts.get("dir") == "both":
        return "<->"
    return next(filter(None, (edge_mark(texts.get(key, "")) for key in EDGE_KIND_KEYS)), None)


def is_unobserved(attributes: Mapping[str, object]) -> bool:
    texts = {str(key).lower(): str(value).lower() for key, value in attributes.items()}
    return texts.get("observed") in _NO or any(texts.get(key) in _YES for key in ("latent", "hidden"))
