"""Second order: Prop. 4, Cor. 1 and Lemma 3 as a rank condition, and one step beyond them.

A contrast that cancels every factor with both i and j in its scope has no mixed derivative in
them. In the learned model, that is one linear equation in each ∂²q̂/∂i∂j, each square
J[q,i]·J[q,j], and each cross term J[k,i]·J[r,j] + J[r,i]·J[k,j].
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache, reduce
from operator import and_

from latentmap.identification.bits import mask_of, members, union
from latentmap.identification.derivatives import Derivatives, Term
from latentmap.identification.evidence import Block, Evidence
from latentmap.identification.forcing import forced
from latentmap.identification.ranks import Row, weighted_sum
from latentmap.identification.state import State, Step

_WIDE = 8  # coordinates; a factor's terms grow with the square of this


class SecondOrder:
    """With `paper_only`, cross terms prove nothing."""

    def __init__(self, evidence: Evidence, derivatives: Derivatives, paper_only: bool) -> None:
        self.evidence, self.derivatives, self.paper_only = evidence, derivatives, paper_only
        self._solved: dict[tuple[frozenset[int], int, int], frozenset[Term]] = {}
        self._rows: dict[tuple[Block, frozenset[int], int, int], list[Row[Term]]] = {}

    def apply(self, state: State, among: int) -> None:
        for i in members(among):
            if (learned := state.matching[i]) is None:
                continue
            for j in members(self.worth_trying(state, learned) & ~(1 << i)):
                for step in self.consequences(state, i, j, learned):
                    state.apply(step)
                if not state.dep[learned] >> i & 1:
                    return

    def could_fire(self, state: State, i: int, choices: list[int]) -> bool:
        """Whether matching i with any of `choices` would remove something."""
        others = 0
        for learned in choices:
            others |= self.worth_trying(state, learned)
        factors_on = self.evidence.factors_on
        unlike = {(factors_on[j], state.dependents[j]): j for j in members(others & ~(1 << i))}
        return any(
            any(self.consequences(state, i, j, learned))
            for j in unlike.values()
            if self.forced(i, j, state.dependents[i], state.dependents[j])
            for learned in choices
        )

    def worth_trying(self, state: State, learned: int) -> int:
        """The j that a rule could remove from `learned` or from a neighbour."""
        if not self.evidence.factors_on[learned]:
            return 0
        return state.dep[learned] | (0 if self.paper_only else union(state.dep, self.evidence.neighbours[learned]))

    def consequences(self, state: State, i: int, j: int, learned: int) -> Iterator[Step]:
        """The removals for the pair (i, j), supposing J[learned, i] ≠ 0."""
        on_i, on_j = state.dependents[i], state.dependents[j]
        partners = 0 if self.paper_only else self.evidence.neighbours[learned] & on_j
        if not partners and not on_j >> learned & 1:
            return
        zeros = self.forced(i, j, on_i, on_j)
        if (learned, learned) in zeros:
            on_j &= ~(1 << learned)
            yield Step("second order (a)", 1 << learned, 1 << j, (i, j))
        for r in members(partners) if zeros else ():
            if (min(learned, r), max(learned, r)) in zeros and not (on_i >> r & 1 and on_j >> learned & 1):
                yield Step("second order (b)", 1 << r, 1 << j, (i, j))

    def forced(self, i: int, j: int, on_i: int, on_j: int) -> frozenset[Term]:
        """`on_i` and `on_j` are the learned coordinates that may depend on i and on j."""
        evidence = self.evidence
        cancelled = evidence.factors_on[i] & evidence.factors_on[j]
        key = (cancelled, min(on_i, on_j), max(on_i, on_j))
        if key not in self._solved:
            rarer = min(on_i, on_j, key=int.bit_count)
            near = dict.fromkeys(block for q in members(rarer) for block in evidence.blocks_on[q])
            blocks = [block for block in near if block.scope & on_i and block.scope & on_j]
            if rarer.bit_count() >= _WIDE:
                cancelled |= self._swamped(blocks, cancelled, on_i, on_j)
            self._solved[key] = frozenset(term for term in self._solve(blocks, cancelled, on_i, on_j) if term[0] >= 0)
        return self._solved[key]

    def _solve(self, blocks: list[Block], cancelled: frozenset[int], on_i: int, on_j: int) -> set[Term]:
        rows: list[Row[Term]] = []
        for block in blocks:
            here_i, here_j = on_i & block.scope, on_j & block.scope
            rows += map(dict, self._equations(block, block.factors & cancelled, here_i, here_j))
        zeros = forced(rows)
        if self.derivatives.are_generic or not zeros:
            return zeros
        scopes, left = self.evidence.scopes, (factor for block in blocks for factor in block.factors - cancelled)
        loose = {factor for factor in left if not zeros.issuperset(_terms(scopes[factor], on_i, on_j))}
        return self._solve(blocks, cancelled | loose, on_i, on_j) if loose else zeros

    def _swamped(self, blocks: list[Block], cancelled: frozenset[int], on_i: int, on_j: int) -> frozenset[int]:
        """The wide factors, if more terms lie in all of them and in no other factor than there are wide factors.

        Those terms can then make up for any value of these factors, so cancelling them forces the same unknowns.
        """
        scopes = self.evidence.scopes
        if all((block.scope & on_i).bit_count() < _WIDE for block in blocks):
            return frozenset()
        left = {factor for block in blocks for row in block.cancelling(block.factors & cancelled) for factor in row}
        wide = frozenset(factor for factor in left if (scopes[factor] & on_i).bit_count() >= _WIDE)
        common = reduce(and_, (scopes[factor] for factor in wide), self.evidence.everything)
        only_there = common & ~union(scopes, mask_of(left - wide))
        ordered_pairs = (only_there & on_i).bit_count() * (common & on_j).bit_count()
        return wide if ordered_pairs > 2 * len(wide) else frozenset()

    def _equations(self, block: Block, cancelled: frozenset[int], on_i: int, on_j: int) -> list[Row[Term]]:
        key = (block, cancelled, min(on_i, on_j), max(on_i, on_j))
        if key not in self._rows:
            contrasts = self.evidence.involving(block, cancelled, min(on_i, on_j, key=int.bit_count))
            parts = {
                factor: self.derivatives.coefficients(factor, _terms(self.evidence.scopes[factor], on_i, on_j))
                for factor in set().union(*contrasts)
            }
            self._rows[key] = [weighted_sum(contrast, parts) for contrast in contrasts]
        return self._rows[key]


@lru_cache(maxsize=256)
def _terms(scope: int, on_i: int, on_j: int) -> list[Term]:
    right = members(scope & on_j)
    products = {(min(k, r), max(k, r)) for k in members(scope & on_i) for r in right}
    return [*products, *((-1, q) for q in members(scope & on_i & on_j))]
