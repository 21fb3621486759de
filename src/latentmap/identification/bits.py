"""Sets of coordinates as the bits of an integer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import compress, count
from operator import or_

_MANY = 12  # members; from here on, one pass over all bits in C beats finding each one in Python
_AS_FLAGS = bytes.maketrans(b"01", b"\0\1")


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
    if mask.bit_count() > _MANY:
        return list(compress(count(), _flags(mask)))
    found = []
    while mask:
        lowest = mask & -mask
        found.append(lowest.bit_length() - 1)
        mask ^= lowest
    return found


def union(masks: Sequence[int], chosen: int) -> int:
    """The union of the masks whose positions are in `chosen`."""
    if chosen.bit_count() > _MANY:
        return reduce(or_, compress(masks, _flags(chosen)))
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


def _flags(mask: int) -> bytes:
    """One byte for each bit, the lowest first."""
    return f"{mask:b}".encode().translate(_AS_FLAGS)[::-1]
