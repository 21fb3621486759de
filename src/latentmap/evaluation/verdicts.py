"""From the map and the checks to one verdict for each latent. In doubt, it is never `supported`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from latentmap.errors import listed
from latentmap.evaluation.amendments import Repair
from latentmap.evaluation.checks import independence, mechanisms
from latentmap.evaluation.cuts import Cut, cuts
from latentmap.evaluation.diagnostics import Diagnostic
from latentmap.evaluation.evidence import Evidence, Sample

Kind = Literal["supported", "weak", "contradicted", "untested"]
KINDS: tuple[Kind, ...] = ("supported", "weak", "contradicted", "untested")

_CONTRADICTING = ("mechanism", "independence", "continuity")
_WEAKENING = ("convergence", "noise", "agreement", "curvature")  # the more basic first
_UNNAMED = 0.1  # of a dataset's squared shift; as much as the leak that a supported latent may have
# What a leak of 0.1 brings. A good curved fit can leave as much.
_OWN_ERROR = {"mechanism": mechanisms.MUST_SEE, "independence": independence.MUST_SEE}
_MORE_ROWS = "Collect more rows, or add a stronger intervention on {latent}."
_LOOK = "Look at the real images along it in `report`, and compare averages over many images."
_OF_A_DRAFT = "Read it as the part that its own conditions move; or confirm the graph, and remove `drafted`."
_OF_A_SHIFT = "Read it as the part that its own datasets move, unless you know that the graph lacks no cause of it."
_OF_A_NOISY_ROW = (
    "Compare averages of `encode --unbiased` over many rows, not single rows; or measure it with better features."
)
_OF_A_SMALL_FAULT = "Fit again with more `--effort` and another `--seed`. If the same fault returns, check the study."
_ONLY_SHIFTED = "The datasets change nothing of it but its mean"
_DISCRETE = "Make it a covariate, or split the rows by it into datasets."
_LACKS_A_LATENT = "If these datasets change something else too, add a latent for it, as a target of theirs."
_LINEAR_BY_ASSUMPTION = "The study assumes `mixing: linear`. Unless you know that, remove it, and fit again."
_LINEAR_BY_CHOICE = "`fit` expected no gain from a curved learner on these data, so take the latents as approximate."
_MORE_FLEXIBLE = {
    "linear": "Try `--learner neural`, and compare the verdicts.",
    "neural": "Fit again with more `--effort`; or, if the features have no noise, with `--learner flow`.",
    "flow": "Fit again with more `--effort`; or, if the features are noisy, with `--learner neural`.",
}
_ADVICE = {
    "noise": _OF_A_NOISY_ROW,
    "convergence": "Fit again with more `--effort`, or with another `--learner`.",
    "independence": "The study may lack a latent, or the features are curved in this one.",
    "likelihood": "Check the graph and the targets, or fit again with another `--learner`.",
    "overlap": "Add datasets in between, or use `--learner linear` if the features are linear in the latents.",
}


@dataclass(frozen=True)
class Verdict:
    """Whether one learned latent may be used as its name says.

    Attributes:
        verdict: "supported", "weak" (noisy or unstable), "contradicted" (the data disagree with the study here) or
            "untested" (the data cannot tell, or the map promises nothing).
        reasons: Sentences, the decisive one first, and the `caveats` last.
        reliability: The share of the latent's variance that one row recovers, under the model.
        advice: What to do next.
        has_proof: Whether the map proves the latent free of some other factor.
        caveats: What limits the proof itself, whatever the checks say: that it is fragile, that it rests on a draft,
            or that datasets hardly overlap.
    """

    verdict: Kind
    reasons: tuple[str, ...]
    reliability: float
    advice: str
    has_proof: bool
    caveats: tuple[str, ...] = ()

    @property
    def findings(self) -> tuple[str, ...]:
        """The reasons that are no caveats."""
        return tuple(reason for reason in self.reasons if reason not in self.caveats)

    def to_json(self) -> dict[str, Any]:
        """One entry of `verdicts` in `latentmap evaluate --json`."""
        return vars(self) | {"reasons": list(self.reasons), "caveats": list(self.caveats)}


class _Objection(NamedTuple):
    verdict: Kind
    reason: str
    advice: str


def judge(evidence: Evidence, diagnostics: Sequence[Diagnostic], repairs: Sequence[Repair]) -> dict[str, Verdict]:
    faults = [check for check in diagnostics if _contradicts(evidence, check)]
    slight = [fault for fault in faults if not repairs and _may_be_the_learners(evidence, fault)]
    clear = [fault for fault in faults if fault not in slight]
    reach = [(fault, _reach(evidence, fault)) for fault in faults]
    misses_curves = any(check.kind == "curvature" and check.outcome == "failed" for check in diagnostics)
    verdicts, cut_of = {}, cuts(evidence)
    for latent in evidence.study.latents:
        checks = [check for check in diagnostics if latent in check.latents and check.outcome != "passed"]
        mending = _how_to_mend(evidence, latent, repairs, misses_curves)
        of_nuisance = mending if repairs or misses_curves else _LACKS_A_LATENT
        objections = [
            *_contradictions(latent, clear, of_nuisance if latent == evidence.nuisance else mending),
            *([] if misses_curves else _side_effects(evidence, latent, clear, of_nuisance)),
            *_want_of_proof(evidence, latent),
            *_weaknesses(evidence, latent, checks),
            *(
                _Objection("untested", f"It rests on a part of the study that fails: {fault.message}.", mending)
                for fault, reached in reach
                if latent in reached and latent not in fault.latents and fault not in slight
            ),
            *(
                _Objection("untested", f"A small fault may be the learner's own: {fault.message}.", _OF_A_SMALL_FAULT)
                for fault, reached in reach
                if latent in reached and fault in slight
            ),
            *_doubts(evidence, latent, checks),
            *_doubts_of_the_graph(evidence, latent, cut_of.get(latent)),
            *_doubts_of_the_proof(evidence, latent),
        ]
        if objections:
            verdict, _, advice = objections[0]
            reasons = tuple(dict.fromkeys(objection.reason for objection in objections))
        else:
            verdict, (reasons, advice) = "supported", _support(evidence, latent, cut_of[latent])
        caveats, has_proof = tuple(_caveats(evidence, latent, diagnostics)), latent in evidence.promised
        reliability = evidence.reliability[latent]
        verdicts[latent] = Verdict(verdict, (*reasons, *caveats), reliability, advice, has_proof, caveats)
    return verdicts


def _contradicts(evidence: Evidence, check: Diagnostic) -> bool:
    """The study says nothing of the nuisance block, so a correlation with that casts doubt, and no more."""
    is_of_nuisance = check.kind == "independence" and evidence.nuisance in check.latents
    return check.outcome == "failed" and check.kind in _CONTRADICTING and not is_of_nuisance


def _may_be_the_learners(evidence: Evidence, fault: Diagnostic) -> bool:
    """A network is only ever nearly right, and enough rows show that. The linear learner's fit is exact."""
    return evidence.training["learner"] != "linear" and fault.size < _OWN_ERROR.get(fault.kind, 0)


