"""The last linear layer and a linear-Gaussian prior, from each regime's mean and covariance alone.

Given the layer, the best conditionals are regressions on pooled moments. That makes it cheap to try
many rotations at once, which is where gradient descent on the whole flow most often gets stuck.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from latentmap.learning.conditionals import Structure
from latentmap.learning.network import Network
from latentmap.learning.prior import Prior
from latentmap.learning.quasi_newton import minimise

# Where the study leaves a mixture free, this slight pull picks the least correlated coordinates.
_APART = 1e-3


class Moments(NamedTuple):
    """For each regime or conditional: its weight, its mean and its covariance."""

    weights: Tensor
    means: Tensor
    covariances: Tensor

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
    """Set the linear part of each conditional to its optimum."""
    structure = prior.structure
    pooled = moments.pooled(torch.tensor(structure.table))
    context, numbers = prior.context.cpu().double(), torch.arange(len(structure.targets))
    targets = torch.tensor(structure.targets)
    covariance = pooled.covariances + 1e-8 * torch.eye(context.shape[1])
    shared = covariance[numbers, targets] * context
    weight = torch.linalg.solve(
        covariance * context[:, None] * context[:, :, None] + torch.diag_embed(1 - context), shared
    )
    variance = covariance[numbers, targets, targets] - (weight * shared).sum(1)
    with torch.no_grad():
        prior.weight.copy_(weight)
        prior.mean.copy_((pooled.means[numbers, targets] - (weight * pooled.means).sum(1))[:, None])
        prior.log_scale.copy_(variance.clamp(min=1e-8).log()[:, None] / 2)


@torch.no_grad()
def decorrelate(network: Network, moments: Moments) -> None:
    """Regress each coordinate on those that can be added to it without changing the density.

    These are the ones in the context of each conditional that has it as its target or in its context.
    """
    prior, last, covariance = network.prior, network.flow.last, moments.overall().covariances[0]
    targets = torch.tensor(prior.structure.targets, device=prior.context.device)
    for i in range(len(covariance)):
        free = prior.context[(targets == i) | (prior.context[:, i] > 0)].all(0).cpu()
        change = torch.eye(len(covariance), dtype=covariance.dtype)
        change[i, free] = -torch.linalg.solve(covariance[free][:, free], covariance[free, i])
        covariance, added = change @ covariance @ change.T, (change[i] * free).to(last.weight)
        for values in (last.weight, last.bias):
            values[i] += added @ values
        for slopes in (prior.weight[:, None], *([prior.inner] if prior.hidden else [])):
            slopes.sub_((slopes[..., i] * prior.context[:, i, None])[..., None] * added)
        prior.weight[targets == i] += added


def best_matrix(structure: Structure, moments: Moments, seed: int, should_stop: Callable[[], bool]) -> Tensor:
    """The linear map of white coordinates under which the structure fits best.

    The first round starts from random rotations; each later one from rearrangements of the best so far.
    """
    size, random = moments.means.shape[1], torch.Generator().manual_seed(seed)
    loss = _Loss(structure, moments)
    count = max(2, min(24, 150_000 // (loss.families.numel() * size)))
    starts = torch.linalg.qr(torch.randn(count, size, size, generator=random, dtype=torch.float64)).Q
    starts = starts.contiguous()
    starts[0] = torch.eye(size)
    best: Tensor = starts[0]
    lowest, failures = torch.inf, 0
    for number in range(1 if size <= 3 else min(3 * size - 8, 16) if size <= 16 else 3):
        if number:
            starts = torch.stack([best, *(_rearranged(best, random) for _ in range(count - 1))])
        matrices, losses = _descend(loss, starts, should_stop)
        failures = 0 if float(losses.min()) < lowest - 1e-3 else failures + 1
        if losses.min() < lowest:
            best, lowest = matrices[losses.argmin()], float(losses.min())
        if failures > size // 4 or should_stop():
            break
    return best


class _Loss:
    """The negative log likelihood at the best conditionals, up to a constant, for a stack of matrices."""

    def __init__(self, structure: Structure, moments: Moments) -> None:
        pooled = moments.pooled(torch.tensor(structure.table))
        self.weights, self.covariances = pooled.weights, pooled.covariances
        longest = max(map(len, structure.contexts))
        families = [
            [*[-1] * (longest - len(c)), *c, t] for t, c in zip(structure.targets, structure.contexts, strict=True)
        ]
        self.families = torch.tensor(families)
        self.present = (self.families >= 0).double()

    def __call__(self, matrices: Tensor) -> tuple[Tensor, Tensor]:
        """The losses, and their gradients for a change of the form  matrix ← (I + step) · matrix."""
        rows = matrices[:, self.families] * self.present[:, :, None]
        images = rows @ self.covariances
        covariance = images @ rows.mT + torch.diag_embed(1 + 1e-9 - self.present)
        last = torch.zeros_like(covariance[..., :1])
        last[..., -1, :] = 1
        residual = torch.linalg.solve_ex(covariance, last).result
        precision = residual[..., -1:, :]
        losses = -0.5 * precision[..., 0, 0].log() @ self.weights
        volume = torch.linalg.slogdet(matrices).logabsdet
        by_row = residual * (residual.mT @ images) * (self.weights[:, None, None] / precision)
        gradient = torch.zeros_like(matrices).index_add_(1, self.families.flatten().clamp(min=0), by_row.flatten(1, 2))
        overlaps = matrices @ matrices.mT
        lengths = overlaps.diagonal(dim1=1, dim2=2)
        losses = losses + _APART * (lengths.log().sum(1) / 2 - volume) - volume
        return losses, gradient @ matrices.mT + _APART * overlaps / lengths[..., None] - (1 + _APART) * torch.eye(
            len(lengths.T)
        )


def _descend(loss: _Loss, matrices: Tensor, should_stop: Callable[[], bool]) -> tuple[Tensor, Tensor]:
    def evaluate(points: Tensor) -> tuple[Tensor, Tensor]:
        losses, gradient = loss(points.view_as(matrices))
        return losses, gradient.flatten(1)

    def move(points: Tensor, step: Tensor) -> Tensor:
        return points + (step.view_as(matrices) @ points.view_as(matrices)).flatten(1)

    points, losses = minimise(evaluate, matrices.flatten(1), 60 + 10 * min(matrices.shape[1], 12), should_stop, move)
    found = points.view_as(matrices)
    return found / found.norm(dim=2, keepdim=True), losses


def _rearranged(matrix: Tensor, random: torch.Generator) -> Tensor:
    """A few rows change places, or are mixed anew."""
    count = int(torch.randint(2, min(len(matrix), 5) + 1, (), generator=random))
    chosen = torch.randperm(len(matrix), generator=random)[:count]
    result = matrix.clone()
    if torch.rand((), generator=random) < 0.5:
        result[chosen] = matrix[chosen.roll(1)]
    else:
        mixed = torch.randn(count, count, generator=random, dtype=matrix.dtype) @ matrix[chosen]
        result[chosen] = torch.linalg.qr(mixed.T).Q.T
    return result
