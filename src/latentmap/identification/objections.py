"""All that speaks against a pair: its counterexample, or for a proof, the common case in which it fails."""

from __future__ import annotations

from functools import cached_property
from typing import Literal

from latentmap.identification.bits import members
from latentmap.identification.forcing import free_directions
from latentmap.identification.fragility import caveats_of, special_proofs
from latentmap.identification.linear_gaussian import entangled_pairs, sheared_pairs
from latentmap.identification.proof import Pair, Proof
from latentmap.identification.special_cases import ONE_NOISE
from latentmap.identification.special_cases import Caveat as Caveat
from latentmap.identification.windows import Window, windows
from latentmap.progress import Advance
from latentmap.study import Study

Kind = Literal["linear", "nonlinear"]

# The linear search has an unknown for each pair of coordinates, and about as many equations for each dataset.
_ALWAYS_QUICK, _MOST_COORDINATES = 8, 12  # coordinates
_MOST_EQUATIONS = 40_000
_MOST_ENTRIES = 100_000  # in the matrices of all changing factors, for the search of linear-Gaussian swirls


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

    def search_now(self, advance: Advance) -> None:
        """Makes all searches, and tells how far they are."""
        advance("looking for counterexamples", 0.5)
        _ = self.linear, self.windows
        advance("looking for fragile proofs", 0.75)
        _ = self.caveats

    @property
    def is_complete(self) -> bool:
        """Whether no search that was left out could find anything."""
        return self.searches_linear or all(len(others) == 1 for others in self.proof.may_depend_on.values())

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
        if self.study.graph.bidirected and not self.study.assume.mechanisms and (moved := self._swirled()):
            found.append(Window("swirl", self.evidence.everything, moved))
        return sorted(found, key=lambda window: window.shape != "swirl")

    @cached_property
    def caveats(self) -> dict[Pair, Caveat]:
        """The fragile proofs."""
        return caveats_of(self.proof) if self.searches else {}

    @cached_property
    def _in_windows(self) -> dict[str, int]:
        """For each latent, the coordinates that some window mixes into it."""
        mixed = dict.fromkeys(self.study.latents, 0)
        for window in self.windows:
            for coordinate in members(window.moved | window.carried):
                mixed[self.evidence.latent[coordinate]] |= window.scope
        return mixed

    def _swirled(self) -> int:
        """The coordinates that a swirl moves in a linear-Gaussian model, whose ratios may pin fewer."""
        if not self.searches_linear and sum(scope.bit_count() ** 2 for scope in self.evidence.scopes) > _MOST_ENTRIES:
            return 0
        first_order = special_proofs(self.proof)[ONE_NOISE].rules.first_order
        systems = [list(map(first_order.gradient, block.rows)) for block in self.evidence.blocks]
        moved, has_two_directions = free_directions(systems, self.evidence.everything)
        return moved if has_two_directions else 0