def _sentence(clause: str, latents: Sequence[str]) -> str:
    """The clause with a capital and a full stop. A latent's name keeps its own case."""
    return f"{clause}." if clause.startswith(tuple(f"{q} " for q in latents)) else f"{clause[0].upper()}{clause[1:]}."


def _reach(evidence: Evidence, fault: Diagnostic) -> set[str]:
    """What a fit bends to hide this fault: the relatives of the latents at fault, and of the datasets' targets."""
    study, graph = evidence.study, evidence.study.graph
    near = {*fault.latents, *(latent for name in fault.datasets for latent in study.changes(name))}
    return near | {other for q in near for other in (*graph.parents[q], *graph.children[q], *graph.spouses[q])}


def _how_to_mend(evidence: Evidence, latent: str, repairs: Sequence[Repair], misses_curves: bool) -> str:
    """A learner that misses curves fails other checks too, and a repair of the study would only paper over that."""
    if repairs:
        nearest = next((repair for repair in repairs if latent in repair.latents), repairs[0])
        of_the_study = f"test one hypothesis: {nearest.change}, and fit again"
    else:
        of_the_study = "check the graph and the targets of these datasets, and fit again"
    if not misses_curves:
        assumption = f" {_LINEAR_BY_ASSUMPTION}" if evidence.study.assume.mixing == "linear" and not repairs else ""
        return _sentence(of_the_study, ()) + assumption
    if (flexible := _against_curves(evidence)) == _LINEAR_BY_CHOICE:
        return f"{_sentence(of_the_study, ())} Curves may be at fault too, but {flexible}"
    return f"The learner misses curves, and may be at fault. {flexible} If this remains, {of_the_study}."


