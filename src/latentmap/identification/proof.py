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
from latentmap.identification.independence import Independence
from latentmap.identification.special_cases import Caveat
from latentmap.identification.state import State
from latentmap.study import Study

RULE_SETS = ("all", "paper")
Pair = tuple[str, str]


class Proof:
    """The positive half of a map. It is what the planner and the explanations call again and again.

    Args:
        case: The special model whose derivatives the rules use, in place of generic ones.
        after: The same study's proof in a more special case. What first order found there holds here too.

    Attributes:
        start: Where first order and independence stall. The other rules run when the `outcome` is first needed.
    """

    def __init__(
        self, study: Study, rules: str = "all", case: Caveat | None = None, after: Proof | None = None
    ) -> None:
        if rules not in RULE_SETS:
            raise unknown("set of rules", rules, RULE_SETS)
        require_consistent(study)
        self.rule_set, self.case, self.after = rules, case, after
        self.evidence: Evidence = after.evidence if after else Evidence(study)
        independence = after.rules.independence if after else Independence(self.evidence, paper_only=rules == "paper")
        self.rules: Rules = Rules(independence, case)
        self.start: State = after.start.copy() if after else State(self.evidence.size)
        self.rules.until_stalled(self.start)

    @cached_property
    def outcome(self) -> swaps.Outcome:
        return swaps.analyse(self.rules, self.start.copy())

    @cached_property
    def _dep(self) -> dict[str, int]:
        return {latent: union(self.outcome.dep, span) for latent, span in self.evidence.span.items()}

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
