"""What the calls from a file to a file share: the guard of the output, and the reading of the input."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from latentmap import files, outputs
from latentmap.data import reading, writing
from latentmap.data.formats import parquet
from latentmap.data.formats.saving_annotated import is_anndata_name
from latentmap.data.matching import MatchedRows
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, LatentmapWarning, UnusableCellError, counted, without_a_study
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.opening import usual_layout, with_clear_decimals
from latentmap.learning.parts import Parts
from latentmap.study.sources import LayoutKeys, stated_layout


def guarded(out: files.PathLike, force: bool, reads: Iterable[object], *, may_be_anndata: bool = True) -> Path:
    """Refuse, before any work, an output that cannot be written as a table or that would replace what is read."""
    path = outputs.require_file(out, force=force, reads=reads)
    if not (may_be_anndata and is_anndata_name(path)):
        writing.require_table_name(path)
    return path


def as_file(file: files.PathLike) -> Path:
    """The input's path."""
    if not isinstance(file, str | os.PathLike):
        cause = f"the path of a file is needed here, but this is of the type {type(file).__name__}"
        raise LatentmapError(cause, "for rows in memory, use `Model.encode` or `Model.edit`")
    return Path(file)


def read_rows(
    parts: Parts,
    file: Path,
    *,
    part: str | None,
    layout: LayoutKeys | None,
    drop_missing: bool,
    in_pieces: bool,
    may_be_new: bool = False,
) -> Iterator[Given]:
    """The rows of the file, whole or some at a time. After the last, a warning counts those that were left out.

    Unless they `may_be_new`, a level of a covariate that the fit never saw is refused.
    """
    if parts.has_images:
        yield parts.read(file, part, drop_missing)
        return
    stated = stated_layout(layout) if layout else usual_layout(parts.study, file)
    options: dict[str, Any] = {"part": part, "expected": parts.expected_names, "layout": stated}
    with without_a_study():
        tables = reading.pieces(file, **options) if in_pieces else [reading.opened(file, str(file), **options)]
        yield from _usable(
            parts, (with_clear_decimals(parts.study, table) for table in tables), drop_missing, may_be_new
        )


def with_names(matched: MatchedRows, features: tuple[str, ...] | None) -> MatchedRows:
    """For an AnnData, which must name its columns: those without names get the names of the model's `features`."""
    return matched if matched.table.names else replace(matched, table=replace(matched.table, names=features))


def with_columns(table: Table, columns: Iterable[tuple[str, pd.Series]]) -> Table:
    """With these (name, column) at the end. A name that is taken gets `.input` added."""
    taken, added = set(table.names or ()), {}
    for name, column in columns:
        while name in taken:
            name += ".input"
        taken.add(name)
        added[name] = column
    return table.with_notes(added)


def named_ids(table: Table) -> list[tuple[str, pd.Series]]:
    """The table's row ids for `with_columns`, if it has any."""
    if table.ids is None and table.schema is not None:  # an index of several levels
        return [(name, table.column(table.position(name))) for name in parquet.index_columns(table.schema)]
    return [] if table.ids is None else [(str(table.ids.name or "id"), table.ids)]


def _usable(parts: Parts, tables: Iterable[Any], drop_missing: bool, may_be_new: bool) -> Iterator[Given]:
    rows, kept, refusal = 0, 0, None
    for table in tables:
        rows += len(table)
        try:
            given = parts.read(table, drop_missing=drop_missing)
        except UnusableCellError as error:
            if not drop_missing:
                raise
            refusal = refusal or error
            continue
        if not may_be_new:
            parts.covariates.require_known(given, warn=not kept)
        kept += len(given)
        yield given
    if refusal and not kept:
        raise refusal
    if kept < rows:
        warnings.warn(f"Dropped {counted(rows - kept, 'row')} of {table.source}.", LatentmapWarning, stacklevel=2)
