"""The optimum, by implicit hitting sets (Moreno-Centeno and Karp 2013).

A choice that fails a goal is grown until nothing more can be added without proving it. Every plan
for that goal must then exceed it somewhere. An integer program finds the best choice that meets
all such conditions so far, and when the engine confirms that choice, it is optimal.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import coo_array

from latentmap.planning.oracle import COST_TOLERANCE, Oracle, Runs

WORK = 500_000  # the allowance of one search, in the units of `Oracle.work`
_GROWTH = 3  # runs of one candidate; more would make each condition a little stronger, and much dearer
_ROUNDS = 600  # integer programs solved
_BRANCHES = 20_000  # tried in each of them


class Outcome(NamedTuple):
    """The optimum if it was found in time; and without a budget, a cost that no plan can beat."""

    runs: Runs | None
    bound: float


def optimum(
    oracle: Oracle, goals: Sequence[Hashable], known: Runs, budget: float | None, required: Collection[Hashable] = ()
) -> Outcome:
    """The cheapest choice for all goals, of which `known` is one; or with a budget, for as many as possible,
    with the `required` ones among them."""
    stop_at = oracle.work + WORK
    failing: list[Runs] = []
    bound = 0.0
    for _ in range(_ROUNDS):
        solution = _best_allowed(oracle, goals, failing, budget, required)
        if solution is None:
            break
        runs, claimed = solution
        bound = oracle.cost(runs)
        if budget is None and bound >= oracle.cost(known) - COST_TOLERANCE:
            return Outcome(known, bound)
        missed = [goal for goal in claimed if goal not in oracle.proved(runs)]
        if not missed:
            return Outcome(runs, bound)
        while missed:
            if oracle.work > stop_at:
                return Outcome(None, bound)
            failing.append(_grown(oracle, runs, missed[0], stop_at))
            missed = [goal for goal in missed if goal in oracle.proved(failing[-1])]
    return Outcome(None, bound)


def _grown(oracle: Oracle, runs: Runs, goal: Hashable, stop_at: int) -> Runs:
    """Adds whole groups of candidates while the goal still fails, halving those that would prove it."""
    grown = list(runs)
    ceiling = [min(most, times + _GROWTH) for most, times in zip(oracle.most, runs, strict=True)]
    waiting = [[number for number, most in enumerate(ceiling) if runs[number] < most]]
    decisive = []
    while waiting and oracle.work <= stop_at:
        group = waiting.pop()
        trial = tuple(most if number in group else grown[number] for number, most in enumerate(ceiling))
        if goal not in oracle.proved(trial):
            grown = list(trial)
        elif len(group) > 1:
            waiting += [group[: len(group) // 2], group[len(group) // 2 :]]
        else:
            decisive += group
    for number in decisive:
        while oracle.work <= stop_at and grown[number] < ceiling[number]:
            if goal in oracle.proved((*grown[:number], grown[number] + 1, *grown[number + 1 :])):
                break
            grown[number] += 1
    return tuple(grown)


def _best_allowed(
    oracle: Oracle, goals: Sequence[Hashable], failing: list[Runs], budget: float | None, required: Collection[Hashable]
) -> tuple[Runs, list[Hashable]] | None:
    """One 0/1 unknown for "candidate c is run more than k times", and one for each goal that is claimed."""
    starts = np.cumsum([0, *oracle.most]).tolist()
    costs = np.repeat([float(candidate.cost) for candidate in oracle.candidates], oracle.most)
    rows: list[dict[int, float]] = [{k: 1, k + 1: -1} for a, b in pairwise(starts) for k in range(a, b - 1)]
    for runs in failing:
        beyond = {
            start + times: 1.0 for start, times, most in zip(starts, runs, oracle.most, strict=False) if times < most
        }
        unproved = [number for number, goal in enumerate(goals) if goal not in oracle.proved(runs)]
        rows += [beyond | {len(costs) + number: -1} for number in (unproved[:1] if budget is None else unproved)]
    entries = [(value, number, column) for number, row in enumerate(rows) for column, value in row.items()]
    values, *places = np.reshape(entries, (-1, 3)).T
    matrix = coo_array((values, np.array(places, dtype=int)), shape=(len(rows) + 1, len(costs) + len(goals)))
    price = np.concatenate([costs, np.zeros(len(goals))])
    is_goal = np.arange(len(price)) >= len(costs)
    is_required = [False] * len(costs) + [budget is None or goal in required for goal in goals]
    solved = milp(
        price if budget is None else np.where(is_goal, -(2 * budget + 1), price),
        constraints=[
            LinearConstraint(matrix, lb=0),
            LinearConstraint(price, ub=np.inf if budget is None else budget + COST_TOLERANCE),
        ],
        integrality=np.ones(len(price)),
        bounds=(np.array(is_required, dtype=float), 1),
        options={"mip_rel_gap": 0, "node_limit": _BRANCHES},
    )
    if not solved.success:
        return None
    chosen = solved.x > 0.5
    runs = tuple(int(chosen[a:b].sum()) for a, b in pairwise(starts))
    return runs, [goal for goal, is_claimed in zip(goals, chosen[len(costs) :], strict=True) if is_claimed]
