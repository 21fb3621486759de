"""From a fit's rows to its `Summary`.

Where a study has no edges and its conditions only shift their factors, a factor is a direction of the arms' changes,
just as in `discover`. Anywhere else, it is the model's own latent.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from latentmap.data.designs import design_of, domain_in_design
from latentmap.data.naming import suggestion
from latentmap.data.rows import Data, Rows
from latentmap.data.streaming import Stream
from latentmap.effects.experiment import Experiment, Source
from latentmap.effects.features import feature_changes
from latentmap.effects.measuring import FactorEffects, Measured, Reading, measure, p_of_directions, with_intervals
from latentmap.effects.responders import FEWEST_ROWS, LEAST_SHIFT, fit_mixture
from latentmap.effects.summary import Arms, Factors, Interactions, Replicates, Response, Summary
from latentmap.stats.design import Design
from latentmap.stats.matrices import Array, evenly
from latentmap.stats.moments import GroupMoments
from latentmap.stats.testing import FALSE_DISCOVERY_RATE, q_values
from latentmap.study import Study, coordinate_names
from latentmap.study.labels import combinations
from latentmap.study.nuisance import without_nuisance

_MOST_RESPONSES = 200  # arms, the strongest first; each mixture takes a moment to fit
_WIDE = 1.25  # times the control's spread
_CONTROL_ROWS = 5000


class Encoded(NamedTuple):
    """What the model makes of the rows, in `encode`'s units.

    Attributes:
        latents: With no prior. A prior would let a mean of many leak from other latents, and bend the scale.
        is_linear: Whether the features are linear in the latents.
    """

    latents: Array
    is_linear: bool


def comparable(study: Study, rows: Mapping[str, Rows]) -> dict[str, Rows]:
    """The datasets of the domains that have a reference; or all, if none has. There must be something to compare."""
    referenced = {study.datasets[name].domain for name in study.references if name in rows}
    kept = {name: one for name, one in rows.items() if not referenced or study.datasets[name].domain in referenced}
    if study.differences:
        return {name: one for name, one in rows.items() if name not in study.references}
    return kept if len(kept) > 1 and set(kept) - set(study.references) else {}


def summarise(study: Study, data: Data, encoded: Encoded) -> tuple[Summary, Array]:
    """The summary, and the sign by which each of the model's coordinates must be multiplied to agree with it.

    `study` is as modelled, `data` are the `comparable` datasets, and `encoded` has their rows one below the other.
    """
    rows, is_table, signs = data.rows, not data.has_images, np.ones(encoded.latents.shape[1])
    design = design_of(study, rows)
    covariates = {name: np.concatenate([one.covariates[name] for one in rows.values()]) for name in study.covariates}
    stream = Stream([one.features for one in rows.values()] if is_table else [encoded.latents])
    source = Source(
        stream, np.arange(len(encoded.latents)), covariates, study.measurement == "counts", data.columns or ()
    )
    experiment = Experiment.reduce(design, source)
    contrasts = experiment.contrasts

    named = coordinate_names(without_nuisance(study).dims)
    latents = tuple(latent for latent, own in named.items() for _ in own)
    targeted, main = _targets(study, design, latents)
    effects, units, scatter = _of_latents(experiment, encoded.latents[:, : len(latents)], targeted)
    agreement, own_shares, overlaps = np.full((3, len(latents)), np.nan)
    is_scalar = np.array([study.dims[latent] == 1 for latent in latents])
    if len(hit := np.flatnonzero(targeted[contrasts.is_measured].any(axis=0) & is_scalar)):
        measured = measure(experiment, targeted[:, hit], np.where(np.isin(main, hit), hit.searchsorted(main), -1))
        agreement[hit], own_shares[hit] = _directions_evidence(experiment, measured)
        overlaps[hit] = measured.overlaps
        if is_table and _only_shifts(study, encoded.is_linear):
            signs[hit] = np.where((targeted * effects.values)[:, hit].T @ measured.effects.values < 0, -1, 1).diagonal()
            effects = _with_columns(effects, hit, measured.effects)
            units[hit], scatter[:, hit] = np.nan, measured.residuals

    arms, is_kept = _arms(experiment, _in_batches_of_their_own(study, data)), contrasts.weights > 0
    of_replicates = np.where(is_kept[:, None], effects.values[design.arm_of_replicate] + scatter, np.nan)
    is_discordant = np.isin(np.arange(len(is_kept)), experiment.discordant)
    names = tuple(design.unit_of_replicate.tolist())
    summary = Summary(
        design.baseline,
        arms,
        feature_changes(design, source, contrasts.weights, bool(experiment.own)) if is_table else None,
        Factors(
            tuple(n for own in named.values() for n in own), latents, targeted, units, agreement, own_shares, overlaps
        ),
        effects,
        Replicates(
            "blocks" if _rows_look_grouped(data) else design.evidence,
            design.arm_of_replicate,
            names,
            design.sizes,
            of_replicates.astype(np.float32),
            ~is_kept,
            is_discordant,
        ),
        _interactions(experiment, arms),
        tuple(_responses(design, arms, encoded.latents * signs.astype(encoded.latents.dtype))),
    )
    return summary, signs


def _only_shifts(study: Study, is_linear: bool) -> bool:
    has_edges = study.graph.directed or study.graph.bidirected
    return not has_edges and (study.drafted or is_linear)


def _targets(study: Study, design: Design, latents: tuple[str, ...]) -> tuple[Array, Array]:
    """(arms, factors): where the study intervenes; and each arm's first target, or -1."""
    datasets = {(one.condition, domain_in_design(study, one.domain)): one for one in study.datasets.values()}
    places: dict[str, list[int]] = {}
    for place, latent in enumerate(latents):
        places.setdefault(latent, []).append(place)
    targeted, main = np.zeros((len(design.arms), len(latents)), bool), np.full(len(design.arms), -1)
    for number, arm in enumerate(design.arms):
        changes = () if arm.is_control else datasets[arm.condition, arm.domain].interventions
        own = [place for change in changes for place in places[change.latent]]
        targeted[number, own], main[number] = True, next(iter(own), -1)
    return targeted, main


