"""The unknowns that a homogeneous system modulo the prime forces to zero."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from latentmap.identification.bits import mask_of, members
from latentmap.identification.ranks import PRIME, Generic, Key, Row, connected, reduced

_DENSE_FROM = 14  # rows; below it, plain Python beats handing the system to FLINT
_SOLUTIONS = random.Random(1)  # draws random solutions, apart from the numbers that make the systems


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
            solution.update(solve_densely(group)[0].items())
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


def restricted(rows: Iterable[Row[int]], unknowns: int) -> list[Row[int]]:
    """Copies of the rows with only the keys in the mask `unknowns`."""
    return [{key: value for key, value in row.items() if unknowns >> key & 1} for row in rows]


def forced_one_by_one(
    scopes: Sequence[int], solve: Callable[[int, int], int], unknowns: int
) -> Iterator[tuple[int, int]]:
    """Solves each system alone, and again once others have forced some of the unknowns in its scope.

    `solve` takes the number of a system and its unknowns, and gives those that it forces. That number and those
    unknowns are yielded. All sets are masks. All systems together may force more.
    """
    holders: defaultdict[int, list[int]] = defaultdict(list)
    for number, scope in enumerate(scopes):
        for key in members(scope):
            holders[key].append(number)
    waiting = dict.fromkeys(range(len(scopes)))
    while waiting:
        batch, waiting = waiting, {}
        for number in batch:
            if (left := scopes[number] & unknowns) and (zeros := solve(number, left)):
                unknowns &= ~zeros
                waiting |= dict.fromkeys(other for key in members(zeros) for other in holders[key] if other != number)
                yield number, zeros


def free_directions(systems: Sequence[list[Row[int]]], unknowns: int) -> tuple[int, bool]:
    """The mask of those `unknowns` that are not forced, and whether the solutions have two dimensions or more."""

    def unforced(among: int) -> int:
        return among & ~mask_of(forced([row for rows in systems for row in restricted(rows, among)]))

    def solve(number: int, among: int) -> int:
        return mask_of(forced(restricted(small[number], among)))

    if unknowns.bit_count() >= _DENSE_FROM:
        small = [rows for rows in systems if len(rows) < _DENSE_FROM]
        for _, zeros in forced_one_by_one([mask_of(set().union(*rows)) for rows in small], solve, unknowns):
            unknowns &= ~zeros
    free = unforced(unknowns) if unknowns else 0
    without_one = free & (free - 1)
    return free, bool(without_one and unforced(without_one))
