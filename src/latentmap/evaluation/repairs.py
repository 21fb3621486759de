"""The smallest change to the study that mends a failed check.

A fit bends its latents to hide a fault, so the check that fails is often a neighbour's. Each candidate change is
therefore refitted, and the one with the best Schwarz criterion (BIC) is named, if it removes much of the misfit,
and if the checks then pass.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import log

import numpy as np

from latentmap.evaluation.amendments import Amendment, Repair, amendments
from latentmap.evaluation.checks import independence, mechanisms
from latentmap.evaluation.diagnostics import Diagnostic
from latentmap.evaluation.evidence import Evidence
from latentmap.evaluation.refitting import Refit, Refitter
from latentmap.stats.matrices import Array

_MOST_SEARCHES = 3  # each in another part of the graph
_MOST_COORDINATES, _MOST_NUISANCE, _MOST_DATASETS = 7, 3, 6
_DATASETS_A_FAULT = 2  # the worst ones; the others mostly differ from those
_QUICK_STEPS, _FULL_STEPS, _FINALISTS = 12, 150, 10
_CLEAR_GAIN = 10  # in BIC
_MENDED = 0.5  # the share of the misfit that a repair must remove


def repairs(evidence: Evidence, diagnostics: Sequence[Diagnostic]) -> Iterator[Repair]:
    faults = [one for one in diagnostics if one.outcome == "failed" and one.kind in ("mechanism", "independence")]
    faults.sort(key=lambda fault: fault.size, reverse=True)
    named: set[str] = set()
    # An edge or a confounder also absorbs some of the curves that a learner misses, without being there.
    failed = {one.kind for one in diagnostics if one.outcome == "failed"}
    unsure = ("edge", "confounder") if "curvature" in failed and "independence" not in failed else ()
    for _ in range(_MOST_SEARCHES):
        if not faults or not (latents := _near(evidence, faults)):
            return
        inside = {*latents, evidence.nuisance}
        here = [faults[0], *(fault for fault in faults[1:] if inside.issuperset(fault.latents))]
        repair = _best(evidence, latents, here)
        if repair and repair.line not in named and repair.kind not in unsure:
            named.add(repair.line)
            yield repair
        faults = [fault for fault in faults if set(fault.latents).isdisjoint(latents) and fault not in here]


def _near(evidence: Evidence, faults: Sequence[Diagnostic]) -> list[str]:
    """The latents of the worst fault and of those that share one with it; their relatives; others while room lasts."""
    study, graph = evidence.study, evidence.study.graph

    def involved(fault: Diagnostic) -> list[str]:
        targets = [latent for name in fault.datasets[:_DATASETS_A_FAULT] for latent in study.changes(name)]
        return [latent for latent in (*fault.latents, *targets) if latent != evidence.nuisance]

    worst = involved(faults[0])
    linked = [latent for fault in faults if not set(worst).isdisjoint(involved(fault)) for latent in involved(fault)]
    relatives = [other for q in linked for other in (*graph.parents[q], *graph.children[q], *graph.spouses[q])]
    chosen, room = [], _MOST_COORDINATES
    for latent in dict.fromkeys([*worst, *linked, *relatives, *evidence.factors]):
        if study.dims[latent] <= room:
            chosen.append(latent)
            room -= study.dims[latent]
    return chosen


def _suspects(evidence: Evidence, faults: Sequence[Diagnostic]) -> list[str]:
    """The datasets in which checks fail, and then those that target a latent at fault or one of those's targets."""
    study = evidence.study
    failing = [
        name for rank in range(_DATASETS_A_FAULT) for fault in faults for name in fault.datasets[rank : rank + 1]
    ]
    latents = {*(q for fault in faults for q in fault.latents), *(q for name in failing for q in study.changes(name))}
    targeting = [sample.name for sample in evidence.samples if not latents.isdisjoint(study.changes(sample.name))]
    return list(dict.fromkeys([*failing, *targeting]))[:_MOST_DATASETS]


def _nuisance(evidence: Evidence, suspects: Sequence[str]) -> list[int]:
    """Its coordinates that change the most. A latent that the study hardly pins may have been learned there."""
    if evidence.nuisance is None:
        return []
    own = np.array(evidence.study.spans[evidence.nuisance])
    noises = [sample.noise[:, own] for sample in evidence.samples if sample.name in suspects]
    change = sum((noise.mean(axis=0) ** 2 + (noise.var(axis=0) - 1) ** 2 / 2 for noise in noises), np.zeros(len(own)))
    return [int(i) for i in own[np.argsort(-change)[:_MOST_NUISANCE]]]


def _best(evidence: Evidence, latents: Sequence[str], faults: Sequence[Diagnostic]) -> Repair | None:
    study, suspects = evidence.study, _suspects(evidence, faults)
    refitter = Refitter(evidence, latents, _nuisance(evidence, suspects), suspects)
    stated, free = refitter.fit(study, _FULL_STEPS), refitter.saturated(study)

    def criterion(refit: Refit) -> float:
        return refit.deviance + refit.parameters * log(refitter.rows)

    def misfit(refit: Refit) -> float:
        return refit.deviance - free.deviance - (free.parameters - refit.parameters)

    tried = [
        (refitter.fit(amendment.study, _QUICK_STEPS, start), amendment)
        for amendment in amendments(study, latents, suspects)
        for start in _starts(refitter, amendment, stated.unmixing)
    ]
    finalists = sorted(tried, key=lambda entry: criterion(entry[0]))[:_FINALISTS]
    polished = [
        (refitter.fit(amendment.study, _FULL_STEPS, refit.unmixing), amendment) for refit, amendment in finalists
    ]
    if not polished:
        return None
    best, amendment = min(polished, key=lambda entry: criterion(entry[0]))
    if criterion(best) > criterion(stated) - _CLEAR_GAIN or misfit(best) > (1 - _MENDED) * misfit(stated):
        return None
    return None if _still_fails(refitter.evidence_under(amendment.study, best), latents, faults) else amendment.repair


def _still_fails(refitted: Evidence, latents: Sequence[str], faults: Sequence[Diagnostic]) -> bool:
    """Any check among the refitted latents counts, since a refit can move a fault to a neighbour.

    Real data always depart a little from the nuisance block, so that counts only where the worst fault lies in it.
    """
    inside = {*latents, *faults[0].latents}
    checks = (*mechanisms.check(refitted), *independence.check(refitted))
    return any(check.outcome == "failed" and inside.issuperset(check.latents) for check in checks)


def _starts(refitter: Refitter, amendment: Amendment, unmixing: Array) -> Iterator[Array]:
    yield unmixing
    if amendment.swapped:
        a, b = ([refitter.coordinates.index(i) for i in amendment.study.spans[q]] for q in amendment.swapped)
        if len(a) == len(b):
            swapped = unmixing.copy()
            swapped[[*a, *b]] = unmixing[[*b, *a]]
            yield swapped
