"""Edits to what is assumed, wanted and planned. Each changes the `revision` that it is given."""

from __future__ import annotations

from typing import Any

from latentmap.editor.edits import mentions
from latentmap.editor.edits.design import name_domains
from latentmap.editor.edits.revision import Revision, composed, new_name, put
from latentmap.study.schema import ASSUMABLE


def assume(revision: Revision, key: str, stated: bool) -> None:
    """States the assumption `key`, or if not `stated`, takes it back."""
    others = {name: value for name, value in (revision.content.get("assume") or {}).items() if name != key}
    put(revision.content, "assume", others | {key: ASSUMABLE[key]} if stated else others)


def set_goals(revision: Revision, wanted: bool, latent: str | None = None, other: str | None = None) -> None:
    """Marks as `wanted`, or as not, that `latent` is disentangled from `other`. None stands for every latent."""
    study, content = revision.study, revision.content
    if latent is None:
        put(content, "goals", "all" if wanted else None)
        return
    chosen = [node for node in study.latents if node != latent and other in (None, node)]
    kept = [node for node in study.goals.get(latent, ()) if node not in chosen]
    goals = dict.fromkeys(study.latents, "all") if content.get("goals") == "all" else revision.section("goals")
    key = next((key for key in goals if composed(key) == composed(latent)), latent)
    if wanted:
        put(goals, key, "all" if other is None else [*kept, *chosen])
    else:
        put(goals, key, kept)
    content["goals"] = goals
    if not goals:
        del content["goals"]


def allow_intervention(revision: Revision, latent: str, allowed: bool) -> None:
    """Says whether plans are `allowed` to intervene on `latent`."""
    others = mentions.renamed(revision.content.get("cannot_intervene"), {latent: None})
    put(revision.content, "cannot_intervene", others if allowed else mentions.with_latent(others, latent))


def add_experiments(
    revision: Revision, domains: dict[str, Any], datasets: list[tuple[str, Any]], runs_left: list[int | None]
) -> None:
    """Adds a plan's new `domains` and `datasets`. `runs_left` is each candidate's `at_most` afterwards."""
    if domains:
        name_domains(revision)
    for name, entry in domains.items():
        revision.section("domains")[new_name(name, "domain", revision.study.domains)] = entry
    for name, entry in datasets:
        new_name(name, "dataset", revision.study.datasets)
        revision.section("datasets")[name] = entry
    for candidate, left in zip(revision.candidates(), runs_left, strict=False):
        if left is not None and str(left) != candidate["at_most"]:
            candidate["at_most"] = left
