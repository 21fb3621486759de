"""Drawn scenes with known latents. Each has one plain dataset, and one with a hard intervention on each latent."""

import numpy as np
from matplotlib import cbook, colors, image
from scipy import ndimage
from sklearn.datasets import load_sample_images

import latentmap as lm
from latentmap.data.images import ArrayImages, as_bytes
from latentmap.data.rows import Data, Rows


def bars(latents, random):
    """Two grey bars on black, each as bright as its latent. There is no noise but rounding."""
    pixels = np.zeros((len(latents), 16, 16))
    pixels[:, 2:7, 2:14], pixels[:, 9:14, 2:14] = (0.5 + 0.1 * latents.T)[:, :, None, None]
    return pixels


def spots(latents, random):
    """Three wide spots that overlap, each as bright as its latent, on a level that drifts, with noise in each pixel."""
    y, x = np.indices((32, 32))
    glows = np.stack([np.exp(-((y - v) ** 2 + (x - u) ** 2) / 50) for v, u in ((12, 12), (13, 19), (19, 15))])
    level = random.normal(0.2, 0.02, (len(latents), 1, 1))
    return level + np.tensordot(0.22 + 0.05 * latents, glows, 1) + random.normal(0, 0.04, (len(latents), 32, 32))


def shapes(latents, random):
    """A disc or a square, whose position, size and hue are the latents, on a noisy grey ground."""
    across, down, size, hue = latents.T[:, :, None, None].astype(np.float32)
    y, x = np.indices((64, 64), np.float32)
    x, y = np.abs(x - 32 - 5 * across), np.abs(y - 32 - 5 * down)
    is_square = random.random(size.shape) < 0.5
    distance = np.where(is_square, np.maximum(x, y) / 0.886, np.hypot(x, y))  # of equal area
    cover = (9 * np.exp(0.16 * size) - distance + 0.5).clip(0, 1)[..., None]
    paint = colors.hsv_to_rgb(np.stack(np.broadcast_arrays((0.45 + 0.08 * hue) % 1, 0.85, 0.95), axis=-1))
    noise = 0.02 * random.standard_normal((len(latents), 64, 64, 3), np.float32)
    return 0.2 + cover * (paint.astype(np.float32) - 0.2) + noise


def photographs(latents, random):
    """Crops of three real photographs, under as much blur, grain and vignetting as the latents say."""
    sources = [*load_sample_images().images, image.imread(cbook.get_sample_data("grace_hopper.jpg"))]
    y, x = np.indices((56, 56)) / 27.5 - 1
    off_centre, drawn = (x**2 + y**2)[..., None] / 2, []
    for blur, grain, vignetting in latents:
        source = sources[random.integers(len(sources))]
        top, left = (random.integers(side - 56) for side in source.shape[:2])
        width = 0.9 * np.exp(0.3 * blur)
        crop = ndimage.gaussian_filter(source[top : top + 56, left : left + 56] / 255, (width, width, 0))
        shade = np.exp(-0.6 * np.exp(0.35 * vignetting) * off_centre)
        drawn.append(crop * shade + random.normal(0, 0.03 * np.exp(0.3 * grain), crop.shape))
    return np.stack(drawn)


# How each scene is drawn, its latents in causal order, its edges, and the images in a dataset.
SCENES = {
    "bars": (bars, ("Top", "Low"), [("Top", "Low")], 500),
    "spots": (spots, ("Left", "Right", "Low"), [("Left", "Right"), ("Right", "Low")], 1000),
    "shapes": (
        shapes,
        ("Across", "Down", "Size", "Hue"),
        [("Across", "Down"), ("Down", "Size"), ("Across", "Hue")],
        1500,
    ),
    "photographs": (photographs, ("Blur", "Grain", "Vignetting"), [("Blur", "Grain"), ("Grain", "Vignetting")], 800),
}


def scene(name, seed):
    """The study and its data. Weights are ±0.3 to 0.8, and an intervention moves its latent by 1 to 2."""
    draw, latents, edges, rows = SCENES[name]
    random = np.random.default_rng(seed)
    weights = {edge: random.choice([-1, 1]) * random.uniform(0.3, 0.8) for edge in edges}
    datasets = {"plain": {}} | {f"set_{latent}": {"hard": [latent]} for latent in latents}
    data = {}
    for dataset, entry in datasets.items():
        values = {}
        for latent in latents:
            noise = random.standard_normal(rows)
            if latent in entry.get("hard", ()):
                values[latent] = random.choice([-1, 1]) * random.uniform(1, 2) + random.uniform(0.5, 0.9) * noise
            else:
                pull = sum(weight * values[cause] for (cause, effect), weight in weights.items() if effect == latent)
                values[latent] = pull + 0.85 * noise
        pixels = as_bytes(draw(np.column_stack(list(values.values())), random))
        truth = {latent: column[:, None] for latent, column in values.items()}
        data[dataset] = Rows(ArrayImages(pixels, dataset), truth)
    graph = "; ".join([*latents, *(f"{cause} -> {effect}" for cause, effect in edges)])
    return lm.Study.from_dict({"graph": graph, "datasets": datasets}), Data(data)
