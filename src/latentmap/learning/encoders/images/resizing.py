"""The encoder for a convolutional network: the images themselves, at no more than 64 pixels a side."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np

from latentmap.data.images import Images, as_bytes
from latentmap.learning.encoders.images.frame import Frame, Framed, sources_of
from latentmap.learning.training.preparation import Prepared
from latentmap.learning.training.rows import TrainingRows
from latentmap.stats.matrices import Array

_LONGEST_SIDE = 64


@dataclass(frozen=True, eq=False)
class ResizingEncoder(Framed):
    """The numbers are the pixels at this `shape`, from 0 to 1. They are many, so they stay in single precision."""

    shape: tuple[int, int, int]

    @classmethod
    def fit(cls, frame: Frame, prepared: Prepared) -> tuple[ResizingEncoder, TrainingRows]:
        """The encoder, and every image as its numbers."""
        scale = min(1, _LONGEST_SIDE / max(frame.shape[:2]))
        height, width = (max(round(side * scale), 1) for side in frame.shape[:2])
        encoder = cls(frame, (height, width, frame.shape[2]))
        pieces = (encoder._bytes(piece) for images in sources_of(prepared) for piece in images.pieces())
        rows = prepared.rows([prepared.scratch.mapped("pixels", pieces, len(prepared.rows([]).parts))])
        return encoder, rows.through(lambda levels, _: levels / np.float32(255))

    @property
    def size(self) -> int:
        return prod(self.shape)

    def encode(self, features: Images) -> Array:
        return np.asarray(np.vstack([self._bytes(piece) for piece in features.pieces()]) / np.float32(255))

    def decode(self, numbers: Array) -> Array:
        return self.frame.unstretched(numbers.reshape(-1, *self.shape).astype(np.float32))

    def redraw(self, features: Images, numbers: Array) -> Array:
        return self.frame.as_read(self.decode(numbers), features)

    def _bytes(self, images: Images) -> Array:
        return as_bytes(self.frame.stretched(images, self.shape[:2])).reshape(len(images), -1)
