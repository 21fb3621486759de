"""Plain text that is safe to show, and small aligned tables."""

from __future__ import annotations

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

from latentmap.errors import listed

# Controls, direction overrides and lone surrogates would act on a terminal, or break XML.
_UNSEEN = re.compile("[\0-\t\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    r"""
    >>> print(visible("\x1b[31mred"))
    \x1b[31mred
    """
    return _UNSEEN.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return visible(text).replace("\n", "\\n")


def wrapped(text: str, first: str = "") -> str:
    """A paragraph that hangs under its marker `first`."""
    wrapper = textwrap.TextWrapper(100, first, " " * len(first), break_long_words=False, break_on_hyphens=False)
    return wrapper.fill(one_line(text))


def table(rows: Sequence[Sequence[str]], indent: str = "  ") -> str:
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(cell + " " * (room - width(cell)) for cell, room in zip(row, widths, strict=True)) for row in cells
    )
    return "\n".join(indent + line.rstrip() for line in lines)


def width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def section(title: str, items: Iterable[str], marker: str = "  ") -> str:
    lines = [wrapped(item, marker) for item in items]
    return "\n".join([title, *lines]) if lines else ""


def goal_lines(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """The pairs, gathered by latent."""
    grouped: dict[str, list[str]] = {}
    for latent, other in pairs:
        grouped.setdefault(latent, []).append(other)
    return [f"{latent} from {listed(others)}" for latent, others in grouped.items()]
