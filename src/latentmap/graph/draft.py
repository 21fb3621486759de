"""What a reader has found so far, and the checks that all formats share."""

from __future__ import annotations

import unicodedata
from dataclasses import replace
from itertools import pairwise

from latentmap import limits
from latentmap.errors import LatentmapError, Place, listed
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

    def edge(self, left: str, mark: str, right: str, line: int | None) -> None:
        """`mark` is ->, <- or <->. Any other is refused, since it would have to be guessed."""
        if mark not in ("->", "<-", "<->"):
            kind = "has a circle mark" if "o" in mark or "@" in mark else "is undirected"
            raise self.error(
                f"the edge {left} {mark} {right} {kind}, so it does not say which causes which",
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

    def edge_by_arrowheads(self, left: str, right: str, at_left: bool, at_right: bool, line: int | None) -> None:
        self.edge(left, "<" * at_left + ("-" if at_left or at_right else "--") + ">" * at_right, right, line)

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
            graph = graph.project_out(hidden)
            self.notes.append(f"Marked unobserved, so projected out into edges and confounders: {listed(hidden)}.")
        return replace(graph, notes=tuple(self.notes))

    def _names(self) -> dict[str, str]:
        names = {node: self.labels.get(node) or node for node in self.nodes}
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
