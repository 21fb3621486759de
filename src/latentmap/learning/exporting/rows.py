"""Edited and sampled rows, as files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from latentmap import files
from latentmap.data import reading, writing
from latentmap.data.formats import saving_annotated
from latentmap.data.matching import MatchedRows
from latentmap.data.table import MatrixColumns, Table
from latentmap.learning import editing, forms
from latentmap.learning.editing import Changes
from latentmap.learning.exporting import images
from latentmap.learning.exporting.tables import (
    as_file,
    guarded,
    named_ids,
    read_rows,
    with_columns,
    with_names,
)
from latentmap.learning.model import Model, as_model, names_of, parts_of
from latentmap.learning.opening import usual_part
from latentmap.stats.matrices import Matrix, dense, slices
from latentmap.study.sources import LayoutKeys

_CELLS_AT_ONCE = 10_000_000


def edit_file(
    model: Model | files.PathLike,
    file: files.PathLike,
    out: files.PathLike,
    *,
    dataset: str,
    set: Changes | None = None,
    shift: Changes | None = None,
    propagate: bool = True,
    part: str | None = None,
    layout: LayoutKeys | None = None,
    drop_missing: bool = False,
    force: bool = False,
) -> list[Path]:
    """Write a file's rows or images as `Model.edit` changes them. Returns what was written.

    Args:
        model: A model, or its folder.
        file: The rows or images.
        out: A table or an .h5ad file, which keeps all that is no feature. Images get a sheet beside them.
        dataset: As in `Model.edit`.
        set: As in `Model.edit`.
        shift: As in `Model.edit`.
        propagate: As in `Model.edit`.
        part: The sheet, array, layer or embedding to edit.
        layout: Any of `encoding`, `separator`, `decimal` and `header`, as under a study's `data`.
        drop_missing: Leave out rows with a missing value.
        force: Replace earlier output.
    """
    model, source, set_to, shift = as_model(model), as_file(file), set or {}, shift or {}
    parts = parts_of(model)
    parts.warn_if_unfinished()
    if parts.has_images:
        return images.edit_images(
            model, source, out, dataset=dataset, set_to=set_to, shift=shift, propagate=propagate, part=part, force=force
        )
    path = guarded(out, force, [*model.reads, source])
    parts.regime(dataset)
    part = part or usual_part(model.study, source)
    [given] = read_rows(parts, source, part=part, layout=layout, drop_missing=drop_missing, in_pieces=False)
    matched = given.matched
    assert matched is not None
    if saving_annotated.is_anndata_name(path):
        matched = with_names(matched, model.features)
    table = matched.table
    if set_to or shift:
        table = _with_edits(
            matched, forms.joined(editing.edited(parts, given, dataset, set_to, shift, propagate), given)
        )
        forms.warn_of_stale_truth(model.study, matched)
    if not saving_annotated.is_anndata_name(path):
        writing.write_pieces(path, _for_a_table(table, path))
    elif reading.format_of(source) == "anndata":
        _write_amended(path, source, table.key or "X", matched, table)
    else:
        saving_annotated.write_new(path, table, matched.positions, {})
    return [path]


def sample_file(
    model: Model | files.PathLike,
    out: files.PathLike,
    *,
    dataset: str | Sequence[str],
    rows: int,
    seed: int = 0,
    force: bool = False,
) -> None:
    """Write the rows or images that `Model.sample` draws.

    Args:
        model: A model, or its folder.
        out: A table, an array, an .h5ad file, or a folder for images.
        dataset: Its name; or several, whose interventions then act together.
        rows: How many.
        seed: The same seed gives the same rows.
        force: Replace earlier output.
    """
    model = as_model(model)
    if parts_of(model).has_images:
        images.sample_images(model, out, dataset=dataset, rows=rows, seed=seed, force=force)
        return
    path = guarded(out, force, model.reads)
    values = model.sample(dataset, rows, seed=seed)
    if not saving_annotated.is_anndata_name(path):
        writing.write_table(path, Table.of_array(values, str(path), model.features))
        return
    table = Table.of_array(sparse.csr_array(values) if parts_of(model).counts else values, str(path), model.features)
    column = (model.study.data and model.study.data.by) or "dataset"
    labels = pd.Series("+".join(names_of(dataset)), range(rows))
    saving_annotated.write_new(path, table.with_notes({column: labels}), range(values.shape[1]), {})


def _with_edits(matched: MatchedRows, edited: Matrix) -> Table:
    table = matched.table
    if table.matrix is None or max(matched.positions) >= table.matrix.shape[1]:
        return table.with_values(matched.positions, dense(edited))
    return _with_matrix(table, forms.whole_matrix(matched, edited))


def _with_matrix(table: Table, matrix: Matrix) -> Table:
    others = [table.columns[position] for position in range(matrix.shape[1], len(table.columns))]
    return replace(table, matrix=matrix, columns=MatrixColumns(matrix, others))


def _for_a_table(table: Table, path: Path) -> Iterator[Table]:
    """A matrix's ids stand apart, and become a column. Its columns are quick to take only once it is dense."""
    if table.matrix is None:
        yield table
        return
    if not writing.is_array_name(path):
        table = with_columns(table, named_ids(table))
    for rows in slices(len(table), max(_CELLS_AT_ONCE // len(table.columns), 1)):
        piece = table.take(np.arange(len(table))[rows])
        yield _with_matrix(piece, dense(piece.matrix))


def _write_amended(path: Path, source: Path, key: str, matched: MatchedRows, table: Table) -> None:
    matrix = table.matrix
    if matrix is None:  # an embedding that is a DataFrame
        frame = {table.title(n): table.column(n) for n in range(len(table.columns)) if n not in table.notes}
        matrix = pd.DataFrame(frame).set_axis(pd.Index(table.ids))
    if matched.dropped:
        saving_annotated.write_subset(path, source, table.lines - 1, key, matrix)
    else:
        saving_annotated.write_amended(path, source, {key: matrix})
