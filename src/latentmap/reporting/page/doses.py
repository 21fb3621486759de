"""Dose curves, as places in a box of 100 by 100."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from latentmap.effects.curves import Curve
from latentmap.reporting.page.conditions import Conditions

_MOST_CHARTS, _STEPS = 200, 25


class Series(NamedTuple):
    """One domain's fitted `line`, and its points (x, y, low, high)."""

    domain: str
    line: str
    points: list[tuple[float, float, float, float]]


@dataclass(frozen=True)
class DoseChart:
    """One condition on its main factor. The ticks pair a value with its place."""

    condition: str
    factor: str
    curves: list[Series]
    dose_ticks: list[tuple[float, float]]
    effect_ticks: list[tuple[float, float]]


def dose_fits(conditions: Conditions) -> pd.DataFrame:
    """The fitted curves of the conditions that act, each on its main factor."""
    acting = conditions.grouped.loc[conditions.grouped["acts"], ["condition", "domain"]]
    return acting.merge(conditions.leads[["condition", "factor"]]).merge(conditions.table("doses"))


def dose_charts(conditions: Conditions, fits: pd.DataFrame) -> list[DoseChart]:
    """Of the conditions that act and were run at several doses."""
    leads = conditions.leads[conditions.leads["acts"]]
    effects = leads[["condition", "factor"]].merge(conditions.effects[conditions.effects["dose"] > 0])
    curves = {
        (fit.condition, fit.domain): Curve(fit.curve_top, fit.curve_half, fit.curve_slope) for fit in fits.itertuples()
    }
    series = [one for _, one in effects.groupby("condition", sort=False) if one["dose"].nunique() > 1]
    return [_chart(one, curves) for one in series[:_MOST_CHARTS]]


def _chart(effects: pd.DataFrame, fits: dict[tuple[str, str], Curve]) -> DoseChart:
    condition, factor = effects.iloc[0][["condition", "factor"]]
    doses, values = np.unique(effects["dose"]), effects[["effect", "low", "high"]]
    bottom, top = min(values.min(axis=None), 0), max(values.max(axis=None), 0)

    def x(dose: Any) -> Any:
        return np.interp(np.log(dose), np.log(doses[[0, -1]]), (4, 96)).round(1)

    def y(effect: Any) -> Any:
        return np.interp(effect, (bottom, top), (96, 4)).round(1)

    curves, grid = [], np.geomspace(doses[0], doses[-1], _STEPS)
    for domain, own in effects.sort_values("dose").groupby("domain"):
        fit = fits.get((condition, domain))
        line = zip(x(grid), y(fit.at(grid)), strict=True) if fit else ()
        points = list(zip(x(own["dose"]), y(own["effect"]), y(own["low"]), y(own["high"]), strict=True))
        curves.append(Series(domain, " ".join(f"{a:g},{b:g}" for a, b in line), points))
    named = [doses[0], *(dose for dose in doses[[len(doses) // 2]] if 30 < x(dose) < 70), doses[-1]]
    furthest = effects["effect"].iloc[effects["size"].argmax()]
    return DoseChart(condition, factor, curves, [(d, x(d)) for d in named], [(e, y(e)) for e in (0, furthest)])
