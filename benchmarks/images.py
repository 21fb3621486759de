"""Scores on held-out images: of drawn scenes, and of ColorMNISTBar with its edits.

python -m benchmarks.images [bars spots shapes photographs colormnistbar] [--seeds N]
"""

import argparse
import warnings

import numpy as np
import torch
from matplotlib import colormaps
from torch import nn

import latentmap as lm
from benchmarks.harness import RESULTS, Stopwatch, measured, middle, print_table
from benchmarks.scenes import SCENES, scene
from latentmap.data import splitting
from latentmap.simulation.colormnistbar import BAR_ROWS, source_digits

ENCODERS = {"photographs": "facebook/dinov2-small"}


def timed_fit(study, data, seed, **options):
    warnings.simplefilter("ignore", lm.LatentmapWarning)
    fit = lm.fit
    with Stopwatch() as watch:
        model = fit(study, data, seed=seed, progress=False, device="cpu", **options)
    return model, {"Seconds": watch.seconds, "CPU seconds": watch.cpu}


def held_out(data):
    """{dataset: (images, truth)}"""
    parts = splitting.split(data.rows, {})
    chosen = {name: part == splitting.HELD_OUT for name, part in parts.items()}
    return {
        name: (data[name].array[rows], {q: v[rows, 0] for q, v in data.truth[name].items()})
        for name, rows in chosen.items()
    }


def shapes(images):
    """The digit without its colour or the bar. Red and green add up to the ink."""
    ink = images[:, BAR_ROWS:, :, :2].sum(axis=3, dtype=np.float32) if images.ndim == 4 else images[:, BAR_ROWS:]
    return torch.from_numpy((ink / np.maximum(ink.max(axis=(1, 2), keepdims=True), 1)).astype(np.float32))[:, None]


def digit_classifier():
    """A small convolutional network that knows the grey source digits only. Also gives its held-out accuracy."""
    torch.manual_seed(0)
    grey, digits = source_digits()
    x, y, is_test = shapes(grey), torch.from_numpy(digits), torch.arange(len(digits)) % 10 == 0
    network = nn.Sequential(
        nn.Conv2d(1, 16, 5, 2),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, 2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(),
        nn.Linear(640, 10),
    )
    optimiser = torch.optim.Adam(network.parameters(), 2e-3)
    for batch in torch.nonzero(~is_test)[torch.randint(int((~is_test).sum()), (1500, 64)), 0]:
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(x[batch]), y[batch]).backward()
        optimiser.step()
    network.eval().requires_grad_(False)
    return lambda images: network(shapes(images)).argmax(1).numpy(), float(
        (network(x[is_test]).argmax(1) == y[is_test]).float().mean()
    )


def measured_colour(latent, images):
    if latent == "DigitColor":
        red, green = images[:, BAR_ROWS:, :, :2].sum(axis=(1, 2), dtype=float).T
        return red / (red + green)
    scale = colormaps["viridis"](np.arange(256))[:, :3] * 255
    return np.linalg.norm(images[:, :BAR_ROWS].mean(axis=(1, 2))[:, None] - scale, axis=2).argmin(axis=1)


def edit_rates(model, held, correlation, classify):
    """Each colour of each image is shifted by one standard deviation, towards the far side of its mean."""
    rates = {}
    for latent in ("DigitColor", "BarColor"):
        kept, moved = [], []
        for name, (images, _) in held.items():
            shift = -np.sign(model.encode(images)[:, model.columns.index(latent)])
            before, after = model.edit(images, dataset=name), model.edit(images, dataset=name, shift={latent: shift})
            kept.append(classify(before) == classify(after))
            change = measured_colour(latent, after) - measured_colour(latent, before)
            moved.append(change * shift * correlation[latent][latent] > 0)
        rates |= {
            f"{latent} edits that keep the digit": np.concatenate(kept).mean(),
            f"{latent} edits that move it as meant": np.concatenate(moved).mean(),
        }
    return rates


def scores_of(model, data, classify):
    evaluation = lm.evaluate(model, data)
    scores = evaluation.scores
    found = {
        f"R² of {q} on {' and '.join(model.map.may_depend_on[q])}": 1 - scores.unexplained[q]
        for q in ("DigitColor", "BarColor", "Digit")
    }
    found |= {
        f"Correlation of {q} with its truth": abs(scores.correlation[q][q]) for q in ("DigitColor", "BarColor", "Digit")
    }
    found |= {f"MCC of {name}": one.mcc for name, one in {"the model": scores, **evaluation.baselines}.items()}
    return found | edit_rates(model, held_out(data), scores.correlation, classify)


def colormnistbar(seed):
    folder = RESULTS / f"colormnistbar-{seed}"
    study = lm.write_colormnistbar(folder / "data", seed=seed, force=True)
    model, cost = timed_fit(study, None, seed, out=folder / "model", force=True)
    classify, accuracy = digit_classifier()
    return scores_of(model, lm.load_data(study), classify) | {"The classifier's own accuracy": accuracy} | cost


def drawn_scene(name, seed):
    study, data = scene(name, seed)
    model, cost = timed_fit(study, data, seed, encoder=ENCODERS.get(name), out=RESULTS / f"{name}-{seed}", force=True)
    evaluation = lm.evaluate(model, data)
    found = {
        f"MCC of {name}": one.mcc for name, one in {"the model": evaluation.scores, **evaluation.baselines}.items()
    }
    found["MCC within the plain dataset"] = evaluation.scores.mcc_within["plain"]
    return found | cost | {"model": f"{model.training['encoder']}; {model.training['chosen']}"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="by default, all")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.rows or [*SCENES, "colormnistbar"]:
        if name == "colormnistbar":
            rows = measured("images", colormnistbar, [[seed] for seed in range(arguments.seeds)])
        else:
            rows = measured("scenes", drawn_scene, [[name, seed] for seed in range(arguments.seeds)])
        print(name, *sorted({row["model"] for row in rows if "model" in row}), sep="\n", end="\n\n")
        keys = [key for key in rows[0] if key not in ("case", "model")]
        lines = [[key, middle(rows, key), min(r[key] for r in rows), max(r[key] for r in rows)] for key in keys]
        print_table(["Measure", "Median", "Least", "Most"], lines)


if __name__ == "__main__":
    main()
