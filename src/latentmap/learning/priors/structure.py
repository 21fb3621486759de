"""Which conditionals a prior that obeys a study has, and which datasets share them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from graphlib import TopologicalSorter

from latentmap.learning.priors.ordering import best_order, orders_by_hard_targets
from latentmap.study import Mechanism, Study
from latentmap.study.factors import Factor, factors_among

_Entry = tuple[Hashable, tuple[int, ...]]  # a conditional's key, and its context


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
    def from_keys(cls, regimes: Iterable[Sequence[_Entry]]) -> Structure:
        """From each coordinate's (key, context) in each regime. Equal keys share a conditional."""
        numbers: dict[tuple[int, Hashable, tuple[int, ...]], int] = {}
        table = tuple(
            tuple(numbers.setdefault((target, *entry), len(numbers)) for target, entry in enumerate(regime))
            for regime in regimes
        )
        return cls(tuple(key[0] for key in numbers), tuple(key[2] for key in numbers), table)

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return len(self.table[0])

    @cached_property
    def reference(self) -> int:
        """The regime that shares the most conditionals with the others."""
        uses = Counter(conditional for row in self.table for conditional in row)
        return max(range(len(self.table)), key=lambda regime: sum(uses[c] for c in self.table[regime]))

    def with_independent(self, count: int) -> Structure:
        """With further coordinates, each of which depends on nothing and never changes."""
        added = range(len(self.targets), len(self.targets) + count)
        targets = (*self.targets, *range(self.size, self.size + count))
        return Structure(targets, (*self.contexts, *[()] * count), tuple((*row, *added) for row in self.table))


def waves(contexts: Sequence[Collection[int]]) -> list[list[int]]:
    """The coordinates in groups, each of which is conditioned on earlier groups only.

    >>> waves([(2,), (), ()])
    [[1, 2], [0]]
    """
    sorter = TopologicalSorter(dict(enumerate(contexts)))
    sorter.prepare()
    found = []
    while sorter.is_active():
        found.append(sorted(sorter.get_ready()))
        sorter.done(*found[-1])
    return found


def obeying(study: Study) -> Structure:
    """Eq. 85 for each regime: a latent given its c-component so far and that component's parents."""
    spans, orders = study.spans, orders_by_hard_targets(study)

    @cache
    def conditionals(latent: str, changes: tuple[Mechanism, ...], component: tuple[str, ...]) -> list[_Entry]:
        [factor] = factors_among(study.graph, {change.latent: change for change in changes}, component)
        context = [i for other in factor.scope if other != latent for i in spans[other]]
        number = numbers.setdefault(factor, len(numbers))
        return [(number, tuple(sorted([*context, *range(spans[latent].start, i)]))) for i in spans[latent]]

    numbers: dict[Factor, int] = {}
    regimes = []
    for name, *_ in study.regimes:
        changes, hard = study.changes(name), study.dataset(name).hard
        entries: dict[str, list[_Entry]] = {}
        earlier: set[str] = set()
        for latent in orders[hard]:
            is_alone = latent in hard or not study.graph.spouses[latent]
            component = (latent,) if is_alone else tuple(study.graph.c_component(latent, among=earlier))
            entries[latent] = conditionals(latent, tuple(changes[q] for q in component if q in changes), component)
            earlier |= {latent} - hard
        regimes.append([entry for latent in spans for entry in entries[latent]])
    return Structure.from_keys(regimes)


def unconstrained(study: Study) -> Structure:
    """Every coordinate given all before it, in each regime anew."""
    spans = study.spans
    order = [i for latent in best_order(study.graph) for i in spans[latent]]
    contexts = {i: tuple(sorted(order[:position])) for position, i in enumerate(order)}
    return Structure.from_keys(
        [(regime, contexts[i]) for i in sorted(contexts)] for regime in range(len(study.regimes))
    )


def given_parents(study: Study) -> Structure:
    """Every latent given its parents alone. Only for an unconfounded latent is this shared by regimes."""
    spans = study.spans
    regimes = []
    for regime, (name, *_) in enumerate(study.regimes):
        cut, changes = study.cut_graph(name), study.changes(name)
        entries: list[_Entry] = []
        for latent, span in spans.items():
            key = regime if cut.spouses[latent] else changes.get(latent) or Mechanism(latent)
            context = [i for parent in cut.parents[latent] for i in spans[parent]]
            entries += [(key, tuple(sorted([*context, *range(span.start, i)]))) for i in span]
        regimes.append(entries)
    return Structure.from_keys(regimes)
