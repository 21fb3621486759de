"""Places a graph's nodes in columns, causes to the left (Sugiyama, Tagawa and Toda 1981)."""

from __future__ import annotations

from itertools import pairwise
from statistics import fmean

from latentmap.graph import Graph

Point = str | tuple[str, str, int]
"""A node, or the place where an edge passes a column, so that it never runs through a node."""

_TALLEST = 12


def layered(graph: Graph) -> tuple[dict[Point, tuple[int, float]], list[list[Point]]]:
    """Each point's column and height, in units of a node, and each directed edge's points."""
    column: dict[Point, int] = {}
    for node in graph.topological_order:
        column[node] = max((column[parent] + 1 for parent in graph.parents[node]), default=0)
    for node in reversed(graph.topological_order):  # a source moves up to its first child
        if graph.children[node] and not graph.parents[node]:
            column[node] = min(column[child] for child in graph.children[node]) - 1
    alone = [node for node in graph.nodes if not graph.parents[node] and not graph.children[node]]
    column.update({node: number // _TALLEST for number, node in enumerate(alone)})
    routes: list[list[Point]] = []
    neighbours: dict[Point, list[Point]] = {node: [*graph.spouses[node]] for node in graph.nodes}
    for a, b in graph.directed:
        passing: dict[Point, int] = {(a, b, place): place for place in range(column[a] + 1, column[b])}
        column |= passing
        routes.append([a, *passing, b])
        for one, other in pairwise(routes[-1]):
            neighbours.setdefault(one, []).append(other)
            neighbours.setdefault(other, []).append(one)
    columns: list[list[Point]] = [[] for _ in range(max(column.values(), default=0) + 1)]
    for point, place in column.items():
        columns[place].append(point)
    height = {point: float(rank) for points in columns for rank, point in enumerate(points)}
    for sweep in range(24):
        for points in columns if sweep % 2 else columns[::-1]:
            _settle(points, {p: fmean(height[n] for n in neighbours[p] or [p]) for p in points}, height)
    return {point: (column[point], height[point]) for point in column}, routes


def _settle(points: list[Point], wanted: dict[Point, float], height: dict[Point, float]) -> None:
    """Sort a column by where its neighbours pull, and move as little as keeps its points apart."""
    points.sort(key=wanted.__getitem__)
    room = [1.0 if isinstance(point, str) else 0.25 for point in points]
    offsets = [sum(room[:number]) + own / 2 for number, own in enumerate(room)]
    blocks: list[list[float]] = []
    for point, offset in zip(points, offsets, strict=True):  # pool adjacent violators
        blocks.append([wanted[point] - offset])
        while len(blocks) > 1 and fmean(blocks[-2]) > fmean(blocks[-1]):
            blocks[-2:] = [blocks[-2] + blocks[-1]]
    levels = [fmean(block) for block in blocks for _ in block]
    height.update({point: level + offset for point, level, offset in zip(points, levels, offsets, strict=True)})
