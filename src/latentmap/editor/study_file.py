"""The one file that the editor writes."""

from __future__ import annotations

import codecs
import hashlib
import os
import shutil
from itertools import chain, count
from pathlib import Path

from latentmap import files, limits
from latentmap.errors import LatentmapError, Place


class ChangedOnDisk(Exception):
    """The file is no longer the version that the page read. `version` is what it is now."""

    def __init__(self, version: str) -> None:
        super().__init__(version)
        self.version = version


class StudyFile:
    """The file at `path`, which need not exist. Without a path, it is a new study.yaml in the current folder."""

    def __init__(self, path: Path | None) -> None:
        names = chain(["study.yaml"], (f"study-{number}.yaml" for number in count(2)))
        self.path = (path or Path(next(name for name in names if not os.path.lexists(name)))).absolute()

    def read(self) -> tuple[str | None, str | None]:
        """The text with plain line ends, and its version. Both are None while there is no file."""
        content = self._content()
        return (None, None) if content is None else (files.decode(content, Place(str(self.path))), _version(content))

    def save(self, text: str, version: str | None) -> str:
        """Writes `text` over the `version` that was read, with that file's line ends, and gives the new version."""
        old = self._content()
        if old is not None and old == _encoded_like(old, text):  # as when a save is sent again, its answer being lost
            return _version(old)
        if old is not None and _version(old) != version:
            raise ChangedOnDisk(_version(old))
        if old is not None and files.decode(old, Place(str(self.path))) == text:
            return _version(old)
        if old is not None and not os.access(self.path, os.W_OK):
            raise LatentmapError("is read-only", "allow writing to it, or export a copy", Place(str(self.path)))
        new = _encoded_like(old or b"", text)
        target = self.path.resolve()  # a link stays a link
        with files.atomic(target) as scratch:
            scratch.write_bytes(new)
            if old is not None:
                shutil.copymode(target, scratch)
        return _version(new)

    def _content(self) -> bytes | None:
        return files.read_bytes(self.path, limits.TEXT_BYTES) if self.path.exists() else None


def _version(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _encoded_like(old: bytes, text: str) -> bytes:
    """As UTF-8, with the byte order mark and the line ends of `old`."""
    encoding = "utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8"
    return text.replace("\n", "\r\n" if b"\r\n" in old else "\n").encode(encoding, "backslashreplace")
