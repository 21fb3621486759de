"""The corrections that a draft most often needs. Each changes the `revision` that it is given."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import chain, count
from typing import Any

from latentmap.editor.edits import mentions
from latentmap.editor.edits.revision import Revision, as_list, composed, put
from latentmap.errors import LatentmapError, counted, listed
from latentmap.graph import Graph
from latentmap.graph.mixed import CycleError, Edge

Labels = dict[str, str | None]
"""The latents of a `soft`, `hard` or `shifts` key in their order, each with its mechanism's label if it has one."""


def merge_latents(revision: Revision, latent: str, into: str) -> None:
    """Takes `latent` and `into` for one, under the name `into`, which gets the edges and the changes of both."""
    study, content = revision.study, revision.content
    revision.graph.require_nodes([latent, into])
    if latent == into:
        raise LatentmapError(f"{latent!r} cannot be merged with itself", "choose another latent")
    revision.set_graph(_contracted(revision.graph, latent, into))
    revision.notices.append(f"{latent} is now part of {into}.")
    given: dict[tuple[tuple[str, str | None], ...], str] = {}
    for owner in mentions.owners(revision):
        for keys in (["shifts"], ["soft", "hard"]):
            _merge_changes(revision, owner, keys, (into, latent), given)
    if study.dims[latent] > study.dims[into]:
        revision.section("dims")[into] = study.dims[latent]
    if latent in study.cannot_intervene and into not in study.cannot_intervene:
        content["cannot_intervene"] = mentions.with_latent(content["cannot_intervene"], into)
    if latent in study.truth:
        revision.notices.append(f"`truth` no longer lists {listed(study.truth[latent])}.")
    if isinstance(content.get("goals"), dict):
        for goal, other in _joined(study.goal_pairs(), latent, into):
            if other not in study.goals.get(goal, ()):
                content["goals"][goal] = mentions.with_latent(content["goals"].get(goal), other)
    mentions.carry_over(revision, {latent: None})


def move_condition(revision: Revision, dataset: str, latent: str, onto: str) -> None:
    """Has the condition of `dataset` act on `onto`, in all its datasets that act on `latent`, and in its place."""
    study, condition = revision.study, revision.study.dataset(dataset).condition
    study.graph.require_nodes([latent, onto])
    siblings = (other for other in study.datasets.values() if other.condition == condition)
    moved = [other.name for other in siblings if any(change.latent == latent for change in other.interventions)]
    if not moved:
        raise LatentmapError(f"{condition!r} does not act on {latent!r}", "move a soft or a hard cell")
    if latent == onto:
        return
    # A label that another condition has on `onto` would claim that the two share their mechanism.
    staying = (other for name, other in study.datasets.items() if name not in moved)
    taken = {change.label for other in staying for change in other.interventions if change.latent == onto}
    taken |= {change.label for domain in study.domains.values() for change in domain.shifts if change.latent == onto}
    for name in moved:
        entry = revision.entry("datasets", name)
        for kind in ("soft", "hard"):
            others = {node: label for node, label in _labels(revision, entry.get(kind)).items() if node != onto}
            if label := others.get(latent):
                others[latent] = _unused(label, taken)
            _store(revision, entry, kind, mentions.renamed(others, {latent: onto}))
    where = f", in {counted(len(moved), 'dataset')}" if len(moved) > 1 else ""
    revision.notices.append(f"{condition} now acts on {onto} in place of {latent}{where}.")


def _contracted(graph: Graph, latent: str, into: str) -> Graph:
    nodes = tuple(node for node in graph.nodes if node != latent)
    try:
        return Graph(nodes, _joined(graph.directed, latent, into), _joined(graph.bidirected, latent, into))
    except CycleError as error:
        cause = f"{latent} was not merged into {into}, since that would close the cycle {' -> '.join(error.cycle)}"
        raise LatentmapError(cause, "first remove an edge of the path between them") from None


def _joined(pairs: Iterable[Edge], latent: str, into: str) -> tuple[Edge, ...]:
    renamed = ((into if a == latent else a, into if b == latent else b) for a, b in pairs)
    return tuple(dict.fromkeys((a, b) for a, b in renamed if a != b))


def _merge_changes(
    revision: Revision,
    owner: dict[str, Any],
    keys: list[str],
    pair: tuple[str, str],
    given: dict[tuple[tuple[str, str | None], ...], str],
) -> None:
    """Gives `owner` one change under `keys` for those that it has on the `pair`, whose first latent stays.

    Of a soft and a hard one the soft stays, which claims less. Two owners share the new mechanism only if they shared
    all its parts, since a label shared by chance would claim an invariance. `given` holds the labels handed out so far.
    """
    labels = {key: _labels(revision, owner.get(key)) for key in keys}
    parts = tuple((node, found[node]) for node in pair for found in labels.values() if node in found)
    if not parts:
        return
    if all(label for _, label in parts) and parts not in given:
        given[parts] = _unused(str(parts[0][1]), given.values())
    staying = next(key for key in keys if not labels[key].keys().isdisjoint(pair))
    for key, found in labels.items():
        merged: Labels = {}
        for node, label in found.items():
            if node not in pair:
                merged[node] = label
            elif key == staying:
                merged[pair[0]] = given.get(parts)
        _store(revision, owner, key, merged)


def _unused(label: str, taken: Collection[str | None]) -> str:
    return next(name for name in chain([label], (f"{label} {number}" for number in count(2))) if name not in taken)


def _labels(revision: Revision, value: Any) -> Labels:
    latents = {composed(latent): latent for latent in revision.study.latents}
    items: Iterable[Labels] = (item if isinstance(item, dict) else {item: None} for item in as_list(value))
    return {latents.get(composed(name), name): label for item in items for name, label in item.items()}


def _store(revision: Revision, owner: dict[str, Any], key: str, labels: Labels) -> None:
    """Leaves alone what says this already, however it is written."""
    if list(labels.items()) == list(_labels(revision, owner.get(key)).items()):
        return
    if not any(labels.values()):
        put(owner, key, list(labels))
    elif isinstance(owner[key], dict):
        owner[key] = labels
    else:
        owner[key] = [{node: label} if label else node for node, label in labels.items()]
