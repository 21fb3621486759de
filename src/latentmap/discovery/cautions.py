"""What a reader of a draft should be told, beyond the stability of its parts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from statistics import median

import numpy as np

from latentmap.data.columns import folded
from latentmap.data.naming import suggestion
from latentmap.data.table import Table
from latentmap.discovery.changes import Shifts
from latentmap.discovery.edges import Edges, has_rows_for_edges
from latentmap.discovery.findings import Condition
from latentmap.discovery.placing import Placement, changes_a_spread
from latentmap.discovery.pooling import Pooled
from latentmap.discovery.screen import Screen
from latentmap.errors import counted, listed
from latentmap.stats.design import Arm
from latentmap.stats.matrices import dense
from latentmap.stats.preprocessing import MOST_FEATURES
from latentmap.stats.testing import FALSE_DISCOVERY_RATE

_OWN_TRANSCRIPT = 0.5  # standard deviations
_DISAGREES = 0.3  # a cosine
_ALIKE = 0.7  # the cosine at which one factor's change accounts for half of another's
_SLANTED = 0.35  # the share of a change that lies off its factor's line, beyond sampling error
_LONG_TAIL = 1.0  # a skewness
_ROWS_FOR_A_SHAPE = 1000


def about_the_evidence(screen: Screen, shifts: Shifts, pooled: Pooled) -> Iterator[str]:
    """What the conditions were compared with, and what the tests rest on."""
    design, experiment = screen.design, shifts.experiment
    if design.baseline == "mean":
        yield "No control was named, so each condition is compared with the mean of all, and not with no treatment."
        yield "An idle condition then seems to act, in the way opposite to the others."
    if pooled.gaps:
        farthest, typical = max(pooled.gaps, key=pooled.gaps.__getitem__), median(pooled.gaps.values())
        yield (
            f"The {len(pooled.gaps):,} controls were pooled. Beyond chance, a typical one differs from them all by "
            f"{typical:.1f} standard deviations, and the farthest, {farthest}, by {pooled.gaps[farthest]:.1f}."
        )
    if not experiment.noise.is_known:
        yield (
            "No condition has replicates, so nothing tells how large the noise is, and there are no p-values. Every "
            "condition was given its nearest factors, though it may have no effect."
        )
        if design.evidence == "units":
            yield "If wells on different plates share a name, name the column of plates with --covariate."
    elif (design.replicates[~design.is_control] == 1).all():
        yield "Each condition has one replicate, so the tests take its noise to be that of the control's replicates."
    if len(experiment.outliers):
        far = listed(_replicate(screen, number) for number in experiment.outliers)
        yield f"Left out for lying far from the other replicates of their condition: {far}."
    if len(experiment.discordant):
        far = listed(dict.fromkeys(_arm(design.arms[arm]) for arm in design.arm_of_replicate[experiment.discordant]))
        yield f"The two replicates lie far apart, so that only a large effect can show, in: {far}."


def about_conditions(
    screen: Screen, shifts: Shifts, placement: Placement, combinations: Mapping[int, tuple[int, ...]]
) -> Iterator[str]:
    """Conditions that a batch hides, that are not the sum of their parts, or that may be misspelt."""
    design, contrasts = screen.design, shifts.experiment.contrasts
    if confounded := dict.fromkeys(_arm(design.arms[arm]) for arm in np.flatnonzero(contrasts.is_confounded)):
        yield (
            f"The covariates cannot be told from {listed(confounded)}, since no chain of shared levels links these "
            "with the control. No effect can be claimed for them."
        )
    if confined := dict.fromkeys(_arm(design.arms[arm]) for arm in np.flatnonzero(contrasts.is_confined)):
        yield (
            f"These can hardly be told from their batch, since few rows link it with the control's: {listed(confined)}."
            " Only a large effect can show."
        )
    yield from _about_positions(screen)
    if surprising := dict.fromkeys(shifts.treatments[n].condition for n in combinations if n not in placement.combined):
        yield f"Placed on their own, since they do something else than their parts: {listed(surprising)}."
    spellings: dict[str, str] = {}
    names = dict.fromkeys(arm.condition for arm in design.arms)
    if twins := [name for name in names if spellings.setdefault(folded(name), name) != name]:
        pairs = listed(f"{spellings[folded(name)]!r} and {name!r}" for name in twins)
        yield (
            f"Taken for different conditions, though they differ only in case or spacing: {pairs}. "
            "If they are one, spell them alike in the file."
        )


def about_findings(conditions: Mapping[str, Condition]) -> Iterator[str]:
    """Own transcripts, doses that turn, guides that disagree, and changes too faint for a factor."""
    found = {one.condition: one for one in conditions.values()}
    moved = {n: one for n, one in found.items() if abs(one.own_transcript or 0) > _OWN_TRANSCRIPT}
    if moved:
        sizes = listed((f"{name} {one.own_transcript:+.1f}" for name, one in moved.items()), most=12)
        yield (
            f"These move their own transcript, in standard deviations: {sizes}. That shows that the perturbation "
            "worked. It is no program, and was left out of their changes."
        )
    if only := [name for name, one in moved.items() if not one.latents]:
        yield f"Nothing but their own transcript was found to change in: {listed(only, most=12)}."
    turned = {n: min(doses) for n, one in found.items() if (doses := [*filter(None, _turning_doses(one))])}
    if turned:
        named = listed((f"{name} at {dose:g}" for name, dose in turned.items()), most=12)
        yield f"The direction turns at high doses, as toxic ones make it do: {named}."
    if dissenting := [n for n, one in conditions.items() if one.latents and _is_under(one.agreement, _DISAGREES)]:
        yield f"These labels were pooled with others whose change they do not share: {listed(dissenting, most=12)}."
    if faint := [n for n, one in found.items() if not one.latents and _is_under(one.q, FALSE_DISCOVERY_RATE)]:
        yield f"These may differ from the control, but too little to be given a factor: {listed(faint, most=12)}."


def _is_under(value: float | None, limit: float) -> bool:
    return value is not None and value < limit


def _turning_doses(found: Condition) -> list[float | None]:
    return [one.turns_at for one in found.domains.values() or [found]]


def _arm(arm: Arm) -> str:
    return arm.condition + (f" at {arm.dose:g}" if arm.dose else "") + (f" in {arm.domain}" if arm.domain else "")


def _replicate(screen: Screen, number: int) -> str:
    design, table = screen.design, screen.pool.content
    name = str(design.unit_of_replicate[number])
    if design.evidence == "rows" and isinstance(table, Table):
        row = int(screen.source.rows[np.argmax(design.replicate_of_row == number)])
        name = f"row {row + 1}" if table.ids is None else str(table.ids.iloc[row])
    return f"{name} of {_arm(design.arms[design.arm_of_replicate[number]])}"


def _about_positions(screen: Screen) -> Iterator[str]:
    """Conditions whose replicates all share a plate or a position, which no control has."""
    design, table = screen.design, screen.pool.labels or screen.pool.content
    if not isinstance(table, Table) or design.baseline != "control" or design.evidence == "blocks":
        return
    arm, passed = design.arm_of_row, {*screen.source.covariates, *screen.source.features}
    for position, name in enumerate(table.names or ()):
        if name in passed or suggestion(name) not in ("unit", "batch"):
            continue
        codes = table.labels(position).codes[screen.source.rows]
        lowest, highest = np.full(len(design.arms), codes.max()), np.zeros(len(design.arms), int)
        np.minimum.at(lowest, arm, codes)
        np.maximum.at(highest, arm, codes)
        is_confined = (lowest == highest) & (design.replicates > 1) & ~np.isin(lowest, codes[design.is_control[arm]])
        if is_confined.any():
            names = listed(_arm(design.arms[number]) for number in np.flatnonzero(is_confined))
            yield (
                f"All replicates share one value of {name!r}, which no control has, in: {names}. "
                "No test can tell such a condition from its place."
            )


def about_hardness(shifts: Shifts, placement: Placement, edges: Edges) -> Iterator[str]:
    """Conditions that were stated to be hard, and look like mere shifts."""
    if not has_rows_for_edges(shifts):
        yield "No edges were estimated, since that needs many rows of each condition, such as single cells."
    elif len(placement.weights) > 1 and not edges.directed and not changes_a_spread(shifts, placement):
        yield (
            "No edge was found, and no condition changes its factor's spread, as a hard one nearly always does. If the "
            "conditions only shift their factors, the factors may still cause each other: draft again without --hard."
        )


def about_factors(shifts: Shifts, placement: Placement, edges: Edges, factors: Sequence[str]) -> Iterator[str]:
    """Factors that may be one, and those whose edges cannot be told."""
    if placement.shared is not None:
        yield (
            f"One response dominates: nearly all conditions move the factor {factors[placement.shared]}, as stress "
            "would. The other factors are what sets the conditions apart beside it."
        )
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


def about_slanted_conditions(shifts: Shifts, placement: Placement) -> Iterator[str]:
    """Conditions that share a factor only because the angle between their changes was put down to a curve."""
    names, pairs = [one.condition for one in shifts.treatments], []
    for factor, weights in enumerate([] if placement.has_remainders else placement.weights):
        own = [n for n in np.argsort(-np.abs(weights)) if weights[n] and placement.hits[n] == (factor,)]
        if len(own) > 1:
            products = shifts.products(np.array(own), 0, placement.spread_directions)
            two_errors = 2 * (products.misfit_errors + products.misfit_errors[0])
            off_line = 1 - products.cosines()[0] ** 2 - two_errors
            pairs += [f"{names[n]} with {names[own[0]]}" for n in np.array(own)[off_line > _SLANTED]]
    if pairs:
        yield (
            f"These conditions share a factor, though their changes stand at a clear angle: "
            f"{listed(dict.fromkeys(pairs))}. "
            "Curved features do that, and so do two factors. If you think them two, ask for more with --latents."
        )


def about_features(screen: Screen, used: int) -> Iterator[str]:
    """Features that were not used, or that are on a scale where changes do not add."""
    if (width := screen.source.stream.width) > max(used, MOST_FEATURES):
        yield f"Of {counted(width, 'feature')}, the draft uses {used:,}: those that vary, and vary most with others."
    if not screen.source.counts and _look_like_intensities(screen):
        yield (
            "Most features are positive with a long upper tail, as intensities are. On that scale one factor can look "
            "like several. Take their logarithms and draft again."
        )


def _look_like_intensities(screen: Screen) -> bool:
    usual = screen.source.rows[screen.design.is_usual[screen.design.arm_of_row]]
    if len(usual) < _ROWS_FOR_A_SHAPE / 50:
        return False
    control = dense(screen.source.stream.take(usual[:_ROWS_FOR_A_SHAPE]))
    positive = control[:, (control.min(axis=0) > 0) & (np.ptp(control, axis=0) > 0)].astype(float)
    deviations = positive - positive.mean(axis=0)
    is_long_tailed = (deviations**3).mean(axis=0) > _LONG_TAIL * deviations.std(axis=0) ** 3
    return bool(2 * is_long_tailed.sum() > control.shape[1])
