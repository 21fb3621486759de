"""Plans as text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from latentmap.errors import counted, listed
from latentmap.identification.assumptions import DRAFTED
from latentmap.reporting.terminal.maps import fragile_sections
from latentmap.reporting.text import goal_lines, section, table, wrapped

if TYPE_CHECKING:
    from latentmap.planning.candidates import Experiment
    from latentmap.planning.planner import Plan


def described(experiment: Experiment) -> str:
    changes = [f"{change.kind} intervention on {change.latent}" for change in experiment.dataset.interventions]
    place = f"in {experiment.dataset.domain}"
    if experiment.new_domain:
        shifted = listed(change.latent for change in experiment.new_domain.shifts) or "nothing"
        place = f"in a new domain, {experiment.new_domain.name}, that shifts {shifted}"
    action = listed(changes) or "observation"
    return action if experiment.dataset.domain == "default" else f"{action} {place}"


def _plan(plan: Plan) -> Iterator[str]:
    if plan.study.drafted:
        yield wrapped(DRAFTED)
    if plan.experiments:
        quality = "which is optimal" if plan.optimal else f"and no plan costs less than {plan.lower_bound:g}"
        yield f"{counted(len(plan.experiments), 'further dataset')} at a cost of {plan.cost:g}, {quality}:"
        yield table([[e.dataset.name, described(e), f"cost {e.cost:g}"] for e in plan.experiments])
    elif plan.goals_met:
        yield "If the draft is right, it proves the goals." if plan.study.drafted else "No further dataset is needed."
    else:
        yield f"No experiment {'within the budget' if plan.over_budget else 'on offer'} proves a further goal."
    if plan.advice:
        yield wrapped(plan.advice)
    yield section("Proved with these:" if plan.experiments else "Proved already:", goal_lines(plan.reached))
    yield from fragile_sections(plan.fragile)
    yield section("Beyond the budget:", goal_lines(plan.over_budget))
    yield section("Out of reach of all candidates:", goal_lines(plan.unreachable))


WRITERS = {"Plan": _plan}
