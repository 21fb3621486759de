"""The disentanglement map, with three answers for each pair."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from latentmap.display import Printable
from latentmap.errors import LatentmapError, listed
from latentmap.identification import edits, linear_gaussian
from latentmap.identification.explanation import Explanation, explain
from latentmap.identification.proof import Pair, Proof
from latentmap.identification.swaps import ALWAYS_SEARCHED
from latentmap.study import Goals, Study

if TYPE_CHECKING:
    from latentmap.identification.counterexamples import Counterexample

Status = Literal["disentangled", "entangled", "open"]

ASSUMPTIONS = (
    "The diagram and the intervention targets are right.",
    "One smooth, invertible mixing serves all datasets.",
    "Latents are continuous, with smooth positive densities on one connected support.",
    "Confounders keep their distribution.",
    "Mechanisms that change do so sufficiently (their derivatives are generic).",
)
_SEARCHED_COORDINATES = 12
_SEARCHED_EQUATIONS = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class DisentanglementMap(Printable):
    """What each learned latent can depend on, in any model that fits the study.

    Attributes:
        may_depend_on: For each latent, the true latents that are not ruled out, itself included.
        entangled_with: For each latent, those for which there is a counterexample.
        may_swap: Sets of latents that a learner may return in each other's places.
        goals: The pairs (latent, other) that are wanted.
        warnings: What limits this map, or should make its reader careful.
    """

    study: Study
    rules: str
    may_depend_on: Mapping[str, tuple[str, ...]]
    entangled_with: Mapping[str, tuple[str, ...]]
    may_swap: tuple[tuple[str, ...], ...]
    goals: tuple[Pair, ...]
    warnings: tuple[str, ...]
    _proof: Proof
    _kinds: Mapping[Pair, str]
    assumptions: tuple[str, ...] = field(default=ASSUMPTIONS)

    def is_disentangled(self, latent: str, other: str) -> bool:
        """Whether the learned `latent` is proved free of the true `other`. This is one-way."""
        return self.status(latent, other) == "disentangled"

    def status(self, latent: str, other: str) -> Status:
        self.study.graph.require_nodes([latent, other])
        if latent == other:
            raise LatentmapError(f"{latent!r} always depends on itself", "name two different latents")
        if self._proof.separates(latent, other):
            return "disentangled"
        return "entangled" if (latent, other) in self._kinds else "open"

    @property
    def goals_met(self) -> bool:
        return all(self.is_disentangled(*pair) for pair in self.goals)

    def explain(self, latent: str, other: str) -> Explanation:
        """The proof, the counterexample, or what is missing."""
        status = self.status(latent, other)
        return explain(self._proof, (latent, other), status, self._kinds.get((latent, other)))

    def counterexample(self, latent: str, other: str) -> Counterexample | None:
        """Two concrete models that show the pair entangled, or None if there are none that we know."""
        from latentmap.identification.counterexamples import construct  # numpy is slow to import

        self.status(latent, other)
        kind = self._kinds.get((latent, other))
        return None if kind is None else construct(self.study, latent, other, kind)

    def unprotected(self, dataset: str, edited: Collection[str], reached: Collection[str]) -> tuple[str, ...]:
        """The true latents of which the map guarantees nothing in an edit.

        These are the others that the edit may move, and the reached ones that may not keep their own noise.

        Args:
            dataset: The dataset whose mechanisms carry the edit.
            edited: The learned latents that are set or shifted.
            reached: The descendants that the edit is propagated to.
        """
        return edits.unprotected(self._proof, dataset, edited, reached)

    @property
    def fragile(self) -> Mapping[str, tuple[str, ...]]:
        """For each latent, the others from which its proof carries a warning."""
        latents = self.study.latents
        return {q: tuple(z for z in latents if (q, z) in self._kinds and self._proof.separates(q, z)) for q in latents}

    def to_json(self) -> dict[str, Any]:
        return {
            "may_depend_on": {latent: list(others) for latent, others in self.may_depend_on.items()},
            "entangled_with": {latent: list(others) for latent, others in self.entangled_with.items()},
            "may_swap": [list(latents) for latents in self.may_swap],
            "counterexamples": {
                latent: {other: self._kinds[latent, other] for other in others}
                for latent, others in self.entangled_with.items()
            },
            "goals": [{"latent": q, "from": z, "status": self.status(q, z)} for q, z in self.goals],
            "rules": self.rules,
            "assumptions": list(self.assumptions),
            "warnings": list(self.warnings),
        }


def identify(
    study: Study, *, rules: str = "all", goals: Goals | None = None, counterexamples: bool | None = None
) -> DisentanglementMap:
    """Which latents can be disentangled from which. Needs no data.

    Args:
        rules: "all", or "paper" for Props. 3 to 5 of Li, Pan and Bareinboim alone.
        goals: In place of the study's own.
        counterexamples: Whether to search for them. By default we do, where that is quick.

    >>> from latentmap.study.examples import example
    >>> result = identify(example("epilepsy"))
    >>> result.status("Drug", "Sleep"), result.status("Seizures", "Drug")
    ('disentangled', 'entangled')
    """
    wanted, proof = study.goal_pairs(goals), Proof(study, rules)
    warnings = list(study.graph.notes)
    if unsearched := proof.evidence.names(proof.outcome.unsearched):
        warnings.append(
            f"{listed(unsearched)} have over {ALWAYS_SEARCHED} matchings, too many to search. A weaker rule "
            "stood in: the map is sound, but may miss proofs, and may list swaps that cannot happen."
        )
    size = sum(study.dims.values())
    is_quick = size <= _SEARCHED_COORDINATES and (size <= 8 or size**2 * len(study.regimes) <= 2 * _SEARCHED_EQUATIONS)
    if counterexamples is None and not is_quick:
        warnings.append("At this size, linear counterexamples are searched for only with --counterexamples.")
    kinds = {} if counterexamples is False else dict.fromkeys(swirled_pairs(proof), "nonlinear")
    if counterexamples or (counterexamples is None and is_quick):
        kinds |= dict.fromkeys(linear_gaussian.entangled_pairs(study), "linear")
    entangled: dict[str, list[str]] = {latent: [] for latent in study.latents}
    for latent, other in sorted(kinds, key=lambda pair: (study.graph.index[pair[0]], study.graph.index[pair[1]])):
        if proof.separates(latent, other):
            warnings.append(
                f"{latent} is disentangled from {other} only if mechanisms change sufficiently. Where confounding "
                "enters through one scalar noise, as in additive-noise models, they do not: there is a "
                "linear-Gaussian counterexample."
            )
        else:
            entangled[latent].append(other)
    with_example = {latent: tuple(others) for latent, others in entangled.items()}
    return DisentanglementMap(
        study, rules, proof.may_depend_on, with_example, proof.may_swap, wanted, tuple(warnings), proof, kinds
    )


def swirled_pairs(proof: Proof) -> list[Pair]:
    """Where all density ratios leave two directions free, a local swirl mixes whatever they do not pin."""
    evidence = proof.evidence
    pinned, rank = proof.rules.first_order.pinned()
    if evidence.size - rank < 2:
        return []
    movable = evidence.names(evidence.everything & ~pinned)
    return [(latent, other) for latent in movable for other in evidence.span if other != latent]
