"""What a proved goal rests on: the single changes to the study that would lose its proof."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations, permutations
from typing import Any

from latentmap.display import Printable
from latentmap.errors import LatentmapError
from latentmap.files import PathLike
from latentmap.graph import Graph
from latentmap.identification.assumptions import stated
from latentmap.identification.fragility import caveats_of, proof_through_cases
from latentmap.identification.proof import Pair, Proof
from latentmap.identification.special_cases import Caveat
from latentmap.progress import progress_bar
from latentmap.study import Goals, Mechanism, Study
from latentmap.study.study import as_study

_MOST_CHANGES = 100_000  # that are tried; a study with so many takes hours


@dataclass(frozen=True)
class Threats:
    """Each of these alone would lose the proof of a goal.

    Attributes:
        datasets: Datasets that are lost.
        edges: Further edges, as (cause, effect).
        confounders: Further confounded pairs.
        off_targets: Soft side effects, as (dataset, latent).
        assumptions: Keys under `assume` that are withdrawn.
        fragile_without: Datasets whose loss would keep the proof, but make it fragile.
    """

    datasets: tuple[str, ...] = ()
    edges: tuple[Pair, ...] = ()
    confounders: tuple[Pair, ...] = ()
    off_targets: tuple[Pair, ...] = ()
    assumptions: tuple[str, ...] = ()
    fragile_without: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Sensitivity(Printable):
    """What each proof rests on.

    Attributes:
        threats: For each proved goal, the single changes that would lose its proof.
        unproved: The goals that are not proved to begin with.
        unneeded: Datasets of which any one could go, though not always all at once.
        drafted: Whether the study's graph and targets are estimates.
        fragile: The proved goals whose proofs are fragile, each with what it `needs` and where it `fails`.
    """

    threats: Mapping[Pair, Threats]
    unproved: tuple[Pair, ...]
    unneeded: tuple[str, ...]
    drafted: bool = False
    fragile: Mapping[Pair, Caveat] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        """What `latentmap identify --sensitivity --json` prints under `sensitivity`."""
        goals = [
            {"latent": latent, "from": other, "datasets": list(threats.datasets)}
            | {"assumptions": list(threats.assumptions), "fragile_without": list(threats.fragile_without)}
            | {"fragile": (latent, other) in self.fragile}
            | {
                kind: [list(pair) for pair in getattr(threats, kind)]
                for kind in ("edges", "confounders", "off_targets")
            }
            for (latent, other), threats in self.threats.items()
        ]
        unproved = [list(pair) for pair in self.unproved]
        return {"goals": goals, "unproved": unproved, "unneeded": list(self.unneeded), "drafted": self.drafted}


def sensitivity(
    study: Study | PathLike, *, goals: Goals | None = None, rules: str = "all", progress: bool = False
) -> Sensitivity:
    """Try each lost dataset, added edge, added confounder, off-target effect and withdrawn assumption.

    Args:
        study: The study, or the path of its file.
        goals: In place of the study's own. Without goals here or there, every proved pair counts as one.
        rules: "all", or "paper" for Props. 3 to 5 of Li, Pan and Bareinboim alone.
        progress: Whether to show a progress bar on standard error.

    >>> from latentmap.study.examples import example
    >>> "diet" in sensitivity(example("epilepsy")).threats["Drug", "Sleep"].datasets
    True
    """
    study = as_study(study)
    size = len(study.latents)
    if (count := size * (3 * size // 2 + len(study.datasets))) > _MOST_CHANGES:
        raise LatentmapError(
            f"this study's sensitivity means trying about {count:,} changes, and the limit is {_MOST_CHANGES:,}",
            "ask `explain` which datasets one pair needs, or keep only the latents and datasets around your goal",
        )
    proof = proof_through_cases(study, rules)
    wanted = study.goal_pairs(goals) or proof.proved(study.goal_pairs("all"))
    threats = dict.fromkeys(proof.proved(wanted), Threats())
    fragile = {pair: caveat for pair, caveat in caveats_of(proof).items() if pair in threats}
    variants = list(_variants(study)) if threats else []
    with progress_bar(progress) as advance:
        for number, (kind, change) in enumerate(variants):
            advance(f"trying {kind.replace('_', '-')}", number / len(variants))
            altered = (proof_through_cases if kind == "datasets" else Proof)(_altered(study, kind, change), rules)
            weakened = caveats_of(altered) if kind == "datasets" else {}
            for pair, known in threats.items():
                if not altered.separates(*pair):
                    threats[pair] = replace(known, **{kind: (*getattr(known, kind), change)})
                elif pair in weakened and pair not in fragile:
                    threats[pair] = replace(known, fragile_without=(*known.fragile_without, change))
    needed = {name for known in threats.values() for name in known.datasets}
    unproved = tuple(pair for pair in wanted if pair not in threats)
    unneeded = tuple(name for name in study.datasets if name not in needed)
    return Sensitivity(threats, unproved, unneeded, study.drafted, fragile)


def _variants(study: Study) -> Iterator[tuple[str, Any]]:
    graph = study.graph
    yield from (("datasets", name) for name in study.datasets)
    yield from (("assumptions", key) for key in stated(study.assume))
    ancestors = {latent: graph.ancestors([latent]) for latent in graph.nodes}
    yield from (
        ("edges", (a, b))
        for a, b in permutations(graph.nodes, 2)
        if a not in graph.parents[b] and b not in ancestors[a]
    )
    yield from (("confounders", (a, b)) for a, b in combinations(graph.nodes, 2) if a not in graph.spouses[b])
    for name, dataset in study.datasets.items():
        if study.changes(name):  # a dataset that changes nothing has no target to miss
            targets = {change.latent for change in dataset.interventions}
            yield from (("off_targets", (name, latent)) for latent in graph.nodes if latent not in targets)


def _altered(study: Study, kind: str, change: Any) -> Study:
    graph = study.graph
    if kind == "datasets":
        return study.with_datasets(name for name in study.datasets if name != change)
    if kind == "assumptions":
        return replace(study, assume=replace(study.assume, **{change: None}))
    if kind == "edges":
        return replace(study, graph=Graph(graph.nodes, (*graph.directed, change), graph.bidirected))
    if kind == "confounders":
        return replace(study, graph=Graph(graph.nodes, graph.directed, (*graph.bidirected, change)))
    dataset, side_effect = study.datasets[change[0]], Mechanism(change[1], "soft", owner=change[0])
    hit = replace(dataset, interventions=(*dataset.interventions, side_effect))
    return replace(study, datasets={**study.datasets, dataset.name: hit})
