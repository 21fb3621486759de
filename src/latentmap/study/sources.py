"""The `data` keys of a study: where rows are, as read from the file and as written back."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from latentmap.study.document import Node

_PART_KEYS = ("sheet", "array", "obsm", "layer", "part")


@dataclass(frozen=True)
class DataSource:
    """Where rows are.

    `part` picks a sheet, an array of an .npz file, or an `obsm` embedding or layer. `labels` is a
    table with a row for each row or image, for columns that the file itself cannot hold. `by` is
    the column that names each row's dataset, in a file that serves the whole study.
    """

    file: Path
    where: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    part: str | None = None
    labels: Path | None = None
    by: str | None = None

    def labelled(self, dataset: str) -> DataSource:
        """The rows that have this name in the column `by`."""
        assert self.by is not None
        return replace(self, where={**self.where, self.by: (dataset,)}, by=None)


def read_source(node: Node, folder: Path) -> DataSource | None:
    """A dataset's own `data`."""
    if not isinstance(node.value, dict):
        return None if node.value is None else DataSource(read_path(node, folder))
    return _from_keys(node, node.mapping("data", ("file", "where", "labels", *_PART_KEYS)), folder)


def read_shared_source(node: Node, folder: Path) -> DataSource | None:
    """The study's `data`, whose rows go to the datasets by their label."""
    if node.value is None:
        return None
    if not isinstance(node.value, dict) or "by" not in node.value:
        fix = "write:  data: {file: screen.h5ad, by: knockout}"
        raise node.error("the study's `data` needs the column that names each row's dataset", fix)
    keys = node.mapping("data", ("file", "by", "where", "labels", *_PART_KEYS))
    return replace(_from_keys(node, keys, folder), by=keys["by"].text("by"))


def _from_keys(node: Node, keys: Mapping[str, Node], folder: Path) -> DataSource:
    parts = [keys[key].text(key) for key in _PART_KEYS if key in keys]
    if "file" not in keys or len(parts) > 1:
        raise node.error("data needs a `file`, and at most one part of it", "write: {file: all.csv, where: ...}")
    where = {
        column: tuple(value.text(f"the value of {column!r}") for value in values.items() or [values])
        for column, values in (keys["where"].mapping("where") if "where" in keys else {}).items()
    }
    labels = read_path(keys["labels"], folder) if "labels" in keys else None
    return DataSource(read_path(keys["file"], folder), where, next(iter(parts), None), labels)


def read_path(node: Node, folder: Path) -> Path:
    text = node.text("a path")
    if "\0" in text or max(map(len, text.replace("\\", "/").split("/"))) > 255:
        raise node.error(f"{text[:40]!r} cannot be a path", "name a file")
    path = folder / text
    return folder / text.replace("\\", "/") if "\\" in text and not path.exists() else path


def written_source(source: DataSource, folder: Path | None) -> str | dict[str, Any]:
    """Paths are written relative to `folder`, or absolute without one."""
    entry = {
        "file": _written_path(source.file, folder),
        "by": source.by,
        "where": {column: one_or_list(values) for column, values in source.where.items()},
        "part": source.part,
        "labels": source.labels and _written_path(source.labels, folder),
    }
    entry = {key: value for key, value in entry.items() if value}
    return entry if len(entry) > 1 else _written_path(source.file, folder)


def one_or_list(values: tuple[str, ...]) -> str | list[str]:
    return values[0] if len(values) == 1 else list(values)


def _written_path(path: Path, folder: Path | None) -> str:
    path = path.parent.resolve() / path.name
    if folder is None or folder.resolve().drive != path.drive:
        return path.as_posix()
    return Path(os.path.relpath(path, folder.resolve())).as_posix()
