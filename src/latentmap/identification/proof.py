"""What the rules prove about a study, in its own names."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from latentmap.errors import unknown
from latentmap.identification import swaps
from latentmap.identification.assumptions import require_consistent
from latentmap.identification.bits import closure, union
from latentmap.identification.evidence import Evidence
from latentmap.identification.fixed_point import Rules
from latentmap.study import Study

RULE_SETS = ("all", "paper")
Pair = tuple[str, str]


class Proof:
    """The positive half of a map. It is what the planner and the explanations call again and again."""

    def __init__(self, study: Study, rules: str = "all") -> None:
        if rules not in RULE_SETS:
            raise unknown("set of rules", rules, RULE_SETS)
        require_consistent(study)
        self.rule_set, self.evidence = rules, Evidence(study)
        self.rules = Rules(self.evidence, paper_only=rules == "paper")
        self.outcome = swaps.analyse(self.rules)
        self._dep = {latent: union(self.outcome.dep, span) for latent, span in self.evidence.span.items()}

    def separates(self, latent: str, other: str) -> bool:
        return not self._dep[latent] & self.evidence.span[other]

    def proved(self, pairs: Iterable[Pair]) -> list[Pair]:
        return [pair for pair in pairs if self.separates(*pair)]

    @cached_property
    def may_depend_on(self) -> dict[str, tuple[str, ...]]:
        return {latent: self.evidence.names(dep) for latent, dep in self._dep.items()}

    @cached_property
    def may_swap(self) -> tuple[tuple[str, ...], ...]:
        evidence = self.evidence
        links = [swapped | span for swapped, span in zip(self.outcome.swaps, evidence.siblings, strict=True)]
        found, left = [], evidence.everything
        while left:
            found.append(closure(left & -left, links))
            left &= ~found[-1]
        return tuple(names for names in map(evidence.names, found) if len(names) > 1)
