"""`plan`: from goals to experiments."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from latentmap.display import Printable
from latentmap.errors import LatentmapError
from latentmap.files import PathLike
from latentmap.identification import notices
from latentmap.identification.fragility import caveats_of, proof_through_cases
from latentmap.identification.proof import Pair, Proof
from latentmap.identification.special_cases import Caveat
from latentmap.planning import exact
from latentmap.planning.candidates import Experiment, available, experiments, extended
from latentmap.planning.edges import edge_advice
from latentmap.planning.oracle import COST_TOLERANCE, Oracle, Runs
from latentmap.planning.sturdiness import sturdiest
from latentmap.progress import progress_bar
from latentmap.study import Goals, Study
from latentmap.study.study import as_study


@dataclass(frozen=True, repr=False)
class Plan(Printable):
    """Goals are pairs (latent, other).

    Attributes:
        experiments: The further datasets.
        cost: That of all experiments together.
        optimal: Whether no cheaper plan reaches as many goals. If not, nothing can be dropped from this one.
        lower_bound: No plan for the `reached` goals costs less.
        reached: The goals that are proved once the experiments are run.
        unreachable: The goals that all candidates together would not prove.
        over_budget: Those that more money would.
        study: The study with the experiments added.
        fragile: The reached goals whose proofs are fragile, each with what it `needs` and where it `fails`.
        advice: For a draft, which datasets would test its graph. The plan takes that graph as right.
    """

    experiments: tuple[Experiment, ...]
    cost: float
    optimal: bool
    lower_bound: float
    reached: tuple[Pair, ...]
    unreachable: tuple[Pair, ...]
    over_budget: tuple[Pair, ...]
    study: Study
    fragile: Mapping[Pair, Caveat] = field(default_factory=dict)
    advice: str | None = None

    @property
    def goals_met(self) -> bool:
        """Whether the plan reaches every goal."""
        return not self.unreachable and not self.over_budget

    def to_json(self) -> dict[str, Any]:
        """What `latentmap plan --json` prints."""
        pairs = ("reached", "unreachable", "over_budget", "fragile")
        return {
            "cost": self.cost,
            "optimal": self.optimal,
            "lower_bound": self.lower_bound,
            "experiments": [experiment.to_json() for experiment in self.experiments],
            "drafted": self.study.drafted,
            "advice": self.advice,
            "warnings": [*notices.on_a_draft(self.study), *notices.on_fragile_proofs(self.fragile)],
        } | {key: [list(pair) for pair in getattr(self, key)] for key in pairs}


def plan(
    study: Study | PathLike,
    goals: Goals | None = None,
    *,
    budget: float | None = None,
    cannot_intervene: Iterable[str] = (),
    rules: str = "all",
    progress: bool = False,
) -> Plan:
    """The cheapest further datasets that make the goals provable. At equal cost, fewer fragile proofs win.

    Args:
        study: The study, or the path of its file. It may have no datasets yet.
        goals: By default the study's, and without those, every pair.
        budget: Reach as many goals as possible for at most this cost.
        cannot_intervene: Latents to leave alone, besides those that the study names.
        rules: "all", or "paper" for Props. 3 to 5 of Li, Pan and Bareinboim alone.
        progress: Whether to show a progress bar on standard error.

    >>> from latentmap.study.examples import example
    >>> [e.dataset.name for e in plan(example("epilepsy-no-trial"), {"V2": ["V3"]}).experiments]
    ['hard_V2']
    """
    study = as_study(study)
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
        activity = "looking for sturdier proofs"
        runs = sturdiest(oracle, runs)

    planned = experiments(study, candidates, runs)
    left = study.candidates and tuple(
        c if c.at_most is None else replace(c, at_most=c.at_most - times)
        for c, times in zip(study.candidates, runs, strict=True)
    )
    after = replace(extended(study, planned), candidates=left, goals=_by_latent(wanted) if goals else study.goals)
    # The last word is the engine's, on the study as it will be written and read again.
    proof = proof_through_cases(Study.from_dict(after.to_dict()), rules)
    reached = dict.fromkeys(proof.proved(wanted))
    missed = [pair for pair in wanted if pair not in reached]
    unreachable, over_budget = (tuple(p for p in missed if (p in reachable) == flag) for flag in (False, True))
    cost, fragile = oracle.cost(runs), {pair: why for pair, why in caveats_of(proof).items() if pair in reached}
    advice = edge_advice(after, protected)
    return Plan(tuple(planned), cost, optimal, bound, tuple(reached), unreachable, over_budget, after, fragile, advice)


def _generous(oracle: Oracle) -> Runs:
    """Ever more of the most promising runs, until all goals are proved or all runs are in."""
    ordered, size = oracle.one_by_one(oracle.most), 0
    while len(oracle.proved(runs := oracle.counted(ordered[:size]))) < len(oracle.pairs) and size < len(ordered):
        size = max(2 * size, len(oracle.study.latents))
    return runs


def _improved(
    oracle: Oracle, runs: Runs, reachable: frozenset[Hashable], budget: float | None
) -> tuple[Runs, bool, float]:
    """The best runs that we can find, whether they are optimal, and a lower bound."""
    bound, goals = _rank_bound(oracle, reachable), [pair for pair in oracle.pairs if pair in reachable]
    if bound < oracle.cost(runs):
        found = exact.optimum(oracle, goals, runs, None)
        runs, bound = (runs if found.runs is None else oracle.trimmed(found.runs, reachable), max(bound, found.bound))
    cost = oracle.cost(runs)
    if budget is None or cost <= budget + COST_TOLERANCE:
        return runs, bound >= cost - COST_TOLERANCE, min(bound, cost)
    best = exact.optimum(oracle, goals, runs, budget).runs
    runs = _cut_to(oracle, runs, budget) if best is None else best
    runs = oracle.trimmed(runs, oracle.proved(runs))
    return (runs, best is not None, _rank_bound(oracle, oracle.proved(runs)) if best is None else oracle.cost(runs))


def _rank_bound(oracle: Oracle, goals: frozenset[Hashable]) -> float:
    """A dataset adds at most 1 to the rank of the density ratios. Unless these leave at most one direction
    free, they must pin every latent that is to be disentangled from anything, or a swirl would mix it."""
    study = oracle.study
    if study.assume.mixing:  # a swirl is not linear
        return 0
    learned = {pair[0] for pair in oracle.pairs if pair in goals}
    needed = min(sum(study.dims[latent] for latent in learned), sum(study.dims.values()) - 1)
    missing = needed - Proof(study).rules.first_order.rank()
    if needed and not study.datasets:  # the first dataset has no other to be compared with
        missing += 1
    return sum(sorted(oracle.candidates[number].cost for number in oracle.one_by_one(oracle.most))[: max(missing, 0)])


def _cut_to(oracle: Oracle, runs: Runs, budget: float) -> Runs:
    """Drops the runs that lose fewest goals for their cost, unless an affordable choice seen earlier is better."""
    while oracle.cost(runs) > budget + COST_TOLERANCE:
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
    affordable = (seen for seen in oracle.answers if oracle.cost(seen) <= budget + COST_TOLERANCE)
    return max(affordable, key=lambda seen: (len(oracle.answers[seen]), -oracle.cost(seen)))


def _by_latent(pairs: Iterable[Pair]) -> dict[str, tuple[str, ...]]:
    grouped: dict[str, list[str]] = {}
    for latent, other in pairs:
        grouped.setdefault(latent, []).append(other)
    return {latent: tuple(others) for latent, others in grouped.items()}
