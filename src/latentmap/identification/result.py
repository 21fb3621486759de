"""The disentanglement map, with three answers for each pair."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from latentmap.display import Printable
from latentmap.errors import LatentmapError
from latentmap.files import PathLike
from latentmap.identification import edits, notices
from latentmap.identification.assumptions import ALWAYS, in_words
from latentmap.identification.explanation import Explainer, Explanation
from latentmap.identification.fragility import proof_through_cases, special_proofs
from latentmap.identification.objections import Objections
from latentmap.identification.proof import Pair, Proof
from latentmap.identification.special_cases import Caveat
from latentmap.progress import late_progress
from latentmap.study import Goals, Study
from latentmap.study.study import as_study

if TYPE_CHECKING:
    from latentmap.identification.concrete.pairs import Builder, Counterexample

Status = Literal["disentangled", "entangled", "open"]


@dataclass(frozen=True, eq=False, repr=False)
class DisentanglementMap(Printable):
    """What each learned latent can depend on, in any model that fits the study.

    Attributes:
        study: The study that was asked about.
        rules: "all" or "paper".
        may_depend_on: For each latent, the true latents that are not ruled out, itself included.
        may_swap: Sets of latents that a learner may return in each other's places.
        goals: The pairs (latent, other) that are wanted.
        notes: What limits this map, apart from its being a draft or having fragile proofs.
        assumptions: What every proof rests on, in words.
    """

    study: Study
    rules: str
    may_depend_on: Mapping[str, tuple[str, ...]]
    may_swap: tuple[tuple[str, ...], ...]
    goals: tuple[Pair, ...]
    notes: tuple[str, ...]
    _proof: Proof
    _objections: Objections
    assumptions: tuple[str, ...] = field(default=ALWAYS)

    @cached_property
    def entangled_with(self) -> Mapping[str, tuple[str, ...]]:
        """For each latent, the others for which there is a counterexample."""
        return {latent: tuple(self._objections.entangled_with(latent)) for latent in self.study.latents}

    @property
    def warnings(self) -> tuple[str, ...]:
        """All that should make a reader careful: a drafted study, the notes, and the fragile proofs."""
        return (*notices.on_a_draft(self.study), *self.notes, *notices.on_fragile_proofs(self.caveats))

    @property
    def caveats(self) -> Mapping[Pair, Caveat]:
        """For each fragile proof (latent, other), what it `needs` and where it `fails`, in words."""
        return self._objections.caveats

    @cached_property
    def fragile(self) -> Mapping[str, tuple[str, ...]]:
        """For each latent, the others from which it is proved disentangled, but not in a common special case."""
        others: dict[str, list[str]] = {latent: [] for latent in self.study.latents}
        for latent, other in self.caveats:
            others[latent].append(other)
        return {latent: tuple(found) for latent, found in others.items()}

    @property
    def goals_met(self) -> bool:
        """Whether every goal is proved."""
        return all(self.is_disentangled(*pair) for pair in self.goals)

    def is_disentangled(self, latent: str, other: str) -> bool:
        """Whether the pair is proved. This is one-way.

        Args:
            latent: The learned latent.
            other: The true latent that it should not depend on.
        """
        return self.status(latent, other) == "disentangled"

    def status(self, latent: str, other: str) -> Status:
        """Whether the pair is "disentangled" (there is a proof), "entangled" (a counterexample) or "open".

        Args:
            latent: The learned latent.
            other: The true latent that it should not depend on.
        """
        self.study.graph.require_nodes([latent, other])
        if latent == other:
            raise LatentmapError(f"{latent!r} always depends on itself", "name two different latents")
        if self._proof.separates(latent, other):
            return "disentangled"
        return "entangled" if self._objections.kind((latent, other)) else "open"

    def cell(self, latent: str, other: str) -> str:
        """What a picture of the map shows for the pair: its status, or "fragile", or "itself".

        Args:
            latent: The row, a learned latent.
            other: The column, a true latent.
        """
        if latent == other:
            return "itself"
        return "fragile" if (latent, other) in self.caveats else self.status(latent, other)

    def explain(self, latent: str, other: str, *, brief: bool = False) -> Explanation:
        """The proof, the counterexample, or what is missing.

        Args:
            latent: The learned latent.
            other: The true latent that it should not depend on.
            brief: Name only the last rule or the counterexample, which is instant even in a large study.
        """
        account = self._explainer.outline if brief else self._explainer.whole
        return account((latent, other), self.status(latent, other))

    def counterexample(self, latent: str, other: str) -> Counterexample | None:
        """Two concrete models that show the pair entangled, or None if we cannot build any.

        A proof that fails under an additive confounder may have such models too.

        Args:
            latent: The learned latent.
            other: The true latent that it depends on in the second model.
        """
        self.status(latent, other)
        return self._builder.counterexample((latent, other))

    def unprotected(self, dataset: str, edited: Collection[str], reached: Collection[str]) -> tuple[str, ...]:
        """The true latents of which the map guarantees nothing in an edit.

        These are the others that the edit may move, and the reached ones that may not keep their own noise.
        A fragile proof is no guarantee.

        Args:
            dataset: The dataset whose mechanisms carry the edit.
            edited: The learned latents that are set or shifted.
            reached: The descendants that the edit is propagated to.
        """
        return tuple(self._risks(dataset, edited, reached))

    def edit_warnings(self, dataset: str, edited: Collection[str], reached: Collection[str]) -> tuple[str, ...]:
        """Sentences on the `unprotected` latents, which set apart those that have a fragile proof.

        Args:
            dataset: As in `unprotected`.
            edited: As in `unprotected`.
            reached: As in `unprotected`.
        """
        return tuple(edits.in_words(self._risks(dataset, edited, reached)))

    def to_json(self) -> dict[str, Any]:
        """What `latentmap identify --json` prints."""
        return {
            "may_depend_on": {latent: list(others) for latent, others in self.may_depend_on.items()},
            "entangled_with": {latent: list(others) for latent, others in self.entangled_with.items()},
            "may_swap": [list(latents) for latents in self.may_swap],
            "counterexamples": {latent: self._objections.entangled_with(latent) for latent in self.study.latents},
            "fragile": {latent: list(others) for latent, others in self.fragile.items()},
            "fragile_needs": {q: {z: self.caveats[q, z].needs for z in others} for q, others in self.fragile.items()},
            "goals": [{"latent": q, "from": z, "status": self.status(q, z)} for q, z in self.goals],
            "rules": self.rules,
            "drafted": self.study.drafted,
            "assumptions": list(self.assumptions),
            "warnings": list(self.warnings),
        }

    def _risks(self, dataset: str, edited: Collection[str], reached: Collection[str]) -> edits.Risks:
        special = special_proofs(self._proof) if self._objections.searches else {}
        return edits.risks(self._proof, special, dataset, edited, reached)

    @cached_property
    def _builder(self) -> Builder:
        from latentmap.identification.concrete.pairs import Builder  # numpy is slow to import

        return Builder(self._objections)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._objections)


def identify(
    study: Study | PathLike,
    *,
    rules: str = "all",
    goals: Goals | None = None,
    counterexamples: bool | None = None,
    progress: bool = False,
) -> DisentanglementMap:
    """Which latents can be disentangled from which. Needs no data.

    Args:
        study: The study, or the path of its file. What it states under `assume` is used.
        rules: "all", or "paper" for Props. 3 to 5 of Li, Pan and Bareinboim alone.
        goals: In place of the study's own: {latent: [others] or "all"}, or "all".
        counterexamples: Whether to search for them, and to mark fragile proofs. By default we do both, but leave
            out the full search for linear counterexamples in a large study.
        progress: Whether to show a progress bar on standard error, once the work proves slow.

    >>> from latentmap.study.examples import example
    >>> result = identify(example("epilepsy"))
    >>> result.status("Drug", "Sleep"), result.status("Seizures", "Drug")
    ('disentangled', 'entangled')
    """
    study = as_study(study)
    wanted = study.goal_pairs(goals)
    with late_progress(progress) as advance:
        advance("applying the rules", 0)
        proof = Proof(study, rules) if counterexamples is False else proof_through_cases(study, rules)
        objections = Objections(proof, counterexamples)
        notes = (*study.graph.notes, *notices.on_the_searches(objections), *notices.on_the_assumptions(proof))
        if progress:  # otherwise each search waits until its result is asked for
            objections.search_now(advance)
    rows, swaps = proof.may_depend_on, proof.may_swap
    return DisentanglementMap(study, rules, rows, swaps, wanted, notes, proof, objections, in_words(study))
