"""Edited and sampled images as files, and sheets of them to look at."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import ceil
from pathlib import Path

import numpy as np

from latentmap import files, outputs
from latentmap.data import writing
from latentmap.data.images import SUFFIXES, FileImages, Images, as_bytes, as_type, for_display
from latentmap.data.images.base import side_by_side
from latentmap.data.images.pictures import Header
from latentmap.data.images.saving import write_images
from latentmap.errors import LatentmapError
from latentmap.learning import editing, generating
from latentmap.learning.editing import Changes
from latentmap.learning.encoders.images.frame import resized
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.model import Model, names_of, parts_of
from latentmap.stats.matrices import Array

_SHEET_ROWS = 8
_SHOWN_HEIGHT = 64  # pixels; smaller images are enlarged
_LONGEST_SHOWN = 256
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
    parts.image_encoder.require_drawing()
    path = _guarded(out, force, reads)
    sheet = outputs.require_file(
        path.with_name(f"{path.name.partition('.')[0] or 'edit'}.sheet.png"), force=force, reads=reads
    )
    given = parts.read(file, part)
    content = given.features
    pieces = editing.edited(parts, given, dataset, set_to, shift, propagate)
    if writing.is_array_name(path):
        writing.write_array_pieces(path, map(content.in_own_form, pieces), len(content))
    else:
        like = Header(len(content), parts.image_encoder.frame.shape, content.dtype)
        values = (as_type(pixels * content.white, content.dtype) for pixels in pieces)
        write_images(path, values, like, content.files if isinstance(content, FileImages) else None)
    first = content.take(slice(_SHEET_ROWS))
    writing.write_image(sheet, editing_sheet(model, first, dataset, [*set_to, *shift], propagate))
    return [path, sheet]


def sample_images(
    model: Model, out: files.PathLike, *, dataset: str | Sequence[str], rows: int, seed: int, force: bool
) -> None:
    """`sample_file` for a model of images."""
    parts = parts_of(model)
    parts.image_encoder.require_drawing()
    parts.warn_if_unfinished()
    path, frame = _guarded(out, force, model.reads), parts.image_encoder.frame
    pieces = map(frame.drawn, generating.sampled(parts, names_of(dataset), rows, seed))
    if writing.is_array_name(path):
        writing.write_array_pieces(path, (piece[..., 0] if frame.shape[2] == 1 else piece for piece in pieces), rows)
    else:
        write_images(path, pieces, Header(rows, frame.shape, np.dtype(frame.dtype)))


def write_loadings(model: Model, out: files.PathLike, *, force: bool) -> Path:
    """The loadings of a model of images: one array, or one picture with the coordinates side by side."""
    path = outputs.require_file(out, force=force, reads=model.reads, suffixes=[".png", ".npy", ".npz"])
    changes = np.stack(list(model.loadings().values()))
    if writing.is_array_name(path):
        writing.write_array(path, changes)
    else:
        writing.write_image(path, as_bytes(_in_a_row([loading_picture(change)[None] for change in changes], 1)[0]))
    return path


def loading_picture(change: Array) -> Array:
    """A coordinate's loadings as an image: grey where nothing changes, and white or black at the largest change."""
    return _enlarged(side_by_side(0.5 + change / (2 * np.abs(change).max() or 1)), len(change))


def editing_sheet(model: Model, images: Images, dataset: str, latents: Iterable[str], propagate: bool) -> Array:
    """A row an image: the original, its reconstruction, and for each latent a sweep over `SWEEP`.

    Where a latent's own effects are not identified, its sweep holds the rest fixed.
    """
    parts, scale = parts_of(model), min(_LONGEST_SHOWN / max(images.shape[:2]), 1)

    def small(pixels: Array) -> Array:
        return resized(pixels, [ceil(side * scale) for side in images.shape[:2]])

    def drawn(set_to: Changes, propagate: bool) -> Array:
        return np.concatenate([small(p) for p in editing.edited(parts, Given(images), dataset, set_to, {}, propagate)])

    reconstruction = drawn({}, False)
    panels = [[np.broadcast_to(small(images.read()), reconstruction.shape), reconstruction]]
    for latent in latents:
        try:
            panels.append([drawn({latent: value}, propagate) for value in SWEEP])
        except LatentmapError:
            panels.append([drawn({latent: value}, False) for value in SWEEP])

    shown = iter(for_display(np.stack([images for panel in panels for images in panel])))
    rows = _in_a_row([_in_a_row([next(shown) for _ in panel], 1) for panel in panels], 8)
    sheet = np.pad(rows, ((0, 0), (0, 1), (0, 0), (0, 0)), constant_values=1).reshape(-1, *rows.shape[2:])[:-1]
    return _enlarged(sheet, reconstruction.shape[1])


def _in_a_row(columns: list[Array], gap: int) -> Array:
    padded = [np.pad(images, ((0, 0), (0, 0), (0, gap), (0, 0)), constant_values=1) for images in columns]
    return np.concatenate(padded, axis=2)[:, :, :-gap]


def _enlarged(picture: Array, height_of_an_image: int) -> Array:
    zoom = max(1, _SHOWN_HEIGHT // height_of_an_image)
    return picture.repeat(zoom, axis=0).repeat(zoom, axis=1)


def _guarded(out: files.PathLike, force: bool, reads: Iterable[object]) -> Path:
    is_one_file = writing.is_array_name(Path(out)) or Path(out).suffix.lower() in SUFFIXES
    return (outputs.require_file if is_one_file else outputs.require_folder)(out, force=force, reads=reads)
