"""Images that are read as they are needed."""

from __future__ import annotations

import re
import warnings
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any, Self

import numpy as np

from latentmap import limits
from latentmap.data.formats.archives import understood
from latentmap.data.matrices import Array, slices
from latentmap.errors import LatentmapError, Place

SUFFIXES = (".png", ".jpg", ".jpeg")


class Images(ABC):
    """`shape` is (height, width, channels), with 1 or 3 channels. `rows` are the chosen ones of the source."""

    source: str
    shape: tuple[int, int, int]
    rows: Array

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Array | slice) -> Self:
        chosen = copy(self)
        chosen.rows = self.rows[rows]
        return chosen

    def pieces(self) -> Iterator[Self]:
        """Consecutive parts that each fit in memory."""
        return map(self.take, slices(len(self), max(1, min(512, 2**24 // int(np.prod(self.shape))))))

    @abstractmethod
    def read(self) -> Array:
        """(images, height, width, channels), as floats with white at 1."""

    @abstractmethod
    def in_own_form(self, pixels: Array) -> Array:
        """The inverse of `read`: pixels in the source's layout, units and type."""


class ArrayImages(Images):
    """(images, height, width), with channels last or second, or none."""

    def __init__(self, array: Array, source: str) -> None:
        self.array, self.source, self.rows = array, source, np.arange(len(array))
        sizes = array.shape
        self._channels_first = array.ndim == 4 and sizes[3] not in (1, 3)
        if array.ndim > 4 or (self._channels_first and sizes[1] not in (1, 3)) or array.dtype.kind not in "fiub":
            cause = f"an array of {array.dtype} and shape {sizes} is neither a table nor images"
            raise LatentmapError(cause, "use (images, height, width), with 1 or 3 channels last", Place(source))
        self.shape = self._channels_last(array[:1]).shape[1:]
        limits.require_at_most(self.shape[0] * self.shape[1], limits.IMAGE_PIXELS, "pixels", Place(source))
        brightest = np.nanmax(array[:: max(1, len(array) // 200)], initial=0)
        self._white = 65535 if array.dtype == np.uint16 else 255 if array.dtype == np.uint8 or brightest > 16 else 1

    def read(self) -> Array:
        pixels = self._channels_last(self.array[self.rows]).astype(np.float32) / self._white
        if not (is_finite := np.isfinite(pixels).all(axis=(1, 2, 3))).all():
            place = Place(self.source, detail=f"image {self.rows[np.argmin(is_finite)] + 1}")
            raise LatentmapError("a pixel is missing or infinite", "repair or remove this image", place)
        return pixels

    def in_own_form(self, pixels: Array) -> Array:
        dtype, values = self.array.dtype, pixels * self._white
        if dtype.kind != "f":
            values = values.round().clip(*((0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)))
        values = np.moveaxis(values, 3, 1) if self._channels_first else values
        return values.reshape(len(pixels), *self.array.shape[1:]).astype(dtype)

    def _channels_last(self, array: Array) -> Array:
        return array[..., None] if array.ndim == 3 else np.moveaxis(array, 1, 3) if self._channels_first else array


class FileImages(Images):
    """PNG and JPEG files of one size. If any is in colour, all are read so."""

    def __init__(self, paths: Sequence[Path], source: str) -> None:
        self.paths, self.source, self.rows = list(paths), source, np.arange(len(paths))
        sizes, is_grey = [], True
        for path in paths:
            with _opened(path) as image:
                is_turned = image.format == "JPEG" and image.getexif().get(0x0112, 1) > 4
                sizes.append(image.size[::-1] if is_turned else image.size)
                is_grey &= image.mode in ("1", "L", "LA", "I", "I;16")
        width, height = usual = Counter(sizes).most_common(1)[0][0]
        for path, size in zip(paths, sizes, strict=True):
            if size != usual:
                cause = f"this image is {size[0]}×{size[1]}, but the others are {width}×{height}"
                raise LatentmapError(cause, "crop or resize it, or move it out of the folder", Place(str(path)))
        self.shape = (height, width, 1 if is_grey else 3)

    @classmethod
    def in_folder(cls, folder: Path) -> FileImages:
        """Subfolders included, in the order of their names, with 2 before 10."""
        found = [
            path
            for path in folder.rglob("*")
            if path.suffix.lower() in SUFFIXES
            and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        ]
        if not found:
            raise LatentmapError("this folder has no PNG or JPEG files", "check the path", Place(str(folder)))
        return cls(sorted(found, key=_natural_order), str(folder))

    @property
    def names(self) -> list[str]:
        """Relative to the folder."""
        paths = (self.paths[row] for row in self.rows)
        return [path.name if path == Path(self.source) else path.relative_to(self.source).as_posix() for path in paths]

    def read(self) -> Array:
        from PIL import Image, ImageOps

        pixels = np.empty((len(self), *self.shape), np.float32)
        for number, row in enumerate(self.rows):
            with _opened(self.paths[row]) as image:
                upright = ImageOps.exif_transpose(image) if image.format == "JPEG" else image
                if upright.mode.startswith("I"):
                    pixels[number] = np.asarray(upright)[..., None] / 65535
                    continue
                if upright.has_transparency_data:
                    upright = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright.convert("RGBA"))
                pixels[number] = np.atleast_3d(np.asarray(upright.convert("L" if self.shape[2] == 1 else "RGB"))) / 255
        return pixels

    def in_own_form(self, pixels: Array) -> Array:
        return as_bytes(pixels)


def as_bytes(pixels: Array) -> Array:
    return np.asarray((pixels.clip(0, 1) * 255).round().astype(np.uint8))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with understood(path, "an image"), warnings.catch_warnings():
        from PIL import Image

        warnings.simplefilter("ignore")  # we set our own limit on pixels
        with Image.open(path, formats=["PNG", "JPEG"]) as image:
            limits.require_at_most(image.width * image.height, limits.IMAGE_PIXELS, "pixels", Place(str(path)))
            yield image


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", path.as_posix().casefold())
    return [int(part) if number % 2 else part for number, part in enumerate(parts)], str(path)
