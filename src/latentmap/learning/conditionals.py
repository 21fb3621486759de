"""Which conditionals a prior that obeys a study has, and which datasets share them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from latentmap.graph import Graph
from latentmap.study import Mechanism, Study
from latentmap.study.factors import factors_among

_BEAM = 16


@dataclass(frozen=True)
class Structure:
    """Conditionals over the learned coordinates.

    Conditional c gives the density of coordinate `targets[c]` given the coordinates `contexts[c]`.
    In regime r (a dataset and its replicates), coordinate i follows conditional `table[r][i]`.
    """

    targets: tuple[int, ...]
    contexts: tuple[tuple[int, ...], ...]
    table: tuple[tuple[int, ...], ...]

    @classmethod
    def from_keys(cls, regimes: Iterable[Sequence[tuple[Hashable, tuple[int, ...]]]]) -> Structure:
        """From each coordinate's (key, context) in each regime. Equal keys share a conditional."""
        numbers: dict[tuple[int, Hashable, tuple[int, ...]], int] = {}
        table = tuple(
            tuple(numbers.setdefault((target, *entry), len(numbers)) for target, entry in enumerate(regime))
            for regime in regimes
        )
        return cls(tuple(key[0] for key in numbers), tuple(key[2] for key in numbers), table)

    def levels(self, regime: int) -> list[list[int]]:
        """The coordinates in waves, each of which is conditioned on earlier waves only."""
        waiting = {target: set(self.contexts[c]) for target, c in enumerate(self.table[regime])}
        waves = []
        while waiting:
            waves.append([target for target, context in waiting.items() if context.isdisjoint(waiting)])
            if not waves[-1]:
                raise ValueError("the conditionals form a cycle")
            waiting = {target: context for target, context in waiting.items() if target not in waves[-1]}
        return waves


def coordinates(sizes: Mapping[str, int]) -> dict[str, range]:
    bounds = pairwise([0, *accumulate(sizes.values())])
    return {latent: range(*bound) for latent, bound in zip(sizes, bounds, strict=True)}


def obeying(study: Study) -> Structure:
    """Eq. 85 for each regime: a latent given its c-component so far and that component's parents."""
    spans, orders = coordinates(study.dims), _orders(study)
    regimes = []
    for name, *_ in study.regimes:
        changes, hard = study.changes(name), study.dataset(name).hard
        entries: dict[int, tuple[Hashable, tuple[int, ...]]] = {}
        earlier: set[str] = set()
        for latent in orders[hard]:
            component = (latent,) if latent in hard else study.graph.c_component(latent, among=earlier)
            [factor] = factors_among(study.graph, changes, component)
            context = [i for other in factor.scope if other != latent for i in spans[other]]
            for i in spans[latent]:
                entries[i] = (factor, tuple(sorted([*context, *range(spans[latent].start, i)])))
            earlier |= {latent} - hard
        regimes.append([entries[i] for i in sorted(entries)])
    return Structure.from_keys(regimes)


def unconstrained(study: Study) -> Structure:
    """Every coordinate given all before it, in each regime anew."""
    spans = coordinates(study.dims)
    order = [i for latent in best_order(study.graph) for i in spans[latent]]
    contexts = {i: tuple(sorted(order[:position])) for position, i in enumerate(order)}
    return Structure.from_keys(
        [(regime, contexts[i]) for i in sorted(contexts)] for regime in range(len(study.regimes))
    )


def given_parents(study: Study) -> Structure:
    """Every latent given its parents alone. Only for an unconfounded latent is this shared by regimes."""
    spans = coordinates(study.dims)
    regimes = []
    for regime, (name, *_) in enumerate(study.regimes):
        cut, changes = study.cut_graph(name), study.changes(name)
        entries: list[tuple[Hashable, tuple[int, ...]]] = []
        for latent, span in spans.items():
            key = regime if cut.spouses[latent] else changes.get(latent) or Mechanism(latent)
            context = [i for parent in cut.parents[latent] for i in spans[parent]]
            entries += [(key, tuple(sorted([*context, *range(span.start, i)]))) for i in span]
        regimes.append(entries)
    return Structure.from_keys(regimes)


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


def _orders(study: Study) -> dict[frozenset[str], tuple[str, ...]]:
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
