"""What the report shows of each factor: the features that it moves, the datasets that move it, and its edits."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from latentmap.data.images import Images, as_bytes, for_display
from latentmap.data.rows import Data, Rows
from latentmap.errors import LatentmapError
from latentmap.evaluation.evidence import reference_of, taken
from latentmap.stats.matrices import Array
from latentmap.study import coordinate_names
from latentmap.study.nuisance import nuisance_of

if TYPE_CHECKING:
    from latentmap.learning.exporting.loadings import Loading
    from latentmap.learning.model import Model

_FEATURES_SHOWN, _COORDINATES_SHOWN = 6, 3  # of a factor
_AVERAGED_ROWS, _LEAST_AVERAGED = 60_000, 300  # of all datasets together, and of one that has so many
_STANDARD_ERRORS = 3  # a smaller change may be chance
_NOISIEST_MEAN = 0.3  # a standard error at which a change of one standard deviation barely shows
_MOST_PICTURED, _MOST_EDITED = 12, 12  # factors
_EDITED_ROWS, _EDITED_IMAGES = 300, 4
_SMALLEST_MOVE = 0.05
_SORTED_IMAGES, _STEPS, _IMAGES_A_STEP, _THUMBNAIL = 1500, 8, 3, 96  # the last in pixels


class Effect(NamedTuple):
    """A dataset's mean of one coordinate, less the reference's."""

    column: str
    change: float
    error: float
    is_target: bool

    @property
    def size(self) -> float:
        return abs(self.change)

    @property
    def is_clear(self) -> bool:
        return self.size > _STANDARD_ERRORS * self.error


class Effects(NamedTuple):
    """`spreads` are the standard deviations of the reference's rows, by the same estimate, for each column."""

    reference: str
    by_dataset: dict[str, list[Effect]]
    is_unbiased: bool
    spreads: list[float]


@dataclass
class Edit:
    """What a shift by 1 does: the mean `moves` of the descendants, or a `sheet` of images, or neither for a reason."""

    latent: str
    dataset: str
    moves: dict[str, float] = field(default_factory=dict)
    sheet: str | None = None
    unprotected: tuple[str, ...] = ()
    refusal: str | None = None


def loadings(model: Model, latents: Sequence[str]) -> list[tuple[str, str, list[Loading]]]:
    """(latent, coordinate, its strongest features), for a model of tables."""
    from latentmap.learning.exporting.loadings import top_features  # a page without a model needs no torch

    top = top_features(model, _FEATURES_SHOWN)
    return [(latent, column, top[column]) for latent, column in _columns(model, latents) if column in top]


def effects(model: Model, data: Data, latents: Sequence[str]) -> Effects | None:
    """From unbiased estimates, unless they are too noisy: the default ones borrow from other latents."""
    if len(data) < 2:
        return None
    exact = _effects(model, data, latents, unbiased=True)
    errors = [one.error for row in exact.by_dataset.values() for one in row]
    return exact if np.median(errors) < _NOISIEST_MEAN else _effects(model, data, latents, unbiased=False)


def _effects(model: Model, data: Data, latents: Sequence[str], unbiased: bool) -> Effects:
    shown, reference = list(_columns(model, latents)), reference_of(model.study, data)
    places, most = [model.columns.index(column) for _, column in shown], _AVERAGED_ROWS // len(data)
    means, variances, spreads = {}, {}, {}
    for name, rows in data.rows.items():
        chosen = _spread_over(rows, max(most, _LEAST_AVERAGED, _AVERAGED_ROWS // 10 if name == reference else 0))
        values = model.encode(chosen, unbiased=unbiased)[:, places]
        means[name], spreads[name] = values.mean(axis=0), values.std(axis=0)
        variances[name] = values.var(axis=0, ddof=1) / len(values) if len(values) > 1 else np.full(len(shown), np.inf)

    def of(name: str) -> Iterator[Effect]:
        changes, errors = means[name] - means[reference], np.sqrt(variances[name] + variances[reference])
        for (latent, column), change, error in zip(shown, changes.tolist(), errors.tolist(), strict=True):
            is_target = model.study.mechanism(name, latent) != model.study.mechanism(reference, latent)
            yield Effect(column, change, error, is_target)

    by_dataset = {name: list(of(name)) for name in data if name != reference}
    return Effects(reference, by_dataset, unbiased, spreads[reference].tolist())


def strips(model: Model, data: Data, latents: Sequence[str]) -> list[tuple[str, str, str]]:
    """(latent, coordinate, a PNG of real images in columns from its lowest values to its highest)."""
    if not data.has_images:
        return []
    pools = [_spread_over(rows, _SORTED_IMAGES // len(data) + 1) for rows in data.rows.values()]
    values = np.vstack([model.encode(pool) for pool in pools])
    sources = [pool.features for pool in pools if isinstance(pool.features, Images)]
    images = [(source, number) for source in sources for number in range(len(source))]
    ranks = np.linspace(0.01, 0.99, _STEPS) * max(len(values) - _IMAGES_A_STEP, 0) + np.arange(_IMAGES_A_STEP)[:, None]
    found = []
    for latent, column in list(_columns(model, latents))[:_MOST_PICTURED]:
        chosen = np.argsort(values[:, model.columns.index(column)]).take(ranks.astype(int), mode="clip")
        small = np.stack([_thumbnail(*images[number]) for number in chosen.ravel()])
        framed = np.pad(for_display(small), ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=1)
        lines = [np.hstack(list(line)) for line in np.split(framed, _IMAGES_A_STEP)]
        found.append((latent, column, _png(np.vstack(lines))))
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
        exposed = [other for other in model.unprotected([latent], dataset=dataset) if other != nuisance_of(model.study)]
        edit = Edit(latent, dataset, unprotected=tuple(exposed))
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
