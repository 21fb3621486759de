"""Edited and sampled images as files, and sheets of them to look at."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from latentmap import files, outputs
from latentmap.data import writing
from latentmap.data.images import SUFFIXES, FileImages, Images
from latentmap.data.rows import Array
from latentmap.errors import LatentmapError, Place, counted
from latentmap.learning import editing
from latentmap.learning.editing import Changes
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.model import Model, parts_of

_SHEET_ROWS = 8
SWEEP = (-1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5)


def edit_images(
    model: Model,
    file: Path,
    out: files.PathLike,
    *,
    dataset: str,
    set_to: Changes,
    shift: Changes,
    propagate: bool,
    part: str | None,
    force: bool,
) -> list[Path]:
    """`edit_file` for a model of images. Returns the output, and the sheet that is written beside it."""
    reads, parts = [*model.reads, file], parts_of(model)
    path = _guarded(out, force, reads)
    sheet = outputs.require_file(
        path.with_name(f"{path.name.partition('.')[0] or 'edit'}.sheet.png"), force=force, reads=reads
    )
    given = parts.read(file, part)
    pieces, content = editing.edited(parts, given, dataset, set_to, shift, propagate), given.features
    if writing.is_array_name(path):
        writing.write_array(path, np.concatenate([content.in_own_form(pixels) for pixels in pieces]))
    else:
        _write_images(path, pieces, content.names if isinstance(content, FileImages) else _numbered(len(content)))
    first = content.take(slice(_SHEET_ROWS))
    writing.write_image(sheet, editing_sheet(model, first, dataset, [*set_to, *shift], propagate))
    return [path, sheet]


def sample_images(
    model: Model, out: files.PathLike, *, dataset: str | Sequence[str], rows: int, seed: int, force: bool
) -> None:
    """`sample_file` for a model of images."""
    path = _guarded(out, force, model.reads)
    values = model.sample(dataset, rows, seed=seed)
    if writing.is_array_name(path):
        writing.write_array(path, values)
    else:
        _write_images(path, [values.reshape(*values.shape[:3], -1)], _numbered(rows))


def write_loadings(model: Model, out: files.PathLike, *, force: bool) -> Path:
    """The loadings of a model of images: one array, or one picture with the coordinates side by side."""
    path = outputs.require_file(out, force=force, reads=model.reads, suffixes=[".png", ".npy", ".npz"])
    changes = np.stack(list(model.loadings().values()))
    if writing.is_array_name(path):
        writing.write_array(path, changes)
    else:
        writing.write_image(path, np.hstack([loading_picture(change) for change in changes]))
    return path


def loading_picture(change: Array) -> Array:
    """A coordinate's loadings as an image: grey where nothing changes, and white or black at the largest change."""
    return np.asarray(0.5 + change / (2 * np.abs(change).max() or 1))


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


def _guarded(out: files.PathLike, force: bool, reads: Iterable[object]) -> Path:
    is_one_file = writing.is_array_name(Path(out)) or Path(out).suffix.lower() in SUFFIXES
    return (outputs.require_file if is_one_file else outputs.require_folder)(out, force=force, reads=reads)


def _numbered(count: int) -> list[str]:
    return [f"{number + 1:0{len(str(count))}}.png" for number in range(count)]


def _write_images(path: Path, pieces: Iterable[Array], names: list[str]) -> None:
    is_one_file = path.suffix.lower() in SUFFIXES
    if (is_one_file and len(names) > 1) or path.suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx"):
        cause = f"{counted(len(names), 'image')} cannot go into this file"
        raise LatentmapError(cause, "name a folder, or an .npy file", Place(str(path)))
    for name, pixels in zip(names, (image for piece in pieces for image in piece), strict=True):
        writing.write_image(path if is_one_file else path / name, pixels)
