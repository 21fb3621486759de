"""The measurement for images that are no linear function of the latents: a convolutional autoencoder."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from latentmap.learning.measurement.image_network import ImageNetwork
from latentmap.learning.priors.prior import Prior
from latentmap.stats.matrices import Array


@dataclass(frozen=True, eq=False)
class Straightening:
    """From a network's codes to the study's latents and the nuisance, and back.

    (codes − centre) · turn gives the latents, and then the spare codes. Those are partly curved functions of the
    latents, which an edit must carry along: curves(latents) · slopes. What is left, along `axes`, is the nuisance.
    """

    centre: Array
    turn: Array
    bends: Array
    slopes: Array
    axes: Array

    def latents(self, codes: Array) -> Array:
        named, spare = np.hsplit((codes - self.centre) @ self.turn, [len(self.bends) - 1])
        return np.hstack([named, (spare - self.curves(named) @ self.slopes) @ self.axes])

    def codes(self, latents: Array) -> Array:
        named, nuisance = np.hsplit(latents, [len(self.bends) - 1])
        spare = self.curves(named) @ self.slopes + nuisance @ self.axes.T
        return np.asarray(self.centre + np.hstack([named, spare]) @ np.linalg.inv(self.turn))

    def curves(self, named: Array) -> Array:
        """The terms of the regression."""
        straight = np.column_stack([named, np.ones(len(named))])
        return np.hstack([straight, np.tanh(straight @ self.bends)])


@dataclass(frozen=True, eq=False)
class Convolutional:
    """The numbers are pixels. An image all but fixes its latents, so no estimate depends on the prior."""

    network: ImageNetwork
    straightening: Straightening
    reliabilities: Array
    is_linear = False
    is_exact = False
    precision = None
    advice = "Fit again with more `--effort`; or, if the features have no noise, with `--learner flow`."

    def infer(self, numbers: Array, prior: Prior, regime: int | None = None) -> Array:
        return self.invert(numbers)

    def invert(self, numbers: Array) -> Array:
        return self.straightening.latents(self.network.posteriors(numbers)[:, : self.network.size])

    def abduct(self, numbers: Array, prior: Prior, regime: int) -> Array:
        return prior.abduct(self.invert(numbers), regime)

    def generate(self, latents: Array, random: np.random.Generator | None = None) -> Array:
        """What the network misses is detail, which independent noise would not imitate. So none is added."""
        return self.network.drawn(self.straightening.codes(latents))

    def move(self, numbers: Array, before: Array, after: Array) -> Array:
        """The whole image is drawn anew. To draw only the change would leave a ghost of whatever has moved."""
        return self.generate(after)

    def loss(self, numbers: Array, prior: Prior, regime: int) -> Array:
        """Of the latents, as for any embedding."""
        latents = torch.from_numpy(self.invert(numbers).T.copy())
        return np.asarray(-prior.log_prob(latents[None], torch.tensor([regime]))[0].numpy())

    def reliability(self, prior: Prior) -> Array:
        return self.reliabilities
