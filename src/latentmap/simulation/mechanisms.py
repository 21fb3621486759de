"""A random structural causal model that obeys a study (section 5.1.1 of the paper)."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from latentmap.graph import Graph
from latentmap.stats.matrices import Array
from latentmap.study import Mechanism, Study

MECHANISMS = ("linear", "nonlinear")
NOISES = ("gaussian", "non-gaussian")
Range = tuple[float, float]


class _Sizes(NamedTuple):
    """The ranges of a parent's weight, and of a changed mechanism's mean and variance."""

    weight: Range
    mean: Range
    variance: Range


# "strong" is the paper's. Along a long chain its weights multiply until a latent's own noise is lost.
EFFECTS = {"strong": _Sizes((0.5, 3), (1, 3), (2, 10)), "mild": _Sizes((0.3, 0.8), (1, 2.5), (0.5, 1.5))}


def signed_uniform(random: np.random.Generator, low: float, high: float, shape: tuple[int, ...]) -> Array:
    return np.asarray(random.uniform(low, high, shape) * random.choice([-1, 1], shape))


@dataclass(frozen=True)
class _Equation:
    """value = parents · weights + bend · tanh(parents · inner) + mean + scale · noise + confounders."""

    weights: Array
    inner: Array
    bend: Array
    mean: Array
    scale: Array
    skew: Array
    tail: Array

    def __call__(self, parents: Array, noise: Array) -> Array:
        shaped = np.sinh(self.tail * np.arcsinh(noise) + self.skew)  # Jones and Pewsey 2009
        bent = np.einsum("nph,phd->nd", np.tanh(parents[:, :, None] * self.inner[0] + self.inner[1]), self.bend)
        return np.asarray(parents @ self.weights + bent + self.mean + self.scale * shaped)


class CausalModel:
    """Draws each of a study's mechanisms once. Latents and noises are (rows, dimensions) arrays."""

    def __init__(self, study: Study, random: np.random.Generator, mechanisms: str, noise: str, effects: str) -> None:
        self.study, self._sizes = study, EFFECTS[effects]
        self.cliques = sorted(_maximal_cliques(study.graph))
        usual = [Mechanism(latent) for latent in study.latents]
        changed = [change for name in study.datasets for change in study.changes(name).values()]
        self._equations = {
            mechanism: self._draw(mechanism, random, mechanisms == "nonlinear", noise == "non-gaussian")
            for mechanism in dict.fromkeys([*usual, *changed])
        }

    def draw_noise(self, rows: int, random: np.random.Generator) -> dict[str | tuple[str, ...], Array]:
        """A standard normal for each latent, and for each maximal clique of confounded ones."""
        dims = self.study.dims
        sizes: dict[str | tuple[str, ...], int] = {latent: dims[latent] for latent in self.study.latents}
        sizes |= {clique: max(dims[latent] for latent in clique) for clique in self.cliques}
        return {source: random.standard_normal((rows, size)) for source, size in sizes.items()}

    def solve(
        self, dataset: str, noise: Mapping[str | tuple[str, ...], Array], fixed: Mapping[str, Array] | None = None
    ) -> dict[str, Array]:
        """The latents for this noise. With `fixed`, their counterfactuals."""
        values = dict(fixed or {})
        for latent in self.study.graph.topological_order:
            if latent in values:
                continue
            mechanism = self.study.mechanism(dataset, latent)
            parents = [values[parent] for parent in self._parents(mechanism)]
            inputs = np.hstack([np.empty((len(noise[latent]), 0)), *parents])
            values[latent] = self._equations[mechanism](inputs, noise[latent])
            for clique in self.cliques:
                if latent in clique and mechanism.kind != "hard":
                    values[latent] += noise[clique][:, : self.study.dims[latent]]
        return {latent: values[latent] for latent in self.study.latents}

    def _parents(self, mechanism: Mechanism) -> tuple[str, ...]:
        return () if mechanism.kind == "hard" else self.study.graph.parents[mechanism.latent]

    def _draw(self, mechanism: Mechanism, random: np.random.Generator, nonlinear: bool, skewed: bool) -> _Equation:
        size = self.study.dims[mechanism.latent]
        inputs = sum(self.study.dims[parent] for parent in self._parents(mechanism))
        changed, bends = mechanism.kind != "default", 2 if nonlinear else 0
        return _Equation(
            weights=signed_uniform(random, *self._sizes.weight, (inputs, size)) / (3 if nonlinear else 1),
            inner=np.stack([signed_uniform(random, 0.4, 1, (inputs, bends)), random.uniform(-1, 1, (inputs, bends))]),
            bend=signed_uniform(random, *self._sizes.weight, (inputs, bends, size)),
            mean=np.where(changed, signed_uniform(random, *self._sizes.mean, (size,)), 0),
            scale=np.sqrt(random.uniform(*self._sizes.variance, size)) if changed else np.ones(size),
            skew=signed_uniform(random, 0.2, 0.6, (size,)) if skewed else np.zeros(size),
            tail=random.uniform(0.7, 1.3, size) if skewed else np.ones(size),
        )


def _maximal_cliques(graph: Graph) -> Iterator[tuple[str, ...]]:
    """Bron and Kerbosch's search with pivots, over the bidirected edges."""
    spouses = {node: set(others) for node, others in graph.spouses.items() if others}
    stack: list[tuple[set[str], set[str], set[str]]] = [(set(), set(spouses), set())]
    while stack:
        clique, open_nodes, closed = stack.pop()
        if not open_nodes:
            if clique and not closed:
                yield graph.in_order(clique)
            continue
        pivot = max(open_nodes | closed, key=lambda node: len(spouses[node] & open_nodes))
        for node in open_nodes - spouses[pivot]:
            stack.append((clique | {node}, open_nodes & spouses[node], closed & spouses[node]))
            open_nodes, closed = open_nodes - {node}, closed | {node}
