"""Guards for reading binary files."""

from __future__ import annotations

import gzip
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from latentmap import limits
from latentmap.errors import LatentmapError, Place


@contextmanager
def understood(path: Path, kind: str, extra: str = "learn") -> Iterator[None]:
    """Libraries raise all manner of errors on damaged files. Each becomes ours. The `extra` installs the library."""
    try:
        yield
    except LatentmapError:
        raise
    except ImportError as error:
        fix = f'in the latentmap checkout, run: pip install ".[{extra}]"'
        raise LatentmapError(f"reading {kind} needs {error.name}", fix, Place(str(path))) from None
    except Exception as error:
        cause = f"cannot be read as {kind}: {str(error).strip()[:200] or type(error).__name__}"
        raise LatentmapError(cause, "check that the file is whole, or save it again", Place(str(path))) from None


def open_zip(path: Path) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(path)
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.require_plausible_unpacking(unpacked, path.stat().st_size, Place(str(path)))
    return archive


def open_unpacked(path: Path) -> IO[bytes] | gzip.GzipFile:
    with path.open("rb") as file:
        is_packed = file.read(2) == b"\x1f\x8b"
    return gzip.GzipFile(path) if is_packed else path.open("rb")


def spooled(stream: IO[bytes] | gzip.GzipFile, path: Path) -> IO[bytes]:
    """A packed stream as a temporary file, which can be memory-mapped."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    while block := stream.read(2**22):
        file.write(block)
        limits.require_plausible_unpacking(file.tell(), path.stat().st_size, Place(str(path)))
    file.seek(0)
    return file
