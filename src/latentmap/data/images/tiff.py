"""TIFF files, plain or as ImageJ and OME write them. Each time point, depth or page is an image of its own."""

from __future__ import annotations

import html
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from latentmap import files, limits
from latentmap.data.formats.archives import understood
from latentmap.data.images.arrays import has_channels_first
from latentmap.data.images.base import MOST_CHANNELS, as_type, white_of
from latentmap.data.images.pictures import ORIENTATION, Header, is_on_its_side, on_white, upright
from latentmap.errors import LatentmapError, Place, listed
from latentmap.stats.matrices import Array

SUFFIXES = (".tif", ".tiff")
STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
FEW_PAGES = 8  # so few could be channels, where nothing says what they are
_CHANNEL_AXES = "CES"  # tifffile's letters for channels, wavelengths, and the samples of a pixel
_IN_MEMORY_UP_TO = 2**26  # bytes; a larger stack is mapped
_PLAIN_UP_TO = 2**31  # bytes; a larger file needs BigTIFF


class Survey(NamedTuple):
    """What a file holds; whether its few pages may be one image's channels; and whether it only continues another."""

    header: Header
    is_unclear: bool = False
    is_continuation: bool = False


def survey(path: Path) -> Survey:
    """Of the file at `path`."""
    with _opened(path) as all_series:
        headers = [series.header for series in all_series]
        if len({(one.shape, one.dtype) for one in headers}) > 1:
            cause = "the pages of this file differ in size or type"
            raise LatentmapError(cause, "save those that you want in a file of their own", Place(str(path)))
        whole = headers[0]._replace(images=sum(one.images for one in headers))
        is_unnamed = all(set(series.axes) <= set("IQYX") for series in all_series)
        is_continuation = all(series.first_file != path.name for series in all_series)
        return Survey(whole, is_unnamed and 1 < whole.images <= FEW_PAGES, is_continuation)


class Stack:
    """The images of the file at `path`, by their numbers."""

    def __init__(self, path: Path) -> None:
        with _opened(path) as all_series:
            self._parts = [(series, series.stored()) for series in all_series]
        self._starts = np.cumsum([0, *(series.header.images for series, _ in self._parts)])

    def __getitem__(self, number: int) -> Array:
        part = int(np.searchsorted(self._starts, number, side="right")) - 1
        series, stored = self._parts[part]
        image = stored[np.unravel_index(number - self._starts[part], stored.shape[: series.outer])]
        return np.asarray(series.shown(np.asarray(image).reshape(1, *image.shape[:2], -1))[0])


def write(path: Path, images: Iterable[Array], like: Header) -> None:
    """Write `images` to `path` as they come. `like` gives their number, shape and type."""
    import tifffile

    height, width, channels = like.shape
    pages = iter(images) if channels == 3 else (plane for image in images for plane in np.moveaxis(image, 2, 0))
    sizes = {"T": like.images, "C": 1 if channels == 3 else channels, "Y": height, "X": width}
    sizes = {axis: size for axis, size in sizes.items() if size > 1 or axis in "YX"} | (
        {"S": 3} if channels == 3 else {}
    )
    with files.atomic(path) as scratch:
        tifffile.imwrite(
            scratch,
            pages,
            shape=tuple(sizes.values()),
            dtype=like.dtype,
            photometric="rgb" if channels == 3 else "minisblack",
            metadata={"axes": "".join(sizes)},
            bigtiff=math.prod(sizes.values()) * like.dtype.itemsize > _PLAIN_UP_TO,
        )


