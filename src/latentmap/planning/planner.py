"""`plan`: from goals to experiments."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from latentmap.display import Printable
from latentmap.errors import LatentmapError
from latentmap.identification.proof import Pair, Proof
from latentmap.planning import exact
from latentmap.planning.candidates import Experiment, available, experiments, extended
from latentmap.planning.oracle import Oracle, Runs
from latentmap.progress import progress_bar
from latentmap.study import Goals, Study


@dataclass(frozen=True, repr=False)
class Plan(Printable):
    """Goals are pairs (latent, other).

    Attributes:
        optimal: Whether no cheaper plan reaches as many goals. If not, nothing can be dropped from this one.
        lower_bound: No plan for the `reached` goals costs less.
        unreachable: The goals that all candidates together would not prove.
        over_budget: Those that more money would.
        study: The study with the experiments added.
    """

    experiments: tuple[Experiment, ...]
    cost: float
    optimal: bool
    lower_bound: float
    reached: tuple[Pair, ...]
    unreachable: tuple[Pair, ...]
    over_budget: tuple[Pair, ...]
    study: Study

    @property
    def goals_met(self) -> bool:
        return not self.unreachable and not self.over_budget

    def to_json(self) -> dict[str, Any]:
        return {
            "cost": self.cost,
            "optimal": self.optimal,
            "lower_bound": self.lower_bound,
            "experiments": [experiment.to_json() for experiment in self.experiments],
        } | {key: [list(pair) for pair in getattr(self, key)] for key in ("reached", "unreachable", "over_budget")}


def plan(
    study: Study,
    goals: Goals | None = None,
    *,
    budget: float | None = None,
    cannot_intervene: Iterable[str] = (),
    rules: str = "all",
    progress: bool = False,
) -> Plan:
    """The cheapest further datasets that make the goals provable.

    Args:
        goals: By default the study's, and without those, every pair.
        budget: Reach as many goals as possible for at most this cost.
        cannot_intervene: Latents to leave alone, besides those that the study names.

    >>> from latentmap.study.examples import example
    >>> [e.dataset.name for e in plan(example("epilepsy-no-trial"), {"V2": ["V3"]}).experiments]
    ['hard_V2']
    """
    if budget is not None and not 0 <= budget < math.inf:
        raise LatentmapError("the budget is not a number of 0 or more", "give the most that a plan may cost")
    protected = {
        *study.cannot_intervene,
        *([cannot_intervene] if isinstance(cannot_intervene, str) else cannot_intervene),
    }
    study.graph.require_nodes(protected)
    wanted = study.goal_pairs(goals) or study.goal_pairs("all")
    candidates = available(study, protected)
    with progress_bar(progress) as advance:
        activity = "finding a plan"
        oracle = Oracle(
            study, candidates, wanted, rules, lambda: advance(activity, oracle.work / (oracle.work + exact.WORK))
        )
        runs = _generous(oracle)
        reachable = oracle.proved(runs)
        runs = oracle.trimmed(runs, reachable)
        activity = "looking for a cheaper one"
        runs, optimal, bound = _improved(oracle, runs, reachable, budget)

    planned = experiments(study, candidates, runs)
    left = study.candidates and tuple(
        c if c.at_most is None else replace(c, at_most=c.at_most - times)
        for c, times in zip(study.candidates, runs, strict=True)
    )
    after = replace(extended(study, planned), candidates=left, goals=_by_latent(wanted) if goals else study.goals)
    # The last word is the engine's, on the study as it will be written and read again.
    reached = dict.fromkeys(Proof(Study.from_dict(after.to_dict()), rules).proved(wanted))
    missed = [pair for pair in wanted if pair not in reached]
    unreachable, over_budget = (tuple(p for p in missed if (p in reachable) == flag) for flag in (False, True))
    return Plan(tuple(planned), oracle.cost(runs), optimal, bound, tuple(reached), unreachable, over_budget, after)


def _generous(oracle: Oracle) -> Runs:
    """Ever more of the most promising runs, until all goals are proved or all runs are in."""
    ordered, size = oracle.one_by_one(oracle.most), 0
    while len(oracle.proved(runs := oracle.counted(ordered[:size]))) < len(oracle.goals) and size < len(ordered):
        size = max(2 * size, len(oracle.study.latents))
    return runs


def _improved(oracle: Oracle, runs: Runs, reachable: frozenset[Pair], budget: float | None) -> tuple[Runs, bool, float]:
    """The best runs that we can find, whether they are optimal, and a lower bound."""
    bound = _rank_bound(oracle, reachable)
    if bound < oracle.cost(runs):
        found = exact.optimum(oracle, reachable, runs, None)
        runs, bound = (runs if found.runs is None else oracle.trimmed(found.runs, reachable), max(bound, found.bound))
    cost = oracle.cost(runs)
    if budget is None or cost <= budget + 1e-9:
        return runs, bound >= cost - 1e-9, min(bound, cost)
    best = exact.optimum(oracle, reachable, runs, budget).runs
    runs = _cut_to(oracle, runs, budget) if best is None else best
    runs = oracle.trimmed(runs, oracle.proved(runs))
    return (runs, best is not None, _rank_bound(oracle, oracle.proved(runs)) if best is None else oracle.cost(runs))


def _rank_bound(oracle: Oracle, goals: frozenset[Pair]) -> float:
    """A dataset adds at most 1 to the rank of the density ratios. Unless these leave at most one direction
    free, they must pin every latent that is to be disentangled from anything (see `swirled_pairs`)."""
    study = oracle.study
    needed = min(sum(study.dims[latent] for latent in {latent for latent, _ in goals}), sum(study.dims.values()) - 1)
    missing = needed - Proof(study).rules.first_order.pinned()[1] + (needed > 0 and not study.datasets)
    return sum(sorted(oracle.candidates[number].cost for number in oracle.one_by_one(oracle.most))[: max(missing, 0)])


def _cut_to(oracle: Oracle, runs: Runs, budget: float) -> Runs:
    """Drops the runs that lose fewest goals for their cost, unless an affordable choice seen earlier is better."""
    while oracle.cost(runs) > budget + 1e-9:
        chosen, goals = oracle.one_by_one(runs), len(oracle.proved(runs))
        fewer = {
            n: oracle.counted([*chosen[:i], *chosen[i + 1 :]])
            for i, n in enumerate(chosen)
            if oracle.candidates[n].cost
        }
        losses = {n: (goals - len(oracle.proved(rest))) / oracle.candidates[n].cost for n, rest in fewer.items()}
        target = max(budget, (2 * oracle.cost(runs) + budget) / 3)
        for number in sorted(losses, key=losses.__getitem__):
            chosen.remove(number)
            if oracle.cost(runs := oracle.counted(chosen)) <= target:
                break
    oracle.proved(runs)
    affordable = (seen for seen in oracle.answers if oracle.cost(seen) <= budget + 1e-9)
    return max(affordable, key=lambda seen: (len(oracle.answers[seen]), -oracle.cost(seen)))


def _by_latent(pairs: Iterable[Pair]) -> dict[str, tuple[str, ...]]:
    grouped: dict[str, list[str]] = {}
    for latent, other in pairs:
        grouped.setdefault(latent, []).append(other)
    return {latent: tuple(others) for latent, others in grouped.items()}
