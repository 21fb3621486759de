"""When the selection diagram lets an effect carry over to another domain (Pearl and Bareinboim 2014)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from latentmap.errors import listed
from latentmap.study import Dataset, Study


def differing(study: Study, one: str, other: str) -> set[str]:
    """The latents whose mechanisms differ between two domains."""
    return {change.latent for change in set(study.domains[one].shifts) ^ set(study.domains[other].shifts)}


def needed_for_a_change(study: Study, dataset: Dataset) -> set[str]:
    """The latents whose mechanisms decide how much the dataset's interventions change the features.

    They are the targets, all that these act on, and all causes and confounded partners of those.
    """
    graph, before = study.graph, None
    needed = graph.descendants(change.latent for change in dataset.interventions)
    while needed != before:
        before, needed = needed, graph.ancestors([*needed, *(z for latent in needed for z in graph.spouses[latent])])
    return needed or set(study.latents)  # of a condition without a known target, anything may matter


def carrying_over(study: Study, runs: Sequence[Dataset], domain: str) -> list[Dataset]:
    """Those runs of one condition whose change is the same in `domain`. They must agree in their mechanisms."""
    alike = [run for run in runs if not differing(study, run.domain, domain) & needed_for_a_change(study, run)]
    return alike if len({frozenset(run.interventions) for run in alike}) == 1 else []


def differences_in_words(study: Study, sources: Sequence[str], domain: str) -> str:
    """A sentence on the mechanisms in which `domain` differs from the `sources`."""
    others = study.graph.in_order({latent for source in sources for latent in differing(study, source, domain)})
    differ = f"differ only in {listed(others)}" if others else "differ in no mechanism"
    return f"In the selection diagram, {listed([*sources, domain])} {differ}."


def argument(study: Study, needed: set[str], sources: Sequence[str], domain: str) -> str:
    """Why an effect that rests on the `needed` mechanisms holds in `domain`."""
    rests = (
        f"The effect needs the mechanisms of {listed(study.graph.in_order(needed))}, and these are the same in both."
    )
    drafted = " The diagram is a draft's, so this is an estimate too." if study.drafted else ""
    return f"{differences_in_words(study, sources, domain)} {rests}{drafted}"


def objection(study: Study, runs: Sequence[Dataset], domain: str, doubts: Mapping[str, str]) -> str:
    """Why no run's change carries over. `doubts` are the data's, for each run's domain."""
    blocking = [differing(study, run.domain, domain) & needed_for_a_change(study, run) for run in runs]
    if all(blocking):
        names = listed(study.graph.in_order(set().union(*blocking)))
        return f"The effect need not carry over, since {domain} differs from the other domains in {names}."
    if doubt := next(filter(None, doubts.values()), None):
        return f"The effect need not carry over, since {doubt}."
    return f"The effect need not carry over, since it differs between the domains that are like {domain}."
