"""From the map and the checks to two verdicts for each latent. In doubt, neither is `supported`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from latentmap.errors import listed
from latentmap.evaluation import effect_guards, row_guards
from latentmap.evaluation.amendments import Repair
from latentmap.evaluation.cuts import Cut
from latentmap.evaluation.diagnostics import Diagnostic
from latentmap.evaluation.evidence import Evidence
from latentmap.evaluation.guards import KINDS, Kind, Ruling, objections

__all__ = ["KINDS", "QUESTIONS", "Verdict", "blind_spots", "judge"]

QUESTIONS = {
    "effects": "May it be used to compare conditions?",
    "verdict": "May its value for a single row be used as the map says?",
}


@dataclass(frozen=True)
class Verdict:
    """What one learned latent may be used for: to read single rows, and to compare conditions.

    Attributes:
        verdict: Of single rows. It is "supported", "weak" (noisy or unstable), "contradicted" (the data disagree with
            the study here) or "untested" (the data cannot tell, or the map promises nothing).
        reasons: Sentences, the decisive one first, and the `caveats` last.
        reliability: The share of the latent's variance that one row recovers, under the model.
        advice: What to do next.
        has_proof: Whether the map proves the latent free of some other factor.
        caveats: What limits the proof itself, whatever the checks say: that it is fragile, that it rests on a draft,
            or that datasets hardly overlap.
        effects: Whether the latent may be used to compare conditions, as one of the same four words.
        effects_reasons: Sentences, the decisive one first.
        effects_advice: What to do next about its effects.
        guarantee: What the map adds: what the latent is proved free of, and what only a hard intervention could show.
    """

    verdict: Kind
    reasons: tuple[str, ...]
    reliability: float
    advice: str
    has_proof: bool
    caveats: tuple[str, ...] = ()
    effects: Kind = "untested"
    effects_reasons: tuple[str, ...] = ()
    effects_advice: str = ""
    guarantee: str = ""

    @property
    def findings(self) -> tuple[str, ...]:
        """The reasons that are no caveats."""
        return self.reasons[: len(self.reasons) - len(self.caveats)]

    def to_json(self) -> dict[str, Any]:
        """One entry of `verdicts` in `latentmap evaluate --json`."""
        return {key: list(value) if isinstance(value, tuple) else value for key, value in vars(self).items()}


def judge(evidence: Evidence, diagnostics: Sequence[Diagnostic], repairs: Sequence[Repair]) -> dict[str, Verdict]:
    findings, verdicts = row_guards.Findings(evidence, diagnostics, repairs), {}
    replication = effect_guards.Replication(evidence.summary) if evidence.summary else None
    for latent in evidence.study.latents:
        case = row_guards.Case(latent, findings)
        rows = objections(row_guards.GUARDS, case) or _support(evidence, latent, findings.cuts[latent])
        effects = _for_effects(case, rows, replication)
        caveats = tuple(_caveats(evidence, latent, diagnostics))
        verdicts[latent] = Verdict(
            rows.verdict,
            (*rows.reasons, *caveats),
            evidence.reliability[latent],
            rows.advice,
            has_proof=latent in evidence.promised,
            caveats=caveats,
            effects=effects.verdict,
            effects_reasons=effects.reasons,
            effects_advice=effects.advice,
            guarantee=_guarantee(evidence, latent, case.cut),
        )
    return verdicts


def _for_effects(case: row_guards.Case, rows: Ruling, replication: effect_guards.Replication | None) -> Ruling:
    if case.latent == case.evidence.nuisance:
        return Ruling("untested", ("It is no latent of the study, and has no effects.",), "")
    if replication is None:
        reason = "The model keeps no effects: its study has nothing to compare, or an earlier release made it."
        return Ruling("untested", (reason,), "Name the reference under `control` if there is one, and fit again.")
    if case.evidence.study.dims[case.latent] > 1:
        reason = "It is a vector, whose coordinates may mix freely, so it has no direction that could return."
        return Ruling("untested", (reason,), "Compare conditions by all of its coordinates together.")
    own = effect_guards.Case(case, rows, replication, replication.summary.factors.latents.index(case.latent))
    return objections(effect_guards.GUARDS, own) or effect_guards.support(own)


def _guarantee(evidence: Evidence, latent: str, cut: Cut | None) -> str:
    if cut is None:
        return ""
    if latent not in evidence.promised:
        return "The map does not prove it free of any other factor."
    mixed = [other for other in evidence.map.may_depend_on[latent] if other not in (latent, evidence.nuisance)]
    condition = "If the draft is right" if evidence.study.drafted else "If the study is right"
    proof = f"{condition}, it is proved free of all other factors{f' but {listed(mixed, 4)}' if mixed else ''}."
    if cut.is_declared or not cut.possible_causes:
        return proof
    return f"{proof} Only a hard intervention on it could show whether it lacks the effect of another factor."


def _caveats(evidence: Evidence, latent: str, diagnostics: Sequence[Diagnostic]) -> Iterator[str]:
    if evidence.study.drafted and latent != evidence.nuisance:
        if_hard = ", and hold only if its conditions are really hard" if _is_ever_cut(evidence, latent) else ""
        yield f"The map is a draft: its graph and targets were estimated from the same data{if_hard}."
    by_failure: dict[str, list[str]] = {}
    for other in evidence.map.fragile[latent]:
        by_failure.setdefault(evidence.map.caveats[latent, other].fails, []).append(other)
    for fails, others in by_failure.items():
        yield f"Its proof from {listed(others, 3)} is fragile: it fails {fails}."
    for check in (check for check in diagnostics if check.kind == "overlap" and check.outcome != "failed"):
        if apart := [name for name in check.datasets if latent in evidence.study.changes(name)]:
            condition = "the features are linear in the latents" if evidence.is_linear else "other datasets join them"
            yield f"Other datasets hardly overlap with {listed(apart, 3)}, so its proof holds only if {condition}."


def _is_ever_cut(evidence: Evidence, latent: str) -> bool:
    return any(latent in dataset.hard for dataset in evidence.study.datasets.values())


def _support(evidence: Evidence, latent: str, cut: Cut) -> Ruling:
    """Of a latent to which nothing objects."""
    mixed = [other for other in evidence.map.may_depend_on[latent] if other != latent]
    proof = f"of all latents but {listed(mixed, 4)}" if mixed else "of all other latents"
    reasons = [f"It is proved free {proof}, and every check that bears on it passed."]
    for group in (group for group in evidence.map.may_swap if latent in group):
        reasons.append(f"It may have come out in the place of {listed(q for q in group if q != latent)}.")
    use = f"Use it, as a function of {listed([latent, *mixed], 5)}" if mixed else "Use it"
    if cut.possible_causes and not cut.is_declared:
        reasons.append("No dataset cuts it off from its causes, so a cause that the study lacks might not show.")
        use += ", if the graph lacks no cause of it"
    elif cut.possible_causes and not cut.changes_causes:
        reasons.append("No data can confirm that its interventions are hard, since it shows no cause for them to cut.")
        use += ", if they really are hard, or if the graph lacks no cause of it"
    return Ruling("supported", tuple(reasons), f"{use}.")


def blind_spots(evidence: Evidence) -> Iterator[str]:
    """What would leave a latent mixed, and every check passing."""
    if len(evidence.factors) > 1:
        yield (
            "A missing edge, where interventions only shift or scale a latent and do not cut it off from its causes. "
            "The learned latent is then the true one less its cause's effect."
        )
    yield "An intervention that also moves something which no other dataset moves. The two are learned as one latent."
    if evidence.is_exact:
        yield "Noise in features that are hardly more than the latents. A flow takes it for part of the latents."
    if evidence.summary:
        yield "A batch or a place on the plate that all units of a condition share, and that is no covariate."
    yield "Anything else that moves the features just as a latent does. It becomes part of that latent."
    yield "Whether a latent is what its name says. It is whatever its datasets change."
