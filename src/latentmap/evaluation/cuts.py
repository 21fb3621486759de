"""Whether the data could have shown a cause that the graph lacks.

Take A -> B, and interventions that only shift. Then A and the part of B that A does not explain obey the study without
the edge just as well, and no check fails. Only an intervention that changes the effect of a cause tells the two apart.
A change of spread does not, but it is what a clamp brings and a shift does not.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from latentmap.evaluation.evidence import Evidence, Sample
from latentmap.graph import Graph
from latentmap.stats.matrices import Array

_LEAST_CHANGE = 0.15  # of a latent's own spread; a cause that is as weak would leak about 0.02
_STANDARD_ERRORS = 4
_LEAST_RELIABILITY = 1e-6


class Cut(NamedTuple):
    """What the datasets that change a factor are seen to do. Where some are declared hard, only those count.

    Attributes:
        is_declared: Whether the study has a hard intervention on the factor.
        changes_causes: Whether the effect of some cause changes.
        only_shifts: Whether nothing changes but the mean. Of a factor that nothing changes: whether that is so of all
            the others.
        possible_causes: The factors that the map rules out of it, and that are not seen to be its effects.
    """

    is_declared: bool
    changes_causes: bool
    only_shifts: bool
    possible_causes: tuple[str, ...]


def cuts(evidence: Evidence) -> dict[str, Cut]:
    study, factors = evidence.study, evidence.factors
    changed = {latent: samples for latent in factors if (samples := _changing(evidence, latent))}
    response = np.linalg.inv(evidence.reference.law.slopes) if changed else np.empty(0)  # of latents to usual noise
    seen = {latent: _changed_effects(evidence, latent, samples, response) for latent, samples in changed.items()}
    edges = [(cause, q) for q in seen for cause in factors if cause in seen[q] & (study.graph.ancestors([q]) - {q})]
    shown, declared = Graph(factors, tuple(edges)), {q for dataset in study.datasets.values() for q in dataset.hard}
    found = {}
    for latent in factors:
        harmless = {*evidence.map.may_depend_on[latent], *shown.descendants([latent])}
        found[latent] = Cut(
            is_declared=latent in declared,
            changes_causes=bool(seen.get(latent, set()) - {latent}),
            only_shifts=not seen[latent] if latent in seen else not any(seen.values()),
            possible_causes=tuple(other for other in factors if other not in harmless),
        )
    return found


def _changing(evidence: Evidence, latent: str) -> list[Sample]:
    changed = list(evidence.changing[latent])
    return [sample for sample in changed if latent in evidence.study.dataset(sample.name).hard] or changed


def _changed_effects(evidence: Evidence, latent: str, samples: list[Sample], response: Array) -> set[str]:
    """The latents whose own noise acts otherwise on this one in some sample. It is among them if its spread changes."""
    usual, own, found = evidence.reference, list(evidence.study.spans[latent]), set[str]()
    for sample in samples:
        change = sample.law.slopes[own] @ response - np.eye(len(response))[own]
        error = np.sqrt((1 / sample.available + 1 / usual.available) / 2)
        least = max(_LEAST_CHANGE, _STANDARD_ERRORS * error / max(evidence.reliability[latent], _LEAST_RELIABILITY))
        found |= {evidence.owners[i] for i in np.flatnonzero(np.abs(change).max(axis=0) > least)}
    return found
