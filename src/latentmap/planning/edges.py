"""The experiments that would test a draft's graph.

Soft changes show each target's total effect, and no edge. A hard intervention cuts its target off from its causes,
so the dependence that it removes shows the edges into that target.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from latentmap.errors import listed
from latentmap.planning.candidates import available
from latentmap.study import Study
from latentmap.study.nuisance import without_nuisance

_NAMED = 3  # further factors in the advice


def edge_advice(study: Study, cannot_intervene: Collection[str] = ()) -> str | None:
    """For a draft, a paragraph on the datasets that would test its graph."""
    if not study.drafted:
        return None
    targets = _worth_setting(without_nuisance(study), {*study.cannot_intervene, *cannot_intervene})
    if not targets:
        return "The draft's graph and targets were estimated from these data. Only new datasets can confirm them."
    first, *rest = targets
    others = f" The same goes for {listed(rest, most=_NAMED)}." if rest else ""
    return (
        "Soft changes cannot show which factors cause which, so the draft may lack edges. A hard intervention on "
        f"{first}, which sets it by force in every row, would show the edges into it.{others}"
    )


def _worth_setting(study: Study, cannot_intervene: Collection[str]) -> list[str]:
    """The factors that have had no hard intervention, and could: the cheapest first, then those moved most often."""
    if len(study.latents) < 2:
        return []
    moved = Counter(change.latent for dataset in study.datasets.values() for change in dataset.interventions)
    settled = {latent for dataset in study.datasets.values() for latent in dataset.hard}
    offers = [
        (candidate.cost, change.latent)
        for candidate in available(study, cannot_intervene)
        for change in candidate.interventions
        if candidate.at_most and change.kind == "hard" and change.latent not in settled
    ]
    return list(dict.fromkeys(latent for _, latent in sorted(offers, key=lambda offer: (offer[0], -moved[offer[1]]))))
