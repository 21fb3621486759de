"""The tidy tables of `Model.effects`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from latentmap.effects.curves import fit_curve
from latentmap.effects.measuring import interval
from latentmap.effects.summary import Summary
from latentmap.stats.matrices import Array
from latentmap.stats.testing import q_values


def effects(summary: Summary) -> pd.DataFrame:
    """Each arm's effect on each factor. `target` says whether the study names the factor as the condition's."""
    treated, found = np.flatnonzero(~summary.arms.is_control), summary.effects
    low, high, p_values = (values[treated].ravel() for values in found.intervals())
    arms = np.repeat(treated, len(summary.factors.names))
    return _named(summary, arms).assign(
        factor=np.tile(summary.factors.names, len(treated)),
        effect=found.values[treated].ravel(),
        low=low,
        high=high,
        q=q_values(p_values),
        units=_units(summary)[arms],
        target=summary.factors.targeted[treated].ravel(),
    )


def conditions(summary: Summary) -> pd.DataFrame:
    """Whether each arm changes anything at all, and the length of its whole change."""
    arms, treated = summary.arms, np.flatnonzero(~summary.arms.is_control)
    return _named(summary, treated).assign(
        size=arms.sizes[treated],
        q=q_values(arms.p_values)[treated],
        units=_units(summary)[treated],
        rows=arms.rows[treated],
        hidden_by_batch=arms.is_hidden[treated],
    )


def units(summary: Summary) -> pd.DataFrame:
    """Each replicate's own effects, the controls' included. Without a unit, blocks of rows stand in for replicates."""
    replicates, count = summary.replicates, len(summary.factors.names)
    return _named(summary, np.repeat(replicates.arms, count)).assign(
        unit=np.repeat(replicates.names, count),
        factor=np.tile(summary.factors.names, len(replicates.arms)),
        effect=replicates.effects.ravel(),
        rows=np.repeat(replicates.rows, count),
        control=np.repeat(summary.arms.is_control[replicates.arms], count),
        outlier=np.repeat(replicates.is_outlier, count),
    )


def factors(summary: Summary) -> pd.DataFrame:
    """Whether each factor's direction repeats, and how much of it the targets' own transcripts would be."""
    found = summary.factors
    targets = [len({summary.arms.conditions[arm] for arm in np.flatnonzero(own)}) for own in found.targeted.T]
    columns = {"conditions": targets, "agreement": found.agreement, "own_transcript": found.own_shares}
    return pd.DataFrame({"factor": found.names} | columns)


def doses(summary: Summary) -> pd.DataFrame:
    """The curve of each condition on each of its factors. `half_dose` is NaN where the doses do not reach it."""
    arms, found, rows = summary.arms, summary.effects, []
    for (condition, domain), series in arms.series.items():
        own = series[arms.doses[series] > 0]
        for factor in np.flatnonzero(summary.factors.targeted[series[0]]) if len(own) > 1 else ():
            variances, alone = found.variances[own, factor], arms.own[own] / arms.variances[own]
            shared = np.sqrt(variances * (1 - alone).clip(0))  # all doses have the same control
            covariance = np.diag(variances * alone) + np.outer(shared, shared)
            curve = fit_curve(arms.doses[own], found.values[own, factor], covariance, found.df[own, factor].mean())
            half = curve.half if np.isfinite(curve.low) else np.nan
            name = summary.factors.names[factor]
            rows.append([condition, domain, name, half, curve.low, curve.high, curve.top, curve.half, curve.slope])
    columns = ["condition", "domain", "factor", "half_dose", "low", "high", "curve_top", "curve_half", "curve_slope"]
    return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(columns[3:], float))


def domains(summary: Summary) -> pd.DataFrame:
    """Each effect less its mean in the other domains, for the factors that the condition hits in any of them."""
    arms = summary.arms
    alike: dict[tuple[str, str], list[int]] = {}
    for arm in np.flatnonzero(~arms.is_control).tolist():
        alike.setdefault((arms.conditions[arm], str(arms.doses[arm])), []).append(arm)
    sums = [
        (arm, factor, own, np.where(np.array(own) == arm, 1, -1 / (len(own) - 1)))
        for own in alike.values()
        if len(own) > 1
        for factor in np.flatnonzero(summary.factors.targeted[own].any(axis=0))
        for arm in own
    ]
    return _contrasted(summary, sums, "elsewhere", share_a_control=False)


def pairs(summary: Summary) -> pd.DataFrame:
    """Each combination's effect less the sum of its parts'. `size` and `size_q` are of all that it leaves over."""
    found, count = summary.interactions, len(summary.factors.names)
    sums = [(own[0], q, list(own), np.r_[1, -np.ones(len(own) - 1)]) for own in found.arms for q in range(count)]
    table = _contrasted(summary, sums, "parts", share_a_control=True)
    return table.assign(size=np.repeat(found.sizes, count), size_q=np.repeat(q_values(found.p_values), count))


def responders(summary: Summary) -> pd.DataFrame:
    """The share of each arm's rows that responded, and their shift, for the arms where that can be told."""
    table = _named(summary, np.array([response.arm for response in summary.responses], int))
    names = ("share", "low", "high", "shift")
    return table.assign(**{name: [getattr(one.mixture, name) for one in summary.responses] for name in names})


TABLES: dict[str, Callable[[Summary], pd.DataFrame]] = {
    table.__name__: table for table in (effects, conditions, units, factors, doses, domains, pairs, responders)
}


def _named(summary: Summary, arms: Array) -> pd.DataFrame:
    found = summary.arms
    condition, domain = (np.array(names, object)[arms] for names in (found.conditions, found.domains))
    return pd.DataFrame({"condition": condition, "domain": domain, "dose": found.doses[arms]})


def _units(summary: Summary) -> Array:
    return summary.arms.rows if summary.replicates.kind == "blocks" else summary.arms.units


def _contrasted(summary: Summary, sums: list[Any], others: str, *, share_a_control: bool) -> pd.DataFrame:
    """A row for each (arm, factor, arms, their weights): the arm's effect, that of the `others`, and the difference."""
    found, arms, figures = summary.effects, summary.arms, np.zeros((len(sums), 5))
    for row, (arm, factor, own, weights) in zip(figures, sums, strict=True):
        variances = found.variances[own, factor]
        alone = arms.own[own] / arms.variances[own] if share_a_control else 1
        variance = weights**2 @ (variances * alone) + (weights @ np.sqrt(variances * np.clip(1 - alone, 0, 1))) ** 2
        difference, df = weights @ found.values[own, factor], found.df[own, factor].mean()
        row[:] = found.values[arm, factor], difference, np.sqrt(variance), df, found.unit_errors[factor]
    effect, difference, *errors = figures.T
    low, high, p_values = interval(difference, *errors)
    names = np.array([summary.factors.names[one[1]] for one in sums], object)  # text, even where there are none
    columns = {"factor": names, "effect": effect, others: effect - difference}
    named = _named(summary, np.array([one[0] for one in sums], int))
    return named.assign(**columns, difference=difference, low=low, high=high, q=q_values(p_values))
