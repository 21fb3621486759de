"""The column of conditions: which labels are controls, which name one condition, and which name none."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from latentmap.data.categories import stated_labels
from latentmap.data.columns import folded
from latentmap.data.selection import Pool
from latentmap.errors import LatentmapError, Place, counted, listed
from latentmap.stats.matrices import Array
from latentmap.study.labels import gene_of, parts_of

# What tools write for a cell whose guide could not be told. "None" is also a name for no treatment, so it stays.
_NO_CALL = {"", "nan", "<na>", "unassigned", "no_call", "no call", "nocall", "unknown", "multiplet", "doublet"}


@dataclass(frozen=True, eq=False)
class Labelling:
    """What each label stands for.

    Attributes:
        names: The labels, as they are written.
        codes: Each row's place in `names`, or -1 for a row that takes no part.
        conditions: For each label that takes part, its condition.
        control: The condition that all the controls make up, or "".
        notes: What was left out.
    """

    names: Sequence[str]
    codes: Array
    conditions: dict[str, str]
    control: str
    notes: list[str]

    def pooled(self) -> dict[str, list[str]]:
        """The labels of each condition that is not simply the label of its name."""
        found: dict[str, list[str]] = {}
        for label, condition in self.conditions.items():
            found.setdefault(condition, []).append(label)
        return {condition: labels for condition, labels in found.items() if labels != [condition]}


def read_labels(
    pool: Pool, by: str, controls: Sequence[str], features: Collection[str], *, min_rows: int, differences: bool
) -> Labelling:
    """Sort the labels of the column `by` into conditions.

    Args:
        pool: The screen, with its table of labels if it has one.
        by: The column of conditions.
        controls: The labels of the untreated rows, in any case, or patterns such as NT-*.
        features: The features' names, which help to tell a guide's gene.
        min_rows: Conditions with fewer rows are left out.
        differences: Whether the rows are changes already, so that a control need have none.
    """
    table, position = pool.locate(by)
    place, written = Place(table.source, detail=f"column {table.title(position)!r}"), table.labels(position)
    matched = {
        pattern: [pattern] if differences and pattern not in written.names else _matches(pool, by, pattern, place)
        for pattern in controls
    }
    of_control = list(dict.fromkeys(label for labels in matched.values() for label in labels))
    stated = set(stated_labels(table, position).names)  # a control counts even where it is spelled like a gap
    others = [n for n in written.names if n in stated and n not in of_control and n.casefold() not in _NO_CALL]
    conditions = _conditions(sorted(others), of_control, features)
    control = _name_of_the_control(matched, {*others, *conditions.values()})
    conditions = {label: name or control for label, name in (dict.fromkeys(of_control, "") | conditions).items()}

    notes, sizes = [], dict(zip(written.names, np.bincount(written.codes).tolist(), strict=False))
    if uncalled := [name for name in sizes if name not in conditions and sizes[name]]:
        words = listed(repr(name) for name in uncalled if name)
        rows = counted(sum(map(sizes.__getitem__, uncalled)), "row")
        notes.append(f"Left out for having no label: {rows}" + (f", as {words} is taken for none." if words else "."))
    totals = dict.fromkeys(conditions.values(), 0)
    for label, condition in conditions.items():
        totals[condition] += sizes.get(label, 0)
    treated = [name for name in totals if name != control]
    if len(treated) < (1 if control or differences else 2):
        cause = f"the only condition is {control or listed(treated)!r}, so there is nothing to compare it with"
        raise LatentmapError(cause, "name the column that tells treated rows from untreated ones with --by", place)
    if small := {name for name in treated if totals[name] < min_rows}:
        if len(small) == len(treated):
            most = max(map(totals.__getitem__, treated))
            raise LatentmapError(f"no condition has {min_rows:,} rows", f"use --min-rows {most} or less", place)
        notes.append(f"Left out for having fewer than {min_rows:,} rows: {listed(sorted(small))}.")
    dropped = small | ({control} if differences else set())
    conditions = {label: name for label, name in conditions.items() if name not in dropped}
    is_kept = np.array([name in conditions for name in written.names])
    return Labelling(written.names, np.where(is_kept[written.codes], written.codes, -1), conditions, control, notes)


def _matches(pool: Pool, by: str, pattern: str, place: Place) -> list[str]:
    written = pool.finder(by).labels
    if not pattern:
        raise LatentmapError("the control needs a label", "give its rows one, such as `control`", place)
    if pattern in written.names:
        return [pattern]
    if not re.search(r"[*?]", pattern):
        return [str(written.text(pool.finder(by).rows([pattern], (), is_name=False)[:1])[0])]
    if found := [name for name in written.names if name and fnmatchcase(folded(name), folded(pattern))]:
        return sorted(found)
    stem = re.sub(r"[\W_]", "", pattern).casefold()
    near = sorted(filter(None, written.names), key=lambda name: stem not in re.sub(r"[\W_]", "", name).casefold())
    fix = f"write one that fits a whole label, with * for any text. The labels are {listed(map(repr, near), most=6)}"
    raise LatentmapError(f"the pattern {pattern!r} matches no label", fix, place)


def _name_of_the_control(matched: dict[str, list[str]], taken: Collection[str]) -> str:
    labels = list(dict.fromkeys(label for own in matched.values() for label in own))
    if len(labels) < 2:
        return "".join(labels)
    return next(name for name in ("control", "controls", labels[0]) if folded(name) not in map(folded, taken))


def _conditions(labels: Sequence[str], controls: Sequence[str], features: Collection[str]) -> dict[str, str]:
    """Each label's condition, or "" for one that joins controls only.

    A control beside a single treatment is padding, the order of a pair does not count, and a gene's guides are pooled.
    """
    fillers = {*controls, *(gene_of(control) for control in controls)}
    padding = [re.escape(name) for name in sorted(fillers, key=len, reverse=True)] or ["(?!)"]
    padded = re.compile(rf"^(?:(?:{'|'.join(padding)}) *[+|;] *)+|(?: *[+|;] *(?:{'|'.join(padding)}))+$")
    bare = {label: padded.sub("", label) for label in labels}
    known = {*bare.values(), *fillers}
    alone = {name for name in known if not parts_of(name, known)}
    guides: dict[str, set[str]] = {}
    for name in alone - fillers:
        guides.setdefault(gene_of(name, features), set()).add(name)
    gene = {guide: name for name, own in guides.items() if len(own) > 1 and name not in fillers for guide in own}

    named: dict[frozenset[str], str] = {}
    conditions = {}
    for label, name in bare.items():
        written = parts_of(name, alone) or (name,)
        parts = list(dict.fromkeys(gene.get(part, part) for part in written if part not in fillers))
        is_as_written = parts == list(written)
        conditions[label] = named.setdefault(frozenset(parts), name if is_as_written else "+".join(parts))
    return conditions
