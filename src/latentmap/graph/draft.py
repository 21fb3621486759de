"""What a reader has found so far, and the checks that all formats share."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

from latentmap import limits
from latentmap.errors import LatentmapError, Place, listed
from latentmap.graph.formats.attributes import is_selection, is_unobserved
from latentmap.graph.mixed import CycleError, Edge, Graph


class Draft:
    """Readers add nodes by id, with labels where the format has them. `finish` gives the graph."""

    def __init__(self, origin: Place) -> None:
        self.origin = origin
        self.labels: dict[str, str] = {}
        self.unobserved: set[str] = set()
        self.notes: list[str] = []
        self.nodes: dict[str, int | None] = {}
        self._directed: dict[Edge, int | None] = {}
        self._bidirected: dict[Edge, int | None] = {}
        self._edges_seen = 0

    @property
    def is_within_study(self) -> bool:
        return bool(self.origin.line or self.origin.detail)

    def place(self, line: int | None) -> Place:
        """Lines count from 1 in the graph's text, which may begin inside a study file."""
        if line is None:
            return self.origin
        return replace(self.origin, line=line + (self.origin.line or 1) - 1)

    def error(self, cause: str, fix: str, line: int | None = None) -> LatentmapError:
        return LatentmapError(cause, fix, self.place(line))

    def node(self, name: str, line: int | None) -> None:
        if name in self.nodes:
            return
        if not name.strip():
            raise self.error("a node has no name", "name it", line)
        self.nodes[name] = line
        limits.require_at_most(len(self.nodes), limits.LATENT_DIMENSIONS, "nodes", self.place(line))

    def describe(self, node: str, attributes: Mapping[Any, object]) -> None:
        """Takes note of what a node's attributes say."""
        if is_selection(attributes):
            raise self.error(
                f"{self._name(node)!r} is marked as a selection node. Keeping rows by its value ties its causes "
                "together, which a causal diagram of the latents cannot express",
                "if no rows were selected, remove the mark; if it marks a difference between sites, remove the node "
                "and list its effects under `shifts`",
                self.nodes[node],
            )
        if is_unobserved(attributes):
            self.unobserved.add(node)

    def declare(self, node: str, label: str, attributes: Mapping[Any, object], line: int | None) -> None:
        """A node of a format that lists each once, under an id, before its edges."""
        if node in self.nodes:
            raise self.error(f"two nodes have the id {node!r}", "give each its own", line)
        self.node(node, line)
        self.labels[node] = label
        self.describe(node, attributes)

    def edge_of_declared(self, left: str, mark: str, right: str, line: int | None) -> None:
        for end in (left, right):
            if end not in self.nodes:
                raise self.error(f"an edge names {end!r}, which is the id of no plain node", "attach it to one", line)
        self.edge(left, mark, right, line)

    def edge(self, left: str, mark: str, right: str, line: int | None) -> None:
        """`mark` is ->, <- or <->. Any other is refused, since it would have to be guessed."""
        if mark not in ("->", "<-", "<->"):
            kind = "has a circle mark" if "o" in mark or "@" in mark else "is undirected"
            raise self.error(
                f"the edge {self._name(left)} {mark} {self._name(right)} {kind}, so it does not say which causes which",
                "decide it: A -> B for a cause, A <-> B for a confounder",
                line,
            )
        self.node(left, line)
        self.node(right, line)
        self._edges_seen += 1
        if self._edges_seen > limits.EDGES:
            limits.require_at_most(self._edges_seen, limits.EDGES, "edges", self.place(line))
        if mark != "<->":
            self._directed.setdefault((left, right) if mark == "->" else (right, left), line)
        elif left == right:
            raise self.error(f"{left!r} is confounded with itself", "remove that edge", line)
        else:
            self._bidirected.setdefault((left, right), line)

    def finish(self, keep_unobserved: bool) -> Graph:
        if not self.nodes:
            raise self.error("the graph has no nodes", "write edges such as A -> B, one a line")
        names = self._names()
        directed = {(names[a], names[b]): line for (a, b), line in self._directed.items()}
        bidirected = tuple((names[a], names[b]) for a, b in self._bidirected)
        try:
            graph = Graph(tuple(names.values()), tuple(directed), bidirected)
        except CycleError as error:
            line = max(directed[edge] or 0 for edge in pairwise(error.cycle))
            raise LatentmapError(error.cause, error.fix, self.place(line or None)) from None
        hidden = graph.in_order(names[node] for node in self.unobserved)
        if hidden and (keep_unobserved or len(hidden) == len(names)):
            self.notes.append(f"Kept, though marked unobserved: {listed(hidden)}.")
        elif hidden:
            try:
                graph = graph.project_out(hidden)
            except LatentmapError as error:
                raise self.error(error.cause, "keep them as latents, with keep_unobserved") from None
            self.notes.append(f"Marked unobserved, so projected out into edges and confounders: {listed(hidden)}.")
        return replace(graph, notes=tuple(dict.fromkeys(self.notes)))

    def _name(self, node: str) -> str:
        return self.labels.get(node) or node

    def _names(self) -> dict[str, str]:
        names = {node: self._name(node) for node in self.nodes}
        owners: dict[str, str] = {}
        for node, name in names.items():
            if owners.setdefault(unicodedata.normalize("NFC", name), node) != node:
                raise self.error(
                    f"two different nodes are both called {name!r}",
                    "rename one, or merge them; an accent may have been typed in two ways",
                    self.nodes[node],
                )
        spellings: dict[str, str] = {}
        for name in names.values():
            first = spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip(".,"), name)
            if first != name and len(name) > 2:
                self.notes.append(f"{first!r} and {name!r} were read as two nodes. If they are one, spell them alike.")
        return names
