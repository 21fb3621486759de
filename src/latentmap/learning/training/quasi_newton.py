"""Quasi-Newton descent: from many starts at once for few parameters, and from one start for many.

torch.optim.LBFGS takes one start only. On the linear learner's likelihood it reaches the same optimum in a quarter more
time, and its first use imports torch's compiler, which takes about as long as a small fit.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

_LONGEST_STEP = 0.7
_FIRST_STEP = 0.1
_MEMORY = 20
_PATIENCE = 20
_SHORTENINGS = 12
_ENOUGH_GAIN = 1e-4  # Armijo's condition: this share of what the slope promises


def minimise(
    loss_and_gradient: Callable[[Tensor], tuple[Tensor, Tensor]],
    points: Tensor,
    steps: int,
    should_stop: Callable[[], bool],
    move: Callable[[Tensor, Tensor], Tensor] = torch.add,
) -> tuple[Tensor, Tensor]:
    """BFGS on each start. The best points, (starts, parameters), and their losses.

    A step that fails is shortened, not searched.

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


def descend(
    loss_of: Callable[[Tensor], Tensor],
    point: Tensor,
    steps: int,
    tolerance: Callable[[float], float],
    should_stop: Callable[[], bool],
) -> tuple[Tensor, bool]:
    """L-BFGS (Liu and Nocedal 1989), for many parameters. Returns the best point, and whether it has settled.

    It has settled once `_PATIENCE` steps together gain less than the `tolerance` of its loss. A step to a loss
    that is not finite is shortened like any other that fails.

    >>> descend(lambda x: (x - 3).square().sum(), torch.zeros(2), 50, lambda _: 1e-9, lambda: False)[0].round()
    tensor([3., 3.])
    """

    def evaluate(at: Tensor) -> tuple[float, Tensor]:
        at = at.detach().requires_grad_()
        loss = loss_of(at)
        gradient = torch.autograd.grad(loss, at)[0]
        return (loss.item() if (loss + gradient.sum()).isfinite() else math.inf), gradient

    loss, gradient = evaluate(point)
    losses, history = [loss], deque[tuple[Tensor, Tensor, float]](maxlen=_MEMORY)
    while len(losses) <= steps and not should_stop():
        step = -_times_inverse_hessian(gradient, history)
        for _ in range(_SHORTENINGS):
            trial_loss, trial_gradient = evaluate(point + step)
            if trial_loss < loss + _ENOUGH_GAIN * float(step @ gradient):
                break
            step = step / 3
        else:
            return point, True
        if (curvature := float(step @ (trial_gradient - gradient))) > 0:
            history.append((step, trial_gradient - gradient, curvature))
        point, loss, gradient = point + step, trial_loss, trial_gradient
        losses.append(loss)
        if len(losses) > _PATIENCE and losses[-_PATIENCE - 1] - loss < tolerance(loss):
            return point, True
    return point, False


def _times_inverse_hessian(gradient: Tensor, history: deque[tuple[Tensor, Tensor, float]]) -> Tensor:
    if not history:
        return gradient * (_FIRST_STEP / max(float(gradient.norm()), _FIRST_STEP))
    vector, weights = gradient.clone(), []
    for step, turn, curvature in reversed(history):
        weights.append(float(step @ vector) / curvature)
        vector.sub_(turn, alpha=weights[-1])
    _, turn, curvature = history[-1]
    vector *= curvature / float(turn @ turn)
    for (step, turn, curvature), weight in zip(history, reversed(weights), strict=True):
        vector.add_(step, alpha=weight - float(turn @ vector) / curvature)
    return vector
