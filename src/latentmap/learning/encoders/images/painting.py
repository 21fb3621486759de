"""The encoder in the image models of format 1. It is no longer fitted, and computes what it did then."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, prod
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from latentmap.data.images import Images
from latentmap.learning.encoders.images.frame import Frame, read_images, require_shape, resized
from latentmap.learning.encoders.protocol import Given
from latentmap.stats.covariates import Regressor
from latentmap.stats.matrices import Array, slices

_LONGEST_SIDE = 64
_DENSE_UP_TO = 32 * 32  # pixels; larger images pass through convolutions first
_LAYERS = 4


@dataclass(frozen=True, eq=False)
class PaintingEncoder:
    """An autoencoder, with the darkest and brightest values that it was trained on."""

    autoencoder: Autoencoder
    low: float
    high: float
    takes_images = True
    can_decode = True

    @property
    def frame(self) -> Frame:
        return Frame(self.autoencoder.shape, 255, True, (self.low,), (self.high,), "uint8")

    @property
    def size(self) -> int:
        return self.autoencoder.size

    @property
    def features(self) -> None:
        return None

    def require_drawing(self) -> None:
        """It can draw."""

    def read(self, rows: Any, covariates: Sequence[Regressor], part: str | None, drop_missing: bool) -> Given:
        return read_images(rows, self.autoencoder.shape, part)

    @torch.no_grad()
    def encode(self, features: Images) -> Array:
        require_shape(features, self.autoencoder.shape)
        pieces = (torch.from_numpy(self._flattened(piece)).double() for piece in features.pieces())
        return np.vstack([self.autoencoder.embed(pixels).numpy() for pixels in pieces])

    @torch.no_grad()
    def decode(self, numbers: Array) -> Array:
        pieces = [self.autoencoder.decode(torch.from_numpy(numbers[part])) for part in slices(len(numbers), 256)]
        pixels = torch.cat(pieces).float().numpy().reshape(-1, *self.autoencoder.working)
        return resized(pixels, self.autoencoder.shape[:2]) * (self.high - self.low) + self.low

    def redraw(self, features: Images, numbers: Array) -> Array:
        return self.decode(numbers)

    def _flattened(self, images: Images) -> Array:
        working = self.autoencoder.working
        pixels = np.broadcast_to(resized(images.read(), working[:2]), (len(images), *working))
        return np.asarray((pixels.reshape(len(images), -1) - self.low) / (self.high - self.low))


class Autoencoder(nn.Module):
    """`shape` is that of the user's images. Pixels here are flat rows at the working shape, between 0 and 1.

    The decoder paints a few layers, each a soft mask in a colour of its own. A quarter of the embedding
    picks the colours, and the rest the masks.
    """

    average: Tensor

    def __init__(self, shape: Sequence[int], size: int) -> None:
        super().__init__()
        shape = (shape[0], shape[1], shape[2])
        self.settings = {"shape": shape, "size": size}
        scale = min(1, _LONGEST_SIDE / max(shape[:2]))
        self.shape, self.size = shape, size
        self.working = (max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1), shape[2])
        height, width, channels = self.working
        self.register_buffer("average", torch.full((prod(self.working),), 0.5))
        self.stem, self.crown = nn.Sequential(), nn.Sequential()
        self.seen, self.painted = (channels, height, width), (_LAYERS, height, width)
        if height * width > _DENSE_UP_TO:
            self.seen = self.painted = (16, ceil(height / 4), ceil(width / 4))
            self.stem.extend([nn.Conv2d(channels, 12, 5, 2, 2), nn.SiLU(), nn.Conv2d(12, 16, 3, 2, 1), nn.SiLU()])
            self.crown.extend(
                [nn.SiLU(), nn.Conv2d(16, 32, 3, 1, 1), nn.SiLU(), nn.Conv2d(32, 16 * _LAYERS, 1), nn.PixelShuffle(4)]
            )
        self.encoder = nn.Sequential(
            nn.Linear(prod(self.seen), 192), nn.SiLU(), nn.Linear(192, 192), nn.SiLU(), nn.Linear(192, 2 * size)
        )
        self.decoder = nn.Sequential(
            nn.Linear(size - size // 4, 192),
            nn.SiLU(),
            nn.Linear(192, 192),
            nn.SiLU(),
            nn.Linear(192, prod(self.painted)),
        )
        self.palette = nn.Sequential(nn.Linear(size // 4, 32), nn.SiLU(), nn.Linear(32, (_LAYERS + 1) * channels))

    def embed(self, pixels: Tensor) -> Tensor:
        planes = (pixels - self.average).view(-1, *self.working).permute(0, 3, 1, 2)
        codes: Tensor = self.encoder(self.stem(planes).flatten(1))
        return codes[:, : self.size]

    def decode(self, embedding: Tensor) -> Tensor:
        hue, form = embedding.tensor_split([self.size // 4], dim=1)
        planes = self.crown(self.decoder(form).view(-1, *self.painted))[:, :, : self.working[0], : self.working[1]]
        colours = self.palette(hue).view(len(embedding), _LAYERS + 1, -1)
        return torch.baddbmm(colours[:, :1], planes.flatten(2).sigmoid().mT, colours[:, 1:]).flatten(1)
