"""A model's scores and the baselines', where true latents are known."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from latentmap.data.images import Images
from latentmap.data.rows import Data
from latentmap.evaluation.baselines import baselines
from latentmap.evaluation.blocks import Blocks
from latentmap.evaluation.evidence import FEWEST_HELD_OUT, Evidence, blocks, taken
from latentmap.evaluation.scores import Scores, score
from latentmap.stats.counts import log_scaled, totals
from latentmap.stats.matrices import Array, Matrix, dense

_BASELINE_ROWS = 12_000  # of all datasets together, to fit on; and as many to score on
SHOWN_DATASETS, _SHOWN_ROWS = 4, 3000  # scores within the largest datasets are shown, so these keep more rows
_GRID = 14  # pixels a side, of an image as raw features


class Points(NamedTuple):
    """Held-out rows: their learned latents, their true ones, and their datasets' names."""

    learned: Blocks
    truth: Blocks
    datasets: Array


class Truth:
    """The latents whose true values all datasets with any truth have."""

    def __init__(self, evidence: Evidence, data: Data) -> None:
        self._evidence, self._data = evidence, data
        self._held = {name: one.rows for name, one in evidence.held_out.items() if data.rows[name].truth}
        known = [data.rows[name].truth for name in self._held]
        self._latents = [q for q in evidence.study.latents if known and all(q in truth for truth in known)]

    def scored(self) -> tuple[Scores | None, Points | None, list[str]]:
        """The model's scores, what they were computed from, and notes."""
        if not self._latents:
            return None, None, []
        (truth, labels, is_known), result = self._gathered(self._held), self._evidence.map
        lacking = int((~is_known).sum())
        notes = [f"{lacking:,} held-out rows lack a true latent, and are not scored."] if lacking else []
        if is_known.sum() < FEWEST_HELD_OUT:
            return None, None, notes
        found = [self._evidence.held_out[name] for name in self._held]
        learned = blocks(result.study, np.vstack([one.latents for one in found])[is_known])
        within = blocks(result.study, np.vstack([one.within for one in found])[is_known])
        scores = score(learned, truth, labels, result.may_depend_on, result.may_swap, within=within)
        return scores, Points(learned, truth, labels), notes

    def of_baselines(self) -> dict[str, Scores]:
        most = dict.fromkeys(self._held, _BASELINE_ROWS // len(self._held) + 1)
        for name in sorted(most, key=lambda name: -len(self._held[name]))[:SHOWN_DATASETS]:
            most[name] = max(most[name], _SHOWN_ROWS)
        held = {name: rows[: most[name]] for name, rows in self._held.items()}
        fitted = {name: np.flatnonzero(self._evidence.seen[name])[: most[name]] for name in held}
        if not any(map(len, fitted.values())):  # all rows are new: half of them must serve the ceiling
            fitted, held = {name: held[name][::2] for name in held}, {name: held[name][1::2] for name in held}
        both = {name: np.concatenate([held[name], fitted[name]]) for name in held}
        truth, labels, is_known = self._gathered(both)
        features = np.vstack([_flat(taken(self._data.rows[n], rows).features) for n, rows in both.items()])[is_known]
        if self._evidence.study.measurement == "counts":
            features = log_scaled(features, float(np.median(totals(features))))
        is_held_out = np.concatenate([np.arange(len(rows)) < len(held[n]) for n, rows in both.items()])
        return baselines(features, truth, labels, is_held_out[is_known], self._evidence.map.may_depend_on)

    def _gathered(self, rows: Mapping[str, Array]) -> tuple[dict[str, Array], Array, Array]:
        """The truth and the datasets' names of those of these rows that have all true latents; and which those are."""
        truth = {q: np.vstack([self._data.rows[n].truth[q][own] for n, own in rows.items()]) for q in self._latents}
        is_known = np.isfinite(np.hstack(list(truth.values()))).all(axis=1)
        labels = np.repeat(list(rows), [len(own) for own in rows.values()])
        return {q: block[is_known] for q, block in truth.items()}, labels[is_known], is_known


def _flat(features: Matrix | Images) -> Array:
    if not isinstance(features, Images):
        return dense(features).astype(float)
    grids = (_coarse(piece.read()) for piece in features.pieces())
    coloured = [np.broadcast_to(grid, (*grid.shape[:3], 3)) if grid.shape[3] == 1 else grid for grid in grids]
    return np.vstack([grid.reshape(len(grid), -1) for grid in coloured]).astype(float)


def _coarse(pixels: Array) -> Array:
    """The mean of each cell of a grid. Picking single pixels would leave the baselines all of their noise."""
    for axis in (1, 2):
        cells = np.array_split(pixels, min(_GRID, pixels.shape[axis]), axis)
        pixels = np.stack([cell.mean(axis) for cell in cells], axis)
    return pixels
