"""Pictures of studies, maps and models. Each is a matplotlib figure; `save` writes SVG, PNG or PDF."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import cycle
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from latentmap import files
from latentmap.errors import LatentmapError, unknown
from latentmap.identification.result import DisentanglementMap
from latentmap.reporting.canvas import (
    BLUE,
    FORMATS,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    PINK,
    SKY,
    STATES,
    label,
    save,
    styled,
)
from latentmap.reporting.diagram import selection_diagram
from latentmap.study import Study

if TYPE_CHECKING:
    from latentmap.evaluation.evaluating import Evaluation
    from latentmap.learning.model import Model

__all__ = [
    "design",
    "latents",
    "map_graph",
    "map_matrix",
    "save",
    "save_all",
    "scores",
    "selection_diagram",
    "training",
]

_KINDS = {"default": (PALE, ""), "shift": (SKY, "S"), "soft": ("#f7c66b", "s"), "hard": (ORANGE, "H")}
_MOST_DATASETS = 120


@styled
def design(study: Study) -> Figure:
    """Datasets by latents. Within a column, equal letters and numbers are the same mechanism."""
    names = list(study.datasets)[:_MOST_DATASETS]
    mechanisms = [[study.mechanism(name, latent) for latent in study.latents] for name in names]
    order = [list(dict.fromkeys(m for m in column if m.kind != "default")) for column in zip(*mechanisms, strict=True)]
    marks = [
        [f"{_KINDS[m.kind][1]}{known.index(m) + 1}" if m in known else "" for m, known in zip(row, order, strict=True)]
        for row in mechanisms
    ]
    rows = [f"{name} ({study.datasets[name].domain})" if len(study.domains) > 1 else name for name in names]
    figure, axes = _grid([[m.kind for m in row] for row in mechanisms], marks, _KINDS, rows, study.latents)
    _legend(axes, {"usual": PALE, "S: shifted by the domain": SKY, "s: soft": _KINDS["soft"][0], "H: hard": ORANGE})
    if len(names) < len(study.datasets):
        axes.set_ylabel(f"the first {len(names)} of {len(study.datasets):,} datasets")
    return figure


@styled
def map_matrix(result: DisentanglementMap) -> Figure:
    """Whether each learned latent (row) can depend on each true one (column)."""
    names = result.study.latents
    states = [["itself" if q == z else result.status(q, z) for z in names] for q in names]
    figure, axes = _grid(states, [[STATES[state][1] for state in row] for row in states], STATES, names, names)
    axes.set(ylabel="learned", xlabel="true")
    _legend(axes, {f"{mark} {state}".strip(): colour for state, (colour, mark) in STATES.items()})
    return figure


@styled
def map_graph(result: DisentanglementMap) -> Figure:
    """The paper's bipartite graph: a line from each true latent to the learned ones that may depend on it."""
    figure = Figure(figsize=(2.4, 0.3 * len(result.study.latents) + 0.3))
    draw_map_graph(figure.add_axes((0, 0, 1, 1)), result)
    return figure


def draw_map_graph(axes: Axes, result: DisentanglementMap) -> None:
    index = result.study.graph.index
    styles = {"itself": (INK, "-"), "entangled": (ORANGE, "-"), "open": (BLUE, "--")}
    pairs = [
        (q, z, "itself" if q == z else result.status(q, z))
        for q, others in result.may_depend_on.items()
        for z in others
    ]
    for state, (colour, dashes) in styles.items():
        lines = [[(0, index[z]), (1, index[q])] for q, z, found in pairs if found == state]
        axes.add_collection(
            LineCollection(lines, colors=colour, linestyles=dashes, linewidths=1.2 if len(pairs) < 80 else 0.5)
        )
    for x, align, title in ((0, "right", "true"), (1, "left", "learned")):
        axes.plot([x] * len(index), list(index.values()), "o", color=INK, mfc=INK if x == 0 else "white", clip_on=False)
        axes.text(x, -0.7, title, ha="center", color=GREY)
        for name, y in index.items():
            axes.text(x + (x - 0.5) / 8, y, label(name), ha=align, va="center")
    axes.set(xlim=(-0.1, 1.1), ylim=(len(index) - 0.5, -1))
    axes.set_axis_off()
    handles = [
        Line2D([], [], color=styles[state][0], ls=styles[state][1], label=state) for state in ("entangled", "open")
    ]
    axes.legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2)


@styled
def training(model: Model) -> Figure:
    """The losses of the runs that led to the model, one after the other."""
    curves = model.training["curves"]
    figure = Figure(figsize=(max(2.1 * len(curves), 3), 2.3), layout="constrained")
    for axes, curve in zip(figure.subplots(1, max(len(curves), 1), squeeze=False)[0], curves, strict=False):
        losses = np.reshape(curve["losses"], (-1, 2))
        for values, colour, name in zip(losses.T, (GREY, BLUE), ("training", "validation"), strict=True):
            axes.plot(np.arange(1, len(losses) + 1), values, ".-", ms=3, color=colour, label=name)
        axes.set_title(curve["activity"], fontsize=9)
        axes.set_xlabel("segment")
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.locator_params(axis="x", integer=True, nbins=4)
    figure.axes[0].set_ylabel("loss (nats a row)")
    if curves:
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


