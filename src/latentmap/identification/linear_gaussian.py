"""Linear-Gaussian models of a study, and the exact search for a second one with the same distributions.

In each dataset, A·v = mean + noise with A = I − weights, and the noise has the covariance
Ω = diag(variance) + loadings·loadingsᵀ. The map v ↦ v + t·(E·v + b) leads to another such model
exactly when its effect on all datasets' moments is also the effect of a change of parameters.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import combinations_with_replacement, product
from typing import NamedTuple

from latentmap.identification.ranks import PRIME, Generic, Row, solve_densely
from latentmap.study import Mechanism, Study


class Equation(NamedTuple):
    """One coordinate in one dataset. `confounders` are numbers of bidirected edges."""

    target: int
    mechanism: Mechanism
    causes: tuple[int, ...]
    confounders: tuple[int, ...]

    def parameter(self, kind: str, source: int | None = None) -> Hashable:
        return self.target, self.mechanism, kind, source


def owners(study: Study) -> list[str]:
    """The latent of each coordinate."""
    return [latent for latent, size in study.dims.items() for _ in range(size)]


def equations(study: Study, dataset: str) -> list[Equation]:
    """Causes first. Inside a vector, each coordinate may lean on the earlier ones."""
    latent_of, graph = owners(study), study.graph
    found = []
    for latent in graph.topological_order:
        mechanism = study.mechanism(dataset, latent)
        is_set = mechanism.kind == "hard"
        causes = [i for i, owner in enumerate(latent_of) if owner in graph.parents[latent] and not is_set]
        edges = tuple(number for number, edge in enumerate(graph.bidirected) if latent in edge and not is_set)
        own = [i for i, owner in enumerate(latent_of) if owner == latent]
        found += [Equation(i, mechanism, (*causes, *own[:place]), edges) for place, i in enumerate(own)]
    return found


def entangled_pairs(study: Study) -> set[tuple[str, str]]:
    """The (q, z) for which some solution has E[q,z] ≠ 0, at generic parameters."""
    generic, latent_of = Generic(), owners(study)
    rows = [row for name, *_ in study.regimes for row in _tangent_equations(equations(study, name), generic)]
    zeros = set(solve_densely(rows)[0]) if rows else set()
    return {
        (latent_of[q], latent_of[z])
        for q, z in product(range(len(latent_of)), repeat=2)
        if latent_of[q] != latent_of[z] and ("E", q, z) not in zeros
    }


def _tangent_equations(model: list[Equation], value: Generic) -> Iterator[Row[Hashable]]:
    """With m the mean and W = A⁻¹Ω:  δA·m + A(E·m + b) = δmean,  and  (δA + A·E)·W + its transpose = δΩ."""
    size = len(model)
    of = {equation.target: equation for equation in model}
    rows_of_a = {e.target: {e.target: 1} | {p: -value[e.parameter("weight", p)] for p in e.causes} for e in model}
    mean, cross = [0] * size, [[0] * size for _ in model]
    for e in model:
        i = e.target
        mean[i] = (value[e.parameter("mean")] - sum(rows_of_a[i][p] * mean[p] for p in e.causes)) % PRIME
        for j in range(size):
            shared = set(e.confounders).intersection(of[j].confounders)
            noise = sum(value[e.parameter("loading", u)] * value[of[j].parameter("loading", u)] for u in shared)
            noise += value[e.parameter("variance")] if i == j else 0
            cross[i][j] = (noise - sum(rows_of_a[i][p] * cross[p][j] for p in e.causes)) % PRIME

    def add_product(row: Row[Hashable], i: int, vector: list[int]) -> None:
        """row += (δA + A·E)[i] · vector"""
        terms: list[tuple[Hashable, int]] = [(of[i].parameter("weight", p), -vector[p]) for p in of[i].causes]
        terms += [(("E", q, z), a * x) for q, a in rows_of_a[i].items() for z, x in enumerate(vector) if x]
        for key, term in terms:
            row[key] = (row.get(key, 0) + term) % PRIME

    columns = [list(column) for column in zip(*cross, strict=True)]
    for i in range(size):
        row: Row[Hashable] = {("b", q): a % PRIME for q, a in rows_of_a[i].items()}
        row[of[i].parameter("mean")] = PRIME - 1
        add_product(row, i, mean)
        yield row
    for i, j in combinations_with_replacement(range(size), 2):
        row = {of[i].parameter("variance"): PRIME - 1} if i == j else {}
        for one, other in ((i, j), (j, i)):
            add_product(row, one, columns[other])
            for u in set(of[i].confounders).intersection(of[j].confounders):
                key = of[one].parameter("loading", u)
                row[key] = (row.get(key, 0) - value[of[other].parameter("loading", u)]) % PRIME
        yield row
