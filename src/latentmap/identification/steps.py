"""The steps of a proof, as sentences."""

from __future__ import annotations

from dataclasses import dataclass, replace

from latentmap.errors import counted, listed
from latentmap.identification.contrasts import contrasts_without
from latentmap.identification.proof import Proof
from latentmap.identification.slicing import Use

SOURCES = {
    "first order": "Prop. 3",
    "independence": "Prop. 5, generalised",
    "second order (a)": "Prop. 4",
    "second order (b)": "beyond the paper",
    "closed sets": "assumes general changes",
    "span": "assumes a linear mixing",
    "score": "assumes a linear mixing and nonlinear mechanisms",
}
_HOW_FIXED = {
    "closed sets": "and at any one point, their slopes are enough to fix",
    "span": "and since a linear mixing is the same everywhere, their slopes at all points together fix",
    "score": "and since mechanisms are nonlinear and the mixing is linear, their slopes at all points together fix",
}


@dataclass(frozen=True)
class ProofStep:
    """One step of a proof.

    Attributes:
        rule: The name of the rule, such as "first order".
        source: The paper's proposition behind the rule, or the assumption that allows it.
        datasets: Those that the step uses.
        reason: Why the rule applies, in words.
        conclusion: What follows, in words.
        rests_on: The numbers of the earlier steps that it needs, counted from 1.
    """

    rule: str
    source: str
    datasets: tuple[str, ...]
    reason: str
    conclusion: str
    rests_on: tuple[int, ...]

    def __str__(self) -> str:
        steps = "steps" if len(self.rests_on) > 1 else "step"
        earlier = f", with {steps} {listed(map(str, self.rests_on), most=30)}" if self.rests_on else ""
        return f"{self.reason}. So {self.conclusion} ({self.rule}: {self.source}{earlier})."


def told_steps(proof: Proof, uses: list[Use]) -> tuple[ProofStep, ...]:
    """First-order steps that differ only in the latent that they remove are told as one."""
    merged: list[Use] = []
    place: dict[int, int] = {}
    for use in uses:
        premises = {place[number] for number in use.premises}
        alike = (n for n, m in enumerate(merged, 1) if n > max(premises, default=0) and _same_comparison(proof, m, use))
        if number := next(alike, None):
            first = merged[number - 1]
            first.step = first.step._replace(true=first.step.true | use.step.true)
            first.premises |= premises
        else:
            merged.append(replace(use, premises=premises))
        place[use.number] = number or len(merged)
    return tuple(_told(proof, use) for use in merged)


def _same_comparison(proof: Proof, one: Use, other: Use) -> bool:
    if one.step.rule != "first order" or other.step.rule != "first order":
        return False
    factors_on = proof.evidence.factors_on
    has_one_contrast = len(one.datasets) == 2
    cancel_alike = has_one_contrast or factors_on[one.step.about[0]] == factors_on[other.step.about[0]]
    return one.step.learned == other.step.learned and one.datasets == other.datasets and cancel_alike


def _told(proof: Proof, use: Use) -> ProofStep:
    evidence, step = proof.evidence, use.step
    learned, true = evidence.names(step.learned), evidence.names(step.true)
    conclusion = f"learned {listed(learned)} {'does' if len(learned) == 1 else 'do'} not depend on {listed(true)}"
    if step.rule == "independence":
        source, reason = _independence(proof, use)
    elif use.families:
        source, reason = SOURCES[step.rule], _closed_set(proof, use)
    else:
        about = [evidence.latent[coordinate] for coordinate in step.about]
        contrasts = contrasts_without(evidence.study, use.datasets, about)
        left = listed(dict.fromkeys(str(factor) for contrast in contrasts for factor in contrast.left))
        gone = listed(true).replace(" and ", " or ") if step.rule == "first order" else f"both {listed(about)}"
        source = SOURCES[step.rule]
        reason = (
            f"In the {counted(len(contrasts), 'log-density comparison').removeprefix('1 ')} "
            f"{listed((f'({contrast})' for contrast in contrasts), most=20)}, every factor with {gone} cancels, "
            f"and only versions of {left} remain"
        )
        if step.rule != "first order":
            product = "square" if step.rule.endswith("(a)") else "cross term"
            reason += f"; their mixed derivative is zero, which forces the {product} of learned {listed(learned)}"
    return ProofStep(step.rule, source, tuple(use.datasets), reason, conclusion, tuple(sorted(use.premises)))


def _independence(proof: Proof, use: Use) -> tuple[str, str]:
    evidence, (v, closed, cut) = proof.evidence, use.step.about
    blanket = proof.rules.independence.blanket(v, closed, cut)
    name, given = evidence.latent[v], f" given {listed(evidence.names(blanket))}" if blanket else ""
    is_papers = not blanket and closed | 1 << v == evidence.everything
    rest, whole = listed(evidence.names(closed & ~blanket)), listed(evidence.names(closed))
    separated = f"{name} is independent of {rest}{given}" if rest else f"{name} has one distribution{given}"
    return "Prop. 5" if is_papers else SOURCES["independence"], (
        f"In {use.datasets[0]}, {separated}. With {whole} fixed, learned {name} is a monotone function of {name} "
        "that carries the true distribution onto the learned one, and there is only one such in each direction"
    )


def _closed_set(proof: Proof, use: Use) -> str:
    evidence, (without, _) = proof.evidence, use.step.about

    def named(mask: int) -> str:
        return "all latents" if mask == evidence.everything else listed(evidence.names(mask))

    functions = [
        f"the log-density comparisons of {named(family.closed)}"
        + (f" averaged in {family.dataset} given {named(family.given)}" if family.dataset else "")
        for family in use.families
    ]
    known = f" given {named(use.closed)}, on which both models already agree" if use.closed else ""
    return (
        f"The true and the learned model share {'; and '.join(functions)}. Some sums of these do not involve "
        f"{named(without)}, {_HOW_FIXED[use.step.rule]} {named(use.fixed)}{known}"
    )
