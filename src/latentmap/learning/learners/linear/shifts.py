"""The linear model of a screen, in closed form.

The factors' directions come from the arms' changes, as in `discover`. The rows' covariance within the arms is then
shared out among the factors, the nuisance and each feature's own noise. Most of this is in units of that noise.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from scipy import linalg, sparse

from latentmap.data.streaming import Stream
from latentmap.effects.experiment import Experiment, Source
from latentmap.effects.measuring import measure
from latentmap.errors import counted
from latentmap.learning.learners.protocol import Learned, Problem
from latentmap.learning.measurement.linear import Scoring
from latentmap.learning.measurement.protocol import require_directions
from latentmap.learning.parts import Fit
from latentmap.learning.priors.conditionals import Coefficients
from latentmap.learning.priors.prior import Prior
from latentmap.learning.priors.structure import Structure, obeying
from latentmap.learning.training.rows import SampleSize, TrainingRows
from latentmap.learning.training.screens import Screen
from latentmap.stats.design import Design
from latentmap.stats.directions import effects_along
from latentmap.stats.factor_analysis import noise_edge
from latentmap.stats.matrices import Array, sums_by
from latentmap.stats.testing import SIGNIFICANT, q_values
from latentmap.stats.whitening import Whitening, feature_scale
from latentmap.study.nuisance import without_nuisance

_SAMPLE = SampleSize(cells=20_000_000, fewest=3000, most=50_000)
_FAINTEST = 0.05  # of the noise's variance, for any latent
_ROWS_A_FEATURE = 4  # with fewer, the covariance must be shrunk
_MOST_FACTORS = 0.9
_ROWS_TO_COMPARE = 3000
_AGREEMENT = 0.8  # the correlation of two fits' scores
_PRIOR_DF = 20  # with which a conditional's spread is drawn toward the usual one


@dataclass(frozen=True, eq=False)
class ShiftLearner:
    """It holds its `first` fit already, by which `auto` judges whether the likelihood finds the same factors."""

    screen: Screen
    experiment: Experiment
    structure: Structure
    first: Fit
    name = "linear"

    @classmethod
    def of(cls, problem: Problem, screen: Screen) -> ShiftLearner:
        journal, structure = problem.trainer.journal, obeying(problem.study)
        journal.advance("measuring each replicate", 0)
        source = Source(Stream([cast(Any, problem.rows)]), screen.rows, screen.covariates, False, screen.features)
        experiment = Experiment.reduce(screen.design, source)
        require_directions(len(experiment.preprocessor.columns), structure.size)
        journal.advance("fitting the linear model", 0)
        return cls(screen, experiment, structure, _fit(problem, screen, experiment, structure))

    def shows_most_factors(self, problem: Problem) -> bool:
        """Whether they change a mean clearly. A change of spread alone is for the likelihood to find."""
        pattern, _ = _pattern(problem, self.screen, self.experiment.contrasts.is_measured)
        is_clear = q_values(self.experiment.p_values(sparse.eye_array(len(pattern), format="csr"))) < SIGNIFICANT
        return bool(pattern[is_clear].any(axis=0).sum() > _MOST_FACTORS * pattern.any(axis=0).sum())

    def contradicts(self, other: Fit, problem: Problem) -> bool:
        """Whether the `other` fit gives the rows other scores on any factor that a condition moves."""
        pattern, _ = _pattern(problem, self.screen, self.experiment.contrasts.is_measured)
        numbers = problem.rows.sample(_ROWS_TO_COMPARE).numbers
        ours, theirs = (fit.measurement.infer(numbers, fit.prior).T for fit in (self.first, other))
        return any(abs(np.corrcoef(ours[i], theirs[i])[0, 1]) < _AGREEMENT for i in np.flatnonzero(pattern.any(axis=0)))

    def fit(self, problem: Problem) -> Learned:
        screen, experiment, structure, fit = self.screen, self.experiment, self.structure, self.first
        journal = problem.trainer.journal
        journal.expect(1)
        journal.advance("fitting half of the replicates, to compare", 0)
        half, second = experiment.among(screen.design.folds(2, problem.trainer.seed) == 0), None
        if half.contrasts.is_measured[~screen.design.is_control].any() and not journal.out_of_time():
            second = _fit(problem, screen, half, structure)
        nuisance = fit.prior.structure.size - sum(without_nuisance(problem.study).dims.values())
        description = (
            f"linear measurement with {counted(nuisance, 'nuisance direction')}, fitted to the changes of means"
        )
        return Learned(fit, fit.prior, description, second=second)


class _Spread(NamedTuple):
    """How rows lie about their arm's mean, in units of each feature's `noise`.

    Attributes:
        whitening: Their covariance, which is 1 off its axes.
        residuals: Of some rows. Each has its arm in `arms`, and its share of a degree of freedom in `df`.
    """

    noise: Array
    whitening: Whitening
    residuals: Array
    arms: Array
    df: Array

    @classmethod
    def of(cls, by_arm: TrainingRows, means: Array, used: Array) -> _Spread:
        numbers, _, arms = by_arm.through(lambda numbers, _: numbers[:, used]).sample(_SAMPLE.rows(len(used)))
        scale, residuals, df = feature_scale(numbers), numbers - means[:, used][arms], 1 - 1 / by_arm.counts[arms]
        if df.sum() >= _ROWS_A_FEATURE * len(used):
            found = Whitening.of_covariance(residuals.T @ residuals / df.sum(), int(df.sum()), scale)
        else:
            found = Whitening.of_residuals(residuals, df.sum(), scale)
        noise, variances = found.scale * np.sqrt(found.floor), (found.variances / found.floor).clip(1)
        residuals /= noise
        return cls(noise, Whitening(np.ones(len(used)), found.axes, variances), residuals, arms, df)

    def score_variances(self, directions: Array) -> Array:
        """Of a row's coefficient on each direction alone."""
        return np.asarray(1 / (self.whitening.white(directions) ** 2).sum(axis=1))


