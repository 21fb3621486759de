"""The part of a model that faces the data: from users' rows or images to the flow's input, and back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from latentmap.data.images import Images
from latentmap.data.loading import feature_positions
from latentmap.data.reading import opened
from latentmap.data.rows import Array
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place
from latentmap.learning.autoencoder import Autoencoder, resized
from latentmap.learning.tabular import Columns


@dataclass(frozen=True, eq=False)
class Pictures:
    """An autoencoder, with the darkest and brightest values that it was trained on."""

    autoencoder: Autoencoder
    low: float
    high: float

    def flattened(self, images: Images) -> Array:
        return flattened(images, self.autoencoder.working, self.low, self.high)

    @torch.no_grad()
    def embed(self, images: Images) -> Array:
        height, width, channels = self.autoencoder.shape
        if images.shape[:2] != (height, width) or images.shape[2] > channels:
            cause = f"these images have the shape {images.shape}, but the model's had {self.autoencoder.shape}"
            raise LatentmapError(cause, "bring them to that height, width and number of channels", Place(images.source))
        pieces = (torch.from_numpy(self.flattened(piece)).double() for piece in images.pieces())
        return np.vstack([self.autoencoder.embed(pixels).numpy() for pixels in pieces])

    @torch.no_grad()
    def draw(self, embedding: Array) -> Array:
        """(images, height, width, channels), with white at 1."""
        pixels = self.autoencoder.decode(torch.from_numpy(embedding)).float().numpy()
        return (
            resized(pixels.reshape(-1, *self.autoencoder.working), self.autoencoder.shape) * (self.high - self.low)
            + self.low
        )


def flattened(images: Images, shape: tuple[int, int, int], low: float, high: float) -> Array:
    return (resized(images.read(), shape).reshape(len(images), -1) - low) / (high - low)


@dataclass(frozen=True, eq=False)
class Input:
    """What a user gave. `values` are its features or its embedding; `positions` the features' columns."""

    content: Table | Images
    values: Array
    positions: list[int]
    dropped: int = 0


@dataclass(frozen=True, eq=False)
class Front:
    """`features` names the columns, where they had names."""

    columns: Columns
    features: tuple[str, ...] | None
    pictures: Pictures | None

    def read(self, given: Any, part: str | None = None, drop_missing: bool = False) -> Input:
        width, shape = len(self.columns.centre), getattr(given, "shape", None)
        is_single = (
            shape in (self.pictures.autoencoder.shape, self.pictures.autoencoder.shape[:2])
            if self.pictures
            else width > 1 and shape == (width,)
        )
        if is_single and isinstance(given, np.ndarray):
            given = given[None]
        content = opened(given, "the rows", part=part, expected=self.features or ())
        if isinstance(content, Images) and self.pictures:
            return Input(content, self.pictures.embed(content), [])
        if isinstance(content, Images) or self.pictures:
            cause = f"this model takes {'images' if self.pictures else 'tables'}"
            raise LatentmapError(cause, "give it data like that which it was fitted on", Place(content.source))
        positions = feature_positions(content, self.features, width)
        values, usable = content.finite_values(positions, drop_missing)
        return Input(content.take(usable), values, positions, int((~usable).sum()))
