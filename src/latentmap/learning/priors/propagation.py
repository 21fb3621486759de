"""Which mechanisms carry an edit to a latent's descendants, and whether the data identify them."""

from __future__ import annotations

from collections.abc import Collection

from latentmap.errors import LatentmapError, listed
from latentmap.graph import Graph
from latentmap.study import Study


def propagation(study: Study, dataset: str, edited: Collection[str]) -> dict[str, int]:
    """Each latent that the edit reaches, causes first, with the regime whose conditional is its mechanism.

    A conditional on the parents is a mechanism only where the parents that change are not confounded
    with the latent. Any dataset in which the latent has the same mechanism may supply it.
    """
    graph, changed = study.cut_graph(dataset), set(edited)
    own_first = sorted(enumerate(study.regimes), key=lambda entry: dataset not in entry[1])
    route = {}
    for latent in graph.topological_order:
        moved = [parent for parent in graph.parents[latent] if parent in changed]
        if latent in changed or not moved:
            continue
        alike = (
            (n, name)
            for n, (name, *_) in own_first
            if study.mechanism(name, latent) == study.mechanism(dataset, latent)
        )
        regime = next((n for n, name in alike if _is_unconfounded(study.cut_graph(name), moved, latent)), None)
        if regime is None:
            raise LatentmapError(
                f"the effect of {listed(moved)} on {latent} is not identified in {dataset!r}: they are confounded "
                f"in every dataset that has this mechanism of {latent}, so its conditional mixes cause and confounding",
                f"add a dataset with a hard intervention on {listed(moved)}, or hold the rest with --no-propagate",
            )
        route[latent] = regime
        changed.add(latent)
    return route


def _is_unconfounded(graph: Graph, moved: list[str], latent: str) -> bool:
    """The back-door criterion, given the other parents."""
    others = [parent for parent in graph.parents[latent] if parent not in moved]
    directed = tuple(edge for edge in graph.directed if edge[1] != latent or edge[0] not in moved)
    return Graph(graph.nodes, directed, graph.bidirected).m_separated(moved, [latent], others)
