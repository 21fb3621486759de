"""The reference encoder of images: each pixel is a feature, or in larger images the mean of each square of pixels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import count
from math import ceil, prod

import numpy as np

from latentmap.data.images import Images
from latentmap.data.splitting import TRAINING
from latentmap.learning.encoders.images.frame import Frame, Framed, chosen_pieces, resized, sources_of
from latentmap.learning.training.preparation import Prepared
from latentmap.learning.training.rows import TrainingRows
from latentmap.stats.matrices import Array

_MOST_FEATURES = 1200  # the linear learner's time grows with their cube
_FEWEST_FEATURES = 256
_IMAGES_A_FEATURE = 3  # with fewer, each feature's noise is poorly known
_SAMPLE = 2000  # images
_MOST_AXES = 16
_DETAIL_VALUES = 8_000_000  # keeps the model's folder small
_RIDGE = 1e-3  # for axes along which nothing varies


@dataclass(frozen=True, eq=False)
class PixelEncoder(Framed):
    """The squares have sides of `block` pixels. They do not overlap, so each has a noise of its own.

    What the squares lose is drawn as [(numbers − centre) · axes, 1] · detail, so that edges stay sharp.
    """

    block: int
    centre: Array
    axes: Array
    detail: Array

    @classmethod
    def fit(cls, frame: Frame, prepared: Prepared) -> tuple[PixelEncoder, TrainingRows]:
        """The encoder, and every image as its numbers."""
        images = len(prepared.rows([]).parts)
        most = max(min(images // _IMAGES_A_FEATURE, _MOST_FEATURES), _FEWEST_FEATURES)
        block = next(block for block in count(1) if prod(_grid(frame, block)) <= most)
        pieces = (_means(frame.pixels(piece), block) for source in sources_of(prepared) for piece in source.pieces())
        rows = prepared.rows([prepared.scratch.mapped("squares", pieces, images)])
        rows = rows.through(lambda numbers, _: numbers.astype(float))
        if block == 1:
            return cls(frame, block, np.zeros(0), np.zeros(0), np.zeros(0)), rows
        sample = rows.sample(_SAMPLE).numbers
        centre, kept = sample.mean(axis=0), int(np.clip(_DETAIL_VALUES // prod(frame.shape), 1, _MOST_AXES))
        axes = np.linalg.eigh((sample - centre).T @ (sample - centre)).eigenvectors[:, -kept:]
        blurred = cls(frame, block, centre, axes, np.zeros(0))
        own = [blurred._detail(prepared, rows.parts == TRAINING)] if prepared.data else []
        return replace(blurred, detail=np.array(prepared.scratch.mapped("detail", own, kept + 1))), rows

    @property
    def size(self) -> int:
        return prod(_grid(self.frame, self.block))

    def encode(self, features: Images) -> Array:
        return np.vstack([_means(self.frame.pixels(piece), self.block) for piece in features.pieces()]).astype(float)

    def decode(self, numbers: Array) -> Array:
        if self.block == 1:
            return numbers.reshape(-1, *self.frame.shape).astype(np.float32)
        return np.asarray(self._enlarged(numbers) + (self._terms(numbers) @ self.detail).reshape(-1, *self.frame.shape))

    def redraw(self, features: Images, numbers: Array) -> Array:
        """Only the change is drawn, so each image keeps its own detail and noise."""
        pixels = self.frame.pixels(features)
        return self.frame.as_read(pixels + (self.decode(numbers) - self.decode(_means(pixels, self.block))), features)

    def _enlarged(self, numbers: Array) -> Array:
        (rows, columns, channels), (height, width, _) = _grid(self.frame, self.block), self.frame.shape
        squares = numbers.reshape(-1, rows, columns, channels).astype(np.float32)
        return resized(squares, (rows * self.block, columns * self.block))[:, :height, :width]

    def _terms(self, numbers: Array) -> Array:
        return np.column_stack([(numbers - self.centre) @ self.axes, np.ones(len(numbers))]).astype(np.float32)

    def _detail(self, prepared: Prepared, is_training: Array) -> Array:
        """A regression of what the squares lose on their main directions."""
        chosen = np.flatnonzero(is_training)
        size = self.axes.shape[1] + 1
        gram, products = np.eye(size) * _RIDGE, np.zeros((size, prod(self.frame.shape)))
        for piece in chosen_pieces(prepared, chosen[:: ceil(len(chosen) / _SAMPLE)]):
            pixels = self.frame.pixels(piece)
            numbers = _means(pixels, self.block)
            terms = self._terms(numbers)
            gram += terms.T.astype(float) @ terms
            products += terms.T @ (pixels - self._enlarged(numbers)).reshape(len(pixels), -1)
        return np.linalg.solve(gram, products).astype(np.float32)


def _grid(frame: Frame, block: int) -> tuple[int, int, int]:
    height, width, channels = frame.shape
    return ceil(height / block), ceil(width / block), channels


def _means(pixels: Array, block: int) -> Array:
    for axis in (1, 2) if block > 1 else ():
        starts = np.arange(0, pixels.shape[axis], block)
        lengths = np.diff(starts, append=pixels.shape[axis]).astype(np.float32)
        pixels = np.add.reduceat(pixels, starts, axis) / lengths.reshape(-1, *[1] * (3 - axis))
    return pixels.reshape(len(pixels), -1)
