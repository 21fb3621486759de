"""A combination is the sum of its parts, once these are freed of noise, plus what like combinations left over.

Much of the plain sum's error is noise in the single changes (Ahlmann-Eltze, Huber and Anders, Nature Methods 2025). So
each principal direction of the singles is shrunk by the noise's share in it. What the combinations that were run leave
over is learned by a Gaussian process, for which two are alike if they share a part or have a like sum.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from latentmap.effects.forecasts.guesses import MOST_CASES, Case, Changes, Guess, Trial
from latentmap.stats.matrices import Array, evenly

_MOST_SINGLES, _MOST_PAIRS = 500, 500  # from which the directions and the interactions are learned
_GAINS = (0.1, 0.3, 1.0, 3.0)  # of what can be learned of an interaction, over what cannot
_INTERACTION = 0.3  # its size, as a share of the sum's, until pairs that were run say otherwise


class Pairs:
    """Learns from all the domains and doses of a study together."""

    def __init__(self, changes: Changes) -> None:
        self.changes, seen = changes, changes.summary.interactions.arms
        singles = np.setdiff1d(np.flatnonzero(~changes.arms.is_control), [own[0] for own in seen])
        self._singles = evenly(singles, _MOST_SINGLES)
        self._seen = [seen[place] for place in evenly(np.arange(len(seen)), _MOST_PAIRS)]

    def predict(self, parts: Sequence[Sequence[int]]) -> tuple[Guess, Array]:
        """For each set of arms: ours, and the plain sum. Both have a row for each set."""
        sums, plain = self._sums(parts)
        change, unknown = sums, np.ones(len(parts))
        if self._seen:
            (gain, inverse), (seen_sums, left) = self._process, self._left_over
            likeness = gain * self._likeness(parts, sums, [own[1:] for own in self._seen], seen_sums)
            change = sums + likeness @ inverse @ left
            unknown = 1 - np.einsum("ij,ij->i", likeness @ inverse, likeness) / (1 + gain * 2)
        return Guess(change, self._doubts(parts, sums) * np.sqrt(unknown.clip(0.5, 1))[:, None]), plain

    @cached_property
    def trial(self) -> Trial:
        """A Gaussian process gives each held-out error in closed form."""
        cases = []
        if self._seen:
            parts, inverse = [own[1:] for own in self._seen], self._process[1]
            measured, (sums, left) = self.changes.of(np.array([own[0] for own in self._seen])), self._left_over
            ours = sums + left - inverse @ left / inverse.diagonal()[:, None]
            unknown = (1 / inverse.diagonal() / np.linalg.inv(inverse).diagonal()).clip(0.5, 1)
            doubts, plain = self._doubts(parts, sums) * np.sqrt(unknown)[:, None], self._sums(parts)[1]
            chosen = evenly(np.arange(len(parts)), MOST_CASES)
            cases = [Case(measured[n], Guess(ours[n], doubts[n]), plain[n]) for n in chosen]
        return self.changes.trial("pairs", "the sum of the parts", cases)

    def interaction(self, sums: Array) -> Array:
        """The usual size of what a combination leaves over."""
        return np.asarray(_INTERACTION * np.sqrt(self.changes.typical_square(sums)))

    def _sums(self, parts: Sequence[Sequence[int]]) -> tuple[Array, Array]:
        """Of the parts without their noise, and as they were measured."""
        arms, which = np.unique(np.concatenate(parts), return_inverse=True)
        values, is_own = self.changes.of(arms), self.changes.is_own(arms)
        centre, reading, directions = self._shrinkage
        denoised = centre + self.changes.standard(np.where(is_own, 0, values) - centre) @ reading @ directions
        starts = np.cumsum([0, *map(len, parts)])[:-1]
        denoised = np.where(is_own, values, denoised)
        return np.add.reduceat(denoised[which], starts), np.add.reduceat(values[which], starts)

    @cached_property
    def _shrinkage(self) -> tuple[Array, Array, Array]:
        """The singles' mean; the weights that read their principal directions; and those directions, shrunk."""
        changes, singles = self.changes, self._singles
        values = np.where(changes.is_own(singles), 0, changes.of(singles))
        centre = values.mean(axis=0)
        values = (values - centre) / np.sqrt(changes.arms.variances[singles, None].clip(1e-12))
        standard = changes.standard(values)
        strengths, axes = np.linalg.eigh(standard @ standard.T)
        noise = changes.standard_noise.mean() * (changes.width + len(singles))
        is_kept = strengths > max(noise, 1e-9 * strengths[-1])
        strengths, axes = strengths[is_kept], axes[:, is_kept]
        return centre, standard.T @ axes / strengths, (1 - noise / strengths)[:, None] * (axes.T @ values)

    @cached_property
    def _left_over(self) -> tuple[Array, Array]:
        """The sums of the combinations that were run, and what these left over, but for their own transcripts."""
        arms, sums = np.array([own[0] for own in self._seen]), self._sums([own[1:] for own in self._seen])[0]
        return sums, np.where(self.changes.is_own(arms), 0, self.changes.of(arms) - sums)

    @cached_property
    def _process(self) -> tuple[float, Array]:
        """The gain with the least held-out error, and the inverse of the covariance that it gives."""
        parts, (sums, left) = [own[1:] for own in self._seen], self._left_over
        likeness, standard = self._likeness(parts, sums, parts, sums), self.changes.standard(left)
        products = standard @ standard.T
        inverses = [np.linalg.inv(gain * likeness + np.eye(len(parts))) for gain in _GAINS]
        errors = [((inverse @ products * inverse).sum(axis=1) / inverse.diagonal() ** 2).sum() for inverse in inverses]
        return _GAINS[np.argmin(errors)], inverses[np.argmin(errors)]

    def _likeness(
        self, parts: Sequence[Sequence[int]], sums: Array, others: Sequence[Sequence[int]], other_sums: Array
    ) -> Array:
        arms = np.unique(np.concatenate(others))
        has_part = [np.array([np.isin(arms, own) for own in sets], float) for sets in (parts, others)]
        # Own transcripts stand far out, and are limited so that they do not decide what is alike.
        ours, theirs = (self.changes.standard(values).clip(-3, 3) for values in (sums, other_sums))
        products, squares = ours @ theirs.T, (theirs**2).sum(axis=1)
        distances, usual = (ours**2).sum(axis=1)[:, None] + squares - 2 * products, np.median(squares) + 1e-30
        return np.asarray(0.1 * (1 + has_part[0] @ has_part[1].T + products / usual) + 0.5 * np.exp(-distances / usual))

    def _doubts(self, parts: Sequence[Sequence[int]], sums: Array) -> Array:
        """The noise of a new measurement and what is left of the parts', and an interaction of the usual size."""
        variances = np.array([self.changes.arms.variances[list(own)].mean() * (1 + len(own) / 3) for own in parts])
        return np.asarray(np.sqrt(np.outer(variances, self.changes.noise) + self.interaction(sums) ** 2))
