"""`Extra`: the block that a learner adds to a study, for the directions in the data that no latent stands for."""

from __future__ import annotations

from dataclasses import replace

from latentmap.graph import Graph
from latentmap.study.study import Study

_NAME = "Extra"  # with underscores added while a latent has that name


def with_nuisance(study: Study, size: int) -> Study:
    """The study with one more latent, apart from all others, that makes its coordinates `size` in all."""
    if size == sum(study.dims.values()):
        return study
    name = _NAME
    while any(latent == name or latent.startswith(f"{name}.") for latent in study.latents):
        name += "_"
    graph = Graph((*study.latents, name), study.graph.directed, study.graph.bidirected)
    return replace(study, graph=graph, dims={**study.dims, name: size - sum(study.dims.values())})


def nuisance_of(study: Study) -> str | None:
    """The name of the block, if the study has one."""
    graph, last = study.graph, study.latents[-1]
    is_apart = not (graph.parents[last] or graph.children[last] or graph.spouses[last])
    never_changes = not any(last in study.changes(name) for name in study.datasets)
    return last if last.rstrip("_") == _NAME and is_apart and never_changes and len(study.latents) > 1 else None


def without_nuisance(study: Study) -> Study:
    if nuisance_of(study) is None:
        return study
    graph = Graph(study.latents[:-1], study.graph.directed, study.graph.bidirected)
    return replace(study, graph=graph, dims={latent: study.dims[latent] for latent in graph.nodes})
