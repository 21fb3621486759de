"""May a latent's value for a single row be used as the map says? The grounds on which it may not, worst first."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from latentmap.errors import listed
from latentmap.evaluation.amendments import Repair
from latentmap.evaluation.checks import independence, mechanisms
from latentmap.evaluation.cuts import Cut, cuts
from latentmap.evaluation.diagnostics import Diagnostic
from latentmap.evaluation.evidence import Evidence, Sample
from latentmap.evaluation.guards import Guard

LARGE_LEAK = 0.1  # more than a supported latent may have
# What such a leak brings. A good curved fit can leave as much.
_OWN_ERROR = {"mechanism": mechanisms.MUST_DETECT, "independence": independence.MUST_DETECT}


@dataclass(frozen=True, eq=False)
class Findings:
    """What the checks found of a whole fit."""

    evidence: Evidence
    diagnostics: Sequence[Diagnostic]
    repairs: Sequence[Repair]

    @cached_property
    def cuts(self) -> Mapping[str, Cut]:
        return cuts(self.evidence)

    @cached_property
    def misses_curves(self) -> bool:
        return any(check.kind == "curvature" and check.outcome == "failed" for check in self.diagnostics)

    @cached_property
    def faults(self) -> Mapping[Diagnostic, set[str]]:
        """The failed checks of the study, each with the latents that a fit would bend to hide it.

        The study says nothing of the nuisance block, so a correlation with that is none of them.
        """
        study, graph, found = self.evidence.study, self.evidence.study.graph, {}
        for check in self.diagnostics:
            is_of_nuisance = check.kind == "independence" and self.evidence.nuisance in check.latents
            if check.outcome == "failed" and check.kind in (*_OWN_ERROR, "continuity") and not is_of_nuisance:
                near = {*check.latents, *(latent for name in check.datasets for latent in study.changes(name))}
                found[check] = near.union(*((*graph.parents[q], *graph.children[q], *graph.spouses[q]) for q in near))
        return found

    def is_slight(self, fault: Diagnostic) -> bool:
        """A network is only ever nearly right, and enough rows show that. A linear fit is exact."""
        return not (self.repairs or self.evidence.is_linear) and fault.size < _OWN_ERROR.get(fault.kind, 0)


@dataclass(frozen=True, eq=False)
class Case:
    """One latent of a fit."""

    latent: str
    findings: Findings

    @property
    def evidence(self) -> Evidence:
        return self.findings.evidence

    @property
    def cut(self) -> Cut | None:
        return self.findings.cuts.get(self.latent)

    @cached_property
    def checks(self) -> list[Diagnostic]:
        """Those that bear on it, and did not pass."""
        return [one for one in self.findings.diagnostics if one.outcome != "passed" and self.latent in one.latents]


def _failed(kind: str) -> Callable[[Case], list[str]]:
    return lambda case: [check.sentence for check in case.checks if check.kind == kind and check.outcome == "failed"]


def _undecided(case: Case) -> list[str]:
    return [check.sentence for check in case.checks if check.outcome != "failed"]


def _clear_faults(kind: str) -> Callable[[Case], list[str]]:
    return lambda case: [
        check.sentence
        for check in case.checks
        if check.kind == kind and check in case.findings.faults and not case.findings.is_slight(check)
    ]


def _side_effects(case: Case) -> Iterator[str]:
    """These mean little where the learner misses curves, since the nuisance block then takes those up."""
    evidence, findings = case.evidence, case.findings
    for fault in findings.faults:
        if fault.latents == (evidence.nuisance,) and not (findings.misses_curves or findings.is_slight(fault)):
            samples = (s for s in evidence.changing[case.latent] if s.name in fault.datasets)
            if own := listed((sample.name for sample in samples if _unnamed_share(evidence, sample) > LARGE_LEAK), 3):
                yield f"In {own}, more changes than {case.latent}: so do directions that the study does not name."


def _unnamed_share(evidence: Evidence, sample: Sample) -> float:
    """Of the sample's shift, the share in the nuisance block. A change of spread alone may be the features' noise."""
    assert evidence.nuisance is not None
    nuisance, (slopes, offset, recovered) = evidence.study.spans[evidence.nuisance], evidence.reference.law
    shift = slopes @ sample.calibrated.mean(axis=0) + offset
    shift[nuisance] = 0
    named = max(float(shift @ recovered @ shift), 1)
    unnamed = max(float((sample.noise[:, nuisance].mean(axis=0) ** 2).sum()) - len(nuisance) / len(sample), 0)
    return unnamed / (unnamed + named)


def _nuisance(case: Case) -> Iterator[str]:
    if case.latent == case.evidence.nuisance:
        yield "It stands for all that varies in the data and is no latent of the study."


def _no_proof(case: Case) -> Iterator[str]:
    if case.latent in case.evidence.factors and case.latent not in case.evidence.promised:
        yield "The map promises nothing: it may be a mixture of all the latents."


def _faults_nearby(case: Case) -> Iterator[str]:
    for fault, reach in case.findings.faults.items():
        if case.latent in reach and case.latent not in fault.latents and not case.findings.is_slight(fault):
            yield f"It rests on a part of the study that fails: {fault.message}."


def _slight_faults(case: Case) -> Iterator[str]:
    for fault, reach in case.findings.faults.items():
        if case.latent in reach and case.findings.is_slight(fault):
            yield f"A small fault may be the learner's own: {fault.message}."


def _tied_to_nuisance(case: Case) -> Iterator[str]:
    for check in case.checks:
        if check.kind == "independence" and check.outcome == "failed" and check not in case.findings.faults:
            yield check.sentence


def _no_new_unit(case: Case) -> Iterator[str]:
    evidence = case.evidence
    own = {name for sample in evidence.changing[case.latent] for name in sample.datasets} or set(evidence.held_out)
    if evidence.study.unit and not any(evidence.held_out[name].independent for name in own & set(evidence.held_out)):
        yield "The fit has seen every unit of its datasets, so nothing shows that it holds in a new one."


def _only_shifted(case: Case) -> Iterator[str]:
    """The data would look just the same if the latent were only the part that its causes do not explain."""
    if (cut := case.cut) and cut.possible_causes and cut.only_shifts:
        sign = "The datasets change nothing of it but its mean"
        if cut.is_declared:
            sign = "Its hard interventions only move its mean, as shifts would"
        yield f"{sign}, so no data can show whether it lacks the effect of {listed(cut.possible_causes, 3)}."


def _nothing_cut(case: Case) -> Iterator[str]:
    parents = case.evidence.study.graph.parents[case.latent]
    if (cut := case.cut) and cut.is_declared and parents and not cut.changes_causes:
        yield (
            f"Its hard interventions cut no visible effect of {listed(parents, 3)}. Either there is none, or they are "
            "not hard, and that effect is missing from the learned latent."
        )


def _draft(case: Case) -> Iterator[str]:
    if case.evidence.study.drafted and case.latent in case.evidence.factors:
        yield "Its graph is only a draft, and a cause that the draft missed need not fail any check."


def _curved_but_assumed_linear(case: Case) -> Iterator[str]:
    if case.evidence.study.assume.mixing == "linear" and not case.evidence.is_linear:
        yield "The map assumes a linear mixing, and so speaks only of a linear learner."


def _curved_and_fragile(case: Case) -> Iterator[str]:
    """For a linear measurement, `pinning` has tested the fitted mechanisms. A curved one can also be swirled."""
    if not case.evidence.is_linear and (others := case.evidence.map.fragile[case.latent]):
        yield f"With a curved measurement, no check can tell whether its proof from {listed(others, 3)} applies."


def _mend(case: Case) -> str:
    """A learner that misses curves fails other checks too, and a repair of the study would only paper over that."""
    evidence, repairs = case.evidence, case.findings.repairs
    step = "Check the graph and the targets of these datasets, and fit again."
    if repairs:
        nearest = next((repair for repair in repairs if case.latent in repair.latents), repairs[0])
        step = f"Test one hypothesis: {nearest.change}, and fit again."
    if case.findings.misses_curves and _chose_linear(evidence):
        return f"{step} Curves may be at fault too, though `fit` expected no gain from a curved learner."
    if case.findings.misses_curves:
        return f"The learner misses curves, and may be at fault. {_follow_curves(case)} The study comes next. {step}"
    if case.latent == evidence.nuisance and not repairs:
        return _add_a_latent(case)
    return f"{step} {_follow_curves(case)}" if _assumes_linear(evidence) and not repairs else step


def _add_a_latent(case: Case) -> str:
    if case.findings.repairs:
        return _mend(case)
    return "If these datasets change something else too, add a latent for it, as a target of theirs."


def _assumes_linear(evidence: Evidence) -> bool:
    return evidence.is_linear and evidence.study.assume.mixing == "linear"


def _chose_linear(evidence: Evidence) -> bool:
    is_chosen = evidence.training.get("requested_learner") == "auto" and evidence.training["finished"]
    return bool(is_chosen) and evidence.is_linear and not _assumes_linear(evidence)


def _follow_curves(case: Case) -> str:
    """Where `fit` had a reason for the linear learner, the advice must not send the user round in a circle."""
    if _assumes_linear(case.evidence):
        return "The study assumes `mixing: linear`. Unless you know that, remove it, and fit again."
    if _chose_linear(case.evidence):
        return "`fit` expected no gain from a curved learner on these data. Do not rely on single rows."
    return case.evidence.advice_on_curves


def _finish(case: Case) -> str:
    if case.evidence.training["finished"]:
        return "Fit again with more `--effort`, or with another `--learner`."
    return "Finish it with `fit --resume`."


def _allow_for_noise(case: Case) -> str:
    if case.evidence.is_exact:
        return "This learner takes the features as exact, which these are not. Fit again with `--learner auto`."
    return "Compare conditions with `effects`. To rank single rows, keep to plain `encode`: `--unbiased` is noisier."


def _more_rows(case: Case) -> str:
    return f"Collect more {case.evidence.replicates}, or add a stronger intervention on {case.latent}."


def _decide(case: Case) -> str:
    if case.evidence.is_partial:  # no number of rows would tell its noise
        return "Look at the real images along it in `report`, and compare averages over many images."
    if not case.evidence.changing[case.latent] and case.latent in case.evidence.targets:
        return "Its datasets have too few rows for any check of single rows. Go by its verdict for effects."
    return _more_rows(case)


GUARDS: tuple[Guard[Case], ...] = (
    Guard("a changed mechanism", "contradicted", _clear_faults("mechanism"), _mend),
    Guard("a lost independence", "contradicted", _clear_faults("independence"), _mend),
    Guard(
        "discrete values",
        "contradicted",
        _failed("continuity"),
        "Make it a covariate, or split the rows by it into datasets.",
    ),
    Guard("side effects", "contradicted", _side_effects, _add_a_latent),
    Guard("the nuisance block", "untested", _nuisance, "Do not read a meaning into it."),
    Guard(
        "no proof", "untested", _no_proof, "Make it a goal, and `latentmap plan` names the experiments that it needs."
    ),
    Guard("an unfinished fit", "weak", _failed("convergence"), _finish),
    Guard("noisy rows", "weak", _failed("noise"), _allow_for_noise),
    Guard("fits that disagree", "weak", _failed("agreement"), _more_rows),
    Guard("missed curves", "weak", _failed("curvature"), _follow_curves),
    Guard(
        "rows that escape",
        "untested",
        _failed("hardness"),
        "Declare those interventions soft; or keep the rows that `encode --responders` marks. Then fit again.",
    ),
    Guard("a fault nearby", "untested", _faults_nearby, _mend),
    Guard(
        "a slight fault",
        "untested",
        _slight_faults,
        "Fit again with more `--effort` and another `--seed`. If the same fault returns, check the study.",
    ),
    Guard(
        "a tie to the nuisance block",
        "untested",
        _tied_to_nuisance,
        "The study may lack a latent, or the features are curved in this one.",
    ),
    Guard(
        "datasets that lie apart",
        "untested",
        _failed("overlap"),
        "Add datasets in between, or use `--learner linear` if the features are linear in the latents.",
    ),
    Guard(
        "a better fit without the study",
        "untested",
        _failed("likelihood"),
        "Check the graph and the targets, or fit again with another `--learner`.",
    ),
    Guard("an undecided check", "untested", _undecided, _decide),
    Guard("no new unit", "untested", _no_new_unit, "Run its datasets in three units or more."),
    Guard(
        "only shifts",
        "untested",
        _only_shifted,
        "Read it as the part that its own datasets move, unless you know that the graph lacks no cause of it.",
    ),
    Guard(
        "nothing cut", "untested", _nothing_cut, "Remove the edge, or declare the interventions soft, and fit again."
    ),
    Guard(
        "a draft",
        "untested",
        _draft,
        "Read it as the part that its own conditions move; or confirm the graph, and remove `drafted`.",
    ),
    Guard(
        "a curved fit of a linear study",
        "untested",
        _curved_but_assumed_linear,
        "Fit again with `--learner linear`, or remove `mixing` from `assume`.",
    ),
    Guard(
        "a curved fit of a fragile proof",
        "untested",
        _curved_and_fragile,
        "`latentmap plan` looks for experiments that give a sturdy proof.",
    ),
)
