"""Names for the factors, and for the mechanisms that conditions share."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile

import numpy as np
from scipy.special import chdtri

from latentmap.discovery.changes import Shifts
from latentmap.discovery.placing import Placement
from latentmap.stats.matrices import Array

_LONGEST = 30
_TOLD_APART = chdtri(2, 0.001)  # of the chi-square for a mean and a spread


def factor_names(members: Sequence[Sequence[str]], unmoved: int = 0) -> list[str]:
    """Each factor is named after what its conditions' labels begin with, or else after the first of them.

    >>> factor_names([["red_low", "red_high"], ["JAK2", "STAT1"], ["5 µM (a)"], ["sg_1", "sg_2"], ["sg_3"]], unmoved=1)
    ['red', 'JAK2', '5_µM_a', 'sg_1', 'sg_3', 'Unmoved']
    """
    plain = [[re.sub(r"\W+", "_", label)[:_LONGEST].strip("_") or "Factor" for label in own] for own in members]
    wanted = []
    for own in plain:
        words = zip(*(label.split("_") for label in own), strict=False)
        stem = "_".join(alike[0] for alike in takewhile(lambda alike: len(set(alike)) == 1, words))
        is_shared = any(f"{label}_".startswith(f"{stem}_") for others in plain if others is not own for label in others)
        wanted.append(stem if stem and not is_shared else own[0])
    names: dict[str, str] = {}
    for stem in [*wanted, *["Unmoved"] * unmoved]:
        choices = (stem if number == 1 else f"{stem}_{number}" for number in range(1, len(names) + 2))
        name = next(choice for choice in choices if choice.casefold() not in names)
        names[name.casefold()] = name
    return list(names.values())


def shared_mechanisms(
    shifts: Shifts, placement: Placement, combinations: Mapping[int, tuple[int, ...]]
) -> dict[tuple[int, int], int]:
    """For each (condition, factor) whose mechanism several conditions have, the condition that it is named after.

    The map counts every mechanism as evidence of its own. So conditions that give a factor the same mean and spread,
    as far as the rows can tell, get one mechanism; and a combination has those of its parts.
    """
    clouds, directions = shifts.embedding.clouds, placement.directions(shifts)
    owners: dict[tuple[int, int], int] = {}
    kinds: list[list[list[tuple[int, Array]]]] = [[] for _ in directions]
    for number in sorted(range(len(clouds)), key=lambda number: number in placement.combined):
        hits = placement.hits[number]
        for factor, reading in zip(hits, np.linalg.pinv(directions[list(hits)]).T if hits else (), strict=True):
            parts = combinations[number] if number in placement.combined else ()
            if len(givers := [part for part in parts if factor in placement.hits[part]]) == 1:
                owners[number, factor] = owners[givers[0], factor]
                continue
            own = _summary(clouds[number].scores @ reading)
            kind = next((kind for kind in kinds[factor] if all(_are_alike(own, other) for _, other in kind)), None)
            if kind is None:
                kinds[factor].append(kind := [])
            kind.append((number, own))
            owners[number, factor] = kind[0][0]
    users = Counter((owner, factor) for (_, factor), owner in owners.items())
    return {(number, factor): owner for (number, factor), owner in owners.items() if users[owner, factor] > 1}


def _summary(values: Array) -> Array:
    """The mean and the mean deviation, and below them their sampling variances."""
    both = np.column_stack([values, np.abs(values - values.mean())])
    return np.array([both.mean(axis=0), both.var(axis=0) / len(values)])


def _are_alike(one: Array, other: Array) -> bool:
    return bool(((one[0] - other[0]) ** 2 / (one[1] + other[1] + 1e-300)).sum() < _TOLD_APART)
