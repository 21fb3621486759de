"""The objects of Li, Pan and Bareinboim, section 3, under their own names.

Two datasets are compared in the graph cut at T, the hard targets that they have in common.

>>> from latentmap.study.examples import example
>>> study = example("epilepsy")
>>> delta_v(study, "paris", "boston"), delta_q(study, "paris", "boston")
(('Seizures',), ('Drug', 'Seizures'))
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations

from latentmap.errors import LatentmapError
from latentmap.graph import Graph
from latentmap.study.factors import with_confounded
from latentmap.study.study import Study


def c_components(graph: Graph, hard: Iterable[str] = ()) -> tuple[tuple[str, ...], ...]:
    """Def. 6.1, in the graph cut at `hard`.

    Args:
        graph: The causal diagram.
        hard: The targets of hard interventions, at which the graph is cut.
    """
    return graph.cut(hard).c_components()


def factorisation(
    graph: Graph, order: Sequence[str] | None = None, hard: Iterable[str] = ()
) -> dict[str, tuple[str, ...]]:
    """Eq. 85: each latent, in `order`, with the extended parents that it is conditioned on.

    Args:
        graph: The causal diagram.
        order: All latents, causes first. By default, the graph's own such order.
        hard: The targets of hard interventions, at which the graph is cut.
    """
    cut = graph.cut(hard)
    order = cut.topological_order if order is None else order
    position = {latent: index for index, latent in enumerate(order)}
    if sorted(order) != sorted(cut.nodes) or any(position[a] > position[b] for a, b in cut.directed):
        raise LatentmapError("this is not a topological order", "list every latent once, causes first")
    earlier: set[str] = set()
    conditionals = {}
    for latent in order:
        family = cut.with_parents(cut.c_component(latent, among=earlier))
        conditionals[latent] = tuple(other for other in family if other != latent)
        earlier.add(latent)
    return conditionals


def extended_parents(
    graph: Graph, latent: str, order: Sequence[str] | None = None, hard: Iterable[str] = ()
) -> tuple[str, ...]:
    """Pa^{T+}: the latent's c-component among those up to it, with that component's parents.

    Args:
        graph: The causal diagram.
        latent: The latent whose extended parents are wanted.
        order: All latents, causes first. By default, the graph's own such order.
        hard: The targets of hard interventions, at which the graph is cut.
    """
    graph.require_nodes([latent])
    return factorisation(graph, order, hard)[latent]


def delta_v(study: Study, first: str, second: str) -> tuple[str, ...]:
    """ΔV of Prop. 2: the latents whose mechanisms differ between two datasets.

    Args:
        study: The study that holds both datasets.
        first: The name of one dataset.
        second: The name of the other.
    """
    one, other = study.changes(first), study.changes(second)
    return study.graph.in_order(latent for latent in one | other if one.get(latent) != other.get(latent))


def invariant_factors(study: Study, first: str, second: str) -> tuple[str, ...]:
    """Prop. 2: the latents outside C(ΔV), whose conditionals are the same in both datasets.

    Args:
        study: The study that holds both datasets.
        first: The name of one dataset.
        second: The name of the other.
    """
    changing = with_confounded(_common_cut(study, first, second), delta_v(study, first, second))
    return tuple(latent for latent in study.latents if latent not in changing)


def delta_q(study: Study, first: str, second: str) -> tuple[str, ...]:
    """ΔQ of Def. 3.1: the latents that remain when one log density is taken from the other.

    Args:
        study: The study that holds both datasets.
        first: The name of one dataset.
        second: The name of the other.
    """
    cut = _common_cut(study, first, second)
    return cut.with_parents(with_confounded(cut, delta_v(study, first, second)))


def markov_network(graph: Graph, hard: Iterable[str] = ()) -> tuple[tuple[str, str], ...]:
    """Def. 3.2: the pairs that stay dependent given all other latents.

    Args:
        graph: The causal diagram.
        hard: The targets of hard interventions, at which the graph is cut.
    """
    cut = graph.cut(hard)
    edges = {pair for members in cut.c_components() for pair in combinations(cut.with_parents(members), 2)}
    return tuple(sorted(edges, key=lambda pair: (cut.index[pair[0]], cut.index[pair[1]])))


def _common_cut(study: Study, first: str, second: str) -> Graph:
    return study.graph.cut(study.dataset(first).hard & study.dataset(second).hard)
