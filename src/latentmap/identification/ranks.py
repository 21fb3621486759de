"""Exact linear algebra modulo a large prime, on sparse rows.

A random number modulo the prime stands for a generic real: it is a root of a given polynomial of
degree n with probability at most n / 2^61.
"""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import compress, count
from typing import TypeVar

PRIME = 2**61 - 1

Key = TypeVar("Key", bound=Hashable)
Row = dict[Key, int]


class Generic(dict[Hashable, int]):
    """A random non-zero number for each key, from a fixed seed or from the stream `source`."""

    def __init__(self, source: random.Random | None = None) -> None:
        self._random = source or random.Random(0)

    def __missing__(self, key: Hashable) -> int:
        self[key] = value = self._random.getrandbits(60) + 1
        return value


def subtract(row: Row[Key], multiple: int, other: Mapping[Key, int]) -> None:
    """row -= multiple · other, in place."""
    for key, value in other.items():
        if result := (row.get(key, 0) - multiple * value) % PRIME:
            row[key] = result
        else:
            row.pop(key, None)


def weighted_sum(weights: Mapping[int, int], rows: Mapping[int, Row[Key]]) -> Row[Key]:
    """Σ weights[i] · rows[i]"""
    total: Row[Key] = {}
    for number, weight in weights.items():
        subtract(total, -weight, rows[number])
    return total


def reduced(rows: Iterable[Mapping[Key, int]]) -> dict[Key, Row[Key]]:
    """A basis of the rows' span, by pivot. A pivot is 1 in its own row and absent from the others.

    >>> sorted(map(len, reduced([{"x": 1, "y": 2}, {"x": 2, "y": 4}, {"z": 5}]).values()))
    [1, 2]
    """
    basis: dict[Key, Row[Key]] = {}
    holders: defaultdict[Key, set[Key]] = defaultdict(set)  # the pivots whose rows have held a key
    for given in rows:
        row = dict(given)
        for key in [key for key in row if key in basis]:
            subtract(row, row[key], basis[key])
        if not row:
            continue
        pivot = min(reversed(row), key=lambda key: len(holders[key]))  # the rarest key causes least fill
        if row[pivot] != 1:
            inverse = pow(row[pivot], -1, PRIME)
            row = {key: value * inverse % PRIME for key, value in row.items()}
        changed = [other for other in holders.pop(pivot) if pivot in basis[other]]
        for other in changed:
            subtract(basis[other], basis[other][pivot], row)
        for key in row:
            holders[key].update(changed, (pivot,))
        basis[pivot] = row
    return basis


def cancelling(rows: Iterable[Mapping[Key, int]], keys: Iterable[Key]) -> list[Row[Key]]:
    """Rows that span the combinations of `rows` in which all `keys` are zero."""
    left, wanted = [dict(row) for row in rows], dict.fromkeys(keys)
    counts = Counter(key for row in left for key in row if key in wanted)
    # A row with such a key of its own can take no part. Dropping these first, and then the rarest, avoids fill.
    own = {key for key, times in counts.items() if times == 1}
    left = [row for row in left if own.isdisjoint(row)]
    for key in sorted((key for key in wanted if counts[key] > 1), key=counts.__getitem__):
        holding = [row for row in left if key in row]
        if holding:
            pivot = min(holding, key=len)
            inverse = pow(pivot[key], -1, PRIME) if len(holding) > 1 else 0
            for row in holding:
                if row is not pivot:
                    subtract(row, row[key] * inverse, pivot)
            left = [row for row in left if row and row is not pivot]
    return left


def connected(rows: list[Row[Key]], ignoring: Iterable[Key] = ()) -> Iterator[list[Row[Key]]]:
    """The rows in groups that have no key in common, apart from those in `ignoring`."""
    holders: defaultdict[Key, list[int]] = defaultdict(list)
    for number, row in enumerate(rows):
        for key in row:
            holders[key].append(number)
    for key in ignoring:
        holders.pop(key, None)
    seen: set[int] = set()
    for start in range(len(rows)):
        if start in seen:
            continue
        group = [start]
        seen.add(start)
        for number in group:
            for key in rows[number]:
                group += (fresh := [other for other in holders.pop(key, ()) if other not in seen])
                seen.update(fresh)
        yield [rows[number] for number in group]


def solved(matrix: list[list[int]], right: list[Row[Key]]) -> list[Row[Key]]:
    """The rows X with matrix · X = right, for an invertible matrix.

    >>> solved([[1, 1], [0, 1]], [{"x": 3}, {"x": 1}])
    [{'x': 2}, {'x': 1}]
    """
    if len(matrix) == 1:
        inverse = pow(matrix[0][0], -1, PRIME)
        return [{key: value * inverse % PRIME for key, value in right[0].items()}]
    from flint import nmod_mat

    keys = list(dict.fromkeys(key for row in right for key in row))
    columns = nmod_mat([[row.get(key, 0) for key in keys] for row in right], PRIME)
    square = nmod_mat(len(matrix), len(matrix), PRIME)
    for i, entries in enumerate(matrix):
        for j in compress(count(), entries):  # most are zero, and handing one over is dear
            square[i, j] = entries[j]
    solution = square.solve(columns).tolist()
    return [{key: value for key, value in zip(keys, map(int, row), strict=True) if value} for row in solution]
