"""Factors: the pieces of a density that datasets can share. The engine and the prior both use these."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from latentmap.graph import Graph
from latentmap.study.parts import Mechanism
from latentmap.study.study import Study


@dataclass(frozen=True)
class Factor:
    """A c-component of a cut graph, with its members' mechanisms. `scope` adds their parents."""

    mechanisms: tuple[Mechanism, ...]
    scope: tuple[str, ...] = field(compare=False)

    @property
    def members(self) -> tuple[str, ...]:
        return tuple(mechanism.latent for mechanism in self.mechanisms)

    def __str__(self) -> str:
        given = [latent for latent in self.scope if latent not in self.members]
        return f"p({', '.join(self.members)}{' | ' * bool(given)}{', '.join(given)})"


def factors_among(graph: Graph, changes: Mapping[str, Mechanism], latents: Collection[str]) -> list[Factor]:
    """The factors of the part of the cut graph on `latents`."""
    hard = {latent for latent in latents if latent in changes and changes[latent].kind == "hard"}
    found = [Factor((changes[latent],), (latent,)) for latent in graph.in_order(hard)]
    for members in graph.c_components(set(latents) - hard):
        mechanisms = tuple(changes.get(latent) or Mechanism(latent) for latent in members)
        found.append(Factor(mechanisms, graph.with_parents(members)))
    return found


def factors(study: Study, dataset: str) -> list[Factor]:
    """The factors whose product is the dataset's density."""
    return factors_among(study.graph, study.changes(dataset), study.latents)


def departures(graph: Graph, changes: Mapping[str, Mechanism]) -> dict[Factor, int]:
    """The log density under `changes` minus the default one, as a sum of log factors with signs."""
    touched = with_confounded(graph, changes)
    gone = dict.fromkeys(factors_among(graph, {}, touched), -1)
    return gone | dict.fromkeys(factors_among(graph, changes, touched), 1)


def with_confounded(graph: Graph, latents: Iterable[str]) -> set[str]:
    """The latents with their c-components: C(·) in the paper."""
    found: set[str] = set()
    for latent in latents:
        if latent not in found:
            found.update(graph.c_component(latent))
    return found
