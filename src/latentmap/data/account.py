"""The one account of a table's columns: which are features, which were left out, and why."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from latentmap.data.bookkeeping import Suspicion, suspicions
from latentmap.data.columns import folded, spelled
from latentmap.data.features import Features, default_features, feature_positions, undescribed
from latentmap.data.finding import Finding
from latentmap.data.naming import is_metadata
from latentmap.data.sample import Sample, sampled
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place, listed
from latentmap.stats.matrices import Array, dense

_NO_NUMBERS, _METADATA = "holds no numbers", "is metadata"
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?[^\d\s]{1,6}|[$€£] ?\d[\d.,]*")

RowsByCondition = Mapping[Table, Sequence[Array]]
"""For each table, the numbers of each condition's rows in it."""


@dataclass(frozen=True, eq=False)
class ColumnAccount:
    """What became of the columns that have no role.

    Attributes:
        names: The features' names, or None where the columns have none.
        features: Each table's features, in the order of `names`.
        left_out: Each column that is no feature though nobody said so, with the reason, which completes "it …".
        notes: Sentences on those, and on whatever else the readers passed over.
        doubts: Findings on features that may measure nothing.
    """

    names: tuple[str, ...] | None
    features: Mapping[Table, Features]
    left_out: Mapping[str, str]
    notes: tuple[Finding, ...]
    doubts: tuple[Finding, ...] = ()

    @property
    def to_ignore(self) -> list[str]:
        """The columns that were left out for their values. A study that lists them is rid of them in any rows."""
        return [name for name, reason in self.left_out.items() if reason not in (_NO_NUMBERS, _METADATA)]


def account_of_columns(
    rows: RowsByCondition,
    roles: Collection[str],
    *,
    features: Sequence[str] | None = None,
    ignore: Collection[str] = (),
    counts: bool = False,
    are_fixed: bool = False,
) -> ColumnAccount:
    """Decide which columns are the features. All tables must agree on them. Images make no table.

    Args:
        rows: The tables, each with the rows of each of its conditions, in the order of the file.
        roles: The columns that serve another purpose, such as naming the condition, the unit or a covariate.
        features: The features, if they were chosen already. Then only `ignore` takes from them.
        ignore: Columns that the user leaves out.
        counts: Whether the features are counts.
        are_fixed: Whether the `features` are a model's, so that no error advises to leave one out.
    """
    if not rows:
        return ColumnAccount(None, {}, {}, ())
    tables, notes = list(rows), list(_on_reading(rows))
    for name in ignore if features is None else ():
        if not any(table.has(name) for table in tables):
            tables[0].position(name)
    described, ignored = [*roles, *ignore], set(map(folded, ignore))
    left_out: dict[str, str] = {}
    is_chosen = features is not None
    if not is_chosen:
        metadata = [
            table.title(n) for table in tables for n in undescribed(table, described) if is_metadata(table.title(n))
        ]
        features, wordy = default_features(tables, [*described, *metadata])
        left_out = dict.fromkeys(metadata, _METADATA) | dict.fromkeys(wordy, _NO_NUMBERS)
        notes += _on_descriptions(tables[0], wordy, list(dict.fromkeys(metadata)))
    count = len(features or undescribed(tables[0], described))
    read = {table: Features(table, feature_positions(table, features, count, described)) for table in tables}
    doubts: dict[str, Suspicion] = {}
    if features and not is_chosen:
        judged = _judged(features, read, rows, counts)
        sure = {name: one for name, one in judged.items() if one.is_sure}
        sure = sure if len(sure) < len(features) else {}
        doubts = {name: one for name, one in judged.items() if name not in sure}
        left_out |= {name: one.reason for name, one in sure.items()}
        notes += _by_kind(sure, "Not taken for features", "nothing, if that is meant; otherwise list the `features`")
    if features and not are_fixed:
        kept = [place for place, name in enumerate(features) if name not in left_out and folded(name) not in ignored]
        if not kept:
            raise LatentmapError("no feature is left", "ignore fewer columns", Place(tables[0].source))
        features, read = [features[place] for place in kept], {table: one.only(kept) for table, one in read.items()}
    return ColumnAccount(tuple(features) if features else None, read, left_out, tuple(notes), tuple(on_doubts(doubts)))


