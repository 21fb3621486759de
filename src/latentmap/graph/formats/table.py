"""CSV edge lists and labelled adjacency matrices."""

from __future__ import annotations

import csv
import io
import re

from latentmap.graph.draft import Draft
from latentmap.graph.formats.attributes import EDGE_KIND_KEYS, edge_mark

_CAUSES = {"cause", "from", "source", "parent", "src", "tail", "start", "node1", "node 1", "v", "origin"}
_EFFECTS = {"effect", "to", "target", "child", "dst", "head", "end", "node2", "node 2", "w", "destination"}
_Rows = list[tuple[int, list[str]]]


def is_table(text: str) -> bool:
    rows = _rows(text)
    return _edge_header(rows) is not None or _matrix_header(rows) is not None


def read(text: str, draft: Draft) -> None:
    rows = _rows(text)
    if (header := _matrix_header(rows)) is not None:
        _matrix(rows[header:], draft)
    elif (header := _edge_header(rows)) is not None:
        _edge_list(rows[header:], draft)
    else:
        raise draft.error(
            "this table has no header that tells causes from effects",
            "begin an edge list with the line cause,effect; give a matrix the same names on rows and columns",
            1,
        )


def _rows(text: str) -> _Rows:
    """The rows that are not blank, with their lines, under the separator that most lines agree on."""
    lines = text.split("\n", 50)[:50]
    separator = max(",;\t|", key=lambda sign: (sum(sign in line for line in lines), sign != ","))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error:
        return []
    rows = [(line, row) for line, row in rows if any(row)]
    used = {column for _, row in rows for column, cell in enumerate(row) if cell}
    return [(line, [cell for column, cell in enumerate(row) if column in used]) for line, row in rows]


def _edge_header(rows: _Rows) -> int | None:
    for position, (_, row) in enumerate(rows[:10]):
        titles = {cell.lower() for cell in row}
        if titles & _CAUSES and titles & _EFFECTS:
            return position
    return None


def _matrix_header(rows: _Rows) -> int | None:
    for position, (_, header) in enumerate(rows[:10]):
        body = [row for _, row in rows[position + 1 :]]
        names = header[-len(body) :]
        if len(body) > 1 and len(header) - len(body) in (0, 1) and all(len(row) > 1 for row in body):
            numeric = all(_entry(cell) is not None for cell in body[0][1:])
            if numeric and len(set(names) & {row[0] for row in body}) * 2 >= len(body):
                return position
    return None


def _entry(cell: str) -> float | None:
    word = {"": "0", "true": "1", "false": "0"}.get(cell.lower(), cell).replace(",", ".").replace("−", "-")
    return float(word) if re.fullmatch(r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d+)?", word) else None


def _matrix(rows: _Rows, draft: Draft) -> None:
    """A row causes the columns in which it is not zero."""
    (header_line, header), body = rows[0], rows[1:]
    names = header[-len(body) :]
    if sorted(names) != sorted(row[0] for _, row in body) or len(set(names)) < len(names):
        odd = sorted(set(names) ^ {row[0] for _, row in body}) or "a name repeats"
        raise draft.error(f"the matrix's rows and columns differ: {odd}", "name each node once on both", header_line)
    for name in names:
        draft.node(name, header_line)
    for line, (cause, *cells) in body:
        if len(cells) > len(names):
            raise draft.error("this row is longer than the header", "remove the extra cells", line)
        for effect, cell in zip(names, cells, strict=False):
            weight = _entry(cell)
            if weight is None:
                raise draft.error(f"{cell[:40]!r} under {effect!r} is not a number", "write 0 or 1", line)
            if weight:
                draft.edge(cause, "->", effect, line)
    draft.notes.append("Read as a matrix in which each row causes the columns where it is not zero.")


def _edge_list(rows: _Rows, draft: Draft) -> None:
    header = rows[0][1]
    titles = [cell.lower() for cell in header]
    cause, effect = (next(i for i, title in enumerate(titles) if title in role) for role in (_CAUSES, _EFFECTS))
    padded = [(line, row + [""] * (len(titles) - len(row))) for line, row in rows[1:] if row != header]
    others = [column for column in range(len(titles)) if column not in (cause, effect)]
    kinds = [column for column in others if any(edge_mark(row[column]) for _, row in padded)]
    kinds = kinds or [column for column in others if titles[column] in EDGE_KIND_KEYS[:3]]
    for line, row in padded:
        if len(row) > len(titles):
            raise draft.error("this row is longer than the header", "quote names that hold the separator", line)
        if not row[effect]:
            draft.node(row[cause], line)
            draft.notes.append(f"Line {line} names no effect, so {row[cause]!r} was read as a node.")
            continue
        kind = row[kinds[0]] if kinds else ""
        mark = edge_mark(kind) if kind else "->"
        if mark is None:
            raise draft.error(f"unknown kind of edge {kind[:40]!r}", "write directed or bidirected", line)
        draft.edge(row[cause], mark, row[effect], line)
