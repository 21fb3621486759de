"""Each kind of result as text. A writer yields a result's paragraphs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from latentmap.reporting.terminal import checks, drafts, effects, evaluations, maps, plans, uses
from latentmap.reporting.text import visible

# By the name of the class, since importing every class would make `identify` wait for numpy.
_WRITERS: dict[str, Callable[[Any], Iterator[str]]] = {
    name: writer
    for family in (checks, drafts, effects, evaluations, maps, plans, uses)
    for name, writer in family.WRITERS.items()
}


def to_text(result: object) -> str:
    return visible("\n\n".join(filter(None, _WRITERS[type(result).__name__](result))))
