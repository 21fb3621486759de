"""The block that a learner adds for directions that the study does not name, and the map with and without it."""

from __future__ import annotations

from dataclasses import replace

from latentmap.graph import Graph
from latentmap.identification.objections import Caveat, is_quick
from latentmap.identification.proof import Pair
from latentmap.identification.result import DisentanglementMap, identify
from latentmap.study import Study


def nuisance_of(study: Study) -> str | None:
    graph, last = study.graph, study.latents[-1]
    is_apart = not (graph.parents[last] or graph.children[last] or graph.spouses[last])
    never_changes = not any(last in study.changes(name) for name in study.datasets)
    return last if last.rstrip("_") == "Extra" and is_apart and never_changes and len(study.latents) > 1 else None


def without_nuisance(study: Study) -> Study:
    if nuisance_of(study) is None:
        return study
    graph = Graph(study.latents[:-1], study.graph.directed, study.graph.bidirected)
    return replace(study, graph=graph, dims={latent: study.dims[latent] for latent in graph.nodes})


def searched(result: DisentanglementMap) -> DisentanglementMap:
    """The map without the block, if it is only the block's size that rules out the full search for fragile proofs."""
    plain = without_nuisance(result.study)
    return identify(plain) if is_quick(plain) and not is_quick(result.study) else result


def fragile_proofs(result: DisentanglementMap, plain: DisentanglementMap) -> dict[Pair, Caveat]:
    """Those of a model's map, with those that the `searched` one adds."""
    added = {pair: caveat for pair, caveat in plain.caveats.items() if result.is_disentangled(*pair)}
    return {**added, **result.caveats}
