"""Independence: Prop. 5, and its generalisation to any closed set S.

With S fixed, v ↦ v̂ is a monotone map that carries p(v | B) onto p̂(v̂ | B̂), where B and B̂ are the
Markov blankets within S. Only one such map exists in each direction, so v̂ depends on nothing else.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from latentmap.identification.bits import closure, members, union
from latentmap.identification.evidence import Evidence
from latentmap.identification.state import State, Step


class _Closed(NamedTuple):
    """A closed set of true coordinates, and the learned ones that are matched to it."""

    true: int
    learned: int


class Independence:
    """With `paper_only`, S is everything but v and both blankets must be empty, as in Prop. 5."""

    def __init__(self, evidence: Evidence, paper_only: bool) -> None:
        self.evidence, self.paper_only = evidence, paper_only
        self._reached: dict[tuple[int, int, int], int] = {}
        self._ancestors: dict[tuple[int, int], int] = {}
        self._stalled_at: object = None

    def apply(self, state: State, among: int) -> None:
        needs, images = _closure_steps(state)
        if (given := (among, list(state.dep), list(state.matching), list(needs))) == self._stalled_at:
            return
        for v in members(among & self.evidence.scalars):
            learned = state.matching[v]
            if learned is None or state.dep[learned] == 1 << v:
                continue
            for closed, cut in self._trials(v, learned, state.dep[learned], needs, images):
                if lost := state.dep[learned] & ~self.kept(state, v, closed, cut):
                    state.apply(Step("independence", 1 << learned, lost, (v, closed.true, cut)))
                    needs[v] = state.dep[learned] | 1 << v
                    if needs[v] == 1 << v:
                        break
        if state.dep == given[1]:
            self._stalled_at = given

    def kept(self, state: State, v: int, closed: tuple[int, int], cut: int) -> int:
        """What the coordinate matched to v may still depend on, given a closed set and its image."""
        learned = state.matching[v]
        assert learned is not None
        blanket, learned_blanket = self.blanket(v, closed[0], cut), self.blanket(learned, closed[1], cut)
        if self.paper_only and blanket | learned_blanket:
            return self.evidence.everything
        return 1 << v | blanket | union(state.dep, learned_blanket)

    def blanket(self, v: int, given: int, cut: int) -> int:
        """The members of `given` that are not m-separated from v by the others, in the cut graph."""
        return self._walk(v, given, cut) & given

    def _trials(
        self, v: int, learned: int, dep: int, needs: list[int], images: list[int]
    ) -> Iterator[tuple[_Closed, int]]:
        """The sets S worth trying, each with the cuts that can tell something new about it."""
        others = dep & ~(1 << v)
        if others and needs[others.bit_length() - 1] >> v & 1:  # the common way to fail, seen without the closure
            return
        smallest = closure(others, needs)
        if smallest >> v & 1:
            return
        largest = self.evidence.everything & ~_reaching(v, needs)
        if self.paper_only and (largest | 1 << v) != self.evidence.everything:
            return
        tried = set()
        for true in [largest] if self.paper_only else dict.fromkeys([smallest, largest]):
            closed = _Closed(true, union(images, true))
            cuts = self._distinct_cuts(self._relevant(v, true) | self._relevant(learned, closed.learned))
            for cut in sorted(cuts, key=lambda cut: not cut >> v & 1):  # a cut of v itself often settles it at once
                tried.add((true, cut))
                yield closed, cut
        if self.paper_only or smallest == largest:
            return
        seeds = smallest | 1 << v
        for cut in self._distinct_cuts(self._relevant_to_ancestral(v, seeds, largest, needs)):
            true = closure(smallest | self._ancestors_of(seeds, cut) & largest, needs)
            if (true, cut) not in tried:
                yield _Closed(true, union(images, true)), cut

    def _relevant(self, v: int, given: int) -> int:
        """The coordinates at which a cut could change the blanket."""
        reached = self._walk(v, given, 0)
        return reached | closure(reached & ~given & ~(1 << v), self.evidence.children)

    def _relevant_to_ancestral(self, v: int, seeds: int, largest: int, needs: list[int]) -> int:
        widest = closure(self._ancestors_of(seeds, 0) & largest, needs)
        return self._ancestors_of(widest | 1 << v, 0)

    def _distinct_cuts(self, relevant: int) -> list[int]:
        """One cut for each way of meeting `relevant`."""
        return list({cut & relevant: cut for cut in self.evidence.cuts}.values())

    def _ancestors_of(self, seeds: int, cut: int) -> int:
        if (seeds, cut) not in self._ancestors:
            evidence, frontier = self.evidence, seeds
            outside = evidence.everything & ~seeds
            if outside.bit_count() < seeds.bit_count():  # only the seeds with a parent outside can add anything
                frontier &= union(evidence.children, outside)
            found = seeds
            while frontier:
                frontier = union(evidence.parents, frontier & ~cut) & ~found
                found |= frontier
            self._ancestors[seeds, cut] = found
        return self._ancestors[seeds, cut]

    def _walk(self, v: int, given: int, cut: int) -> int:
        """All that v reaches in the augmented ancestral graph, through coordinates outside `given`."""
        if (v, given, cut) not in self._reached:
            evidence = self.evidence
            ancestral = self._ancestors_of(given | 1 << v, cut)
            reached = frontier = 1 << v
            districts = 0
            while frontier:
                fresh = (frontier | union(evidence.children, frontier) & ~cut) & ancestral & ~districts
                while fresh:
                    districts |= fresh
                    confounded = union(evidence.spouses, fresh & ~cut) & ~cut & ancestral
                    around = fresh | union(evidence.parents, fresh & ~cut)
                    frontier |= around
                    fresh = (confounded | union(evidence.siblings, fresh)) & ~districts
                frontier, reached = frontier & ~reached & ~given, reached | frontier
            self._reached[v, given, cut] = reached
        return self._reached[v, given, cut]


def _closure_steps(state: State) -> tuple[list[int], list[int]]:
    """For each true coordinate, what a closed set must hold along with it, and its learned image.

    A coordinate that is not matched yet brings all such in its group, whose joint image is known.
    """
    needs, images = [], []
    pools: dict[int, int] = {}
    for z, learned in enumerate(state.matching):
        if learned is None:
            image = state.groups[z] & state.free_learned
            if image not in pools:
                pools[image] = union(state.dep, image) | state.groups[z] & state.free_true
            needs.append(pools[image])
        else:
            image = 1 << learned
            needs.append(state.dep[learned] | 1 << z)
        images.append(image)
    return needs, images


def _reaching(v: int, needs: list[int]) -> int:
    """The coordinates whose closure holds v."""
    found = 1 << v
    while True:
        more = sum(1 << z for z, need in enumerate(needs) if need & found)
        if not more & ~found:
            return found
        found |= more
