"""Where the page draws each latent. One unit is about the width of a short name, and y points down."""

from __future__ import annotations

import math
from collections import defaultdict
from functools import lru_cache
from statistics import median

from latentmap.editor.text import positions
from latentmap.editor.text.positions import Point
from latentmap.graph import Graph
from latentmap.reporting.layout import layered

_ROW = 0.58
_ARROW = 0.95  # between the names of two columns
_LETTER = 0.08
_SHOWN_LETTERS = 20  # the page shortens longer names
# Other programs have other units. Their positions are rescaled if neighbours would stand outside these distances.
_CLOSEST, _USUAL, _FARTHEST = 0.3, 1.3, 8.0


def points(graph: Graph, text: str) -> dict[str, Point]:
    """For each latent of `graph`, its position in `text`. Where the text has none, causes stand left of effects."""
    stated = _rescaled({node: point for node, point in positions.stated(text).items() if node in graph.index})
    if not stated:
        return dict(_automatic(graph))
    left, bottom = min(x for x, _ in stated.values()), max(y for _, y in stated.values())
    unplaced = [node for node in graph.nodes if node not in stated]
    across = max(3, math.isqrt(len(unplaced)))
    below = {node: (left + _USUAL * (n % across), bottom + _ROW * (1 + n // across)) for n, node in enumerate(unplaced)}
    return stated | below


@lru_cache(maxsize=8)
def _automatic(graph: Graph) -> dict[str, Point]:
    cells, _ = layered(graph)
    letters: dict[int, int] = defaultdict(int)
    for node in graph.nodes:
        letters[cells[node][0]] = max(letters[cells[node][0]], min(len(node), _SHOWN_LETTERS))
    centres, left = {}, 0.0
    for column in sorted(letters):
        centres[column] = left + _LETTER * letters[column] / 2
        left += _LETTER * letters[column] + _ARROW
    return {node: (round(centres[cells[node][0]], 2), round(_ROW * cells[node][1], 2)) for node in graph.nodes}


def _rescaled(stated: dict[str, Point]) -> dict[str, Point]:
    places = set(stated.values())
    if len(places) < 3:  # too few to tell the unit from
        return stated
    spacing = median(min(math.dist(place, other) for other in places if other != place) for place in places)
    scale = 1 if _CLOSEST <= spacing <= _FARTHEST else _USUAL / spacing
    return {node: (x * scale, y * scale) for node, (x, y) in stated.items()}