def _against_curves(evidence: Evidence) -> str:
    """Where `fit` had a reason for the linear learner, the advice must not send the user round in a circle."""
    learner = evidence.training["learner"]
    if learner == "linear" and evidence.study.assume.mixing == "linear":
        return _LINEAR_BY_ASSUMPTION
    if learner == "linear" and evidence.training.get("requested_learner") == "auto" and evidence.training["finished"]:
        return _LINEAR_BY_CHOICE
    return _MORE_FLEXIBLE[learner]


def _contradictions(latent: str, faults: Sequence[Diagnostic], mending: str) -> Iterator[_Objection]:
    for fault in (fault for fault in faults if latent in fault.latents):
        advice = _DISCRETE if fault.kind == "continuity" else mending
        yield _Objection("contradicted", _sentence(fault.message, fault.latents), advice)


def _side_effects(evidence: Evidence, latent: str, faults: Sequence[Diagnostic], advice: str) -> Iterator[_Objection]:
    """These mean little where the learner misses curves, since the nuisance block then takes those up."""
    for fault in (fault for fault in faults if fault.latents == (evidence.nuisance,)):
        samples = (s for s in evidence.samples if s.name in fault.datasets and latent in evidence.study.changes(s.name))
        if own := [sample.name for sample in samples if _unnamed_share(evidence, sample) > _UNNAMED]:
            reason = f"In {listed(own, 3)}, more changes than {latent}: so do directions that the study does not name."
            yield _Objection("contradicted", reason, advice)


def _unnamed_share(evidence: Evidence, sample: Sample) -> float:
    """Of the sample's shift, the share in the nuisance block. A change of spread alone may be the features' noise."""
    assert evidence.nuisance is not None
    nuisance, (slopes, offset, recovered) = evidence.study.spans[evidence.nuisance], evidence.plainest.law
    shift = slopes @ sample.calibrated.mean(axis=0) + offset
    shift[nuisance] = 0
    named = max(float(shift @ recovered @ shift), 1)
    unnamed = max(float((sample.noise[:, nuisance].mean(axis=0) ** 2).sum()) - len(nuisance) / len(sample), 0)
    return unnamed / (unnamed + named)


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
    advice = _ADVICE | {"curvature": _against_curves(evidence)}
    if evidence.training["learner"] == "flow":
        advice["noise"] = "A flow takes the features as exact, which these are not. Fit again with `--learner auto`."
    if not evidence.training["finished"]:
        advice["convergence"] = "Finish it with `fit --resume`."
    for kind in _WEAKENING:
        for check in (check for check in checks if check.kind == kind and check.outcome == "failed"):
            reason = _sentence(check.message, check.latents)
            yield _Objection("weak", reason, advice.get(kind, _MORE_ROWS.format(latent=latent)))


def _doubts(evidence: Evidence, latent: str, checks: Sequence[Diagnostic]) -> Iterator[_Objection]:
    for check in checks:
        if not (_contradicts(evidence, check) or (check.outcome == "failed" and check.kind in _WEAKENING)):
            advice = _ADVICE[check.kind] if check.outcome == "failed" else _MORE_ROWS.format(latent=latent)
            advice = _LOOK if check.subject == "the encoder" else advice
            yield _Objection("untested", _sentence(check.message, check.latents), advice)


