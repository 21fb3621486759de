"""A model's results for a file, as a file."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from latentmap import files
from latentmap.data import writing
from latentmap.data.images import FileImages
from latentmap.data.numbers import TEXT
from latentmap.data.rows import Rows
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, LatentmapWarning, Place, counted
from latentmap.learning import editing
from latentmap.learning.editing import Changes
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.exporting import images
from latentmap.learning.model import Model, parts_of


def encode_file(
    model: Model,
    file: files.PathLike,
    out: files.PathLike,
    *,
    dataset: str | None = None,
    unbiased: bool = False,
    part: str | None = None,
    drop_missing: bool = False,
    force: bool = False,
) -> int:
    """A row for each row or image, and a column for each coordinate. Returns the number of rows."""
    given = _read(model, file, Path(out), part, drop_missing, force)
    table = Table.of_array(
        model.encode(Rows(given.features, covariates=given.covariates), dataset=dataset, unbiased=unbiased),
        str(out),
        model.columns,
    )
    if isinstance(given.features, FileImages) and not writing.is_array_name(Path(out)):
        names = np.array(given.features.names, TEXT)
        table = replace(table, names=(*model.columns, "file"), columns=[*table.columns, names], matrix=None)
    writing.write_table(Path(out), table)
    return len(table)


def edit_file(
    model: Model,
    file: files.PathLike,
    out: files.PathLike,
    *,
    dataset: str,
    set: Changes | None = None,
    shift: Changes | None = None,
    propagate: bool = True,
    part: str | None = None,
    drop_missing: bool = False,
    force: bool = False,
) -> list[Path]:
    """As `Model.edit`. A table keeps its other columns; images get a sheet beside them. Returns what was written."""
    if parts_of(model).has_images:
        return images.edit_images(
            model,
            Path(file),
            out,
            dataset=dataset,
            set_to=set or {},
            shift=shift or {},
            propagate=propagate,
            part=part,
            force=force,
        )
    path = Path(out)
    given = _read(model, file, path, part, drop_missing, force)
    parts_of(model).covariates.require_known(given)
    pieces = editing.edited(parts_of(model), given, dataset, set or {}, shift or {}, propagate)
    assert given.matched
    table = (
        given.matched.table.with_values(given.matched.positions, np.vstack(list(pieces)))
        if set or shift
        else given.matched.table
    )
    writing.write_table(path, table, table.decimal_mark)
    return [path]


def sample_file(
    model: Model, out: files.PathLike, *, dataset: str | Sequence[str], rows: int, seed: int = 0, force: bool = False
) -> None:
    """As `Model.sample`, into a table, an array, or a folder of images."""
    if parts_of(model).has_images:
        images.sample_images(model, out, dataset=dataset, rows=rows, seed=seed, force=force)
        return
    files.require_unused(Path(out), force)
    writing.write_table(Path(out), Table.of_array(model.sample(dataset, rows, seed=seed), str(out), model.features))


def _read(model: Model, file: files.PathLike, out: Path, part: str | None, drop_missing: bool, force: bool) -> Given:
    files.require_unused(out, force)
    if out.resolve() == Path(file).resolve():
        raise LatentmapError("the output would replace the input", "choose another name", Place(str(out)))
    given = parts_of(model).read(Path(file), part, drop_missing)
    if given.matched and given.matched.dropped:
        warnings.warn(f"Dropped {counted(given.matched.dropped, 'row')} of {file}.", LatentmapWarning, stacklevel=3)
    return given
