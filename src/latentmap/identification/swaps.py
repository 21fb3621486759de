"""The case analysis over matchings.

Second order cannot tell which learned coordinate went with which latent inside a group, so a
removal counts only if it follows under every matching that does not contradict itself.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from math import factorial, prod

from latentmap.identification.bits import closure, mask_of, members, union
from latentmap.identification.fixed_point import Rules, groups_of
from latentmap.identification.state import State, Step
from latentmap.study import Mechanism

ALWAYS_SEARCHED = 720
"""Linked groups with at most this many matchings are always searched to the end."""

_WORK = 12_000  # beyond that: the cases tried, times the coordinates that each one concerns


@dataclass(frozen=True)
class Outcome:
    """`dep[z]` is what the coordinate matched to z may depend on, and `swaps[z]` whose place it may take.

    `steps` prove the map when nothing is swapped. Those before `certain` hold under every matching.
    `unsearched` are the coordinates whose matchings were too many.
    """

    dep: list[int]
    swaps: list[int]
    steps: list[Step]
    certain: int
    unsearched: int


def analyse(rules: Rules, root: State) -> Outcome:
    """Goes on from `root`, at which first order and independence have stalled."""
    while rules.closed_sets and rules.closed_sets.apply(root):
        rules.until_stalled(root)
    root.loosen(groups_of(root))
    rules.settle(root, rules.evidence.everything)
    dep = [root.dep[q] if q is not None else 0 for q in root.matching]
    swaps = [1 << z for z in range(len(dep))]
    steps, unsearched = list(root.steps), 0
    for cluster in _clusters(rules, root):
        search = _Search(rules, root, cluster)
        if not search.run():
            search.fall_back()
            unsearched |= cluster & root.free_true
        steps += search.steps
        for z in members(cluster):
            dep[z], swaps[z] = search.dep[z], search.swaps[z]
    return Outcome(dep, swaps, steps, len(root.steps), unsearched)


def _clusters(rules: Rules, root: State) -> Iterator[int]:
    """Sets of coordinates with unmatched ones among them, that cannot affect each other."""
    mixed = mask_of(z for z, dep in enumerate(root.dep) if (dep | root.dependents[z]) != 1 << z)
    links = [
        dep | root.dependents[z] | root.groups[z] | rules.evidence.neighbours[z] & mixed
        for z, dep in enumerate(root.dep)
    ]
    left = root.free_true
    while left:
        cluster = closure(left & -left, links)
        left &= ~cluster
        yield cluster


class _Search:
    """Depth first through partial matchings. What follows from one holds for all its completions."""

    def __init__(self, rules: Rules, root: State, cluster: int) -> None:
        self.rules, self.root, self.cluster = rules, root, cluster
        self.dep = dict.fromkeys(members(cluster), 0)
        self.swaps = {z: 1 << z for z in self.dep}
        self.steps: list[Step] = []
        self._twins: dict[int, int] = {}

    def run(self) -> bool:
        """False if the search was given up."""
        groups = {self.root.groups[z] & self.root.free_true for z in self.dep}
        is_bounded = prod(factorial(group.bit_count()) for group in groups) > ALWAYS_SEARCHED
        cases_left = max(40, _WORK // len(self.dep))
        seen: set[frozenset[tuple[Hashable, int]]] = set()
        waiting: list[tuple[State, int, int]] = []
        state: State | None = self.root
        while True:
            if state is not None and not self._adds_nothing(state):
                z = self._worth_matching(state)
                if z is None:
                    self._record(state)
                elif self.root.groups[z] & self.rules.evidence.shortened:
                    return False
                else:
                    # Popped from the end, so the first case to be finished swaps nothing.
                    waiting += [(state, z, q) for q in sorted(members(state.choices(z)), key=z.__eq__)]
            if not waiting:
                return True
            parent, z, learned = waiting.pop()
            state = parent.copy()
            state.match(z, learned)
            if (key := self._up_to_symmetry(state)) in seen or self._adds_nothing(state):
                state = None
                continue
            seen.add(key)
            cases_left -= 1
            if is_bounded and cases_left < 0:
                return False
            state = state if self.rules.settle(state, self.cluster) else None

    def fall_back(self) -> None:
        """Needs no matching: once and without feedback, drop j where the squares of all choices are forced."""
        root, self.steps = self.root, []
        for i in self.dep:
            choices = members(root.choices(i))
            self.dep[i] = union(root.dep, root.choices(i))
            self._join(i, root.choices(i))
            for j in members(self.dep[i] & ~(1 << i)) if root.matching[i] is None else ():
                zeros = self.rules.second_order.forced(i, j, root.dependents[i], root.dependents[j])
                if all((q, q) in zeros or not root.dep[q] >> j & 1 for q in choices):
                    self.dep[i] &= ~(1 << j)
                    self.steps.append(Step("second order (a)", 1 << i, 1 << j, (i, j)))

    def _worth_matching(self, state: State) -> int | None:
        """A coordinate whose match could set off a rule. Without one, all completions survive as they are."""
        free = members(state.free_true & self.cluster)
        second_order, factors_on, active = self.rules.second_order, self.rules.evidence.factors_on, None
        for group in dict.fromkeys(state.groups[z] for z in free):
            true, learned = group & state.free_true, members(group & state.free_learned)
            rows = {state.dep[q] for q in learned}
            if len(rows) > 1 or true & ~rows.pop():
                return min(members(true), key=lambda z: state.choices(z).bit_count())
            if active is None:
                # Coordinates with the same factors and dependents set off the same rules, so one stands for all.
                unlike = {(factors_on[z], state.dependents[z]): z for z in reversed(members(true))}
                active = next((z for z in sorted(unlike.values()) if second_order.could_fire(state, z, learned)), None)
        return active

    def _adds_nothing(self, state: State) -> bool:
        for z, known in self.dep.items():
            choices = state.choices(z)
            if choices & ~self.swaps[z] or union(state.dep, choices) & ~known:
                return False
        return True

    def _record(self, state: State) -> None:
        if not any(self.dep.values()):
            self.steps = state.steps[len(self.root.steps) :]
        for z in self.dep:
            choices = state.choices(z)
            first = (choices & -choices).bit_length() - 1  # all choices depend on the same coordinates
            self.dep[z] |= state.dep[first]
            self._join(z, choices | self._twins.get(first, 0))

    def _join(self, z: int, others: int) -> None:
        if others & ~self.swaps[z]:
            joined = self.swaps[z]
            for other in members(others):
                joined |= self.swaps[other]
            self.swaps.update(dict.fromkeys(members(joined), joined))

    def _up_to_symmetry(self, state: State) -> frozenset[tuple[Hashable, int]]:
        """The same for matchings that differ only by twins, or by the order of a vector's coordinates."""
        self._twins = self._twins or _twins(self.rules, self.root, self.cluster)
        siblings = self.rules.evidence.siblings
        pairs = ((z, state.matching[z]) for z in members(self.root.free_true & self.cluster))
        return frozenset(Counter((siblings[z], self._twins[q]) for z, q in pairs if q is not None).items())


def _twins(rules: Rules, root: State, cluster: int) -> dict[int, int]:
    """For each unmatched learned coordinate, those whose exchange with it leaves the study as it is."""
    evidence, study = rules.evidence, rules.evidence.study
    changes = [study.changes(name) for name, *_ in study.regimes]
    alike: dict[Hashable, int] = {}
    for q in members(root.free_learned & cluster):
        role: Hashable = evidence.siblings[q]
        if evidence.scalars >> q & 1:
            numbers: dict[Mechanism | None, int] = {}
            mechanisms = (regime.get(evidence.latent[q]) for regime in changes)
            pattern = tuple((numbers.setdefault(m, len(numbers)), bool(m and m.kind == "hard")) for m in mechanisms)
            role = (evidence.parents[q], evidence.children[q], evidence.spouses[q], pattern)
        alike[root.groups[q], role] = alike.get((root.groups[q], role), 0) | 1 << q
    return {q: twins for twins in alike.values() for q in members(twins)}
