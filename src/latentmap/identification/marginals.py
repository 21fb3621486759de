"""Further functions that the true and the learned model share, once some sets of latents are closed.

Both models agree on a closed set S. So they share each contrast of the marginals on S, and the mean,
given S, of each contrast on a larger closed set. Every such function is a sum of *pieces*.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from latentmap.identification.bits import closure, members, union
from latentmap.identification.evidence import Evidence, against_plainest
from latentmap.identification.independence import Independence
from latentmap.identification.quadratics import Form, Quadratics, combined, conditional_means, substituted
from latentmap.identification.ranks import PRIME, Row
from latentmap.study import Mechanism


class Family(NamedTuple):
    """The contrasts of the marginals on `closed`; or with a `dataset`, their means in it given the set `given`."""

    closed: int
    given: int = 0
    dataset: str | None = None


class _Marginal(NamedTuple):
    """A factor of the latent projection: of the `mechanisms`, some are those of its `hidden` ancestors."""

    mechanisms: tuple[Mechanism, ...]
    hidden: int


class _Mean(NamedTuple):
    piece: int
    given: int
    dataset: str


class Marginals:
    """Pieces are numbered. `scopes` holds what each can depend on, in any model of the study."""

    def __init__(
        self, evidence: Evidence, independence: Independence, datasets: Sequence[str], unchanged: Sequence[str]
    ) -> None:
        self.evidence, self.independence = evidence, independence
        self.changes = {name: evidence.study.changes(name) for name in datasets}
        self.cuts = {name: evidence.mask(evidence.study.datasets[name].hard) for name in datasets}
        self.model = Quadratics(evidence, unchanged)
        self.scopes: list[int] = []
        self._pieces: list[_Marginal | _Mean] = []
        self._numbers: dict[_Marginal | _Mean, int] = {}
        self._families: dict[Family, list[Row[int]]] = {}
        self._splits: dict[tuple[int, int, tuple[Mechanism, ...]], list[int]] = {}
        self._forms: dict[int, Form] = {}
        self._means: dict[tuple[int, int, str], dict[int, Row[int]]] = {}
        self._ancestors: dict[int, int] = {}
        self._districts = list(self._components(evidence.everything, evidence.everything, 0))

    def contrasts(self, family: Family) -> list[Row[int]]:
        """Of the means, only those that differ from the contrast itself."""
        if family not in self._families:
            if family.dataset is None:
                self._families[family] = self._marginal_contrasts(family.closed)
            else:
                self._families[family] = [
                    {self._averaged(piece, family.given, family.dataset): weight for piece, weight in row.items()}
                    for row in self.contrasts(Family(family.closed))
                    if any(self.scopes[piece] & ~family.given for piece in row)
                ]
        return self._families[family]

    def datasets_to_average_in(self, given: int) -> list[str]:
        """The plainest dataset for each way in which hard interventions cut the graph around the other latents."""
        parents, near = self.evidence.parents, 0
        for district in self._districts:
            if (district | union(parents, district)) & ~given:
                near |= district
        first: dict[int, str] = {}
        for name in sorted(self.changes, key=lambda name: len(self.changes[name])):
            first.setdefault(self.cuts[name] & near, name)
        return list(first.values())

    def is_mean(self, piece: int) -> bool:
        return isinstance(self._pieces[piece], _Mean)

    def mechanisms(self, number: int) -> tuple[Mechanism, ...]:
        piece = self._pieces[number]
        return piece.mechanisms if isinstance(piece, _Marginal) else self.mechanisms(piece.piece)

    def is_confounded(self, piece: int) -> bool:
        uncut = self.evidence.mask(each.latent for each in self.mechanisms(piece) if each.kind != "hard")
        return bool(union(self.evidence.spouses, uncut) & uncut)

    def form(self, number: int) -> Form:
        """The piece in a random linear-Gaussian model."""
        if number not in self._forms:
            piece = self._pieces[number]
            if isinstance(piece, _Marginal):
                self._forms[number] = self.model.factor(*piece)
            else:
                self._forms[number] = substituted(self.form(piece.piece), self._means_for(piece))
        return self._forms[number]

    def _marginal_contrasts(self, kept: int) -> list[Row[int]]:
        evidence = self.evidence
        component_of = {
            i: part for part in self._components(evidence.everything, kept, 0) for i in evidence.names(part)
        }
        rows = []
        for name, changes in self.changes.items():
            row: Row[int] = {}
            for part in {component_of[latent] for latent in changes if latent in component_of}:
                row |= dict.fromkeys(self._split(part, kept, None), PRIME - 1)
                row |= dict.fromkeys(self._split(part, kept, name), 1)
            rows.append(row)
        return [row for row in against_plainest(rows) if row]

    def _split(self, part: int, kept: int, dataset: str | None) -> list[int]:
        """The pieces that a component of the uncut projection falls into in the dataset, or by default."""
        evidence = self.evidence
        changes, cut = ({}, 0) if dataset is None else (self.changes[dataset], self.cuts[dataset])
        key = (part, part & kept, tuple(change for latent, change in changes.items() if evidence.span[latent] & part))
        if key not in self._splits:
            self._splits[key] = [
                self._numbered(
                    _Marginal(tuple(changes.get(q) or Mechanism(q) for q in evidence.names(nodes)), nodes & ~kept),
                    (nodes | union(evidence.parents, nodes & ~cut)) & kept,
                )
                for nodes in self._components(part, kept, cut)
            ]
        return self._splits[key]

    def _components(self, among: int, kept: int, cut: int) -> Iterator[int]:
        """The c-components of the cut graph's projection on `kept`, each with its hidden ancestors."""
        evidence = self.evidence
        left = frontier = among & kept
        while frontier:
            frontier = union(evidence.parents, frontier & ~cut) & ~kept & ~left
            left |= frontier
        while left:
            found = frontier = left & -left
            while frontier:
                hidden_causes = union(evidence.parents, frontier & ~cut) & ~kept
                confounded = union(evidence.spouses, frontier & ~cut) | union(evidence.children, frontier & ~kept)
                frontier = (union(evidence.siblings, frontier) | hidden_causes | confounded & ~cut) & left & ~found
                found |= frontier
            left &= ~found
            yield found

    def _averaged(self, piece: int, given: int, dataset: str) -> int:
        scope = self.scopes[piece]
        if not scope & ~given:
            return piece
        for coordinate in members(scope & ~given):
            scope |= self.independence.blanket(coordinate, given, self.cuts[dataset])
        return self._numbered(_Mean(piece, given, dataset), scope & given)

    def _means_for(self, mean: _Mean) -> dict[int, Row[int]]:
        """The regression on the given set, among the ancestors alone: the other latents integrate out."""
        piece, given, dataset = mean
        if given not in self._ancestors:
            self._ancestors[given] = closure(given, self.evidence.parents)
        kept = self._ancestors[given] | closure(self.scopes[piece], self.evidence.parents)
        if (kept, given, dataset) not in self._means:
            parts = (district & kept for district in self._districts if district & kept)
            pieces = (number for part in parts for number in self._split(part, kept, dataset))
            joint = combined((1, self.form(number)) for number in pieces if self.scopes[number] & ~given)
            self._means[kept, given, dataset] = conditional_means(joint, kept & ~given)
        return self._means[kept, given, dataset]

    def _numbered(self, piece: _Marginal | _Mean, scope: int) -> int:
        if piece not in self._numbers:
            self._numbers[piece] = len(self._pieces)
            self._pieces.append(piece)
            self.scopes.append(scope)
        return self._numbers[piece]
