"""An acyclic graph with directed and bidirected edges."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from latentmap.display import Displayable
from latentmap.errors import LatentmapError, unknown
from latentmap.graph.projection import projected_edges

Edge = tuple[str, str]


class CycleError(LatentmapError):
    """`cycle` lists the nodes in order, and ends on the first."""

    cycle: tuple[str, ...] = ()


def reachable(start: Iterable[str], neighbours: Mapping[str, Iterable[str]]) -> set[str]:
    found = set(start)
    stack = list(found)
    while stack:
        for node in neighbours[stack.pop()]:
            if node not in found:
                found.add(node)
                stack.append(node)
    return found


@dataclass(frozen=True)
class Graph(Displayable):
    """A causal diagram: `a -> b` is a cause, `a <-> b` an unobserved confounder.

    Args:
        nodes: The names of the latents, in the order in which results list them.
        directed: Pairs of a cause and its effect. They must form no cycle.
        bidirected: Pairs that share an unobserved confounder.
        notes: What a reader did beyond copying, such as projecting out unobserved nodes.

    >>> graph = Graph(("A", "B", "C"), (("A", "B"), ("B", "C")), (("A", "B"),))
    >>> graph.c_components()
    (('A', 'B'), ('C',))
    >>> graph.cut(["B"]).m_separated(["A"], ["C"])
    True
    """

    nodes: tuple[str, ...]
    directed: tuple[Edge, ...] = ()
    bidirected: tuple[Edge, ...] = ()
    notes: tuple[str, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "nodes", tuple(dict.fromkeys(self.nodes)))
        self.require_nodes(node for edge in (*self.directed, *self.bidirected) for node in edge)
        for a, b in self.bidirected:
            if a == b:
                raise LatentmapError(f"{a!r} is confounded with itself", "remove that edge")
        confounded = {(a, b) if self.index[a] < self.index[b] else (b, a) for a, b in self.bidirected}
        for name, edges in (("directed", {(a, b) for a, b in self.directed}), ("bidirected", confounded)):
            in_order = sorted(edges, key=lambda edge: (self.index[edge[0]], self.index[edge[1]]))
            object.__setattr__(self, name, tuple(in_order))
        if len(self.topological_order) < len(self.nodes):
            raise self._cycle_error()

    @cached_property
    def index(self) -> Mapping[str, int]:
        """Each node's place in `nodes`."""
        return {node: position for position, node in enumerate(self.nodes)}

    @cached_property
    def parents(self) -> Mapping[str, tuple[str, ...]]:
        """The direct causes of each node."""
        return self._adjacency((b, a) for a, b in self.directed)

    @cached_property
    def children(self) -> Mapping[str, tuple[str, ...]]:
        """The direct effects of each node."""
        return self._adjacency(self.directed)

    @cached_property
    def spouses(self) -> Mapping[str, tuple[str, ...]]:
        """The nodes that share a confounder with each node."""
        return self._adjacency([*self.bidirected, *((b, a) for a, b in self.bidirected)])

    @cached_property
    def topological_order(self) -> tuple[str, ...]:
        """Causes before effects, and otherwise as listed."""
        waiting = {node: len(self.parents[node]) for node in self.nodes}
        ready = [self.index[node] for node in self.nodes if not waiting[node]]
        order = []
        while ready:
            order.append(self.nodes[heapq.heappop(ready)])
            for child in self.children[order[-1]]:
                waiting[child] -= 1
                if not waiting[child]:
                    heapq.heappush(ready, self.index[child])
        return tuple(order)

    def require_nodes(self, nodes: Iterable[str]) -> None:
        """Raises, naming the nearest match, if one of `nodes` is not in the graph."""
        for node in nodes:
            if node not in self.index:
                raise unknown("latent", str(node), self.nodes)

    def in_order(self, nodes: Iterable[str]) -> tuple[str, ...]:
        """`nodes`, each once, in the graph's order."""
        return tuple(sorted(set(nodes), key=self.index.__getitem__))

    def ancestors(self, nodes: Iterable[str]) -> set[str]:
        """`nodes` and all their direct and indirect causes."""
        return reachable(nodes, self.parents)

    def descendants(self, nodes: Iterable[str]) -> set[str]:
        """`nodes` and all their direct and indirect effects."""
        return reachable(nodes, self.children)

    def with_parents(self, nodes: Collection[str]) -> tuple[str, ...]:
        """`nodes` and their direct causes, in the graph's order."""
        return self.in_order([*nodes, *(parent for node in nodes for parent in self.parents[node])])

    def cut(self, targets: Iterable[str]) -> Graph:
        """The graph under hard interventions: the `targets` lose their causes and their confounders."""
        hard = set(targets)
        self.require_nodes(hard)
        if not hard:
            return self
        directed = tuple(edge for edge in self.directed if edge[1] not in hard)
        return Graph(self.nodes, directed, tuple(edge for edge in self.bidirected if hard.isdisjoint(edge)))

    def c_component(self, node: str, among: Collection[str] | None = None) -> tuple[str, ...]:
        """The nodes that bidirected edges join to `node`, on paths that stay in `among`."""
        found, stack = {node}, [node]
        while stack:
            for spouse in self.spouses[stack.pop()]:
                if spouse not in found and (among is None or spouse in among):
                    found.add(spouse)
                    stack.append(spouse)
        return self.in_order(found)

    def c_components(self, among: Collection[str] | None = None) -> tuple[tuple[str, ...], ...]:
        """The partition of Def. 6.1, of the whole graph or of the part on `among`."""
        seen: set[str] = set()
        components = []
        for node in self.nodes if among is None else self.in_order(among):
            if node not in seen:
                components.append(self.c_component(node, among))
                seen.update(components[-1])
        return tuple(components)

    def m_separated(self, left: Iterable[str], right: Iterable[str], given: Iterable[str] = ()) -> bool:
        """Whether the graph implies that `left` and `right` are independent given `given`."""
        left, right, given = set(left), set(right), set(given)
        self.require_nodes(left | right | given)
        # Separation in the augmented ancestral graph (Richardson 2003), whose cliques are these.
        ancestral = self.ancestors(left | right | given)
        neighbours: dict[str, set[str]] = {node: set() for node in ancestral}
        for component in self.c_components(ancestral):
            clique = set(self.with_parents(component)) - given
            for node in clique:
                neighbours[node] |= clique
        return right.isdisjoint(reachable(left, neighbours))

    def project_out(self, unobserved: Collection[str]) -> Graph:
        """The latent projection: paths through the `unobserved` nodes become edges and confounders."""
        hidden = set(unobserved)
        kept = tuple(node for node in self.nodes if node not in hidden)
        directed, bidirected = projected_edges(self.topological_order, self.children, self.spouses, hidden)
        return Graph(kept, directed, bidirected, self.notes)

    def to_json(self) -> dict[str, object]:
        """What `graph --json` prints."""
        return {
            "nodes": list(self.nodes),
            "directed": [list(edge) for edge in self.directed],
            "bidirected": [list(edge) for edge in self.bidirected],
            "notes": list(self.notes),
        }

    def _adjacency(self, edges: Iterable[Edge]) -> dict[str, tuple[str, ...]]:
        lists: dict[str, list[str]] = {node: [] for node in self.nodes}
        for a, b in edges:
            lists[a].append(b)
        return {node: tuple(neighbours) for node, neighbours in lists.items()}

    def _cycle_error(self) -> CycleError:
        # Every node that the order left out has a parent that was left out too.
        stuck = set(self.nodes).difference(self.topological_order)
        node = self.in_order(stuck)[0]
        visited: dict[str, int] = {}
        while node not in visited:
            visited[node] = len(visited)
            node = next(parent for parent in self.parents[node] if parent in stuck)
        cycle = (node, *reversed(list(visited)[visited[node] :]))
        error = CycleError(
            f"the graph has a cycle: {' -> '.join(cycle)}",
            "remove or reverse one of these edges; write A <-> B for a confounder",
        )
        error.cycle = cycle
        return error
