""".npy, .npz and IDX files, as memory maps. Nothing is ever unpickled."""

from __future__ import annotations

import gzip
import struct
from pathlib import Path
from typing import IO

import numpy as np

from latentmap.data.formats.archives import open_unpacked, open_zip, spooled, understood
from latentmap.errors import LatentmapError, Place, listed, unknown
from latentmap.stats.matrices import Array

IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_array(start: bytes) -> bool:
    is_idx = len(start) > 4 and start[:2] == b"\0\0" and start[2] in IDX_TYPES and 1 <= start[3] <= 4
    return is_idx or start.startswith(b"\x93NUMPY")


def read(path: Path) -> Array:
    with understood(path, "an array"), open_unpacked(path) as stream:
        if isinstance(stream, gzip.GzipFile):
            with spooled(stream, path) as file:
                return _mapped(file, path)
        return _mapped(stream, path)


def read_archive(path: Path, part: str | None) -> Array:
    with understood(path, "an .npz archive"), open_zip(path) as archive:
        members = {name.removesuffix(".npy"): name for name in archive.namelist() if name.endswith(".npy")}
        if part is None and len(members) != 1:
            cause = f"this archive holds {len(members)} arrays: {listed(members)}"
            raise LatentmapError(
                cause,
                "name one with `array:` in the study, or --part",
                Place(str(path)),
                flag_fix="name one with --part",
            )
        if part is not None and part not in members:
            raise unknown("array", part, members, Place(str(path)))
        with archive.open(members[part or next(iter(members))]) as stream, spooled(stream, path) as file:
            return _mapped(file, path)


def _mapped(file: IO[bytes], path: Path) -> Array:
    start = file.read(4)
    if start[:2] == b"\0\0":
        shape = struct.unpack(f">{start[3]}I", file.read(4 * start[3]))
        is_fortran, dtype = False, np.dtype(IDX_TYPES[start[2]])
    else:
        file.seek(0)
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        shape, is_fortran, dtype = header(file)
    if dtype.hasobject:
        raise LatentmapError("this array holds pickled objects", "save it with a numeric dtype", Place(str(path)))
    if not shape or 0 in shape:
        raise LatentmapError("this array has no rows", "save an array of (rows, features)", Place(str(path)))
    return np.memmap(file, dtype, "r", file.tell(), shape, "F" if is_fortran else "C")
