"""Each arm's effect on each factor, with an interval that allows for the factor's direction having been fitted.

An effect is the arm's coefficient on the factor, in standard deviations of a control row along the factor's direction.

The directions are weighted sums of the arms' changes, so an arm's noise is in the direction along which it is measured.
What that adds to each inner product is known from the replicates, and is subtracted. That comes to multiplying only
different replicates with each other, as the cross-validated Mahalanobis distance does (Walther et al. 2016).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from latentmap.effects.experiment import Experiment
from latentmap.stats.contrasts import Contrasts
from latentmap.stats.directions import fit_directions
from latentmap.stats.matrices import Array, squared_lengths, sums_by
from latentmap.stats.noise import Noise
from latentmap.stats.testing import NORMAL_QUANTILE, VariancePrior, q_values

_LEAST_SIGNAL = 0.1  # of a direction's squared length; the correction for noise stops here, or it would divide by 0
_LEAST_OWN = 0.05  # of a direction's squared length that must lie outside the others' span, for it to be read apart
_REMAINDER = 0.1  # of a change's squared length. It is taken to be off its factors, so no strong arm decides alone
_ERRORS = 3  # standard errors by which a direction's squared length must exceed 0
_FEWEST_DF = 12  # with which some arms make a prior of their own


@dataclass(frozen=True, eq=False)
class FactorEffects:
    """(arms, factors), in standard deviations of a control row. It is part of the model folder's format.

    Attributes:
        standard_errors: NaN where nothing can be tested. They have `df` degrees of freedom.
        variances: The sampling variances along fixed directions, for differences between arms.
        unit_errors: For each factor, the relative standard error of the control's standard deviation.
    """

    values: Array
    standard_errors: Array
    df: Array
    variances: Array
    unit_errors: Array

    def intervals(self, arms: int | slice = slice(None)) -> tuple[Array, Array, Array]:
        """The lower and upper 95% limits, and the p-values against 0."""
        return interval(self.values[arms], self.standard_errors[arms], self.df[arms], self.unit_errors)


class Reading(NamedTuple):
    """The arms' changes in the factors' scores, before these have a unit.

    Attributes:
        changes: (arms, factors).
        residuals: (replicates, factors), as `Contrasts.residuals` gives them.
        along: The same of the values whose spread is the unit. `within` is their variance within a control replicate.
        multipliers: A change's variance is this multiple of the residuals' variance, plus `extra`.
        targeted: (arms, factors): where the study intervenes. Replicates scatter more there.
        least_p: No effect is surer than this, since its direction may be noise.
    """

    changes: Array
    residuals: Array
    along: Array
    within: Array
    multipliers: Array
    extra: Array
    targeted: Array
    least_p: Array


@dataclass(frozen=True, eq=False)
class Measured:
    """The effects, and what they were read with. `directions` and `weights` are (factors, coordinates).

    Attributes:
        directions: The change that an effect of one makes.
        weights: A change's product with them is its effect.
        mixing: (factors, arms). It sums the arms' changes to the directions.
        residuals: (replicates, factors): how far each replicate lies from its arm, in the effects' unit.
        overlaps: For each factor, the largest cosine between its direction and another's, in either sense.
    """

    effects: FactorEffects
    directions: Array
    weights: Array
    mixing: Array
    residuals: Array
    overlaps: Array


def measure(experiment: Experiment, pattern: Array, main: Array) -> Measured:
    """Fit the factors' directions to the arms' changes, and read every arm along all of them together.

    A factor's positive sense is the one in which most of its arms move it.

    Args:
        experiment: The replicates.
        pattern: (arms, factors): which arms may move which factors. Every factor needs one.
        main: Each arm's main factor, or -1.
    """
    noise, changes = experiment.noise, experiment.changes.astype(float)
    trace, trace_of_square = np.nan_to_num([noise.trace, noise.trace_of_square])
    variances = noise.contrasts.variances
    coefficients, mixing = _fitted(noise, changes, pattern, main)

    # From here on, each direction has the true length 1, as far as that can be told.
    each_arm = sparse.eye_array(len(changes), format="csr")
    shared = noise.contrasts.covariance_of(each_arm, mixing)  # of the arms' noise with the directions'
    squares = squared_lengths(noise.whitening.white(mixing @ changes))
    lengths = np.sqrt(np.maximum(squares - trace * (mixing @ shared).diagonal(), _LEAST_SIGNAL * squares + 1e-30))
    mixing, shared, coefficients = mixing / lengths[:, None], shared / lengths, coefficients * lengths
    directions, among = mixing @ changes, mixing @ shared
    duals, raw_lengths = noise.whitening.dual(directions), np.sqrt(squares + 1e-30) / lengths
    cosines = duals @ directions.T - trace * among
    # A direction that may be all noise must not disturb the reading of the others.
    is_real = among.diagonal() * np.sqrt(2 * trace_of_square) * _ERRORS <= raw_lengths**2 - trace * among.diagonal()
    cosines *= np.outer(is_real, is_real)
    np.fill_diagonal(cosines, 1)
    inverse = _inverse_where_told(cosines)
    effects = coefficients + (changes @ duals.T - trace * shared - coefficients @ cosines) @ inverse

    # The delta method: an arm's own noise, less what the directions take up of it, and the noise in their lengths.
    along = noise.duals @ directions.T
    residuals = along @ inverse
    ratios = (along**2).sum(axis=0) / np.maximum((residuals**2).sum(axis=0), 1e-300)
    real = effects * is_real
    left_with = shared - real @ among
    left = (variances - (real * (shared + left_with)).sum(axis=1))[:, None]
    multipliers = left * ratios.clip(1) + ratios * real * (2 * left_with + real * among.diagonal())
    remainders = (((changes - real @ directions) @ noise.probes().T) ** 2).sum(axis=1, keepdims=True)
    extra = (inverse @ among @ inverse).diagonal() * (remainders - left * trace_of_square).clip(0)
    # Noise that an arm shares with a direction enters as a square, and so does the estimate that is subtracted for it.
    subtracted = 2 * trace**2 / noise.scales.df.clip(1)[:, None]
    extra += (left_with @ inverse) ** 2 * (trace_of_square + subtracted)
    # What only the pattern shares out may as well belong to a factor that it does not name.
    extra += ~pattern * (effects - effects @ cosines @ inverse) ** 2
    # An arm that alone defines a factor has no effect on the others by construction, which is no certainty.
    multipliers = np.maximum(multipliers, variances[:, None] * ratios / 2)

    least_p = np.where(pattern, p_of_directions(experiment, pattern), 0)
    within = ((experiment.control_rows @ duals.T) ** 2).sum(axis=0) / raw_lengths**2
    # A whitening flatters the replicates that it was fitted to, and serves others less well than the true one would.
    # The spread that the true one gives lies halfway between.
    seen = noise.contrasts.residuals(experiment.means @ duals.T)
    flattery = ((seen**2).sum(axis=0) / np.maximum((along**2).sum(axis=0), 1e-300)).clip(0, 1)
    reading = Reading(
        effects, residuals, along / raw_lengths * flattery**0.25, within, multipliers, extra, pattern, least_p
    )
    found, units = with_intervals(reading, noise.contrasts, noise.scales.df, len(experiment.control_rows))
    scatter = residuals / units / np.sqrt(noise.contrasts.weights.clip(1e-300))[:, None]
    per_unit = units[:, None]
    overlaps = np.abs(cosines - np.eye(len(cosines))).max(axis=1).clip(max=1)
    return Measured(found, directions * per_unit, inverse @ duals / per_unit, mixing * per_unit, scatter, overlaps)


def with_intervals(reading: Reading, contrasts: Contrasts, scale_df: Array, rows: int) -> tuple[FactorEffects, Array]:
    """The effects in standard deviations of a control row, and these standard deviations.

    Args:
        reading: The changes of the scores.
        contrasts: Of the design.
        scale_df: The degrees of freedom behind each arm's weights.
        rows: The number behind `reading.within`.
    """
    design, total = contrasts.design, contrasts.df
    shares = design.is_usual / np.bincount(design.domain_of_arm, design.is_usual)[design.domain_of_arm]
    with np.errstate(divide="ignore", invalid="ignore"):
        # Welch and Satterthwaite: an arm's own spread and its baseline's, each with its own degrees of freedom.
        spreads, errors = _spreads(reading.residuals, reading.targeted, contrasts, scale_df)
        of_baseline, its_errors = (
            sums_by(design.domain_of_arm, shares[:, None] * x)[design.domain_of_arm] for x in (spreads, errors)
        )
        own = np.nan_to_num(contrasts.own_variances / contrasts.variances)[:, None]
        spread = own * spreads + (1 - own) * of_baseline
        own = own * spreads / spread
        df = np.minimum(1 / (own**2 * errors + (1 - own) ** 2 * its_errors), total)

        spreads, errors = _spreads(reading.along, reading.targeted, contrasts, scale_df)
        is_usual = design.is_usual[design.arm_of_replicate] & (contrasts.weights > 0)
        arms, sizes = design.arm_of_replicate[is_usual], design.sizes[is_usual]
        between = np.nan_to_num(np.average(spreads[arms] / contrasts.weights[is_usual, None], 0, sizes))
        within = reading.within * np.average(1 - 1 / sizes, weights=sizes)
        units = np.where(between + within > 0, np.sqrt(between + within), 1)
        of_between = np.maximum(errors[design.is_usual].mean(axis=0) / design.is_usual.sum(), 1 / np.float64(total))
        unit_errors = np.nan_to_num(np.sqrt((between**2 * of_between + within**2 / max(rows, 1)) / 2) / units**2)

        effects = reading.changes / units
        least = np.abs(effects) / -special.stdtrit(df, np.clip(reading.least_p, 1e-300, 0.999) / 2)
        standard_errors = np.fmax(np.sqrt(reading.multipliers * spread + reading.extra) / units, least)
    is_told = (contrasts.is_measured & ~contrasts.is_confounded)[:, None] & np.isfinite(df)
    sampling = np.where(is_told, contrasts.variances[:, None] * spread / units**2, np.nan)
    return FactorEffects(effects, np.where(is_told, standard_errors, np.nan), df, sampling, unit_errors), units


def interval(values: Array, standard_errors: Array, df: Array, unit_errors: Array) -> tuple[Array, Array, Array]:
    """The 95% limits, and the p-value against 0. The unit's relative error widens a limit by its distance from 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        half = special.stdtrit(df, 0.975) * standard_errors
        p_values = 2 * special.stdtr(df, -np.abs(values) / standard_errors)

    def limit(side: int) -> Array:
        plain = values + side * half
        return np.asarray(values + side * np.hypot(half, NORMAL_QUANTILE * unit_errors * plain))

    low, high = limit(-1), limit(1)
    # A scale cannot change a sign.
    return np.where(values > half, low.clip(0), low), np.where(values < -half, high.clip(max=0), high), p_values


