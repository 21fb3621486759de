"""Random maps from latents to features."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from latentmap.stats.matrices import Array

SENSOR_MIXINGS = ("sensors", "saturating", "network")
MIXINGS = ("tanh", "linear", "coupling", *SENSOR_MIXINGS)
Layer = Callable[[Array], Array]


def draw_mixing(kind: str, layers: int, features: int, reference: Array, random: np.random.Generator) -> Layer:
    """`reference` is a sample of the latents, on whose scale the layers are set to bend."""
    if kind in SENSOR_MIXINGS:
        return _sensor_mixing(kind, layers, features, reference, random)
    size = reference.shape[1]
    steps: list[Layer] = []
    for _ in range(1 if kind == "linear" else layers):
        if kind == "coupling":
            steps.append(_Coupling(_apply(steps, reference), random))
        else:
            steps.append(partial(_multiply, _invertible_matrix(size, random)))
            steps += [_leaky_tanh] if kind == "tanh" else []
    if kind == "coupling":
        steps.append(partial(_multiply, _invertible_matrix(size, random)))
    if features > size:
        steps.append(partial(_multiply, random.standard_normal((size, features)) / np.sqrt(size)))
    return partial(_apply, steps)


def _sensor_mixing(kind: str, layers: int, features: int, reference: Array, random: np.random.Generator) -> Layer:
    """Each feature responds to all latents. No learner has these curves among its layers."""
    steps: list[Layer] = []

    def add_weighted_sums(width: int) -> None:
        inputs = _apply(steps, reference)
        steps.append(partial(_standardise, inputs.mean(axis=0), inputs.std(axis=0)))
        steps.append(partial(_multiply, random.standard_normal((inputs.shape[1], width)) / np.sqrt(inputs.shape[1])))

    for _ in range(layers if kind == "network" else 0):
        add_weighted_sums(width := max(32, 4 * reference.shape[1]))
        steps.append(partial(_kink, random.normal(0, 0.5, width)))
    add_weighted_sums(features)
    if kind == "saturating":
        steps.append(partial(_saturate, random.uniform(0.5, 1.5, features), random.normal(0, 0.5, features)))
    return partial(_apply, steps)


def _standardise(centre: Array, spread: Array, values: Array) -> Array:
    return np.asarray((values - centre) / spread)


def _kink(offset: Array, values: Array) -> Array:
    """A leaky rectifier."""
    return np.asarray(np.maximum(values + offset, 0.2 * (values + offset)))


def _saturate(gain: Array, offset: Array, values: Array) -> Array:
    return np.asarray(np.arctan(gain * values + offset))


def _apply(steps: list[Layer], values: Array) -> Array:
    for step in steps:
        values = step(values)
    return values


def _multiply(matrix: Array, values: Array) -> Array:
    return np.asarray(values @ matrix)


def _leaky_tanh(values: Array) -> Array:
    return np.asarray(np.tanh(values) + 0.1 * values)


def _invertible_matrix(size: int, random: np.random.Generator) -> Array:
    while True:
        matrix = random.uniform(-1, 1, (size, size))
        if np.linalg.slogdet(matrix).logabsdet >= np.log(0.1):
            return matrix


class _Coupling:
    """Standardise and rotate; then half the coordinates scale and shift the rest, by a random network."""

    def __init__(self, reference: Array, random: np.random.Generator) -> None:
        size, hidden = reference.shape[1], 8
        self.centre, self.spread = reference.mean(axis=0), reference.std(axis=0)
        self.rotation = np.linalg.qr(random.standard_normal((size, size))).Q
        self.kept = (size + 1) // 2
        self.inner = random.standard_normal((self.kept, hidden)) / np.sqrt(self.kept)
        self.bias = random.standard_normal(hidden)
        self.outer = random.standard_normal((2, hidden, size - self.kept)) / np.sqrt(hidden)

    def __call__(self, values: Array) -> Array:
        rotated = (values - self.centre) / self.spread @ self.rotation
        kept, moved = rotated[:, : self.kept], rotated[:, self.kept :]
        shift, log_scale = np.tanh(kept @ self.inner + self.bias) @ self.outer
        return np.hstack([kept, moved * np.exp(0.5 * np.tanh(log_scale)) + 1.5 * shift])
