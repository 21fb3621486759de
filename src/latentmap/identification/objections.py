"""All that speaks against a pair: its counterexample, or for a proof, the common case in which it fails."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

from latentmap.identification.assumptions import has_soft_changes
from latentmap.identification.bits import members
from latentmap.identification.forcing import free_directions
from latentmap.identification.linear_gaussian import entangled_pairs, sheared_pairs
from latentmap.identification.proof import Pair, Proof
from latentmap.identification.quadratics import Quadratics
from latentmap.identification.ranks import weighted_sum
from latentmap.identification.windows import Window, windows
from latentmap.progress import Advance
from latentmap.study import Study

Kind = Literal["linear", "nonlinear"]

# The linear search has an unknown for each pair of coordinates, and about as many equations for each dataset.
_ALWAYS_QUICK, _MOST_COORDINATES = 8, 12  # coordinates
_MOST_EQUATIONS = 40_000
_MOST_ENTRIES = 100_000  # in the matrices of all changing factors, for the search of linear-Gaussian swirls


class Caveat(NamedTuple):
    """Why a proof is fragile.

    Attributes:
        needs: What must hold for the proof, in words.
        fails: The common case in which it does not, in words.
        unchanged: The kinds of parameter that soft changes leave alone in the linear-Gaussian model of that case.
    """

    needs: str
    fails: str
    unchanged: tuple[str, ...]


ONE_NOISE = Caveat(
    "confounders that do more than add one scalar noise",
    "where confounding enters through one scalar noise, as in additive-noise models",
    (),
)
SAME_WEIGHTS = Caveat(
    "soft changes that also alter how a latent's causes act on it",
    "where soft interventions and shifts move a latent or its spread, but its causes affect it as strongly as before",
    ("weight", "loading"),
)
ONLY_MEANS = Caveat(
    "soft changes that do more than move a latent's mean",
    "where soft interventions and shifts only move a latent's mean",
    ("weight", "loading", "variance"),
)


def by_caveat(caveats: Mapping[Pair, Caveat]) -> dict[Caveat, list[Pair]]:
    grouped: dict[Caveat, list[Pair]] = {}
    for pair, caveat in caveats.items():
        grouped.setdefault(caveat, []).append(pair)
    return grouped


def is_quick(study: Study) -> bool:
    """Whether the linear search is made by default."""
    size = sum(study.dims.values())
    return size <= _ALWAYS_QUICK or (size <= _MOST_COORDINATES and size**2 * len(study.regimes) <= _MOST_EQUATIONS)


class Objections:
    """Each search is made when its result is first asked for.

    Args:
        search: Whether to search at all. With None, the searches that would be slow are left out.
    """

    def __init__(self, proof: Proof, search: bool | None = None) -> None:
        self.proof, self.evidence, self.study = proof, proof.evidence, proof.evidence.study
        self.searches = search is not False
        self.searches_linear = is_quick(self.study) if search is None else search
        entries = sum(scope.bit_count() ** 2 for scope in self.evidence.scopes)
        self._searches_swirls = self.searches_linear or (self.searches and entries <= _MOST_ENTRIES)
        self._swirls: dict[Caveat, int] = {}

    def search_now(self, advance: Advance) -> None:
        """Makes all searches, and tells how far they are."""
        advance("looking for counterexamples", 0.5)
        _ = self.linear, self.windows
        advance("looking for fragile proofs", 0.75)
        _ = self.caveats

    def kind(self, pair: Pair) -> Kind | None:
        """Of the counterexample for a pair that is not proved."""
        if pair in self.linear:
            return "linear"
        return "nonlinear" if self._in_windows[pair[0]] & self.evidence.span[pair[1]] else None

    def entangled_with(self, latent: str) -> dict[str, Kind]:
        """The others for which the latent has a counterexample and no proof."""
        kinds = ((other, self.kind((latent, other))) for other in self.proof.may_depend_on[latent] if other != latent)
        return {other: kind for other, kind in kinds if kind}

    def window(self, pair: Pair) -> Window | None:
        """The first one that mixes the pair."""
        learned, true = (self.evidence.span[latent] for latent in pair)
        return next((w for w in self.windows if (w.moved | w.carried) & learned and w.scope & true), None)

    @cached_property
    def linear(self) -> set[Pair]:
        """The pairs that are not proved, and have a linear counterexample."""
        if not self.searches_linear or self.study.assume.mechanisms:  # nonlinear mechanisms rule those models out
            return sheared_pairs(self.study) if self.searches else set()
        rows = self.proof.may_depend_on.items()
        return entangled_pairs(self.study, [(q, z) for q, others in rows for z in others if q != z])

    @cached_property
    def windows(self) -> list[Window]:
        if not self.searches or self.study.assume.mixing:
            return []
        found = list(windows(self.proof.rules.first_order))
        # Without confounding, a linear-Gaussian model pins just what any generic model pins.
        if self.study.graph.bidirected and not self.study.assume.mechanisms and (moved := self._swirled(ONE_NOISE)):
            found.append(Window("swirl", self.evidence.everything, moved))
        return sorted(found, key=lambda window: window.shape != "swirl")

    @cached_property
    def caveats(self) -> dict[Pair, Caveat]:
        """The fragile proofs."""
        return self.caveats_among(None)

    def caveats_among(self, pairs: Iterable[Pair] | None) -> dict[Pair, Caveat]:
        """The fragile proofs among these pairs, or among all."""
        if not self.searches:
            return {}
        study, proof, found = self.study, self.proof, dict[Pair, Caveat]()
        # Linear-Gaussian models do not count against the score rule, whose assumption rules them out.
        if study.assume.mixing and study.assume.mechanisms:
            proof = Proof(replace(study, assume=replace(study.assume, mechanisms=None)), proof.rule_set)
        asked = None if pairs is None else dict.fromkeys(pairs)
        for caveat in self._caveats_that_apply():
            latents = study.latents
            failing = {(q, z) for q in self.evidence.names(self._swirled(caveat)) for z in latents}
            if self.searches_linear:
                wanted = ((q, z) for q in latents for z in latents) if asked is None else asked
                sturdy = [pair for pair in proof.proved(wanted) if pair not in found and pair not in failing]
                failing |= entangled_pairs(study, sturdy, caveat.unchanged)
            found = {pair: caveat for pair in proof.proved(failing) if asked is None or pair in asked} | found
        index = study.graph.index
        return {pair: found[pair] for pair in sorted(found, key=lambda pair: (index[pair[0]], index[pair[1]]))}

    def _caveats_that_apply(self) -> Iterator[Caveat]:
        study = self.study
        if study.graph.bidirected:
            yield ONE_NOISE
        if not study.assume.changes and any(has_soft_changes(study, name) for name in study.datasets):
            yield from (SAME_WEIGHTS, ONLY_MEANS)

    @cached_property
    def _in_windows(self) -> dict[str, int]:
        """For each latent, the coordinates that some window mixes into it."""
        mixed = dict.fromkeys(self.study.latents, 0)
        for window in self.windows:
            for coordinate in members(window.moved | window.carried):
                mixed[self.evidence.latent[coordinate]] |= window.scope
        return mixed

    def _swirled(self, caveat: Caveat) -> int:
        """The coordinates that a swirl moves in a linear-Gaussian model, whose ratios may pin fewer."""
        if self.study.assume.mixing or not self._searches_swirls:
            return 0
        if caveat not in self._swirls:
            evidence, model = self.evidence, Quadratics(self.evidence, caveat.unchanged)
            systems = []
            for block in evidence.blocks:
                slopes = {n: model.factor_gradient(evidence.factors[n].mechanisms) for n in block.factors}
                systems.append([weighted_sum(contrast, slopes) for contrast in block.rows])
            moved, has_two_directions = free_directions(systems, evidence.everything)
            self._swirls[caveat] = moved if has_two_directions else 0
        return self._swirls[caveat]