def _of_latents(experiment: Experiment, latents: Array, targeted: Array) -> tuple[FactorEffects, Array, Array]:
    """The effects on the model's own latents, their units, and each replicate's distance from its arm."""
    design, contrasts = experiment.design, experiment.contrasts
    moments = GroupMoments.of(latents, design.replicate_of_row, "squares")
    is_usual = design.is_usual[design.arm_of_replicate]
    rows = int((moments.counts[is_usual] - 1).sum())
    changes, residuals = contrasts.changes(moments.means), contrasts.residuals(moments.means)
    within = moments.scatter[is_usual].sum(axis=0) / max(rows, 1)
    # The weights that read a latent were learned too, so a little of each other latent's change leaks into it.
    squares = changes**2 / latents.var(axis=0).clip(1e-12)
    leaks = (
        (squares.sum(axis=1, keepdims=True) - squares) * latents.var(axis=0) / np.median(np.bincount(design.arm_of_row))
    )
    least_p = np.where(targeted, p_of_directions(experiment, targeted), 0)
    reading = Reading(changes, residuals, residuals, within, contrasts.variances[:, None], leaks, targeted, least_p)
    effects, units = with_intervals(reading, contrasts, experiment.noise.scales.df, rows)
    return effects, units, residuals / units / np.sqrt(contrasts.weights.clip(1e-300))[:, None]


def _with_columns(effects: FactorEffects, columns: Array, others: FactorEffects) -> FactorEffects:
    joined = {field.name: np.array(getattr(effects, field.name)) for field in fields(effects)}
    for name, values in joined.items():
        values[..., columns] = getattr(others, name)
    return replace(effects, **joined)


def _directions_evidence(experiment: Experiment, measured: Measured) -> tuple[Array, Array]:
    """`Factors.agreement` and `Factors.own_shares`.

    Half of the replicates give a direction with twice the noise, so the halves' cosine follows from the noise.
    """
    noise, mixing = experiment.noise, measured.mixing
    errors = noise.trace * noise.contrasts.covariance_of(mixing).diagonal()
    squares, whole = (
        ((noise.whitening.white(mixing @ changes) ** 2).sum(axis=1) - np.nan_to_num(errors)).clip(1e-30)
        for changes in (experiment.changes, experiment.whole_changes)
    )
    has_halves = (mixing != 0) @ (experiment.design.replicates - 1) > 0
    return np.where(has_halves, squares / (squares + 2 * errors), np.nan), (1 - squares / whole).clip(0)


