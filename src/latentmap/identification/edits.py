"""What the map guarantees about an edit of learned latents."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from latentmap.errors import listed
from latentmap.graph import Graph
from latentmap.graph.mixed import reachable
from latentmap.identification.proof import Proof
from latentmap.identification.special_cases import Caveat

Risks = dict[str, Caveat | None]
"""For each latent at risk, the special case in which it is; or None if it is in any model."""


def risks(
    proof: Proof, special: Mapping[Caveat, Proof], dataset: str, edited: Collection[str], reached: Collection[str]
) -> Risks:
    """`special` holds the proofs in the special cases, the widest first."""
    found: Risks = dict.fromkeys(_unprotected(proof, dataset, edited, reached))
    for case, weaker in special.items():
        found = dict.fromkeys(_unprotected(weaker, dataset, edited, reached), case) | found
    return {latent: found[latent] for latent in proof.evidence.study.graph.in_order(found)}


def in_words(found: Risks) -> Iterator[str]:
    for case in sorted(dict.fromkeys(found.values()), key=bool):
        names = listed((latent for latent, risk in found.items() if risk == case), most=30)
        if case:
            yield f"Only a fragile proof protects {names} in this edit: it fails {case.fails}."
        else:
            yield f"The map does not protect {names}: the true factor may move with this edit."


def _unprotected(proof: Proof, dataset: str, edited: Collection[str], reached: Collection[str]) -> tuple[str, ...]:
    """The true latents that may move although their learned ones do not, or move wrongly where theirs do.

    The map is transitive, so its inverse has the same pattern: each true latent is a function of the
    learned ones that its own learned one may depend on.
    """
    study = proof.evidence.study
    changed = {*edited, *reached}
    study.graph.require_nodes(changed)
    graph = study.cut_graph(dataset)
    stood_for = changed.union(*(group for group in proof.may_swap if not changed.isdisjoint(group)))
    dragged = [q for q, others in proof.may_depend_on.items() if q not in changed and not stood_for.isdisjoint(others)]
    redrawn = [latent for latent in reached if not _keeps_its_noise(proof, graph, latent)]
    return graph.in_order([*dragged, *redrawn])


def _keeps_its_noise(proof: Proof, graph: Graph, latent: str) -> bool:
    """The independence rule's argument: given a closed set of its non-descendants that holds its parents,
    the learned latent is a monotone function of the true one, so both stand at the same quantile."""
    if graph.spouses[latent] or proof.evidence.study.dims[latent] > 1:
        return False
    given = reachable({*graph.parents[latent], *proof.may_depend_on[latent]} - {latent}, proof.may_depend_on)
    swapping = {member for group in proof.may_swap for member in group}
    return given.isdisjoint(graph.descendants([latent])) and swapping.isdisjoint({latent, *given})
