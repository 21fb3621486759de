"""Sets of coordinates as the bits of an integer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def mask_of(coordinates: Iterable[int]) -> int:
    mask = 0
    for coordinate in coordinates:
        mask |= 1 << coordinate
    return mask


def members(mask: int) -> list[int]:
    """
    >>> members(mask_of([5, 0, 2]))
    [0, 2, 5]
    """
    found = []
    while mask:
        lowest = mask & -mask
        found.append(lowest.bit_length() - 1)
        mask ^= lowest
    return found


def union(masks: Sequence[int], chosen: int) -> int:
    """The union of the masks whose positions are in `chosen`."""
    result = 0
    while chosen:
        lowest = chosen & -chosen
        result |= masks[lowest.bit_length() - 1]
        chosen ^= lowest
    return result


def closure(start: int, neighbours: Sequence[int], within: int = -1) -> int:
    """All that `start` reaches by steps to neighbours that stay `within`."""
    found = frontier = start
    while frontier:
        frontier = union(neighbours, frontier) & within & ~found
        found |= frontier
    return found
