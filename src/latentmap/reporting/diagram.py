"""The selection diagram."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

from latentmap.files import PathLike
from latentmap.graph import Graph
from latentmap.reporting.canvas import DOMAIN, INK, ORANGE, PALE, label, styled
from latentmap.reporting.layout import Point, layered
from latentmap.reporting.text import width
from latentmap.study import Study, as_study

_GAP = 0.55  # inches, like all lengths here


@styled
def selection_diagram(study: Study | Graph | PathLike) -> Figure:
    """Causes as arrows, confounders dashed, and an S-node on each latent that some domain shifts.

    Args:
        study: A study, the path of its file, or only its graph.
    """
    study = study if isinstance(study, Graph) else as_study(study)
    graph, dims = (study, {}) if isinstance(study, Graph) else (study.graph, study.dims)
    shifted = set() if isinstance(study, Graph) else {s.latent for d in study.domains.values() for s in d.shifts}
    texts = {
        node: label(node, max(16, width(node) // 4)) + f" [{dims.get(node)}]" * (dims.get(node, 1) > 1)
        for node in graph.nodes
    }
    places, routes = layered(graph)
    tall = 0.16 + 0.15 * max((text.count("\n") + 1 for text in texts.values()), default=1)
    halves = [0.2] * (max((column for column, _ in places.values()), default=0) + 1)
    for node, text in texts.items():
        halves[places[node][0]] = max(halves[places[node][0]], 0.1 + 0.043 * max(map(width, text.split("\n"))))
    pitch = tall + (0.5 if shifted else 0.2)
    centre = {p: (2 * sum(halves[:c]) + halves[c] + c * _GAP, -h * pitch) for p, (c, h) in places.items()}

    def side(point: Point, sign: int) -> tuple[float, float]:
        return centre[point][0] + sign * halves[places[point][0]], centre[point][1]

    xs, ys = [x for x, _ in centre.values()] or [0], [y for _, y in centre.values()] or [0]
    left, right, bottom, top = -0.1, max(xs) + halves[-1] + 0.1, min(ys) - tall, max(ys) + pitch - tall / 3
    figure = Figure(figsize=(right - left, top - bottom))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top))
    axes.set_axis_off()
    boxes = {}
    for node, text in texts.items():
        (x, y), half = centre[node], halves[places[node][0]]
        boxes[node] = FancyBboxPatch(
            (x - half, y - tall / 2), 2 * half, tall, "round,pad=0,rounding_size=0.08", fc=PALE, ec=INK, zorder=3
        )
        axes.add_patch(boxes[node])
        axes.text(x, y, text, ha="center", va="center", color=INK, zorder=4)
        if node in shifted:
            _s_node(axes, x, y + tall / 2)
    for route in routes:
        vertices, codes = [side(route[0], 1)], [Path.MOVETO]
        for one, other in pairwise(route):
            (x0, y0), (x1, y1) = side(one, 1), side(other, -1)
            landing = y1 + (y0 - y1) * 0.3 * (other == route[-1])  # arrowheads from different parents fan out
            vertices += [
                (x0, y0),
                ((x0 + x1) / 2, y0),
                ((x0 + x1) / 2, landing),
                (x1, y1 + max(-0.1, min(0.1, (y0 - y1) / 8)) * (other == route[-1])),
            ]
            codes += [Path.LINETO, Path.CURVE4, Path.CURVE4, Path.CURVE4]
        axes.add_patch(
            FancyArrowPatch(
                path=Path(vertices, codes), arrowstyle="-|>", mutation_scale=11, color=INK, lw=0.9, zorder=2
            )
        )
    for a, b in graph.bidirected:
        a, b = sorted((a, b), key=centre.__getitem__)
        distance = abs(complex(*centre[a]) - complex(*centre[b]))
        reach = 2 * halves[places[a][0]] + 0.5 if places[a][0] == places[b][0] else 0.8
        arc: dict[str, Any] = {
            "connectionstyle": f"arc3,rad={reach / distance}",
            "patchA": boxes[a],
            "patchB": boxes[b],
            "clip_on": False,
        }
        axes.add_patch(
            FancyArrowPatch(
                centre[a],
                centre[b],
                arrowstyle="<|-|>",
                mutation_scale=11,
                color=ORANGE,
                ls=(0, (4, 2)),
                lw=1.1,
                zorder=2,
                **arc,
            )
        )
    return figure


def _s_node(axes: Axes, x: float, y: float) -> None:
    style = {"boxstyle": "square,pad=0.2", "fc": DOMAIN, "ec": DOMAIN}
    arrow = {"arrowstyle": "-|>", "color": DOMAIN, "shrinkA": 0, "shrinkB": 0}
    axes.annotate(
        "S",
        (x, y),
        (x, y + 0.29),
        ha="center",
        va="center",
        color=INK,
        fontsize=8,
        bbox=style,
        arrowprops=arrow,
        zorder=5,
    )
