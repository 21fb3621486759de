"""How each treatment differs from the control, as vectors whose inner products are free of sampling noise.

A *treatment* is a condition in one domain, with all its doses. A difference of two sample means is the true difference
plus noise, which lengthens it and hides its direction. The noise's expected share is subtracted from each inner
product. That is the mean, over all ways to halve the rows, of the product between the halves (Chen and Qin 2010).
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from latentmap.effects.experiment import Experiment, df_of
from latentmap.stats.factor_analysis import noise_edge
from latentmap.stats.matrices import Array, sums_by
from latentmap.stats.testing import FALSE_DISCOVERY_RATE

_LEAST_SIGNAL = 0.05  # of a change's squared length; keeps a weak change's corrected length positive
_FEATURES_A_FACTOR = 3


@dataclass(frozen=True, eq=False)
class Products:
    """The inner products of some changes.

    Attributes:
        gram: The products, (changes, changes).
        noise: The variance of each change's sampling error along one direction.
        square_errors: The expected squared length of that error, over the root of its number of directions.
    """

    gram: Array
    noise: Array
    square_errors: Array

    def cosines(self) -> Array:
        lengths = np.sqrt(self.gram.diagonal())
        cosines = self.gram / lengths
        cosines /= lengths[:, None]
        return np.asarray(cosines.clip(-1, 1, out=cosines))

    def of_sums(self, weights: Array) -> Products:
        """The products of weighted sums of the changes, one for each row of `weights`."""
        gram = weights @ self.gram @ weights.T
        # The correction for noise can leave a sum of faint changes with no length at all.
        np.fill_diagonal(gram, np.maximum(gram.diagonal(), _LEAST_SIGNAL**2 * weights**2 @ self.gram.diagonal()))
        return Products(gram, weights**2 @ self.noise, weights**2 @ self.square_errors)

    def among(self, some: Array) -> Products:
        return Products(self.gram[np.ix_(some, some)], self.noise[some], self.square_errors[some])

    @property
    def misfit_errors(self) -> Array:
        """The standard error of the share of each change that a true direction leaves unexplained."""
        return np.asarray(np.sqrt(2) * self.square_errors / self.gram.diagonal())


class Treatment(NamedTuple):
    """`arms` are its places in the design, by rising dose. `control` is the number of its domain's, or -1."""

    condition: str
    domain: str
    is_control: bool
    arms: Array
    control: int


