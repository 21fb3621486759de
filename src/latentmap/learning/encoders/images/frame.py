"""The size and the units of a model's images. They are settled once, so that an image reads the same in any company."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, cast

import numpy as np
import torch
from torch.nn import functional

from latentmap.data.images import Images, as_type, white_of
from latentmap.data.images.base import HOT_PIXELS, OVERSHOOT, is_usual_range
from latentmap.data.reading import opened
from latentmap.errors import LatentmapError, Place, counted
from latentmap.learning.encoders.protocol import Encoder, Given
from latentmap.learning.training.preparation import Prepared
from latentmap.stats.covariates import Regressor
from latentmap.stats.matrices import Array

_SAMPLE_VALUES = 2_000_000  # of each dataset
_BRIGHTEST_DIVIDED = 2  # a brighter float is on the scale of whole numbers


@dataclass(frozen=True)
class Frame:
    """pixels = values / white, and the networks see (pixels − low) / (high − low) in each channel.

    Attributes:
        shape: (height, width, channels)
        white: In the units of the fit's images.
        has_stated_white: Whether all those images had a type that states it.
        dtype: The type of the images that the model draws.
    """

    shape: tuple[int, int, int]
    white: int
    has_stated_white: bool
    low: tuple[float, ...]
    high: tuple[float, ...]
    dtype: str

    @classmethod
    def fit(cls, prepared: Prepared) -> Frame:
        return prepared.scratch.shared(_frame_of(sources_of(prepared)) if prepared.data else cast(Frame, None))

    def pixels(self, images: Images) -> Array:
        """(images, height, width, channels) with white at 1."""
        require_shape(images, self.shape)
        return np.broadcast_to(images.values() / np.float32(self._white_of(images)), (len(images), *self.shape))

    def stretched(self, images: Images, size: tuple[int, int]) -> Array:
        """The pixels at this height and width, mostly between 0 and 1."""
        low, high = np.array([self.low, self.high], np.float32)
        return np.asarray((resized(self.pixels(images), size) - low) / (high - low))

    def unstretched(self, stretched: Array) -> Array:
        """Pixels at their full size again."""
        low, high = np.array([self.low, self.high], np.float32)
        return np.asarray(resized(stretched, self.shape[:2]) * (high - low) + low)

    def as_read(self, pixels: Array, images: Images) -> Array:
        """On the scale of these images' own `read`."""
        return pixels * (self._white_of(images) / images.white)

    def drawn(self, pixels: Array) -> Array:
        """As the model hands out new images."""
        dtype = np.dtype(self.dtype)
        return as_type(pixels * (self.white if dtype.kind == "f" else white_of(dtype)), dtype)

    def _white_of(self, images: Images) -> int:
        if images.has_stated_white:
            return images.white
        # Only here is anything left to guess: the fit saw whole numbers, and these have been turned into floats.
        is_divided = self.has_stated_white and images.brightest <= _BRIGHTEST_DIVIDED
        return 1 if is_divided else self.white


class ImageEncoder(Encoder, Protocol):
    @property
    def frame(self) -> Frame:
        """The size and the units of the images."""

    def redraw(self, features: Images, numbers: Array) -> Array:
        """These images, had they these numbers, on the scale of their own `read`."""

    def require_drawing(self) -> None:
        """Refuses if `decode` and `redraw` would."""


@dataclass(frozen=True, eq=False)
class Framed:
    """What the encoders of images share."""

    frame: Frame
    takes_images = True
    can_decode = True

    @property
    def features(self) -> None:
        return None

    def require_drawing(self) -> None:
        """Most encoders can draw."""

    def read(self, rows: Any, covariates: Sequence[Regressor], part: str | None, drop_missing: bool) -> Given:
        return read_images(rows, self.frame.shape, part)


def sources_of(prepared: Prepared) -> list[Images]:
    """The images of each dataset. Only the first process has any."""
    return list(prepared.data.values()) if prepared.data else []


def chosen_pieces(prepared: Prepared, rows: Array) -> Iterator[Images]:
    """The images with these rising numbers, counted through all datasets."""
    start = 0
    for images in sources_of(prepared):
        own = rows[(start <= rows) & (rows < start + len(images))] - start
        start += len(images)
        if len(own):
            yield from images.take(own).pieces()


def read_images(rows: Any, shape: tuple[int, int, int], part: str | None) -> Given:
    """Images from a path or an array, which may be a single image of this shape."""
    is_one_image = isinstance(rows, np.ndarray) and rows.shape in (shape, shape[:2])
    images = opened(rows[None] if is_one_image else rows, "the rows", part=part)
    if not isinstance(images, Images):
        fix = "give it data like that which it was fitted on"
        raise LatentmapError("this model takes images", fix, Place(images.source))
    return Given(images)


def require_shape(images: Images, shape: tuple[int, int, int]) -> None:
    """Grey images may stand for colour ones."""
    if images.shape != shape and (images.shape, shape[2]) != ((*shape[:2], 1), 3):
        cause = f"these images have the shape {images.shape}, but the model's had {shape}"
        raise LatentmapError(cause, "bring them to that height, width and number of channels", Place(images.source))


def resized(pixels: Array, size: Sequence[int]) -> Array:
    """(images, height, width, channels) at another height and width."""
    if pixels.shape[1:3] == tuple(size):
        return pixels
    planes = torch.from_numpy(np.array(pixels)).permute(0, 3, 1, 2)
    return functional.interpolate(planes, tuple(size), mode="bilinear", antialias=True).permute(0, 2, 3, 1).numpy()


def _frame_of(sources: list[Images]) -> Frame:
    shape = _common_shape(sources)
    unstated = [images for images in sources if not images.has_stated_white]
    white = max(images.white for images in unstated or sources)
    if unstated and max(images.brightest for images in unstated) > (1 + OVERSHOOT) * 255:
        white = 65535
    samples = []
    for images in sources:
        spaced = images.take(slice(None, None, -(-len(images) * int(np.prod(shape)) // _SAMPLE_VALUES)))
        values = spaced.values() / (images.white if images.has_stated_white else white)
        samples.append(np.broadcast_to(values, (len(spaced), *shape)).reshape(-1, shape[2]))
    ends = np.array([np.quantile(sample, [HOT_PIXELS, 1 - HOT_PIXELS], axis=0) for sample in samples])
    low, high = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
    is_usual = is_usual_range(low.min(), high.max())
    if is_usual and shape[2] in (1, 3):
        low, high = np.zeros_like(low), np.ones_like(high)
    dtype = "uint16" if white > 255 else "uint8"
    if unstated and not (is_usual and dtype == "uint8"):
        dtype = "float32"
    high = np.where(high > low, high, low + 1)
    return Frame(shape, white, not unstated, tuple(low.tolist()), tuple(high.tolist()), dtype)


def _common_shape(sources: list[Images]) -> tuple[int, int, int]:
    richest = max(sources, key=lambda images: images.shape)
    for images in sources:
        if images.shape != richest.shape and (images.shape[2], richest.shape[2]) != (1, 3):
            counts = counted(images.shape[2], "channel"), richest.shape[2]
            cause = f"these images have {counts[0]}, but those of {richest.source} have {counts[1]}"
            raise LatentmapError(cause, "give all datasets the same channels", Place(images.source))
    return richest.shape
