"""Names for the factors."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile

_LONGEST = 30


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