def _fitted(noise: Noise, changes: Array, pattern: Array, main: Array) -> tuple[Array, Array]:
    """The arms' coefficients on the pattern, and the (factors, arms) weights that sum the changes to the directions."""
    white = noise.whitening.white(changes)
    error_variances = noise.contrasts.variances * np.nan_to_num(noise.trace) + _REMAINDER * (white**2).sum(axis=1)
    is_used = pattern.any(axis=1) & noise.contrasts.is_measured & (error_variances > 0)
    mixing, coefficients = np.zeros(pattern.T.shape), np.zeros(pattern.shape)
    fitted = fit_directions(white[is_used], pattern[is_used], 1 / error_variances[is_used], main[is_used])
    signs = np.where(error_variances[is_used] ** -0.5 @ fitted.effects < 0, -1, 1)
    mixing[:, is_used], coefficients[is_used] = signs[:, None] * fitted.mixing, signs * fitted.effects
    return coefficients, mixing


def _inverse_where_told(cosines: Array) -> Array:
    """Where some directions nearly sum to another, the data cannot share a change out among them. The pattern does."""
    values, axes = np.linalg.eigh(cosines)
    return np.asarray(axes[:, values > _LEAST_OWN] / values[values > _LEAST_OWN] @ axes[:, values > _LEAST_OWN].T)


