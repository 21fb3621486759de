"""Trains the convolutional network as a variational autoencoder (Kingma and Welling 2014), in two rounds.

The first has a standard normal prior. The second has the study's, which straightens the codes into a linear mixture of
the latents. It also rewards codes that tell the regimes apart under that prior, since pixels alone would hardly mind.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from latentmap.learning.learners.flow.alignment import best_matrix
from latentmap.learning.learners.linear.reduction import moments_of
from latentmap.learning.measurement.image_network import IMAGES_AT_ONCE, ImageNetwork
from latentmap.learning.priors.moments import Moments, regress
from latentmap.learning.priors.prior import Prior
from latentmap.learning.priors.structure import Structure
from latentmap.learning.training.batches import Batch
from latentmap.learning.training.loop import Task, Trainer
from latentmap.learning.training.optimisers import Adam
from latentmap.learning.training.rows import TrainingRows
from latentmap.learning.training.torch_state import seeded
from latentmap.stats.matrices import Array

_SEGMENT_STEPS = 100
_BATCH = 48
_RATE = 3e-3
_SPARE_CODES = 4
_IMAGES_FOR_A_SCALE, _VALIDATION_BATCHES = 1000, 10
_SHARPNESS = 500  # a pattern gets a code if it holds more than one part in so many of the images' variance
# Telling the regimes apart counts once for so many images. With few, the network would learn their regimes by heart.
_IMAGES_A_WEIGHT, _MOST_WEIGHT = 400, 80
_NEARBY = 4  # standard deviations between regimes, over which the first round's codes are about straight


class Training:
    """Of a network with codes for `size` latent coordinates, and some to spare. `pixels` come from `stored`."""

    def __init__(
        self, name: str, pixels: TrainingRows, shape: tuple[int, int, int], size: int, trainer: Trainer
    ) -> None:
        self.name, self.pixels, self.trainer, self.cluster = name, pixels, trainer, trainer.journal.cluster
        with seeded(trainer.seed_for(name)):
            self.network = ImageNetwork(shape, size + _SPARE_CODES)
        sample = torch.from_numpy(pixels.sample(_IMAGES_FOR_A_SCALE).numbers).float().view(-1, *shape)
        self.network.average.copy_(sample.mean(0))
        self.network.spread.copy_(sample.var(0).mean().sqrt().clamp(min=1 / 255))
        self.network.to(self.cluster.device)

    @staticmethod
    def stored(pixels: TrainingRows) -> TrainingRows:
        """In a form from which batches can be drawn."""
        return pixels.through(lambda numbers, _: numbers.astype(np.float16)).stored("pixels to train on")

    def without_the_study(self, segments: int, effort: float) -> None:
        """The first round. `segments` is also its part of the progress bar."""
        self._train(self.name, _StandardPrior(), segments, effort)

    def under_the_study(self, structure: Structure, segments: int, effort: float) -> tuple[Array, Array]:
        """The second round. Gives `centre` and `turn`: (codes − centre) · turn are the latents and the spare codes."""
        prior = self._aligned_prior(structure.with_independent(_SPARE_CODES)).to(self.cluster.device)
        self._train(f"{self.name} under the study's prior", prior, segments, effort)
        centre, matrix = (
            values.detach().cpu().double().numpy() for values in (prior.centre, prior.turn @ prior.matrix)
        )
        return centre, matrix.T.copy()

    def finished(self) -> ImageNetwork:
        """As a model holds it."""
        return self.network.cpu().double().requires_grad_(False)

    def _train(self, name: str, prior: nn.Module, segments: int, effort: float) -> None:
        training, validation = self.pixels.samplers()

        def loss_of(batch: Batch, random: np.random.Generator) -> Tensor:
            pixels = batch.x.view(-1, *self.network.shape).float()
            mean, log_scale = self.network.posterior(pixels)
            noise = torch.from_numpy(random.standard_normal(mean.shape, np.float32)).to(mean)
            codes = mean + noise * log_scale.exp()
            error = (self.network.decode(codes) - pixels).square().mean((1, 2, 3)) / self.network.spread**2
            surprise: Tensor = prior(codes, batch.regimes.repeat_interleave(batch.x.shape[1]))
            return (_SHARPNESS * error / 2 + surprise - log_scale.sum(1)) @ batch.weights.flatten()

        def loss(random: np.random.Generator) -> Tensor:
            return loss_of(training.draw(random, _BATCH), random.spawn(self.cluster.size)[self.cluster.rank])

        @torch.no_grad()
        def held_out() -> float:
            random = np.random.default_rng(0)
            losses = [loss_of(validation.draw(random, IMAGES_AT_ONCE), random) for _ in range(_VALIDATION_BATCHES)]
            return float(self.cluster.total(torch.stack(losses).mean()))

        module, length = nn.ModuleList([self.network, prior]), self.pixels.training_length(effort)
        task = Task(module, loss, lambda moments, _: Adam(moments), held_out, _RATE, _SEGMENT_STEPS, tolerance=0.5)
        self.trainer.run(name, "training the autoencoder", task, math.ceil(segments * length), segments)

    def _aligned_prior(self, structure: Structure) -> _StudyPrior:
        """With the linear map of the present codes under which the study's prior fits best."""
        size, journal, name = structure.size, self.trainer.journal, f"alignment of the {self.name}"
        weights, means, covariances = moments_of(self.pixels.through(lambda flat, _: self.network.posteriors(flat)))
        noisy = Moments(weights, means[:, :size], covariances[:, :size, :size] + means[:, size:].diag_embed())
        _, [centre], [covariance] = noisy.overall()
        variances, axes = torch.linalg.eigh(covariance)
        whitener = (axes / variances.sqrt()) @ axes.T
        white, seed = noisy.mapped(whitener, -whitener @ centre), self.trainer.seed_for(name)
        nearby = _seen_from_nearby(white, structure.reference)
        turn = journal.once(name, partial(best_matrix, structure, nearby, seed, journal.is_late))
        prior = Prior(structure)
        regress(prior, white.mapped(turn, torch.zeros_like(centre)))
        weight = min(int(self.pixels.counts.sum()) / _IMAGES_A_WEIGHT, _MOST_WEIGHT)
        return _StudyPrior(prior, centre, turn @ whitener, torch.from_numpy(self.pixels.samplers()[0].shares), weight)


