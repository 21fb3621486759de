"""The `data` keys of a study: where rows are, as read from the file and as written back."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from latentmap.errors import LatentmapError, Place, listed
from latentmap.study.document import Node, from_python

_PART_PREFIXES = {"layer": "layers/", "obsm": "obsm/", "sheet": "", "array": "", "part": ""}
_LAYOUT_KEYS = ("encoding", "separator", "decimal", "header")
_KEYS = ("file", "where", "labels", *_PART_PREFIXES, *_LAYOUT_KEYS)
SEPARATOR_NAMES = {"\t": "tab", " ": "space", ",": "comma", ";": "semicolon"}

LayoutKeys = Mapping[str, Any]
"""Any of `encoding`, `separator`, `decimal` and `header`, with the values that they take in a study."""


@dataclass(frozen=True)
class Layout:
    """How a text file or a sheet is laid out. What is None is found from the file.

    `header` is the number of the line with the column names, from 1; True for the first line that
    is not blank; or False where the columns have no names.
    """

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | bool | None = None

    def to_keys(self) -> dict[str, Any]:
        """What is stated, as a study writes it."""
        return {key: value for key, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class DataSource:
    """Where rows are.

    `part` picks a sheet, an array of an .npz file, or a matrix of AnnData, and `part_key` is the
    key that it stood under, which tells a layer from an embedding of the same name.
    `labels` is a table with a row for each row or image, for columns that the file itself cannot
    hold. In a file that serves the whole study, the columns `by` and `domain` name each row's
    condition and domain.
    """

    file: Path
    where: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    part: str | None = None
    labels: Path | None = None
    by: str | None = None
    layout: Layout = Layout()
    labels_layout: Layout = Layout()
    part_key: str = "part"
    domain: str | None = None

    @property
    def full_part(self) -> str | None:
        """The part as --part takes it, such as `layers/counts`."""
        return self.part and _PART_PREFIXES[self.part_key] + self.part

    def labelled(self, labels: tuple[str, ...], domain: str) -> DataSource:
        """The rows that have one of these `labels` in the column `by`, and are of this `domain` if a column says so."""
        assert self.by is not None
        where = {**self.where, self.by: labels, **({self.domain: (domain,)} if self.domain else {})}
        return replace(self, where=where, by=None, domain=None)


def read_source(node: Node, folder: Path) -> DataSource | None:
    """A dataset's own `data`."""
    if not isinstance(node.value, dict):
        return None if node.value is None else DataSource(read_path(node, folder))
    return _from_keys(node, node.mapping("data", _KEYS), folder)


def read_shared_source(node: Node, folder: Path) -> DataSource | None:
    """The study's `data`, whose rows go to the datasets by their label."""
    if node.value is None:
        return None
    if not isinstance(node.value, dict) or "by" not in node.value:
        fix = "write:  data: {file: screen.h5ad, by: knockout}"
        raise node.error("the study's `data` needs the column that names each row's dataset", fix)
    keys = node.mapping("data", ("by", "domain", *_KEYS))
    by, domain = keys["by"].text("by"), keys["domain"].text("domain") if "domain" in keys else None
    if by == domain:
        raise keys["domain"].error(f"{by!r} names both the conditions and the domains", "remove `domain` here")
    return replace(_from_keys(node, keys, folder), by=by, domain=domain)


def _from_keys(node: Node, keys: Mapping[str, Node], folder: Path) -> DataSource:
    parts = {key: keys[key].text(key) for key in _PART_PREFIXES if key in keys}
    if "file" not in keys or len(parts) > 1:
        raise node.error("data needs a `file`, and at most one part of it", "write: {file: all.csv, where: ...}")
    where = {
        column: tuple(value.text(f"the value of {column!r}") for value in values.items() or [values])
        for column, values in (keys["where"].mapping("where") if "where" in keys else {}).items()
    }
    source = DataSource(read_path(keys["file"], folder), where, layout=_layout(keys))
    for key, part in parts.items():
        source = replace(source, part=part, part_key=key if _PART_PREFIXES[key] else "part")
    if "labels" not in keys:
        return source
    if not isinstance(keys["labels"].value, dict):
        return replace(source, labels=read_path(keys["labels"], folder))
    labels = keys["labels"].mapping("labels", ("file", *_LAYOUT_KEYS))
    if "file" not in labels:
        raise keys["labels"].error("`labels` needs a `file`", "write: {file: cells.csv, encoding: cp1251}")
    return replace(source, labels=read_path(labels["file"], folder), labels_layout=_layout(labels))


