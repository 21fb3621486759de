"""To and from the graph classes of networkx, y0 and pgmpy, none of which is required."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from latentmap.errors import LatentmapError, Place
from latentmap.graph.draft import Draft
from latentmap.graph.formats.attributes import edge_mark
from latentmap.graph.mixed import Graph


def to_networkx(graph: Graph) -> Any:
    """`graph` as a MultiDiGraph, whose edges have the `type` "directed" or "bidirected"."""
    import networkx

    result = networkx.MultiDiGraph()
    result.add_nodes_from(graph.nodes)
    result.add_edges_from(graph.directed, type="directed")
    result.add_edges_from(graph.bidirected, type="bidirected")
    return result


def from_networkx(graph: Any, *, keep_unobserved: bool = False) -> Graph:
    """From a networkx `graph`, whose edges are causes unless an attribute such as `type` says otherwise.

    Nodes with an attribute such as `latent=True` or `observed=False` are projected out, unless `keep_unobserved`.
    """
    if type(graph).__module__.startswith("pgmpy"):
        return from_pgmpy(graph, keep_unobserved=keep_unobserved)
    draft = _draft("networkx", graph.nodes)
    for node, data in graph.nodes(data=True):
        draft.describe(str(node), data)
    for a, b, data in graph.edges(data=True):
        draft.edge(str(a), edge_mark(data, "->" if graph.is_directed() else "--"), str(b), None)
    return draft.finish(keep_unobserved)


def to_y0(graph: Graph) -> Any:
    """`graph` as a y0 NxMixedGraph."""
    from y0.dsl import Variable
    from y0.graph import NxMixedGraph

    result = NxMixedGraph()
    for node in graph.nodes:
        try:
            result.add_node(Variable(node))
        except ValueError as error:
            raise LatentmapError(f"y0 does not take the name {node!r}: {error}", "rename that latent") from None
    for a, b in graph.directed:
        result.add_directed_edge(Variable(a), Variable(b))
    for a, b in graph.bidirected:
        result.add_undirected_edge(Variable(a), Variable(b))
    return result


def from_y0(graph: Any) -> Graph:
    """From `graph`, a y0 NxMixedGraph. The edges that y0 calls undirected are its confounders."""
    draft = _draft("y0", (node.name for node in graph.nodes()))
    for mark, edges in (("->", graph.directed.edges()), ("<->", graph.undirected.edges())):
        for a, b in edges:
            draft.edge(a.name, mark, b.name, None)
    return draft.finish(keep_unobserved=False)


def to_pgmpy(graph: Graph) -> Any:
    """`graph` as a pgmpy DAG, with one node in `latents` for each confounder."""
    from pgmpy.base import DAG

    prefix = "U_"
    while any(node.startswith(prefix) for node in graph.nodes):
        prefix += "_"
    confounders = {f"{prefix}{number}": pair for number, pair in enumerate(graph.bidirected, 1)}
    result = DAG()
    result.add_nodes_from([*graph.nodes, *confounders])
    result.add_edges_from([*graph.directed, *((name, end) for name, pair in confounders.items() for end in pair)])
    result.latents = set(confounders)
    return result


def from_pgmpy(graph: Any, *, keep_unobserved: bool = False) -> Graph:
    """From `graph`, a pgmpy DAG, Bayesian network or ADMG. Its latents are projected out, unless `keep_unobserved`."""
    draft = _draft("pgmpy", graph.nodes)
    draft.unobserved.update(map(str, getattr(graph, "latents", ())))
    undirected = set(getattr(graph, "undirected_edges", ()))
    for a, b, data in graph.edges(data=True):
        is_plain = graph.is_directed() and (a, b) not in undirected
        draft.edge(str(a), edge_mark(data, "->" if is_plain else "--"), str(b), None)
    return draft.finish(keep_unobserved)


def converted(given: Any) -> Any:
    """`given` as a Graph if it is another library's graph, and otherwise as it is.

    Such a graph can be iterated, like a DataFrame of edges, and would pass for a list of names without any edge.
    """
    if hasattr(given, "columns"):
        raise LatentmapError("a DataFrame is not read as a graph", "pass its text, as in `frame.to_csv()`")
    if hasattr(given, "undirected"):
        return from_y0(given)
    return from_networkx(given) if hasattr(given, "adj") else given


def _draft(library: str, nodes: Iterable[object]) -> Draft:
    draft = Draft(Place(f"{library} graph"))
    for node in nodes:
        if str(node) in draft.nodes:
            raise draft.error(f"two different nodes both print as {str(node)!r}", "rename one")
        draft.node(str(node), None)
    return draft
