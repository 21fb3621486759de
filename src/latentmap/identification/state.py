"""The map while the rules work on it, with the reason for every removal."""

from __future__ import annotations

from copy import copy
from typing import Literal, NamedTuple

from latentmap.identification.bits import members

Rule = Literal["first order", "independence", "second order (a)", "second order (b)"]


class Step(NamedTuple):
    """One use of a rule: the `learned` coordinates stop depending on the `true` ones (both masks).

    `about` is (z,) at first order, (i, j) at second order, and (v, S, hard targets) for independence.
    """

    rule: Rule
    learned: int
    true: int
    about: tuple[int, ...]


class State:
    """`dep[q]` holds the true coordinates that learned q may depend on; `dependents` is its transpose.

    `matching[z]` is a learned coordinate that does depend on z, where one has been supposed.
    """

    def __init__(self, size: int) -> None:
        self.dep = [(1 << size) - 1] * size
        self.dependents = list(self.dep)
        self.matching: list[int | None] = list(range(size))
        self.steps: list[Step] = []

    def copy(self) -> State:
        other = copy(self)
        other.dep, other.dependents = list(self.dep), list(self.dependents)
        other.matching, other.steps = list(self.matching), list(self.steps)
        return other

    def apply(self, step: Step) -> None:
        self.steps.append(step)
        for learned in members(step.learned):
            self.dep[learned] &= ~step.true
        for true in members(step.true):
            self.dependents[true] &= ~step.learned

    def contradicts_matching(self) -> bool:
        return any(q is not None and not self.dep[q] >> z & 1 for z, q in enumerate(self.matching))
