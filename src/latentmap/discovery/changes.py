"""How each condition differs from the control, as vectors whose inner products are free of sampling noise.

A difference of two sample means is the true difference plus noise, which lengthens it and hides its direction. The
noise's expected share is subtracted from each inner product. That equals the average, over all ways to halve the rows,
of the inner product between the halves (Chen and Qin 2010).
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, chdtri, chndtrinc

from latentmap.discovery.embedding import Embedding
from latentmap.stats.matrices import Array

_LEAST_SIGNAL = 0.05  # of a change's squared length; keeps a weak change's corrected length positive
_MISSED = 0.2  # the chance of missing an effect that is called detectable
_LEAST_LEFT = 0.5  # of the rest's variance, after the directions took up their share


@dataclass(frozen=True, eq=False)
class Products:
    """The inner products of some conditions' changes.

    Attributes:
        gram: The products, (conditions, conditions).
        noise: The variance of each change's sampling error along one direction.
        blur: The expected squared length of each change's sampling error, over the root of its number of directions.
    """

    gram: Array
    noise: Array
    blur: Array

    def cosines(self) -> Array:
        lengths = np.sqrt(self.gram.diagonal())
        return np.asarray(self.gram / np.outer(lengths, lengths))

    def of_sums(self, weights: Array) -> Products:
        """The products of weighted sums of the changes, one for each row of `weights`."""
        return Products(weights @ self.gram @ weights.T, weights**2 @ self.noise, weights**2 @ self.blur)

    @property
    def fog(self) -> Array:
        """The standard error of the share of each change that a true direction leaves unexplained."""
        return np.asarray(np.sqrt(2) * self.blur / self.gram.diagonal())


class Shifts:
    """The change of each condition's mean. Row 0 is the control's, which is zero.

    Attributes:
        scores: The changes of the scores, (conditions, scores).
        rests: Those of the rest, (conditions, features).
    """

    def __init__(self, embedding: Embedding) -> None:
        self.embedding, clouds = embedding, embedding.clouds
        self.rows = np.array(list(map(len, clouds)))
        means = np.array([cloud.mean for cloud in clouds])
        rests = np.array([cloud.rest_sums.sum(axis=0) / len(cloud) for cloud in clouds])
        rest_squares = np.array([cloud.rest_squares.mean(dtype=float) for cloud in clouds])
        rest_variances = (rest_squares - np.einsum("ij,ij->i", rests, rests)) * self.rows / (self.rows - 1)
        score_variances = np.array([cloud.scores.var(axis=0, ddof=1) for cloud in clouds])
        rest_variances /= (1 - score_variances @ embedding.leverage.diagonal()).clip(_LEAST_LEFT)
        # Each score's variance, and then the summed variance of the rest.
        self._variances = np.column_stack([score_variances, rest_variances])
        self.scores, self.rests = means - means[0], rests - rests[0]
        self._taken_up = embedding.leverage * np.average(rest_variances, weights=self.rows)

    @cached_property
    def error(self) -> Array:
        """The variance of each change's sampling error, as a share of a row's variance."""
        return np.asarray(1 / self.rows + 1 / self.rows[0] + (self.embedding.imbalance**2).sum(axis=1))

    @cached_property
    def sizes(self) -> Array:
        """The length of each change, in standard deviations of a row along it."""
        return np.asarray(np.sqrt(self._squares.clip(0).sum(axis=1)))

    @cached_property
    def score_sizes(self) -> Array:
        """The same, of the scores alone."""
        return np.asarray(np.sqrt(self._squares[:, 0].clip(0)))

    @cached_property
    def p_values(self) -> Array:
        """For no change of the mean: the better of a test in the scores and one in the rest, corrected for both."""
        control = self.embedding.clouds[0].covariance()
        shape = np.trace(control) ** 2 / max((control**2).sum() - np.trace(control) ** 2 / self.rows[0], 1e-12)
        freedom = np.array([np.clip(shape, 1, len(control)), max(self.embedding.rest_size, 1)])
        # A small sample may look narrow by chance, so no condition counts as narrower than the control.
        spreads = np.maximum(self._by_part(self._variances), self._by_part(self._variances[:1]))
        expected = spreads / self.rows[:, None] + self._by_part(self._variances[:1]) * self._shared_error[:, None]
        excess = np.divide(self._squares, expected, out=np.zeros_like(expected), where=expected > 0)
        return np.asarray(2 * chdtrc(freedom, freedom * (1 + excess).clip(0)).min(axis=1))

    def detectable(self, level: float) -> Array:
        """The size of a change in the scores that a test at this `level` finds four times in five."""
        freedom = len(self.embedding.strengths)
        return np.asarray(np.sqrt(self.error * chndtrinc(chdtri(freedom, level / 2), freedom, _MISSED)))

    def products(self, members: Array, damping: float, spreads: Mapping[int, Array]) -> Products:
        """The inner products of these conditions' changes.

        Args:
            members: The conditions' numbers.
            damping: With 0, every direction counts by the rows' spread along it (Mahalanobis's metric), in which
                factors with independent noises stand at right angles, also where one causes the other. Directions
                weaker than `damping` count less: that is where a curved measurement bends a change to.
            spreads: For conditions that change a spread, the vector of scores that stands in for their mean's change.
        """
        strengths = np.append(self.embedding.strengths, 1)
        weights = (strengths / (strengths + damping)) ** 2
        is_shift = ~np.isin(members, list(spreads))
        scores = np.array([spreads.get(member, self.scores[member]) for member in members.tolist()])
        rests = np.where(is_shift[:, None], self.rests[members], 0)
        shifted = np.where(is_shift[:, None], scores, 0)
        of_rests = rests @ rests.T + shifted @ self._taken_up @ shifted.T
        raw = (scores * weights[:-1]) @ scores.T + weights[-1] * of_rests

        error, imbalance = self.error[members], self.embedding.imbalance[members]
        variance = self._variances @ weights
        noise = variance[0] * (1 / self.rows[0] + imbalance @ imbalance.T)  # all changes share the control's
        noise += np.diag(variance[members] / self.rows[members])
        noise = np.where(np.outer(is_shift, is_shift), noise, np.diag(error * weights[:-1].sum()))
        along = scores**2 @ weights[:-1] ** 2 + weights[-1] ** 2 * np.einsum("ij,ij->i", rests, rests)
        across = (weights[:-1] ** 2).sum() + np.where(is_shift, weights[-1] ** 2 * self.embedding.rest_size, 0)
        gram = raw - noise
        np.fill_diagonal(gram, np.maximum(gram.diagonal(), _LEAST_SIGNAL * raw.diagonal()))
        return Products(gram, error * along / raw.diagonal(), error * np.sqrt(across))

    def typical_strength(self, members: Array) -> float:
        """The strength of the directions that these conditions change."""
        squares = self.scores[members] ** 2
        energies = squares * self.embedding.strengths
        return float(np.median(energies.sum(axis=1) / squares.sum(axis=1)))

    @cached_property
    def _shared_error(self) -> Array:
        return np.asarray(self.error - 1 / self.rows)

    @cached_property
    def _squares(self) -> Array:
        """The squared length of each change in the scores and in the rest, less what the noise adds."""
        raw = np.column_stack([(self.scores**2).sum(axis=1), np.einsum("ij,ij->i", self.rests, self.rests)])
        raw[:, 1] += np.einsum("ij,ij->i", self.scores @ self._taken_up, self.scores)
        spreads = self._by_part(self._variances)
        return np.asarray(raw - spreads / self.rows[:, None] - spreads[0] * self._shared_error[:, None])

    @staticmethod
    def _by_part(variances: Array) -> Array:
        return np.column_stack([variances[:, :-1].sum(axis=1), variances[:, -1]])
