"""The places outside the graph where a study names latents."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from latentmap.editor.edits.revision import Revision, as_list, composed, put

_CHANGE_KEYS = ("shifts", "soft", "hard")
Renames = Mapping[str, str | None]
"""From a latent to its new name, or to None if it is deleted."""


def renamed(value: Any, renames: Renames) -> Any:
    """A name, a list of names, or a mapping from names, after `renames`.

    >>> renamed(["A", {"B": "label"}, "C"], {"A": None, "B": "D"})
    [{'D': 'label'}, 'C']
    """
    if isinstance(value, dict):
        return {name: item for key, item in value.items() if (name := renamed(key, renames))}
    if isinstance(value, list):
        return [new for item in value if (new := renamed(item, renames))]
    return next((new for old, new in renames.items() if value and composed(old) == composed(value)), value)


def with_latent(value: Any, latent: str) -> Any:
    """A list of latents, or a mapping from latent to label, with `latent` added."""
    return value | {latent: None} if isinstance(value, dict) and value else [*as_list(value or None), latent]


def owners(revision: Revision) -> list[dict[str, Any]]:
    """The entries of the domains, datasets and candidates that change some latent."""
    sections = (revision.content.get(key) or {} for key in ("domains", "datasets"))
    entries = [*(entry for section in sections for entry in section.values()), *revision.candidates()]
    return [entry for entry in entries if entry and _changes_something(entry)]


def carry_over(revision: Revision, renames: Renames) -> None:
    """Applies `renames` to every key of `revision` but the graph."""
    content = revision.content
    aimed = [candidate for candidate in revision.candidates() if _changes_something(candidate)]
    for owner in owners(revision):
        for key in _CHANGE_KEYS:
            put(owner, key, renamed(owner.get(key), renames))
    # An experiment on a deleted latent is not on offer any more, and must not turn into plain observation.
    if pointless := [id(candidate) for candidate in aimed if not _changes_something(candidate)]:
        content["candidates"] = [candidate for candidate in revision.candidates() if id(candidate) not in pointless]
    for key in ("dims", "truth", "cannot_intervene"):
        put(content, key, renamed(content.get(key), renames))
    if isinstance(content.get("goals"), dict):
        goals = renamed(content["goals"], renames)
        goals = {latent: others if others == "all" else renamed(others, renames) for latent, others in goals.items()}
        put(content, "goals", {latent: others for latent, others in goals.items() if others})


def _changes_something(candidate: Mapping[str, Any]) -> bool:
    return any(candidate.get(key) for key in _CHANGE_KEYS)
