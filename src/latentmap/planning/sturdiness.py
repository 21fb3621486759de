"""Among the plans of one cost, the one with the fewest fragile proofs."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from latentmap.identification.fragility import caveats_of
from latentmap.identification.proof import Pair, Proof
from latentmap.planning import exact
from latentmap.planning.oracle import Oracle, Runs


class _Sturdy(NamedTuple):
    """The goal that a pair has a proof which is not fragile. More runs never lose this either."""

    pair: Pair


class _SturdyOracle(Oracle):
    effort = 12  # the rules run in each special case too, and a sturdier plan is worth less time than a cheaper one

    def met(self, proof: Proof) -> Iterable[Hashable]:
        proved = proof.proved(self.pairs)
        fragile = caveats_of(proof)
        return [*proved, *(_Sturdy(pair) for pair in proved if pair not in fragile)]


def sturdiest(oracle: Oracle, runs: Runs) -> Runs:
    """A choice that costs no more than `runs`, and proves the same pairs."""
    cost, required = oracle.cost(runs), oracle.proved(runs)
    if not any(candidate.at_most and candidate.cost <= cost for candidate in oracle.candidates):
        return runs
    pairs = [pair for pair in oracle.pairs if pair in required]
    judge = _SturdyOracle(oracle.study, oracle.candidates, pairs, oracle.rules, oracle.tick)
    goals = [*pairs, *map(_Sturdy, pairs)]
    if len(judge.proved(runs)) == len(goals):
        return runs
    best = exact.optimum(judge, goals, runs, cost, required).runs or _after_exchanges(judge, runs, required)
    return judge.trimmed(best, judge.proved(best)) if len(judge.proved(best)) > len(judge.proved(runs)) else runs


def _after_exchanges(judge: Oracle, runs: Runs, required: frozenset[Hashable]) -> Runs:
    """Where the exact search ran out of work: exchanges one run at a time for another on the same latents."""
    targets = [{change.latent for change in candidate.interventions} for candidate in judge.candidates]
    chosen, stop_at = judge.one_by_one(runs), judge.work + exact.WORK
    for place, old in enumerate(list(chosen)):
        for new, candidate in enumerate(judge.candidates):
            is_alike = targets[new] == targets[old] and candidate.cost <= judge.candidates[old].cost
            if is_alike and chosen.count(new) < judge.most[new] and judge.work < stop_at:
                met = judge.proved(judge.counted([*chosen[:place], new, *chosen[place + 1 :]]))
                if required <= met and len(met) > len(judge.proved(judge.counted(chosen))):
                    chosen[place] = new
    return judge.counted(chosen)
