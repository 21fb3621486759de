"""A normalizing flow together with its prior."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from latentmap.learning.layers import Autoregressive, Layer, Linear, NeuralSplines, Spline, Unsquash
from latentmap.learning.prior import Prior


@dataclass(frozen=True)
class Architecture:
    """`layers` has a letter a layer, from the data's side: s spline, l linear, a autoregressive, p the paper's."""

    layers: str
    knots: int = 25
    hidden: int = 16

    def build(self, size: int) -> Flow:
        return Flow([self._layer(letter, size) for letter in self.layers])

    def _layer(self, letter: str, size: int) -> Layer:
        match letter:
            case "s":
                return Spline(size, self.knots)
            case "u":
                return Unsquash(size)
            case "l":
                return Linear(size)
            case "a":
                return Autoregressive(size, self.hidden)
            case "p":
                return NeuralSplines(size, depth=4)
        raise ValueError(f"no layer is called {letter!r}")


class Flow(nn.Module):
    """From features to learned coordinates, both (coordinates, rows)."""

    def __init__(self, layers: list[Layer]) -> None:
        super().__init__()
        self.layers, self.parts = layers, nn.ModuleList(layers)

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


class Network(nn.Module):
    def __init__(self, architecture: Architecture, flow: Flow, prior: Prior) -> None:
        super().__init__()
        self.architecture, self.flow, self.prior = architecture, flow, prior

    def forward(self, x: Tensor, regimes: Tensor) -> tuple[Tensor, Tensor]:
        """From features (groups, rows, coordinates) to noise (groups, coordinates, rows), with the log determinant."""
        groups, rows, size = x.shape
        z, log_determinant = self.flow(x.reshape(-1, size).T.contiguous())
        noise, log_slopes = self.prior(z.view(size, groups, rows).transpose(0, 1), regimes)
        return noise, log_slopes.sum(1) + log_determinant.view(groups, rows)


def surprise(noise: Tensor, log_determinant: Tensor) -> Tensor:
    """The negative log likelihood of each row, from a network's output."""
    return (noise.square().sum(1) + noise.shape[1] * math.log(2 * math.pi)) / 2 - log_determinant


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """New modules draw their weights from this seed, and the caller's random state is left alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
