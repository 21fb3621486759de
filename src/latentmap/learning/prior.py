"""A density over the learned coordinates, as a product of conditionals that regimes share.

Values are (groups, coordinates, rows); all rows of a group belong to one regime.
"""

from __future__ import annotations

from collections.abc import Collection

import torch
from torch import Tensor, nn

from latentmap.learning.conditionals import Structure
from latentmap.learning.layers import smoothing, spline, spline_inverse

_NOISE_KNOTS = 13


class Prior(nn.Module):
    """Each conditional is linear-Gaussian. With `hidden` units, a network of its context adds to the
    mean and the log scale (Eq. 148), and a spline shapes the noise."""

    table: Tensor
    context: Tensor
    basis: Tensor

    def __init__(self, structure: Structure, hidden: int = 0) -> None:
        super().__init__()
        self.structure, self.hidden = structure, hidden
        count, size = len(structure.targets), len(structure.table[0])
        context = torch.zeros(count, size)
        for number, given in enumerate(structure.contexts):
            context[number, list(given)] = 1
        self.register_buffer("table", torch.tensor(structure.table), persistent=False)
        self.register_buffer("context", context, persistent=False)
        self.weight = nn.Parameter(torch.zeros(count, size))
        self.mean, self.log_scale = nn.Parameter(torch.zeros(count, 1)), nn.Parameter(torch.zeros(count, 1))
        if hidden:
            fan_in = context.sum(1).clamp(min=1)[:, None, None]
            self.inner = nn.Parameter(torch.randn(count, hidden, size) / fan_in.sqrt())
            self.bias = nn.Parameter(torch.randn(count, hidden, 1))
            self.outer = nn.Parameter(torch.zeros(count, 2, hidden))
            self.shape = nn.Parameter(torch.zeros(count, _NOISE_KNOTS))
            self.register_buffer("basis", smoothing(_NOISE_KNOTS))

    def forward(self, z: Tensor, regimes: Tensor) -> tuple[Tensor, Tensor]:
        """The standard normal noise behind each coordinate, and its log derivative by that coordinate."""
        used = self.table[regimes]
        mean, log_scale = self._location_and_scale(z, used)
        residual = (z - mean) * torch.exp(-log_scale)
        if not self.hidden:
            return residual, -log_scale
        noise, log_slope = spline(residual, (self.shape @ self.basis)[used])
        return noise, log_slope - log_scale

    def from_noise(self, noise: Tensor, regime: int, z: Tensor, drawn: Collection[int]) -> Tensor:
        """`z` with the coordinates in `drawn` computed from their noise. Both are (coordinates, rows)."""
        used = self.table[[regime]]
        residual = spline_inverse(noise, (self.shape @ self.basis)[used[0]]) if self.hidden else noise
        z = z.clone()
        for wave in self.structure.levels(regime):
            if chosen := [i for i in wave if i in drawn]:
                mean, log_scale = self._location_and_scale(z[None], used)
                z[chosen] = (mean[0] + residual * log_scale[0].exp())[chosen]
        return z

    def _location_and_scale(self, z: Tensor, used: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_scale = (self.weight * self.context)[used] @ z + self.mean[used], self.log_scale[used]
        if not self.hidden:
            return mean, log_scale
        inner = (self.inner * self.context[:, None])[used]
        units = torch.tanh((inner.flatten(1, 2) @ z).unflatten(1, inner.shape[1:3]) + self.bias[used])
        outer = self.outer * self.context.amax(1)[:, None, None]  # a conditional without context needs no network
        shift, stretch = (outer[used] @ units).unbind(2)
        return mean + shift * log_scale.exp(), log_scale + stretch
