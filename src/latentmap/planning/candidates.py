"""The experiments that could be run, and the study once some of them have been."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Any

from latentmap.study import Candidate, Dataset, Domain, Mechanism, Study
from latentmap.study.factors import departures
from latentmap.study.writing import changes


@dataclass(frozen=True)
class Experiment:
    """One run of a candidate.

    Attributes:
        dataset: The dataset that the run adds to the study.
        new_domain: Its domain, if the study has no such domain yet.
        cost: That of this one run.
    """

    dataset: Dataset
    new_domain: Domain | None
    cost: float

    def to_json(self) -> dict[str, Any]:
        """One entry of what `latentmap plan --json` prints under `experiments`."""
        shifts = self.new_domain.shifts if self.new_domain else ()
        entry = {"name": self.dataset.name, "domain": self.dataset.domain, "soft": [], "hard": []}
        return entry | changes([*shifts, *self.dataset.interventions]) | {"cost": self.cost}


def available(study: Study, cannot_intervene: Collection[str]) -> list[Candidate]:
    """Each with `at_most` set to the number of runs past which no more can help."""
    candidates = study.candidates
    if candidates is None:
        uses = Counter(dataset.domain for dataset in study.datasets.values())
        domains = sorted(study.domains, key=lambda name: (not uses[name], len(study.domains[name].shifts)))
        candidates = tuple(
            Candidate(domain, (Mechanism(latent, kind),))
            for domain in domains
            for kind in ("hard", "soft")
            for latent in study.graph.topological_order
        )
    return [
        replace(c, at_most=min(_useful_runs(study, c), 10**9 if c.at_most is None else c.at_most))
        if all(change.latent not in cannot_intervene for change in c.interventions)
        else replace(c, at_most=0)
        for c in candidates
    ]


def experiments(study: Study, candidates: Sequence[Candidate], runs: Sequence[int]) -> list[Experiment]:
    """Each run gets a name, and mechanisms of its own where the candidate's have no label."""
    # A mechanism without a label is known by its owner's name, so no name may be used twice.
    taken, planned = {*study.datasets, *study.domains, *(c.domain for c in candidates)}, []
    for candidate, times in zip(candidates, runs, strict=True):
        for _ in range(times):
            words = [f"{change.kind}_{change.latent}" for change in candidate.interventions[:3]]
            name = _unused(candidate.name or "_".join(words) or f"{candidate.domain}_data", taken)
            domain = None
            if candidate.shifts is not None:
                place = _unused(candidate.domain, taken)
                domain = Domain(place, _owned(candidate.shifts, place))
            dataset = Dataset(name, domain.name if domain else candidate.domain, _owned(candidate.interventions, name))
            planned.append(Experiment(dataset, domain, candidate.cost))
    return planned


def extended(study: Study, planned: Sequence[Experiment]) -> Study:
    domains = {e.new_domain.name: e.new_domain for e in planned if e.new_domain}
    has_rows = any(map(study.source, study.datasets))  # then `check` and `fit` would miss those of the new datasets
    datasets = {e.dataset.name: replace(e.dataset, planned=has_rows) for e in planned}
    return replace(study, domains={**study.domains, **domains}, datasets={**study.datasets, **datasets})


def _useful_runs(study: Study, candidate: Candidate) -> int:
    """One more than the second-order rule has unknowns in the factors that are new in each run."""
    shifts = study.domains[candidate.domain].shifts if candidate.shifts is None else candidate.shifts
    mechanisms = {change.latent: change for change in (*shifts, *candidate.interventions)}
    fresh = {change for change in mechanisms.values() if change.label is None and change.owner is None}
    scopes = [f.scope for f in departures(study.graph, mechanisms) if not fresh.isdisjoint(f.mechanisms)]
    size = sum(study.dims[latent] for latent in set().union(*scopes))
    sharing = sum((k := sum(study.dims[latent] for latent in scope)) * (k - 1) // 2 for scope in scopes)
    return 1 + size if size == 1 else 1 + 2 * size + sharing


def _owned(mechanisms: Iterable[Mechanism], owner: str) -> tuple[Mechanism, ...]:
    return tuple(change if change.label else replace(change, owner=owner) for change in mechanisms)


def _unused(wanted: str, taken: set[str]) -> str:
    options = chain([wanted], (f"{wanted}_{number}" for number in count(1)))
    taken.add(name := next(option for option in options if option not in taken))
    return name
