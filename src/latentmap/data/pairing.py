"""Pairs each row or image with its row in a table of `labels`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from latentmap.data import numbers
from latentmap.data.categories import category_labels
from latentmap.data.columns import Labels
from latentmap.data.images import FileImages, Images
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place, unknown
from latentmap.stats.matrices import Array

SUGGESTED_AMONG = 1000  # labels; looking for a near miss among more would delay the error
_IDS_COMPARED = 10


class _Key(NamedTuple):
    """Labels that both tables may have in common. `column` is None for the rows' own ids."""

    column: str | None
    own: pd.Index
    other: pd.Index
    is_row_numbers: bool = False


class Pairing(NamedTuple):
    """The `labels` in the order of the content; the `column` of both that paired them, if any; and `how`, in words."""

    labels: Table
    column: str | None
    how: str


def paired(content: Table | Images, labels: Table | Images, *, partial: bool = False) -> Pairing:
    """Each row's labels.

    Rows are paired by an id that both have, and by their order only where there is none. Row numbers count last,
    since pandas and R write them beside any table, however it was sorted.

    Args:
        content: The rows.
        labels: More columns about them.
        partial: Whether `labels` may lack some ids, as Cell Ranger's calls lack the cells without a guide. Those rows
            get a gap in every column. It is for callers who choose rows by their labels.
    """
    if isinstance(labels, Images):
        raise LatentmapError("`labels` must be a table", "name a CSV file", Place(labels.source))
    place = Place(labels.source)
    file_column = next(filter(labels.has, ("file", "filename")), None)
    if file_column and isinstance(content, FileImages):
        names = labels.labels(labels.position(file_column)).text().tolist()
        row_of = {name.replace("\\", "/"): row for row, name in enumerate(names)}
        if missing := [name for name in content.names if name not in row_of]:
            raise unknown("image", missing[0], list(row_of)[:SUGGESTED_AMONG], place)
        return Pairing(labels.take(np.array([row_of[name] for name in content.names])), None, "by file name")
    keys = sorted(_keys(content, labels), key=lambda key: key.is_row_numbers) if isinstance(content, Table) else []
    for key in keys:
        if key.other.is_unique and ((rows := key.other.get_indexer(key.own)) >= 0).all():
            if key.is_row_numbers:
                _require_agreement(keys, rows, content.source, place)
            how = "by row number" if key.is_row_numbers else f"by {key.column!r}" if key.column else "by id"
            return Pairing(labels.take(rows), key.column, how)
    for key in filter(_is_partly_shared, keys if partial else ()):
        rows = key.other.get_indexer(key.own)
        how = f"by {repr(key.column) if key.column else 'id'}; {(rows < 0).sum():,} of {len(rows):,} have no labels"
        return Pairing(_with_gaps(labels, rows), key.column, how)
    _require_agreement(keys, np.arange(len(labels)), content.source, place)
    if len(labels) != len(content):
        cause = f"there are {len(labels):,} rows of labels for the {len(content):,} of {content.source}"
        raise LatentmapError(cause, "give one for each in the same order, or give both files an id column", place)
    if isinstance(content, Table):
        _require_no_respelt_ids(content, labels)
    return Pairing(labels, None, "by their order")


def _keys(content: Table, labels: Table) -> Iterator[_Key]:
    ids = None if content.ids is None else pd.Index(Labels.of(content.ids).text())
    has_row_numbers = ids is not None and all(map(str.isdecimal, ids))
    if ids is not None and labels.ids is not None:
        other = pd.Index(Labels.of(labels.ids).text())
        is_same_numbering = len(ids) == len(other) and ids.isin(other).all()
        if is_same_numbering or len(ids) != len(other) or (not has_row_numbers and ids.isin(other).any()):
            yield _Key(None, ids, other, has_row_numbers)
    for position in labels.measurements():
        name, other = labels.title(position), pd.Index(category_labels(labels, position).text())
        if ids is not None and not has_row_numbers and ids.isin(other).any():
            yield _Key(None, ids, other)
        elif labels.names and content.has(name) and not _has_fractions(other):
            own = pd.Index(category_labels(content, content.position(name)).text())
            if own.is_unique or other.is_unique or own.sort_values().equals(other.sort_values()):
                yield _Key(name, own, other)


def _is_partly_shared(key: _Key) -> bool:
    """Numbers that overlap only in part may count from another start, and a few words may be shared by chance."""
    if key.is_row_numbers or not (key.own.is_unique and key.other.is_unique):
        return False
    is_shared = key.other.isin(key.own)
    is_mostly_shared = 2 * is_shared.sum() > min(len(key.own), len(key.other))
    return bool(is_shared.all() or (is_mostly_shared and not numbers.is_number(key.own[0])))


def _with_gaps(labels: Table, rows: Array) -> Table:
    """These rows of the labels, where -1 stands for none."""
    columns = [labels.column(n).convert_dtypes().reindex(rows) for n in range(len(labels.columns))]
    return replace(labels, columns=columns, lines=np.where(rows < 0, 0, labels.lines[rows]), matrix=None, index=None)


def _require_agreement(keys: list[_Key], rows: Array, source: str, place: Place) -> None:
    """Refuses to pair the content with these `rows` of the labels, where what both have in common says otherwise."""
    for key in keys:
        if not key.own.equals(key.other[rows]) and (key.column or not numbers.is_number(key.own[0])):
            raise _mismatch(key, source, place)


def _require_no_respelt_ids(content: Table, labels: Table) -> None:
    """Programs add a prefix or a suffix to ids, as Seurat does. Such ids still show whether the order is the same."""
    own = [] if content.ids is None else Labels.of(content.ids.iloc[:_IDS_COMPARED]).text().tolist()
    if not own or any(map(numbers.is_number, own)):
        return

    def are_alike(one: str, other: str) -> bool:
        return one in other or other in one

    for position in filter(labels.is_text, range(len(labels.columns))):
        others = labels.labels(position).names
        if len(others) < len(labels) or "" in others or all(map(are_alike, own, others)):
            continue
        if all(any(are_alike(name, other) for other in others) for name in own):
            like = next(other for other in others if are_alike(own[0], other))
            cause = f"these ids are spelt unlike those of {content.source}, as {like!r} is for {own[0]!r}"
            raise LatentmapError(f"{cause}, and stand in another order", "spell them alike", Place(labels.source))


def _has_fractions(labels: pd.Index) -> bool:
    return all(map(numbers.is_number, labels)) and any("." in label or "," in label for label in labels)


def _mismatch(key: _Key, source: str, place: Place) -> LatentmapError:
    what = f"the {key.column}" if key.column else "the id"
    if len(lacking := key.own[~key.own.isin(key.other)]):
        cause = f"no row has {what} {lacking[0]!r} of {source} ({len(lacking):,} of {len(key.own):,} have none)"
        return LatentmapError(cause, "give each row its labels; to pair rows by order, rename that column", place)
    cause = f"several rows have {what} {key.other[key.other.duplicated()][0]!r}, in another order than in {source}"
    return LatentmapError(cause, "give both files a column with an id for each row, or sort them alike", place)
