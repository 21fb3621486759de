"""The flows that the search tries, from small to large."""

from __future__ import annotations

from dataclasses import dataclass

from latentmap.learning.measurement.flow import Architecture
from latentmap.learning.measurement.layers import Autoregressive, Layer, Linear, Spline, Unsquash

_SMALL = 5  # coordinates, up to which many starts are cheap
_MOST_FOR_MANY_STARTS = 16


@dataclass(frozen=True)
class Recipe:
    """With `starts`, that many run at once for `steps` steps of BFGS. Without, natural gradients train one."""

    name: str
    architecture: Architecture
    starts: int = 0
    steps: int = 0
    has_neural_prior: bool = False
    is_enriched: bool = False

    @property
    def is_autoregressive(self) -> bool:
        return Autoregressive in self.architecture

    @property
    def is_linear(self) -> bool:
        return self.architecture == (Linear,)

    def __str__(self) -> str:
        further = " and further layers" if self.is_enriched else ""
        return f"{self.name}{further}, {'neural' if self.has_neural_prior else 'linear'} prior"


LINEAR = Recipe("flow of one linear layer", (Linear,))
FOR_EMBEDDINGS = Recipe("flow of one autoregressive layer", (Linear, Autoregressive, Linear))


def recipes(size: int, has_sensor_axes: bool) -> list[Recipe]:
    """Elementwise layers can come first only where each coordinate is still one sensor."""
    turn: Architecture = () if has_sensor_axes else (Linear,)
    steps, is_small = 40 + 15 * size, size <= _SMALL
    shallow = Recipe("flow of two saturation layers", turn + (Unsquash, Linear) * 2, 24 if is_small else 6, steps)
    deep = Recipe("flow of three saturation layers", turn + (Unsquash, Linear) * 3, 32 if is_small else 4, steps + 60)
    smooth = Recipe("flow of three autoregressive layers", (Linear, Autoregressive) * 3 + (Linear,))
    general = Recipe(
        "flow of splines and autoregressive layers", turn + (Spline, Linear, Autoregressive) * 3 + (Linear,)
    )
    return [shallow, smooth, deep, general] if size <= _MOST_FOR_MANY_STARTS else [smooth, general]


def enriched(layers: list[Layer], size: int) -> list[Layer]:
    """With a spline before each saturation and at the front, and a general flow before the last layer.

    The new layers start as the identity.
    """
    *body, last = layers
    grown: list[Layer] = [Spline(size)]
    for layer in body:
        follows_a_mixture = isinstance(layer, Unsquash) and isinstance(grown[-1], Linear)
        grown += [Spline(size), layer] if follows_a_mixture else [layer]
    return [*grown, *(kind(size) for kind in (Linear, Autoregressive, Spline, Linear, Autoregressive)), last]
