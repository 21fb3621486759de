"""What a reader of a draft should be told, beyond the stability of its parts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from latentmap.data.columns import folded
from latentmap.discovery.changes import Shifts
from latentmap.discovery.edges import Edges
from latentmap.discovery.placing import Placement, changes_a_spread
from latentmap.discovery.preparing import MOST_FEATURES
from latentmap.discovery.screen import Screen
from latentmap.errors import counted, listed
from latentmap.stats.matrices import dense

_ALIKE = 0.7  # the cosine at which one factor's change accounts for half of another's
_SLANTED = 0.35  # the share of a change that lies off its factor's line, beyond sampling error
_LONG_TAIL = 1.0  # a skewness
_ROWS_FOR_A_SHAPE = 1000


def about_conditions(
    screen: Screen, shifts: Shifts, placement: Placement, combinations: Mapping[int, tuple[int, ...]]
) -> Iterator[str]:
    """Conditions that a covariate hides, that are not the sum of their parts, or that may be misspelt."""
    names = list(screen.rows)
    if confounded := [names[number] for number in shifts.embedding.confounded]:
        yield (
            f"The covariates cannot be told from {listed(confounded)}, since no chain of shared levels links these "
            "with the control. Their effects may be a covariate's."
        )
    if surprising := [names[number] for number in combinations if number not in placement.combined]:
        yield f"Placed on their own, since they do something else than their parts: {listed(surprising)}."
    spellings: dict[str, str] = {}
    if twins := [name for name in names if spellings.setdefault(folded(name), name) != name]:
        pairs = listed(f"{spellings[folded(name)]!r} and {name!r}" for name in twins)
        yield (
            f"Taken for different conditions, though they differ only in case or spacing: {pairs}. "
            "If they are one, spell them alike in the file."
        )


def about_hardness(shifts: Shifts, placement: Placement, edges: Edges) -> Iterator[str]:
    """Conditions that were stated to be hard, and look like mere shifts."""
    if len(placement.weights) > 1 and not edges.directed and not changes_a_spread(shifts, placement):
        yield (
            "No edge was found, and no condition changes its factor's spread, as a hard one nearly always does. If the "
            "conditions only shift their factors, the factors may still cause each other: draft again without --hard."
        )


def about_factors(shifts: Shifts, placement: Placement, edges: Edges, factors: Sequence[str]) -> Iterator[str]:
    """Factors that may be one, and those whose edges cannot be told."""
    if len(placement.weights) < 2:
        return
    members = np.flatnonzero(placement.weights.any(axis=0))
    products = shifts.products(members, placement.damping, placement.spread_directions)
    cosines = np.triu(np.abs(products.of_sums(placement.weights[:, members]).cosines()), 1)
    if alike := [f"{factors[a]} with {factors[b]}" for a, b in np.argwhere(cosines > _ALIKE)]:
        yield f"These factors change the features in similar ways, so each pair may be one factor: {listed(alike)}."
    if edges.unreadable:
        yield (
            f"No edges were estimated for {listed(factors[factor] for factor in edges.unreadable)}: such a factor "
            "changes the features almost as a sum of the others does, so it cannot be read apart from them."
        )
    if uncut := [f"{factors[a]} with {factors[b]}" for a, b in edges.uncut]:
        yield (
            f"These factors stay correlated whichever is hit: {listed(uncut)}. Either the features barely tell them "
            "apart, or the conditions are not hard. No link between them was drafted, though there may be one, and "
            "their other edges are marked as blurred."
        )


def about_slanted_conditions(screen: Screen, shifts: Shifts, placement: Placement) -> Iterator[str]:
    """Conditions that share a factor only because the angle between their changes was put down to a curve."""
    names, pairs = list(screen.rows), []
    for factor, weights in enumerate(placement.weights):
        own = [n for n in np.argsort(-np.abs(weights)) if weights[n] and placement.hits[n] == (factor,)]
        if len(own) > 1:
            products = shifts.products(np.array(own), 0, placement.spread_directions)
            two_errors = 2 * (products.fog + products.fog[0])
            off_line = 1 - products.cosines()[0] ** 2 - two_errors
            pairs += [f"{names[n]} with {names[own[0]]}" for n in np.array(own)[off_line > _SLANTED]]
    if pairs:
        yield (
            f"These conditions share a factor, though their changes stand at a clear angle: {listed(pairs)}. Curved "
            "features do that, and so do two factors. If you think them two, ask for more with --latents."
        )


def about_features(screen: Screen) -> Iterator[str]:
    """Features that were not used, or that are on a scale where changes do not add."""
    if (width := len(screen.features.positions)) > MOST_FEATURES:
        yield f"Of {counted(width, 'feature')}, the draft uses up to {MOST_FEATURES:,} that vary most with others."
    if not screen.has_counts and _look_like_intensities(screen):
        yield (
            "Most features are positive with a long upper tail, as intensities are. On that scale one factor can look "
            "like several. Take their logarithms and draft again."
        )


def _look_like_intensities(screen: Screen) -> bool:
    control = dense(screen.values(next(iter(screen.rows.values()))[:_ROWS_FOR_A_SHAPE]))
    positive = control[:, (control.min(axis=0) > 0) & (np.ptp(control, axis=0) > 0)].astype(float)
    deviations = positive - positive.mean(axis=0)
    is_long_tailed = (deviations**3).mean(axis=0) > _LONG_TAIL * deviations.std(axis=0) ** 3
    return bool(2 * is_long_tailed.sum() > control.shape[1])
