"""What each factor is made of: the features that it moves and is read from, real images along it, and its edits."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from latentmap.data.images import Images, as_bytes, for_display
from latentmap.data.rows import Data, Rows
from latentmap.errors import LatentmapError
from latentmap.evaluation.evidence import reference_of, taken
from latentmap.stats.matrices import Array
from latentmap.study import coordinate_names

if TYPE_CHECKING:
    from latentmap.learning.model import Model

_FEATURES_SHOWN, _COORDINATES_SHOWN = 6, 3  # of a factor
_MOST_PICTURED, _MOST_EDITED = 12, 12  # factors
_EDITED_ROWS, _EDITED_IMAGES = 300, 4
_SMALLEST_MOVE = 0.05
_SORTED_IMAGES, _STEPS, _IMAGES_A_STEP, _THUMBNAIL = 1500, 8, 3, 96  # the last in pixels


class Makeup(NamedTuple):
    """A coordinate's strongest features: by their relative `loadings`, and by their signed shares of the `weights`."""

    column: str
    loadings: list[tuple[str, float]]
    weights: list[tuple[str, float]]


@dataclass
class Edit:
    """What a shift by 1 does: the mean `moves` of the descendants, or a `sheet` of images, or neither for a reason."""

    latent: str
    dataset: str
    moves: dict[str, float] = field(default_factory=dict)
    sheet: str | None = None
    warnings: tuple[str, ...] = ()
    refusal: str | None = None


def makeup(model: Model, latents: Sequence[str]) -> list[Makeup]:
    """For a model of tables."""
    if not model.can_draw or not isinstance(loadings := model.loadings(relative=True), pd.DataFrame):
        return []
    weights = model.weights(relative=True)
    shares = weights / weights.abs().sum()
    return [Makeup(name, _strongest(loadings[name]), _strongest(shares[name])) for _, name in _columns(model, latents)]


def _strongest(values: pd.Series) -> list[tuple[str, float]]:
    return list(values.sort_values(key=abs, ascending=False).head(_FEATURES_SHOWN).items())


def strips(model: Model, data: Data, latents: Sequence[str]) -> list[tuple[str, str]]:
    """(coordinate, a PNG of real images in columns from its lowest values to its highest)."""
    if not data.has_images:
        return []
    pools = [_spread_over(rows, _SORTED_IMAGES // len(data) + 1) for rows in data.rows.values()]
    values = np.vstack([model.encode(pool) for pool in pools])
    sources = [pool.features for pool in pools if isinstance(pool.features, Images)]
    images = [(source, number) for source in sources for number in range(len(source))]
    ranks = np.linspace(0.01, 0.99, _STEPS) * max(len(values) - _IMAGES_A_STEP, 0) + np.arange(_IMAGES_A_STEP)[:, None]
    found = []
    for _, column in list(_columns(model, latents))[:_MOST_PICTURED]:
        chosen = np.argsort(values[:, model.columns.index(column)]).take(ranks.astype(int), mode="clip")
        small = np.stack([_thumbnail(*images[number]) for number in chosen.ravel()])
        framed = np.pad(for_display(small), ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=1)
        lines = [np.hstack(list(line)) for line in np.split(framed, _IMAGES_A_STEP)]
        found.append((column, _png(np.vstack(lines))))
    return found


def edits(model: Model, data: Data, latents: Sequence[str]) -> list[Edit]:
    """Of scalar latents. In a table, only an edit that has descendants shows more than the loadings do."""
    study, dataset = model.study, reference_of(model.study, data)
    if not model.can_draw:
        return []
    has_effects = study.cut_graph(dataset).children
    editable = [latent for latent in latents if study.dims[latent] == 1 and (data.has_images or has_effects[latent])]
    rows = _spread_over(data.rows[dataset], _EDITED_IMAGES if data.has_images else _EDITED_ROWS)
    return [_edit(model, rows, dataset, latent, latents) for latent in editable[:_MOST_EDITED]]


def _edit(model: Model, rows: Rows, dataset: str, latent: str, usable: Sequence[str]) -> Edit:
    from latentmap.learning.exporting import editing_sheet

    try:
        edit = Edit(latent, dataset, warnings=model.edit_warnings([latent], dataset=dataset))
        if isinstance(rows.features, Images):
            return replace(edit, sheet=_png(editing_sheet(model, rows.features, dataset, [latent], propagate=True)))
        edited = replace(rows, features=model.edit(rows, dataset=dataset, shift={latent: 1}))
    except LatentmapError as error:
        return Edit(latent, dataset, refusal=error.cause)
    mean = (model.encode(edited, unbiased=True) - model.encode(rows, unbiased=True)).mean(axis=0)
    moves, reached = dict(zip(model.columns, mean.tolist(), strict=True)), model.study.graph.descendants([latent])
    columns = [column for other, column in _columns(model, usable) if other in reached and other != latent]
    return replace(edit, moves={column: moves[column] for column in columns if abs(moves[column]) >= _SMALLEST_MOVE})


def _columns(model: Model, latents: Sequence[str]) -> Iterator[tuple[str, str]]:
    names = coordinate_names(model.study.dims)
    return ((latent, column) for latent in latents for column in names[latent][:_COORDINATES_SHOWN])


def _spread_over(rows: Rows, most: int) -> Rows:
    """A random choice, since a file's first rows may all be of one batch."""
    return taken(rows, np.sort(np.random.default_rng(0).permutation(len(rows))[:most]))


def _thumbnail(images: Images, number: int) -> Array:
    """Each channel is resized by itself, so that any number of them will do, in any range."""
    from PIL import Image

    channels = np.moveaxis(images.take(slice(number, number + 1)).read()[0], -1, 0).astype(np.float32)
    size = [max(round(side * _THUMBNAIL / max(images.shape[:2])), 1) for side in images.shape[:2]]
    resized = (Image.fromarray(one).resize((size[1], size[0]), Image.Resampling.BOX) for one in channels)
    return np.dstack([np.asarray(one) for one in resized])


def _png(pixels: Array) -> str:
    from PIL import Image

    buffer = io.BytesIO()
    Image.fromarray(np.squeeze(as_bytes(pixels))).save(buffer, "PNG")
    return base64.b64encode(buffer.getvalue()).decode()
