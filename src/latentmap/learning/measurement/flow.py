"""A normalizing flow: the measurement of data that are an exact, invertible image of the latents."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from latentmap.learning.measurement.columns import Columns
from latentmap.learning.measurement.layers import Layer, Linear
from latentmap.learning.priors.prior import Prior
from latentmap.stats.matrices import Array, slices

Architecture = tuple[type[Layer], ...]
"""A flow's kinds of layer, from the data's side."""


class Flow(nn.Module):
    """From features to learned coordinates, both (coordinates, rows)."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        super().__init__()
        self.layers, self.parts = list(layers), nn.ModuleList(layers)

    @classmethod
    def build(cls, architecture: Architecture, size: int) -> Flow:
        return cls([kind(size) for kind in architecture])

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        total = x.new_zeros(x.shape[1])
        for layer in self.layers:
            x, log_determinant = layer(x)
            total = total + log_determinant
        return x, total

    def inverse(self, z: Tensor) -> Tensor:
        for layer in reversed(self.layers):
            z = layer.inverse(z)
        return z

    @property
    def last(self) -> Linear:
        layer = self.layers[-1]
        assert isinstance(layer, Linear)
        return layer


class FlowDensity(nn.Module):
    """A flow and its prior, as they are trained together."""

    def __init__(self, flow: Flow, prior: Prior) -> None:
        super().__init__()
        self.flow, self.prior = flow, prior

    def forward(self, x: Tensor, regimes: Tensor) -> Tensor:
        """The negative log likelihood of each row of (groups, rows, coordinates). A group has one regime."""
        groups, rows, size = x.shape
        z, log_determinant = self.flow(x.reshape(-1, size).T.contiguous())
        log_prior = self.prior.log_prob(z.view(size, groups, rows).transpose(0, 1), regimes)
        return -(log_prior + log_determinant.view(groups, rows))  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Invertible:
    """latents = layers(columns(numbers)). A row fixes its latents, so no estimate depends on the prior."""

    columns: Columns
    layers: tuple[Layer, ...]
    is_linear = False
    is_exact = True
    precision = None
    advice = "Fit again with more `--effort`; or, if the features are noisy, with `--learner neural`."

    def infer(self, numbers: Array, prior: Prior, regime: int | None = None) -> Array:
        return self.invert(numbers)

    def invert(self, numbers: Array) -> Array:
        return self._latents(self.columns.encode(numbers))

    def abduct(self, numbers: Array, prior: Prior, regime: int) -> Array:
        return prior.abduct(self._latents(self._dithered(numbers)), regime)

    def generate(self, latents: Array, random: np.random.Generator | None = None) -> Array:
        return self.columns.decode(_by_slices(Flow(self.layers).inverse, latents), random)

    def move(self, numbers: Array, before: Array, after: Array) -> Array:
        return self.columns.moved(numbers, _by_slices(Flow(self.layers).inverse, after))

    @torch.no_grad()
    def loss(self, numbers: Array, prior: Prior, regime: int) -> Array:
        code = torch.from_numpy(self._dithered(numbers))
        return np.asarray(FlowDensity(Flow(self.layers), prior)(code[None], torch.tensor([regime]))[0].numpy())

    def reliability(self, prior: Prior) -> Array:
        return np.ones(self.columns.size)

    def _latents(self, code: Array) -> Array:
        flow = Flow(self.layers)
        return _by_slices(lambda x: flow(x)[0], code)

    def _dithered(self, numbers: Array) -> Array:
        return self.columns.encode(numbers, np.random.default_rng(0))


@torch.no_grad()
def _by_slices(function: Callable[[Tensor], Tensor], rows: Array) -> Array:
    return np.vstack([function(torch.from_numpy(rows[part].T.copy())).T.numpy() for part in slices(len(rows))])
