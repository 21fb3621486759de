"""A model's results for a file, as a file."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from latentmap import files
from latentmap.data import writing
from latentmap.data.images import SUFFIXES, FileImages, Images
from latentmap.data.numbers import TEXT
from latentmap.data.rows import Array, slices
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, LatentmapWarning, Place, counted
from latentmap.learning.front import Input
from latentmap.learning.model import Changes, Model

_SHEET_ROWS = 8
SWEEP = (-1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5)


def encode_file(
    model: Model,
    file: files.PathLike,
    out: files.PathLike,
    *,
    part: str | None = None,
    drop_missing: bool = False,
    force: bool = False,
) -> int:
    """A row for each row or image, and a column for each coordinate. Returns the number of rows."""
    given = _read(model, file, Path(out), part, drop_missing, force)
    table = Table.of_array(model._encoded(given.values), str(out), model.columns)
    if isinstance(given.content, FileImages) and not writing.is_array_name(Path(out)):
        names = np.array(given.content.names, TEXT)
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
    path, pictures = Path(out), model._parts.front.pictures
    sheet = path.with_name(f"{path.name.partition('.')[0] or 'edit'}.sheet.png")
    if pictures:
        files.require_unused(sheet, force)
    given = _read(model, file, path, part, drop_missing, force)
    edited, content = model._edited(given, dataset, set or {}, shift or {}, propagate), given.content
    if isinstance(content, Table):
        changed = dict(zip(given.positions, edited.T, strict=True)) if set or shift else {}
        columns = [changed.get(number, column) for number, column in enumerate(content.columns)]
        writing.write_table(path, replace(content, columns=columns, matrix=None), content.decimal_mark)
        return [path]
    assert pictures is not None
    pieces = (pictures.draw(edited[piece]) for piece in slices(len(edited), 64))
    if writing.is_array_name(path):
        writing.write_array(path, np.concatenate([content.in_own_form(pixels) for pixels in pieces]))
    else:
        _write_images(path, pieces, content.names if isinstance(content, FileImages) else _numbered(len(edited)))
    first = content.take(slice(_SHEET_ROWS))
    writing.write_image(sheet, editing_sheet(model, first, dataset, [*(set or ()), *(shift or ())], propagate))
    return [path, sheet]


def sample_file(
    model: Model, out: files.PathLike, *, dataset: str, rows: int, seed: int = 0, force: bool = False
) -> None:
    """As `Model.sample`, into a table, an array, or a folder of images."""
    path, pictures = Path(out), model._parts.front.pictures
    files.require_unused(path, force)
    values = model._sampled(dataset, rows, seed)
    if pictures is None:
        writing.write_table(path, Table.of_array(values, str(out), model.features))
    elif writing.is_array_name(path):
        writing.write_array(path, model._shown(values))
    else:
        _write_images(path, (pictures.draw(values[piece]) for piece in slices(rows, 64)), _numbered(rows))


def editing_sheet(model: Model, images: Images, dataset: str, latents: Iterable[str], propagate: bool) -> Array:
    """A row an image: the original, its reconstruction, and for each latent a sweep over `SWEEP`.

    Where a latent's own effects are not identified, its sweep holds the rest fixed.
    """
    given, pictures = model._parts.front.read(images), model._parts.front.pictures
    assert pictures is not None
    reconstruction = pictures.draw(given.values)
    panels = [[np.broadcast_to(images.read(), reconstruction.shape), reconstruction]]
    for latent in latents:
        try:
            sweep = [model._edited(given, dataset, {latent: value}, {}, propagate) for value in SWEEP]
        except LatentmapError:
            sweep = [model._edited(given, dataset, {latent: value}, {}, False) for value in SWEEP]
        panels.append([pictures.draw(embedding) for embedding in sweep])

    def side_by_side(parts: list[Array], gap: int) -> Array:
        padded = [np.pad(part, ((0, 0), (0, 0), (0, gap), (0, 0)), constant_values=1) for part in parts]
        return np.concatenate(padded, axis=2)[:, :, :-gap]

    rows = side_by_side([side_by_side(panel, 1) for panel in panels], 8)
    sheet = np.pad(rows, ((0, 0), (0, 1), (0, 0), (0, 0)), constant_values=1).reshape(-1, *rows.shape[2:])[:-1]
    zoom = max(1, 64 // images.shape[0])
    return sheet.repeat(zoom, axis=0).repeat(zoom, axis=1)


def _read(model: Model, file: files.PathLike, out: Path, part: str | None, drop_missing: bool, force: bool) -> Input:
    files.require_unused(out, force)
    if out.resolve() == Path(file).resolve():
        raise LatentmapError("the output would replace the input", "choose another name", Place(str(out)))
    given = model._parts.front.read(Path(file), part, drop_missing)
    if given.dropped:
        warnings.warn(f"Dropped {counted(given.dropped, 'row')} of {file}.", LatentmapWarning, stacklevel=3)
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
