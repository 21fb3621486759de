"""Images in files: one file, or a folder of them."""

from __future__ import annotations

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from latentmap.data.formats.archives import understood
from latentmap.data.images import pictures, tiff
from latentmap.data.images.base import Images, as_type, white_of
from latentmap.data.images.pictures import Header
from latentmap.errors import LatentmapError, LatentmapWarning, Place, counted, listed
from latentmap.stats.matrices import Array

SUFFIXES = (*pictures.FORMATS, *tiff.SUFFIXES)
_FORMATS_IN_WORDS = "PNG, JPEG, TIFF, BMP or WebP"
_UNREAD_SUFFIXES = {
    *(".gif", ".heic", ".heif", ".avif", ".jp2", ".jxl", ".pgm", ".ppm", ".tga", ".exr", ".psd"),
    *(".dng", ".cr2", ".cr3", ".nef", ".arw", ".raw"),
    *(".czi", ".nd2", ".lif", ".lsm", ".stk", ".svs", ".ims", ".oib", ".dcm", ".nii", ".fits", ".mrc"),
}
_SAMPLED = 20  # images


def is_image(start: bytes) -> bool:
    """Whether a file that begins with `start` is an image that can be read."""
    is_bitmap = start.startswith(b"BM") and start[6:10] == bytes(4)  # a table may begin with BMI
    is_webp = start.startswith(b"RIFF") and start[8:12] == b"WEBP"
    return is_bitmap or is_webp or start.startswith((b"\x89PNG", b"\xff\xd8\xff", *tiff.STARTS))


