"""What to run next: the combinations and the cells of the condition-by-domain table that were not run."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from latentmap.effects.forecasts.forecasting import Forecaster
from latentmap.effects.forecasts.guesses import Guess
from latentmap.stats.matrices import Array
from latentmap.stats.testing import FALSE_DISCOVERY_RATE, q_values

_MOST_SINGLES, _MOST_CELLS = 40, 300  # the strongest are tried
_CLEAR = 2  # times the squared length that noise alone gives a change

_Candidate = tuple[str, str, float, Array, Array]


def suggestions(forecaster: Forecaster, factor: int | None, top: int) -> pd.DataFrame:
    """The `top` ones by their uncertainty, or by the size of their expected effect on a `factor`.

    Only conditions that clearly act are tried, each at its highest dose. A change that is mostly noise would be
    uncertain for that reason alone, and needs replicates rather than a new experiment.
    """
    changes, arms = forecaster.changes, forecaster.arms
    noise = changes.standard_noise.sum() * arms.variances
    is_clear = (changes.standard(changes.features.values) ** 2).sum(axis=1) > _CLEAR * noise
    acts = is_clear & ~(q_values(arms.p_values) > FALSE_DISCOVERY_RATE)
    strength = arms.sizes if factor is None else np.abs(changes.summary.effects.values[:, factor])
    highest = [int(series[-1]) for series in arms.series.values() if acts[series[-1]]]
    highest.sort(key=(-strength).__getitem__)
    rows = []
    for condition, domain, dose, change, half_widths in (*_pairs(forecaster, highest), *_cells(forecaster, highest)):
        effects, errors = change[changes.width :], half_widths[changes.width :]
        shown = int(np.abs(effects).argmax()) if factor is None else factor
        uncertainty = np.sqrt((changes.standard(half_widths) ** 2).mean())
        limits = effects[shown] - errors[shown], effects[shown] + errors[shown]
        rows.append(
            [condition, domain, dose, uncertainty, changes.summary.factors.names[shown], effects[shown], *limits]
        )
    table = pd.DataFrame(
        rows, columns=["condition", "domain", "dose", "uncertainty", "factor", "effect", "low", "high"]
    )
    order = np.argsort(-np.abs(table["uncertainty" if factor is None else "effect"].to_numpy(float)), kind="stable")
    return table.iloc[order[:top]].reset_index(drop=True)


def _pairs(forecaster: Forecaster, highest: list[int]) -> Iterator[_Candidate]:
    arms, study = forecaster.arms, forecaster.study
    singles = [arm for arm in highest if arms.conditions[arm] not in forecaster.parts][:_MOST_SINGLES]
    run = {(frozenset(forecaster.parts[name]), domain) for name, domain in arms.series if name in forecaster.parts}
    hard = {one.condition: one.hard for one in study.datasets.values()}
    unrun = [
        (a, b)
        for a, b in combinations(singles, 2)
        if arms.domains[a] == arms.domains[b]
        and (frozenset([arms.conditions[a], arms.conditions[b]]), arms.domains[a]) not in run
        and not hard[arms.conditions[a]] & hard[arms.conditions[b]]
    ]
    if not unrun:
        return
    trial, (ours, plain) = forecaster.pairs.trial, forecaster.pairs.predict(unrun)
    for (a, b), change, doubt in zip(unrun, plain if trial.gives_baseline else ours.change, ours.doubt, strict=True):
        name, dose = "+".join(sorted([arms.conditions[a], arms.conditions[b]])), arms.doses[a]
        half_widths = forecaster.changes.half_widths(Guess(change, doubt), trial)
        yield name, arms.domains[a], dose if dose == arms.doses[b] else np.nan, change, half_widths


def _cells(forecaster: Forecaster, highest: list[int]) -> Iterator[_Candidate]:
    arms, domains = forecaster.arms, forecaster.changes.features.domains
    doses = {arms.conditions[arm]: arms.doses[arm] for arm in highest}
    # A domain with hardly any rows, such as a rare cell type, is no place for an experiment.
    precisions = {arms.domains[arm]: arms.precisions[arm] for arm in np.flatnonzero(arms.is_control)}
    domains = tuple(
        name for name in domains if precisions.get(name, np.inf) >= np.median([*precisions.values()] or [0]) / 10
    )
    unrun = [(name, domain) for name in doses for domain in domains if (name, domain) not in arms.series]
    for condition, domain in unrun[:_MOST_CELLS]:
        found = forecaster.forecast([condition], None, domain)
        yield condition, domain, doses[condition], found.change, found.half_widths
