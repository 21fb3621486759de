"""Increasing functions of one variable, which shape both flows and noises."""

from __future__ import annotations

import torch
from torch import Tensor

_BOUND = 4.0


def spline(x: Tensor, log_slopes: Tensor) -> tuple[Tensor, Tensor]:
    """An increasing function whose slope is linear between even knots, and constant beyond them.

    `x` is (..., rows) and `log_slopes` is (..., knots). Returns the values and the log slopes at x.

    >>> spline(torch.tensor([[-9.0, 0.5]]), torch.zeros(1, 5))[0]
    tensor([[-9.0000,  0.5000]])
    """
    slopes, heights, width = _knots(log_slopes)
    inside = x.clamp(-_BOUND, _BOUND)
    position = (inside + _BOUND) / width
    bins = position.detach().nan_to_num().long().clamp(max=slopes.shape[-1] - 2)
    share = position - bins
    left = slopes.gather(-1, bins)
    slope = left + slopes.diff().gather(-1, bins) * share
    return heights.gather(-1, bins) + (left + slope) * share * (width / 2) + slope * (x - inside), slope.log()


def spline_inverse(y: Tensor, log_slopes: Tensor) -> Tensor:
    slopes, heights, width = _knots(log_slopes)
    inside = y.clamp(heights[..., :1], heights[..., -1:])
    bins = (torch.searchsorted(heights.contiguous(), inside.contiguous()) - 1).clamp(0, slopes.shape[-1] - 2)
    left, rise = slopes.gather(-1, bins), (inside - heights.gather(-1, bins)) / width
    slope = (left**2 + 2 * slopes.diff().gather(-1, bins) * rise).clamp(min=1e-30).sqrt()
    return (bins + 2 * rise / (left + slope)) * width - _BOUND + (y - inside) / slope


def _knots(log_slopes: Tensor) -> tuple[Tensor, Tensor, float]:
    slopes, count = log_slopes.exp(), log_slopes.shape[-1]
    width = 2 * _BOUND / (count - 1)
    heights = (slopes.cumsum(-1) - slopes / 2) * width
    return slopes, heights - heights[..., count // 2, None], width


def smoothing(knots: int) -> Tensor:
    """Maps parameters to log slopes, so that a small step in the first is a smooth change of the second."""
    places = torch.linspace(-_BOUND, _BOUND, knots, dtype=torch.float64)
    distance = (places[:, None] - places).abs() * 2
    return torch.linalg.cholesky((1 + distance) * torch.exp(-distance)).T.float().contiguous()  # type: ignore[no-any-return]
