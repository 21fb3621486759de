"""CSV edge lists and adjacency matrices."""

from __future__ import annotations

import csv
import io
import re
from itertools import islice

from latentmap import limits
from latentmap.graph.draft import Draft
from latentmap.graph.formats.attributes import EDGE_TYPE_KEYS, edge_mark, named_mark, typed_mark
from latentmap.graph.formats.foreign import ARROW

# The titles of an edge's two ends, the least ambiguous first: a `source` may be a paper, and an `effect` a size.
_ENDS = (
    *(("cause", "effect"), ("from", "to"), ("parent", "child"), ("source", "target"), ("src", "dst")),
    *(("tail", "head"), ("node1", "node2"), ("node 1", "node 2"), ("origin", "destination"), ("start", "end")),
    ("v", "w"),
)
_CAUSES, _EFFECTS = ({ends[side] for ends in _ENDS} for side in (0, 1))
_WEIGHTS = {"weight", "strength", "coefficient", "coef"}
# In causal-learn's matrices, an entry is the shape of an edge at the end where its row's node is.
_TAIL, _HEAD, _CIRCLE = -1, 1, 2
_CODES = {_TAIL, _HEAD, _CIRCLE}
_HEADER_ROWS = 10  # a title and remarks may stand above the header
_Rows = list[tuple[int, list[str]]]


def read_if_table(text: str, draft: Draft) -> bool:
    """Reads `text` if, under some separator, it has the header of a matrix or an edge list. Says whether it did."""
    for separator in ",;\t|" if ARROW.search(text) else ",;\t| ":
        rows = _rows(text, separator) if separator in text else []
        # Below its header, an edge list of numbered nodes may look like a matrix, so the first header counts.
        for position in range(min(len(rows), _HEADER_ROWS)):
            if _is_matrix(rows[position:]):
                _matrix(rows[position:], draft)
                return True
            if _is_square_below_names(rows[position:]):
                (_, names), *body = rows[position:]
                named = [(line, [name, *row]) for name, (line, row) in zip(names, body, strict=True)]
                _matrix([rows[position], *named], draft)
                return True
            if _is_edge_list(rows[position:]):
                _edge_list(rows[position:], draft)
                return True
    return False


