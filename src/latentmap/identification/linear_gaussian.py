"""The exact search for a second linear-Gaussian model with the same distributions.

The map v ↦ v + t·(E·v + b) leads to another such model exactly when its effect on all datasets'
moments is also the effect of a change of parameters.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from itertools import combinations_with_replacement, permutations

from latentmap.identification.equations import Equation, Equations, owners
from latentmap.identification.forcing import solve_densely
from latentmap.identification.ranks import PRIME, Generic, Row, cancelling
from latentmap.study import Study

_FIRST_BATCH = 32  # datasets; each later batch doubles the number, and the search ends once no pair is left


def sheared_pairs(study: Study) -> set[tuple[str, str]]:
    """The (q, z) for which q + a·z can stand in for q, whatever the mechanisms are.

    That needs z to be a parent of q in every dataset, and of each child that has to take a·z off again.
    """
    graph = study.graph
    times_set = Counter(latent for dataset in study.datasets.values() for latent in dataset.hard)
    return {
        (q, z)
        for z, q in graph.directed
        if not times_set[q]
        and all(z in graph.parents[child] or times_set[child] == len(study.datasets) for child in graph.children[q])
    }


def entangled_pairs(study: Study, among: Iterable[tuple[str, str]] | None = None) -> set[tuple[str, str]]:
    """The (q, z), of those `among`, for which some solution has E[q,z] ≠ 0 at generic parameters."""
    asked = set(permutations(study.latents, 2) if among is None else among)
    certain = asked & sheared_pairs(study)
    left, latent_of, tangent = asked - certain, owners(study), _Tangent(study)
    size, rows, used = len(latent_of), list[Row[int]](), 0
    while left and used < len(tangent.models):
        batch = tangent.models[used : max(2 * used, _FIRST_BATCH)]
        rows += [row for model in batch for row in tangent.rows(model)]
        used += len(batch)
        solution = solve_densely(rows)[0] if rows else {}
        free = (entry for entry in range(size**2) if solution.get(entry) != 0)
        left &= {(latent_of[entry // size], latent_of[entry % size]) for entry in free}
    return certain | left


class _Tangent:
    """Unknowns are numbered: first E row by row, then b, then the changes of the parameters."""

    def __init__(self, study: Study) -> None:
        equations = Equations(study)
        self.models = [equations.in_dataset(name) for name, *_ in study.regimes]
        self.size = sum(study.dims.values())
        self._value = Generic()
        self._numbers: dict[Hashable, int] = {}
        self._uses = Counter(equation for model in self.models for equation in model)
        self._noises: dict[tuple[Equation, tuple[int, ...]], int] = {}
        self._pairs_done: set[tuple[int, int]] = set()

    def rows(self, model: list[Equation]) -> list[Row[int]]:
        """One dataset's equations that no earlier one gave, without the parameters that no other dataset has."""
        own = [
            self._unknown(e, kind, source)
            for e in model
            if self._uses[e] == 1
            for kind, sources in (
                ("mean", [None]),
                ("variance", [None]),
                ("loading", e.confounders),
                ("weight", e.causes),
            )
            for source in sources
        ]
        return cancelling(({key: x for key, x in row.items() if x} for row in self._equations(model)), own)

    def _unknown(self, equation: Equation, kind: str, source: int | None = None) -> int:
        return self._numbers.setdefault(equation.parameter(kind, source), self.size**2 + self.size + len(self._numbers))

    def _equations(self, model: list[Equation]) -> Iterator[Row[int]]:
        """With m the mean and W = A⁻¹Ω:  δA·m + A(E·m + b) = δmean,  and  (δA + A·E)·W + its transpose = δΩ."""
        size, value, of = self.size, self._value, {equation.target: equation for equation in model}
        rows_of_a = {e.target: {e.target: 1} | {p: -value[e.parameter("weight", p)] for p in e.causes} for e in model}
        weights = {e.target: [(self._unknown(e, "weight", p), p) for p in e.causes] for e in model}
        mean, columns = [0] * size, [[0] * size for _ in model]
        for e in model:
            i = e.target
            mean[i] = (value[e.parameter("mean")] - sum(rows_of_a[i][p] * mean[p] for p in e.causes)) % PRIME
            for j, column in enumerate(columns):
                noise = e.noise_covariance(of[j], value) if i == j or e.confounders else 0
                column[i] = (noise - sum(rows_of_a[i][p] * column[p] for p in e.causes)) % PRIME

        def add_product(row: Row[int], i: int, vector: list[int]) -> None:
            """row += (δA + A·E)[i] · vector"""
            terms = [(key, -vector[p]) for key, p in weights[i]]
            terms += [(q * size + z, a * x) for z, x in enumerate(vector) if x for q, a in rows_of_a[i].items()]
            for key, term in terms:
                row[key] = (row.get(key, 0) + term) % PRIME

        for i in range(size):
            row = {size**2 + q: a % PRIME for q, a in rows_of_a[i].items()} | {self._unknown(of[i], "mean"): PRIME - 1}
            add_product(row, i, mean)
            yield row
        # An equation for a covariance is settled by the two mechanisms, and by how their noises spread downstream.
        noises = [self._noises.setdefault((of[i], tuple(columns[i])), len(self._noises)) for i in range(size)]
        for i, j in combinations_with_replacement(range(size), 2):
            if (noises[i], noises[j]) in self._pairs_done:
                continue
            self._pairs_done.add((noises[i], noises[j]))
            row = {self._unknown(of[i], "variance"): PRIME - 1} if i == j else {}
            for one, other in ((i, j), (j, i)):
                add_product(row, one, columns[other])
                for u in set(of[i].confounders).intersection(of[j].confounders):
                    key = self._unknown(of[one], "loading", u)
                    row[key] = (row.get(key, 0) - value[of[other].parameter("loading", u)]) % PRIME
            yield row