def _doubts_of_the_graph(evidence: Evidence, latent: str, cut: Cut | None) -> Iterator[_Objection]:
    """Where the data would look just the same if the latent were only the part that its causes do not explain."""
    if cut is None:
        return
    if cut.possible_causes and cut.only_shifts:
        sign = "Its hard interventions only move its mean, as shifts would" if cut.is_declared else _ONLY_SHIFTED
        reason = f"{sign}, so no data can show whether it lacks the effect of {listed(cut.possible_causes, 3)}."
        yield _Objection("untested", reason, _OF_A_SHIFT)
    elif cut.is_declared and not cut.changes_causes and (parents := evidence.study.graph.parents[latent]):
        reason = (
            f"Its hard interventions cut no visible effect of {listed(parents, 3)}. Either there is none, or they are "
            "not hard, and that effect is missing from the learned latent."
        )
        yield _Objection("untested", reason, "Remove the edge, or declare the interventions soft, and fit again.")
    if evidence.study.drafted:
        reason = "Its graph is only a draft, and a cause that the draft missed need not fail any check."
        yield _Objection("untested", reason, _OF_A_DRAFT)


def _doubts_of_the_proof(evidence: Evidence, latent: str) -> Iterator[_Objection]:
    if evidence.study.assume.mixing == "linear" and evidence.training["learner"] != "linear":
        reason = "The map assumes a linear mixing, and so speaks only of a linear learner."
        yield _Objection("untested", reason, "Fit again with `--learner linear`, or remove `mixing` from `assume`.")
    # For a linear measurement, `pinning` has tested the fitted mechanisms. A curved one can also be swirled.
    if evidence.training["learner"] != "linear" and (others := evidence.fragile[latent]):
        reason = f"With a curved measurement, no check can tell whether its proof from {listed(others, 3)} applies."
        yield _Objection("untested", reason, "`latentmap plan` looks for experiments that give a sturdy proof.")


def _caveats(evidence: Evidence, latent: str, diagnostics: Sequence[Diagnostic]) -> Iterator[str]:
    if evidence.study.drafted and latent != evidence.nuisance:
        if_hard = ", and hold only if its conditions are really hard" if _is_ever_cut(evidence, latent) else ""
        yield f"The map is a draft: its graph and targets were estimated from the same data{if_hard}."
    by_failure: dict[str, list[str]] = {}
    for other, caveat in evidence.fragile[latent].items():
        by_failure.setdefault(caveat.fails, []).append(other)
    for fails, others in by_failure.items():
        yield f"Its proof from {listed(others, 3)} is fragile: it fails {fails}."
    for check in (check for check in diagnostics if check.kind == "overlap" and check.outcome != "failed"):
        if apart := [name for name in check.datasets if latent in evidence.study.changes(name)]:
            is_linear = evidence.training["learner"] == "linear"
            condition = "the features are linear in the latents" if is_linear else "the datasets in between join them"
            yield f"Other datasets hardly overlap with {listed(apart, 3)}, so its proof holds only if {condition}."


def _is_ever_cut(evidence: Evidence, latent: str) -> bool:
    return any(latent in dataset.hard for dataset in evidence.study.datasets.values())


def _support(evidence: Evidence, latent: str, cut: Cut) -> tuple[tuple[str, ...], str]:
    """The reasons and the advice for a latent to which nothing objects."""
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
    return tuple(reasons), f"{use}."


def blind_spots(evidence: Evidence) -> Iterator[str]:
    """What would leave a latent mixed, and every check passing."""
    if len(evidence.factors) > 1:
        yield (
            "A missing edge, where interventions only shift or scale a latent and do not cut it off from its causes. "
            "The learned latent is then the true one less its cause's effect."
        )
    yield "An intervention that also moves something which no other dataset moves. The two are learned as one latent."
    if evidence.training["learner"] == "flow":
        yield "Noise in features that are hardly more than the latents. A flow takes it for part of the latents."
    yield "Anything else that moves the features just as a latent does. It becomes part of that latent."
    yield "Whether a latent is what its name says. It is whatever its datasets change."
