"""A user's rows are read as the study's were: from the same layer, and the same file with the same layout."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from latentmap.data.formats.annotated import is_anndata, key_of
from latentmap.data.images import Images
from latentmap.data.reading import format_of
from latentmap.data.table import Table
from latentmap.study import DataSource, Study
from latentmap.study.sources import Layout


def usual_part(study: Study, rows: Any) -> str | None:
    """The sheet or array that the study takes from this very file; or its layer, where these rows have one so named."""
    is_path = isinstance(rows, str | os.PathLike)
    own = _sources_in(study, Path(rows)) if is_path else []
    parts = {source.full_part for source in own or _sources(study)}
    if len(parts) != 1 or (part := parts.pop()) is None:
        return None
    if own:
        return part
    if not is_path:
        return part if is_anndata(rows) and key_of(rows, part) else None
    return part if format_of(Path(rows)) in ("anndata", "cells") and key_of(Path(rows), part) else None


def usual_layout(study: Study, path: Path) -> Layout:
    """What the study states about this very file."""
    return next((source.layout for source in _sources_in(study, path)), Layout())


def with_clear_decimals(study: Study, table: Table | Images) -> Table | Images:
    """Where the study's files have decimal commas, 1.065 in a new one may be over a thousand, and is refused."""
    if not isinstance(table, Table) or table.layout.decimal or table.layout.separator in (None, ","):
        return table
    if any(source.layout.decimal == "," for source in _sources(study)):
        table.decimal_marks.require_shown()
    return table


def _sources(study: Study) -> list[DataSource]:
    return [source for name in study.datasets if (source := study.source(name))]


def _sources_in(study: Study, path: Path) -> list[DataSource]:
    sources, real = _sources(study), os.path.realpath(path)
    same = {file for file in {source.file for source in sources} if os.path.realpath(file) == real}
    return [source for source in sources if source.file in same]
