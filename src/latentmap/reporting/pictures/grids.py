"""A grid of coloured cells, which several pictures are made of."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from latentmap.reporting.canvas import INK, ORANGE, label
from latentmap.reporting.text import width


def cell_grid(
    cells: Sequence[Sequence[str]],
    marks: Sequence[Sequence[str]],
    palette: Mapping[str, tuple[str, str]],
    rows: Sequence[str],
    columns: Sequence[str],
) -> tuple[Figure, Axes]:
    side = 0.42 if max(len(rows), len(columns)) <= 12 else 0.22
    figure = Figure(figsize=(side * len(columns), side * max(len(rows), 1)))
    axes, kinds = figure.add_axes((0, 0, 1, 1)), list(palette)
    numbers = np.reshape([kinds.index(cell) for row in cells for cell in row], (len(rows), len(columns)))
    colours, is_huge = ListedColormap([colour for colour, _ in palette.values()]), numbers.size > 5000
    if numbers.size:
        axes.pcolormesh(numbers, cmap=colours, vmin=0, vmax=len(kinds) - 1, ec="white", lw=0.8, rasterized=is_huge)
    for y, x in () if is_huge else np.ndindex(numbers.shape):
        if marks[y][x]:
            ink = "white" if palette[cells[y][x]][0] == ORANGE else INK
            axes.text(
                x + 0.5, y + 0.5, marks[y][x], ha="center", va="center", color=ink, fontsize=9 if side > 0.3 else 6.5
            )
    is_short = max(map(width, columns)) <= side * 11
    axes.set_xticks(
        np.arange(len(columns)) + 0.5,
        map(label, columns),
        rotation=0 if is_short else 50,
        ha="center" if is_short else "left",
        rotation_mode="anchor",
    )
    axes.set_yticks(np.arange(len(rows)) + 0.5, map(label, rows))
    axes.set(ylim=(max(len(rows), 1), 0), frame_on=False)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    return figure, axes


def colour_legend(axes: Axes, colours: Mapping[str, str]) -> None:
    handles = [Patch(color=colour, label=title) for title, colour in colours.items()]
    axes.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1))
