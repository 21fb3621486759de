"""The experiments that would test a draft's graph.

Soft changes show each target's total effect, and no edge. A hard intervention cuts its target off from its causes,
so the dependence that it removes shows the edges into that target.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from latentmap.errors import listed
from latentmap.planning.candidates import Experiment, available, experiments
from latentmap.study import Study
from latentmap.study.nuisance import without_nuisance

_NAMED = 3  # experiments in the advice


def edge_experiments(study: Study, cannot_intervene: Collection[str] = ()) -> tuple[Experiment, ...]:
    """For a draft, one hard intervention on each factor that has had none, where one is on offer.

    The cheapest come first, and of those, the ones on the factors that most datasets move.
    """
    study = without_nuisance(study)
    if not study.drafted or len(study.latents) < 2:
        return ()
    moved = Counter(change.latent for dataset in study.datasets.values() for change in dataset.interventions)
    settled = {latent for dataset in study.datasets.values() for latent in dataset.hard}
    offers = [
        (candidate, change.latent)
        for candidate in available(study, {*study.cannot_intervene, *cannot_intervene})
        for change in candidate.interventions
        if candidate.at_most and change.kind == "hard"
    ]
    chosen = []
    for candidate, latent in sorted(offers, key=lambda offer: (offer[0].cost, -moved[offer[1]])):
        if latent not in settled:
            chosen.append(candidate)
            settled.update(change.latent for change in candidate.interventions if change.kind == "hard")
    return tuple(experiments(study, chosen, [1] * len(chosen)))


def edge_advice(study: Study, found: Collection[Experiment] | None = None) -> str | None:
    """For a draft, a paragraph that names the first of its `edge_experiments`, or of those `found` already."""
    if not study.drafted:
        return None
    found = edge_experiments(study) if found is None else found
    targets = [latent for each in found for latent in study.graph.in_order(each.dataset.hard)]
    if not targets:
        return "The draft's graph and targets were estimated from these data. Only new datasets can confirm them."
    first, *rest = targets
    others = f" The same goes for {listed(rest, most=_NAMED)}." if rest else ""
    return (
        "Soft changes cannot show which factors cause which, so the draft may lack edges. A hard intervention on "
        f"{first}, which sets it by force in every row, would show the edges into it.{others}"
    )
