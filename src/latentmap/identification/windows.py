"""Nonlinear counterexamples: changes of coordinates inside a window, which is all latents or one factor's scope.

The change acts in a bounded region, so whatever it moves comes to depend on the whole window.
docs/method.md gives the arguments, and `concrete` builds the models.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from latentmap.identification.bits import closure, members, union
from latentmap.identification.evidence import Evidence
from latentmap.identification.first_order import FirstOrder
from latentmap.identification.forcing import free_directions
from latentmap.study.factors import Factor, factors_among


class Window(NamedTuple):
    """All sets are masks of coordinates.

    Attributes:
        shape: A "swirl" turns in two free directions. A "loop" runs round a closed curve in one. A "bend" goes
            along one, by an amount that varies with the `absorbing` latent, whose mechanisms make up for it.
        moved: The coordinates that the change moves.
        carried: Their descendants that keep their mechanisms and noises, and so move along.
        peeled: All that keep their mechanisms and noises.
    """

    shape: Literal["swirl", "loop", "bend"]
    scope: int
    moved: int
    carried: int = 0
    peeled: int = 0
    absorbing: int = 0


class _Present(NamedTuple):
    """A factor that is in `uses` regimes. `number` is its number in the evidence, if it has one."""

    factor: Factor
    members: int
    scope: int
    uses: int
    number: int | None


def windows(first_order: FirstOrder) -> Iterator[Window]:
    """Every change of coordinates that we know to keep all distributions, the widest windows first."""
    evidence = first_order.evidence
    search = _Search(evidence, first_order)
    scopes = dict.fromkeys([evidence.everything, *(present.scope for present in search.factors)])
    for scope in sorted(scopes, key=int.bit_count, reverse=True):
        yield from search.inside(scope)


class _Search:
    def __init__(self, evidence: Evidence, first_order: FirstOrder) -> None:
        self.evidence, self.first_order = evidence, first_order
        self.regimes = max(len(evidence.study.regimes), 1)
        self.factors = _present_factors(evidence, self.regimes)
        self.touching: list[list[int]] = [[] for _ in evidence.latent]
        for place, present in enumerate(self.factors):
            for coordinate in members(present.scope):
                self.touching[coordinate].append(place)
        # A factor that stays keeps the factors of its whole scope from being peeled off.
        self.holds = [0] * evidence.size
        changing = 0
        for present in self.factors:
            if present.uses < self.regimes:
                changing |= present.scope
            else:
                for coordinate in members(present.members):
                    self.holds[coordinate] = present.scope
        self.never_peeled = closure(changing, self.holds)

    def inside(self, scope: int) -> Iterator[Window]:
        evidence = self.evidence
        peeled = evidence.everything & ~self.never_peeled
        peeled &= ~closure(scope & peeled, self.holds, within=peeled)
        near = [self.factors[place] for place in {place for i in members(scope) for place in self.touching[i]}]
        free, inner = scope, []
        for present in near:
            if not present.scope & ~scope:
                inner.append(present)
            elif not present.members & peeled:
                free &= ~self._frozen_by(present, scope)
        for window in (self._flow(scope, free, inner), self._bend(scope, free, inner)) if free else ():
            if window:
                carried = closure(window.moved, evidence.children, within=peeled & ~self._always_set(peeled))
                yield window._replace(carried=carried & peeled, peeled=peeled)

    def _always_set(self, peeled: int) -> int:
        """A peeled latent has one mechanism, so any one dataset shows whether that is a hard one."""
        return next(iter(self.evidence.cuts), 0) & peeled

    def _frozen_by(self, outer: _Present, scope: int) -> int:
        """A latent outside that has the whole window among its parents can undo the change in its mechanism."""
        if outer.members & scope:
            return outer.scope
        parents = self.evidence.parents
        return union(parents, sum(1 << i for i in members(outer.members) if scope & ~parents[i]))

    def _flow(self, scope: int, free: int, inner: list[_Present]) -> Window | None:
        """Keeps the product of the inner factors in every dataset."""
        moved, has_two_directions = self._unpinned(free, inner, [])
        if moved.bit_count() < 2:
            return None
        return Window("swirl" if has_two_directions else "loop", scope, moved)

    def _bend(self, scope: int, free: int, inner: list[_Present]) -> Window | None:
        """Claims nothing where the argument holds to first order only."""
        absorbers = [present for present in inner if present.scope == scope]
        if not absorbers or any(len(present.factor.mechanisms) > 1 for present in absorbers):
            return None
        absorbing = absorbers[0].members
        kept = self.first_order.contrasts_over(_numbers(inner), _numbers(absorbers))
        if any(self.evidence.scopes[number] & absorbing for rows in kept for row in rows for number in row):
            return None
        moved = self._unpinned(free & ~absorbing, inner, absorbers)[0] | free & absorbing
        # Where the latent is set by force, no mechanism absorbs: it must itself move to stay independent.
        is_set_somewhere = sum(present.uses for present in absorbers) < self.regimes
        if not moved or (is_set_somewhere and not (free & absorbing and moved.bit_count() > 1)):
            return None
        return Window("bend", scope, moved, absorbing=absorbing)

    def _unpinned(self, free: int, inner: list[_Present], cancelled: list[_Present]) -> tuple[int, bool]:
        blocks = self.first_order.contrasts_over(_numbers(inner), _numbers(cancelled))
        return free_directions([list(map(self.first_order.gradient, contrasts)) for contrasts in blocks], free)


def _numbers(factors: list[_Present]) -> frozenset[int]:
    return frozenset(present.number for present in factors if present.number is not None)


def _present_factors(evidence: Evidence, regimes: int) -> list[_Present]:
    graph = evidence.study.graph
    uses = Counter(dict.fromkeys(factors_among(graph, {}, graph.nodes), regimes))
    uses.update(dict(zip(evidence.factors, evidence.net_uses, strict=True)))
    numbers = {factor: number for number, factor in enumerate(evidence.factors)}
    return [
        _Present(factor, evidence.mask(factor.members), evidence.mask(factor.scope), count, numbers.get(factor))
        for factor, count in uses.items()
        if count
    ]
