"""Answers in the user's own names."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from latentmap.display import Printable, renderers
from latentmap.errors import counted, listed
from latentmap.identification.contrasts import contrasts_without
from latentmap.identification.proof import Pair, Proof
from latentmap.identification.slicing import Use, smallest_study, uses_for
from latentmap.study import Dataset, Mechanism

_SOURCES = {
    "first order": "Prop. 3",
    "independence": "Prop. 5, generalised",
    "second order (a)": "Prop. 4",
    "second order (b)": "beyond the paper",
}
_COUNTEREXAMPLES = {
    "linear": "A linear change of coordinates that mixes {other} into {latent} turns a linear-Gaussian model of "
    "the study into another one, with the same distribution in every dataset.",
    "nonlinear": "The ratios between the datasets' densities leave at least two directions free, and do not pin "
    "{latent}. A local swirl in those directions, whose strength varies with {other}, keeps every distribution.",
}


@dataclass(frozen=True)
class ProofStep:
    """`rests_on` holds the numbers of earlier steps, counted from 1."""

    rule: str
    source: str
    datasets: tuple[str, ...]
    reason: str
    conclusion: str
    rests_on: tuple[int, ...]

    def __str__(self) -> str:
        earlier = f", with step{'s' * (len(self.rests_on) > 1)} {listed(map(str, self.rests_on), most=30)}"
        return f"{self.reason}. So {self.conclusion} ({self.rule}: {self.source}{earlier * bool(self.rests_on)})."


@dataclass(frozen=True, repr=False)
class Explanation(Printable):
    """`datasets` are those that the proof needs. `remarks` give the counterexample, or what is missing."""

    latent: str
    other: str
    status: str
    steps: tuple[ProofStep, ...]
    datasets: tuple[str, ...]
    remarks: tuple[str, ...]

    @property
    def verdict(self) -> str:
        return {
            "disentangled": f"{self.latent} is disentangled from {self.other}.",
            "entangled": f"{self.latent} is entangled with {self.other}: there is a counterexample.",
            "open": f"Whether {self.latent} is disentangled from {self.other} is open: no proof, no counterexample.",
        }[self.status]

    def to_json(self) -> dict[str, Any]:
        steps = [vars(step) | {"datasets": list(step.datasets), "rests_on": list(step.rests_on)} for step in self.steps]
        pair = {"latent": self.latent, "from": self.other, "status": self.status}
        return pair | {"datasets": list(self.datasets), "steps": steps, "remarks": list(self.remarks)}

    def to_latex(self) -> str:
        return renderers["latex"](self)


def explain(proof: Proof, pair: Pair, status: str, counterexample: str | None) -> Explanation:
    latent, other = pair
    if status != "disentangled":
        return Explanation(latent, other, status, (), (), (*_shown(pair, counterexample), *_missing(proof, pair)))
    small = Proof(smallest_study(proof, pair), proof.rule_set)
    uses, remarks = uses_for(small, pair), []
    if any(use.number >= small.outcome.certain for use in uses):
        remarks.append(
            "Second order cannot tell which learned coordinate went with which latent. These steps are for the "
            "case that none is swapped; every other matching was checked, and gives the same or cannot occur."
        )
    if counterexample:
        remarks.append(
            "Warning: this needs mechanisms that change sufficiently. With confounding through one scalar noise, "
            "as in additive-noise models, there is a counterexample."
        )
    return Explanation(latent, other, status, _steps(small, uses), tuple(small.evidence.study.datasets), tuple(remarks))


def outline(proof: Proof, pair: Pair, status: str, counterexample: str | None) -> Explanation:
    """Only the last step's rule, or the kind of counterexample. This costs nothing, even in a large study."""
    remarks = _shown(pair, counterexample)
    if status == "disentangled":
        learned, true = (proof.evidence.span[latent] for latent in pair)
        rule = next(step.rule for step in proof.outcome.steps if step.learned & learned and step.true & true)
        remarks = [f"The last step of the proof is the {rule} rule ({_SOURCES[rule]})."]
    return Explanation(*pair, status, (), (), (*remarks, "`latentmap explain` gives the whole account of this pair."))


def _shown(pair: Pair, counterexample: str | None) -> list[str]:
    return [_COUNTEREXAMPLES[counterexample].format(latent=pair[0], other=pair[1])] if counterexample else []


