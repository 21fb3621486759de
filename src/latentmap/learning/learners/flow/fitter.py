"""The things that can be done to a flow on given rows: start it, align it, train it, score it."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from latentmap.learning.learners.flow import recipes
from latentmap.learning.learners.flow.alignment import best_matrix
from latentmap.learning.learners.flow.multistart import MultiStart
from latentmap.learning.measurement.flow import Architecture, Flow, FlowDensity
from latentmap.learning.measurement.layers import Linear
from latentmap.learning.priors.moments import Moments, regress
from latentmap.learning.priors.prior import Prior
from latentmap.learning.priors.structure import Structure
from latentmap.learning.training.batches import Sampler
from latentmap.learning.training.loop import Optimiser, Task, Trainer
from latentmap.learning.training.optimisers import Adam, NaturalGradient
from latentmap.learning.training.torch_state import seeded

_MOST_FOR_NATURAL_GRADIENT = 16_000  # parameters
_PRIOR_UNITS = 6
_SAMPLE_ROWS = (750, 4000)  # for the many starts, and for their winner
_REPAIRED = 0.02  # nats; a repair that gains less has failed
_WORST_ROW = 40.0  # nats above the median; one wild row must not decide between models


@dataclass(frozen=True)
class Hyperparameters:
    """Of one training run. `damping`, `reach` and `curvature_rows` are those of the natural gradient."""

    batch: int = 1024
    rate: float = 0.5
    damping: float = 1e-2
    reach: float = 0.2
    segment_steps: int = 20
    curvature_rows: int = 2048
    adam: bool = False


class FlowFitter:
    def __init__(self, trainer: Trainer, training: Sampler, validation: Sampler) -> None:
        self.trainer, self.training, self.validation = trainer, training, validation
        self.cluster, self.size = trainer.journal.cluster, int(training.values.shape[1])

    def start(self, name: str, architecture: Architecture, structure: Structure, *, rotate: bool) -> FlowDensity:
        """Each linear layer whitens its input, and with `rotate` turns it at random."""
        with seeded(self.trainer.seed_for(name)), torch.no_grad():
            flow = Flow.build(architecture, self.size).to(self.cluster.device)
            for number, layer in enumerate(flow.layers):
                if isinstance(layer, Linear):
                    self._recondition(Flow(flow.layers[: number + 1]), np.random.default_rng(0))
                    rotation = torch.linalg.qr(torch.randn(self.size, self.size)).Q
                    layer.weight.copy_(rotation if rotate else torch.eye(self.size))
                    layer.bias.zero_()
        return self.with_prior(name, flow, structure)

    def best_start(
        self, name: str, architecture: Architecture, structure: Structure, starts: int, steps: int, work: float = 1
    ) -> FlowDensity:
        """The best of many starts, repaired while that helps, and refined on a larger sample."""
        journal, seed = self.trainer.journal, self.trainer.seed_for(name)
        random = np.random.default_rng(seed)

        def best_of(stage: str, search: MultiStart, points: Tensor) -> Tensor:
            journal.advance("trying many starts of a flow", work / 4)
            return journal.once(f"{name} {stage}", partial(search.improve, points, steps, journal.is_late))

        with seeded(seed):
            small, large = (
                MultiStart(architecture, self.training.common_sample(random, rows)) for rows in _SAMPLE_ROWS
            )
            points = best_of("starts", small, torch.stack([small.random_start() for _ in range(starts)]))
            points, failures = best_of("finalists", small, points[: starts // 4 + 1]), 0
            for number in range(2 * self.size):
                repairs = small.repairs(points[0], max(starts // 3, 5))
                nothing_to_repair = self.cluster.anyone(repairs is None)
                if nothing_to_repair or repairs is None or failures > 1 + self.size // 8 or journal.out_of_time():
                    break
                before, points = small.loss(points[0]), best_of(f"repair {number}", small, repairs)
                failures = failures + 1 if self.cluster.anyone(small.loss(points[0]) > before - _REPAIRED) else 0
            flow = large.flow(best_of("winner", large, points[:1])[0]).to(self.cluster.device)
        return self.with_prior(name, flow, structure)

    def enriched(self, name: str, density: FlowDensity) -> FlowDensity:
        """A copy with further layers."""
        with seeded(self.trainer.seed_for(name)):
            flow = Flow(recipes.enriched(deepcopy(density.flow).layers, self.size))
        return FlowDensity(flow.to(self.cluster.device), deepcopy(density.prior))

    def with_prior(self, name: str, flow: Flow, structure: Structure, *, neural: bool = False) -> FlowDensity:
        """A copy of the flow, under the best linear-Gaussian prior of this structure."""
        with seeded(self.trainer.seed_for(name)):
            prior = Prior(structure, _PRIOR_UNITS if neural else 0).to(self.cluster.device)
        regress(prior, self.moments(flow))
        return FlowDensity(deepcopy(flow), prior)

    def aligned(self, name: str, flow: Flow, structure: Structure) -> FlowDensity:
        """A copy with the last linear layer that suits this structure best."""
        journal, flow = self.trainer.journal, deepcopy(flow)
        moments = self.moments(flow)
        pooled = moments.overall()
        variances, axes = torch.linalg.eigh(pooled.covariances[0])
        whitener = (axes / variances.clamp(min=1e-12).sqrt()) @ axes.T
        white = moments.mapped(whitener, -whitener @ pooled.means[0])
        seed = self.trainer.seed_for(name)
        # The plain linear flow is what a very short time limit returns, so it is worth finishing.
        should_stop = journal.is_late if len(flow.layers) > 1 or self.size > 6 else lambda: False
        found = journal.once(name, partial(best_matrix, structure, white, seed, should_stop))
        matrix, last = (found @ whitener).float().to(self.cluster.device), flow.last
        with torch.no_grad():
            last.weight.copy_(matrix @ last.weight)
            last.bias.copy_(matrix @ (last.bias - pooled.means[0, :, None].float().to(self.cluster.device)))
        return self.with_prior(name, flow, structure)

    def train(
        self, name: str, activity: str, density: FlowDensity, segments: int, how: Hyperparameters, work: float = 1
    ) -> float:
        """In place. Returns the validation loss."""
        count = sum(parameter.numel() for parameter in density.parameters() if parameter.requires_grad)
        is_large = count > _MOST_FOR_NATURAL_GRADIENT and not how.adam
        size = min(how.batch, 2 * len(self.training))

        def loss(random: np.random.Generator) -> Tensor:
            batch = self.training.draw(random, size)
            losses: Tensor = density(batch.x, batch.regimes)
            return (losses * batch.weights).sum()

        def optimiser(moments: Tensor, random: np.random.Generator) -> Optimiser:
            if how.adam or is_large:
                return Adam(moments)
            if all(parameter.requires_grad for parameter in density.flow.parameters()):
                self._recondition(density.flow, random)
            batch = self.training.draw(random, min(how.curvature_rows, 2 * len(self.training)))
            damping = max(how.damping, 10 / len(self.training))
            return NaturalGradient(density, batch, self.cluster, damping, how.reach)

        rate, steps = (0.004, 3 * how.segment_steps) if is_large else (how.rate, how.segment_steps)
        task = Task(density, loss, optimiser, lambda: self.held_out(density), rate, steps)
        return self.trainer.run(name, activity, task, segments, work=work)

    @torch.no_grad()
    def held_out(self, density: FlowDensity) -> float:
        total = torch.zeros(())
        for batch in self.validation.sweep(20_000):
            losses = density(batch.x, batch.regimes)
            total += (losses.clamp(max=_WORST_ROW + 2 * self.size) * batch.weights).sum().cpu()
        return float(self.cluster.total(total))

    @torch.no_grad()
    def moments(self, flow: Flow) -> Moments:
        sums = torch.zeros(len(self.training.counts), self.size + 1, self.size + 1, dtype=torch.float64)
        for batch in self.training.sweep():
            z, regimes = flow(batch.x[:, 0].T.contiguous())[0].cpu().double(), batch.regimes.cpu()
            extended = torch.cat([z, torch.ones_like(z[:1])])
            present, counts = regimes.unique_consecutive(return_counts=True)
            for regime, part in zip(present.tolist(), extended.split(counts.tolist(), dim=1), strict=True):
                sums[regime] += part @ part.T
        sums = self.cluster.total(sums)
        weights, means, covariances = Moments.of_sums(sums, torch.from_numpy(self.training.shares))
        # A regime with few rows borrows from the others, or its covariance would be singular.
        borrowed = (self.size / sums[:, -1:, -1:]).clamp(max=1) ** 2
        covariances = (1 - borrowed) * covariances + borrowed * (covariances.mean(0) + 1e-6 * torch.eye(self.size))
        return Moments(weights, means, covariances)

    @torch.no_grad()
    def _recondition(self, flow: Flow, random: np.random.Generator) -> None:
        batch = self.training.draw(random, 2048)
        x, weights = batch.x.flatten(0, 1).T.contiguous(), batch.weights.flatten().cpu().double()
        for layer in flow.layers:
            if isinstance(layer, Linear):
                values = x.cpu().double()
                mean = self.cluster.total(values @ weights)[:, None]
                layer.recondition(mean, self.cluster.total((values - mean) * weights @ (values - mean).T))
            x = layer(x)[0]
