"""Drafts a study from a screen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from latentmap import limits
from latentmap.data.columns import spelled
from latentmap.discovery import cautions, labels
from latentmap.discovery.changes import Shifts
from latentmap.discovery.draft import Draft
from latentmap.discovery.edges import Edges, estimate_edges
from latentmap.discovery.embedding import embed
from latentmap.discovery.findings import Condition, Edge
from latentmap.discovery.grouping import misfits
from latentmap.discovery.naming import factor_names, shared_mechanisms
from latentmap.discovery.placing import Placement, place, significance
from latentmap.discovery.screen import Screen, fixes_without_a_study, read_screen
from latentmap.discovery.stability import Stability, resample
from latentmap.errors import LatentmapError
from latentmap.graph import Graph
from latentmap.progress import progress_bar
from latentmap.stats.matrices import Array
from latentmap.study import Study
from latentmap.study.sources import LayoutKeys, stated_layout


def discover(
    data: Any,
    by: str,
    control: object,
    *,
    covariates: Sequence[str] | str = (),
    counts: bool = False,
    hard: bool = False,
    latents: int | None = None,
    ignore: Sequence[str] | str = (),
    part: str | None = None,
    layout: LayoutKeys | None = None,
    min_rows: int = 0,
    drop_missing: bool = False,
    progress: bool = True,
) -> Draft:
    """Draft a study from a screen: find the conditions that have an effect, and the factors that they hit.

    The rows that `evaluate` holds out inform no estimate. The same rows, in any order, give the same draft.

    Args:
        data: A file, a DataFrame or an AnnData, with one row for each cell or measurement.
        by: The column that names each row's condition. A label such as A+B is the combination of A and B.
        control: The label of the untreated rows.
        covariates: Columns, such as a batch, whose effect on the features is removed.
        counts: Whether the features are raw counts.
        hard: Whether each condition cuts its factor off from its causes. Only then are edges estimated.
        latents: The number of factors, if it is known. Those that no condition hits are called Unmoved.
        ignore: Numeric columns that are no features.
        part: The sheet, layer or embedding that holds the features.
        layout: Any of `encoding`, `separator`, `decimal` and `header`, as under a study's `data`.
        min_rows: Leave out the conditions with fewer rows. Otherwise, one with fewer than 10 is refused.
        drop_missing: Leave out rows that lack a label, a covariate or a value.
        progress: Whether to show progress on standard error.

    >>> import numpy as np, pandas as pd
    >>> screen = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4)), columns=list("abcd"))
    >>> screen["arm"] = np.repeat(["ctrl", "drug", "sham"], 100)
    >>> screen.loc[screen["arm"] == "drug", "a"] += 3
    >>> draft = discover(screen, "arm", "ctrl", progress=False)
    >>> dict(draft.latents), draft.no_effect
    ({'drug': ('drug',)}, ('sham',))
    """
    if latents is not None:
        if not isinstance(latents, Integral) or latents < 1:
            raise LatentmapError(f"there cannot be {latents!r} factors", "give a whole number, 1 or more")
        limits.require_at_most(latents, limits.LATENT_DIMENSIONS, "factors")
    with progress_bar(progress) as advance:
        advance("reading", 0)
        with fixes_without_a_study():
            screen = read_screen(
                data,
                spelled(by),
                spelled(control),
                covariates=[covariates] if isinstance(covariates, str) else covariates,
                ignore=[ignore] if isinstance(ignore, str) else ignore,
                counts=counts,
                part=part,
                layout=stated_layout(layout or {}),
                min_rows=min_rows,
                drop_missing=drop_missing,
            )
        shifts, combinations = Shifts(embed(screen, advance)), labels.combinations(list(screen.rows))
        advance("placing the conditions", 0.7)
        placement = place(shifts, combinations, latents)
        stability = resample(shifts.embedding, placement, combinations, latents, hard, advance)

    names = list(screen.rows)
    members = _members(shifts, placement)
    alone = [[names[number] for number in own if len(placement.hits[number]) == 1] for own in members]
    factors = factor_names(alone, unmoved=latents - len(members) if latents and members else 0)
    graph = estimate_edges(shifts, placement) if hard else Edges({}, {})
    edges = _edges(graph, stability, factors)
    conditions, similarity = _conditions(screen, shifts, placement, stability, factors)
    mechanisms = shared_mechanisms(shifts, placement, combinations)
    study = _study(screen, conditions, factors, edges, mechanisms, "hard" if hard else "soft") if factors else None
    hit_by = {factor: tuple(names[n] for n in own) for factor, own in zip(factors, members, strict=False)}
    hit_by |= dict.fromkeys(factors[len(members) :], ())
    notes = (
        *screen.notes,
        *cautions.about_conditions(screen, shifts, placement, combinations),
        *(cautions.about_hardness(shifts, placement, graph) if hard else ()),
        *cautions.about_factors(shifts, placement, graph, factors),
        *cautions.about_slanted_conditions(screen, shifts, placement),
        *cautions.about_features(screen),
    )
    return Draft(names[0], hard, hit_by, conditions, edges, similarity, notes, study)


def _members(shifts: Shifts, placement: Placement) -> list[list[int]]:
    """Each factor's conditions: first those that hit it alone, from the one that counts most for its direction."""
    members: list[list[int]] = [[] for _ in placement.weights]
    for number, hits in enumerate(placement.hits):
        for factor in hits:
            members[factor].append(number)
    votes = np.abs(placement.weights) * shifts.sizes
    return [
        sorted(own, key=lambda n: (len(placement.hits[n]), -vote[n])) for own, vote in zip(members, votes, strict=True)
    ]


