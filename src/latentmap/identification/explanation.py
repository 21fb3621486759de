"""Answers in the user's own names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from latentmap.display import Printable, renderers
from latentmap.errors import listed
from latentmap.identification import assumptions, remedies
from latentmap.identification.fragility import caveats_of
from latentmap.identification.linear_gaussian import sheared_pairs
from latentmap.identification.minimal import minimal_subset
from latentmap.identification.objections import Objections
from latentmap.identification.proof import Pair, Proof
from latentmap.identification.slicing import smallest_study, uses_for
from latentmap.identification.special_cases import Caveat
from latentmap.identification.steps import SOURCES, ProofStep, told_steps
from latentmap.identification.windows import Window
from latentmap.study import Study
from latentmap.study.parts import Assumptions

_LINEAR = (
    "A linear change of coordinates that mixes {other} into {latent} turns a linear-Gaussian model of "
    "the study into another one, with the same distribution in every dataset."
)
_SHEAR = (
    "{other} is a cause of {latent} in every dataset, and also of any latent that {latent} acts on. So {latent} plus "
    "a multiple of {other} can stand in for {latent}, whatever the mechanisms are, with the same distribution in "
    "every dataset."
)
_SHAPES = {
    "swirl": "The ratios between the datasets' densities leave at least two directions free among {moved}. A local "
    "swirl in those directions, whose strength varies with {other}, keeps every distribution.",
    "loop": "The ratios between the datasets' densities leave one direction free among {moved}. Around a peak of "
    "one ratio, that direction closes into loops, like the contour lines round a hill. Moving points along these "
    "loops, by an amount that varies with {other}, keeps every distribution.",
    "bend": "{absorbing} is caused by {rest}, and the datasets do not pin {moved}. A small move of these, by an "
    "amount that varies with {other}, can be chosen so that in each dataset only the law of {absorbing} given its "
    "causes changes. New mechanisms of {absorbing} make up for that, so every distribution is kept.",
    "stretch": "{absorbing} can be stretched locally, by an amount that varies with {other}. New mechanisms of "
    "{absorbing} make up for that, so every distribution is kept.",
}
_SWAPS = (
    "Second order cannot tell which learned coordinate went with which latent. These steps are for the "
    "case that none is swapped; every other matching was checked, and gives the same or cannot occur."
)


@dataclass(frozen=True, repr=False)
class Explanation(Printable):
    """The account of one pair.

    Attributes:
        latent: The learned latent.
        other: The true latent that it should not depend on.
        status: "disentangled", "entangled" or "open".
        steps: Those of the proof, if there is one.
        datasets: Those that the proof needs.
        remarks: What the proof rests on; or the counterexample, and what is missing.
        fragile: Whether the proof fails in a common special case, which the remarks name.
        assume: The least that must stand under `assume` for a proof, or None if nothing would do.
        drafted: Whether the study's graph and targets are estimates.
    """

    latent: str
    other: str
    status: str
    steps: tuple[ProofStep, ...]
    datasets: tuple[str, ...]
    remarks: tuple[str, ...]
    fragile: bool = False
    assume: Mapping[str, str] | None = None
    drafted: bool = False

    @property
    def verdict(self) -> str:
        """The answer in one sentence."""
        ending = ", but the proof is fragile." if self.fragile else "."
        return {
            "disentangled": f"{self.latent} is disentangled from {self.other}{ending}",
            "entangled": f"{self.latent} is entangled with {self.other}: there is a counterexample.",
            "open": f"Whether {self.latent} is disentangled from {self.other} is open: no proof, no counterexample.",
        }[self.status]

    def to_json(self) -> dict[str, Any]:
        """What `latentmap explain --json` prints."""
        steps = [vars(step) | {"datasets": list(step.datasets), "rests_on": list(step.rests_on)} for step in self.steps]
        pair = {"latent": self.latent, "from": self.other, "status": self.status}
        account = {"datasets": list(self.datasets), "steps": steps, "remarks": list(self.remarks)}
        return pair | account | {"fragile": self.fragile, "assume": self.assume, "drafted": self.drafted}

    def to_latex(self) -> str:
        """The account for a manuscript. It needs no package."""
        return renderers["latex"](self)


class Explainer:
    """Keeps the maps under other assumptions, which all pairs share."""

    def __init__(self, objections: Objections) -> None:
        self.objections, self.proof, self.study = objections, objections.proof, objections.study
        self._proofs = {(self.study.assume, tuple(self.study.datasets)): self.proof}

    def whole(self, pair: Pair, status: str) -> Explanation:
        if status != "disentangled":
            return self._unproved(pair, status)
        weaker = assumptions.between(Assumptions(), self.study.assume)
        least = next(assume for assume in weaker if self._under(assume, self.study).separates(*pair))
        small = Proof(smallest_study(self._under(least, self.study), pair), self.proof.rule_set)
        uses = uses_for(small, pair)
        remarks = [_SWAPS if any(use.number >= small.outcome.certain for use in uses) else None]
        if least != Assumptions():
            remarks.append(f"This proof rests on {assumptions.as_line(least)}.")
        remarks.append(self._what_makes_it_sturdy(small, pair))
        steps, datasets = told_steps(small, uses), tuple(small.evidence.study.datasets)
        return replace(self._framed(pair, status, remarks), steps=steps, datasets=datasets, assume=_as_mapping(least))

    def outline(self, pair: Pair, status: str) -> Explanation:
        """Only the last step's rule, or the kind of counterexample. This costs nothing, even in a large study."""
        if status == "disentangled":
            learned, true = (self.proof.evidence.span[latent] for latent in pair)
            rule = next(step.rule for step in self.proof.outcome.steps if step.learned & learned and step.true & true)
            remark: str | None = f"The last step of the proof is the {rule} rule ({SOURCES[rule]})."
        else:
            remark = self._counterexample(pair)
        return self._framed(pair, status, [remark, "`latentmap explain` gives the whole account of this pair."])

    def _framed(self, pair: Pair, status: str, remarks: list[str | None]) -> Explanation:
        """With the warnings that belong to every account of the pair."""
        caveat, drafted = self.objections.caveats.get(pair), self.study.drafted
        warnings = [
            caveat and f"Warning: this proof needs {caveat.needs}. It fails {caveat.fails}.",
            assumptions.DRAFTED if drafted else None,
        ]
        told = tuple(filter(None, [*warnings, *remarks]))
        return Explanation(*pair, status, (), (), told, fragile=caveat is not None, drafted=drafted)

    def _what_makes_it_sturdy(self, shown: Proof, pair: Pair) -> str | None:
        """The `shown` proof uses as little as it can, and may be fragile although the whole study's is not."""
        if not self.objections.searches_linear or pair in self.objections.caveats:
            return None
        if not (caveat := _caveat(shown, pair)):
            return None
        used = list(shown.evidence.study.datasets)

        def is_sturdy(added: list[str]) -> bool:
            return not _caveat(Proof(self.study.with_datasets([*used, *added]), shown.rule_set), pair)

        others = [name for name, *_ in self.study.regimes if name not in used]
        needed = [] if is_sturdy([]) else minimal_subset(others, is_sturdy)
        remedy = f"keeping {listed(needed)} too" if needed else "what the study states under `assume`"
        return f"By itself this proof would be fragile: it fails {caveat.fails}. That is mended by {remedy}."

    def _unproved(self, pair: Pair, status: str) -> Explanation:
        searched = remedies.searched_part(self.study, pair[0])
        least = self._least_further(pair, searched)
        remarks = [self._counterexample(pair), remedies.what_is_missing(self.proof, pair)]
        if least:
            remarks.append(f"It would be proved with {assumptions.as_line(least)}.")
        elif not self.proof.rules.paper_only:
            limit = (
                "" if searched is self.study else f" from the {len(searched.datasets)} datasets nearest to {pair[0]}"
            )
            remarks.append(f"No further assumption under `assume` would prove it{limit}.")
        remarks.append(remedies.further_datasets(searched, self.proof.rule_set, pair))
        return replace(self._framed(pair, status, remarks), assume=_as_mapping(least) if least else None)

    def _under(self, assume: Assumptions, study: Study) -> Proof:
        key = (assume, tuple(study.datasets))
        if key not in self._proofs:
            self._proofs[key] = Proof(replace(study, assume=assume), self.proof.rule_set)
        return self._proofs[key]

    def _least_further(self, pair: Pair, study: Study) -> Assumptions | None:
        options = [assume for assume in assumptions.between(study.assume) if assumptions.fits(assume, study)]
        if pair in sheared_pairs(self.study) or not self._under(options[-1], study).separates(*pair):
            return None
        return next(assume for assume in options if self._under(assume, study).separates(*pair))

    def _counterexample(self, pair: Pair) -> str | None:
        if pair in self.objections.linear:
            return (_SHEAR if pair in sheared_pairs(self.study) else _LINEAR).format(latent=pair[0], other=pair[1])
        window = self.objections.window(pair)
        return window and " ".join(self._window(window, pair))

    def _window(self, window: Window, pair: Pair) -> Iterator[str]:
        evidence, (latent, other) = self.proof.evidence, pair
        masks = {"moved": window.moved, "absorbing": window.absorbing, "rest": window.scope & ~window.absorbing}
        names = {key: listed(evidence.names(mask)) for key, mask in masks.items()}
        if window.scope != evidence.everything:
            yield (
                f"Look at {listed(evidence.names(window.scope))} alone: the mechanisms of the other latents can "
                "follow a change of these, or do not feel it."
            )
        yield _shape_in_words(window).format(other=other, **names)
        if not window.moved & evidence.span[latent]:
            yield f"{latent} has one mechanism in all datasets, so it can keep its noise and move with its causes."


def _caveat(proof: Proof, pair: Pair) -> Caveat | None:
    return caveats_of(proof).get(pair)


def _shape_in_words(window: Window) -> str:
    if window.shape == "bend" and window.moved == window.absorbing:
        return _SHAPES["stretch"]
    return _SHAPES[window.shape]


def _as_mapping(assume: Assumptions) -> dict[str, str]:
    return {key: value for key, value in asdict(assume).items() if value}
