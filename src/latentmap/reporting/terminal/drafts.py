"""A drafted study as text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from statistics import median
from typing import TYPE_CHECKING

from latentmap.errors import counted, listed
from latentmap.reporting.text import section, table, wrapped

if TYPE_CHECKING:
    from latentmap.discovery.draft import Draft
    from latentmap.discovery.findings import Condition

_LONGEST_TABLE = 80  # conditions; more get a line a factor
_MOST_NAMED = 40


def _draft(draft: Draft) -> Iterator[str]:
    from latentmap.discovery.findings import WITH_EDGES, WITHOUT_EDGES  # keeps discovery off the path of `identify`

    conditions = _pooled(draft)
    effective = {name: found for name, found in conditions.items() if found.latents}
    if not effective:
        yield wrapped(
            f"No effect was found: of {counted(len(conditions), 'condition')}, none can be told from {draft.baseline}."
            + _could_have_shown(conditions)
        )
    else:
        among, factors = counted(len(conditions), "condition"), counted(len(draft.latents), "factor")
        is_tested = any(found.q is not None for found in conditions.values())
        shows = f"an effect shows in {len(effective):,} of {among}," if is_tested else f"{among} were placed"
        yield wrapped(f"Against {draft.baseline}, {shows} on {factors}.")
        rows = _by_condition(draft, effective)
        yield table(rows if len(rows) <= _LONGEST_TABLE else _by_factor(draft, effective))
        yield wrapped(
            "Effects are in standard deviations of a control row. Stability is the share of random halves of the "
            "replicates that agree. All of this is estimated, and so is any map that rests on it."
        )
        yield from _without_effect({name: one for name, one in conditions.items() if not one.latents}, effective)
        yield from _guides(draft)
        if draft.edges:
            yield "Edges and confounders:\n" + table([[str(e), f"{e.weight:+.2f}", e.verdict] for e in draft.edges])
        elif draft.hard:
            yield "No edge or confounder was found."
        yield wrapped(WITH_EDGES if draft.hard else WITHOUT_EDGES)
    yield section("Notes:", draft.notes, "  - ")


def _pooled(draft: Draft) -> dict[str, Condition]:
    """Each condition once, however many labels it has."""
    conditions: dict[str, Condition] = {}
    for found in draft.conditions.values():
        rows = conditions[found.condition].rows if found.condition in conditions else 0
        conditions[found.condition] = replace(found, rows=rows + found.rows)
    return conditions


def _by_condition(draft: Draft, effective: Mapping[str, Condition]) -> list[list[str]]:
    """Under its main factor, and domain by domain."""
    lines: dict[str, list[list[str]]] = {factor: [] for factor in draft.latents}
    for name, whole in effective.items():
        for domain, found in (whole.domains or {"": whole}).items():
            if found.latents:
                others = f"; also hits {listed(found.latents[1:])}" if found.latents[1:] else ""
                size = found.size if found.spread else f"effect {found.effects[found.latents[0]]:+.1f}"
                title = f"{name} in {domain}" if domain else name
                lines[found.latents[0]].append([title, f"{found.rows:,}", size, found.verdict + others])
    rows = [["Factor", "Condition", "Rows", "", ""]]
    for factor, own in lines.items():
        own = own or [
            [f"{len(draft.latents[factor]):,}, beside their own" if draft.latents[factor] else "none", "", "", ""]
        ]
        rows += [["" if number else factor, *line] for number, line in enumerate(own)]
    return rows


def _by_factor(draft: Draft, effective: Mapping[str, Condition]) -> list[list[str]]:
    rows = [["Factor", "Main factor of", "Weak"]]
    for factor in draft.latents:
        own = [name for name, found in effective.items() if found.latents[0] == factor]
        weak = sum(effective[name].is_weak for name in own)
        rows.append([factor, listed(own, most=3) or "none", f"{weak:,} of {len(own):,}" if weak else ""])
    return rows


def _without_effect(idle: Mapping[str, Condition], effective: Mapping[str, Condition]) -> Iterator[str]:
    if idle:
        yield section(
            f"No effect was found of {len(idle):,}:", [listed(idle, most=_MOST_NAMED) + "." + _could_have_shown(idle)]
        )
    typical = median([found.effect for found in effective.values() if found.spread is None] or [1.0])
    if unsure := [name for name, found in idle.items() if (found.detectable or 0) > typical]:
        yield wrapped(f"Too few rows to show an effect of the usual size: {listed(unsure)}.")
    if wavering := [name for name, found in idle.items() if found.is_weak]:
        yield wrapped(f"Weak, since many halves of the replicates do show an effect: {listed(wavering)}.")
    quiet = [
        f"{name} in {d}" for name, found in effective.items() for d, one in found.domains.items() if not one.latents
    ]
    if quiet:
        yield section("These act elsewhere, but show no effect here:", [listed(quiet, most=_MOST_NAMED)])


def _could_have_shown(conditions: Mapping[str, Condition]) -> str:
    sizes = [found.detectable for found in conditions.values() if found.detectable is not None]
    return f" A typical one would have shown an effect of {median(sizes):.1f} standard deviations." if sizes else ""


def _guides(draft: Draft) -> Iterator[str]:
    pooled: dict[str, list[str]] = {}
    for label, found in draft.conditions.items():
        if found.latents and found.agreement is not None:
            pooled.setdefault(found.condition, []).append(f"{label} {found.agreement:.2f}")
    if pooled:
        lines = [f"{name}: {listed(labels)}" for name, labels in pooled.items()][:_MOST_NAMED]
        yield section("Pooled labels, each with the cosine between its change and the others' (1 agrees fully):", lines)


WRITERS = {"Draft": _draft}
