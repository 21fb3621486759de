"""A drafted study as text."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import median
from typing import TYPE_CHECKING

from latentmap.errors import counted, listed
from latentmap.reporting.text import section, table, wrapped

if TYPE_CHECKING:
    from latentmap.discovery.draft import Draft

_LONGEST_TABLE = 80  # conditions; more get a line a factor
_MOST_NAMED = 40


def _draft(draft: Draft) -> Iterator[str]:
    from latentmap.discovery.findings import WITH_EDGES, WITHOUT_EDGES  # keeps discovery off the path of `identify`

    conditions = counted(len(draft.conditions), "condition")
    if not draft.latents:
        smallest = median(found.detectable for found in draft.conditions.values())
        yield wrapped(
            f"No effect was found: of {conditions}, none can be told from {draft.control}. "
            f"A typical one would have shown an effect of {smallest:.1f} standard deviations."
        )
    else:
        factors = counted(len(draft.latents), "factor")
        yield wrapped(
            f"Against {draft.control}, an effect shows in {len(draft.effective):,} of {conditions}, on {factors}."
        )
        yield table(_by_condition(draft) if len(draft.effective) <= _LONGEST_TABLE else _by_factor(draft))
        yield wrapped(
            "Effects are in standard deviations. Stability is the share of random halves of the rows that agree. "
            "All of this is estimated, and so is any map that rests on it."
        )
        yield from _without_effect(draft)
        if draft.edges:
            yield "Edges and confounders:\n" + table([[str(e), f"{e.weight:+.2f}", e.verdict] for e in draft.edges])
        elif draft.hard:
            yield "No edge or confounder was found."
        yield wrapped(WITH_EDGES if draft.hard else WITHOUT_EDGES)
    yield section("Notes:", draft.notes, "  - ")


def _by_condition(draft: Draft) -> list[list[str]]:
    rows = [["Factor", "Condition", "Rows", "", ""]]
    for factor, members in draft.latents.items():
        for number, name in enumerate(members):
            found = draft.conditions[name]
            others = [other for other in found.latents if other != factor]
            verdict = found.verdict + (f"; also hits {listed(others)}" if others else "")
            rows.append(["" if number else factor, name, f"{found.rows:,}", found.size, verdict])
        if not members:
            rows.append([factor, "none", "", "", ""])
    return rows


def _by_factor(draft: Draft) -> list[list[str]]:
    rows = [["Factor", "Conditions", "Mean stability", "Weak"]]
    for factor, members in draft.latents.items():
        stability = f"{sum(draft.conditions[name].stability for name in members) / len(members):.0%}" if members else ""
        weak = [name for name in members if draft.conditions[name].is_weak]
        rows.append([factor, listed(members, most=3) or "none", stability, listed(weak, most=3)])
    return rows


def _without_effect(draft: Draft) -> Iterator[str]:
    if not draft.no_effect:
        return
    yield section(f"No effect was found of {len(draft.no_effect):,}:", [listed(draft.no_effect, most=_MOST_NAMED)])
    effects = [found.effect for found in draft.conditions.values() if found.latents and found.spread is None]
    typical = median(effects or [1.0])
    if unsure := [name for name in draft.no_effect if draft.conditions[name].detectable > typical]:
        yield wrapped(f"Too few rows to show an effect of the usual size: {listed(unsure)}.")
    if wavering := [name for name in draft.no_effect if draft.conditions[name].is_weak]:
        yield wrapped(f"Weak, since many halves of the rows do show an effect: {listed(wavering)}.")


WRITERS = {"Draft": _draft}
