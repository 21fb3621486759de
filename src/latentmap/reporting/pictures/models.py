"""Pictures of a fitted model and of its scores."""

from __future__ import annotations

from math import ceil
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from latentmap.errors import LatentmapError
from latentmap.reporting.canvas import BLUE, COLOURS, GREY, SKY, STATES, label, styled
from latentmap.reporting.pictures.grids import cell_grid

if TYPE_CHECKING:
    from latentmap.evaluation.evaluating import Evaluation
    from latentmap.learning.model import Model

_MOST_SCATTERED = 12


@styled
def training(model: Model) -> Figure:
    """The losses of the runs that led to the model, one after the other.

    Args:
        model: A fitted model. The linear learner has no curves, so its figure is empty.
    """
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
    """Each learned latent against its true one, on held-out rows, in a colour for each dataset.

    Args:
        evaluation: One with scores. Of more than 12 latents, those with the most left unexplained are drawn.
    """
    if evaluation.scores is None or evaluation.points is None:
        raise LatentmapError("there are no true latents to draw", "name their columns under `truth` in the study")
    (learned, truth, datasets), matching = evaluation.points, evaluation.scores.matching
    worst = sorted(truth, key=evaluation.scores.unexplained.__getitem__)[-_MOST_SCATTERED:]
    truth = {latent: block for latent, block in truth.items() if latent in worst}
    across = min(len(truth), 4)
    figure = Figure(figsize=(2.1 * across + 1, 2 * ceil(len(truth) / across)), layout="constrained")
    names, shown = (list(dict.fromkeys(datasets.tolist())), np.arange(len(datasets)) % (len(datasets) // 1500 + 1) == 0)
    for number, (latent, block) in enumerate(truth.items(), 1):
        axes, own = figure.add_subplot(ceil(len(truth) / across), across, number), learned[matching[latent]]
        best = np.nan_to_num(np.abs(np.corrcoef(own.T, block[:, 0])[-1, :-1])).argmax()
        for number_of_colour, colour in enumerate(COLOURS[: len(names)]):
            rows = shown & np.isin(datasets, names[number_of_colour :: len(COLOURS)])
            axes.scatter(block[rows, 0], own[rows, best], s=3, lw=0, color=colour, rasterized=len(truth) > 6)
        axes.set(xlabel=label(f"true {latent}", 24), ylabel=label(f"learned {matching[latent]}", 24))
    if len(names) <= len(COLOURS):
        figure.legend(
            figure.axes[0].collections, [label(name, 20) for name in names], loc="outside right upper", markerscale=3
        )
    return figure


@styled
def scores(evaluation: Evaluation) -> Figure:
    """For each latent, what the map allows, beside how much leaked from the rest.

    Args:
        evaluation: One with scores.
    """
    if evaluation.scores is None:
        raise LatentmapError("there are no scores to draw", "name the true latents' columns under `truth` in the study")
    names, result, found = list(evaluation.scores.leak), evaluation.map, evaluation.scores
    columns = result.study.latents
    states = [["itself" if q == z else result.status(q, z) for z in columns] for q in names]
    figure, grid = cell_grid(states, [[STATES[state][1] for state in row] for row in states], STATES, names, columns)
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
        texts = ["n/a" if "leak" in title and q in found.unconstrained else f"{values[q]:.3f}" for q in names]
        axes.bar_label(bars, texts, fontsize=6, padding=2)
    axes.set(xlim=(0, max(0.1, axes.get_xlim()[1] * 1.1)), xlabel="share of variance")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure
