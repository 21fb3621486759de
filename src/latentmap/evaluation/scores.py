"""How close learned latents are to true ones. Everything here takes plain arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata

from latentmap.data.regression import r_squared
from latentmap.data.rows import Array
from latentmap.display import Printable
from latentmap.study import coordinate_names

Blocks = Mapping[str, Array]
"""A (rows, coordinates) array for each latent."""

_FEWEST_POOLED = 50
_REGRESSED_ROWS = 12_000


@dataclass(frozen=True, repr=False)
class Scores(Printable):
    """Each of the first three is by true latent.

    Attributes:
        leak: R² on all true latents, less R² on those that the map allows. 0 is disentangled.
        unexplained: 1 − R² on the allowed latents. Pure noise has no leak either, but fails here.
        matching: The learned latent that was scored in this one's place.
        correlation: Pooled Pearson correlations, from learned to true coordinates. So is `spearman`.
        mcc: The mean absolute correlation of the matched latents, pooled.
        mcc_within: The same inside each dataset, where shifts between datasets cannot inflate it.
        unconstrained: The latents that the map allows to depend on every true one. Their leak of 0 means nothing.
    """

    leak: Mapping[str, float]
    unexplained: Mapping[str, float]
    matching: Mapping[str, str]
    correlation: Mapping[str, Mapping[str, float]]
    spearman: Mapping[str, Mapping[str, float]]
    mcc: float
    mcc_spearman: float
    mcc_within: Mapping[str, float]
    unconstrained: tuple[str, ...] = ()

    def leak_text(self, latent: str | None = None) -> str:
        """The leak of this `latent`, or the worst of all, as it is shown: "n/a" where the map rules nothing out."""
        leaks = [leak for q, leak in self.leak.items() if latent in (None, q) and q not in self.unconstrained]
        return f"{max(leaks):.3f}" if leaks else "n/a"

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))


def score(
    learned: Blocks,
    truth: Blocks,
    datasets: Array,
    may_depend_on: Mapping[str, Sequence[str]],
    may_swap: Sequence[Sequence[str]] = (),
    *,
    within: Blocks | None = None,
) -> Scores:
    """`datasets` labels each row. `within` are the learned latents under each row's own dataset, for `mcc_within`.

    Learned latents are matched to true ones inside `may_swap` sets only."""
    pooled, regressed = equal_shares(datasets), equal_shares(datasets, _REGRESSED_ROWS // 4)[:_REGRESSED_ROWS]
    outputs, spans = np.hstack(list(learned.values())), _spans(learned)
    inputs, true_spans = np.hstack(list(truth.values())), _spans(truth)
    pearson, spearman = (correlations(f(outputs[pooled]), f(inputs[pooled])) for f in (np.asarray, _ranks))

    train = np.arange(len(regressed)) % 3 > 0

    def explained(allowed: Iterable[str], targets: Array) -> Array:
        columns = [i for latent in allowed if latent in truth for i in true_spans[latent]]
        return r_squared(inputs[regressed][:, columns], targets[regressed], train).clip(0, 1)

    @cache
    def fit(own: str, latent: str) -> Array:
        return explained(may_depend_on[latent], outputs[:, spans[own]])

    def strength(matrix: Array, own: str, latent: str) -> float:
        return float(np.abs(matrix[np.ix_(spans[own], true_spans[latent])]).max(axis=0).mean())

    matching = {latent: latent for latent in truth}
    for group in may_swap:
        for size in {len(spans[latent]) for latent in group}:
            alike = [latent for latent in group if len(spans[latent]) == size]
            known = [latent for latent in alike if latent in truth]
            gains = [[fit(own, q).mean() + strength(spearman, own, q) for own in alike] for q in known]
            chosen = linear_sum_assignment(np.reshape(gains, (len(known), len(alike))), maximize=True)[1]
            matching |= {latent: alike[number] for latent, number in zip(known, chosen, strict=True)}

    # A vector has no correlation of its own, as its coordinates may mix freely.
    counted = [latent for latent in truth if len(true_spans[latent]) == 1] or list(truth)

    def mcc(matrix: Array) -> float:
        return float(np.mean([strength(matrix, matching[latent], latent) for latent in counted]))

    def named(matrix: Array) -> dict[str, dict[str, float]]:
        return {
            q: dict(zip(_names(truth), row, strict=True))
            for q, row in zip(_names(learned), matrix.tolist(), strict=True)
        }

    scored = [i for own in matching.values() for i in spans[own]]
    everything = np.zeros(outputs.shape[1])
    everything[scored] = explained(may_depend_on, outputs[:, scored])
    own_prior = outputs if within is None else np.hstack(list(within.values()))
    inside = {name: datasets == name for name in dict.fromkeys(datasets.tolist())}
    return Scores(
        leak={q: float((everything[spans[own]] - fit(own, q)).clip(0).max()) for q, own in matching.items()},
        unexplained={q: float(1 - fit(own, q).min()) for q, own in matching.items()},
        matching=matching,
        correlation=named(pearson),
        spearman=named(spearman),
        mcc=mcc(pearson),
        mcc_spearman=mcc(spearman),
        mcc_within={name: mcc(correlations(own_prior[rows], inputs[rows])) for name, rows in inside.items()},
        unconstrained=tuple(latent for latent in truth if set(truth) <= set(may_depend_on[latent])),
    )


def equal_shares(datasets: Array, at_least: int = _FEWEST_POOLED) -> Array:
    """As many rows of each dataset as the smallest has, or `at_least` where there are; shuffled."""
    shuffled = np.random.default_rng(0).permutation(len(datasets))
    groups = [shuffled[datasets[shuffled] == name] for name in np.unique(datasets)]
    each = max(min(map(len, groups)), at_least)
    return shuffled[np.isin(shuffled, np.concatenate([rows[:each] for rows in groups]))]


def correlations(one: Array, other: Array) -> Array:
    """Between the columns of one and of the other. A constant correlates with nothing."""
    centred = [values - values.mean(axis=0) for values in (one, other)]
    left, right = (values / np.maximum(np.linalg.norm(values, axis=0), 1e-300) for values in centred)
    return np.asarray((left.T @ right).clip(-1, 1))


def _ranks(values: Array) -> Array:
    return np.asarray(rankdata(values, axis=0))


def _spans(blocks: Blocks) -> dict[str, list[int]]:
    numbers = iter(range(sum(block.shape[1] for block in blocks.values())))
    return {latent: [next(numbers) for _ in block.T] for latent, block in blocks.items()}


def _names(blocks: Blocks) -> list[str]:
    return [
        name
        for names in coordinate_names({q: block.shape[1] for q, block in blocks.items()}).values()
        for name in names
    ]
