"""Reduce the features, add up each regime's moments, and fit the mixing and the prior to them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch

from latentmap.errors import counted
from latentmap.learning.learners.linear.curvature import without_curvature
from latentmap.learning.learners.linear.reduction import Reduction, feature_basis, moments_of, reduce
from latentmap.learning.learners.linear.solving import Solution, Solver
from latentmap.learning.learners.misfit import NEGLIGIBLE, misfit
from latentmap.learning.learners.protocol import Learned, Problem
from latentmap.learning.measurement.linear import NoisyLinear
from latentmap.learning.measurement.marginals import Affine
from latentmap.learning.parts import Fit
from latentmap.learning.priors.conditionals import Coefficients
from latentmap.learning.priors.mechanisms import linear_mechanisms
from latentmap.learning.priors.prior import Prior
from latentmap.learning.priors.structure import Structure, obeying
from latentmap.learning.training.rows import TrainingRows
from latentmap.stats.matrices import Array

WORK = 3  # units of progress in one fit
SECOND = "linear again"  # the name of the fit to half of the rows, which `evaluate` compares with
_MOST_STARTS = 4
_EFFORT_OF_RIVAL = 0.25  # a model that holds settles quickly
_SEVERAL_STARTS_UP_TO = 24  # coordinates


@dataclass(frozen=True, eq=False)
class LinearFit:
    """A fit, with all the directions above the noise, and the share of their variance that is `curvature`."""

    reduction: Reduction
    curvature: float
    fit: Fit


class LinearLearner:
    """`first` is a fit of the same problem, where one has been made already."""

    name = "linear"

    def __init__(self, first: LinearFit | None = None) -> None:
        self.first = first

    def fit(self, problem: Problem) -> Learned:
        journal, structure = problem.trainer.journal, obeying(problem.study)
        journal.expect(WORK if self.first else 2 * WORK)
        first = self.first or fit_linear("linear", problem, structure)
        second = None
        if not journal.out_of_time():
            halved = replace(problem, rows=problem.rows.half())
            second = fit_linear(SECOND, halved, structure, may_be_clusters=not first.curvature).fit
        nuisance = first.fit.prior.structure.size - structure.size
        return Learned(
            first.fit,
            linear_mechanisms(problem.study, first.fit.prior),
            f"linear measurement with {counted(nuisance, 'nuisance direction')}, linear prior",
            second=None if journal.out_of_time() else second,
        )


def fit_linear(name: str, problem: Problem, structure: Structure, may_be_clusters: bool = True) -> LinearFit:
    """`name` tells this fit from the others in the checkpoint, and gives it a seed of its own.

    `may_be_clusters` is false where a fit to more rows has found that the curvature is no sign of clusters.
    """
    rows, journal = problem.rows, problem.trainer.journal

    def advance(activity: str, work: float) -> None:
        journal.advance("fitting half of the rows, to compare" if name == SECOND else activity, work)

    advance("finding the directions above the noise", 0)
    whole = reduce(rows, structure.size)
    straight, curvature = without_curvature(whole, rows, structure.size)
    advance("fitting the linear model", 1)
    fit = _fit_to_scores(name, straight, problem, structure, starts_for(structure))
    advance("fitting the linear model", 1)
    # Clusters, as of an unnamed batch, look like one curved sheet. Then the dropped directions were true ones.
    if (
        curvature
        and may_be_clusters
        and not journal.out_of_time()
        and misfit(fit, rows, structure.size).gap > NEGLIGIBLE
    ):
        brief = replace(problem, effort=problem.effort * _EFFORT_OF_RIVAL)
        rival = _fit_to_scores(f"{name} whole", whole, brief, structure, starts=1)
        if misfit(rival, rows, structure.size).gap <= NEGLIGIBLE / 2:
            fit, curvature = rival, 0.0
    advance("fitting the linear model", 1)
    return LinearFit(whole, curvature, fit)


def _fit_to_scores(name: str, reduction: Reduction, problem: Problem, structure: Structure, starts: int) -> Fit:
    rows, effort = problem.rows, problem.effort
    moments = moments_of(rows.through(lambda numbers, _: reduction.scores(numbers)))
    # With few features, their noise is poorly known until the study has had its say.
    learns_noise, size = reduction.is_whole, len(reduction.basis)
    noise_axes = reduction.projection.T * np.sqrt(reduction.noise) if learns_noise else np.eye(size)
    solver = Solver(name, structure, moments, int(rows.counts.sum()), torch.from_numpy(noise_axes), problem.trainer)
    nuisance = (reduction.factors if learns_noise else size) - structure.size
    estimate = solver.solve(nuisance, starts, effort, learns_noise=learns_noise)
    if learns_noise:
        estimate = solver.with_size_and_noise_learned(estimate, effort)
    solution = solver.solution(estimate)
    solution = with_signs(solution, reduction.basis.T @ solution.view.matrix.numpy())
    return Fit(_in_features(solution, reduction, rows, moments.weights.numpy()), solution.prior)


def _in_features(solution: Solution, reduction: Reduction, rows: TrainingRows, shares: Array) -> NoisyLinear:
    """The measurement of all features, in their own units, from that of the scores."""
    offset, basis, noise = feature_basis(rows, reduction)
    used = reduction.scaling.used
    scale = (solution.log_noise / 2).exp().numpy() if reduction.is_whole else 1
    noise[used] = scale * np.sqrt(reduction.noise) * reduction.scaling.spread[used]
    mixing, shift = (values.numpy() for values in solution.view)
    return NoisyLinear(offset + shift @ basis, basis.T @ mixing, noise, used, shares)


def starts_for(structure: Structure) -> int:
    return _MOST_STARTS if structure.size <= _SEVERAL_STARTS_UP_TO else 1


def with_signs(solution: Solution, loadings: Array) -> Solution:
    """The same model, in which each latent rises with the scaled features that it moves most."""
    flips, structure = torch.from_numpy(np.where((loadings**3).sum(axis=0) < 0, -1.0, 1.0)), solution.prior.structure
    own, (weight, mean, log_scale) = flips[list(structure.targets)], solution.prior.conditionals.coefficients
    prior = Prior(structure).double().requires_grad_(False)
    prior.conditionals.assign(Coefficients(own[:, None] * weight * flips, own * mean, log_scale))
    return replace(solution, view=Affine(solution.view.matrix * flips, solution.view.shift), prior=prior)
