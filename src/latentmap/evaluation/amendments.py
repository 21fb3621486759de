"""Small changes to a study, each in words and as a line for its file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations
from typing import Any, Literal

from latentmap.graph import Graph, to_dagitty
from latentmap.study import Mechanism, Study
from latentmap.study.inline import inline


@dataclass(frozen=True)
class Repair:
    """A change to the study under which the data fit much better. It is a hypothesis: fit again to test it.

    Attributes:
        kind: "target", "shift", "edge" or "confounder".
        change: What to do, in words.
        line: What to write in the study file.
        latents: The targets that the dataset then has, the latent that is shifted, or the ends of the edge.
        dataset: The dataset whose targets change, if any.
    """

    kind: Literal["target", "shift", "edge", "confounder"]
    change: str
    line: str
    latents: tuple[str, ...]
    dataset: str | None = None

    def to_json(self) -> dict[str, Any]:
        """One entry of `repairs` in `latentmap evaluate --json`."""
        return vars(self) | {"latents": list(self.latents)}


@dataclass(frozen=True)
class Amendment:
    """`swapped` are two latents that a fit to the unamended study may have put in each other's places."""

    study: Study
    repair: Repair
    swapped: tuple[str, str] | None = None


def amendments(study: Study, latents: Sequence[str], datasets: Sequence[str]) -> Iterator[Amendment]:
    """Every change of one step that concerns these latents and datasets."""
    for name in datasets:
        yield from _of_targets(study, latents, name)
    if len(study.domains) > 1:
        for domain in dict.fromkeys(study.dataset(name).domain for name in datasets):
            yield from _of_shifts(study, latents, domain)
    yield from _of_the_graph(study, latents)


def _of_targets(study: Study, latents: Sequence[str], name: str) -> Iterator[Amendment]:
    dataset = study.dataset(name)

    def amended(change: str, interventions: list[Mechanism], swapped: tuple[str, str] | None = None) -> Amendment:
        new = replace(study, datasets={**study.datasets, name: replace(dataset, interventions=tuple(interventions))})
        entry = new.with_datasets([name]).to_dict(folder=study.file and study.file.parent)["datasets"][name]
        targets = study.graph.in_order(one.latent for one in interventions)
        return Amendment(new, Repair("target", change, f"{inline(name)}: {inline(entry)}", targets, name), swapped)

    others = [latent for latent in latents if all(one.latent != latent for one in dataset.interventions)]
    for latent in others:
        added = Mechanism(latent, "soft", owner=name)
        yield amended(f"make {latent} a target of the dataset {name}", [*dataset.interventions, added])
    for old in (one for one in dataset.interventions if one.latent in latents):
        kept = [one for one in dataset.interventions if one != old]
        for latent in others:
            change = f"make {latent} the target of the dataset {name}, in place of {old.latent}"
            yield amended(change, [*kept, Mechanism(latent, old.kind, owner=name)], (old.latent, latent))
        if old.kind == "hard":
            change = f"make the intervention on {old.latent} in the dataset {name} soft"
            yield amended(change, [*kept, Mechanism(old.latent, "soft", owner=name)])
        if old.label is not None:
            change = f"give the dataset {name} a mechanism of {old.latent} of its own, in place of {old.label}"
            yield amended(change, [*kept, Mechanism(old.latent, old.kind, owner=name)])


def _of_shifts(study: Study, latents: Sequence[str], name: str) -> Iterator[Amendment]:
    domain = study.domains[name]
    for latent in (latent for latent in latents if all(one.latent != latent for one in domain.shifts)):
        shifted = replace(domain, shifts=(*domain.shifts, Mechanism(latent, "shift", owner=name)))
        new = replace(study, domains={**study.domains, name: shifted})
        line = f"{inline(name)}: {inline(new.with_datasets([]).to_dict()['domains'][name])}"
        yield Amendment(new, Repair("shift", f"let the domain {name} shift {latent}", line, (latent,)))


def _of_the_graph(study: Study, latents: Sequence[str]) -> Iterator[Amendment]:
    graph = study.graph
    for edge in permutations(latents, 2):
        (cause, effect), kept = edge, tuple(other for other in graph.directed if other != edge[::-1])
        is_reversal = len(kept) < len(graph.directed)
        if edge not in kept and effect not in Graph(graph.nodes, kept).ancestors([cause]):
            change = (
                f"turn the edge from {effect} to {cause} round"
                if is_reversal
                else f"add an edge from {cause} to {effect}"
            )
            repair = Repair("edge", change, _written(Graph(edge, (edge,))), edge)
            yield Amendment(replace(study, graph=Graph(graph.nodes, (*kept, edge), graph.bidirected)), repair)
    for a, b in combinations(graph.in_order(latents), 2):
        if b not in graph.spouses[a]:
            line = _written(Graph((a, b), (), ((a, b),)))
            repair = Repair("confounder", f"add a hidden common cause of {a} and {b}", line, (a, b))
            yield Amendment(
                replace(study, graph=Graph(graph.nodes, graph.directed, (*graph.bidirected, (a, b)))), repair
            )


def _written(edge: Graph) -> str:
    return to_dagitty(edge, wrapped=False).strip().splitlines()[-1]
