"""The picture of a drafted study."""

from __future__ import annotations

import textwrap
from statistics import fmean
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, Patch, Rectangle
from matplotlib.path import Path

from latentmap.errors import listed
from latentmap.reporting.canvas import BLUE, GREY, INK, ORANGE, PALE, SKY, label, styled
from latentmap.reporting.text import width

if TYPE_CHECKING:
    from latentmap.discovery.draft import Draft

_MOST_NAMED = 60  # conditions; of more, only the factors are named
_COSINES = LinearSegmentedColormap.from_list("cosines", [ORANGE, "white", BLUE])
_BARS, _ARCS, _GAP = 1.5, 1.6, 0.25  # inches
_OFFSET = 0.25  # of the height of a factor's box


@styled
def draft(found: Draft) -> Figure:
    """How alike the conditions' changes are, how large and stable each is, and the factors with their edges.

    Args:
        found: What `discover` returned.
    """
    names = found.effective
    if not names:
        figure = Figure(figsize=(4, 0.4))
        figure.text(0.5, 0.5, f"No condition can be told from {label(found.baseline)}.", ha="center", va="center")
        return figure
    side = min(max(0.32 * len(names), 1.6), max(7, 0.2 * len(found.latents)))
    blocks = _blocks(found)
    name_width = 0.3 + 0.075 * max(width(label(factor)) for factor in blocks)
    widths = [side, _BARS, name_width + (_ARCS if found.edges else 0)]
    figure = Figure(figsize=(sum(widths) + 2 * _GAP, side))
    layout = {"left": 0, "right": 1, "bottom": 0, "top": 1, "wspace": 3 * _GAP / sum(widths), "width_ratios": widths}
    grid, bars, factors = figure.subplots(1, 3, gridspec_kw=layout)
    _cosines(grid, found, blocks)
    _effects(bars, found)
    _factors(factors, found, blocks, name_width, widths[2])
    for axes in (grid, bars, factors):
        axes.set_ylim(len(names), 0)
    if found.no_effect:
        idle = f"No effect found: {listed(map(label, found.no_effect), most=20)}."
        text = textwrap.fill(idle, int(15 * sum(widths)))
        grid.annotate(text, (0, 0), (0, -54), "axes fraction", "offset points", va="top", color=GREY)
    return figure


def _blocks(found: Draft) -> dict[str, range]:
    """The rows of the conditions that have each factor as their main one."""
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(found.effective):
        rows.setdefault(found.conditions[name].latents[0], []).append(row)
    return {factor: range(own[0], own[-1] + 1) for factor, own in rows.items()}


def _cosines(axes: Axes, found: Draft, blocks: dict[str, range]) -> None:
    names, size = found.effective, len(found.effective)
    image = axes.imshow(
        found.similarity, _COSINES, vmin=-1, vmax=1, extent=(0, size, size, 0), aspect="auto", interpolation="nearest"
    )
    for rows in blocks.values():
        axes.add_patch(Rectangle((rows.start, rows.start), len(rows), len(rows), fill=False, ec=INK, clip_on=False))
    shown = list(map(label, names)) if size <= _MOST_NAMED else []
    middles, font = [row + 0.5 for row in range(len(shown))], 9 if size <= 30 else 6.5
    axes.set_yticks(middles, shown, fontsize=font)
    axes.set_xticks(middles, shown, rotation=90, fontsize=font)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.set_frame_on(False)
    inch = 1 / axes.get_figure(root=True).get_figheight()  # type: ignore[union-attr]
    scale = axes.inset_axes((0, -0.2 * inch, min(1, 2.2 * inch), 0.08 * inch))
    bar = axes.figure.colorbar(image, cax=scale, orientation="horizontal", ticks=[-1, 0, 1])
    bar.set_ticklabels(["opposite", "unrelated", "alike"])


def _effects(axes: Axes, found: Draft) -> None:
    conditions = [found.conditions[name] for name in found.effective]
    colours = [SKY if condition.is_weak else BLUE for condition in conditions]
    middles, is_named = [row + 0.5 for row in range(len(conditions))], len(conditions) <= _MOST_NAMED
    bars = axes.barh(middles, [condition.effect for condition in conditions], 0.7 if is_named else 1, color=colours)
    if is_named:
        texts = [
            ("" if one.stability is None else f"{one.stability:.0%}")
            + (" weak" if one.is_weak else "")
            + (f", {one.size}" if one.spread else "")
            for one in conditions
        ]
        axes.bar_label(bars, texts, padding=3, color=GREY, fontsize=7.5 if len(conditions) <= 30 else 6)
    else:
        keys = [Patch(color=BLUE, label="stable"), Patch(color=SKY, label="weak")]
        axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(0, -0.06), ncols=2, columnspacing=1)
    longest = max(1, *(condition.effect for condition in conditions))
    axes.set(yticks=[], xlim=(0, 1.3 * longest), xlabel="standard deviations")
    axes.set_title("effect and stability", fontsize=9)


def _factors(axes: Axes, found: Draft, blocks: dict[str, range], name_width: float, whole: float) -> None:
    """The factors beside their conditions, and each edge as an arc. Lengths across are in inches."""
    heights = {factor: fmean(rows) + 0.5 for factor, rows in blocks.items()}
    for factor, rows in blocks.items():
        axes.add_patch(Rectangle((0, rows.start), name_width, len(rows), fc=PALE, ec="white", lw=1.5))
        font = 9 if len(found.effective) <= 30 else 7
        axes.text(name_width / 2, heights[factor], label(factor), ha="center", va="center", color=INK, fontsize=font)
    for edge in (edge for edge in found.edges if set(edge.ends) <= blocks.keys()):
        # Arrows leave a factor below its middle and arrive above it, so that no tail hides under a head.
        offsets = (0, 0) if edge.is_confounder else (_OFFSET, -_OFFSET)
        start, end = (heights[q] + offset * len(blocks[q]) for q, offset in zip(edge.ends, offsets, strict=True))
        reach = name_width + 1.3 * _ARCS * (abs(end - start) / len(found.effective)) ** 0.6
        corners = [(name_width, start), (reach, start), (reach, end), (name_width, end)]
        axes.add_patch(
            FancyArrowPatch(
                path=Path(corners, [Path.MOVETO, *[Path.CURVE4] * 3]),
                arrowstyle="<|-|>" if edge.is_confounder else "-|>",
                mutation_scale=10,
                color=ORANGE if edge.is_confounder else INK,
                linestyle="--" if edge.is_confounder else "-",
                linewidth=0.9,
                alpha=0.3 if edge.is_weak else 1,
            )
        )
    if found.edges:
        keys = [
            Line2D([], [], color=INK, lw=0.9, label="causes"),
            Line2D([], [], color=ORANGE, lw=0.9, ls="--", label="confounded"),
            Line2D([], [], color=INK, lw=0.9, alpha=0.3, label="weak"),
        ]
        axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(0.2, 0), borderaxespad=0, labelspacing=0.2)
    axes.set_xlim(0, whole)
    axes.set_title("factor", fontsize=9, x=name_width / 2 / whole)
    axes.set_axis_off()