def _fit(problem: Problem, screen: Screen, experiment: Experiment, structure: Structure) -> Fit:
    design, used = experiment.design, experiment.preprocessor.columns
    by_arm = screen.by_arm(problem.rows, experiment.contrasts.weights > 0)
    moments = by_arm.moments("squares")
    counts, spread = moments.counts, _Spread.of(by_arm, moments.means, used)
    baselines = _baselines(design, moments.means, counts)
    changes = (moments.means - baselines[design.domain_of_arm]) * experiment.contrasts.is_measured[:, None]

    pattern, main = _pattern(problem, screen, experiment.contrasts.is_measured)
    directions = _directions(experiment, pattern, main, changes, counts, spread)
    is_moved = np.abs(directions[:, used]).max(axis=1) > 0
    directions[is_moved] *= np.sqrt(spread.score_variances(directions[is_moved][:, used] / spread.noise))[:, None]
    factors, offsets = directions[:, used] / spread.noise, (baselines - baselines[0])[:, used] / spread.noise
    # A score has the variance 1 now. What the features' own noise does not explain of it is the factor's.
    variances = np.ones(len(factors))
    variances[is_moved] = (1 - 1 / (factors[is_moved] ** 2).sum(axis=1)).clip(_FAINTEST)
    nuisance = _nuisance(spread, factors * np.sqrt(variances)[:, None], structure.size - is_moved.sum())
    # A latent that no condition moves can only be some of the nuisance.
    factors[~is_moved], nuisance = np.split(nuisance, [np.count_nonzero(~is_moved)])
    nuisance, levels = _with_domains(factors, nuisance, offsets)

    latents = levels[design.domain_of_arm]
    white_factors, white_changes = (spread.whitening.white(x) for x in (factors, changes[:, used] / spread.noise))
    latents[:, : len(factors)] += effects_along(white_factors, white_changes, pattern & is_moved)
    loadings, variances = np.vstack([factors, nuisance]), np.pad(variances, (0, len(nuisance)), constant_values=1)
    structure = structure.with_independent(len(loadings) - structure.size)
    prior = _prior(
        structure,
        np.array(structure.table)[screen.regime_of_arm(problem.rows)],
        latents,
        counts,
        variances,
        loadings,
        spread,
    )

    in_features = np.pad(directions, ((0, len(nuisance)), (0, 0)))
    in_features[:, used] = loadings * spread.noise
    noise = np.sqrt(moments.merged().pooled_covariance())
    noise[used] = spread.noise
    means = np.average(latents, 0, counts)
    variances[: len(factors)] += np.average((latents - means)[:, : len(factors)] ** 2, 0, counts)
    shares = problem.rows.counts / problem.rows.counts.sum()
    return Fit(Scoring(baselines[0], in_features.T, noise, used, shares, means, variances, len(factors)), prior)


def _baselines(design: Design, means: Array, counts: Array) -> Array:
    """(domains, features). A domain whose baseline has no rows here gets the mean of all that have."""
    is_usual, domain = design.is_usual & (counts > 0), design.domain_of_arm
    weights = np.where(is_usual, 1, 1e-12 * counts + 1e-300) * (design.baseline != "zero")
    return np.asarray(sums_by(domain, weights[:, None] * means) / np.bincount(domain, weights).clip(1e-300)[:, None])


def _pattern(problem: Problem, screen: Screen, is_measured: Array) -> tuple[Array, Array]:
    """Which of the study's coordinates each arm moves, and the first of them, which a draft makes its main factor."""
    study, regime_of_arm = without_nuisance(problem.study), screen.regime_of_arm(problem.rows)
    pattern, main = np.zeros((len(regime_of_arm), sum(study.dims.values())), bool), np.full(len(regime_of_arm), -1)
    for arm in np.flatnonzero(is_measured):
        dataset = study.datasets[problem.study.regimes[regime_of_arm[arm]][0]]
        if targets := [study.spans[change.latent].start for change in dataset.interventions]:
            pattern[arm, targets], main[arm] = True, targets[0]
    return pattern, main


