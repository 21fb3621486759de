"""Each arm's change against its control, from one weighted regression of the replicates' means.

    replicate's mean = its arm's level + the covariates' effects + its unit's offset, where units are crossed + noise

So an arm is compared with the controls of its own domain, within batches, and within donors.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import sparse

from latentmap.stats.design import Design
from latentmap.stats.matrices import Array, Matrix, dense, squared_lengths
from latentmap.stats.regression import Information

_ROUNDING = 1e-6
_CONFINED = 0.75  # of a change's variance


class Contrasts:
    """The regression of a design. It is linear, so it serves any (replicates, columns) of means.

    A covariate that varies within replicates should have been removed from the rows, as `Preprocessor` does. What that
    leaves uncertain is counted here. All variances are multiples of the noise's, which `residuals` estimate.

    Args:
        design: The experiment.
        weights: Each replicate's precision; by default its rows. One of weight 0 is left out, as for cross-fitting.

    Attributes:
        precisions: The sum of each arm's weights.
        is_measured: For each arm, whether it and its baseline have replicates. Otherwise its change is 0.

    >>> design = Design.of(np.array(["ctrl", "ctrl", "A", "A"]), ["ctrl"], units=np.array(["ann", "bo", "ann", "bo"]))
    >>> contrasts = Contrasts(design)
    >>> contrasts.changes(np.array([[0.0], [10.0], [2.0], [14.0]])).ravel(), round(contrasts.df)
    (array([0., 3.]), 1)
    """

    def __init__(self, design: Design, weights: Array | None = None) -> None:
        self.design, self.weights = design, design.weights() if weights is None else weights
        self._arm, self._domain = design.arm_of_replicate, design.domain_of_arm
        self.precisions = np.bincount(self._arm, self.weights)
        self._spreads = np.divide(1, self.precisions, out=np.zeros(len(design.arms)), where=self.precisions > 0)
        self._averaging = _averaging(self._arm, self.weights)
        is_in_baseline = design.is_usual & (design.baseline != "zero")
        self._baseline = _averaging(self._domain, 1.0 * (is_in_baseline & (self.precisions > 0)))
        has_baseline = (self._baseline.sum(axis=1) > 0) | (design.baseline == "zero")
        self.is_measured = (self.precisions > 0) & has_baseline[self._domain]

        columns, known = self._nuisance()
        of_arms = self._averaging @ columns
        centred = columns - of_arms[self._arm]
        information = Information.of(centred.T * self.weights @ centred + known, self.weights.sum())
        self._within, self._of_arms = centred @ information.root, of_arms @ information.root
        self._imbalance = self._less_baseline(self._of_arms)
        self._unknown = self._less_baseline(of_arms @ information.unknown)

    def levels(self, means: Array) -> Array:
        """(arms, columns): what each arm would measure in an average batch and unit."""
        of_arms = self._averaging.astype(means.dtype) @ means
        return np.asarray(of_arms - self._of_arms.astype(means.dtype) @ self._effects(means))

    def changes(self, means: Array) -> Array:
        """(arms, columns): each arm's level less its baseline. A control's is 0."""
        return self._less_baseline(self.levels(means))

    def residuals(self, means: Array) -> Array:
        """(replicates, columns), times the root of the weight. The expected square is `free` times the noise's."""
        left = means - (self._averaging.astype(means.dtype) @ means)[self._arm]
        if self._within.size:
            left -= self._within.astype(means.dtype) @ self._effects(means)
        left *= np.sqrt(self.weights, dtype=means.dtype)[:, None]
        return np.asarray(left)

    @cached_property
    def free(self) -> Array:
        """Each replicate's share of the residuals' degrees of freedom: 1 less its leverage."""
        left = 1 - self.weights * (self._spreads[self._arm] + (self._within**2).sum(axis=1))
        return np.where((self.weights > 0) & (left > _ROUNDING), left, 0)

    @property
    def df(self) -> float:
        """The residuals' degrees of freedom. With none, nothing can be tested."""
        return float(self.free.sum())

    def residual_covariance(self, replicates: Array) -> Array:
        """Among the `residuals` of these replicates. Its diagonal is `free`."""
        arm, roots, within = self._arm[replicates], np.sqrt(self.weights[replicates]), self._within[replicates]
        fitted = (arm == arm[:, None]) * self._spreads[arm] + within @ within.T
        return np.asarray(np.eye(len(arm)) - fitted * np.outer(roots, roots))

    @cached_property
    def own_variances(self) -> Array:
        """The part of each change's variance that comes from the arm's own replicates."""
        return np.asarray(self._spreads * (1 - self._baseline.sum(axis=0)) ** 2)

    @cached_property
    def variances(self) -> Array:
        """Of each arm's change. The rest, beyond `own_variances`, comes from the baseline and the covariates."""
        shares = self._baseline**2
        of_baseline = (shares @ self._spreads)[self._domain] - shares.sum(axis=0) * self._spreads
        return np.asarray(self.own_variances + of_baseline + (self._imbalance**2).sum(axis=1))

    @property
    def is_confined(self) -> Array:
        """For each arm, whether so little links it with its baseline that the covariates swamp its change."""
        return np.asarray((self._imbalance**2).sum(axis=1) > _CONFINED * self.variances)

    def variances_of(self, mixing: Matrix) -> Array:
        """Of weighted sums of the changes of one domain's arms, taking all that is not an arm's own as shared."""
        shared = np.sqrt((self.variances - self.own_variances).clip(0))
        return np.asarray(mixing**2 @ self.own_variances + (mixing @ shared) ** 2)

    def covariance(self, arms: Array) -> Array:
        """Among the changes of these arms, which share their baseline."""
        return self.covariance_of(sparse.eye_array(len(self._spreads), format="csr")[arms])

    def covariance_of(self, mixing: Matrix, others: Matrix | None = None) -> Array:
        """Of some weighted sums of the changes, with `others` or among themselves. Both are (sums, arms)."""
        left, right = (one * self.is_measured for one in (mixing, mixing if others is None else others))
        in_domain = sparse.csr_array((np.ones(len(self._domain)), (np.arange(len(self._domain)), self._domain)))
        # Apart from the diagonal, the covariance has a low rank: that of the baselines and the covariates.
        with_baseline = (self._baseline * self._spreads).T
        halved = with_baseline - in_domain * (self._baseline**2 @ self._spreads) / 2
        one = sparse.hstack([in_domain, -halved, sparse.csr_array(self._imbalance)])
        other = sparse.hstack([-halved, in_domain, sparse.csr_array(self._imbalance)])
        covariance = dense(left @ one) @ dense(right @ other).T
        own = sparse.coo_array((left * self._spreads) @ right.T)
        covariance[own.row, own.col] += own.data
        return np.asarray(covariance)

    @property
    def is_confounded(self) -> Array:
        """For each arm, whether no chain of shared batches or units links it with its baseline."""
        return np.asarray((self._unknown**2).sum(axis=1) > _ROUNDING)

    def _effects(self, means: Array) -> Array:
        return np.asarray((self._within.T * self.weights).astype(means.dtype) @ means)

    def _less_baseline(self, levels: Array) -> Array:
        baselines = self._baseline.astype(levels.dtype) @ levels
        return np.where(self.is_measured[:, None], levels - baselines[self._domain], 0)

    def _nuisance(self) -> tuple[Array, Array]:
        """The columns of the covariates and the crossed units, and what is known of their effects from the rows."""
        columns, known = self.design.covariate_means, self.design.covariate_scatter
        if self.design.is_crossed:
            unit = np.unique(self.design.unit_of_replicate, return_inverse=True)[1]
            blocks, block = np.unique(unit * len(self._domain) + self._domain[self._arm], return_inverse=True)
            offsets = 1.0 * (block[:, None] == np.arange(len(blocks)))
            domain = self._domain[self._arm]
            offsets -= (_averaging(domain, self.weights) @ offsets)[domain]
            columns, known = np.hstack([columns, offsets]), np.pad(known, (0, len(blocks)))
        return columns, known


def unit_correlation(design: Design, means: Array, row_variances: Array) -> float:
    """The correlation of two rows of one replicate, averaged over the columns, for `Design.weights`.

    Args:
        design: The experiment.
        means: (replicates, columns).
        row_variances: Each column's variance within a replicate.
    """
    contrasts, is_varying = Contrasts(design), row_variances > 0
    if design.evidence != "units" or not contrasts.df or not is_varying.any():
        return 0.0
    squares = squared_lengths(contrasts.residuals(means).T)[is_varying] / row_variances[is_varying]
    between = max((squares.mean() - contrasts.df) / (contrasts.free @ design.sizes), 0)
    return float(between / (1 + between))


def _averaging(groups: Array, weights: Array) -> sparse.csr_array:
    """(groups, members): the weighted mean of each group, or 0 where it has no weight."""
    totals = np.bincount(groups, weights)[groups]
    shares = np.divide(weights, totals, out=np.zeros(len(groups)), where=totals > 0)
    matrix = sparse.csr_array((shares, (groups, np.arange(len(groups)))))
    matrix.eliminate_zeros()
    return matrix
