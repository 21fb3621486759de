"""Counts on a scale where their noise is about even, and a row's total no longer matters."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from latentmap.errors import LatentmapError, counted, listed
from latentmap.stats.matrices import Array

_BORDERS = np.arange(-3, 2.1, 0.5)  # of bands of log(total / usual total); stored models rely on these
_THINNINGS = (0.5, 0.25, 0.1)  # copies with these shares of the counts stand for shallower rows
_ROWS_A_BAND = 30
_RARE_SHARE, _RARE_ROWS = 0.01, 10  # of the rows, in which a feature is detected
_NEARLY_EMPTY = 0.02  # of the usual total
_UNEVEN = 1.5  # times the total; from here on, the checks can see the difference in noise


class DepthWarning(NamedTuple):
    """A sentence, what to do about it, and the datasets concerned."""

    message: str
    fix: str
    datasets: tuple[str, ...]


def totals(counts: Any) -> Array:
    """Each row's sum, its library size."""
    return np.asarray(counts.sum(axis=1, dtype=float)).ravel()


def usual_total(counts: Any) -> float:
    """The median of the `totals`, to which rows are scaled."""
    return max(float(np.median(totals(counts))), 1.0)


def log_scaled(counts: Any, total: float, dtype: type = float) -> Array:
    """log(1 + count) of a dense or sparse piece, as if each row summed to `total`. The result is dense.

    >>> np.expm1(log_scaled(np.array([[1, 3], [10, 30], [0, 0]]), 8)).round(6)
    array([[2., 6.],
           [2., 6.],
           [0., 0.]])
    """
    factors = total / np.maximum(totals(counts), 1)
    if not sparse.issparse(counts):
        return np.asarray(np.log1p(counts * factors[:, None]), dtype)
    rows = sparse.csr_array(counts)
    logs = np.log1p(rows.data * np.repeat(factors, np.diff(rows.indptr))).astype(dtype, copy=False)
    return np.asarray(sparse.csr_array((logs, rows.indices, rows.indptr), shape=rows.shape).toarray())


def depth_slopes(counts: Any, total: float) -> Array:
    """(bands of depth, features): how the mean of `log_scaled` rises with the logarithm of a row's total.

    Scaling does not remove the depth, since the logarithm of a noisier count is lower on average. The slope is what a
    row would lose with one of its counts, so it holds nothing of how deep and shallow rows differ by nature.
    """
    rows, random = sparse.csr_array(counts), np.random.default_rng(0)
    if rows.shape[1] < 2:
        cause = "counts are taken as shares of a row's total, and a single feature always has all of it"
        raise LatentmapError(cause, "give more features, or take the logarithm yourself and do not declare counts")
    bands = len(_BORDERS) - 1
    sums, sizes, whole = np.zeros((bands, rows.shape[1])), np.zeros(bands), rows.data.astype(np.int64)
    for kept in (whole, *(random.binomial(whole, share) for share in _THINNINGS)):
        depths = totals(sparse.csr_array((kept, rows.indices, rows.indptr), rows.shape)).clip(1)
        one = np.repeat(total / depths, np.diff(rows.indptr))  # what a count is after scaling
        slopes = kept * (np.log1p(kept * one) - np.log1p((kept - 1).clip(0) * one) - one / (1 + kept * one))
        members = np.digitize(np.log(depths / total), _BORDERS[1:-1]) == np.arange(bands)[:, None]
        sums += members @ sparse.csr_array((slopes, rows.indices, rows.indptr), rows.shape)
        sizes += members.sum(axis=1)
    known = np.flatnonzero(sizes >= min(_ROWS_A_BAND, sizes.max()))
    nearest = known[np.abs(np.arange(bands)[:, None] - known).argmin(axis=1)]
    # A rare feature must stay flat at 0. Otherwise its spread would be the correction's, and one count would dwarf it.
    detected = np.bincount(rows.indices[whole > 0], minlength=rows.shape[1])
    is_common = detected > max(_RARE_SHARE * rows.shape[0], _RARE_ROWS)
    return np.asarray(is_common * sums[nearest] / sizes[nearest, None])


def at_usual_depth(counts: Any, total: float, slopes: Array, dtype: type = float) -> Array:
    """`log_scaled`, less what each row's depth adds to it on average. `slopes` are from `depth_slopes`."""
    depths, lows, highs = np.log(totals(counts).clip(1) / total), _BORDERS[:-1], _BORDERS[1:]
    logs = log_scaled(counts, total, dtype)
    logs -= (depths[:, None].clip(lows, highs) - np.clip(0, lows, highs)).astype(dtype) @ slopes.astype(dtype)
    return logs


def depth_warnings(depths: Mapping[str, Array]) -> Iterator[DepthWarning]:
    """What no scaling mends. `depths` are the `totals` of each dataset."""
    ranges = {name: _range_of_the_median(own) for name, own in depths.items()}
    deepest, shallowest = max(ranges, key=lambda name: ranges[name][0]), min(ranges, key=lambda name: ranges[name][1])
    least = _NEARLY_EMPTY * np.median(np.concatenate(list(depths.values())))
    if empty := {name: count for name, own in depths.items() if (count := int((own <= least).sum()))}:
        message = f"There are hardly any counts in {counted(sum(empty.values()), 'row')}, in {listed(empty)}."
        yield DepthWarning(message, "remove such rows, since their latents mean nothing", tuple(empty))
    if ranges[deepest][0] > _UNEVEN * ranges[shallowest][1]:
        few, many = np.median(depths[shallowest]), np.median(depths[deepest])
        message = (
            f"A typical row has {few:,.0f} counts in {shallowest}, but {many:,.0f} in "
            f"{deepest}. The greater noise of shallow rows can pass for an effect, or contradict a sound study."
        )
        fix = "thin the deeper rows to a like total, as scanpy.pp.downsample_counts does"
        yield DepthWarning(message, fix, (shallowest, deepest))


def _range_of_the_median(values: Array) -> Array:
    """Two standard errors each way, so that a small dataset does not stand out by chance."""
    return np.asarray(np.quantile(values, 0.5 + min(len(values) ** -0.5, 0.5) * np.array([-1, 1])))
