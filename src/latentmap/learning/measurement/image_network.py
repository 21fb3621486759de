"""A small convolutional autoencoder. Whatever the images' size, it works on a grid of at most 16 by 16 patches."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, silu

from latentmap.stats.matrices import Array, slices

IMAGES_AT_ONCE = 64
_LONGEST_GRID = 16
_HIDDEN = 192
_FEATURES = 32  # of a patch
_MAPS = 4


class ImageNetwork(nn.Module):
    """From (images, height, width, channels) between 0 and 1 to codes of `size` numbers, and back.

    Each half has a dense path, which can learn any layout, and a path that treats all places alike, in which moving a
    thing is a straight line in the codes: pooled features with their centres of mass, and the broadcast decoder of
    Watters et al. (2019).
    """

    average: Tensor
    spread: Tensor

    def __init__(self, shape: Sequence[int], size: int) -> None:
        super().__init__()
        height, width, channels = shape
        self.settings = {"shape": (height, width, channels), "size": size}
        self.shape, self.size, self.patch = (height, width, channels), size, ceil(max(height, width) / _LONGEST_GRID)
        self.grid = ceil(height / self.patch), ceil(width / self.patch)
        patches, pooled = self.grid[0] * self.grid[1], ceil(self.grid[0] / 2) * ceil(self.grid[1] / 2)
        self.register_buffer("average", torch.zeros(self.shape))
        self.register_buffer("spread", torch.ones(()))

        self.read_patch = nn.Linear(self.patch**2 * channels, 24)
        self.read_neighbours = nn.Conv2d(24, _FEATURES, 3, 2, 1)
        self.read_layout, self.read_pooled = nn.Linear(_FEATURES * pooled, _HIDDEN), nn.Linear(3 * _FEATURES, _HIDDEN)
        self.read_further = nn.Linear(_HIDDEN, _HIDDEN)
        self.code, self.code_of_pooled = nn.Linear(_HIDDEN, 2 * size), nn.Linear(3 * _FEATURES, 2 * size)

        self.plan, self.plan_further = nn.Linear(size, _HIDDEN), nn.Linear(_HIDDEN, _HIDDEN)
        self.layout, self.of_layout = nn.Linear(_HIDDEN, 8 * patches), nn.Linear(8, _FEATURES)
        self.of_code, self.of_place = nn.Linear(size, _FEATURES), nn.Linear(2, _FEATURES)
        self.draw_further, self.maps = nn.Linear(_FEATURES, _FEATURES), nn.Linear(_FEATURES, self.patch**2 * _MAPS)
        self.blend = nn.Sequential(nn.Linear(size, _FEATURES), nn.SiLU(), nn.Linear(_FEATURES, (_MAPS + 1) * channels))

    def posterior(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The codes' means, and the logarithms of their standard deviations."""
        patches = silu(self.read_patch(self._patches((pixels - self.average) / self.spread)))
        features = silu(self.read_neighbours(patches.permute(0, 3, 1, 2))).permute(0, 2, 3, 1)
        weights = pad(3 * _places(features.shape[1:3], pixels), (1, 0), value=1).T
        pooled = (2 / weights.shape[1] * weights @ features.flatten(1, 2)).flatten(1)
        hidden = silu(self.read_layout(features.flatten(1)) + self.read_pooled(pooled))
        hidden = hidden + silu(self.read_further(hidden))
        mean, log_scale = (self.code(hidden) + self.code_of_pooled(pooled)).chunk(2, dim=1)
        return mean, (log_scale - 2).clamp(max=1)

    def decode(self, codes: Tensor) -> Tensor:
        """The code also sets the weights of the last layer, so it can change colour and contrast at one stroke."""
        plan = silu(self.plan(codes))
        layout = self.layout(plan + silu(self.plan_further(plan))).view(len(codes), -1, 8)
        features = self.of_layout(layout) + self.of_code(codes)[:, None] + self.of_place(2 * _places(self.grid, codes))
        features = silu(features)
        maps = self.maps(features + silu(self.draw_further(features))).view(len(codes), -1, _MAPS).sigmoid()
        blend = 4 * self.spread * self.blend(codes).view(len(codes), _MAPS + 1, -1)
        return self._joined(torch.baddbmm(blend[:, :1], maps, blend[:, 1:]))

    @torch.no_grad()
    def posteriors(self, flat: Array) -> Array:
        """For rows of pixels: the codes' means, and beside them their variances."""
        batches = (torch.tensor(flat[part]).to(self.spread) for part in slices(len(flat), IMAGES_AT_ONCE))
        found = [self.posterior(batch.view(-1, *self.shape)) for batch in batches]
        mean, log_scale = map(torch.cat, zip(*found, strict=True))
        return torch.cat([mean, (2 * log_scale).exp()], dim=1).cpu().double().numpy()

    @torch.no_grad()
    def drawn(self, codes: Array) -> Array:
        """Rows of pixels."""
        batches = torch.tensor(codes).to(self.spread).split(IMAGES_AT_ONCE)
        return np.vstack([self.decode(batch).flatten(1).cpu().numpy() for batch in batches])

    def _patches(self, pixels: Tensor) -> Tensor:
        (rows, columns), (height, width, channels), side = self.grid, self.shape, self.patch
        padded = pad(pixels, (0, 0, 0, columns * side - width, 0, rows * side - height))
        return padded.reshape(-1, rows, side, columns, side * channels).transpose(2, 3).flatten(3)

    def _joined(self, patches: Tensor) -> Tensor:
        (rows, columns), (height, width, channels), side = self.grid, self.shape, self.patch
        pixels = patches.view(-1, rows, columns, side, side * channels).transpose(2, 3)
        return pixels.reshape(-1, rows * side, columns * side, channels)[:, :height, :width]


def _places(grid: Sequence[int], like: Tensor) -> Tensor:
    """(patches, 2), from −1 to 1."""
    return torch.cartesian_prod(*(torch.linspace(-1, 1, length) for length in grid)).to(like)
