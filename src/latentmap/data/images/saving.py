"""Images as files, written as they come."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path

from latentmap.data.images import pictures, tiff
from latentmap.data.images.base import as_type, white_of
from latentmap.data.images.folders import SUFFIXES
from latentmap.data.images.pictures import Header
from latentmap.errors import LatentmapError, Place, counted
from latentmap.stats.matrices import Array

_TABLES = (".csv", ".tsv", ".parquet", ".xlsx", ".h5ad")


def write_images(
    path: Path, pieces: Iterable[Array], like: Header, originals: Sequence[tuple[str, Header]] | None = None
) -> None:
    """Write one picture, one TIFF stack, or a folder.

    Args:
        path: A name without an image's suffix is a folder.
        pieces: Each is (images, height, width, channels).
        like: The number, shape and type of all the images.
        originals: The files that they were made from. A folder gets files of the same names, types and pages.
            By default it gets numbered PNG files, or TIFF files where PNG cannot hold the images.
    """
    suffix = path.suffix.lower()
    if suffix in _TABLES or (suffix in pictures.FORMATS and like.images > 1):
        cause = f"{counted(like.images, 'image')} cannot go into this file"
        raise LatentmapError(cause, "name a folder, a .tif or an .npy file", Place(str(path)))
    images = chain.from_iterable(pieces)
    images = chain([next(images)], images)  # whatever refuses the work does so before a file is begun
    if suffix in SUFFIXES:
        _write_file(path, images, like)
        return
    for name, (count, _, dtype) in originals or _numbered(like):
        scale = white_of(dtype) / white_of(like.dtype)
        own = (image if dtype == like.dtype else as_type(image * scale, dtype) for image in islice(images, count))
        _write_file(path / name, own, Header(count, like.shape, dtype))


def _write_file(path: Path, images: Iterable[Array], like: Header) -> None:
    if path.suffix.lower() in pictures.FORMATS and like.images == 1:
        pictures.write(path, *images)
    else:
        tiff.write(path, images, like)


def _numbered(like: Header) -> list[tuple[str, Header]]:
    suffix = ".png" if pictures.can_hold(Path("image.png"), like.shape[2], like.dtype) else ".tif"
    digits, one = len(str(like.images)), like._replace(images=1)
    return [(f"{number + 1:0{digits}}{suffix}", one) for number in range(like.images)]
