"""Loadings as text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from latentmap.errors import listed
from latentmap.reporting.text import one_line, width, wrapped

if TYPE_CHECKING:
    from latentmap.learning.exporting.loadings import TopFeatures


def _top_features(found: TopFeatures) -> Iterator[str]:
    if not found.by_column:
        return
    yield wrapped(
        "The features that weigh most in each latent's estimate: its change for one standard deviation of each."
        if found.are_weights
        else "The features that one unit of each latent moves most, in their own standard deviations. "
        "A latent's sign is arbitrary."
    )
    named = {column: loadings for column, loadings in found.by_column.items() if column not in found.nuisance}
    room, lines = max(width(one_line(column)) for column in named), []
    for column, loadings in named.items():
        name = one_line(column)
        entries = ", ".join(f"{loading.feature} ({loading.relative:+.2f})" for loading in loadings)
        lines.append(wrapped(entries, f"  {name}{' ' * (room - width(name))}  "))
    yield "\n".join(lines)
    if found.nuisance:
        yield wrapped(f"Only in the file, since no latent of the study stands for them: {listed(found.nuisance, 3)}.")


WRITERS = {"TopFeatures": _top_features}
