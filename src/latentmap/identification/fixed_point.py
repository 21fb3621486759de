"""The rules, run together until none of them removes anything more."""

from __future__ import annotations

from latentmap.identification.bits import closure, members
from latentmap.identification.closed_sets import ClosedSets, stated_rule
from latentmap.identification.derivatives import GenericDerivatives, SpecialDerivatives
from latentmap.identification.first_order import FirstOrder
from latentmap.identification.independence import Independence
from latentmap.identification.second_order import SecondOrder
from latentmap.identification.special_cases import Caveat
from latentmap.identification.state import State


class Rules:
    """With a `case`, the rules keep to what holds in that one. `independence` is the same in all cases."""

    def __init__(self, independence: Independence, case: Caveat | None = None) -> None:
        evidence, paper_only = independence.evidence, independence.paper_only
        self.evidence, self.paper_only, self.independence = evidence, paper_only, independence
        derivatives = SpecialDerivatives(evidence, case) if case else GenericDerivatives(evidence)
        self.first_order = FirstOrder(evidence, derivatives)
        self.second_order = SecondOrder(evidence, derivatives, paper_only)
        rule = None if paper_only else stated_rule(evidence.study)
        self.closed_sets = ClosedSets(evidence, self.independence, rule, case) if rule else None

    def until_stalled(self, state: State) -> None:
        """Run first order and independence, which can tell which coordinate went with which latent."""
        before = None
        while before != len(state.steps):
            before = len(state.steps)
            self.first_order.apply(state, self.evidence.everything)
            self.independence.apply(state, self.evidence.everything)

    def settle(self, state: State, among: int) -> bool:
        """Run the first three rules on these true coordinates. False if the matching proves impossible."""
        rules = (self.first_order, self.independence, self.second_order)
        while _match_the_inevitable(state, among):
            before = len(state.steps)
            for rule in rules:
                rule.apply(state, among)
                if len(state.steps) > before:
                    break  # the cheaper rules go first, and shrink the systems of the dearer ones
            else:
                return True
        return False


def groups_of(state: State) -> list[int]:
    """For each coordinate, those that it reaches and that reach it through the map."""
    groups = [0] * len(state.dep)
    for z in range(len(groups)):
        if not groups[z]:
            group = closure(1 << z, state.dependents, within=closure(1 << z, state.dep))
            for member in members(group):
                groups[member] = group
    return groups


def _match_the_inevitable(state: State, among: int) -> bool:
    """Match each coordinate that has one choice left. False if any has none."""
    while True:
        before = state.free_true
        for z in members(among):
            if not (choices := state.choices(z)):
                return False
            if state.matching[z] is None and choices.bit_count() == 1:
                state.match(z, choices.bit_length() - 1)
        if state.free_true == before:
            return True
