"""What all sources of images share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from typing import Any, Self

import numpy as np

from latentmap.errors import LatentmapError, Place
from latentmap.stats.matrices import Array, slices

MOST_CHANNELS = 64
HOT_PIXELS = 1e-4  # the share at either end that does not count towards the range
OVERSHOOT = 0.25  # noise and resampling carry floats this far past black and white
_DIM = 0.25  # of white; images that never reach this are stretched
_WHITE_OF_TYPE = {"bool": 1, "uint8": 255, "uint16": 65535}
_VALUES_AT_ONCE = 2**24
_IMAGES_AT_ONCE = 512
_BRIGHTEST_FRACTION = 16  # above this, values are not on a scale whose white is 1


class Images(ABC):
    """`shape` is (height, width, channels), and `dtype` the type as stored. `rows` are the source's chosen images."""

    source: str
    shape: tuple[int, int, int]
    dtype: np.dtype[Any]
    rows: Array

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Array | slice) -> Self:
        """Some of the images, by their positions `rows`. Nothing is read."""
        chosen = copy(self)
        chosen.rows = self.rows[rows]
        return chosen

    def pieces(self) -> Iterator[Self]:
        """Consecutive parts that each fit in memory."""
        return map(self.take, slices(len(self), images_at_once(self.shape)))

    def values(self) -> Array:
        """(images, height, width, channels) in single precision, in the units in which they are stored."""
        values = self._stored().astype(np.float32)
        if self.dtype.kind == "f" and not (is_finite := np.isfinite(values).all(axis=(1, 2, 3))).all():
            place = Place(self.source, detail=self._label(int(self.rows[np.argmin(is_finite)])))
            raise LatentmapError("a pixel is missing or infinite", "repair or remove this image", place)
        return values

    def read(self) -> Array:
        """The values divided by `white`, to look at. A model keeps a white of its own, and takes `values`."""
        return self.values() / self.white

    @property
    def has_stated_white(self) -> bool:
        """Whether the type says which value is white. Floats and wide integers do not."""
        return self.dtype.name in _WHITE_OF_TYPE

    @property
    def white(self) -> int:
        """That of the type, or else a guess for the whole source."""
        return _WHITE_OF_TYPE.get(self.dtype.name) or (255 if self.brightest > _BRIGHTEST_FRACTION else 1)

    @property
    @abstractmethod
    def brightest(self) -> float:
        """The largest value in a sample of the whole source, whichever images are chosen."""

    @abstractmethod
    def in_own_form(self, pixels: Array) -> Array:
        """The inverse of `read`: these `pixels` in the source's layout, units and type."""

    @abstractmethod
    def _stored(self) -> Array:
        """(images, height, width, channels)"""

    def _label(self, row: int) -> str:
        return f"image {row + 1}"


def images_at_once(shape: tuple[int, ...]) -> int:
    """How many images of this `shape` make a piece."""
    return max(1, min(_IMAGES_AT_ONCE, _VALUES_AT_ONCE // int(np.prod(shape))))


def white_of(dtype: np.dtype[Any]) -> int:
    """The value of white in this `dtype`; 1 for a type that states none."""
    return _WHITE_OF_TYPE.get(dtype.name, 1)


def as_type(values: Array, dtype: np.dtype[Any]) -> Array:
    """The nearest `values` that this `dtype` holds."""
    if dtype.kind != "f":
        values = values.round().clip(*((0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)))
    return values.astype(dtype)


def as_bytes(pixels: Array) -> Array:
    """`pixels` with white at 1, as values from 0 to 255."""
    return np.asarray((pixels.clip(0, 1) * 255).round().astype(np.uint8))


def for_display(pixels: Array) -> Array:
    """`pixels` with white at 1, in one channel or three, and between 0 and 1.

    Images that are dim, or on another scale, are stretched together. Other numbers of channels stand side by side.

    >>> for_display(np.zeros((5, 8, 8, 2))).shape
    (5, 8, 16, 1)
    """
    low, high = np.quantile(pixels, [HOT_PIXELS, 1 - HOT_PIXELS])
    if not is_usual_range(low, high) and high > low:
        pixels = (pixels - low) / (high - low)
    return side_by_side(pixels).clip(0, 1)


def side_by_side(pixels: Array) -> Array:
    """Grey and colour `pixels` as they are, and any others as one grey image with the channels in a row."""
    return pixels if pixels.shape[-1] in (1, 3) else np.concatenate(np.split(pixels, pixels.shape[-1], -1), axis=-2)


def is_usual_range(low: float, high: float) -> bool:
    """Whether pixels from `low` to `high`, with white at 1, can be seen as they are."""
    return bool(low > -OVERSHOOT and _DIM < high < 1 + OVERSHOOT)
