"""Reading text as people save it, and writing without losing anything."""

from __future__ import annotations

import codecs
import gzip
import json
import os
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from latentmap import limits
from latentmap.errors import LatentmapError, Place

PathLike = str | os.PathLike[str]

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_bytes(path: Path, limit: int | None = None) -> bytes:
    """The file's content, unpacked if it is gzip."""
    place = Place(str(path))
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            if file.peek(2)[:2] != b"\x1f\x8b":
                content = file.read(-1 if limit is None else limit + 1)
            else:
                content = gzip.GzipFile(fileobj=file).read((limit or limits.unpacked_allowance(size)) + 1)
                limits.require_plausible_unpacking(len(content), size, place)
    except FileNotFoundError:
        raise LatentmapError("no such file", "check the path", place) from None
    except (OSError, EOFError, zlib.error, ValueError) as error:
        if isinstance(error, LatentmapError):
            raise
        reason = getattr(error, "strerror", None) or error
        raise LatentmapError(f"cannot be read: {reason}", "name a whole, readable file", place) from None
    if limit is not None:
        limits.require_at_most(len(content), limit, "bytes", place)
    return content


def decode(content: bytes, place: Place) -> str:
    """Text with plain line ends, from UTF-8, UTF-16, UTF-32 or Windows-1252."""
    encodings = [name for mark, name in _MARKS if content.startswith(mark)][:1]
    if not encodings and b"\0" in content[:64]:
        encodings = ["utf-16-be" if content[:64:2].count(0) > content[1:64:2].count(0) else "utf-16-le"]
    for encoding in encodings or ["utf-8", "cp1252"]:
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    raise LatentmapError("this is not text in a known encoding", "save it as UTF-8", place)


def read_text(path: Path) -> str:
    return decode(read_bytes(path, limits.TEXT_BYTES), Place(str(path)))


def require_unused(path: Path, force: bool) -> None:
    """Refuse to overwrite earlier output. An empty folder counts as unused."""
    if not force and path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise LatentmapError("already exists", "choose another name, or pass --force", Place(str(path)))


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A scratch path that replaces `path` only once it is whole and on disk."""
    scratch = path.with_name(f".partial.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise LatentmapError(
            f"cannot be written: {error.strerror or error}",
            "free some space or choose another place, then run it again; what was there is unchanged",
            Place(str(path)),
        ) from None


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode("utf-8", "backslashreplace"))


def file_stems(names: Iterable[str]) -> dict[str, str]:
    """A distinct file name for each name, which cannot leave its folder on any system.

    >>> file_stems(["../up", "Up", "con"])
    {'../up': 'up', 'Up': 'Up_2', 'con': 'con_2'}
    """
    taken = {"con", "prn", "aux", "nul", *(f"{port}{n}" for port in ("com", "lpt") for n in range(10))}
    stems = {}
    for name in names:
        base = re.sub(r"[^\w-]+", "_", unicodedata.normalize("NFC", name)).strip("_-")[:50] or "dataset"
        stem, number = base, 1
        while stem.casefold() in taken:
            number += 1
            stem = f"{base}_{number}"
        taken.add(stem.casefold())
        stems[name] = stem
    return stems


def json_text(content: object) -> str:
    return json.dumps(content, indent=2, allow_nan=False) + "\n"