def _steps(proof: Proof, uses: list[Use]) -> tuple[ProofStep, ...]:
    """First-order steps that differ only in the latent that they remove are told as one."""
    merged: list[Use] = []
    place: dict[int, int] = {}
    for use in uses:
        premises = {place[number] for number in use.premises}
        alike = (n for n, m in enumerate(merged, 1) if n > max(premises, default=0) and _same_comparison(m, use))
        if number := next(alike, None):
            first = merged[number - 1]
            first.step = first.step._replace(true=first.step.true | use.step.true)
            first.premises |= premises
        else:
            merged.append(replace(use, premises=premises))
        place[use.number] = number or len(merged)
    return tuple(_told(proof, use) for use in merged)


def _same_comparison(one: Use, other: Use) -> bool:
    if one.step.rule != "first order" or other.step.rule != "first order":
        return False
    # Two datasets have one contrast, so the same one serves both steps.
    return one.step.learned == other.step.learned and one.datasets == other.datasets and len(one.datasets) == 2


def _told(proof: Proof, use: Use) -> ProofStep:
    evidence, step = proof.evidence, use.step
    learned, true = evidence.names(step.learned), evidence.names(step.true)
    conclusion = f"learned {listed(learned)} {'does' if len(learned) == 1 else 'do'} not depend on {listed(true)}"
    if step.rule == "independence":
        source, reason = _independence(proof, use)
    else:
        about = [evidence.latent[coordinate] for coordinate in step.about]
        contrasts = contrasts_without(evidence.study, use.datasets, about)
        left = listed(dict.fromkeys(str(factor) for contrast in contrasts for factor in contrast.left))
        gone = listed(true).replace(" and ", " or ") if step.rule == "first order" else f"both {listed(about)}"
        source = _SOURCES[step.rule]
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
    name, given = evidence.latent[v], f" given {listed(evidence.names(blanket))}" * bool(blanket)
    is_papers = not blanket and closed | 1 << v == evidence.everything
    rest, whole = listed(evidence.names(closed & ~blanket)), listed(evidence.names(closed))
    separated = f"{name} is independent of {rest}{given}" if rest else f"{name} has one distribution{given}"
    return "Prop. 5" if is_papers else _SOURCES["independence"], (
        f"In {use.datasets[0]}, {separated}. With {whole} fixed, learned {name} is a monotone function of {name} "
        "that carries the true distribution onto the learned one, and there is only one such in each direction"
    )


def _missing(proof: Proof, pair: Pair) -> list[str]:
    (latent, other), evidence = pair, proof.evidence
    study = evidence.study
    contrasts = contrasts_without(study, [name for name, *_ in study.regimes], [other])
    useful = [c for c in contrasts if any(latent in factor.scope for factor in c.left)]
    if useful:
        involved = {name for contrast in useful for factor in contrast.left for name in factor.scope}
        rivals = [name for name in study.graph.in_order(involved) if not proof.separates(name, other)]
        found = (
            f"Of the comparisons in which {other} cancels, {len(useful)} involve{'s' * (len(useful) == 1)} {latent}. "
            f"They do not single it out among {listed(rivals)}, which may all depend on {other}."
        )
    else:
        found = f"No comparison of datasets involves {latent} while every factor with {other} cancels."
    return [found, *filter(None, [_remedy(proof, pair)])]


def _remedy(proof: Proof, pair: Pair) -> str | None:
    study, (latent, other) = proof.evidence.study, pair
    domain = next((dataset.domain for dataset in study.datasets.values()), next(iter(study.domains)))
    options = [(1, "soft", latent), (1, "hard", latent), (1, "hard", other), (2, "soft", latent)]
    for count, kind, target in [*options, *((study.dims[latent] + more, "hard", latent) for more in (0, 1))]:
        names = [f"\0{number}" for number in range(count)]
        extra = {name: Dataset(name, domain, (Mechanism(target, kind, owner=name),)) for name in names}  # type: ignore[arg-type]
        extended = replace(study, datasets={**study.datasets, **extra})
        if target not in study.cannot_intervene and Proof(extended, proof.rule_set).separates(*pair):
            where = f" in {domain}" * (len(study.domains) > 1)
            return f"It would be proved with {counted(count, f'further {kind} intervention')} on {target}{where}."
    return None
