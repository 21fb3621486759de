"""First order: Prop. 3, Lemma 2 and Lemma 7, as a rank condition.

A contrast that cancels every factor with z in its scope does not vary with z, so neither does its
image in the learned model. By the chain rule, Σ_q (∂ contrast / ∂q̂) · J[q,z] = 0.
"""

from __future__ import annotations

from collections import Counter
from functools import cached_property

from latentmap.identification.bits import mask_of, members, union
from latentmap.identification.derivatives import Derivatives
from latentmap.identification.evidence import Block, Evidence, block_of
from latentmap.identification.forcing import forced, forced_one_by_one, restricted, solve_densely
from latentmap.identification.ranks import Row, connected, reduced, subtract
from latentmap.identification.state import State, Step

_SMALL_BLOCK = 20  # coordinates
_COMMON_FACTOR = 20  # contrasts that it is in
_LARGE_STUDY = 24  # unknowns; from here on, it pays to find once what most systems have in common


class FirstOrder:
    def __init__(self, evidence: Evidence, derivatives: Derivatives) -> None:
        self.evidence, self.derivatives = evidence, derivatives
        self._block_of = {factor: block for block in evidence.blocks for factor in block.factors}
        self._gradients: dict[tuple[Block, frozenset[int]], list[Row[int]]] = {}
        self._solved: dict[tuple[frozenset[int], int], int] = {}

    def apply(self, state: State, among: int) -> None:
        for z in members(among):
            unknowns = state.dependents[z]
            if unknowns != 1 << z and (zeros := self.forced(z, unknowns)):
                state.apply(Step("first order", zeros, 1 << z, (z,)))

    def forced(self, z: int, unknowns: int) -> int:
        """The q among `unknowns` whose J[q,z] must be zero, if it is zero for all other q."""
        cancelled = self.evidence.factors_on[z]
        if (cancelled, unknowns) not in self._solved:
            zeros = unknowns & ~self._in_doubt[z] if unknowns.bit_count() >= _LARGE_STUDY else 0
            zeros |= self._solve(self._blocks_on(unknowns & ~zeros), cancelled, unknowns & ~zeros)
            self._solved[cancelled, unknowns] = zeros
            self._solved[cancelled, unknowns & ~zeros] = 0
        return self._solved[cancelled, unknowns]

    def contrasts_over(self, factors: frozenset[int], cancelled: frozenset[int]) -> list[list[Row[int]]]:
        """Block by block, the parts in these factors of the contrasts that cancel `cancelled`."""
        blocks = dict.fromkeys(self._block_of[factor] for factor in factors if factor in self._block_of)
        return [
            [
                {factor: weight for factor, weight in contrast.items() if factor in factors}
                for contrast in block.cancelling(block.factors & cancelled)
                if not factors.isdisjoint(contrast)
            ]
            for block in blocks
        ]

    def rank(self) -> int:
        """Of the gradients of all density ratios."""
        rows = self._equations(self.evidence.blocks, frozenset(), self.evidence.everything)
        return solve_densely(rows)[1] if rows else 0

    def _blocks_on(self, coordinates: int) -> list[Block]:
        return list(dict.fromkeys(block for q in members(coordinates) for block in self.evidence.blocks_on[q]))

    def _solve(self, blocks: list[Block], cancelled: frozenset[int], unknowns: int) -> int:
        zeros = mask_of(forced(self._equations(blocks, cancelled, unknowns)))
        if self.derivatives.are_generic or zeros in (0, unknowns):
            return zeros
        loose = (self.evidence.factors_on[q] for q in members(unknowns & ~zeros))
        return self._solve([block for block in blocks if block.scope & zeros], cancelled.union(*loose), zeros)

    def _equations(self, blocks: list[Block], cancelled: frozenset[int], unknowns: int) -> list[Row[int]]:
        rows = []
        for block in blocks:
            if _is_small(block):
                gradients = self._block_gradients(block, block.factors & cancelled)
            else:
                gradients = list(map(self.gradient, self.evidence.involving(block, cancelled, unknowns)))
            rows += restricted(gradients, unknowns)
        return rows

    @cached_property
    def _in_doubt(self) -> list[int]:
        """For each z, the q that need solving for. The others are forced by blocks that do not involve z at all."""
        evidence = self.evidence
        rests_on, unknowns = [0] * evidence.size, evidence.everything
        small = [part for block in evidence.blocks for part in self._parts(block) if _is_small(part)]

        def solve(number: int, among: int) -> int:
            return self._solve([small[number]], frozenset(), among)

        for number, zeros in forced_one_by_one([block.scope for block in small], solve, unknowns):
            involved = small[number].scope | union(rests_on, small[number].scope)
            unknowns &= ~zeros
            for q in members(zeros):
                rests_on[q] = involved
        in_doubt = [unknowns] * evidence.size
        for q, involved in enumerate(rests_on):
            for z in members(involved):
                in_doubt[z] |= 1 << q
        return in_doubt

    def _parts(self, block: Block) -> list[Block]:
        """Without a plain dataset, the factors of the baseline join all contrasts in one block. This undoes that."""
        if _is_small(block):
            return [block]
        uses = Counter(factor for row in block.rows for factor in row)
        common = {factor for factor, count in uses.items() if count >= _COMMON_FACTOR}
        return [block_of(rows, self.evidence.scopes) for rows in connected(block.rows, ignoring=common)]

    def _block_gradients(self, block: Block, cancelled: frozenset[int]) -> list[Row[int]]:
        """Reducing a small block once makes every system that it enters sparser."""
        if (block, cancelled) not in self._gradients:
            rows = map(self.gradient, block.cancelling(cancelled))
            self._gradients[block, cancelled] = list(reduced(rows).values())
        return self._gradients[block, cancelled]

    def gradient(self, contrast: Row[int]) -> Row[int]:
        row: Row[int] = {}
        for factor, weight in contrast.items():
            subtract(row, -weight, self.derivatives.gradient(factor))
        return row


def _is_small(block: Block) -> bool:
    return block.scope.bit_count() < _SMALL_BLOCK
