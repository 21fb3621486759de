"""The few things, out of many, that a conclusion needs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def minimal_subset(items: Sequence[Item], suffices: Callable[[list[Item]], bool]) -> list[Item]:
    """A sufficient subset from which nothing can be dropped; earlier items are preferred.

    All items together must suffice. This is QuickXplain (Junker 2004): k of n take about k·log(n/k) tests.

    >>> minimal_subset(range(100), lambda chosen: {7, 42} <= set(chosen))
    [7, 42]
    """

    def needed(given: list[Item], undecided: list[Item], given_grew: bool) -> list[Item]:
        if not undecided or (given_grew and suffices(given)):
            return []
        if len(undecided) == 1:
            return undecided
        early, late = undecided[: len(undecided) // 2], undecided[len(undecided) // 2 :]
        from_late = needed(given + early, late, True)
        return needed(given + from_late, early, bool(from_late)) + from_late

    return needed([], list(items), True)