def _rows_look_grouped(data: Data) -> bool:
    """Whether a column that is called like a well or a plate groups the rows, though no unit is named."""
    columns = (name for found in data.findings if found.kind in ("unit", "one unit") for name in found.columns)
    return any(suggestion(name) in ("unit", "batch") for name in columns)


def _in_batches_of_their_own(study: Study, data: Data) -> set[tuple[str, str]]:
    apart = (study.datasets[name] for found in data.findings if found.kind == "own batch" for name in found.datasets)
    return {(dataset.condition, domain_in_design(study, dataset.domain)) for dataset in apart}


def _arms(experiment: Experiment, apart: set[tuple[str, str]]) -> Arms:
    design, contrasts = experiment.design, experiment.contrasts
    each = sparse.eye_array(len(design.arms), format="csr")
    return Arms(
        tuple(arm.condition for arm in design.arms),
        tuple(arm.domain for arm in design.arms),
        np.array([np.nan if arm.dose is None else arm.dose for arm in design.arms]),
        design.is_control,
        np.bincount(design.arm_of_replicate, contrasts.weights > 0).astype(int),
        np.bincount(design.arm_of_row),
        contrasts.precisions,
        contrasts.variances,
        contrasts.own_variances,
        experiment.sizes(each),
        np.where(design.is_control, np.nan, experiment.p_values(each)),
        contrasts.is_confounded | contrasts.is_confined | [(arm.condition, arm.domain) in apart for arm in design.arms],
    )


def _interactions(experiment: Experiment, arms: Arms) -> Interactions:
    parts, found = combinations(condition for condition, _ in arms.series), []
    for arm in np.flatnonzero(~arms.is_control).tolist():
        own = [arms.at(part, arms.domains[arm], arms.doses[arm]) for part in parts.get(arms.conditions[arm], ())]
        if own and None not in own:
            found.append((arm, *(part for part in own if part is not None)))
    mixing = sparse.lil_array((len(found), len(arms.conditions)))
    for place, (arm, *others) in enumerate(found):
        mixing[place, [arm, *others]] = [1, *[-1] * len(others)]
    return Interactions(tuple(found), experiment.sizes(mixing.tocsr()), experiment.p_values(mixing.tocsr()))


def _responses(design: Design, arms: Arms, latents: Array) -> Iterator[Response]:
    """Each arm's rows are scored along the direction of the latents that best tells them from the control's."""
    if design.baseline != "control":
        return
    acts = ~(q_values(arms.p_values) > FALSE_DISCOVERY_RATE) & ~arms.is_control & (arms.rows >= FEWEST_ROWS)
    order = np.argsort(design.arm_of_row, kind="stable")
    rows = np.split(order, np.cumsum(arms.rows)[:-1])
    controls = {arms.domains[arm]: latents[evenly(rows[arm], _CONTROL_ROWS)] for arm in np.flatnonzero(arms.is_control)}
    # A share of 40% with the least shift that can be told gives about this size.
    strongest = [arm for arm in np.argsort(-arms.sizes).tolist() if acts[arm] and arms.sizes[arm] > 0.3 * LEAST_SHIFT]
    inverses: dict[str, Array] = {}
    for arm in sorted(strongest[:_MOST_RESPONSES]):
        control, treated = controls[arms.domains[arm]], latents[rows[arm]]
        if len(control) < FEWEST_ROWS:
            continue
        if arms.domains[arm] not in inverses:
            covariance = np.atleast_2d(np.cov(control.T))
            ridge = np.trace(covariance) / len(control) * np.eye(len(covariance))
            inverses[arms.domains[arm]] = np.linalg.inv(covariance + ridge)
        weights = (inverses[arms.domains[arm]] @ (treated.mean(axis=0) - control.mean(axis=0))).astype(latents.dtype)
        mixture = fit_mixture(control @ weights, treated @ weights)
        # One wide hump may be rows that all respond, each to its own degree, or two humps that overlap.
        if mixture and not (mixture.high == 1 and mixture.spread > _WIDE):
            yield Response(arm, weights, mixture)
