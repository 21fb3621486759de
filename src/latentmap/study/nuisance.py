"""`Extra`: the block that a learner adds to a study, for the directions in the data that no latent stands for."""

from __future__ import annotations

from dataclasses import replace

from latentmap.graph import Graph
from latentmap.study.parts import Mechanism
from latentmap.study.study import Study

_NAME = "Extra"  # with underscores added while a latent has that name


def with_nuisance(study: Study, size: int) -> Study:
    """The study with one more latent, apart from all others, that makes its coordinates `size` in all."""
    if size == sum(study.dims.values()):
        return study
    if (name := nuisance_of(study)) and _differs_by_domain(study, name):
        return replace(study, dims={**study.dims, name: study.dims[name] + size - sum(study.dims.values())})
    name = _NAME
    while any(latent == name or latent.startswith(f"{name}.") for latent in study.latents):
        name += "_"
    graph = Graph((*study.latents, name), study.graph.directed, study.graph.bidirected)
    return replace(study, graph=graph, dims={**study.dims, name: size - sum(study.dims.values())})


def with_domain_nuisance(study: Study, features: int) -> Study:
    """A draft with a block that differs between its domains, as cell types do in ways that no factor spans.

    A study that is written by hand says itself in what its domains differ, and stays as it is.
    """
    _, *others = dict.fromkeys(dataset.domain for dataset in study.datasets.values())
    size = sum(study.dims.values())
    if not (study.drafted and others and features > size) or nuisance_of(study):
        return study
    study = with_nuisance(study, min(size + len(others), features))
    shifted = {
        name: replace(domain, shifts=(*domain.shifts, Mechanism(study.latents[-1], "shift", owner=name)))
        for name, domain in study.domains.items()
        if name in others
    }
    return replace(study, domains={**study.domains, **shifted})


def nuisance_of(study: Study) -> str | None:
    """The name of the block, if the study has one."""
    graph, last = study.graph, study.latents[-1]
    if last.rstrip("_") != _NAME or len(study.latents) == 1:
        return None
    is_apart = not (graph.parents[last] or graph.children[last] or graph.spouses[last])
    is_target = any(change.latent == last for one in study.datasets.values() for change in one.interventions)
    return last if is_apart and not is_target and (study.drafted or not _differs_by_domain(study, last)) else None


def without_nuisance(study: Study) -> Study:
    if (name := nuisance_of(study)) is None:
        return study
    graph = Graph(study.latents[:-1], study.graph.directed, study.graph.bidirected)
    domains = {
        key: replace(domain, shifts=tuple(shift for shift in domain.shifts if shift.latent != name))
        for key, domain in study.domains.items()
    }
    return replace(study, graph=graph, dims={latent: study.dims[latent] for latent in graph.nodes}, domains=domains)


def _differs_by_domain(study: Study, latent: str) -> bool:
    return any(shift.latent == latent for domain in study.domains.values() for shift in domain.shifts)
