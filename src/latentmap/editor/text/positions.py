"""Where latents were put, kept in the graph's text as dagitty keeps it: `Sleep [pos="1.5,0.4"]`."""

from __future__ import annotations

import re
from collections.abc import Mapping

from latentmap.editor.text import statements
from latentmap.editor.text.statements import Statement, spelled

Point = tuple[float, float]

_NUMBER = r"\s*(-?\d{1,6}(?:\.\d+)?)\s*"
_POSITION = re.compile(rf'\bpos\s*=\s*"{_NUMBER},{_NUMBER}"')


def stated(text: str) -> dict[str, Point]:
    """The position of each node that has one in `text`.

    >>> stated('A [exposure,pos="-1,0.5"]; A -> B')
    {'A': (-1.0, 0.5)}
    """
    if "pos" not in text:  # most texts: they need not be read
        return {}
    found = ((s.graph.nodes[0], _POSITION.search(s.attributes)) for s in statements.statements(text))
    return {node: (float(position[1]), float(position[2])) for node, position in found if position}


def placed(text: str, points: Mapping[str, Point]) -> str:
    """`text` with `points` as its only positions."""
    waiting = {node: f'pos="{round(x, 2):g},{round(y, 2):g}"' for node, (x, y) in points.items()}
    unplaced = points.keys() - stated(text).keys()
    seen: set[str] = set()

    def change(statement: Statement) -> str:
        node, was_seen = statement.graph.nodes[0], statement.graph.nodes[0] in seen
        seen.update(statement.graph.nodes)
        has_room = statement.code == spelled(node) and node in unplaced and node in waiting
        if not (has_room or _POSITION.search(statement.attributes)):
            return statement.code
        others = _POSITION.sub("", statement.attributes[1:-1]).strip(", ")
        attributes = ",".join(filter(None, [others, waiting.pop(node, "")]))
        if attributes:
            return f"{spelled(node)} [{attributes}]"
        return "" if was_seen else spelled(node)

    text = statements.rewritten(text, change)
    return statements.extended(text, [f"{spelled(node)} [{position}]" for node, position in waiting.items()])
