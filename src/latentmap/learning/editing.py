"""Counterfactual rows: infer the latents, change some, let the change flow on, and keep each row's own noise."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from latentmap.errors import LatentmapError, listed, unknown
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.parts import Parts
from latentmap.learning.priors.propagation import propagation
from latentmap.stats.matrices import Array, dense
from latentmap.study import Study, coordinate_names

Changes = Mapping[str, Any]
"""From a latent, or a coordinate such as "Rest.2", to a number, or to one for each row."""


def edited(
    parts: Parts, given: Given, dataset: str, set_to: Changes, shift: Changes, propagate: bool
) -> Iterator[Array]:
    """The edited features, a piece at a time. Images have white at 1."""
    if parts.has_images:
        parts.image_encoder.require_drawing()
    parts.regime(dataset)  # refuses a dataset that had no rows
    before, random = parts.latents(given), np.random.default_rng(0)
    after = _changed(parts, before, dataset, set_to, shift, propagate) if set_to or shift else before
    for part, piece in zip(parts.slices(len(given)), parts.pieces(given), strict=True):
        codes, numbers = parts.covariates.coded(piece), parts.numbers(piece)
        if parts.counts:
            old, new = (np.hstack([latents[part], parts.covariates.design(codes)]) for latents in (before, after))
            yield parts.counts.move(dense(piece.features), old, new, random)
        elif after is before and not parts.has_images:
            yield parts.encoder.decode(parts.encoder.encode(piece.features))
        else:
            moved = parts.fit.measurement.move(numbers, before[part], after[part])
            yield _rewritten(parts, piece, parts.covariates.added(_finite(moved), codes))


def _rewritten(parts: Parts, piece: Given, numbers: Array) -> Array:
    return parts.image_encoder.redraw(piece.features, numbers) if parts.has_images else parts.encoder.decode(numbers)


def target(study: Study, name: str) -> tuple[str, list[int]]:
    """The latent and the columns that a name stands for."""
    names = coordinate_names(study.dims)
    for latent, span in study.spans.items():
        if chosen := [i for i, own in zip(span, names[latent], strict=True) if name in (latent, own)]:
            return latent, chosen
    if name in study.datasets and (targets := list(study.changes(name))):
        raise LatentmapError(
            f"{name!r} is a dataset, not a latent", f"name a latent that it changes: {listed(targets)}"
        )
    raise unknown("latent", name, (*study.latents, *(own for group in names.values() for own in group)))


def _changed(parts: Parts, before: Array, dataset: str, set_to: Changes, shift: Changes, propagate: bool) -> Array:
    shown, touched = parts.in_users_units(before), dict[int, str]()
    for is_shift, changes in ((False, set_to), (True, shift)):
        for name, value in changes.items():
            latent, columns = target(parts.study, name)
            if touched.keys() & columns:
                raise LatentmapError(f"{name!r} is edited twice", "either set it or shift it")
            amount = _amount(name, value, shown[:, columns].shape)
            shown[:, columns] = shown[:, columns] + amount if is_shift else amount
            touched |= dict.fromkeys(columns, latent)
    after, mechanisms = parts.in_priors_units(shown), parts.mechanisms
    route = propagation(parts.study, dataset, touched.values()) if propagate else {}
    noises = {regime: mechanisms.abduct(before, regime) for regime in set(route.values())}
    for latent, regime in route.items():
        after = mechanisms.sample(noises[regime], mechanisms.structure.table[regime], after, parts.study.spans[latent])
    return _finite(after)


def _finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise LatentmapError("this edit goes too far beyond the data", "use smaller values: 1 is a standard deviation")
    return values


def _amount(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    try:
        amount = np.asarray(value, dtype=float)
        amount = np.broadcast_to(amount[:, None] if amount.ndim == 1 and shape[1] == 1 else amount, shape)
    except (TypeError, ValueError):
        amount = np.array(np.nan)
    if not np.isfinite(amount).all():
        raise LatentmapError(f"the value for {name!r} does not fit", f"give a finite number, or an array of {shape}")
    return amount
