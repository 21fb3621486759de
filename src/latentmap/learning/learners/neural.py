"""The learner for curved, noisy measurements.

It starts as the linear model, in which the curvature passes for nuisance. Rounds of training under the study's prior
then bend the measurement. After each, the linear learner realigns the codes, and drops those that have fallen silent.
"""

from __future__ import annotations

from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from latentmap.errors import counted
from latentmap.learning.learners.linear import learner as linear
from latentmap.learning.learners.linear.reduction import Reduction, feature_basis, moments_of
from latentmap.learning.learners.linear.solving import Solution, Solver
from latentmap.learning.learners.protocol import Learned, Problem
from latentmap.learning.measurement.linear import NoisyLinear
from latentmap.learning.measurement.marginals import Affine
from latentmap.learning.measurement.neural import Coder, LocalSpread, NoisyNeural
from latentmap.learning.parts import Fit
from latentmap.learning.priors.mechanisms import linear_mechanisms
from latentmap.learning.priors.prior import Prior
from latentmap.learning.priors.structure import Structure, obeying
from latentmap.learning.training.loop import Task
from latentmap.learning.training.optimisers import Adam
from latentmap.learning.training.rows import TrainingRows
from latentmap.learning.training.torch_state import one_thread, seeded
from latentmap.stats.matrices import Array

_HIDDEN = 96
_BATCH = 256
_VALIDATION_ROWS, _ROWS_FOR_A_SPREAD = 8000, 2000
_SEGMENT_STEPS = 200
_EFFORT_OF_SECOND = 0.6  # that fit only serves `evaluate` for comparison
_HIGHEST_BETA = 3
_SAFE_SHARE = 0.75  # of the way to the β at which the weakest latent would fall silent
_NUISANCE_PENALTY = 0.5  # what a nat costs more in the nuisance, so that spare codes fall silent first
_UNREDUCED_UP_TO = 128  # features; more are modelled through their directions above the noise
_QUIETEST_START = 0.05  # of an input's spread; with less noise, the network could not move
_SILENT = 0.2  # a code's variance, as a share of its noise's


class _Round(NamedTuple):
    """`pressure` is the share of the highest safe β that is used. A round that `prunes` finds the dimension."""

    segments: int
    rate: float
    pressure: float
    prunes: bool = False


_ROUNDS = (_Round(8, 1e-2, pressure=1, prunes=True), _Round(14, 1e-2, pressure=0.4), _Round(3, 2e-3, pressure=0))


class NeuralLearner:
    """`first` is a linear fit of the same problem, where one has been made already."""

    name = "neural"

    def __init__(self, first: linear.LinearFit | None = None) -> None:
        self.first = first

    def fit(self, problem: Problem) -> Learned:
        journal, structure = problem.trainer.journal, obeying(problem.study)
        segments = sum(round_.segments for round_ in _ROUNDS)
        journal.expect(2 * segments + linear.WORK * (1 if self.first else 2))
        first = self.first or linear.fit_linear("linear", problem, structure)
        fit, second = _Training("neural", problem, structure, first).run(), None
        if not journal.out_of_time():
            halved = replace(problem, rows=problem.rows.half(), effort=problem.effort * _EFFORT_OF_SECOND)
            start = linear.fit_linear(linear.SECOND, halved, structure, may_be_clusters=not first.curvature)
            second = _Training("neural again", halved, structure, start).run()
        nuisance = fit.prior.structure.size - structure.size
        return Learned(
            fit,
            linear_mechanisms(problem.study, fit.prior),
            f"neural measurement with {counted(nuisance, 'nuisance direction')}, linear prior",
            second=None if journal.out_of_time() else second,
            curves=tuple(problem.trainer.curves_of(f"{number} neural" for number in range(len(_ROUNDS)))),
        )


