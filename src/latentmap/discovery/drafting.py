"""Drafts a study from a screen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from latentmap import limits
from latentmap.data.columns import spelled
from latentmap.discovery import cautions, describing
from latentmap.discovery.changes import Shifts, Treatment
from latentmap.discovery.draft import Draft
from latentmap.discovery.edges import Edges, estimate_edges, has_rows_for_edges
from latentmap.discovery.findings import Condition, Edge
from latentmap.discovery.mechanisms import Mechanisms, find_mechanisms
from latentmap.discovery.naming import factor_names
from latentmap.discovery.placing import Placement, Settings, place
from latentmap.discovery.pooling import Pooled, compare_labels, label_groups
from latentmap.discovery.screen import Request, Screen, read_screen
from latentmap.discovery.stability import Stability, resample
from latentmap.effects.experiment import Experiment
from latentmap.effects.measuring import Measured, measure
from latentmap.errors import LatentmapError, Place, without_a_study
from latentmap.graph import Graph
from latentmap.progress import progress_bar
from latentmap.study import Study
from latentmap.study.labels import combinations
from latentmap.study.sources import LayoutKeys, stated_layout

_SMALLEST_SHIFT = 0.2  # in standard deviations, where no unit is named: with enough rows, any two wells differ
_BASELINES = {"control": "", "mean": "the mean of all conditions", "zero": "no change"}


def discover(
    data: Any,
    by: str,
    control: object = None,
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
    unit: str | None = None,
    dose: str | None = None,
    domain: str | None = None,
    differences: bool = False,
    labels: Any = None,
) -> Draft:
    """Draft a study from a screen: find the conditions that have an effect, and the factors that they hit.

    The same rows, in any order, give the same draft.

    Args:
        data: A file, a DataFrame or an AnnData, with one row for each cell, well or condition.
        by: The column that names each row's condition. A label such as A+B is the combination of A and B.
        control: The label of the untreated rows, a pattern such as "NT-*", or a list of them. Without any, each
            condition is compared with the mean of all.
        covariates: Columns, such as a plate, whose effect on the features is removed.
        counts: Whether the features are raw counts.
        hard: Whether each condition cuts its factor off from its causes. Only then are edges estimated.
        latents: The number of factors, if it is known. Those that no condition hits are called Unmoved.
        ignore: Numeric columns that are no features.
        part: The sheet, layer or embedding that holds the features.
        layout: Any of `encoding`, `separator`, `decimal` and `header`, as under a study's `data`.
        min_rows: Leave out the conditions with fewer rows.
        drop_missing: Leave out rows that lack a value, a covariate, a unit, a dose or a domain.
        progress: Whether to show progress on standard error.
        unit: The column of what was treated or sampled independently, such as a well or a donor. Tests rest on it.
        dose: The column of doses. A condition's doses are one curve.
        domain: The column of cell types, sites or instruments, between which effects may differ.
        differences: Whether each row is already a change against a control.
        labels: A file or DataFrame with more columns about the rows, which is joined by their ids.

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
    unit, dose, domain = (None if column is None else spelled(column) for column in (unit, dose, domain))
    request = Request(
        by=spelled(by),
        controls=_names(control),
        covariates=_names(covariates),
        unit=unit,
        dose=dose,
        domain=domain,
        differences=differences,
        counts=counts,
        labels=labels,
        ignore=_names(ignore),
        part=part,
        layout=stated_layout(layout or {}),
        min_rows=min_rows,
        drop_missing=drop_missing,
    )
    with progress_bar(progress) as advance, without_a_study():
        advance("reading", 0)
        screen = read_screen(data, request)
        advance("measuring each replicate", 0.2)
        experiment = Experiment.reduce(screen.design, screen.source, labels=label_groups(screen), scores=True)
        _require_variation(screen, experiment)
        shifts, pooled = Shifts.of(experiment), compare_labels(screen, experiment)
        advance("placing the conditions", 0.7)
        settings = Settings(_combinations(shifts.treatments), latents, _smallest_shift(screen, pooled))
        placement = place(shifts, settings)
        has_edges = hard and has_rows_for_edges(shifts)
        stability = resample(shifts, settings, placement, has_edges, advance)

    members = _members(shifts, placement)
    factors = factor_names(members, unmoved=latents - len(members) if latents and members else 0)
    measured = _measured(shifts, placement) if members else None
    graph = estimate_edges(shifts, placement) if has_edges else Edges({}, {})
    edges = _edges(graph, stability, factors)
    found, cosines = describing.of_treatments(screen, shifts, placement, measured, stability.treatments, factors)
    conditions, numbers = describing.of_labels(screen, shifts, found, pooled.agreement, factors)
    effective = [number for number in numbers if placement.hits[number]]
    study = None
    if measured:
        mechanisms = find_mechanisms(shifts, placement, measured, settings.combinations)
        study = _study(screen, shifts, placement, mechanisms, factors, edges, "hard" if hard else "soft")
    notes = (
        *screen.notes,
        *cautions.about_the_evidence(screen, shifts, pooled),
        *cautions.about_conditions(screen, shifts, placement, settings.combinations),
        *cautions.about_findings(conditions),
        *(cautions.about_hardness(shifts, placement, graph) if hard else ()),
        *cautions.about_factors(shifts, placement, graph, factors),
        *cautions.about_slanted_conditions(shifts, placement),
        *cautions.about_features(screen, len(experiment.preprocessor.columns)),
    )
    similarity, baseline = cosines[np.ix_(effective, effective)], _BASELINES[screen.design.baseline]
    hit_by = _hit_by(factors, members, conditions)
    return Draft(screen.labelling.control, hard, hit_by, conditions, edges, similarity, notes, study, baseline)