def _directions(
    experiment: Experiment, pattern: Array, main: Array, changes: Array, counts: Array, spread: _Spread
) -> Array:
    """(coordinates, all features), or zeros where the changes do not tell.

    A factor that varies among the rows lies along their axes. So the part of a direction that lies off these is shrunk
    by the share of it that noise explains (James and Stein 1961).
    """
    is_hit, directions = pattern.any(axis=0), np.zeros((pattern.shape[1], changes.shape[1]))
    if is_hit.any():
        measured = measure(experiment, pattern[:, is_hit], np.where(main < 0, -1, np.cumsum(is_hit)[main] - 1))
        found, axes = experiment.whitening.coloured(measured.directions) / spread.noise, spread.whitening.axes
        off, variances = found - found @ axes.T @ axes, measured.mixing**2 @ (1 / counts.clip(1))
        chance = variances * (axes.shape[1] - len(axes)) / (off**2).sum(axis=1).clip(1e-300)
        of_all = measured.mixing @ changes
        of_all[:, experiment.preprocessor.columns] = (
            found - off * chance.clip(max=1 - _FAINTEST)[:, None]
        ) * spread.noise
        directions[is_hit] = of_all
    return directions


def _nuisance(spread: _Spread, factors: Array, least: int) -> Array:
    """The loadings of what the `factors` leave of the rows' covariance, strongest first, and at `least` so many."""
    axes, excess, width = spread.whitening.axes, spread.whitening.variances - 1, factors.shape[1]
    span = linalg.orth(np.vstack([axes, factors, np.random.default_rng(0).standard_normal((least, width))]).T)
    of_axes, of_factors = axes @ span, factors @ span
    variances, turn = np.linalg.eigh(of_axes.T * excess @ of_axes - of_factors.T @ of_factors)
    chance = max(noise_edge(max(spread.df.sum(), 1), width) - 1, _FAINTEST)
    count = np.clip((variances > chance).sum(), least, width - np.count_nonzero(factors.any(axis=1)))
    return np.asarray((span @ turn * np.sqrt(variances.clip(_FAINTEST))).T[::-1][:count])


def _with_domains(factors: Array, nuisance: Array, offsets: Array) -> tuple[Array, Array]:
    """The nuisance with what the factors' scores do not see of the domains' `offsets`, and the latents in each domain.

    The domains differ in the first coordinates of the nuisance only.
    """
    if not offsets.any():
        return nuisance, np.zeros((len(offsets), len(factors) + len(nuisance)))
    duals = factors - factors @ nuisance.T @ np.linalg.solve(np.eye(len(nuisance)) + nuisance @ nuisance.T, nuisance)
    along = np.linalg.lstsq(duals @ factors.T, duals @ offsets.T)[0].T
    left = offsets - along @ factors
    _, strengths, axes = np.linalg.svd(np.vstack([nuisance, np.sqrt(_FAINTEST) * linalg.orth(left.T).T]), False)
    nuisance = (strengths[:, None] * axes)[strengths > 1e-6][: factors.shape[1] - len(factors)]
    beside = np.linalg.lstsq(nuisance.T, left.T)[0]
    turn = np.linalg.qr(beside[:, 1:], mode="complete").Q
    return turn.T @ nuisance, np.hstack([along, beside.T @ turn])


def _prior(
    structure: Structure,
    table: Array,
    latents: Array,
    counts: Array,
    variances: Array,
    loadings: Array,
    spread: _Spread,
) -> Prior:
    """Each conditional has the mean and the variance of all the arms that follow it, and so of all their doses.

    `table` has each arm's conditionals, `latents` its means, and `variances` are the usual ones within an arm.
    """

    def totals(values: Array) -> Array:
        return np.bincount(table.ravel(), np.broadcast_to(values, table.shape).ravel(), len(structure.targets))

    rows, targets = totals(counts[:, None]).clip(1), list(structure.targets)
    means = totals(counts[:, None] * latents) / rows
    between = totals(counts[:, None] * (latents - means[table]) ** 2) / rows
    scores = spread.residuals @ spread.whitening.dual(loadings).T
    squares = sums_by(spread.arms, scores**2)
    squares = np.pad(squares, ((0, len(table) - len(squares)), (0, 0)))
    squares *= spread.df.sum() / squares.sum(axis=0).clip(1e-300)
    df = totals(np.bincount(spread.arms, spread.df, len(table))[:, None])
    wider = (totals(squares) - df) / (df + _PRIOR_DF) * spread.score_variances(loadings)[targets]
    log_scales = np.log((variances[targets] + wider).clip(_FAINTEST * variances[targets]) + between) / 2
    prior = Prior(structure).double().requires_grad_(False)
    weights = torch.zeros(len(targets), structure.size)
    prior.conditionals.assign(Coefficients(weights, torch.from_numpy(means), torch.from_numpy(log_scales)))
    return prior
