"""A variational autoencoder (Kingma and Welling 2014) that turns images into a few numbers."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, prod

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from latentmap.data.rows import Array
from latentmap.learning.training.batches import Sampler
from latentmap.learning.training.loop import Task, Trainer
from latentmap.learning.training.optimisers import Adam

LONGEST_SIDE = 64
SHARE_OF_FIT = 0.6  # of the work, and of a time limit
_DENSE_UP_TO = 32 * 32  # pixels; larger images pass through convolutions first
_PIXEL_NOISE = 0.15
_BATCH = 96
_LAYERS = 4
_SEGMENT_STEPS = 100


def working_shape(shape: tuple[int, int, int]) -> tuple[int, int, int]:
    """Large images are worked on at a smaller size."""
    scale = min(1, LONGEST_SIDE / max(shape[:2]))
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1), shape[2]


def resized(pixels: Array, shape: tuple[int, ...]) -> Array:
    """(images, height, width, channels) at another size, or with grey spread over three channels."""
    if pixels.shape[1:3] != shape[:2]:
        planes = torch.from_numpy(np.ascontiguousarray(pixels)).permute(0, 3, 1, 2)
        pixels = functional.interpolate(planes, shape[:2], mode="bilinear", antialias=True).permute(0, 2, 3, 1).numpy()
    return np.broadcast_to(pixels, (len(pixels), *shape))


class Autoencoder(nn.Module):
    """`shape` is that of the user's images. Pixels here are flat rows at the working shape, between 0 and 1.

    The decoder paints a few layers, each a soft mask in a colour of its own. A quarter of the embedding
    picks the colours and the rest the masks, where a plain decoder would bend the two together.
    """

    average: Tensor

    def __init__(self, shape: Sequence[int], size: int) -> None:
        super().__init__()
        shape = (shape[0], shape[1], shape[2])
        self.settings = {"shape": shape, "size": size}
        self.shape, self.size, self.working = shape, size, working_shape(shape)
        height, width, channels = self.working
        self.register_buffer("average", torch.full((prod(self.working),), 0.5))
        self.stem, self.crown = nn.Sequential(), nn.Sequential()
        self.seen, self.painted = (channels, height, width), (_LAYERS, height, width)
        if height * width > _DENSE_UP_TO:
            self.seen = self.painted = (16, ceil(height / 4), ceil(width / 4))
            self.stem.extend([nn.Conv2d(channels, 12, 5, 2, 2), nn.SiLU(), nn.Conv2d(12, 16, 3, 2, 1), nn.SiLU()])
            self.crown.extend(
                [nn.SiLU(), nn.Conv2d(16, 32, 3, 1, 1), nn.SiLU(), nn.Conv2d(32, 16 * _LAYERS, 1), nn.PixelShuffle(4)]
            )
        self.encoder = nn.Sequential(
            nn.Linear(prod(self.seen), 192), nn.SiLU(), nn.Linear(192, 192), nn.SiLU(), nn.Linear(192, 2 * size)
        )
        self.decoder = nn.Sequential(
            nn.Linear(size - size // 4, 192),
            nn.SiLU(),
            nn.Linear(192, 192),
            nn.SiLU(),
            nn.Linear(192, prod(self.painted)),
        )
        self.palette = nn.Sequential(nn.Linear(size // 4, 32), nn.SiLU(), nn.Linear(32, (_LAYERS + 1) * channels))

    def forward(self, pixels: Tensor, noise: Tensor) -> Tensor:
        """The negative evidence lower bound of each image, up to a constant."""
        mean, log_scale = self._posterior(pixels)
        error = (self.decode(mean + noise * log_scale.exp()) - pixels).square().sum(1) / (2 * _PIXEL_NOISE**2)
        return error + ((mean.square() + (2 * log_scale).exp() - 1) / 2 - log_scale).sum(1)

    def embed(self, pixels: Tensor) -> Tensor:
        return self._posterior(pixels)[0]

    def decode(self, embedding: Tensor) -> Tensor:
        hue, form = embedding.tensor_split([self.size // 4], dim=1)
        planes = self.crown(self.decoder(form).view(-1, *self.painted))[:, :, : self.working[0], : self.working[1]]
        colours = self.palette(hue).view(len(embedding), _LAYERS + 1, -1)
        return torch.baddbmm(colours[:, :1], planes.flatten(2).sigmoid().mT, colours[:, 1:]).flatten(1)

    def _posterior(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        planes = (pixels - self.average).view(-1, *self.working).permute(0, 3, 1, 2)
        mean, log_scale = self.encoder(self.stem(planes).flatten(1)).chunk(2, dim=1)
        return mean, (log_scale - 2).clamp(max=2)


def train(
    autoencoder: Autoencoder, trainer: Trainer, training: Sampler, validation: Sampler, effort: float, work: float
) -> None:
    """The samplers give bytes."""
    cluster = trainer.journal.cluster
    with torch.no_grad():
        sums = [batch.weights[:, 0] @ (batch.x[:, 0] / 255) for batch in training.sweep(4000)]
        autoencoder.average.copy_(cluster.total(sum(sums, torch.zeros_like(autoencoder.average))))

    def loss(random: np.random.Generator) -> Tensor:
        batch = training.draw(random, _BATCH)
        own = random.spawn(cluster.size)[cluster.rank]
        noise = torch.from_numpy(own.standard_normal((batch.weights.numel(), autoencoder.size), np.float32))
        losses: Tensor = autoencoder(batch.x.flatten(0, 1) / 255, noise.to(cluster.device))
        return losses @ batch.weights.flatten()

    @torch.no_grad()
    def held_out() -> float:
        total = torch.zeros((), device=cluster.device)
        for batch in validation.sweep(1000):
            total += autoencoder(batch.x[:, 0] / 255, total.new_zeros(())) @ batch.weights[:, 0]
        return float(cluster.total(total))

    task = Task(autoencoder, loss, lambda moments, _: Adam(moments), held_out, 2e-3, _SEGMENT_STEPS, tolerance=0.5)
    trainer.run("autoencoder", "training the autoencoder", task, ceil(80 * effort), work)