@dataclass(frozen=True, eq=False)
class Shifts:
    """The change of each treatment's mean. A control's is zero.

    Attributes:
        mixing: (treatments, arms). It averages a treatment's doses, so that each clear one counts alike.
        trends: The same by the doses' ranks, which owes nothing to the data and so serves for tests.
        scores_of_rows: For each treatment, where its rows lie along the whitening's axes.
        replicates_of_rows: The replicate of each of those rows.
    """

    experiment: Experiment
    treatments: list[Treatment]
    mixing: sparse.csr_array
    trends: sparse.csr_array
    scores_of_rows: list[Array]
    replicates_of_rows: list[Array]

    @classmethod
    def of(cls, experiment: Experiment) -> Shifts:
        design, series = experiment.design, {}  # type: ignore[var-annotated]
        for number, arm in enumerate(design.arms):
            series.setdefault(("" if arm.is_control else arm.condition, arm.domain), []).append(number)
        numbers = {key: number for number, key in enumerate(series)}
        treatments = [
            Treatment(design.arms[arms[0]].condition, domain, not name, np.array(arms), numbers.get(("", domain), -1))
            for (name, domain), arms in series.items()
        ]
        of_arm = np.repeat(np.arange(len(series)), list(map(len, series.values())))
        ranks = 1.0 + np.concatenate([np.arange(len(arms)) for arms in series.values()])

        def averaging(weights: Array) -> sparse.csr_array:
            return sparse.csr_array((weights / np.bincount(of_arm, weights)[of_arm], (of_arm, np.arange(len(of_arm)))))

        shifts = cls(experiment, treatments, averaging(ranks), averaging(ranks), *_clouds(experiment, of_arm))
        if len(series) == len(design.arms):
            return shifts
        is_clear = shifts.p_of_arms < FALSE_DISCOVERY_RATE / np.bincount(of_arm)[of_arm]
        votes = np.where(is_clear, 1 / shifts.sizes_of_arms.clip(1e-9), 0)
        return replace(shifts, mixing=averaging(np.where(np.bincount(of_arm, votes)[of_arm] > 0, votes, ranks)))

    def among(self, is_kept: Array) -> Shifts:
        """From these replicates alone."""
        kept = [is_kept[own] for own in self.replicates_of_rows]
        clouds = [scores[own] for scores, own in zip(self.scores_of_rows, kept, strict=True)]
        return replace(self, experiment=self.experiment.among(is_kept), scores_of_rows=clouds, replicates_of_rows=[])

    @cached_property
    def treated(self) -> list[int]:
        return [number for number, one in enumerate(self.treatments) if not one.is_control]

    @cached_property
    def rows(self) -> Array:
        """How many each treatment has in `scores_of_rows`."""
        return np.array(list(map(len, self.scores_of_rows)))

    @cached_property
    def scores(self) -> Array:
        """The changes along the whitening's axes."""
        return np.asarray(self.mixing @ (self.experiment.changes @ self.experiment.whitening.axes.T))

    @cached_property
    def variances(self) -> Array:
        """Of each change's sampling error, as a multiple of the noise's."""
        return self.experiment.contrasts.variances_of(self.mixing)

    @cached_property
    def sizes_of_arms(self) -> Array:
        """The length of each arm's change, less what noise adds, in standard deviations of a row."""
        return self.experiment.sizes(self._each_arm)

    @cached_property
    def sizes(self) -> Array:
        """The same for each treatment, at its strongest dose."""
        return np.maximum.reduceat(self.sizes_of_arms, self.trends.indptr[:-1])

    @cached_property
    def score_sizes(self) -> Array:
        """The length of each change of the scores alone."""
        return np.asarray(np.sqrt(((self.scores**2).sum(axis=1) - self.variances * self.scores.shape[1]).clip(0)))

    @cached_property
    def p_of_arms(self) -> Array:
        return self.experiment.p_values(self._each_arm)

    @cached_property
    def p_values(self) -> Array:
        """For no change of the mean, or NaN. With doses, the better of the trend and the best dose, corrected."""
        doses = np.diff(self.trends.indptr)
        best = np.fmin.reduceat(self.p_of_arms, self.trends.indptr[:-1])
        if (doses > 1).any():
            best = np.where(doses > 1, 2 * np.fmin(doses * best, self.experiment.p_values(self.trends)), best)
        return np.where([one.is_control for one in self.treatments], np.nan, best.clip(max=1))

    def detectable(self, level: float) -> Array:
        """The size of a change that a test at this `level` finds four times in five; or NaN."""
        noise = self.experiment.noise_of_scores or self.experiment.noise
        lengths = noise.detectable(noise.contrasts.variances_of(self.trends), df_of(noise, self.trends), level)
        return np.asarray(lengths / np.sqrt(noise.trace / noise.duals.shape[1]))

    def products(self, members: Array, damping: float, spreads: Mapping[int, Array]) -> Products:
        """The inner products of these treatments' changes.

        Args:
            members: The treatments' numbers.
            damping: With 0, every direction counts by the rows' spread along it (Mahalanobis's metric), in which
                factors with independent noises stand at right angles, also where one causes the other. Directions
                weaker than `damping` count less: that is where a curved measurement bends a change to.
            spreads: For treatments that change a spread, the vector of scores that stands in for their mean's change.
        """
        places = {place: spreads[number] for place, number in enumerate(members.tolist()) if number in spreads}
        return self.products_of(self.mixing[members], damping, places)

    def products_of(self, mixing: sparse.csr_array, damping: float, stand_ins: Mapping[int, Array] = {}) -> Products:
        """The same for weighted sums of the arms' changes."""
        noise, axes, strengths = self.experiment.noise, self.experiment.whitening.axes, self.strengths
        single = self._white.dtype
        of_axes, of_rest = strengths / (strengths + damping), 1 / (1 + damping)
        weights = np.r_[of_axes, np.full(axes.shape[1] - len(axes), of_rest)] ** 2

        def damped(vectors: Array) -> Array:
            along = vectors @ axes.T.astype(single) * (of_axes - of_rest).astype(single)
            return np.asarray(of_rest * vectors + along @ axes.astype(single)) if damping else vectors

        vectors, is_shift = mixing.astype(single) @ self._white, ~np.isin(np.arange(mixing.shape[0]), list(stand_ins))
        for place, scores in stand_ins.items():
            vectors[place] = scores @ axes
        vectors = damped(vectors)
        gram = (vectors @ vectors.T).astype(float)
        squares, variances = gram.diagonal() + 1e-30, noise.contrasts.variances_of(mixing)
        trace, trace_of_square = np.nan_to_num([noise.trace, noise.trace_of_square])
        if noise.is_known:
            gram -= noise.contrasts.covariance_of(mixing * (is_shift * np.sqrt(trace * weights.mean()))[:, None])
        corrected = gram.diagonal() - np.where(is_shift, 0, variances * (of_axes**2).sum())
        np.fill_diagonal(gram, np.maximum(corrected, _LEAST_SIGNAL * squares))
        along = (damped(vectors) ** 2).sum(axis=1) / squares * np.nan_to_num(noise.trace / noise.dimensions)
        across = np.where(is_shift, trace_of_square * (weights**2).mean(), (of_axes**4).sum())
        return Products(gram, variances * along, variances * np.sqrt(across))

    @property
    def strengths(self) -> Array:
        """The rows' variance along each axis, in units of the features' noise."""
        return self.experiment.whitening.variances

    @cached_property
    def features_a_factor(self) -> float:
        """How many features there are for each direction in which the rows vary by more than noise."""
        size = self.experiment.means.shape[1]
        return float(size / max((self.strengths > noise_edge(max(self.rows.sum(), 1), size)).sum(), 1))

    @property
    def is_wide(self) -> bool:
        """Whether there are many features for each factor."""
        axes = self.experiment.whitening.axes
        return 0 < len(axes) < axes.shape[1] or self.features_a_factor >= _FEATURES_A_FACTOR

    def typical_strength(self, members: Array) -> float:
        """The strength of the directions that these treatments change."""
        squares = self.scores[members] ** 2 + 1e-30
        return float(np.median(squares @ self.strengths / squares.sum(axis=1)))

    @cached_property
    def _white(self) -> Array:
        return self.experiment.noise.whitening.white(self.experiment.changes)

    @property
    def _each_arm(self) -> sparse.csr_array:
        return sparse.eye_array(len(self.experiment.design.arms), format="csr")


def _clouds(experiment: Experiment, treatment_of_arm: Array) -> tuple[list[Array], list[Array]]:
    """Each treatment's scores and their replicates. What sets its doses or its units apart is taken out."""
    design, scores = experiment.design, experiment.scores
    replicate = design.replicate_of_row[experiment.scored]
    arm = design.arm_of_replicate[replicate]
    if len(scores) and (design.evidence != "blocks" or treatment_of_arm[-1] + 1 < len(design.arms)):
        group = arm if design.evidence == "blocks" else replicate
        sizes = np.bincount(group)[group, None]
        scores = (scores - sums_by(group, scores)[group] / sizes) * np.sqrt(sizes / np.maximum(sizes - 1, 1))
    order = np.argsort(treatment_of_arm[arm], kind="stable")
    borders = np.cumsum(np.bincount(treatment_of_arm[arm], minlength=treatment_of_arm[-1] + 1))[:-1]
    return np.split(scores[order], borders), np.split(replicate[order], borders)
