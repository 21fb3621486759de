"""BFGS on a stack of starting points at once, each on its own."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

_LONGEST_STEP = 0.7


def minimise(
    loss_and_gradient: Callable[[Tensor], tuple[Tensor, Tensor]],
    points: Tensor,
    steps: int,
    should_stop: Callable[[], bool],
    move: Callable[[Tensor, Tensor], Tensor] = torch.add,
) -> tuple[Tensor, Tensor]:
    """The best points, (starts, parameters), and their losses. A step that fails is shortened, not searched.

    >>> bowl = lambda x: ((x - 3).square().sum(1), 2 * (x - 3))
    >>> minimise(bowl, torch.zeros(1, 2), 20, lambda: False)[0].round()
    tensor([[3., 3.]])
    """

    def evaluate(at: Tensor) -> tuple[Tensor, Tensor]:
        losses, gradient = loss_and_gradient(at)
        is_finite = losses.isfinite() & gradient.isfinite().all(1)
        return torch.where(is_finite, losses, torch.inf), gradient.nan_to_num(0, 0, 0)

    # The inverse Hessian is I/2 + leftᵀ·right + rightᵀ·left, which grows by one row of each a step.
    left, right = points.new_zeros(2, len(points), steps, points.shape[1])

    def times_inverse_hessian(vector: Tensor, known: int) -> Tensor:
        one, other, row = left[:, :known], right[:, :known], vector[:, None]
        return torch.add(vector / 2, (row @ one.mT @ other + row @ other.mT @ one)[:, 0])

    losses, gradient = evaluate(points)
    trust = torch.ones_like(points[:, :1])
    for number in range(steps):
        if should_stop():
            break
        step = -times_inverse_hessian(gradient, number)
        step *= trust * (_LONGEST_STEP / step.norm(dim=1, keepdim=True)).clamp(max=1)
        trial = move(points, step)
        trial_losses, trial_gradient = evaluate(trial)
        turn = trial_gradient - gradient
        curvature, image = (step * turn).sum(1, keepdim=True), times_inverse_hessian(turn, number)
        weight = torch.where((curvature > 1e-10) & trial_losses.isfinite()[:, None], 1 / curvature, 0)
        left[:, number] = weight * step
        right[:, number] = (1 + weight * (turn * image).sum(1, keepdim=True)) / 2 * step - image
        better = (trial_losses < losses)[:, None]
        points, gradient = torch.where(better, trial, points), torch.where(better, trial_gradient, gradient)
        losses, trust = (torch.minimum(losses, trial_losses), torch.where(better, (trust * 2).clamp(max=1), trust / 3))
    return points, losses
