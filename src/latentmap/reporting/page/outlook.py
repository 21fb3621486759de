"""What the theory says to run next: the plan for the goals, and for a draft the interventions that show edges."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

from latentmap.identification.proof import Pair
from latentmap.identification.result import DisentanglementMap
from latentmap.planning.edges import edge_advice
from latentmap.planning.planner import Plan, plan
from latentmap.reporting.page.proofs import LARGEST_DRAWN
from latentmap.reporting.terminal.plans import described
from latentmap.study import Study


@dataclass(frozen=True)
class Outlook:
    """Of the `goals`, some may be `unproved` or `fragile`. Where `is_planned`, no `plan` means that none is needed."""

    goals: tuple[Pair, ...]
    unproved: list[Pair]
    fragile: list[Pair]
    is_planned: bool
    plan: Plan | None
    edges: str | None

    @property
    def to_run(self) -> list[str]:
        counts = Counter(map(described, self.plan.experiments if self.plan else ()))
        return [f"{what}, in {count} different versions" if count > 1 else what for what, count in counts.items()]


def outlook_of(study: Study, result: DisentanglementMap) -> Outlook:
    """Without goals, a plan is made only for a small study whose graph was stated."""
    goals = study.goal_pairs()
    is_planned = bool(goals) or (not study.drafted and 1 < len(study.latents) <= LARGEST_DRAWN)
    return Outlook(
        goals=goals,
        unproved=[pair for pair in goals if not result.is_disentangled(*pair)],
        fragile=[pair for pair in goals if pair in result.caveats],
        is_planned=is_planned,
        plan=_plan(study, result) if is_planned else None,
        edges=edge_advice(study),
    )


def _plan(study: Study, result: DisentanglementMap) -> Plan | None:
    """From the datasets that the map rests on, to the goals. Without goals, it frees each factor of all others.

    A vector that no dataset changes stands for all the rest, and nobody would intervene on that.
    """
    changed = {latent for name in study.datasets for latent in study.changes(name)}
    factors = [latent for latent in study.latents if study.dims[latent] == 1 or latent in changed]
    wanted = study.goals or {q: tuple(z for z in study.latents if z != q) for q in factors}
    if all(set(result.may_depend_on[latent]).isdisjoint(others) for latent, others in wanted.items()):
        return None
    start = replace(result.study, candidates=study.candidates, cannot_intervene=study.cannot_intervene)
    return plan(start, wanted, cannot_intervene=set(start.latents) - set(study.latents))
