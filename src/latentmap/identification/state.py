"""The map while the rules work on it, with the reason for every removal."""

from __future__ import annotations

from copy import copy
from typing import Literal, NamedTuple

from latentmap.identification.bits import mask_of, members

Rule = Literal["first order", "independence", "second order (a)", "second order (b)", "closed sets", "span", "score"]


class Step(NamedTuple):
    """One use of a rule: the `learned` coordinates stop depending on the `true` ones (both masks).

    `about` is (z,) at first order, (i, j) at second order, and (v, S, hard targets) for independence.
    For closed sets, span and score it is the masks of a latent and of the largest closed set without it.
    """

    rule: Rule
    learned: int
    true: int
    about: tuple[int, ...]


class State:
    """`dep[q]` holds the true coordinates that learned q may depend on; `dependents` is its transpose.

    `matching[z]` is a learned coordinate that does depend on z, where one has been supposed. It comes
    from `groups[z]`. `free_true` and `free_learned` are the coordinates that are not matched yet.
    """

    def __init__(self, size: int) -> None:
        self.dep = [(1 << size) - 1] * size
        self.dependents = list(self.dep)
        self.matching: list[int | None] = list(range(size))
        self.groups = [1 << z for z in range(size)]
        self.free_true = self.free_learned = 0
        self.steps: list[Step] = []

    def copy(self) -> State:
        other = copy(self)
        other.dep, other.dependents = list(self.dep), list(self.dependents)
        other.matching, other.steps = list(self.matching), list(self.steps)
        return other

    def apply(self, step: Step) -> None:
        self.steps.append(step)
        other_true, other_learned = ~step.true, ~step.learned
        for learned in members(step.learned):
            self.dep[learned] &= other_true
        for true in members(step.true):
            self.dependents[true] &= other_learned

    def loosen(self, groups: list[int]) -> None:
        """Forget the matching inside each group."""
        self.groups = groups
        self.matching = [z if group == 1 << z else None for z, group in enumerate(groups)]
        self.free_true = self.free_learned = mask_of(z for z, q in enumerate(self.matching) if q is None)

    def match(self, z: int, learned: int) -> None:
        self.matching[z] = learned
        self.free_true &= ~(1 << z)
        self.free_learned &= ~(1 << learned)

    def choices(self, z: int) -> int:
        """The learned coordinates that z is, or may still be, matched with."""
        learned = self.matching[z]
        return self.dependents[z] & (self.groups[z] & self.free_learned if learned is None else 1 << learned)