def _seen_from_nearby(moments: Moments, reference: int) -> Moments:
    """Moments in which the curvature between distant regimes decides little. A linear mixture fits them as before.

    Curvature grows with the square of the distance. So all means are drawn together by one factor, and a regime counts
    for less the further it lies from the reference.
    """
    weights, means, covariances = moments
    differences = means[:, None] - means
    remoteness = (differences * torch.linalg.solve(covariances, differences.mT).mT).sum(2) / _NEARBY**2
    weights = weights / (1 + torch.maximum(remoteness[reference], remoteness[:, reference]))
    return Moments(weights / weights.sum(), means / remoteness.max().clamp(min=1), covariances)


class _StandardPrior(nn.Module):
    def forward(self, codes: Tensor, regimes: Tensor) -> Tensor:
        return (codes.square() + math.log(2 * math.pi)).sum(1) / 2


class _StudyPrior(nn.Module):
    """latents = turn((codes − centre) · matrixᵀ) follow `prior`. `turn` starts as the identity."""

    centre: Tensor
    matrix: Tensor
    shares: Tensor

    def __init__(self, prior: Prior, centre: Tensor, matrix: Tensor, shares: Tensor, weight: float) -> None:
        super().__init__()
        self.prior, self.turn, self.weight = prior, nn.Parameter(torch.eye(len(centre))), weight
        for name, value in (("centre", centre), ("matrix", matrix), ("shares", shares)):
            self.register_buffer(name, value.float())

    def forward(self, codes: Tensor, regimes: Tensor) -> Tensor:
        """−log p(codes | regime), and `weight` times −log p(regime | codes)."""
        matrix, everyone = self.turn @ self.matrix, torch.arange(len(self.shares), device=codes.device)
        latents = (matrix @ (codes - self.centre).T).expand(len(everyone), -1, -1)
        densities: Tensor = self.prior.log_prob(latents, everyone).T + torch.linalg.slogdet(matrix).logabsdet
        confusion = nn.functional.cross_entropy(densities + self.shares.log(), regimes, reduction="none")
        return self.weight * confusion - densities.gather(1, regimes[:, None])[:, 0]