def _conditions(
    screen: Screen, shifts: Shifts, placement: Placement, stability: Stability, factors: Sequence[str]
) -> tuple[dict[str, Condition], Array]:
    """What was found of each condition, factor by factor; and the cosines of those that have an effect."""
    names, hits = list(screen.rows), placement.hits
    effective = sorted(
        (n for n, own in enumerate(hits) if own), key=lambda n: (len(hits[n]), hits[n], -shifts.sizes[n])
    )
    explained, similarity = np.zeros(len(hits)), np.zeros((0, 0))
    if effective:
        directions = placement.directions(shifts)
        # A change of spread has no sense of its own. It is drawn along its factor.
        stand_ins = {number: directions[hits[number][0]] for number in placement.spread_ratios}
        products = shifts.products(
            np.array(effective), placement.damping, stand_ins | dict(placement.spread_directions)
        )
        explained[effective] = 1 - misfits(products, placement.weights[:, effective], [hits[n] for n in effective])
        similarity = products.cosines().clip(-1, 1)
    detectable = shifts.detectable(significance(len(names) - 1))
    conditions = {
        names[number]: Condition(
            tuple(factors[factor] for factor in hits[number]),
            screen.sizes[names[number]],
            float(shifts.sizes[number]),
            placement.spread_ratios.get(number),
            float(explained[number]),
            float(stability.conditions[number]),
            float(detectable[number]),
        )
        for number in (*effective, *(number for number in range(1, len(names)) if not hits[number]))
    }
    return conditions, similarity


def _edges(found: Edges, stability: Stability, factors: Sequence[str]) -> tuple[Edge, ...]:
    kinds = ((False, found.directed, stability.directed), (True, found.bidirected, stability.bidirected))
    blurred = {factor for pair in found.uncut for factor in pair}
    return tuple(
        Edge((factors[a], factors[b]), is_confounder, weight, shares.get((a, b), 0.0), bool(blurred & {a, b}))
        for is_confounder, weights, shares in kinds
        for (a, b), weight in sorted(weights.items())
    )


def _study(
    screen: Screen,
    conditions: Mapping[str, Condition],
    factors: Sequence[str],
    edges: Sequence[Edge],
    mechanisms: Mapping[tuple[int, int], int],
    kind: str,
) -> Study:
    names = list(screen.rows)
    shared = {(names[number], factors[factor]): names[owner] for (number, factor), owner in mechanisms.items()}
    datasets = {
        name: {kind: {factor: shared.get((name, factor)) for factor in found.latents}}
        for name, found in conditions.items()
    }
    directed, bidirected = (tuple(e.ends for e in edges if e.is_confounder is wanted) for wanted in (False, True))
    graph = Graph(tuple(factors), directed, bidirected)
    return Study.from_dict({"drafted": True, "graph": graph, "datasets": {names[0]: {}} | datasets, **screen.keys})