class _Training:
    """One fit, from a linear `start`. Its `name` tells it from the other in the checkpoint."""

    def __init__(self, name: str, problem: Problem, structure: Structure, start: linear.LinearFit) -> None:
        self.name, self.problem, self.structure, self.start = name, problem, structure, start
        self.trainer, self.device = problem.trainer, problem.trainer.journal.cluster.device
        self.reduction = reduction = _inputs(start.reduction, problem.rows)
        inputs = problem.rows.through(lambda numbers, _: reduction.scores(numbers).astype(np.float32))
        self.rows = inputs.stored(name.replace(" ", "-"))
        self.offset, self.basis, self.unexplained = feature_basis(problem.rows, reduction)

    def run(self) -> Fit:
        with seeded(self.trainer.seed_for(self.name)), one_thread():
            coder, prior = self._linear_coder(), self.start.fit.prior
            for number, round_ in enumerate(_ROUNDS):
                if self.trainer.journal.out_of_time():
                    break
                beta = 1 + round_.pressure * (self._safe_beta() - 1)
                self._train(f"{number} {self.name}", coder, prior, round_, beta)
                solution = self._aligned(f"{number} {self.name} alignment", coder, beta)
                coder, prior = coder.rebased(solution.view), solution.prior
        return Fit(self._in_features(coder.cpu().double().requires_grad_(False)), prior)

    def _in_features(self, coder: Coder) -> NoisyNeural:
        """The measurement of all features, in their own units, from the coder of the inputs."""
        scaling, noise = self.reduction.scaling, self.unexplained.copy()
        own = coder.log_noise.exp().numpy() if self.reduction.is_whole else np.sqrt(self.reduction.noise)
        noise[scaling.used] = own * scaling.spread[scaling.used]
        projection = np.zeros(self.basis.T.shape)
        projection[scaling.used] = self.reduction.projection / scaling.spread[scaling.used, None]
        shares = self.rows.counts / self.rows.counts.sum()
        return NoisyNeural(self.offset, projection, self.basis, noise, coder, shares)

    @torch.no_grad()
    def _linear_coder(self) -> Coder:
        """The coder that computes what the linear fit does."""
        measurement, scaling = self.start.fit.measurement, self.reduction.scaling
        assert isinstance(measurement, NoisyLinear)
        used, projection = scaling.used, self.reduction.projection / scaling.spread[scaling.used, None]
        noise = np.linalg.norm(projection * measurement.noise[used, None], axis=0).clip(_QUIETEST_START)
        coder = Coder(len(noise), len(noise), _HIDDEN)
        for network in (coder.encoder, coder.decoder):
            nn.init.eye_(network.straight.weight)
            nn.init.zeros_(network.straight.bias)
        coder.log_noise.copy_(torch.from_numpy(np.log(noise)))
        coder.log_sharpness.copy_(-coder.log_noise)
        view = (projection.T @ measurement.loadings[used], (measurement.offset - scaling.centre)[used] @ projection)
        coder = coder.rebased(Affine(*map(torch.from_numpy, view)))
        coder.decoder.first.reset_parameters()
        return coder.to(self.device)

    def _safe_beta(self) -> float:
        """A code falls silent where β exceeds 1 plus its ratio of signal to noise. No latent of the study may."""
        weakest = self.start.fit.measurement.reliability(self.start.fit.prior)[: self.structure.size].min()
        return float(min(1 + _SAFE_SHARE * weakest / max(1 - weakest, 1e-9), _HIGHEST_BETA))

    def _train(self, name: str, coder: Coder, start: Prior, round_: _Round, beta: float) -> None:
        cluster, (training, validation) = self.trainer.journal.cluster, self.rows.samplers()
        prior, size = Prior(start.structure).to(self.device), start.structure.size
        prior.conditionals.assign(start.conditionals.coefficients)
        local_spread = LocalSpread(self.rows.width, size, _HIDDEN).to(self.device)
        penalty = torch.zeros(size, device=self.device)
        penalty[self.structure.size :] = _NUISANCE_PENALTY if round_.prunes else 0

        def loss_of(x: Tensor, regimes: Tensor, weights: Tensor, random: np.random.Generator) -> Tensor:
            noise = torch.from_numpy(random.standard_normal((*x.shape[:2], size), np.float32)).to(self.device)
            noise, entropy = (noise, 0) if round_.prunes else local_spread(x, noise)
            return ((coder.loss(x, prior, regimes, noise, beta=beta, penalty=penalty) - entropy) * weights).sum()

        def loss(random: np.random.Generator) -> Tensor:
            return loss_of(*training.draw(random, _BATCH), random.spawn(cluster.size)[cluster.rank])

        @torch.no_grad()
        def held_out() -> float:
            random = np.random.default_rng(0)
            return float(cluster.total(loss_of(*validation.draw(random, _VALIDATION_ROWS), random)))

        modules, segments = nn.ModuleList([coder, prior, local_spread]), ceil(round_.segments * self.problem.length)
        task = Task(modules, loss, lambda moments, _: Adam(moments), held_out, round_.rate, _SEGMENT_STEPS)
        self.trainer.run(name, "training the neural measurement", task, segments, round_.segments)

    def _aligned(self, name: str, coder: Coder, beta: float) -> Solution:
        """The linear model of the coder's codes, without those that are silent."""

        @torch.no_grad()
        def codes(inputs: Array, _: Array) -> Array:
            return np.asarray(coder.encoder(torch.tensor(inputs, device=self.device)).cpu().double().numpy())

        # Trained with β, the coder overstates the variance of its noise that many times.
        noise_axes, rows = coder.root.detach().cpu().double().inverse() / beta**0.5, int(self.rows.counts.sum())
        solver = Solver(name, self.structure, moments_of(self.rows.through(codes)), rows, noise_axes, self.trainer)
        estimate = solver.solve(
            len(noise_axes) - self.structure.size, linear.starts_for(self.structure), self.problem.effort
        )
        solution = solver.solution(estimate, faintest=_SILENT)
        loadings = coder.decoder.straight.weight.detach().cpu().double() @ solution.view.matrix
        return linear.with_signs(solution, self.reduction.basis.T @ loadings.numpy())


def _inputs(reduction: Reduction, rows: TrainingRows) -> Reduction:
    """Inputs of variance about 1: the scaled features themselves, or the scores where features are many."""
    size = len(reduction.noise)
    if size <= _UNREDUCED_UP_TO:
        return replace(reduction, projection=np.eye(size), basis=np.eye(size), is_whole=True)
    spread = reduction.scores(rows.sample(_ROWS_FOR_A_SPREAD).numbers).std(axis=0)
    return replace(reduction, projection=reduction.projection / spread, basis=reduction.basis * spread[:, None])
