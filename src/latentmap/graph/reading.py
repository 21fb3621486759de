"""Recognises a graph's format by its content, and reads it."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from latentmap import files, limits
from latentmap.errors import Place
from latentmap.graph.draft import Draft
from latentmap.graph.formats import dagitty, dot, fusion, gml, table, tetrad
from latentmap.graph.mixed import Graph

_COMMENTS = r"(?:\s++|(?:#|//).*+|/\*[\s\S]*?\*/)*+"
_DOT = re.compile(_COMMENTS + r'(?i:strict\s+)?(?i:(?:di)?graph)\b\s*+(?:"[^"]*+"|[\w.]++)?' + _COMMENTS + r"\{")
_GML = re.compile(_COMMENTS + r'(?:(?i:creator|version)\s++(?:"[^"]*+"|\S++)\s++)*+(?i:graph)\s*+\[')


def parse_graph(text: str, *, keep_unobserved: bool = False, origin: Place | None = None) -> Graph:
    """A graph from text in any supported format. `origin` is the place that errors name.

    >>> parse_graph("Sleep → Drug -> Seizures; Sleep <-> Drug").bidirected
    (('Sleep', 'Drug'),)
    """
    draft = Draft(origin or Place("graph"))
    limits.require_at_most(len(text), limits.TEXT_BYTES, "bytes", draft.origin)
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    text = re.sub(r"(?m)^```\w*$", "", text)  # pasted from Markdown
    _reader(text, draft.origin.source or "")(text, draft)
    return draft.finish(keep_unobserved)


def read_graph(path: files.PathLike, *, keep_unobserved: bool = False) -> Graph:
    """A graph from a file in any supported format."""
    return parse_graph(files.read_text(Path(path)), keep_unobserved=keep_unobserved, origin=Place(str(path)))


def _reader(text: str, source: str) -> Callable[[str, Draft], None]:
    if _DOT.match(text):
        return dot.read
    if _GML.match(text) and re.search(r"(?i)\bnode\s*+\[", text):
        return gml.read
    if re.match(r"\s*+<(?:\?xml|!|(?:\w+:)?graphml)", text):
        from latentmap.graph.formats import graphml  # the XML parser is slow to import

        return graphml.read
    if re.search(r"(?im)^[ \t]*+<NODES>[ \t]*+$", text):
        return fusion.read
    if re.search(r"(?im)^[ \t]*+Graph Nodes:", text):
        return tetrad.read
    if dagitty.is_legacy(text):
        return dagitty.read_legacy
    if not re.match(r"\s*+dag\s*+\{", text):
        has_arrows = re.search("->|<-|[→←↔]", text)
        # Without a header, `A;B` lines could be an edge list or loose nodes: only the suffix can tell.
        if table.is_table(text) or (not has_arrows and ("\t" in text.strip() or source.endswith(".csv"))):
            return table.read
    return dagitty.read