def p_of_directions(experiment: Experiment, pattern: Array) -> Array:
    """For each factor, the test that any of the arms to which it was fitted has a change."""
    p_values = experiment.p_values(sparse.eye_array(len(pattern), format="csr"))
    return np.array([np.nanmin(q_values(p_values[own]), initial=1) for own in pattern.T])


def _spreads(residuals: Array, targeted: Array, contrasts: Contrasts, scale_df: Array) -> tuple[Array, Array]:
    """Each arm's moderated variance of each column, and one over its degrees of freedom.

    An effect's size varies between replicates, so the arms that hit a factor lend nothing to those that do not.
    """
    arm = contrasts.design.arm_of_replicate
    df = np.bincount(arm, contrasts.free)
    own = sums_by(arm, residuals**2) / np.maximum(df, 1e-9)[:, None]
    spreads, prior_df = np.zeros((2, *own.shape))
    for factor, (column, is_hit) in enumerate(zip(own.T, targeted.T, strict=True)):
        for is_member in (is_hit, ~is_hit):
            lenders = is_member if df[is_member].sum() >= _FEWEST_DF else np.ones(len(df), bool)
            prior = VariancePrior.fit(column[lenders], df[lenders])
            spreads[is_member, factor] = prior.moderate(column[is_member], df[is_member]).variances
            prior_df[is_member, factor] = prior.df
    # What the prior lends is in units of the arm's weights, which are themselves estimates.
    lent = prior_df / (prior_df + df[:, None])
    return spreads, 1 / np.minimum(prior_df + df[:, None], df.sum()) + lent**2 / scale_df[:, None]
