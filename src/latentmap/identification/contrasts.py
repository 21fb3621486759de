"""The comparisons behind a step, as sums of datasets with whole-number weights."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from latentmap.identification.ranks import PRIME, Row, cancelling
from latentmap.study import Study
from latentmap.study.factors import Factor, departures


@dataclass(frozen=True)
class Contrast:
    """A weighted sum of the datasets' log densities, and the factors that do not cancel in it."""

    weights: dict[str, int]
    left: tuple[Factor, ...]

    def __str__(self) -> str:
        terms = sorted(self.weights.items(), key=lambda term: term[1] < 0)
        parts = [f"{'+' if w > 0 else '−'} {f'{abs(w)}·' * (abs(w) > 1)}{name}" for name, w in terms]
        return " ".join(parts).removeprefix("+ ")


def contrasts_without(study: Study, datasets: Sequence[str], latents: Collection[str]) -> list[Contrast]:
    """A basis of the contrasts that cancel each factor whose scope holds all these latents."""
    rows: list[Row[Factor | str | None]] = [
        {None: 1, name: 1}
        | {factor: sign % PRIME for factor, sign in departures(study.graph, study.changes(name)).items()}
        for name in datasets
    ]
    factors = dict.fromkeys(key for row in rows for key in row if isinstance(key, Factor))
    cancelled = [factor for factor in factors if set(latents) <= set(factor.scope)]
    found = []
    for row in cancelling(rows, [*cancelled, None]):
        weights = _whole({name: row[name] for name in datasets if name in row})
        found.append(Contrast(weights, tuple(key for key in row if isinstance(key, Factor))))
    return found


def _whole(residues: dict[str, int]) -> dict[str, int]:
    """The smallest multiple of these fractions modulo the prime that consists of small integers."""
    for multiple in range(1, 10_000):
        lifted = {name: (value * multiple + PRIME // 2) % PRIME - PRIME // 2 for name, value in residues.items()}
        if all(abs(value) < 10**6 for value in lifted.values()):
            break
    return lifted
