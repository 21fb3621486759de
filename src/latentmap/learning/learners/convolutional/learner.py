"""The neural learner for images: train the autoencoder, and read the latents and their prior off its codes."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from latentmap.errors import counted
from latentmap.learning.learners.convolutional.variational import Training
from latentmap.learning.learners.linear.reduction import moments_of
from latentmap.learning.learners.protocol import Learned, Problem
from latentmap.learning.measurement.convolutional import Convolutional, Straightening
from latentmap.learning.parts import Fit
from latentmap.learning.priors.mechanisms import linear_mechanisms
from latentmap.learning.priors.moments import regress
from latentmap.learning.priors.prior import Prior
from latentmap.learning.priors.structure import obeying
from latentmap.stats.matrices import Array

_SEGMENTS = (12, 48)  # without the study's prior, and under it
_EFFORT_OF_SECOND = 0.5
_SHARE_OF_FIRST_ROUND = 0.3  # of a time limit
_SAMPLE = 20_000
_BENDS = 150
_ROWS_A_BEND = 30
_RIDGE = 1e-4
_SILENT = 0.1  # of the prior's variance; a spare code that varies less says next to nothing


@dataclass(frozen=True)
class ConvolutionalLearner:
    """The problem's rows are the pixels of images of this `shape`."""

    shape: tuple[int, int, int]
    name = "neural"

    def fit(self, problem: Problem) -> Learned:
        journal, problem = problem.trainer.journal, replace(problem, rows=Training.stored(problem.rows))
        journal.expect((1 + _EFFORT_OF_SECOND) * sum(_SEGMENTS))
        fit, second = self._fitted("autoencoder", problem), None
        if not journal.out_of_time():
            journal.expect(sum(_SEGMENTS))
            halved = replace(problem, rows=problem.rows.half(), effort=problem.effort * _EFFORT_OF_SECOND)
            second = self._fitted("second autoencoder", halved)
        nuisance = fit.prior.structure.size - sum(problem.study.dims.values())
        return Learned(
            fit,
            linear_mechanisms(problem.study, fit.prior),
            f"convolutional measurement with {counted(nuisance, 'nuisance direction')}, linear prior",
            second=None if journal.out_of_time() else second,
            curves=tuple(problem.trainer.curves_of(["autoencoder under the study's prior"])),
        )

    def _fitted(self, name: str, problem: Problem) -> Fit:
        structure = obeying(problem.study)
        training = Training(name, problem.rows, self.shape, structure.size, problem.trainer)
        with problem.trainer.journal.time_limited_to(_SHARE_OF_FIRST_ROUND):
            training.without_the_study(_SEGMENTS[0], problem.effort)
        centre, turn = training.under_the_study(structure, _SEGMENTS[1], problem.effort)

        posteriors = problem.rows.through(lambda pixels, _: training.network.posteriors(pixels)).stored(f"{name} codes")
        both, _, regimes = posteriors.sample(_SAMPLE)
        codes, variances = np.hsplit(both, 2)
        straightening = _straightening(codes, centre, turn, structure.size)
        latents = posteriors.through(lambda both, _: straightening.latents(both[:, : len(centre)]))
        prior = Prior(structure.with_independent(straightening.axes.shape[1])).double().requires_grad_(False)
        regress(prior, moments_of(latents))

        is_reference = regimes == structure.reference if (regimes == structure.reference).sum() > 1 else regimes >= 0
        signal = straightening.latents(codes[is_reference]).var(axis=0)
        named, spare = np.hsplit(turn, [structure.size])
        noise = variances[is_reference].mean(axis=0) @ np.hstack([named, spare @ straightening.axes]) ** 2
        return Fit(Convolutional(training.finished(), straightening, signal / (signal + noise)), prior)


def _straightening(codes: Array, centre: Array, turn: Array, size: int) -> Straightening:
    named, spare = np.hsplit((codes - centre) @ turn, [size])
    bends = np.random.default_rng(0).standard_normal((size + 1, min(_BENDS, len(codes) // _ROWS_A_BEND)))
    bends[:size] /= np.sqrt(size)
    unfitted = Straightening(centre, turn, bends, np.zeros(0), np.zeros(0))
    terms = unfitted.curves(named)
    slopes = np.linalg.solve(terms.T @ terms + _RIDGE * len(terms) * np.eye(terms.shape[1]), terms.T @ spare)
    variances, axes = np.linalg.eigh(np.cov((spare - terms @ slopes).T))
    return replace(unfitted, slopes=slopes, axes=axes[:, variances > _SILENT][:, ::-1].copy())
