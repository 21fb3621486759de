"""The last linear layer and a linear-Gaussian prior, from each regime's mean and covariance alone.

Given the layer, the best conditionals are regressions on pooled moments. That makes it cheap to try
many rotations at once, which is where gradient descent on the whole flow most often gets stuck.
"""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from latentmap.learning.measurement.flow import FlowDensity
from latentmap.learning.priors.conditionals import Neural, context_mask
from latentmap.learning.priors.moments import Moments
from latentmap.learning.priors.structure import Structure
from latentmap.learning.training.quasi_newton import minimise

# Where the study leaves a mixture free, this slight pull picks the least correlated coordinates.
_APART = 1e-3
_MOST_ROTATIONS = 24
_WORK_A_ROUND = 150_000  # rotations times the numbers that one loss reads
_GAIN = 1e-3  # nats; a round that gains less has failed


@torch.no_grad()
def decorrelate(density: FlowDensity, moments: Moments) -> None:
    """Regress each coordinate on those that can be added to it without changing the density.

    These are the ones in the context of each conditional that has it as its target or in its context.
    """
    conditionals, last, covariance = density.prior.conditionals, density.flow.last, moments.overall().covariances[0]
    structure, device = density.prior.structure, last.weight.device
    context, targets = context_mask(structure).to(device), torch.tensor(structure.targets, device=device)
    weight = conditionals.weight()
    inner = (
        conditionals.inner() if isinstance(conditionals, Neural) else weight.new_zeros(len(weight), 0, len(covariance))
    )
    for i in range(len(covariance)):
        free = context[(targets == i) | context[:, i]].all(0).cpu()
        change = torch.eye(len(covariance), dtype=covariance.dtype)
        change[i, free] = -torch.linalg.solve(covariance[free][:, free], covariance[free, i])
        covariance, added = change @ covariance @ change.T, (change[i] * free).to(weight.dtype).to(device)
        for values in (last.weight, last.bias):
            values[i] += added @ values
        for slopes in (weight[:, None], inner):
            slopes.sub_(slopes[..., i, None] * added)
        weight[targets == i] += added
    conditionals.weight.assign(weight)
    if isinstance(conditionals, Neural):
        conditionals.inner.assign(inner)


def best_matrix(structure: Structure, moments: Moments, seed: int, should_stop: Callable[[], bool]) -> Tensor:
    """The linear map of white coordinates under which the structure fits best.

    The first round starts from random rotations; each later one from rearrangements of the best so far.
    """
    size, random = moments.means.shape[1], torch.Generator().manual_seed(seed)
    loss = _Loss(structure, moments)
    count = max(2, min(_MOST_ROTATIONS, _WORK_A_ROUND // (loss.families.numel() * size)))
    starts = torch.linalg.qr(torch.randn(count, size, size, generator=random, dtype=torch.float64)).Q
    starts = starts.contiguous()
    starts[0] = torch.eye(size)
    best: Tensor = starts[0]
    lowest, failures = torch.inf, 0
    for number in range(_rounds(size)):
        if number:
            starts = torch.stack([best, *(_rearranged(best, random) for _ in range(count - 1))])
        matrices, losses = _descend(loss, starts, should_stop)
        failures = 0 if float(losses.min()) < lowest - _GAIN else failures + 1
        if losses.min() < lowest:
            best, lowest = matrices[losses.argmin()], float(losses.min())
        if failures > size // 4 or should_stop():
            break
    return best


def _rounds(size: int) -> int:
    """More coordinates have more wrong arrangements, until a round becomes too dear."""
    return 3 if size > 16 else min(max(3 * size - 8, 1), 16)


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