def stated_layout(keys: LayoutKeys) -> Layout:
    """From keys that were given outside a study."""
    if odd := [key for key in keys if key not in _LAYOUT_KEYS]:
        fix = f"use one of {listed(_LAYOUT_KEYS)}; a sheet or a layer is named with --part"
        raise LatentmapError(f"unknown layout key {odd[0]!r}", fix)
    return _layout(from_python(dict(keys), "layout").mapping("layout"))


def layout_error(cause: str, place: Place | None, key: str, *values: object) -> LatentmapError:
    """The error for a file that can be read once a layout `key` is stated, as one of these `values`.

    >>> error = layout_error("the header is unclear", None, "header", 2, "false")
    >>> error.fix, error.flag_fix
    ('write `header: 2` or `header: false` under `data`', 'write `--layout header=2` or `--layout header=false`')
    """
    texts = [str(value) if str(value).isalnum() else f'"{value}"' for value in values]
    keys, flags = (" or ".join(form.format(key, text) for text in texts) for form in ("`{}: {}`", "`--layout {}={}`"))
    return LatentmapError(cause, f"write {keys} under `data`", place, flag_fix=f"write {flags}")


def _layout(keys: Mapping[str, Node]) -> Layout:
    readers = {"encoding": _encoding, "separator": _separator, "decimal": _decimal, "header": _header}
    return Layout(**{key: read(keys[key]) for key, read in readers.items() if key in keys})  # type: ignore[arg-type]


def _encoding(node: Node) -> str:
    name = node.text("an encoding")
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise node.error(f"unknown encoding {name[:40]!r}", "use a name such as utf-8, cp1252 or cp1251") from None
    return name


def _separator(node: Node) -> str:
    by_name = {name: sign for sign, name in SEPARATOR_NAMES.items()} | {"\\t": "\t"}
    sign = by_name.get(node.value, node.value) if isinstance(node.value, str) else ""
    if len(sign) != 1 or not sign.isascii() or sign in '"\r\n\0':
        raise node.error("the separator must be one character", 'write it in quotes, as ";", or write tab or space')
    return sign


def _decimal(node: Node) -> str:
    if node.value not in (".", ",", "point", "comma"):
        raise node.error("the decimal mark must be a point or a comma", 'write "." or ",", with the quotes')
    return "." if node.value in (".", "point") else ","


def _header(node: Node) -> int | bool:
    text = str(node.value).casefold()
    if text in ("true", "yes", "false", "no", "none"):
        return text in ("true", "yes")
    if not (text.isdecimal() and 1 <= len(text) < 10 and int(text) >= 1):
        fix = "write true, false, or the number of the line with the column names, counted from 1"
        raise node.error(f"`header` cannot be {text[:40]!r}", fix)
    return int(text)


def written_part(part: str) -> str:
    """The part as a study names it.

    >>> written_part("layers/counts"), written_part("raw")
    ('layer: counts', 'part: raw')
    """
    key = next((key for key, prefix in _PART_PREFIXES.items() if prefix and part.startswith(prefix)), "part")
    return f"{key}: {part.removeprefix(_PART_PREFIXES[key])}"


def read_path(node: Node, folder: Path) -> Path:
    text = node.text("a path")
    if "\0" in text or max(map(len, text.replace("\\", "/").split("/"))) > 255:
        raise node.error(f"{text[:40]!r} cannot be a path", "name a file")
    path = folder / text
    return folder / text.replace("\\", "/") if "\\" in text and not path.exists() else path


def written_source(source: DataSource, folder: Path | None) -> str | dict[str, Any]:
    """Paths are written relative to `folder`, or absolute without one."""
    entry = {
        "by": source.by,
        "domain": source.domain,
        "where": {column: one_or_list(values) for column, values in source.where.items()},
        source.part_key: source.part,
        "labels": source.labels and _written_file(source.labels, {}, source.labels_layout, folder),
    }
    return _written_file(source.file, {key: value for key, value in entry.items() if value}, source.layout, folder)


def _written_file(path: Path, keys: dict[str, Any], layout: Layout, folder: Path | None) -> str | dict[str, Any]:
    keys = keys | layout.to_keys()
    return {"file": _written_path(path, folder), **keys} if keys else _written_path(path, folder)


def one_or_list(values: tuple[str, ...]) -> str | list[str]:
    return values[0] if len(values) == 1 else list(values)


def _written_path(path: Path, folder: Path | None) -> str:
    path = path.parent.resolve() / path.name
    if folder is None or folder.resolve().drive != path.drive:
        return path.as_posix()
    return Path(os.path.relpath(path, folder.resolve())).as_posix()
