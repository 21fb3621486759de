"""A study as the rules see it: numbered coordinates, factors, and the contrasts between datasets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import or_

from latentmap.identification.bits import mask_of, members
from latentmap.identification.ranks import PRIME, Row, cancelling, connected, reduced, subtract
from latentmap.study import Study
from latentmap.study.factors import Factor, departures

# Once a vector has more coordinates than there are changing factors around it, further ones
# alter no rank. Those beyond this many are left out.
_COORDINATES_KEPT = 12


@dataclass(eq=False)
class Block:
    """Contrasts that have no factor in common with any others, as combinations of log factors."""

    rows: list[Row[int]]
    factors: frozenset[int]
    scope: int
    _combined: dict[frozenset[int], list[Row[int]]] = field(default_factory=dict)

    def cancelling(self, factors: frozenset[int]) -> list[Row[int]]:
        return [row for row in self.rows if factors.isdisjoint(row)] + self._combinations(factors)

    def involving(self, wanted: frozenset[int], cancelled: frozenset[int]) -> list[Row[int]]:
        """Of the contrasts that cancel some factors, those that have any of the `wanted` ones."""
        untouched = [row for row in self._rows_with(wanted - cancelled) if cancelled.isdisjoint(row)]
        return untouched + [row for row in self._combinations(cancelled) if not wanted.isdisjoint(row)]

    def _combinations(self, cancelled: frozenset[int]) -> list[Row[int]]:
        if cancelled not in self._combined:
            self._combined[cancelled] = cancelling(self._rows_with(cancelled), cancelled)
        return self._combined[cancelled]

    def _rows_with(self, factors: frozenset[int]) -> list[Row[int]]:
        return [self.rows[number] for number in sorted({n for factor in factors for n in self._holders[factor]})]

    @cached_property
    def _holders(self) -> dict[int, list[int]]:
        holders: dict[int, list[int]] = {factor: [] for factor in self.factors}
        for number, row in enumerate(self.rows):
            for factor in row:
                holders[factor].append(number)
        return holders


class Evidence:
    """Sets of coordinates are bit masks. Factors that no contrast can leave play no part.

    Attributes:
        span: The coordinates of each latent.
        latent: The latent of each coordinate.
        scopes: The coordinates in each factor's scope.
        net_uses: The number of regimes that have each factor; for a default one, minus those that lack it.
        factors_on: For each coordinate, the changing factors with it in their scope.
        neighbours: For each coordinate, the others in those scopes.
        cuts: Each distinct set of hard targets, with one dataset that has it.
    """

    def __init__(self, study: Study, like: Evidence | None = None) -> None:
        """With `like`, of the same study with more datasets, coordinates are numbered as they are there."""
        self.study = study
        self.factors, self.net_uses, contrasts = _contrasts(study)
        basis = list(reduced(contrasts).values())
        changing = {number for row in basis for number in row}
        around = Counter(latent for number in changing for latent in self.factors[number].scope)

        self.latent: list[str] = []
        self.span: dict[str, int] = {}
        for name, size in study.dims.items():
            kept = min(size, max(_COORDINATES_KEPT, around[name] + 1))
            kept = like.span[name].bit_count() if like else kept
            self.span[name] = ((1 << kept) - 1) << len(self.latent)
            self.latent += [name] * kept
        self.size = len(self.latent)
        self.everything = (1 << self.size) - 1
        self.shortened = self.mask(name for name, span in self.span.items() if span.bit_count() < study.dims[name])

        self.scopes = [self.mask(factor.scope) for factor in self.factors]
        self.scope_members = [members(scope) for scope in self.scopes]
        self.blocks = blocks_of(basis, self.scopes)
        self.blocks_on: list[list[Block]] = [[] for _ in self.latent]
        for block in self.blocks:
            for coordinate in members(block.scope):
                self.blocks_on[coordinate].append(block)
        factors_on: list[list[int]] = [[] for _ in self.latent]
        self.neighbours = [0] * self.size
        for number in changing:
            for coordinate in self.scope_members[number]:
                factors_on[coordinate].append(number)
                self.neighbours[coordinate] |= self.scopes[number] & ~(1 << coordinate)
        self.factors_on = list(map(frozenset, factors_on))

        graph = study.graph
        self.parents = [self.mask(graph.parents[name]) for name in self.latent]
        self.children = [self.mask(graph.children[name]) for name in self.latent]
        self.spouses = [self.mask(graph.spouses[name]) for name in self.latent]
        self.siblings = [self.span[name] for name in self.latent]
        self.cuts = {self.mask(dataset.hard): name for name, dataset in reversed(list(study.datasets.items()))}

    def mask(self, latents: Iterable[str]) -> int:
        mask = 0
        for name in latents:
            mask |= self.span[name]
        return mask

    def names(self, mask: int) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.latent[coordinate] for coordinate in members(mask)))

    def involving(self, block: Block, cancelled: frozenset[int], coordinates: int) -> list[Row[int]]:
        """Of the block's contrasts that cancel these factors, those that involve any of the coordinates."""
        near = frozenset().union(*(self.factors_on[q] for q in members(coordinates & block.scope)))
        return block.involving(block.factors & near, block.factors & cancelled)

    @cached_property
    def scalars(self) -> int:
        return mask_of(coordinate for coordinate, span in enumerate(self.siblings) if span.bit_count() == 1)


def blocks_of(basis: list[Row[int]], scopes: Sequence[int]) -> list[Block]:
    """The contrasts in blocks, given the scope of each factor."""
    return [block_of(rows, scopes) for rows in connected(basis)]


def block_of(rows: list[Row[int]], scopes: Sequence[int]) -> Block:
    numbers = frozenset(number for row in rows for number in row)
    return Block(rows, numbers, reduce(or_, (scopes[number] for number in numbers)))


def against_plainest(rows: list[Row[int]]) -> list[Row[int]]:
    """Each regime's row minus the shortest. These span all contrasts, whichever baseline is taken. Uses up the rows."""
    rows.sort(key=len)
    for row in rows[1:]:
        subtract(row, 1, rows[0])
    return rows[1:]


def _contrasts(study: Study) -> tuple[list[Factor], list[int], list[Row[int]]]:
    """The factors in which regimes depart from the default, their net uses, and the contrasts."""
    numbers: dict[Factor, int] = {}
    uses: Counter[int] = Counter()
    rows = []
    for name, *_ in study.regimes:
        signs = departures(study.graph, study.changes(name))
        numbered = {numbers.setdefault(factor, len(numbers)): sign for factor, sign in signs.items()}
        uses.update(numbered)
        rows.append({number: sign % PRIME for number, sign in numbered.items()})
    return list(numbers), [uses[number] for number in numbers.values()], against_plainest(rows)
