"""Edits to the latents and their edges. Each changes the `revision` that it is given."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Literal

from latentmap.editor import drawing
from latentmap.editor.edits import mentions
from latentmap.editor.edits.revision import Revision, composed, new_name, put
from latentmap.editor.text import positions, statements
from latentmap.editor.text.graphs import with_names
from latentmap.errors import LatentmapError, Place, counted, listed
from latentmap.graph import Graph, parse_graph
from latentmap.graph.mixed import CycleError

EdgeKind = Literal["cause", "confounder"]


def add_latent(revision: Revision, name: str, at: positions.Point | None = None) -> None:
    """A latent called `name`, at the point `at`, or else where there is room."""
    name, graph = new_name(name, "latent", revision.graph.nodes), revision.graph
    points = drawing.points(graph, revision.graph_text.text)
    revision.set_graph(replace(graph, nodes=(*graph.nodes, name)))
    if at:
        revision.set_positions(points | {name: at})


def rename_latent(revision: Revision, latent: str, name: str) -> None:
    """Calls `latent` by `name`, wherever the study mentions it."""
    revision.graph.require_nodes([latent])
    renames = {latent: new_name(name, "latent", set(revision.graph.nodes) - {latent})}
    revision.set_graph(with_names(revision.graph, renames), renames)
    mentions.carry_over(revision, renames)


def delete_latent(revision: Revision, latent: str) -> None:
    """Removes `latent`, its edges, and each mention of it."""
    graph = revision.graph
    graph.require_nodes([latent])
    nodes = tuple(node for node in graph.nodes if node != latent)
    directed = tuple(edge for edge in graph.directed if latent not in edge)
    revision.set_graph(Graph(nodes, directed, tuple(edge for edge in graph.bidirected if latent not in edge)))
    _forget(revision, [latent])


def resize_latent(revision: Revision, latent: str, size: int) -> None:
    """Makes `latent` a vector of `size` numbers."""
    others = mentions.renamed(revision.content.get("dims") or {}, {latent: None})
    put(revision.content, "dims", others if size == 1 else others | {latent: size})


def move_latent(revision: Revision, latent: str, to: positions.Point) -> None:
    """Puts `latent` at the point `to`, and fixes all others where they are."""
    revision.graph.require_nodes([latent])
    revision.set_positions(drawing.points(revision.graph, revision.graph_text.text) | {latent: to})


def tidy_graph(revision: Revision) -> None:
    """Leaves the positions to the automatic layout."""
    revision.set_positions({})


def add_edge(revision: Revision, kind: EdgeKind, tail: str, head: str) -> None:
    """Draws an edge of this `kind` from `tail` to `head`."""
    revision.set_graph(_with_edge(revision.graph, kind, tail, head))


def delete_edge(revision: Revision, kind: EdgeKind, tail: str, head: str) -> None:
    """Removes the edge of this `kind` from `tail` to `head`."""
    revision.set_graph(_without_edge(revision.graph, kind, tail, head))


def reverse_edge(revision: Revision, tail: str, head: str) -> None:
    """Turns the cause from `tail` to `head` round."""
    revision.set_graph(_with_edge(_without_edge(revision.graph, "cause", tail, head), "cause", head, tail))


def paste_graph(revision: Revision, text: str, keep_unobserved: bool = False) -> None:
    """Replaces the graph by `text` in any format. With `keep_unobserved`, nodes marked unobserved stay."""
    graph = parse_graph(text, keep_unobserved=keep_unobserved, origin=Place(""))
    staying = set(map(composed, graph.nodes))
    gone = [node for node in revision.graph.nodes if composed(node) not in staying]
    revision.write_graph_afresh(graph, drawing.stated_points(graph, statements.on_lines(text)))
    revision.notices += graph.notes
    _forget(revision, gone)


def _with_edge(graph: Graph, kind: EdgeKind, tail: str, head: str) -> Graph:
    if tail == head:
        raise LatentmapError(f"an edge cannot begin and end at {tail!r}", "choose two different latents")
    if kind == "confounder":
        return replace(graph, bidirected=(*graph.bidirected, (tail, head)))
    try:
        return replace(graph, directed=(*graph.directed, (tail, head)))
    except CycleError as error:
        error.cause = f"{tail} -> {head} was not added, since it would close the cycle {' -> '.join(error.cycle)}"
        raise


def _without_edge(graph: Graph, kind: EdgeKind, tail: str, head: str) -> Graph:
    if kind == "cause":
        return replace(graph, directed=tuple(edge for edge in graph.directed if edge != (tail, head)))
    return replace(graph, bidirected=tuple(edge for edge in graph.bidirected if set(edge) != {tail, head}))


def _forget(revision: Revision, latents: Collection[str]) -> None:
    study, candidates = revision.study, len(revision.candidates())
    mentions.carry_over(revision, dict.fromkeys(latents))
    if changed := [name for name in study.datasets if not study.changes(name).keys().isdisjoint(latents)]:
        revision.notices.append(
            f"The interventions and shifts on {listed(latents)} were removed from {listed(changed)}."
        )
    columns = [column for latent in latents for column in study.truth.get(latent, ())]
    if columns and study.features is None:
        revision.notices.append(f"These columns of true values would now count as features: {listed(columns)}.")
    lost = {
        "goal": sum(latent in latents or other in latents for latent, other in study.goal_pairs()),
        "candidate": candidates - len(revision.candidates()),
    }
    if any(lost.values()):
        revision.notices.append(
            f"Also removed: {listed(counted(count, noun) for noun, count in lost.items() if count)}."
        )
