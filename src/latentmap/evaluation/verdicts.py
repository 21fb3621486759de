"""From the map and the checks to one verdict for each latent. In doubt, it is never `supported`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from latentmap.errors import listed
from latentmap.evaluation.amendments import Repair
from latentmap.evaluation.diagnostics import Diagnostic
from latentmap.evaluation.evidence import Evidence

Kind = Literal["supported", "weak", "contradicted", "untested"]
KINDS: tuple[Kind, ...] = ("supported", "weak", "contradicted", "untested")

_CONTRADICTING = ("mechanism", "independence", "continuity")
_WEAKENING = ("noise", "agreement", "curvature", "convergence")
_MORE_ROWS = "Collect more rows, or add a stronger intervention on {latent}."
_DISCRETE = "Make it a covariate, or split the rows by it into datasets."
_ADVICE = {
    "noise": "Compare averages over many rows, with `encode --unbiased`; or measure it with more or better features.",
    "curvature": "Fit again with another `--learner`: `neural` for noisy features, or `flow` for exact ones.",
    "convergence": "Fit again with more `--effort`, or with another `--learner`.",
    "independence": "The study may lack a latent, or the features are curved in this one: try `--learner neural`.",
    "likelihood": "Check the graph and the targets, or fit again with another `--learner`.",
    "overlap": "Add datasets in between, or use `--learner linear` if the features are linear in the latents.",
}


@dataclass(frozen=True)
class Verdict:
    """Whether one learned latent may be used as its name says.

    Attributes:
        verdict: "supported", "weak" (noisy or unstable), "contradicted" (the data disagree with the study here) or
            "untested" (the data cannot tell, or the map promises nothing).
        reasons: Sentences, the decisive one first.
        reliability: The share of the latent's variance that one row recovers, under the model.
        advice: What to do next.
        has_proof: Whether the map proves the latent free of some other factor.
    """

    verdict: Kind
    reasons: tuple[str, ...]
    reliability: float
    advice: str
    has_proof: bool

    def to_json(self) -> dict[str, Any]:
        """One entry of `verdicts` in `latentmap evaluate --json`."""
        return vars(self) | {"reasons": list(self.reasons)}


class _Objection(NamedTuple):
    verdict: Kind
    reason: str
    advice: str


def judge(evidence: Evidence, diagnostics: Sequence[Diagnostic], repairs: Sequence[Repair]) -> dict[str, Verdict]:
    faults = [check for check in diagnostics if _contradicts(evidence, check)]
    reach = [(fault, _reach(evidence, fault)) for fault in faults]
    verdicts = {}
    for latent in evidence.study.latents:
        checks = [check for check in diagnostics if latent in check.latents and check.outcome != "passed"]
        mending = _mending(evidence, latent, diagnostics, repairs)
        objections = [
            *_contradictions(evidence, latent, faults, mending),
            *_want_of_proof(evidence, latent),
            *_weaknesses(evidence, latent, checks),
            *(
                _Objection("untested", f"It rests on a part of the study that fails: {fault.message}.", mending)
                for fault, reached in reach
                if latent in reached and latent not in fault.latents
            ),
            *_doubts(evidence, latent, checks),
            *_doubts_of_the_proof(evidence, latent),
        ]
        verdict, _, advice = objections[0] if objections else _Objection("supported", "", _use(evidence, latent))
        reasons = tuple(dict.fromkeys(objection.reason for objection in objections)) or _support(evidence, latent)
        verdicts[latent] = Verdict(verdict, reasons, evidence.reliability[latent], advice, latent in evidence.promised)
    return verdicts


def _contradicts(evidence: Evidence, check: Diagnostic) -> bool:
    """The study says nothing of the nuisance block, so a correlation with that casts doubt, and no more."""
    is_of_nuisance = check.kind == "independence" and evidence.nuisance in check.latents
    return check.outcome == "failed" and check.kind in _CONTRADICTING and not is_of_nuisance


def _sentence(clause: str, latents: Sequence[str]) -> str:
    """A name keeps its own case."""
    return f"{clause}." if clause.startswith(tuple(f"{q} " for q in latents)) else f"{clause[0].upper()}{clause[1:]}."


def _reach(evidence: Evidence, fault: Diagnostic) -> set[str]:
    """What a fit bends to hide this fault: the relatives of the latents at fault, and of the datasets' targets."""
    study, graph = evidence.study, evidence.study.graph
    near = {*fault.latents, *(latent for name in fault.datasets for latent in study.changes(name))}
    return near | {other for q in near for other in (*graph.parents[q], *graph.children[q], *graph.spouses[q])}


def _mending(evidence: Evidence, latent: str, diagnostics: Sequence[Diagnostic], repairs: Sequence[Repair]) -> str:
    if any(check.kind == "curvature" and check.outcome == "failed" for check in diagnostics) and not repairs:
        return f"The learner may be at fault. {_ADVICE['curvature']}"
    if not repairs:
        return "Check the graph and the targets of these datasets, and fit again."
    nearest = next((repair for repair in repairs if latent in repair.latents), repairs[0])
    return f"Change the study, and fit again: {nearest.change}."


