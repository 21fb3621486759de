"""The families of conditionals. One object holds all the conditionals of a structure, and computes them together.

Values are (groups, coordinates, rows). `used` is (groups, coordinates): the conditional that each coordinate
follows in each group.
"""

from __future__ import annotations

import math
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn

from latentmap.learning.priors.structure import Structure
from latentmap.learning.splines import smoothing, spline, spline_inverse

_NOISE_KNOTS = 13


class Conditional(Protocol):
    """The law of each coordinate, given the coordinates of its own context and no others."""

    def log_prob(self, z: Tensor, used: Tensor) -> Tensor:
        """The log density of each coordinate."""

    def abduct(self, z: Tensor, used: Tensor) -> Tensor:
        """The standard normal noise behind each coordinate."""

    def sample(self, noise: Tensor, z: Tensor, used: Tensor) -> Tensor:
        """The value that each coordinate takes with this noise, where its context is as in `z`."""


class Coefficients(NamedTuple):
    """Conditional c is N(weight[c] · z + mean[c], exp(log_scale[c])²). `weight` is 0 outside its context."""

    weight: Tensor
    mean: Tensor
    log_scale: Tensor


def context_mask(structure: Structure) -> Tensor:
    """(conditionals, coordinates): whether the coordinate is in the conditional's context."""
    mask = torch.zeros(len(structure.targets), structure.size, dtype=torch.bool)
    for number, context in enumerate(structure.contexts):
        mask[number, list(context)] = True
    return mask


class LiveWeights(nn.Module):
    """A tensor of which only the entries in `mask` are parameters. Calling it gives the whole, with zeros."""

    places: Tensor

    def __init__(self, initial: Tensor, mask: Tensor) -> None:
        super().__init__()
        self.shape = initial.shape
        self.register_buffer("places", mask.expand(self.shape).flatten().nonzero()[:, 0], persistent=False)
        self.values = nn.Parameter(initial.flatten()[self.places])

    def forward(self) -> Tensor:
        return self.values.new_zeros(self.shape.numel()).index_copy(0, self.places, self.values).view(self.shape)

    @torch.no_grad()
    def assign(self, whole: Tensor) -> None:
        self.values.copy_(whole.flatten()[self.places.to(whole.device)].to(self.values.dtype))


class LinearGaussian(nn.Module):
    """A normal whose mean is linear in the context."""

    def __init__(self, structure: Structure) -> None:
        super().__init__()
        context = context_mask(structure)
        self.weight = LiveWeights(torch.zeros(context.shape), context)
        self.mean = nn.Parameter(torch.zeros(len(context), 1))
        self.log_scale = nn.Parameter(torch.zeros(len(context), 1))

    @property
    def coefficients(self) -> Coefficients:
        return Coefficients(self.weight(), self.mean[:, 0], self.log_scale[:, 0])

    @torch.no_grad()
    def assign(self, coefficients: Coefficients) -> None:
        self.weight.assign(coefficients.weight)
        self.mean.copy_(coefficients.mean[:, None].to(self.mean.dtype))
        self.log_scale.copy_(coefficients.log_scale[:, None].to(self.mean.dtype))

    def log_prob(self, z: Tensor, used: Tensor) -> Tensor:
        noise, log_slope = self.standardised(z, used)
        return log_slope - (noise.square() + math.log(2 * math.pi)) / 2

    def abduct(self, z: Tensor, used: Tensor) -> Tensor:
        return self.standardised(z, used)[0]

    def sample(self, noise: Tensor, z: Tensor, used: Tensor) -> Tensor:
        mean, log_scale = self._location_and_scale(z, used)
        return mean + noise * log_scale.exp()

    def standardised(self, z: Tensor, used: Tensor) -> tuple[Tensor, Tensor]:
        """The noise behind each coordinate, and its log derivative by that coordinate."""
        mean, log_scale = self._location_and_scale(z, used)
        return (z - mean) * torch.exp(-log_scale), -log_scale

    def _location_and_scale(self, z: Tensor, used: Tensor) -> tuple[Tensor, Tensor]:
        return self.weight()[used] @ z + self.mean[used], self.log_scale[used]


class Neural(LinearGaussian):
    """A network of the context adds to the mean and the log scale (Eq. 148), and a spline shapes the noise."""

    basis: Tensor

    def __init__(self, structure: Structure, hidden: int) -> None:
        super().__init__(structure)
        context = context_mask(structure)[:, None]
        count, has_context = len(context), context.any(2, keepdim=True)
        fan_in = context.sum(2, keepdim=True).clamp(min=1).float()
        self.inner = LiveWeights(torch.randn(count, hidden, structure.size) / fan_in.sqrt(), context)
        self.bias = LiveWeights(torch.randn(count, hidden, 1), has_context)
        self.outer = LiveWeights(torch.zeros(count, 2, hidden), has_context)
        self.shape = nn.Parameter(torch.zeros(count, _NOISE_KNOTS))
        self.register_buffer("basis", smoothing(_NOISE_KNOTS))

    def sample(self, noise: Tensor, z: Tensor, used: Tensor) -> Tensor:
        return super().sample(spline_inverse(noise, (self.shape @ self.basis)[used]), z, used)

    def standardised(self, z: Tensor, used: Tensor) -> tuple[Tensor, Tensor]:
        residual, log_slope = super().standardised(z, used)
        noise, log_bend = spline(residual, (self.shape @ self.basis)[used])
        return noise, log_bend + log_slope

    def _location_and_scale(self, z: Tensor, used: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_scale = super()._location_and_scale(z, used)
        inner = self.inner()[used]
        units = torch.tanh((inner.flatten(1, 2) @ z).unflatten(1, inner.shape[1:3]) + self.bias()[used])
        shift, stretch = (self.outer()[used] @ units).unbind(2)
        return mean + shift * log_scale.exp(), log_scale + stretch
