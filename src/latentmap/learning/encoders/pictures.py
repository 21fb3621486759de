"""The encoder of images: an autoencoder's embedding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from latentmap.data.covariates import Regressor
from latentmap.data.images import Images, as_bytes
from latentmap.data.reading import opened
from latentmap.data.rows import Array, slices
from latentmap.errors import LatentmapError, Place
from latentmap.learning.encoders import autoencoder
from latentmap.learning.encoders.autoencoder import Autoencoder, resized, working_shape
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.training.loop import Trainer
from latentmap.learning.training.preparation import Prepared
from latentmap.learning.training.rows import TrainingRows
from latentmap.learning.training.torch_state import seeded

_SMALLEST_EMBEDDING = 12


@dataclass(frozen=True, eq=False)
class PictureEncoder:
    """An autoencoder, with the darkest and brightest values that it was trained on."""

    autoencoder: Autoencoder
    low: float
    high: float

    @classmethod
    def fit(cls, prepared: Prepared, trainer: Trainer, effort: float) -> tuple[PictureEncoder, TrainingRows]:
        """The encoder, and the embedding of every image."""
        scratch, device = prepared.scratch, prepared.scratch.cluster.device
        sources: list[Images] = list(prepared.data.values()) if prepared.data else []
        shape, low, high = scratch.shared("images", sources and _shape_and_range(sources))
        pieces = (piece for images in sources for piece in images.pieces())
        pixels = (as_bytes(_flattened(piece, working_shape(shape), low, high)) for piece in pieces)
        rows = prepared.rows([scratch.mapped("pixels", pixels, sum(map(len, sources)))])
        with seeded(trainer.seed_for("autoencoder")):
            network = Autoencoder(shape, max(sum(prepared.study.dims.values()), _SMALLEST_EMBEDDING)).to(device)
        trainer.journal.expect(1, until=autoencoder.SHARE_OF_FIT)
        autoencoder.train(network, trainer, *rows.samplers(), rows.training_length(effort), work=1)

        @torch.no_grad()
        def embedded(pixels: Array, _: Array) -> Array:
            return network.embed(torch.tensor(pixels, device=device) / 255).cpu().numpy()

        embeddings = rows.through(embedded).stored("embeddings")
        return cls(network.cpu().double().requires_grad_(False), low, high), embeddings

    @property
    def size(self) -> int:
        return self.autoencoder.size

    @property
    def features(self) -> None:
        return None

    def read(self, rows: Any, covariates: Sequence[Regressor], part: str | None, drop_missing: bool) -> Given:
        shape = self.autoencoder.shape
        is_one_image = isinstance(rows, np.ndarray) and rows.shape in (shape, shape[:2])
        images = opened(rows[None] if is_one_image else rows, "the rows", part=part)
        if not isinstance(images, Images):
            fix = "give it data like that which it was fitted on"
            raise LatentmapError("this model takes images", fix, Place(images.source))
        return Given(images)

    @torch.no_grad()
    def encode(self, features: Images) -> Array:
        height, width, channels = self.autoencoder.shape
        if features.shape[:2] != (height, width) or features.shape[2] > channels:
            cause = f"these images have the shape {features.shape}, but the model's had {self.autoencoder.shape}"
            fix = "bring them to that height, width and number of channels"
            raise LatentmapError(cause, fix, Place(features.source))
        pieces = (_flattened(piece, self.autoencoder.working, self.low, self.high) for piece in features.pieces())
        return np.vstack([self.autoencoder.embed(torch.from_numpy(pixels).double()).numpy() for pixels in pieces])

    @torch.no_grad()
    def decode(self, numbers: Array) -> Array:
        pieces = [
            self.autoencoder.decode(torch.from_numpy(numbers[part])).float() for part in slices(len(numbers), 256)
        ]
        pixels = torch.cat(pieces).numpy().reshape(-1, *self.autoencoder.working)
        return resized(pixels, self.autoencoder.shape) * (self.high - self.low) + self.low


def _shape_and_range(sources: list[Images]) -> tuple[tuple[int, int, int], float, float]:
    samples = [next(images.pieces()).read() for images in sources]
    low, high = min(float(sample.min()) for sample in samples), max(float(sample.max()) for sample in samples)
    has_usual_range = low >= 0 and (0.25 < high <= 1 or low == high)
    return max(images.shape for images in sources), *((0.0, 1.0) if has_usual_range else (low, high))


def _flattened(images: Images, shape: tuple[int, int, int], low: float, high: float) -> Array:
    return (resized(images.read(), shape).reshape(len(images), -1) - low) / (high - low)
