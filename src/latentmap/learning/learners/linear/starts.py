"""Where the descent of the linear model begins. Coordinates are white within the regimes."""

from __future__ import annotations

import torch
from torch import Tensor

from latentmap.learning.learners.linear.likelihood import Estimate
from latentmap.learning.measurement.marginals import Affine
from latentmap.learning.priors.conditionals import Coefficients
from latentmap.learning.priors.moments import Moments
from latentmap.learning.priors.structure import Structure

_LEAST_SIGNAL = 0.05  # of a direction's variance; a response of 0 would have no gradient
_OVERLAP = 0.5  # the share of a new latent's direction that earlier ones may explain
_ROWS_A_DIRECTION = 4  # with fewer, a regime's covariance changes most along its noise
_NOTHING_LEFT = 1e-9


class Starts:
    def __init__(self, structure: Structure, moments: Moments, rows: int, noise_axes: Tensor) -> None:
        self.structure, self.moments, self.rows, self.noise_axes = structure, moments, rows, noise_axes
        self.table = torch.tensor(structure.table)
        self.offset = moments.means[structure.reference]
        self.identity = torch.eye(len(self.offset), dtype=torch.float64)
        variances, axes = torch.linalg.eigh(self.identity - noise_axes @ noise_axes.T)
        self.signal_root = (axes * variances.clamp(min=_LEAST_SIGNAL).sqrt()) @ axes.T

    def informed(self, nuisance: int) -> Estimate:
        """Each latent lies along the main change of the moments, in the regimes that change its conditional.

        Latents whose changes are the least mixed with those of others choose first.
        """
        reference, (shares, means, covariances) = self.structure.reference, self.moments
        differs = (self.table != self.table[reference]).double()
        relevance = differs * (shares / differs.sum(1).clamp(min=1) ** 2)[:, None]
        fewest_companions = torch.where(differs > 0, differs.sum(1, keepdim=True), torch.inf).amin(0)
        directions, left = self.identity.new_zeros(self.structure.size, len(self.identity)), self.identity
        usual = (covariances[reference] + self.identity) / 2
        is_resolved = shares * self.rows >= _ROWS_A_DIRECTION * len(left)
        for i in fewest_companions.argsort(stable=True).tolist():
            own, roots = differs[:, i] > 0, relevance[:, i].sqrt()
            moved = (means[own] - self.offset) * roots[own, None]
            reshaped = (covariances[own & is_resolved] - usual) * roots[own & is_resolved, None, None] / 2**0.5
            changes = torch.cat([moved, reshaped.flatten(0, 1)])
            direction = _main_axis(changes) if own.any() else 0 * self.offset
            if (left @ direction).square().sum() < 1 - _OVERLAP:
                remaining = changes @ left
                is_left = remaining.square().sum() > _NOTHING_LEFT * changes.square().sum()
                direction = (
                    _main_axis(remaining) if is_left else torch.linalg.eigh(left @ self.signal_root @ left)[1][:, -1]
                )
            directions[i], unexplained = direction, left @ direction
            left = left - unexplained.outer(unexplained) / unexplained.square().sum()
        return self._along(directions, nuisance)

    def random(self, nuisance: int, random: torch.Generator) -> Estimate:
        shape = (self.structure.size, len(self.identity))
        return self._along(torch.randn(shape, generator=random, dtype=torch.float64) @ self.signal_root, nuisance)

    def with_more_nuisance(self, estimate: Estimate, count: int) -> Estimate:
        """Along the directions whose variance the estimate explains least."""
        response, offset = estimate.view
        noise = (self.noise_axes * estimate.log_noise.exp()) @ self.noise_axes.T
        variances, axes = torch.linalg.eigh(self.identity - response @ response.T - noise)
        added = (axes * variances.clamp(min=_LEAST_SIGNAL).sqrt()).flip(1)[:, :count]
        return estimate._replace(view=Affine(torch.cat([response, added], dim=1), offset))

    def _along(self, directions: Tensor, nuisance: int) -> Estimate:
        """No latent acts on another. Each conditional has the mean and the spread of its own regimes."""
        size = self.structure.size
        left, _, right = torch.linalg.svd(directions)
        readout, beside = left @ right[:size], right[size:]
        strongest = torch.linalg.svd(self.signal_root @ beside.T, full_matrices=False).Vh[:nuisance] @ beside
        response = self.signal_root @ torch.cat([readout, strongest]).T
        pooled_means, variances, shares = (readout.new_zeros(len(self.structure.targets)) for _ in range(3))
        means = (self.moments.means - self.offset) @ readout.T
        spreads = ((readout @ self.moments.covariances) * readout).sum(2)
        for total, values in ((pooled_means, means), (variances, spreads), (shares, torch.ones_like(means))):
            total.index_add_(0, self.table.flatten(), (values * self.moments.weights[:, None]).flatten())
        log_scale = (variances / shares).clamp(min=_LEAST_SIGNAL).log() / 2
        coefficients = Coefficients(readout.new_zeros(len(shares), size), pooled_means / shares, log_scale)
        return Estimate(coefficients, Affine(response, self.offset), readout.new_zeros(self.noise_axes.shape[1]))


def _main_axis(rows: Tensor) -> Tensor:
    """Of length 1, or 0 if all `rows` are."""
    if len(rows) >= rows.shape[1]:
        return torch.as_tensor(torch.linalg.eigh(rows.T @ rows).eigenvectors[:, -1])
    return torch.nn.functional.normalize(torch.linalg.eigh(rows @ rows.T).eigenvectors[:, -1] @ rows, dim=0)
