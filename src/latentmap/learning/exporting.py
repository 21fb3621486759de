"""A model's results for a file, as a file."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from latentmap import files
from latentmap.data import writing
from latentmap.data.images import SUFFIXES, FileImages, Images
from latentmap.data.numbers import TEXT
from latentmap.data.rows import Array, Rows
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, LatentmapWarning, Place, counted
from latentmap.learning import editing
from latentmap.learning.editing import Changes
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.encoders.table import TableEncoder
from latentmap.learning.model import Model, parts_of

_SHEET_ROWS = 8
SWEEP = (-1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5)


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
    path, pictures = Path(out), not isinstance(parts_of(model).encoder, TableEncoder)
    sheet = path.with_name(f"{path.name.partition('.')[0] or 'edit'}.sheet.png")
    if pictures:
        files.require_unused(sheet, force)
    given = _read(model, file, path, part, drop_missing, force)
    parts_of(model).covariates.require_known(given)
    pieces, content = editing.edited(parts_of(model), given, dataset, set or {}, shift or {}, propagate), given.features
    if given.matched:
        table = given.matched.table
        changed = dict(zip(given.matched.positions, np.vstack(list(pieces)).T, strict=True)) if set or shift else {}
        columns = [changed[n] if n in changed else table.columns[n] for n in range(len(table.columns))]
        writing.write_table(path, replace(table, columns=columns, matrix=None), table.decimal_mark)
        return [path]
    if writing.is_array_name(path):
        writing.write_array(path, np.concatenate([content.in_own_form(pixels) for pixels in pieces]))
    else:
        _write_images(path, pieces, content.names if isinstance(content, FileImages) else _numbered(len(content)))
    first = content.take(slice(_SHEET_ROWS))
    writing.write_image(sheet, editing_sheet(model, first, dataset, [*(set or ()), *(shift or ())], propagate))
    return [path, sheet]


def sample_file(
    model: Model, out: files.PathLike, *, dataset: str | Sequence[str], rows: int, seed: int = 0, force: bool = False
) -> None:
    """As `Model.sample`, into a table, an array, or a folder of images."""
    path = Path(out)
    files.require_unused(path, force)
    values = model.sample(dataset, rows, seed=seed)
    if values.ndim == 2:
        writing.write_table(path, Table.of_array(values, str(out), model.features))
    elif writing.is_array_name(path):
        writing.write_array(path, values)
    else:
        _write_images(path, [values.reshape(*values.shape[:3], -1)], _numbered(rows))


def editing_sheet(model: Model, images: Images, dataset: str, latents: Iterable[str], propagate: bool) -> Array:
    """A row an image: the original, its reconstruction, and for each latent a sweep over `SWEEP`.

    Where a latent's own effects are not identified, its sweep holds the rest fixed.
    """
    parts = parts_of(model)

    def drawn(set_to: Changes, propagate: bool) -> Array:
        return np.concatenate(list(editing.edited(parts, Given(images), dataset, set_to, {}, propagate)))

    reconstruction = drawn({}, False)
    panels = [[np.broadcast_to(images.read(), reconstruction.shape), reconstruction]]
    for latent in latents:
        try:
            panels.append([drawn({latent: value}, propagate) for value in SWEEP])
        except LatentmapError:
            panels.append([drawn({latent: value}, False) for value in SWEEP])

    def side_by_side(parts: list[Array], gap: int) -> Array:
        padded = [np.pad(part, ((0, 0), (0, 0), (0, gap), (0, 0)), constant_values=1) for part in parts]
        return np.concatenate(padded, axis=2)[:, :, :-gap]

    rows = side_by_side([side_by_side(panel, 1) for panel in panels], 8)
    sheet = np.pad(rows, ((0, 0), (0, 1), (0, 0), (0, 0)), constant_values=1).reshape(-1, *rows.shape[2:])[:-1]
    zoom = max(1, 64 // images.shape[0])
    return sheet.repeat(zoom, axis=0).repeat(zoom, axis=1)


def _read(model: Model, file: files.PathLike, out: Path, part: str | None, drop_missing: bool, force: bool) -> Given:
    files.require_unused(out, force)
    if out.resolve() == Path(file).resolve():
        raise LatentmapError("the output would replace the input", "choose another name", Place(str(out)))
    given = parts_of(model).read(Path(file), part, drop_missing)
    if given.matched and given.matched.dropped:
        warnings.warn(f"Dropped {counted(given.matched.dropped, 'row')} of {file}.", LatentmapWarning, stacklevel=3)
    return given


def _numbered(count: int) -> list[str]:
    return [f"{number + 1:0{len(str(count))}}.png" for number in range(count)]


def _write_images(path: Path, pieces: Iterable[Array], names: list[str]) -> None:
    is_one_file = path.suffix.lower() in SUFFIXES
    if (is_one_file and len(names) > 1) or path.suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx"):
        cause = f"{counted(len(names), 'image')} cannot go into this file"
        raise LatentmapError(cause, "name a folder, or an .npy file", Place(str(path)))
    for name, pixels in zip(names, (image for piece in pieces for image in piece), strict=True):
        writing.write_image(path if is_one_file else path / name, pixels)
