"""A screen's features on a scale where changes add, and without what the covariates do to them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg

from latentmap.discovery.screen import Screen
from latentmap.errors import LatentmapError, Place
from latentmap.stats.counts import at_usual_depth, depth_slopes, usual_total
from latentmap.stats.matrices import Array, dense, slices

BLOCKS = 8  # each condition's rows are dealt into these, and resampling draws half of them
MOST_FEATURES = 2000
_CELLS_IN_MEMORY = 60_000_000  # of the sample by which features are chosen
_CELLS_FOR_MOMENTS = 300_000_000  # fewer would leave the faint programs of a large screen among the noise
_BATCH_ROWS = 2048
_PIECE_CELLS = 2_000_000
_RAREST = 10  # a feature must differ from its extremes in this many sampled rows
_PROGRAMS = 50  # features are chosen by their share in this many leading directions
_ROUNDING = 1e-8
_ROWS_FOR_THE_DEPTH = 4000
_POWER_STEPS = 4


class Reader:
    """Gives rows in pieces, with counts on a log scale, and only the features that can show something.

    The features are chosen without the labels, so the choice cannot make a condition look effective.
    """

    def __init__(self, screen: Screen) -> None:
        self.screen, self.place = screen, Place(screen.features.table.source)
        self.columns = np.arange(len(screen.features.positions))
        rows = np.concatenate(self.sample(_CELLS_IN_MEMORY))
        some = screen.values(rows[:: len(rows) // _ROWS_FOR_THE_DEPTH + 1])
        self._total = usual_total(some)
        self._depth_slopes = depth_slopes(some, self._total) if screen.has_counts else None
        self._origin = 0 if screen.has_counts else dense(screen.values(rows[:1])).astype(float)
        values = np.empty((len(rows), len(self.columns)), dtype=np.float32)
        start = 0
        for piece, _ in self.pieces(rows):
            values[start : start + len(piece)], start = piece, start + len(piece)
        self.columns = _telling_columns(values)
        if not len(self.columns):
            raise LatentmapError("no feature varies from row to row", "check the file and its columns", self.place)

    def sample(self, cells: int) -> list[Array]:
        """The same share of each condition's rows: this many cells in all, but two rows of each at least."""
        share = cells / (len(self.columns) * sum(map(len, self.screen.rows.values())))
        return [rows[: max(2, round(share * len(rows)))] for rows in self.screen.rows.values()]

    def pieces(self, rows: Array) -> Iterator[tuple[Array, Array]]:
        """The features and the covariates' design. A piece starts at a multiple of BLOCKS."""
        width = len(self.screen.features.positions)
        for part in slices(len(rows), BLOCKS * (_PIECE_CELLS // (BLOCKS * width) + 1)):
            values, design = self.screen.values(rows[part]), self.screen.design(rows[part])
            if self._depth_slopes is not None:
                values = at_usual_depth(values, self._total, self._depth_slopes)
            else:
                values = dense(values) - self._origin  # a large offset would swamp single precision
            yield (values if len(self.columns) == width else values[:, self.columns]).astype(np.float32), design


class Sample:
    """The covariates' effects and the features' covariance, from a sample of each condition.

    The effects are estimated within conditions, so a condition that is commoner in one batch keeps its own effect.

    Attributes:
        rows: The size of the sample.
        scale: Each feature's standard deviation, once adjusted.
        covariance: Of the adjusted features over all rows, in units of `scale`.
        within: The same within a condition.
    """

    def __init__(self, reader: Reader) -> None:
        moments = _moments(reader)
        within, cross, sizes = moments.features, moments.cross, moments.sizes
        self.rows = int(sizes.sum())
        information, axes = linalg.eigh(moments.design) if len(cross) else (np.zeros(0), np.zeros((0, 0)))
        is_known = information > _ROUNDING * self.rows
        self._root, self._unknown = axes[:, is_known] / np.sqrt(information[is_known]), axes[:, ~is_known]
        effects = self._root @ (self._root.T @ cross)
        within -= cross.T @ effects
        centres = moments.means - moments.mean_designs @ effects
        self._centre, self._effects = sizes @ centres / self.rows, effects.astype(np.float32)
        between = (centres - self._centre) * np.sqrt(sizes)[:, None]
        total = (within + between.T @ between) / self.rows
        # A feature that the covariates explain wholly has only rounding errors left.
        self.scale = np.sqrt(np.maximum(total.diagonal(), _ROUNDING * np.einsum("ij,ij->j", cross, effects)))
        self.scale[self.scale == 0] = 1
        scaling = np.outer(self.scale, self.scale)
        self.covariance, self.within = total / scaling, within / (scaling * (self.rows - len(sizes)))
        np.fill_diagonal(self.covariance, 1)

    def adjusted(self, values: Array, design: Array) -> Array:
        """The features, centred and without the covariates' effects."""
        return np.asarray(values - self._centre.astype(np.float32) - design.astype(np.float32) @ self._effects)

    def imbalance(self, differences: Array) -> tuple[Array, list[int]]:
        """`Embedding.imbalance` and `Embedding.confounded`, from how each condition's mean design differs."""
        is_confounded = np.linalg.norm(differences @ self._unknown, axis=1) > _ROUNDING**0.25
        return differences @ self._root, np.flatnonzero(is_confounded).tolist()


class _Moments(NamedTuple):
    """Sums of products about the mean of each piece of a condition, and each piece's means and size."""

    features: Array
    cross: Array
    design: Array
    means: Array
    mean_designs: Array
    sizes: Array


def _moments(reader: Reader) -> _Moments:
    width, means, sizes = len(reader.columns), [], []
    pieces = (np.hstack(piece) for rows in reader.sample(_CELLS_FOR_MOMENTS) for piece in reader.pieces(rows))
    waiting: list[Array] = []  # small pieces are multiplied together, which is much faster
    products: Array = np.zeros(())
    for piece in pieces:
        if sum(map(len, waiting)) >= _BATCH_ROWS:
            products, waiting = products + _products(waiting), []
        means.append(piece.mean(axis=0, dtype=float))
        sizes.append(len(piece))
        waiting.append(piece - means[-1])
    products = products + _products(waiting)
    of_features, of_design = np.split(np.array(means), [width], axis=1)
    blocks = products[:width, :width], products[width:, :width], products[width:, width:]
    return _Moments(*blocks, of_features, of_design, np.array(sizes))


def _products(pieces: list[Array]) -> Array:
    rows = np.vstack(pieces)
    return np.asarray(rows.T @ rows)


def _telling_columns(values: Array) -> Array:
    """The features that vary; of very many, those that share the most with others. `values` is overwritten."""
    varying = np.minimum((values > values.min(axis=0)).sum(axis=0), (values < values.max(axis=0)).sum(axis=0))
    is_usable = varying >= min(_RAREST, len(values) // 4)
    if is_usable.sum() <= MOST_FEATURES:
        return np.flatnonzero(is_usable)
    values -= values.mean(axis=0)
    values *= np.divide(1, np.sqrt(np.einsum("ij,ij->j", values, values)), where=is_usable, out=0 * values[0])
    # A randomised range finder (Halko, Martinsson and Tropp 2011).
    basis = np.random.default_rng(0).standard_normal((len(values), _PROGRAMS), dtype=np.float32)
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(values @ (values.T @ basis))[0]
    axes, strengths, _ = np.linalg.svd(values.T @ basis, full_matrices=False)
    shared = axes**2 @ (strengths**2 - strengths[-1] ** 2)  # the weakest direction stands for chance
    return np.sort(np.argsort(-shared)[:MOST_FEATURES])