def _contradictions(
    evidence: Evidence, latent: str, faults: Sequence[Diagnostic], mending: str
) -> Iterator[_Objection]:
    for fault in faults:
        if latent in fault.latents:
            yield _Objection(
                "contradicted",
                _sentence(fault.message, fault.latents),
                _DISCRETE if fault.kind == "continuity" else mending,
            )
    for fault in (fault for fault in faults if fault.latents == (evidence.nuisance,)):
        if own := [name for name in fault.datasets if latent in evidence.study.changes(name)]:
            reason = f"In {listed(own, 3)}, more changes than {latent}: so do directions that the study does not name."
            yield _Objection("contradicted", reason, mending)


def _want_of_proof(evidence: Evidence, latent: str) -> Iterator[_Objection]:
    if latent == evidence.nuisance:
        reason = "It stands for all that varies in the data and is no latent of the study."
        yield _Objection("untested", reason, "Do not read a meaning into it.")
    elif latent not in evidence.promised:
        reason = "The map promises nothing: it may be a mixture of all the latents."
        yield _Objection(
            "untested", reason, "Make it a goal, and `latentmap plan` names the experiments that it needs."
        )


def _weaknesses(evidence: Evidence, latent: str, checks: Sequence[Diagnostic]) -> Iterator[_Objection]:
    for check in sorted(checks, key=lambda check: check.subject != "the fit"):
        if check.outcome == "failed" and check.kind in _WEAKENING:
            advice = _ADVICE.get(check.kind, _MORE_ROWS.format(latent=latent))
            is_unfinished = check.kind == "convergence" and not evidence.training["finished"]
            advice = "Finish it with `fit --resume`." if is_unfinished else advice
            yield _Objection("weak", _sentence(check.message, check.latents), advice)


def _doubts(evidence: Evidence, latent: str, checks: Sequence[Diagnostic]) -> Iterator[_Objection]:
    for check in checks:
        if not (_contradicts(evidence, check) or (check.outcome == "failed" and check.kind in _WEAKENING)):
            advice = _ADVICE[check.kind] if check.outcome == "failed" else _MORE_ROWS.format(latent=latent)
            yield _Objection("untested", _sentence(check.message, check.latents), advice)


def _doubts_of_the_proof(evidence: Evidence, latent: str) -> Iterator[_Objection]:
    study, result = evidence.study, evidence.map
    if study.drafted and not _is_ever_cut(evidence, latent):
        reason = "The study is a draft, and without a hard intervention no data can show this latent's causes."
        advice = "Read it as the part that its own conditions move; or confirm the graph, and remove `drafted`."
        yield _Objection("untested", reason, advice)
    # For a linear measurement, `pinning` has tested the fitted mechanisms. A curved one can also be swirled.
    if evidence.training["learner"] != "linear" and (others := result.fragile[latent]):
        caveat = result.caveats[latent, others[0]]
        reason = f"Its proof from {listed(others, 3)} is fragile: it fails {caveat.fails}."
        yield _Objection("untested", reason, "`latentmap plan` looks for experiments that give a sturdy proof.")


def _is_ever_cut(evidence: Evidence, latent: str) -> bool:
    return any(latent in dataset.hard for dataset in evidence.study.datasets.values())


def _support(evidence: Evidence, latent: str) -> tuple[str, ...]:
    result = evidence.map
    mixed = [other for other in result.may_depend_on[latent] if other != latent]
    proof = f"of all latents but {listed(mixed)}" if mixed else "of all other latents"
    reasons = [f"It is proved free {proof}, and every check that bears on it passed."]
    for group in (group for group in result.may_swap if latent in group):
        reasons.append(f"It may have come out in the place of {listed(q for q in group if q != latent)}.")
    if evidence.study.drafted:
        reasons.append("The graph and the targets are a draft, estimated from the same data.")
    return tuple(reasons)


def _use(evidence: Evidence, latent: str) -> str:
    mixed = [other for other in evidence.map.may_depend_on[latent] if other != latent]
    return f"Use it, as a function of {listed([latent, *mixed])}." if mixed else "Use it."


def blind_spots(evidence: Evidence) -> Iterator[str]:
    """What would leave a latent mixed, and every check passing."""
    if len(evidence.factors) > 1:
        yield (
            "A missing edge, where interventions only shift or scale a latent and do not cut it off from its causes. "
            "The learned latent is then the true one less its cause's effect."
        )
    yield "An intervention that also moves something which no other dataset moves. The two are learned as one latent."
    if min(evidence.reliability.values()) > 1 - 1e-6:
        yield "Measurement noise. This model takes the rows as exact, so any noise is part of its latents."
    yield "Whether a latent is what its name says. It is whatever its datasets change."
