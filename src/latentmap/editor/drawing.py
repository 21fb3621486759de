"""Where the page draws each latent. One unit is about the width of a short name, and y points down."""

from __future__ import annotations

import math
from collections import defaultdict
from functools import lru_cache
from itertools import combinations
from statistics import median

from latentmap.editor.text import positions
from latentmap.editor.text.positions import Point
from latentmap.graph import Graph
from latentmap.reporting.layout import layered

_ROW = 0.58
_ARROW = 0.95  # between the names of two columns
_LETTER = 0.08
_SHOWN_LETTERS = 20  # the page shortens longer names
_USUAL = 1.3  # between the latents of a row
_ROOM = (0.6, 0.7)  # beside a name, and from one to the next below, in a graph that is fitted to the page
_OUT_OF_SIGHT = 20  # no view shows two latents this far apart, so such positions are pixels or points


def points(graph: Graph, text: str) -> dict[str, Point]:
    """For each latent of `graph`, its position in `text`. Where the text has none, causes stand left of effects."""
    stated = stated_points(graph, text)
    if not stated:
        return dict(_automatic(graph))
    left, bottom = min(x for x, _ in stated.values()), max(y for _, y in stated.values())
    unplaced = [node for node in graph.nodes if node not in stated]
    across = max(3, math.isqrt(len(unplaced)))
    below = {node: (left + _USUAL * (n % across), bottom + _ROW * (1 + n // across)) for n, node in enumerate(unplaced)}
    return stated | below


def stated_points(graph: Graph, text: str) -> dict[str, Point]:
    """The positions that `text` has for latents of `graph`, in our unit.

    Our own are never rescaled, so that moving one latent cannot move the others.
    """
    stated = {node: point for node, point in positions.stated(text).items() if node in graph.index}
    canvas = positions.foreign_canvas(text) if stated else None
    if canvas or all(math.dist(a, b) > _OUT_OF_SIGHT for a, b in combinations(stated.values(), 2)):
        return _fitted(stated, canvas or (1, 1))
    return stated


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


def _fitted(stated: dict[str, Point], canvas: Point) -> dict[str, Point]:
    """The drawing on a square, at the least scale at which its names have room. A few that touch may go on touching."""
    square = {node: (x / canvas[0], y / canvas[1]) for node, (x, y) in stated.items()}
    needs: dict[str, float] = defaultdict(float)
    for (a, (ax, ay)), (b, (bx, by)) in combinations(square.items(), 2):
        width = _LETTER * (min(len(a), _SHOWN_LETTERS) + min(len(b), _SHOWN_LETTERS)) / 2 + _ROOM[0]
        if apart := max(abs(ax - bx) / width, abs(ay - by) / _ROOM[1]):
            needs[a], needs[b] = max(needs[a], 1 / apart), max(needs[b], 1 / apart)
    if not needs:
        return stated
    scale = min(max(needs.values()), 2 * median(needs.values()))
    return {node: (round(x * scale, 2), round(y * scale, 2)) for node, (x, y) in square.items()}