class _Series:
    """Pages that belong together. `stored` has first the `outer` axes, then height and width, then any channels."""

    def __init__(self, series: Any, place: Place, first_file: str) -> None:
        self._series, self._place, self.first_file, page = series, place, first_file, series.keyframe
        self.axes = _named_axes(series)
        inner = [self.axes.index("Y"), self.axes.index("X")]
        inner += [number for number, axis in enumerate(self.axes) if axis in _CHANNEL_AXES]
        self._order = [*(number for number in range(len(self.axes)) if number not in inner), *inner]
        self.outer = len(self._order) - len(inner)
        self._orientation = page.tags.valueof(ORIENTATION)
        # A microscope's palette only tints intensities, and tifffile calls any fourth channel of an array opacity.
        is_measurement = series.kind in ("imagej", "ome", "shaped")
        self._colours = getattr(page.photometric, "name", "")
        self._palette = page.colormap if self._colours == "PALETTE" and series.kind not in ("imagej", "ome") else None
        self._has_opacity = not is_measurement and tuple(page.extrasamples) in ((1,), (2,))
        self.header = self._header([series.shape[number] for number in self._order], page)

    def stored(self) -> Array:
        values = self._series.asarray(out="memmap" if self._series.nbytes > _IN_MEMORY_UP_TO else None)
        return np.asarray(values.reshape(self._series.shape).transpose(self._order))

    def shown(self, values: Array) -> Array:
        """(images, height, width, channels) as a viewer shows them."""
        values = values * np.uint8(255) if values.dtype == bool else values
        white = white_of(values.dtype)
        if self._palette is not None:
            values = (self._palette.T.take(values[..., 0], axis=0, mode="clip") >> 8).astype(np.uint8)
        elif self._colours == "MINISWHITE":
            values = white - values
        elif self._colours == "SEPARATED" and values.shape[3] == 4:
            values = as_type((white - values[..., :3]) * (1 - values[..., 3:] / white), values.dtype)
        return upright(on_white(values) if self._has_opacity else values, self._orientation)

    def _header(self, sizes: list[int], page: Any) -> Header:
        height, width, *channels = sizes[self.outer :]
        limits.require_at_most(height * width, limits.IMAGE_PIXELS, "pixels", self._place)
        limits.require_at_most(math.prod(channels), MOST_CHANNELS, "channels", self._place)
        is_undecoded = self._colours in ("CIELAB", "ICCLAB", "CFA") or (
            self._colours == "YCBCR" and page.compression == 1
        )
        if is_undecoded or self._series.dtype.kind not in "fiub":
            cause = f"pixels of {self._series.dtype} in {self._colours} are not read"
            raise LatentmapError(cause, "save the image as grey or RGB", self._place)
        pixel = self.shown(np.zeros((1, 1, 1, math.prod(channels)), self._series.dtype))
        height, width = (width, height) if is_on_its_side(self._orientation) else (height, width)
        return Header(math.prod(sizes[: self.outer]), (height, width, pixel.shape[3]), pixel.dtype)


def _named_axes(series: Any) -> str:
    """An array that was saved without names for its axes is read as it would be from an .npy file."""
    axes, shape = str(series.axes), series.shape
    if axes == "QQYX":
        return "QCYX" if has_channels_first(shape[1:]) else "QYXC"
    if axes == "QYX" and shape[2] <= FEW_PAGES < min(shape[:2]):
        return "YXC"
    return axes


@contextmanager
def _opened(path: Path) -> Iterator[list[_Series]]:
    with understood(path, "a TIFF image"):
        import tifffile

        place = Place(str(path))
        with tifffile.TiffFile(path) as file:
            spread = _series_across_files(file, place) if file.is_ome else None
        # Each file of a set describes the whole set. Without channels to join, its own pages are its images.
        is_alone = spread is not None and not any("C" in file.series[number].axes for number in spread)
        with tifffile.TiffFile(path, is_ome=False if is_alone else None) as file:
            own = file.series if spread is None or is_alone else [file.series[number] for number in spread]
            full = [series for series in own if not series.keyframe.is_reduced] or own
            size = path.stat().st_size * max(len(_files_of(series)) if spread else 1 for series in full)
            limits.require_plausible_unpacking(sum(series.nbytes for series in full), size, place)
            yield [_Series(series, place, _files_of(series)[0] if spread else path.name) for series in full]


def _series_across_files(file: Any, place: Place) -> list[int] | None:
    """The numbers of the series that have pages in this file, if it is one of an OME-TIFF's several."""
    names = set(map(html.unescape, re.findall(r"""\bFileName=["']([^"']+)""", file.ome_metadata)))
    is_described_elsewhere = "BinaryOnly" in file.ome_metadata
    if len(names) < 2 and not is_described_elsewhere:
        return None
    lacking = sorted(names.difference(path.name for path in Path(file.filehandle.dirname).iterdir()))
    if is_described_elsewhere or (lacking and re.search(r"""\bSizeC=["'](?!1["'])""", file.ome_metadata)):
        why = f"{listed(lacking, most=3)} cannot be found beside it" if lacking else "only another describes it"
        fix = "save the set as one file, as Fiji and bfconvert can"
        raise LatentmapError(f"this OME-TIFF spans several files, and {why}", fix, place)
    return [] if lacking else [n for n, series in enumerate(file.series) if file.filename in _files_of(series)]


def _files_of(series: Any) -> list[str]:
    return list(dict.fromkeys(page.parent.filename for page in series if page is not None))
