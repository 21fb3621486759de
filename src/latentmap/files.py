"""Reading text as people save it, and writing without losing anything."""

from __future__ import annotations

import gzip
import hashlib
import io
import json
import math
import os
import re
import shutil
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import charset_normalizer

from latentmap import limits
from latentmap.errors import LatentmapError, Place

PathLike = str | os.PathLike[str]
_Stamp = tuple[int, int] | None

SCRATCH_PREFIX = ".partial."
LOCK_NAME = ".latentmap.lock"
_NAME_KEPT = 50  # characters of a name in its scratch name, which must fit in 255 bytes

_SAMPLE_BYTES = 2**20
_UNICODE = ["utf_8", "utf_16", "utf_32"]
# A few names among numbers are too little language for a free guess, which takes `Søvn` and `доза` for Chinese.
# So beside Unicode only what could apply is offered: the entry of the first pattern that the content has.
_ALSO_OFFERED = {
    rb"\A(?:\xff\xfe|\xfe\xff|\xef\xbb\xbf)": [],  # a byte order mark
    rb"(?s)\A.{0,60}\0.\0.\0": ["utf_16_le", "utf_16_be"],
    rb"[\xc0-\xff][\xe0-\xff]{3}": ["cp1251"],  # a Cyrillic word
    rb"[\xa1-\xff]{4}": [],  # a word in some other script
    rb"(?<![A-Za-z])[\xc0-\xff]{3}(?![A-Za-z])": ["cp1251"],  # three letters with no Latin one beside them
    rb"": ["cp1252"],
}


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedIOBase]:
    place = Place(str(path))
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except FileNotFoundError:
        raise LatentmapError("no such file", "check the path", place) from None
    except (OSError, EOFError, zlib.error, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise LatentmapError(f"cannot be read: {reason}", "name a whole, readable file", place) from None


def read_start(path: Path, count: int) -> bytes:
    """The first `count` bytes of the file's content, unpacked if it is gzip."""
    with _opened(path) as file:
        return file.read(count)


def read_bytes(path: Path, limit: int | None = None) -> bytes:
    """The file's content, unpacked if it is gzip. More than `limit` bytes are refused."""
    with _opened(path) as file:
        size, is_packed = path.stat().st_size, isinstance(file, gzip.GzipFile)
        most = limit or (limits.unpacked_allowance(size) if is_packed else None)
        content = file.read(-1 if most is None else most + 1)
    if is_packed:
        limits.require_plausible_unpacking(len(content), size, Place(str(path)))
    if limit is not None:
        limits.require_at_most(len(content), limit, "bytes", Place(str(path)))
    return content


def encoding_of(content: bytes) -> str:
    """The name of the encoding in which `decode` reads `content`, unless it is told another.

    >>> encoding_of("Größe".encode("cp1252")), encoding_of("Дождь".encode("cp1251")), encoding_of(b"size")
    ('cp1252', 'cp1251', 'utf-8')
    """
    also = next(names for pattern, names in _ALSO_OFFERED.items() if re.search(pattern, content[:_SAMPLE_BYTES]))
    matches = charset_normalizer.from_bytes(content, cp_isolation=_UNICODE + also, threshold=math.inf)
    fitting = [match.encoding.replace("_", "-") for match in matches]
    # Valid UTF-8 is no accident, however odd its symbols look. Only UTF-16 passes for it, by its NULs.
    is_utf8 = "utf-8" in fitting and "utf_16_le" not in also
    return "utf-8" if is_utf8 or not fitting else fitting[0]


def decode(content: bytes, place: Place, encoding: str | None = None) -> str:
    """Text with plain line ends. `place` is what errors name; `encoding` defaults to `encoding_of(content)`."""
    encoding = encoding or encoding_of(content)
    fix = "save it as UTF-8; for a table, the key `encoding` can name another, such as cp1250"
    flag_fix = "save it as UTF-8, or name its encoding, as in `--layout encoding=cp1250`"
    try:
        text = content.decode(encoding)
    except LookupError:
        raise LatentmapError(f"unknown encoding {encoding!r}", "name one such as utf-8 or cp1251", place) from None
    except ValueError:
        raise LatentmapError(f"this is not text in the encoding {encoding}", fix, place, flag_fix=flag_fix) from None
    if "\0" in text:
        place = replace(place, line=text.count("\n", 0, text.index("\0")) + 1)
        cause = f"read in the encoding {encoding}, this holds a NUL, which text never does"
        raise LatentmapError(cause, fix, place, flag_fix=flag_fix)
    return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    return decode(read_bytes(path, limits.TEXT_BYTES), Place(str(path)))


class Output(type(Path())):  # type: ignore[misc]
    """A path that passed the guard. If another writer gets there during the work, `atomic` refuses to replace that.

    `found` has the stamp of each file that stood at the path, or directly in it, at that time.
    """

    found: dict[str, _Stamp] | None = None

    @classmethod
    def as_it_is_now(cls, path: Path) -> Path:
        output = cls(path)
        output.found = {str(file): _stamp(file) for file in (path, *(path.iterdir() if path.is_dir() else ()))}
        return cast(Path, output)

    def __truediv__(self, name: PathLike) -> Any:
        child = super().__truediv__(name)
        if self.found is not None and next(iter(self.found)) == str(child.parent):
            child.found = self.found
        return child


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A scratch path that replaces `path` only once it is whole and on disk. A file has one writer at a time.

    The scratch name ends as `path` does, since libraries choose a format by the suffix.
    """
    lock = Path(path.parent, SCRATCH_PREFIX + hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12])
    scratch, found = Path(f"{lock}.{path.name[-_NAME_KEPT:]}"), getattr(path, "found", None)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with held(lock) as is_ours:
            if not is_ours or (found is not None and _stamp(path) not in (None, found.get(str(path)))):
                fix = "give each command an output of its own; what the other wrote is unchanged"
                raise LatentmapError("another command wrote to this output meanwhile", fix, Place(str(path)))
            try:
                scratch.unlink(missing_ok=True)
                scratch.touch(0o600 if path.exists() else 0o666)
                yield scratch
                with scratch.open("rb+") as file:
                    os.fsync(file.fileno())
                keep_permissions(path, scratch)
                scratch.replace(path)
            finally:
                scratch.unlink(missing_ok=True)
            if found is not None:
                found[str(path)] = _stamp(path)
    except OSError as error:
        raise unwritable(path, error) from None


@contextmanager
def held(path: Path) -> Iterator[bool]:
    """Locks the file `path`, unless another process or thread has: it yields which. A killed process holds nothing."""
    import filelock  # slow to import

    lock = filelock.FileLock(path)
    with suppress(filelock.Timeout):
        lock.acquire(timeout=0)
    try:
        yield lock.is_locked
    finally:
        if lock.is_locked:
            # Removed while still held, so that it is never another's lock. On Windows, `release` removes it.
            with suppress(OSError):
                path.unlink()
            lock.release()


def clear_scratch(folder: Path) -> None:
    """Remove what killed writers left in the folder."""
    for scratch in folder.glob(f"{SCRATCH_PREFIX}*"):
        lock = SCRATCH_PREFIX + scratch.name.removeprefix(SCRATCH_PREFIX).partition(".")[0]
        with suppress(OSError), held(folder / lock) as is_abandoned:
            if is_abandoned and scratch.name != lock:
                scratch.unlink()


def keep_permissions(old: Path, new: Path) -> None:
    """Give `new` the mode, group and owner of the file that it replaces, if there is one, as far as we may."""
    with suppress(OSError):
        shutil.copymode(old, new)
        if os.name == "posix":
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)


def _stamp(path: Path) -> _Stamp:
    with suppress(OSError):
        return (status := path.stat()).st_ino, status.st_mtime_ns
    return None


def unwritable(path: Path, error: OSError) -> LatentmapError:
    """The error for users, when the system answered a write to `path` with `error`."""
    return LatentmapError(
        f"cannot be written: {error.strerror or error}",
        "free some space or choose another place, then run it again; what was there is unchanged",
        Place(str(path)),
    )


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