class FileImages(Images):
    """The images, all of one size, in the files at `paths`. `source` is their folder, or the one file.

    If any is in colour, grey ones are read so; and if any has 16 bits, those with 8 are brought to that scale.
    """

    def __init__(self, paths: Sequence[Path], source: str) -> None:
        found = {path: tiff.survey(path) if _is_tiff(path) else tiff.Survey(pictures.header(path)) for path in paths}
        self.paths = [path for path in paths if not found[path].is_continuation] or list(paths[:1])
        self.source, self._is_tiff = source, list(map(_is_tiff, self.paths))
        self.headers = [found[path].header for path in self.paths]
        if len(found) > 1 and all(one.is_unclear for one in found.values()):
            self._warn_of_unnamed_pages()
        self.shape, self.dtype = _common_shape(self.paths, self.headers), _common_type(self.paths, self.headers)
        self._starts = np.cumsum([0, *(header.images for header in self.headers)])
        self.rows = np.arange(self._starts[-1])
        self._stack = lru_cache(maxsize=1)(tiff.Stack)
        sample = self.rows[:: -(-len(self) // _SAMPLED)]
        self._brightest = self.white if self.has_stated_white else max(self._image(row).max() for row in sample)

    @classmethod
    def in_folder(cls, folder: Path) -> FileImages:
        """All images in `folder` and its subfolders, linked ones too, in the order of their names, with 2 before 10."""
        found = sorted(_files_in(folder), key=_natural_order)
        images = [path for path in found if path.suffix.lower() in SUFFIXES]
        unread = [path.name for path in found if path.suffix.lower() in _UNREAD_SUFFIXES or not path.exists()]
        if not images:
            fix = f"convert {listed(unread, most=2)} to one of these" if unread else "check the path"
            raise LatentmapError(f"this folder has no {_FORMATS_IN_WORDS} files", fix, Place(str(folder)))
        if unread:
            message = f"Left out of {folder}, as broken links or in another format than {_FORMATS_IN_WORDS}"
            warnings.warn(f"{message}: {listed(unread, most=3)}.", LatentmapWarning, stacklevel=2)
        return cls(images, str(folder))

    @property
    def brightest(self) -> float:
        return float(self._brightest)

    @property
    def files(self) -> list[tuple[str, Header]]:
        """Each file's name within the folder, and what it holds."""
        return [(self._name(path), header) for path, header in zip(self.paths, self.headers, strict=True)]

    @property
    def names(self) -> list[str]:
        """Of the chosen images, within the folder. The third image of a stack is `stack.tif#3`."""
        return list(map(self._label, self.rows))

    def in_own_form(self, pixels: Array) -> Array:
        return as_type(pixels * self.white, self.dtype)

    def _stored(self) -> Array:
        values = np.empty((len(self), *self.shape), self.dtype)
        for number, row in enumerate(self.rows):
            image = self._image(row)
            values[number] = image.astype(self.dtype) * (white_of(self.dtype) // white_of(image.dtype))
        return values

    def _image(self, row: int) -> Array:
        file, page = self._place(row)
        image: Array = (
            self._stack(self.paths[file])[page] if self._is_tiff[file] else pictures.read(self.paths[file])[0]
        )
        return image

    def _label(self, row: int) -> str:
        file, page = self._place(row)
        return self._name(self.paths[file]) + (f"#{page + 1}" if self.headers[file].images > 1 else "")

    def _name(self, path: Path) -> str:
        return path.name if path == Path(self.source) else path.relative_to(self.source).as_posix()

    def _place(self, row: int) -> tuple[int, int]:
        file = int(np.searchsorted(self._starts, row, side="right")) - 1
        return file, int(row - self._starts[file])

    def _warn_of_unnamed_pages(self) -> None:
        message = (
            f"{self._name(self.paths[0])} has {counted(self.headers[0].images, 'page')}, and no file in {self.source} "
            "says what its pages are, so each is read as an image. If they are channels, save the files from "
            "ImageJ, as OME-TIFF, or with tifffile's metadata={'axes': 'CYX'}."
        )
        warnings.warn(message, LatentmapWarning, stacklevel=2)


def _is_tiff(path: Path) -> bool:
    with understood(path, "an image"), path.open("rb") as file:
        return file.read(4) in tiff.STARTS


def _common_shape(paths: Sequence[Path], headers: Sequence[Header]) -> tuple[int, int, int]:
    height, width, channels = Counter(header.shape for header in headers).most_common(1)[0][0]
    for path, (_, shape, _) in zip(paths, headers, strict=True):
        if shape[:2] != (height, width):
            cause = f"this image is {shape[1]}×{shape[0]}, but the others are {width}×{height}"
            raise LatentmapError(cause, "crop or resize it, or move it out of the folder", Place(str(path)))
        if shape[2] != channels and {shape[2], channels} != {1, 3}:
            cause = f"this image has {counted(shape[2], 'channel')}, but the others have {channels}"
            raise LatentmapError(cause, "save it like them, or move it out of the folder", Place(str(path)))
    return height, width, max(header.shape[2] for header in headers)


def _common_type(paths: Sequence[Path], headers: Sequence[Header]) -> np.dtype[Any]:
    usual = Counter(header.dtype for header in headers).most_common(1)[0][0]
    for path, header in zip(paths, headers, strict=True):
        if (white_of(header.dtype) > 1) != (white_of(usual) > 1):
            cause = f"this image is stored as {header.dtype} and the others as {usual}, which have no common scale"
            raise LatentmapError(cause, "save it like them, or move it out of the folder", Place(str(path)))
    return np.result_type(*{header.dtype for header in headers})


def _files_in(folder: Path) -> Iterator[Path]:
    """Hidden files are passed over, and a folder that links lead to again is visited once."""

    def refuse(error: OSError) -> None:
        raise LatentmapError(f"cannot be read: {error.strerror}", "check its permissions", Place(error.filename))

    visited = {os.path.realpath(folder)}
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        wanted = []
        for name in sorted(filter(_is_visible, folders), key=lambda name: (Path(parent, name).is_symlink(), name)):
            if (real := os.path.realpath(Path(parent, name))) not in visited:
                visited.add(real)
                wanted.append(name)
        folders[:] = wanted
        yield from (Path(parent, name) for name in filter(_is_visible, names))


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", path.as_posix().casefold())
    return [int(part) if number % 2 else part for number, part in enumerate(parts)], str(path)
