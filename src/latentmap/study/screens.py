"""The keys that describe a screen: its unit, dose, control and conditions."""

from __future__ import annotations

from collections.abc import Mapping

from latentmap.errors import LatentmapError, unknown
from latentmap.study.document import Node
from latentmap.study.parts import Dataset
from latentmap.study.sources import DataSource


def read_conditions(node: Node, datasets: Mapping[str, Dataset]) -> dict[str, tuple[str, ...]]:
    """The labels that each condition pools. No label may belong to two."""
    entries = node.mapping("conditions")
    owners = {one.condition: one.condition for one in datasets.values() if one.condition not in entries}
    conditions = {}
    for condition, entry in entries.items():
        conditions[condition] = tuple(dict.fromkeys(item.text("a label") for item in entry.items()))
        if not conditions[condition]:
            raise entry.error(f"the condition {condition!r} has no labels", "list them, or remove this line")
        for label in conditions[condition]:
            if owners.setdefault(label, condition) != condition:
                cause = f"the label {label!r} belongs to both {owners[label]!r} and {condition!r}"
                raise entry.error(cause, "remove it here, or remove the other condition")
    return conditions


def read_control(node: Node, datasets: Mapping[str, Dataset], differences: bool) -> tuple[str, ...] | None:
    """None leaves the choice to `Study.references`. An empty list says that there is no control."""
    if node.value is None:
        return None
    known = dict.fromkeys(dataset.condition for dataset in datasets.values())
    for item in node.items():
        if item.text("the control") not in known and not differences:  # whose control has no rows
            raise unknown("condition", item.text("the control"), known, item.place)
    return tuple(dict.fromkeys(item.text("the control") for item in node.items()))


def require_rows_of_their_own(node: Node, datasets: Mapping[str, Dataset], shared: DataSource | None) -> None:
    """No two of the `datasets`, which were read from `node`, may take the same rows of the `shared` file."""
    takers: dict[tuple[str, str | None], Dataset] = {}
    for dataset in datasets.values():
        if shared is None or dataset.data is not None:
            continue
        first = takers.setdefault((dataset.condition, shared.domain and dataset.domain), dataset)
        if first is not dataset:
            cause = f"{first.name!r} and {dataset.name!r} would take the same rows, those of {dataset.condition!r}"
            fix = "remove one, or correct its `condition`"
            if first.domain != dataset.domain:
                fix = "add `domain: COLUMN` to the study's `data`, with the column that names each row's domain"
            raise LatentmapError(cause, fix, node.mapping("datasets")[dataset.name].key_place)
