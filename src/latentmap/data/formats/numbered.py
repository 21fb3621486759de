"""Whether a first row of numbers names the columns, as wavelengths, gene ids and pandas' 0, 1, 2 do."""

from __future__ import annotations

import numpy as np

from latentmap.data import numbers
from latentmap.stats.matrices import Array

_FEWEST_TO_SHOW_A_RANGE = 5  # rows
_OTHER_MAGNITUDE = 3  # times; a sample that was sequenced deeper is seldom that far from all the others


def are_names(cells: list[list[str]], has_blank_corner: bool) -> bool | None:
    """True where the first row is clearly unlike the rest, False where it is like them, and None in between.

    Args:
        cells: The first rows, in the columns that hold numbers.
        has_blank_corner: Whether the table's first cell is empty, as it is above an index.

    >>> are_names([["400", "410"], ["0.2", "0.1"], ["0.3", "0.5"]], False)
    True
    """
    flat = [cell for row in cells for cell in row]
    readings = (numbers.parse(flat, mark).reshape(len(cells), -1) for mark in ".,")
    values = max(readings, key=lambda reading: np.isfinite(reading).sum())
    is_number = np.isfinite(values[0])
    first, rest = values[0, is_number], values[1:, is_number]
    rest, width = rest[np.isfinite(rest).all(axis=1)], len(first)
    if len(set(first)) < max(width, 2) or len(rest) < 2:
        return False

    is_whole = all(cell.isdecimal() for cell in np.array(cells[0])[is_number])
    is_sorted = bool(_are_sorted(first))
    is_sorted_alone = is_sorted and _are_sorted(rest).mean() < 0.1
    is_evenly_spaced = width > 3 and np.allclose(np.diff(first, 2), 0)
    counts_columns = is_whole and sorted(first) == list(range(width))
    is_above_fractions = is_whole and (rest != rest.round()).any(axis=1).all()
    has_word = any(cell.casefold() not in numbers.NO_NUMBER for cell in np.array(cells[0])[~is_number])
    outside, far_outside = _outside(first, rest) if is_whole or (is_sorted and width > 2) else (0, 0)
    is_clearly_unlike = (
        far_outside > width / 2
        or (outside > width / 2 and (is_evenly_spaced or is_sorted_alone))
        or (is_sorted and is_evenly_spaced and not np.allclose(np.diff(rest, 2), 0))
        or (is_sorted_alone and width >= 8)  # by chance, 1 row in 20,000 is
        or (is_above_fractions and (counts_columns or is_sorted or width > 3))
        or (counts_columns and (width > 5 or has_word or has_blank_corner))
    )
    is_somewhat_unlike = (
        outside > width / 2
        or far_outside >= max(2, width / 4)
        or (is_above_fractions and width > 2)
        or (counts_columns and width > 2 and not (rest == first).all(axis=1).any())
    )
    return True if is_clearly_unlike else None if is_somewhat_unlike else False


def _are_sorted(rows: Array) -> Array:
    steps = np.diff(rows)
    return np.asarray((steps > 0).all(axis=-1) | (steps < 0).all(axis=-1))


def _outside(first: Array, rest: Array) -> tuple[int, int]:
    """The number of columns where the first row is a whole range away, and of those where it differs in magnitude."""
    if len(rest) < _FEWEST_TO_SHOW_A_RANGE:
        return 0, 0
    low, high = rest.min(axis=0), rest.max(axis=0)
    is_outside = np.maximum(low - first, first - high) > np.maximum(high - low, 1)
    is_far = (first > _OTHER_MAGNITUDE * high) | (first < low / _OTHER_MAGNITUDE)
    return int(is_outside.sum()), int((is_outside & is_far).sum())
