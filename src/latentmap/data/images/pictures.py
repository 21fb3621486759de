"""Files of one picture each: PNG, JPEG, BMP and WebP."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from latentmap import files, limits
from latentmap.data.formats.archives import understood
from latentmap.data.images.base import as_type, white_of
from latentmap.errors import LatentmapError, Place
from latentmap.stats.matrices import Array

ORIENTATION = 0x0112  # the tag, in EXIF and in TIFF
FORMATS = {
    ".png": "PNG",
    **dict.fromkeys([".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"], "JPEG"),
    ".bmp": "BMP",
    ".webp": "WEBP",
}
_PNG_DEPTH, _PNG_COLOUR = 24, 25  # places in the file's header
_SAVING: dict[str, dict[str, Any]] = {"JPEG": {"quality": 95}, "WEBP": {"lossless": True}}


class Header(NamedTuple):
    """What a file holds: how many images, their upright (height, width, channels), and their type."""

    images: int
    shape: tuple[int, int, int]
    dtype: np.dtype[Any]


def header(path: Path) -> Header:
    """Of the picture at `path`."""
    with _opened(path) as image:
        if image.format != "MPO" and getattr(image, "is_animated", False):  # an MPO's further pictures are previews
            raise LatentmapError("this is an animation", "save its frames apart, or as a TIFF stack", Place(str(path)))
        is_turned = image.width != image.height and is_on_its_side(image.getexif().get(ORIENTATION))
        height, width = image.size if is_turned else image.size[::-1]
        is_deep, is_grey = _depth_and_greyness(path, image)
        return Header(1, (height, width, 1 if is_grey else 3), np.dtype(np.uint16 if is_deep else np.uint8))


def read(path: Path) -> Array:
    """The picture at `path`, upright, as (1, height, width, channels). What is transparent shows white."""
    with _opened(path) as image:
        is_deep, is_grey = _depth_and_greyness(path, image)
        if is_deep:  # Pillow keeps only 8 bits of colour
            from imagecodecs import png_decode

            values = np.atleast_3d(png_decode(path.read_bytes()))
            values = on_white(values) if values.shape[2] in (2, 4) else values
        else:
            values = np.atleast_3d(np.asarray(_opaque(image).convert("L" if is_grey else "RGB")))
        return upright(values[None], image.getexif().get(ORIENTATION))


def write(path: Path, values: Array) -> None:
    """Write one (height, width, channels) array of `values` in the format that `path` names."""
    from PIL import Image

    kind = FORMATS[path.suffix.lower()]
    if not can_hold(path, values.shape[2], values.dtype):
        cause = f"a {kind} file cannot hold {values.shape[2]} channels of {values.dtype}"
        raise LatentmapError(cause, "name a .tif or an .npy file", Place(str(path)))
    plain = np.ascontiguousarray(values[..., 0] if values.shape[2] == 1 else values)
    with files.atomic(path) as scratch:
        if values.dtype == np.uint8:
            Image.fromarray(plain).save(scratch, kind, **_SAVING.get(kind, {}))
        else:
            from imagecodecs import png_encode

            scratch.write_bytes(png_encode(plain))


def can_hold(path: Path, channels: int, dtype: np.dtype[Any]) -> bool:
    """Whether the format that `path` names keeps so many `channels` of this `dtype`."""
    return channels in (1, 3) and (dtype == np.uint8 or (dtype == np.uint16 and path.suffix.lower() == ".png"))


def is_on_its_side(orientation: object) -> bool:
    """Whether this EXIF `orientation` swaps height and width."""
    return orientation in (5, 6, 7, 8)


def upright(images: Array, orientation: object) -> Array:
    """(images, height, width, channels), turned and mirrored as their EXIF `orientation` says."""
    images = images.swapaxes(1, 2) if is_on_its_side(orientation) else images
    images = images[:, :, ::-1] if orientation in (2, 3, 6, 7) else images
    return images[:, ::-1] if orientation in (3, 4, 7, 8) else images


def on_white(values: Array) -> Array:
    """`values` whose last channel is their opacity, laid over white."""
    white = white_of(values.dtype)
    opacity = values[..., -1:] / white
    return as_type(values[..., :-1] * opacity + white * (1 - opacity), values.dtype)


def _opaque(image: Any) -> Any:
    from PIL import Image

    if not image.has_transparency_data:
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))


def _depth_and_greyness(path: Path, image: Any) -> tuple[bool, bool]:
    """Whether the picture has 16 bits, and whether it is grey."""
    if image.format != "PNG":
        return False, image.mode in ("1", "L")
    with path.open("rb") as file:
        start = file.read(_PNG_COLOUR + 1)
    return start[_PNG_DEPTH] == 16, start[_PNG_COLOUR] in (0, 4)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with understood(path, "an image"), warnings.catch_warnings():
        from PIL import Image

        warnings.simplefilter("ignore")  # we set our own limit on pixels
        with Image.open(path, formats=list(dict.fromkeys(FORMATS.values()))) as image:
            limits.require_at_most(image.width * image.height, limits.IMAGE_PIXELS, "pixels", Place(str(path)))
            yield image
