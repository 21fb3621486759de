"""The prior of a dataset that was never run, from the conditionals of those that were."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from graphlib import CycleError

from latentmap.errors import LatentmapError, listed
from latentmap.learning.priors.structure import Structure, waves
from latentmap.study import Dataset, Mechanism, Study
from latentmap.study.factors import Factor, factors, factors_among


def combined_changes(study: Study, datasets: Sequence[str]) -> dict[str, Mechanism]:
    """The mechanisms that are not the default when these datasets' interventions act together, for drawing rows."""
    entries = [study.dataset(name) for name in datasets]
    if len({frozenset(study.domains[entry.domain].shifts) for entry in entries}) > 1:
        domains = listed(dict.fromkeys(repr(entry.domain) for entry in entries))
        raise LatentmapError(
            f"these datasets are from the different domains {domains}", "combine datasets of one domain"
        )
    [(_, changes)] = stacked_changes(study, entries, entries[0].domain, shifts_add=False)
    return changes


def stacked_changes(
    study: Study, datasets: Sequence[Dataset], domain: str, *, shifts_add: bool = True
) -> list[tuple[int, dict[str, Mechanism]]]:
    """Sets of mechanisms with signs, whose means add up to the mean under all these interventions in `domain`.

    There is only one, unless several soft interventions hit the same latent: then what each adds alone is summed.
    """
    usual = {change.latent: change for change in study.domains[domain].shifts}
    firsts: dict[str, tuple[str, Mechanism]] = {}
    further: dict[Mechanism, None] = {}
    for dataset in datasets:
        for change in dataset.interventions:
            first, earlier = firsts.setdefault(change.latent, (dataset.name, change))
            if earlier != change and shifts_add and earlier.kind == change.kind == "soft":
                further[change] = None
            elif earlier != change:
                raise LatentmapError(
                    f"{first!r} and {dataset.name!r} both intervene on {change.latent}. Each replaces its mechanism, "
                    "and the data do not tell what the two would do together",
                    "combine datasets whose targets differ",
                )
    together = usual | {latent: change for latent, (_, change) in firsts.items()}
    terms = [(1, together)]
    for change in further:
        without = usual | {latent: other for latent, other in together.items() if latent != change.latent}
        terms += [(1, together | {change.latent: change}), (-1, without)]
    return terms


def conditionals_under(study: Study, structure: Structure, changes: Mapping[str, Mechanism]) -> list[int]:
    """Each coordinate's conditional under these mechanisms. Every factor must have occurred in a regime of `study`."""
    for regime, (name, *_) in enumerate(study.regimes):
        if study.changes(name) == changes:
            return list(structure.table[regime])
    used = [0] * structure.size
    for factor, regime in _suppliers(study, structure, factors_among(study.graph, changes, study.latents)).items():
        for i in _coordinates(study, factor.members):
            used[i] = structure.table[regime][i]
    try:
        waves([structure.contexts[conditional] for conditional in used])
    except CycleError:
        cause = "the confounded latents were learned in orders that cannot be put together"
        raise LatentmapError(cause, "add a dataset with this combination") from None
    return used


def _suppliers(study: Study, structure: Structure, wanted: list[Factor]) -> dict[Factor, int]:
    """For each factor, a regime whose conditionals of its members multiply to it."""
    found: dict[Factor, int] = {}
    for regime, (name, *_) in enumerate(study.regimes):
        around = {mechanism: factor for factor in factors(study, name) for mechanism in factor.mechanisms}
        for factor in (factor for factor in wanted if factor not in found):
            whole = around.get(factor.mechanisms[0])
            if whole and _stands_alone(study, structure, regime, factor, whole):
                found[factor] = regime
        if len(found) == len(wanted):
            return found
    factor = next(factor for factor in wanted if factor not in found)
    mechanisms, confounded = listed(map(str, factor.mechanisms)), study.graph.spouses[factor.members[0]]
    if confounded and factor.mechanisms[0].kind != "hard":
        cause = f"confounded latents are learned only together, and no dataset of the fit gives just {mechanisms}"
    else:
        cause = f"no dataset of the fit has the mechanism {mechanisms}"
    raise LatentmapError(cause, "fit again with a dataset that does, or choose another combination")


def _stands_alone(study: Study, structure: Structure, regime: int, factor: Factor, whole: Factor) -> bool:
    """Whether `factor` is all of the regime's `whole`, or a part of it that was learned without the rest."""
    rest = set(_coordinates(study, [latent for latent in whole.members if latent not in factor.members]))
    contexts = (structure.contexts[structure.table[regime][i]] for i in _coordinates(study, factor.members))
    return set(factor.mechanisms) <= set(whole.mechanisms) and all(map(rest.isdisjoint, contexts))


def _coordinates(study: Study, latents: Sequence[str]) -> list[int]:
    return [i for latent in latents for i in study.spans[latent]]