def _rows(text: str, separator: str) -> _Rows:
    """The rows that are not blank, with their lines, and without blank columns. Reading stops past the limit."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        stripped = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
        rows = list(islice(((line, row) for line, row in stripped if any(row)), limits.EDGES + _HEADER_ROWS + 1))
    except csv.Error:
        return []
    used = {column for _, row in rows for column, cell in enumerate(row) if cell}
    return [(line, [cell for column, cell in enumerate(row) if column in used]) for line, row in rows]


def _is_edge_list(rows: _Rows) -> bool:
    titles = {cell.lower() for cell in rows[0][1]}
    # `Cause; Effect` may also list the nodes of the arrows below it.
    is_node_list = all(len(row) == 1 and ARROW.search(row[0]) for _, row in rows[1:])
    return bool(titles & _CAUSES and titles & _EFFECTS) and not is_node_list


def _is_matrix(rows: _Rows) -> bool:
    """Roughly, so that a matrix with a flaw gets a message on that flaw."""
    header, body = rows[0][1], [row for _, row in rows[1:]]
    if len(body) < 2 or len(header) - len(body) not in (0, 1) or any(len(row) < 2 for row in body):
        return False
    if len(header) == len(body[0]) and all(cell and _entry(cell) is not None for cell in header):
        return False  # numbers alone, with no corner for names to meet in
    on_both_sides = {name.casefold() for name in header} & {row[0].casefold() for row in body}
    numbers = sum(_entry(cell) is not None for cell in body[0][1:])
    return len(on_both_sides) >= len(body) / 2 and numbers > len(body) / 2


def _is_square_below_names(rows: _Rows) -> bool:
    """A header of names, and as many rows of 0 and 1, or of causal-learn's codes, in the header's order."""
    names, body = rows[0][1], [row for _, row in rows[1:]]
    if not 1 < len(names) == len(body) or any(len(row) != len(names) for row in body):
        return False
    entries = {_entry(cell) for cell in set().union(*body)}
    if None in entries and sum(_entry(cell) is None for row in body for cell in row) < len(names):
        entries.remove(None)  # so that the flaw gets its own message
    return all(_entry(name) is None for name in names) and (entries <= {0, 1} or _TAIL in entries <= {0, *_CODES})


def _entry(cell: str) -> float | None:
    word = {"": "0", "true": "1", "false": "0"}.get(cell.lower(), cell).replace(",", ".").replace("−", "-")
    return float(word) if re.fullmatch(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", word) else None


def _matrix(rows: _Rows, draft: Draft) -> None:
    """A row causes the columns in which it is not zero."""
    (header_line, header), body = rows[0], rows[1:]
    names = header[-len(body) :]
    if sorted(names) != sorted(row[0] for _, row in body) or len(set(names)) < len(names):
        odd = sorted(set(names) ^ {row[0] for _, row in body}) or "a name repeats"
        raise draft.error(f"the matrix's rows and columns differ: {odd}", "name each node once on both", header_line)
    for name in names:
        draft.node(name, header_line)
    entries: dict[tuple[str, str], float] = {}
    for line, (cause, *cells) in body:
        if len(cells) > len(names):
            raise draft.error("this row is longer than the header", "remove the extra cells", line)
        for effect, cell in zip(names, cells, strict=False):
            weight = 0 if cell == "0" else _entry(cell)
            if weight is None:
                raise draft.error(f"{cell[:40]!r} under {effect!r} is not a number", "write 0 or 1", line)
            if weight:
                entries[cause, effect] = weight
        limits.require_at_most(len(entries) // 2, limits.EDGES, "edges", draft.place(line))
    lines = {row[0]: line for line, row in body}
    codes, is_mirrored = set(entries.values()), all((b, a) in entries for a, b in entries)
    if is_mirrored and _TAIL in codes and codes <= _CODES:
        left, right = ({_TAIL: "-", _HEAD: head, _CIRCLE: "o"} for head in "<>")
        for (a, b), code in entries.items():
            draft.edge(a, typed_mark(f"{left[int(code)]}-{right[int(entries[b, a])]}"), b, lines[a])
        draft.notes.append("Read as a matrix of causal-learn, in which -1 is an edge's tail and 1 its arrowhead.")
    else:
        for cause, effect in entries:
            draft.edge(cause, "->", effect, lines[cause])
        draft.notes.append("Read as a matrix in which each row causes the columns where it is not zero.")


def _end_columns(titles: list[str]) -> tuple[int, int]:
    """The columns of the causes and of the effects: two titles that belong together, or else the first of each kind."""
    first_of_each = [next(title for title in titles if title in kind) for kind in (_CAUSES, _EFFECTS)]
    cause, effect = next((ends for ends in _ENDS if set(ends) <= set(titles)), first_of_each)
    return titles.index(cause), titles.index(effect)


def _edge_list(rows: _Rows, draft: Draft) -> None:
    limits.require_at_most(len(rows) - 1, limits.EDGES, "edges", draft.origin)
    header = rows[0][1]
    titles = [cell.lower() for cell in header]
    cause, effect = _end_columns(titles)
    padded = [(line, row + [""] * (len(titles) - len(row))) for line, row in rows[1:] if row != header]
    others = [column for column in range(len(titles)) if column not in (cause, effect)]
    kinds = [column for column in others if any(named_mark(row[column]) for _, row in padded)]
    kinds = kinds or [column for column in others if titles[column] in EDGE_TYPE_KEYS]
    for line, row in padded:
        if len(row) > len(titles):
            raise draft.error("this row is longer than the header", "quote names that hold the separator", line)
        attributes = {titles[column]: row[column] for column in others if row[column]}
        kind = row[kinds[0]] if kinds else ""
        mark = named_mark(kind) if kind else "->"
        is_totals = row[cause].lower() in ("total", "totals", "sum") and bool(attributes)
        if not row[effect] and (is_totals or not row[cause]):
            draft.notes.append(f"Line {line} names no edge, and was left out.")
        elif not row[effect]:
            draft.node(row[cause], line)
            draft.describe(row[cause], attributes)
            draft.notes.append(f"Line {line} names no effect, so {row[cause]!r} was read as a node.")
        elif mark is None:
            raise draft.error(f"unknown kind of edge {kind[:40]!r}", "write directed or bidirected", line)
        elif any(_entry(attributes[title]) == 0 for title in _WEIGHTS & attributes.keys()):
            draft.node(row[cause], line)
            draft.node(row[effect], line)
            draft.notes.append("Rows of weight 0 were read as no edge.")
        else:
            draft.edge(row[cause], edge_mark(attributes, mark), row[effect], line)
