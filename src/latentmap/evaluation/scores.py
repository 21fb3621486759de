"""How close learned latents are to true ones. Everything here takes plain arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata

from latentmap.display import Printable
from latentmap.evaluation.blocks import Blocks, as_blocks, as_labels, require_comparable
from latentmap.stats.curved import r_squared, standardised
from latentmap.stats.matrices import Array
from latentmap.study import coordinate_names

_FEWEST_POOLED = 50
_REGRESSED_ROWS = 8000
_MANY_LATENTS = 20  # each has a regression of its own, so more than this get half the rows


@dataclass(frozen=True, repr=False)
class Scores(Printable):
    """Each of the first three is by true latent.

    Attributes:
        leak: R² on all true latents, less R² on those that the map allows. 0 is disentangled.
        unexplained: 1 − R² on the allowed latents. Pure noise has no leak either, but fails here.
        matching: The learned latent that was scored in this one's place.
        correlation: Pooled Pearson correlations, from learned to true coordinates.
        spearman: The same of the ranks.
        mcc: The mean absolute correlation of the matched latents, pooled.
        mcc_spearman: The same of the ranks.
        mcc_within: `mcc` inside each dataset, where shifts between datasets cannot inflate it.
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
        """The scores' keys in `latentmap evaluate --json`."""
        return dict(vars(self))


def score(
    learned: Any,
    truth: Any,
    datasets: Any,
    may_depend_on: Mapping[str, Sequence[str]],
    may_swap: Sequence[Sequence[str]] = (),
    *,
    within: Any = None,
) -> Scores:
    """Score any representation against true latents.

    Args:
        learned: {latent: values}, each of the shape (rows,) or (rows, coordinates); or a DataFrame with `encode`'s
            column names; or a (rows, latents) array, whose columns are in the order of `may_depend_on`.
        truth: The true latents, in any of the same forms. With names, some may be missing.
        datasets: The name of each row's dataset.
        may_depend_on: For each latent, those that it is allowed to depend on, as in a map.
        may_swap: Learned latents are matched to true ones inside these sets only.
        within: The learned latents under each row's own dataset, for `mcc_within`. By default, `learned`.

    >>> z = np.random.default_rng(0).normal(size=(400, 2))
    >>> round(score(-z, z, ["one"] * 400, {"A": ["A"], "B": ["B"]}).mcc, 2)
    1.0
    """
    labels = as_labels(datasets)
    outputs, inputs = (
        as_blocks(v, name, may_depend_on, len(labels)) for name, v in (("learned", learned), ("truth", truth))
    )
    inside = outputs if within is None else as_blocks(within, "within", may_depend_on, len(labels))
    require_comparable(outputs, inputs, may_depend_on, may_swap)
    return scores_of(outputs, inputs, labels, may_depend_on, may_swap, inside, _REGRESSED_ROWS)


def scores_of(
    learned: Blocks,
    truth: Blocks,
    datasets: Array,
    may_depend_on: Mapping[str, Sequence[str]],
    may_swap: Sequence[Sequence[str]],
    within: Blocks,
    regressed_rows: int,
) -> Scores:
    """The work of `score`, on checked arguments."""
    most = regressed_rows if len(truth) <= _MANY_LATENTS else regressed_rows // 2
    pooled, regressed = equal_shares(datasets), equal_shares(datasets, most // 4)[:most]
    outputs, spans = np.hstack(list(learned.values())), _spans(learned)
    inputs, true_spans = np.hstack(list(truth.values())), _spans(truth)
    pearson, spearman = (correlations(f(outputs[pooled]), f(inputs[pooled])) for f in (np.asarray, _ranks))

    train = np.arange(len(regressed)) % 3 > 0

    # Latents that are allowed the same, such as all those of which nothing is proved, share one regression.
    places = {latent: group for group in may_swap for latent in group}
    allowed = {latent: frozenset(may_depend_on[latent]) & set(truth) for latent in truth}
    askers = {frozenset(truth): [own for latent in truth for own in places.get(latent, [latent])]}
    for latent in truth:
        askers.setdefault(allowed[latent], []).extend(places.get(latent, [latent]))

    @cache
    def explained(by: frozenset[str]) -> Array:
        columns = [i for latent in truth if latent in by for i in true_spans[latent]]
        asked, shares = sorted({i for own in askers[by] for i in spans[own]}), np.zeros(outputs.shape[1])
        shares[asked] = r_squared(inputs[:, columns][regressed], outputs[:, asked][regressed], train)
        return shares.clip(0, 1)

    def fit(own: str, latent: str) -> Array:
        return np.asarray(explained(allowed[latent])[spans[own]])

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
        rows, columns = zip(_names(learned), matrix.tolist(), strict=True), _names(truth)
        return {q: dict(zip(columns, row, strict=True)) for q, row in rows}

    everything, own_prior = explained(frozenset(truth)), np.hstack([within[latent] for latent in learned])
    inside = _rows_of_each(datasets)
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
    groups = [shuffled[rows] for rows in _rows_of_each(datasets[shuffled]).values()]
    each = max(min(map(len, groups)), at_least)
    return shuffled[np.isin(shuffled, np.concatenate([rows[:each] for rows in groups]))]


def _rows_of_each(datasets: Array) -> dict[Any, Array]:
    """In the order in which the datasets first occur."""
    names, first, codes, counts = np.unique(datasets, return_index=True, return_inverse=True, return_counts=True)
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(counts)[:-1])
    return {names.item(number): groups[number] for number in np.argsort(first).tolist()}


def correlations(one: Array, other: Array) -> Array:
    """Between the columns of one and of the other. A constant correlates with nothing."""
    return np.asarray((standardised(one).T @ standardised(other) / len(one)).clip(-1, 1))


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
