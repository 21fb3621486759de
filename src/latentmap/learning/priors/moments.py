"""Means and covariances by regime, and the linear-Gaussian conditionals that suit them best."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from latentmap.learning.priors.conditionals import Coefficients, context_mask
from latentmap.learning.priors.prior import Prior


class Moments(NamedTuple):
    """For each regime or conditional: its weight, its mean and its covariance."""

    weights: Tensor
    means: Tensor
    covariances: Tensor

    @classmethod
    def of_sums(cls, sums: Tensor, weights: Tensor) -> Moments:
        """From each regime's sum of the outer products of its rows, to each of which a 1 was appended."""
        rows = sums[:, -1:, -1:]
        means = sums[:, :-1, -1:] / rows
        return cls(weights, means[..., 0], sums[:, :-1, :-1] / rows - means * means.mT)

    def mapped(self, matrix: Tensor, shift: Tensor) -> Moments:
        return Moments(self.weights, self.means @ matrix.T + shift, matrix @ self.covariances @ matrix.T)

    def overall(self) -> Moments:
        return self.pooled(torch.zeros(len(self.weights), 1, dtype=torch.long))

    def pooled(self, table: Tensor) -> Moments:
        """The moments of each number in `table`, over the regimes in whose row it stands."""
        second = self.covariances + self.means[:, :, None] * self.means[:, None]
        totals = []
        for values in (torch.ones_like(self.weights), self.means, second):
            weighted = (values.movedim(0, -1) * self.weights).movedim(-1, 0)
            total = values.new_zeros(int(table.max()) + 1, *values.shape[1:])
            for column in table.T:
                total.index_add_(0, column, weighted)
            totals.append(total)
        weights = totals[0].clamp(min=1e-12)
        means = totals[1] / weights[:, None]
        return Moments(weights, means, totals[2] / weights[:, None, None] - means[:, :, None] * means[:, None])


def regress(prior: Prior, moments: Moments) -> None:
    """Set the linear part of each conditional to its optimum for these moments of the regimes."""
    structure, size = prior.structure, prior.structure.size
    pooled = moments.pooled(torch.tensor(structure.table))
    context, numbers = context_mask(structure).double(), torch.arange(len(structure.targets))
    targets = torch.tensor(structure.targets)
    covariance = pooled.covariances + 1e-8 * torch.eye(size)
    shared = covariance[numbers, targets] * context
    weight = torch.linalg.solve(
        covariance * context[:, None] * context[:, :, None] + torch.diag_embed(1 - context), shared
    )
    variance = covariance[numbers, targets, targets] - (weight * shared).sum(1)
    mean = pooled.means[numbers, targets] - (weight * pooled.means).sum(1)
    prior.conditionals.assign(Coefficients(weight, mean, variance.clamp(min=1e-8).log() / 2))


def linearised(prior: Prior, draws: int = 4000) -> Prior:
    """The linear-Gaussian prior that is nearest to this one, by so many `draws` of each regime."""
    structure = prior.structure
    noise = np.random.default_rng(0).standard_normal((draws, structure.size))
    samples = (np.column_stack([prior.sample(noise, used), np.ones(draws)]) for used in structure.table)
    sums = torch.from_numpy(np.stack([rows.T @ rows for rows in samples]))
    nearest = Prior(structure).double().requires_grad_(False)
    regress(nearest, Moments.of_sums(sums, torch.ones(len(sums), dtype=torch.float64) / len(sums)))
    return nearest
