"""Linear-Gaussian models of a study, as one equation for each coordinate of each mechanism.

In each dataset, A·v = mean + noise with A = I − weights, and the noise has the covariance
Ω = diag(variance) + loadings·loadingsᵀ.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from typing import NamedTuple

from latentmap.identification.ranks import PRIME, Generic
from latentmap.study import Mechanism, Study
from latentmap.study.study import coordinate_spans


class Equation(NamedTuple):
    """One coordinate under one mechanism. `confounders` are numbers of bidirected edges.

    The kinds of parameter in `unchanged` are those of the latent's default mechanism.
    """

    target: int
    mechanism: Mechanism
    causes: tuple[int, ...]
    confounders: tuple[int, ...]
    unchanged: tuple[str, ...]

    def parameter(self, kind: str, source: int | None = None) -> Hashable:
        """The key of the "mean", the "variance", the "weight" on a cause, or the "loading" on a confounder."""
        return self.target, None if kind in self.unchanged else self.mechanism, kind, source

    def noise_covariance(self, other: Equation, value: Generic) -> int:
        """Ω at these two coordinates, modulo the prime."""
        if not self.confounders:
            return value[self.parameter("variance")] if self.target == other.target else 0
        shared = (edge for edge in self.confounders if edge in other.confounders)
        total = sum(value[self.parameter("loading", u)] * value[other.parameter("loading", u)] for u in shared)
        return (total + (value[self.parameter("variance")] if self.target == other.target else 0)) % PRIME


class Equations:
    """Inside a vector, each coordinate may lean on the earlier ones.

    Args:
        unchanged: The kinds of parameter that soft interventions and shifts leave alone.
        dims: In place of the study's own.
    """

    def __init__(self, study: Study, unchanged: Collection[str] = (), dims: Mapping[str, int] | None = None) -> None:
        self.study, self.unchanged = study, tuple(unchanged)
        self.spans = coordinate_spans(dims or study.dims)
        self._edges: dict[str, list[int]] = {latent: [] for latent in study.latents}
        for number, edge in enumerate(study.graph.bidirected):
            for latent in edge:
                self._edges[latent].append(number)
        self._known: dict[Mechanism, list[Equation]] = {}

    def of(self, mechanism: Mechanism) -> list[Equation]:
        if mechanism not in self._known:
            latent, is_set = mechanism.latent, mechanism.kind == "hard"
            causes = [] if is_set else [i for parent in self.study.graph.parents[latent] for i in self.spans[parent]]
            edges, unchanged = ((), ()) if is_set else (tuple(self._edges[latent]), self.unchanged)
            own = self.spans[latent]
            self._known[mechanism] = [
                Equation(i, mechanism, (*causes, *own[:place]), edges, unchanged) for place, i in enumerate(own)
            ]
        return self._known[mechanism]

    def in_dataset(self, dataset: str) -> list[Equation]:
        """Causes first."""
        changes, order = self.study.changes(dataset), self.study.graph.topological_order
        return [equation for latent in order for equation in self.of(changes.get(latent) or Mechanism(latent))]


def owners(study: Study) -> list[str]:
    """The latent of each coordinate."""
    return [latent for latent, size in study.dims.items() for _ in range(size)]
