"""Draws the manual's pictures, from the results of the `learner paper` and `images` benchmarks.

python -m benchmarks.figures
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import latentmap as lm
from benchmarks.harness import RESULTS
from benchmarks.images import held_out
from benchmarks.learner import SETTINGS, results_of
from latentmap.data.images import ArrayImages
from latentmap.data.writing import write_image
from latentmap.learning.exporting import editing_sheet
from latentmap.reporting.canvas import BLUE, GREEN, ORANGE, PINK, styled
from latentmap.reporting.pictures.maps import draw_map_graph

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SHOWN = ("Digit", "DigitColor", "BarColor")


@styled
def figure_15():
    """For each setting, the map above the correlation of each learned latent with its true one, over the seeds."""
    figure, results = Figure(figsize=(10, 4.4), layout="constrained"), results_of("paper", seeds=10)
    for setting, (above, below) in zip(SETTINGS[:4], figure.subplots(2, 4).T, strict=True):
        result = lm.identify(lm.example(setting))
        draw_map_graph(above, result)
        above.set_title(setting)
        runs, latents = [run for run in results if setting in run["case"]], result.study.latents
        for place, latent in enumerate(latents):
            values = [abs(run["ours"]["correlation"][run["matching"][latent]][latent]) for run in runs]
            colour = BLUE if result.may_depend_on[latent] == (latent,) else ORANGE
            below.scatter(place + np.linspace(-0.2, 0.2, len(values)), values, s=12, color=colour)
        below.set(ylim=(0, 1.05), xticks=range(len(latents)), xticklabels=latents, ylabel="correlation with its truth")
    return figure


@styled
def figure_18(data):
    """The true latents in the four image datasets."""
    figure = Figure(figsize=(9, 2.4), layout="constrained")
    for axes, (name, truth), colour in zip(
        figure.subplots(1, 4, sharex=True, sharey=True), data.truth.items(), (BLUE, ORANGE, GREEN, PINK), strict=True
    ):
        axes.scatter(truth["DigitColor"][:2000], truth["BarColor"][:2000], s=2, lw=0, color=colour)
        tie = np.corrcoef(truth["Digit"].T, truth["DigitColor"].T)[0, 1]
        axes.set(title=name, xlabel=f"DigitColor (r = {tie:.2f} with Digit)")
    figure.axes[0].set_ylabel("BarColor")
    return figure


@styled
def figure_20(evaluation):
    """The map beside the correlations of learned and true latents."""
    figure = Figure(figsize=(7.5, 2.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    draw_map_graph(left, evaluation.map)
    matrix = np.abs([[evaluation.correlation[q][z] for z in SHOWN] for q in SHOWN])
    right.imshow(matrix, cmap="Blues", vmin=0, vmax=1)
    for (row, column), value in np.ndenumerate(matrix):
        right.text(column, row, f"{value:.2f}", ha="center", va="center", color="white" if value > 0.6 else "black")
    right.set(xticks=range(3), yticks=range(3), xticklabels=SHOWN, yticklabels=SHOWN, xlabel="true", ylabel="learned")
    return figure


def figure_21(model, data):
    """The first held-out image of five digits."""
    images, truth = held_out(data)["plain"]
    chosen = ArrayImages(images[[np.argmax(truth["Digit"] == digit) for digit in (0, 2, 4, 7, 9)]], "plain")
    return editing_sheet(model, chosen, "plain", ["DigitColor", "BarColor", "Digit"], propagate=True)


def main():
    model = lm.Model.load(RESULTS / "colormnistbar-0" / "model")
    data = lm.load_data(model.study)
    as_in_the_readme = lm.Study.from_dict(lm.example("epilepsy").to_dict() | {"assume": {"changes": "general"}})
    figures = {
        "map.svg": lm.pictures.map_matrix(lm.identify(as_in_the_readme)),
        "synthetic.png": figure_15(),
        "image-datasets.png": figure_18(data),
        "image-scores.png": figure_20(lm.evaluate(model, data, baselines=False)),
    }
    for name, figure in figures.items():
        lm.pictures.save(figure, IMAGES / name, force=True)
    write_image(IMAGES / "editing.png", figure_21(model, data))


if __name__ == "__main__":
    main()
