"""Recognises a graph's format by its content, and reads it."""

from __future__ import annotations

import re
from pathlib import Path

from latentmap import files, limits
from latentmap.errors import LatentmapError, Place
from latentmap.graph.draft import Draft
from latentmap.graph.formats import dagitty, dot, foreign, fusion, gml, table, tetrad
from latentmap.graph.mixed import Graph

_PREAMBLE = re.compile(r"(?:\s+|(?:#|//).*|/\*[\s\S]*?\*/)*")
_DOT = re.compile(r'(?i)(?:strict\s+)?(?:di)?graph\b\s*(?:(?:"[^"]*"|[\w.]+)\s*)?(?:\{|/[/*]|#)')
_DAGITTY = re.compile(r'(?i)(?:p?dag|mag|pag)\b\s*(?:(?:"[^"]*"|\w+)\s*)?\{')
_GML = re.compile(r'(?i)(?:(?:creator|version)\s+(?:"[^"]*"|[^\s"]+)\s+)*graph\s*\[')
_LIST_MARKER = re.compile(r"(?m)^[ \t]*(?:[-*•]|\d+[.)])[ \t]+(?=[\w\"“])")


def parse_graph(text: str, *, keep_unobserved: bool = False, origin: Place | None = None) -> Graph:
    """A graph from text in any supported format, which is recognised by its content.

    Args:
        text: Arrows such as `A -> B`, or dagitty, DOT, TETRAD, causalfusion, GML, GraphML or CSV.
        keep_unobserved: Keep the nodes that are marked as unobserved, instead of projecting them out.
        origin: The place that errors name.

    >>> parse_graph("Sleep → Drug -> Seizures; Sleep <-> Drug").bidirected
    (('Sleep', 'Drug'),)
    """
    if not isinstance(text, str):
        fix = "for a file call read_graph, and for a networkx graph latentmap.graph.from_networkx"
        raise LatentmapError(f"a graph's text is needed here, but this is of the type {type(text).__name__}", fix)
    draft = Draft(origin or Place("graph"))
    limits.require_at_most(len(text), limits.TEXT_BYTES, "bytes", draft.origin)
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    _require_few_parts(text, draft)
    _read(re.sub(r"(?m)^[ \t]*(?:https?://\S*|```\w*)[ \t]*$", "", text), draft)  # pasted along with the graph
    return draft.finish(keep_unobserved)


def read_graph(path: files.PathLike, *, keep_unobserved: bool = False) -> Graph:
    """A graph from the file at `path`. The formats and `keep_unobserved` are those of `parse_graph`."""
    return parse_graph(files.read_text(Path(path)), keep_unobserved=keep_unobserved, origin=Place(str(path)))


def _require_few_parts(text: str, draft: Draft) -> None:
    """Counting takes a moment, whereas parsing up to a limit takes seconds."""
    edges = len(re.findall(r"<-+>?|->|[→←↔]|<edge\s|edge\s*\[\s*source\s", text))
    limits.require_at_most(edges, limits.EDGES, "edges", draft.origin)
    nodes = len(re.findall(r"node\s*\[\s*id\s", text))
    limits.require_at_most(nodes, limits.LATENT_DIMENSIONS, "nodes", draft.origin)


def _read(text: str, draft: Draft) -> None:
    start = _PREAMBLE.sub("", text, count=1)
    if _DOT.match(start):
        dot.read(text, draft)
    elif _DAGITTY.match(start):
        dagitty.read_wrapped(text, draft)
    elif _GML.match(start) and re.search(r"(?i)\bnode\s*\[", text):
        gml.read(text, draft)
    elif re.match(r"<(?:\?xml|!|(?:\w+:)?graphml)", start):
        from latentmap.graph.formats import graphml  # the XML parser is slow to import

        graphml.read(text, draft)
    elif re.search(r"(?im)^[ \t]*<NODES>[ \t]*$", text):
        fusion.read(text, draft)
    elif re.search(r"(?im)^[ \t]*Graph Nodes:", text):
        tetrad.read(text, draft)
    elif dagitty.is_legacy(text):
        dagitty.read_legacy(text, draft)
    elif not table.read_if_table(text, draft):
        if not re.search(r"[>→]\s*\d+[.)] ", text):  # in `1. Dose -> 2. Response`, the numbers belong to the names
            text = _LIST_MARKER.sub("", text)
        foreign.refuse_other_formats(text, draft)
        dagitty.read_bare(text, draft)
