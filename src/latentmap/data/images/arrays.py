"""Images in one array."""

from __future__ import annotations

import numpy as np

from latentmap import limits
from latentmap.data.images.base import MOST_CHANNELS, Images, as_type
from latentmap.errors import LatentmapError, Place
from latentmap.stats.matrices import Array

_SAMPLED = 200  # images


class ArrayImages(Images):
    """An `array` of (images, height, width), with channels last or second, or none. `source` names it in errors."""

    def __init__(self, array: Array, source: str) -> None:
        self.array, self.source, self.dtype, self.rows = array, source, array.dtype, np.arange(len(array))
        self._channels_first = array.ndim == 4 and has_channels_first(array.shape[1:])
        sizes = self._channels_last(array[:1]).shape[1:]
        if len(sizes) != 3 or sizes[2] > MOST_CHANNELS or array.dtype.kind not in "fiub":
            cause = f"an array of {array.dtype} and shape {array.shape} is neither a table nor images"
            fix = f"use (images, height, width), with up to {MOST_CHANNELS} channels last"
            raise LatentmapError(cause, fix, Place(source))
        self.shape = sizes
        limits.require_at_most(self.shape[0] * self.shape[1], limits.IMAGE_PIXELS, "pixels", Place(source))
        sample = array[: 0 if self.has_stated_white else None : max(1, len(array) // _SAMPLED)]
        self._brightest = self.white if self.has_stated_white else float(np.nanmax(sample, initial=0))

    @property
    def brightest(self) -> float:
        return self._brightest

    def in_own_form(self, pixels: Array) -> Array:
        values = as_type(pixels * self.white, self.dtype)
        values = np.moveaxis(values, 3, 1) if self._channels_first else values
        return values[..., 0] if self.array.ndim == 3 and pixels.shape[3] == 1 else values

    def _stored(self) -> Array:
        return self._channels_last(self.array[self.rows])

    def _channels_last(self, array: Array) -> Array:
        return array[..., None] if array.ndim == 3 else np.moveaxis(array, 1, 3) if self._channels_first else array


def has_channels_first(sizes: tuple[int, ...]) -> bool:
    """Of the three `sizes` of one image, the channels are the end that is 1 or 3, or else the shorter end.

    >>> [has_channels_first(sizes) for sizes in [(3, 8, 3), (3, 8, 2), (5, 8, 8), (8, 8, 2)]]
    [False, True, True, False]
    """
    first, _, last = sizes
    return last not in (1, 3) and (first in (1, 3) or first < last)
