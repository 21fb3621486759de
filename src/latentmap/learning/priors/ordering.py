"""The order in which a prior conditions the latents on each other."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from itertools import pairwise

from latentmap.graph import Graph
from latentmap.study import Study

_BEAM = 16


def best_order(graph: Graph, before: Collection[tuple[str, str]] = ()) -> tuple[str, ...]:
    """A topological order, honouring the pairs in `before`, that keeps as many separations as we can find.

    A latent loses a separation for each non-neighbour that it is conditioned on. The order is built
    from its end by beam search; only latents that are still confounded leave a choice.

    >>> from latentmap.graph import parse_graph
    >>> best_order(parse_graph("V1 -> V2 <-> V3"))[-1]
    'V2'
    """
    later = Graph(graph.nodes, (*graph.directed, *before)).children
    beam: dict[frozenset[str], tuple[int, tuple[str, ...]]] = {frozenset(graph.nodes): (0, ())}
    for _ in graph.nodes:
        grown: dict[frozenset[str], tuple[int, tuple[str, ...]]] = {}
        for left, (lost, tail) in beam.items():
            sinks = [node for node in reversed(graph.nodes) if node in left and left.isdisjoint(later[node])]
            for sink in [node for node in sinks if left.isdisjoint(graph.spouses[node])][:1] or sinks:
                context = set(graph.with_parents(graph.c_component(sink, among=left)))
                cost = lost + len(context - {sink, *graph.parents[sink], *graph.spouses[sink]})
                if left - {sink} not in grown or cost < grown[left - {sink}][0]:
                    grown[left - {sink}] = (cost, (sink, *tail))
        beam = dict(sorted(grown.items(), key=lambda entry: entry[1][0])[:_BEAM])
    return beam[frozenset()][1]


def orders_by_hard_targets(study: Study) -> dict[frozenset[str], tuple[str, ...]]:
    """An order for each set of hard targets. A c-component that several have is ordered alike in all."""
    common = best_order(study.graph)
    cuts = {hard: study.graph.cut(hard) for hard in {dataset.hard for dataset in study.datasets.values()}}
    uses = Counter(members for cut in cuts.values() for members in cut.c_components())
    orders = {}
    for hard, cut in cuts.items():
        confounded = [members for members in cut.c_components() if len(members) > 1]
        fixed = [
            pair for members in confounded if uses[members] > 1 for pair in pairwise(sorted(members, key=common.index))
        ]
        orders[hard] = best_order(cut, fixed) if any(uses[members] == 1 for members in confounded) else common
    return orders