@styled
def latents(evaluation: Evaluation) -> Figure:
    """Each learned latent against its true one, on held-out rows, in a colour for each dataset."""
    if evaluation.scores is None or evaluation._points is None:
        raise LatentmapError("there are no true latents to draw", "name their columns under `truth` in the study")
    (learned, truth, datasets), matching = evaluation._points, evaluation.scores.matching
    across = min(len(truth), 4 if len(truth) <= 12 else 6)
    figure = Figure(figsize=(2.1 * across + 1, 2 * ceil(len(truth) / across)), layout="constrained")
    names, shown = (list(dict.fromkeys(datasets.tolist())), np.arange(len(datasets)) % (len(datasets) // 1500 + 1) == 0)
    for number, (latent, block) in enumerate(truth.items(), 1):
        axes, own = figure.add_subplot(ceil(len(truth) / across), across, number), learned[matching[latent]]
        best = np.nan_to_num(np.abs(np.corrcoef(own.T, block[:, 0])[-1, :-1])).argmax()
        for name, colour in zip(names, cycle([BLUE, ORANGE, GREEN, PINK, SKY, INK, "#E69F00", GREY])):
            rows = shown & (datasets == name)
            axes.scatter(block[rows, 0], own[rows, best], s=3, lw=0, color=colour, rasterized=len(truth) > 6)
        axes.set(xlabel=label(f"true {latent}", 24, 2), ylabel=label(f"learned {matching[latent]}", 24, 2))
    if len(names) <= 8:
        figure.legend(
            figure.axes[0].collections, [label(name, 20) for name in names], loc="outside right upper", markerscale=3
        )
    return figure


@styled
def scores(evaluation: Evaluation) -> Figure:
    """For each latent, what the map allows, beside how much leaked from the rest."""
    if evaluation.scores is None:
        raise LatentmapError("there are no scores to draw", "name the true latents' columns under `truth` in the study")
    names, result, found = list(evaluation.scores.leak), evaluation.map, evaluation.scores
    columns = result.study.latents
    states = [["itself" if q == z else result.status(q, z) for z in columns] for q in names]
    figure, grid = _grid(states, [[STATES[state][1] for state in row] for row in states], STATES, names, columns)
    grid.set(ylabel="learned", xlabel="the map")
    wide = figure.get_figwidth()
    axes, rows = (
        figure.add_axes((1 + 0.3 / wide, 0, 2.6 / wide, 1), ylim=(len(names) - 0.5, -0.5), yticks=[]),
        np.arange(len(names)),
    )
    series = {"leak": (found.leak, BLUE), "unexplained": (found.unexplained, SKY)}
    if raw := evaluation.baselines.get("raw features"):
        series["leak of raw features"] = (raw.leak, GREY)
    for number, (title, (values, colour)) in enumerate(series.items()):
        bars = axes.barh(rows + (number - 1) * 0.28, [values[q] for q in names], 0.26, color=colour, label=title)
        axes.bar_label(bars, fmt="%.3f", fontsize=6, padding=2)
    axes.set(xlim=(0, max(0.1, axes.get_xlim()[1] * 1.1)), xlabel="share of variance")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def save_all(
    result: DisentanglementMap,
    folder: files.PathLike,
    *,
    model: Model | None = None,
    evaluation: Evaluation | None = None,
    kind: str = "svg",
    force: bool = False,
) -> list[Path]:
    """Every picture that these results allow, as `kind`: "svg", "png" or "pdf"."""
    if kind not in FORMATS:
        raise unknown("picture format", kind, FORMATS)
    files.require_unused(Path(folder), force)
    paths = []
    for name, figure in all_figures(result, model, evaluation).items():
        paths.append(Path(folder) / f"{name}.{kind}")
        save(figure, paths[-1], force=True)
    return paths


def all_figures(result: DisentanglementMap, model: Model | None, evaluation: Evaluation | None) -> dict[str, Figure]:
    figures = {
        "diagram": selection_diagram(result.study),
        "map_graph": map_graph(result),
        "map_matrix": map_matrix(result),
    }
    if result.study.datasets:
        figures["design"] = design(result.study)
    if model:
        figures["training"] = training(model)
    if evaluation and evaluation.scores:
        figures |= {"latents": latents(evaluation), "scores": scores(evaluation)}
    return figures


def _grid(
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
    is_short = max(map(len, columns)) <= side * 11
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


def _legend(axes: Axes, colours: Mapping[str, str]) -> None:
    handles = [Patch(color=colour, label=title) for title, colour in colours.items()]
    axes.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1))
