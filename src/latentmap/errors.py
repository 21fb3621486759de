"""The one error that users are meant to see, and the one warning."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

INSTALL_LEARN = 'in the latentmap checkout, run: pip install ".[learn]"'


@dataclass(frozen=True)
class Place:
    """Where in the input something stands."""

    source: str | None = None
    line: int | None = None
    detail: str | None = None

    def __str__(self) -> str:
        parts = [self.source, f"line {self.line}" if self.line else None, self.detail]
        return ", ".join(part for part in parts if part)


class LatentmapError(ValueError):
    """Bad input. The message gives the place, the cause and the fix.

    Args:
        cause: What is wrong.
        fix: What to do about it.
        place: The file, line or column, where there is one.
        flag_fix: What to do in a command that takes a file and no study, if `fix` names a key of the study.
    """

    def __init__(
        self, cause: str, fix: str | None = None, place: Place | None = None, *, flag_fix: str | None = None
    ) -> None:
        super().__init__(cause, fix, place)
        self.cause, self.fix, self.place, self.flag_fix = cause, fix, place, flag_fix

    def __str__(self) -> str:
        place = f"{self.place}: " if self.place and str(self.place) else ""
        return f"{place}{self.cause}" + (f"\nFix: {self.fix}" if self.fix else "")


class UnusableCellError(LatentmapError):
    """A value is missing, infinite or no number. Its row could be dropped."""


class LatentmapWarning(UserWarning):
    """Something that does not stop the work, but bears on its result."""


@contextmanager
def without_a_study() -> Iterator[None]:
    """Errors advise flags in place of the study's keys."""
    try:
        yield
    except LatentmapError as error:
        error.fix = error.flag_fix or error.fix
        raise


@contextmanager
def needing_learn() -> Iterator[None]:
    """Turns a missing optional package into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise LatentmapError(f"this needs {error.name}, which comes with the `learn` extra", INSTALL_LEARN) from None


def listed(names: Iterable[str], most: int = 8) -> str:
    """Names for a sentence.

    >>> listed("abc")
    'a, b and c'
    >>> listed("abcde", most=2)
    'a, b and 3 more'
    """
    items = list(names)
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def unknown(kind: str, name: str, known: Iterable[str], place: Place | None = None) -> LatentmapError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    by_folded = {choice.casefold(): choice for choice in known}
    nearest = difflib.get_close_matches(name[:200].casefold(), list(by_folded), n=1, cutoff=0.5)
    if nearest:
        fix = f"did you mean {by_folded[nearest[0]]!r}?"
    elif by_folded:
        fix = f"use one of {listed(map(repr, by_folded.values()), most=12)}"
    else:
        fix = f"declare the {kind} first"
    return LatentmapError(f"unknown {kind} {name[:200]!r}", fix, place)
