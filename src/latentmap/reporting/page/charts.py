"""The geometry of the page's own charts. Their names and numbers are HTML, so they can be searched and sorted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

_ROUND_NUMBERS = [step * 10.0**power for power in range(-3, 7) for step in (1, 2, 5)]
_MARGIN, _TICK_GAP = 4, 14  # percent of an axis


@dataclass(frozen=True)
class Scale:
    """From an effect to a place between 0 and 100. It is linear up to `knee` and logarithmic beyond."""

    low: float
    high: float
    knee: float

    @classmethod
    def of(cls, effects: pd.DataFrame, column: str = "effect") -> Scale:
        """One that holds 0 and all these intervals, and on which a few huge effects do not flatten the rest."""
        ends = effects[[column, "low", "high"]].to_numpy(float)
        ends = ends[np.isfinite(ends)]
        knee = 2 * float(np.quantile(effects[column].abs().fillna(0), 0.75)) if len(effects) else 1
        return cls(float(ends.min(initial=-0.1)), float(ends.max(initial=0.1)), max(knee, 1))

    def __call__(self, value: float) -> float:
        start, place, end = np.arcsinh(np.array([self.low, value, self.high]) / self.knee)
        return round(float(np.clip(_MARGIN + (100 - 2 * _MARGIN) * (place - start) / (end - start), 0, 100)), 1)

    @property
    def ticks(self) -> list[float]:
        kept = [0.0]
        for tick in sorted((sign * one for one in _ROUND_NUMBERS for sign in (1, -1)), key=abs):
            if self.low <= tick <= self.high and all(abs(self(tick) - self(other)) >= _TICK_GAP for other in kept):
                kept.append(tick)
        return sorted(kept)


@dataclass(frozen=True)
class HeatMap:
    """`rows` pairs each row's labels with a record of `effects`, or None, for each of the `columns`."""

    columns: list[str]
    rows: list[tuple[tuple[Any, ...], list[Any]]]
    darkest: float

    @classmethod
    def of(cls, effects: pd.DataFrame, rows: pd.DataFrame, across: str, columns: Sequence[str]) -> HeatMap:
        """The `effects` that match a line of `rows`, and have one of the `columns` under the heading `across`."""
        shown = rows.assign(line=range(len(rows))).merge(effects[effects[across].isin(columns)])
        cells = {(one.line, getattr(one, across)): one for one in shown.itertuples(index=False)}
        lines = enumerate(rows.itertuples(index=False))
        darkest = shown.groupby("line")["size"].max().quantile(0.75) if len(shown) else 1
        return cls(
            list(columns),
            [(labels, [cells.get((line, column)) for column in columns]) for line, labels in lines],
            max(float(darkest), 1),
        )

    def shade(self, effect: float) -> float:
        return round(min(abs(effect) / self.darkest, 1), 2)