def on_doubts(doubts: Mapping[str, Suspicion]) -> Iterator[Finding]:
    """A finding for each kind of feature that may measure nothing."""
    return _by_kind(doubts, "Taken for features, but doubtful", "if it measures nothing, leave it out with `ignore`")


def _by_kind(columns: Mapping[str, Suspicion], opening: str, fix: str) -> Iterator[Finding]:
    for kind in dict.fromkeys(one.kind for one in columns.values()):
        reasons = {name: one.reason for name, one in columns.items() if one.kind == kind}
        yield Finding(kind, f"{opening}: {_with_reasons(reasons)}.", fix, tuple(reasons))


def _judged(
    names: Sequence[str], read: Mapping[Table, Features], rows: RowsByCondition, counts: bool
) -> dict[str, Suspicion]:
    parts = [(read[table], numbers) for table, own in rows.items() for numbers in own]
    is_plain = all(table.matrix is None for table in rows)  # a matrix, as in AnnData, has its rows' labels apart
    if not is_plain and not any(one.may_have_gaps for one in read.values()):
        return {}
    chosen = sampled([len(numbers) for _, numbers in parts], len(names))
    cells, gaps = [], np.zeros(len(names))
    for features in read.values():  # one read for each table, which may be a pass over its file
        own = {part: parts[part][1][places] for part, places in chosen.items() if parts[part][0] is features}
        values = features.values(np.concatenate([np.arange(0), *own.values()]))
        for part, block in zip(own, np.split(dense(values), np.cumsum(list(map(len, own.values())))), strict=False):
            gaps += (~np.isfinite(block)).mean(axis=0) * len(parts[part][1])
            cells.append(block)
    is_missing = gaps > sum(len(parts[part][1]) for part in chosen) / 2
    for place in np.flatnonzero(is_missing).tolist():  # a number that could not be read is an error, and no gap
        is_missing[place] = not any(one.has_misread_cells(place) for one in read.values())
    found = {str(name): Suspicion("left out", "is mostly missing", True) for name in np.array(names)[is_missing]}
    if not is_plain or is_missing.all():
        return found
    cells = [block[:, ~is_missing] for block in cells]
    lowest = np.min([block.min(axis=0, where=np.isfinite(block), initial=np.inf) for block in cells], axis=0)
    filled = [np.where(np.isfinite(block), block, np.nan_to_num(lowest, posinf=0)) for block in cells]
    return found | suspicions(Sample([name for name in names if name not in found], filled), counts)


def _on_reading(tables: Collection[Table]) -> Iterator[Finding]:
    for table in tables:
        skipped = [f"Skipped in {Path(table.source).name}: {table.skipped}."] if table.skipped else []
        yield from map(left_out_note, [*skipped, *table.remarks])


def _on_descriptions(table: Table, wordy: list[str], metadata: list[str]) -> Iterator[Finding]:
    if wordy:
        yield left_out_note(f"Left out for holding no numbers: {listed(map(repr, wordy))}.{_hint(table, wordy)}", wordy)
    if metadata:
        yield left_out_note(f"The Metadata_ columns are no features: {listed(metadata)}.", metadata)


def left_out_note(message: str, columns: Sequence[str] = ()) -> Finding:
    """The finding for rows or `columns` that were passed over."""
    return Finding("left out", message, "nothing, if that is meant", tuple(columns))


def _with_reasons(reasons: Mapping[str, str]) -> str:
    """Each reason once, after its first columns."""
    groups: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        groups.setdefault(reason, []).append(name)
    return "; ".join(f"{listed(names)} ({'each ' * (len(names) > 1)}{reason})" for reason, names in groups.items())


def _hint(table: Table, wordy: list[str]) -> str:
    """A word on the columns in which a reader may well see numbers."""
    cells = [spelled(table.column(n).iloc[0]) for n in table.measurements() if table.title(n) in wordy]
    if with_unit := next(filter(_WITH_UNIT.fullmatch, cells), None):
        return f" A cell such as {with_unit!r} is no number: write it without its unit."
    is_sheet = table.layout.header is not None and table.layout.separator is None
    return " A formula counts only once Excel has saved its value." if is_sheet and "" in cells else ""
