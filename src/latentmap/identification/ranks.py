"""Exact linear algebra modulo a large prime, on sparse rows.

A random number modulo the prime stands for a generic real: it is a root of a given polynomial of
degree n with probability at most n / 2^61.
"""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from latentmap.identification.bits import mask_of

PRIME = 2**61 - 1
_DENSE_FROM = 14  # rows; below it, plain Python beats handing the system to FLINT
_SOLUTIONS = random.Random(1)  # draws random solutions, apart from the numbers that make the systems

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
    own = {key for key, count in counts.items() if count == 1}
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


def connected(rows: list[Row[Key]]) -> Iterator[list[Row[Key]]]:
    """The rows in groups that have no key in common."""
    holders: defaultdict[Key, list[int]] = defaultdict(list)
    for number, row in enumerate(rows):
        for key in row:
            holders[key].append(number)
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


def forced(rows: list[Row[Key]]) -> set[Key]:
    """The unknowns that are zero in every solution of the homogeneous system. Uses up the rows.

    >>> sorted(forced([{"x": 1, "y": 1}, {"x": 1, "y": 2}, {"x": 1, "u": 1, "v": 1}]))
    ['x', 'y']
    """
    holders: defaultdict[Key, list[Row[Key]]] = defaultdict(list)
    for row in rows:
        for key in row:
            holders[key].append(row)
    zeros: set[Key] = set()
    single = [row for row in rows if len(row) == 1]
    for row in single:
        for key in list(row):
            zeros.add(key)
            for other in holders.pop(key):
                del other[key]
                if len(other) == 1:
                    single.append(other)
    if not holders:
        return zeros
    # An unknown is forced just when it is zero in a random solution.
    last, solution = _solvable_last(rows, holders), Generic(_SOLUTIONS)
    for group in connected([row for row in rows if row]):
        if len(group) >= _DENSE_FROM:
            solution.update(solve_densely(group)[0])
        else:
            for pivot, row in reduced(group).items():
                solution[pivot] = -sum(x * solution[key] for key, x in row.items() if key != pivot) % PRIME
    for own, row in reversed(last):
        rest = sum(x * solution[key] for key, x in row.items() if key != own) % PRIME
        solution[own] = rest and -rest * pow(row[own], -1, PRIME) % PRIME
    return zeros.union(key for key in holders if solution.get(key) == 0)


def _solvable_last(rows: list[Row[Key]], holders: Mapping[Key, list[Row[Key]]]) -> list[tuple[Key, Row[Key]]]:
    """Takes out, one after another, each row with an unknown that no other has. That unknown can satisfy it."""
    counts = {key: len(held) for key, held in holders.items()}
    alone, taken = [key for key, count in counts.items() if count == 1], []
    for own in alone:
        if counts[own] == 1:
            row = next(filter(None, holders[own]))
            taken.append((own, dict(row)))
            for key in row:
                counts[key] -= 1
                if counts[key] == 1:
                    alone.append(key)
            row.clear()
    return taken


def solve_densely(rows: list[Row[Key]]) -> tuple[dict[Key, int], int]:
    """A random solution of the homogeneous system, and its rank."""
    from flint import nmod_mat

    keys = list(dict.fromkeys(key for row in rows for key in row))
    column = {key: number for number, key in enumerate(keys)}
    matrix = nmod_mat(len(rows), len(keys), PRIME)
    for number, row in enumerate(rows):
        for key, value in row.items():
            matrix[number, column[key]] = value
    basis, nullity = matrix.nullspace()
    weights = Generic(_SOLUTIONS)
    solution = basis * nmod_mat(len(keys), 1, [weights[key] for key in keys], PRIME)
    return dict(zip(keys, map(int, solution.entries()), strict=True)), len(keys) - nullity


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
    solution = nmod_mat(matrix, PRIME).solve(columns).tolist()
    return [{key: value for key, value in zip(keys, map(int, row), strict=True) if value} for row in solution]


def restricted(rows: Iterable[Row[int]], unknowns: int) -> list[Row[int]]:
    """Copies of the rows with only the keys in the mask `unknowns`."""
    return [{key: value for key, value in row.items() if unknowns >> key & 1} for row in rows]


def forced_one_by_one(systems: Sequence[list[Row[int]]], unknowns: int) -> Iterator[tuple[int, set[int]]]:
    """Solves each small system alone, and again once others have forced some of its unknowns.

    Yields the number of a system, and the unknowns that it forces. All systems together may force more.
    """
    holders: defaultdict[int, list[int]] = defaultdict(list)
    for number, rows in enumerate(systems):
        if len(rows) < _DENSE_FROM:
            for key in set().union(*rows):
                holders[key].append(number)
    waiting = dict.fromkeys(number for numbers in holders.values() for number in numbers)
    while waiting:
        batch, waiting = waiting, {}
        for number in batch:
            if zeros := forced(restricted(systems[number], unknowns)):
                unknowns &= ~mask_of(zeros)
                waiting |= dict.fromkeys(other for key in zeros for other in holders[key] if other != number)
                yield number, zeros


def free_directions(systems: Sequence[list[Row[int]]], unknowns: int) -> tuple[int, bool]:
    """The mask of those `unknowns` that are not forced, and whether the solutions have two dimensions or more."""

    def unforced(among: int) -> int:
        return among & ~mask_of(forced([row for rows in systems for row in restricted(rows, among)]))

    if unknowns.bit_count() >= _DENSE_FROM:
        unknowns &= ~mask_of(key for _, zeros in forced_one_by_one(systems, unknowns) for key in zeros)
    free = unforced(unknowns) if unknowns else 0
    without_one = free & (free - 1)
    return free, bool(without_one and unforced(without_one))
