"""From the regimes' moments to a mixing and a prior that obeys the study."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from latentmap.learning.learners.linear.likelihood import Estimate, Likelihood
from latentmap.learning.learners.linear.starts import Starts
from latentmap.learning.measurement.marginals import Affine, residuals
from latentmap.learning.priors.conditionals import Coefficients
from latentmap.learning.priors.moments import Moments
from latentmap.learning.priors.prior import Prior
from latentmap.learning.priors.structure import Structure
from latentmap.learning.training.loop import Trainer
from latentmap.learning.training.quasi_newton import descend
from latentmap.learning.training.torch_state import one_thread

_STEPS_A_ROUND = 250  # a round is what a checkpoint keeps
_ROUNDS = 8
_FEWEST_STEPS = 40
_SETTLED = 0.05  # nats, over all rows
_SETTLED_A_PARAMETER = 0.005
_SAME_OPTIMUM = 1  # nats, over all rows
_NO_NOISE = math.log(1e-14)
_FAINTEST_NUISANCE = 0.05  # its variance, as a share of the noise's
_THREADS_PAY_FROM = 120  # directions


@dataclass(frozen=True, eq=False)
class Solution:
    """y = view(latents) + noise. The latents follow `prior`, and end with the nuisance."""

    view: Affine
    log_noise: Tensor
    prior: Prior


class Solver:
    """Fits y, of which `moments` are known. Source k of its noise adds column k of `noise_axes` times a normal.

    It works in coordinates that are white within the regimes, where all parameters have a like scale.
    """

    def __init__(
        self, name: str, structure: Structure, moments: Moments, rows: int, noise_axes: Tensor, trainer: Trainer
    ) -> None:
        self.name, self.structure, self.rows, self.trainer = name, structure, rows, trainer
        within = torch.einsum("r,rij->ij", moments.weights, moments.covariances)
        scale = moments.overall().covariances[0].diagonal().sqrt()
        variances, axes = torch.linalg.eigh(within / scale / scale[:, None])
        self.whitener = (axes / variances.clamp(min=1e-12).sqrt()) @ axes.T / scale
        white = moments.mapped(self.whitener, torch.zeros_like(scale))
        self.likelihood = Likelihood(structure, white, rows, self.whitener @ noise_axes)
        self.starts = Starts(structure, white, rows, self.likelihood.noise_axes)
        self._descents = 0
        # Chance alone gains half a nat a parameter. With edges, small gains can still lead along a flat valley.
        self._negligible_gain = 0 if any(structure.contexts) else _SETTLED_A_PARAMETER * len(scale) * structure.size

    def solve(self, nuisance: int, starts: int, effort: float, *, learns_noise: bool = False) -> Estimate:
        """The best of several starts. The first follows the changes in the moments, and the others are random.

        It stops once two of them reach the same optimum.
        """
        random = torch.Generator().manual_seed(self.trainer.seed_for(self.name))
        best = self.improved(self.starts.informed(nuisance), effort, learns_noise=learns_noise)
        for _ in range(starts - 1):
            if self.trainer.journal.out_of_time():
                break
            rival = self.improved(self.starts.random(nuisance, random), effort, learns_noise=learns_noise)
            gain = self.total_loss(best) - self.total_loss(rival)
            if abs(gain) <= _SAME_OPTIMUM * self.likelihood.overdispersion(self.total_loss(best) / self.rows):
                break
            if gain > 0:
                best = rival
        return best

    def improved(self, estimate: Estimate, effort: float, *, learns_noise: bool = False) -> Estimate:
        """After one descent from `estimate`. Descents are numbered, so that a resumed fit finds each one again."""
        journal, likelihood = self.trainer.journal, self.likelihood
        self._descents += 1
        steps = min(max(round(_STEPS_A_ROUND * _ROUNDS * effort), _FEWEST_STEPS), _STEPS_A_ROUND)

        def loss_of(point: Tensor) -> Tensor:
            trial = likelihood.unpacked(point)
            return likelihood.loss(trial if learns_noise else trial._replace(log_noise=estimate.log_noise))

        def tolerance(loss: float) -> float:
            return max(_SETTLED * likelihood.overdispersion(loss), self._negligible_gain) / self.rows

        def one_round(start: Tensor) -> Tensor:
            """The point reached, followed by 1 if it has settled: the checkpoint keeps one tensor."""
            # The first descent is what a very short time limit returns, so a small one is worth finishing.
            is_urgent = self._descents > 1 or len(self.whitener) >= _THREADS_PAY_FROM
            should_stop = journal.is_late if is_urgent else lambda: False
            with one_thread(len(self.whitener) < _THREADS_PAY_FROM):
                found, has_settled = descend(loss_of, start, steps, tolerance, should_stop)
            return torch.cat([found, found.new_tensor([has_settled])])

        point = likelihood.packed(estimate)
        for number in range(math.ceil(_ROUNDS * effort)):
            outcome = journal.once(f"{self.name} {self._descents} {number}", partial(one_round, point))
            point, has_settled = outcome[:-1], bool(outcome[-1])
            if journal.cluster.anyone(has_settled) or journal.out_of_time():
                break
        return likelihood.unpacked(point)

    def total_loss(self, estimate: Estimate) -> float:
        """In nats, over all rows."""
        return self.rows * float(self.likelihood.loss(estimate))

    def with_size_and_noise_learned(self, estimate: Estimate, effort: float) -> Estimate:
        """Adds nuisance directions, or drops all noise, where Schwarz's criterion (BIC) prefers that."""
        size = len(self.whitener)

        def criterion(rival: Estimate, has_noise: bool = True) -> float:
            columns = rival.view.matrix.shape[1]
            parameters = columns * size - math.comb(columns - self.structure.size, 2) + (size if has_noise else 0)
            return self.total_loss(rival) + parameters * math.log(self.rows) / 2

        while estimate.view.matrix.shape[1] < size and not self.trainer.journal.out_of_time():
            grown = self.improved(self.starts.with_more_nuisance(estimate, 1), effort, learns_noise=True)
            if criterion(grown) > criterion(estimate):
                break
            estimate = grown
        noiseless = estimate._replace(log_noise=torch.full_like(estimate.log_noise, _NO_NOISE))
        noiseless = self.improved(
            self.starts.with_more_nuisance(noiseless, size - estimate.view.matrix.shape[1]), effort
        )
        return noiseless if criterion(noiseless, has_noise=False) < criterion(estimate) else estimate

    def solution(self, estimate: Estimate, faintest: float = _FAINTEST_NUISANCE) -> Solution:
        """In y's own coordinates. The nuisance is turned to its principal axes, and the faint ones are dropped.

        An axis is faint if its variance, beside the latents' own directions, is under `faintest` times the noise's.
        """
        size, (response, offset) = self.structure.size, estimate.view
        departures, noise_axes = self.likelihood.departures, self.likelihood.noise_axes
        innovations = residuals(estimate.coefficients, departures.targets).rows(departures.reference)
        over_noise = torch.linalg.solve(noise_axes * (estimate.log_noise / 2).exp(), response)
        beside_latents = torch.linalg.qr(over_noise).R[size:, size:]
        _, strengths, turn = torch.linalg.svd(beside_latents, full_matrices=False)
        nuisance = response[:, size:] @ turn[strengths**2 > faintest].T
        mixing = torch.cat([response[:, :size] @ innovations.matrix, nuisance], dim=1)
        view = Affine(torch.linalg.solve(self.whitener, mixing), torch.linalg.solve(self.whitener, offset))
        count, pad = nuisance.shape[1], torch.nn.functional.pad
        weight, mean, log_scale = estimate.coefficients
        prior = Prior(self.structure.with_independent(count)).double().requires_grad_(False)
        padded = Coefficients(pad(weight, (0, count, 0, count)), pad(mean, (0, count)), pad(log_scale, (0, count)))
        prior.conditionals.assign(padded)
        return Solution(view, estimate.log_noise, prior)
