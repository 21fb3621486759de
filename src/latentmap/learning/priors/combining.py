"""The prior of a dataset that was never run, from the conditionals of those that were."""

from __future__ import annotations

from collections.abc import Sequence
from graphlib import CycleError

from latentmap.errors import LatentmapError, listed
from latentmap.learning.priors.structure import Structure, waves
from latentmap.study import Mechanism, Study
from latentmap.study.factors import factors, factors_among


def combined_changes(study: Study, datasets: Sequence[str]) -> dict[str, Mechanism]:
    """The mechanisms that are not the default when these datasets' interventions act together."""
    entries = [study.dataset(name) for name in datasets]
    shifts = {frozenset(study.domains[entry.domain].shifts) for entry in entries}
    if len(shifts) > 1:
        domains = listed(dict.fromkeys(repr(entry.domain) for entry in entries))
        raise LatentmapError(
            f"these datasets are from the different domains {domains}", "combine datasets of one domain"
        )
    interventions: dict[str, tuple[str, Mechanism]] = {}
    for entry in entries:
        for change in entry.interventions:
            first, earlier = interventions.setdefault(change.latent, (entry.name, change))
            if earlier != change:
                raise LatentmapError(
                    f"{first!r} and {entry.name!r} both intervene on {change.latent}. Each replaces its mechanism, "
                    "and the data do not tell what the two would do together",
                    "combine datasets whose targets differ",
                )
    return {change.latent: change for change in (*shifts.pop(), *(change for _, change in interventions.values()))}


def conditionals_under(study: Study, structure: Structure, changes: dict[str, Mechanism]) -> list[int]:
    """Each coordinate's conditional under these mechanisms. Every factor must have occurred in a regime of `study`."""
    missing, used = set(factors_among(study.graph, changes, study.latents)), [0] * structure.size
    if (
        alike := next((n for n, (name, *_) in enumerate(study.regimes) if study.changes(name) == changes), None)
    ) is not None:
        return list(structure.table[alike])
    for regime, (name, *_) in enumerate(study.regimes):
        for factor in missing.intersection(factors(study, name)):
            missing.remove(factor)
            for i in (i for latent in factor.members for i in study.spans[latent]):
                used[i] = structure.table[regime][i]
        if not missing:
            break
    if missing:
        factor = min(missing, key=lambda factor: study.graph.index[factor.members[0]])
        cause = f"no dataset of the fit has {listed(map(str, factor.mechanisms))}"
        if len(factor.members) > 1:
            cause += " at once, and confounded latents are learned only together"
        raise LatentmapError(cause, "add a dataset that has them, or choose another combination")
    try:
        waves([structure.contexts[conditional] for conditional in used])
    except CycleError:
        cause = "the confounded latents were learned in orders that cannot be put together"
        raise LatentmapError(cause, "add a dataset with this combination") from None
    return used