def _names(given: object) -> list[str]:
    if isinstance(given, Iterable) and not isinstance(given, str | bytes):
        return list(map(spelled, given))
    return [] if given is None else [spelled(given)]


def _require_variation(screen: Screen, experiment: Experiment) -> None:
    if experiment.noise.is_known or screen.design.evidence != "blocks":
        return
    cause, fix = "the rows of a condition are all alike", "give single measurements, or one row for each condition"
    if screen.source.covariates:
        cause, fix = f"{cause}, once the covariates are removed", f"use no id as a covariate, and {fix}"
    raise LatentmapError(cause, fix, Place(screen.pool.content.source))


def _combinations(treatments: Sequence[Treatment]) -> dict[int, tuple[int, ...]]:
    """The parts of each treatment such as A+B, where they were all run alone in its domain."""
    numbers = {(one.condition, one.domain): n for n, one in enumerate(treatments) if not one.is_control}
    parts = combinations(condition for condition, _ in numbers)
    found = {n: [numbers.get((part, domain)) for part in parts.get(name, ())] for (name, domain), n in numbers.items()}
    return {n: tuple(part for part in own if part is not None) for n, own in found.items() if own and None not in own}


def _smallest_shift(screen: Screen, pooled: Pooled) -> float:
    """A condition must differ from the controls by more than they do from each other."""
    among_controls = 1.5 * float(np.median(list(pooled.gaps.values()))) if pooled.gaps else 0.0
    return max(among_controls, _SMALLEST_SHIFT) if screen.design.evidence == "blocks" else 0.0


def _members(shifts: Shifts, placement: Placement) -> list[list[str]]:
    """The conditions that each factor is named after: those whose main factor it is, the clearest first."""
    votes, members = np.abs(placement.weights) * shifts.sizes, []
    for factor, vote in enumerate(votes):
        own = [n for n, hits in enumerate(placement.hits) if hits[:1] == (factor,) and n not in placement.combined]
        fewest = min((len(placement.hits[n]) for n in own), default=0)
        own = sorted((n for n in own if len(placement.hits[n]) == fewest), key=(-vote).__getitem__)
        names = list(dict.fromkeys(shifts.treatments[number].condition for number in own))
        members.append(["Shared"] if factor == placement.shared else names or ["Factor"])
    return members


def _hit_by(
    factors: Sequence[str], members: Sequence[Sequence[str]], conditions: Mapping[str, Condition]
) -> dict[str, tuple[str, ...]]:
    """Each factor's labels: those that it is named after, the others whose main factor it is, and the rest."""
    hit_by: dict[str, list[str]] = {factor: [] for factor in factors}
    for label, found in conditions.items():
        for factor in found.latents:
            hit_by[factor].append(label)
    for factor, named in zip(factors, members, strict=False):
        rank = {name: place for place, name in enumerate(named)}
        ranks = {
            n: (conditions[n].latents[0] != factor, rank.get(conditions[n].condition, len(rank)))
            for n in hit_by[factor]
        }
        hit_by[factor].sort(key=ranks.__getitem__)
    return {factor: tuple(labels) for factor, labels in hit_by.items()}


def _measured(shifts: Shifts, placement: Placement) -> Measured:
    arms = len(shifts.experiment.design.arms)
    pattern, main = np.zeros((arms, len(placement.weights)), bool), np.full(arms, -1)
    for treatment, hits in zip(shifts.treatments, placement.hits, strict=True):
        if hits:
            pattern[np.ix_(treatment.arms, np.array(hits))], main[treatment.arms] = True, hits[0]
    return measure(shifts.experiment, pattern, main)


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
    shifts: Shifts,
    placement: Placement,
    mechanisms: Mechanisms,
    factors: Sequence[str],
    edges: Sequence[Edge],
    kind: str,
) -> Study:
    treatments, hits = shifts.treatments, placement.hits
    names = [f"{one.condition} in {one.domain}" if one.domain else one.condition for one in treatments]

    def position(number: int) -> tuple[object, ...]:
        return (
            not treatments[number].is_control,
            not hits[number],
            hits[number][:1],
            -shifts.sizes[number] * bool(hits[number]),
        )

    datasets: dict[str, dict[str, Any]] = {}
    for number in sorted(range(len(names)), key=position):
        one, owners = treatments[number], {q: mechanisms.of_treatments.get((number, q)) for q in hits[number]}
        datasets[names[number]] = {"condition": one.condition, "domain": one.domain} if one.domain else {}
        datasets[names[number]][kind] = {factors[q]: None if n is None else names[n] for q, n in owners.items()}
    users = Counter((first, factor) for (_, factor), first in mechanisms.of_domains.items())
    domains: dict[str, dict[str, Any]] = {one.domain: {"shifts": {}} for one in treatments if one.domain}
    for (domain, factor), first in mechanisms.of_domains.items():
        domains[domain]["shifts"][factors[factor]] = first if users[first, factor] > 1 else None

    directed, bidirected = (tuple(e.ends for e in edges if e.is_confounder is wanted) for wanted in (False, True))
    present = {one.condition for one in treatments}
    content = {
        "drafted": True,
        "graph": Graph(tuple(factors), directed, bidirected),
        "control": [screen.labelling.control] if screen.design.baseline == "control" else [],
        "conditions": {name: labels for name, labels in screen.labelling.pooled().items() if name in present},
        "datasets": datasets,
    }
    return Study.from_dict(content | ({"domains": domains} if domains else {}) | screen.keys)
