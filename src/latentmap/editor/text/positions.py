"""Where latents were put, kept in the graph's text as dagitty keeps it: `Sleep [pos="1.5,0.4"]`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from latentmap.editor.text import statements
from latentmap.editor.text.statements import Statement, spelled

Point = tuple[float, float]

_NUMBER = r"\s*(-?(?:\d{1,6}(?:\.\d*)?|\.\d+))\s*"
_POSITION = re.compile(rf'\bpos\s*=\s*"{_NUMBER},{_NUMBER}"')
_BOX = re.compile(rf'(?m)(?:^|(?<=[{{;]))[ \t]*bb\s*=\s*"{",".join([_NUMBER] * 4)}"[ \t]*;?(?:[ \t]*\n)?')
_DECIMALS = 2  # dagitty writes three


def stated(text: str) -> dict[str, Point]:
    """The position of each node that has one in `text`.

    >>> stated('A [exposure,pos="-1,0.5"]; A -> B')
    {'A': (-1.0, 0.5)}
    """
    if "pos" not in text:  # most texts: they need not be read
        return {}
    found = ((s.graph.nodes[0], _POSITION.search(s.attributes)) for s in _of_nodes(text))
    return {node: (float(position[1]), float(position[2])) for node, position in found if position}


def foreign_canvas(text: str) -> Point | None:
    """The width and height of the canvas on which another program drew `text`, or None if `placed` could have.

    >>> foreign_canvas('bb="0,-1,4,1"; A [pos="1,0"]'), foreign_canvas('A [pos="0.1,0.25"]')
    ((4.0, 2.0), None)
    """
    if box := _BOX.search(text):
        left, top, right, bottom = map(float, box.groups())
        return abs(right - left) or 1, abs(bottom - top) or 1
    numbers = (
        number for statement in _of_nodes(text) for pair in _POSITION.findall(statement.attributes) for number in pair
    )
    return (1, 1) if any(len(number.partition(".")[2]) > _DECIMALS for number in numbers) else None


def placed(text: str, points: Mapping[str, Point]) -> str:
    """`text` with `points` as its only positions, and without the bounding box of earlier ones."""
    waiting = {node: f'pos="{round(x, _DECIMALS):g},{round(y, _DECIMALS):g}"' for node, (x, y) in points.items()}
    unplaced = points.keys() - stated(text).keys()
    seen: set[str] = set()

    def change(statement: Statement) -> str:
        node, was_seen = statement.graph.nodes[0], statement.graph.nodes[0] in seen
        seen.update(statement.graph.nodes)
        has_room = statement.code == spelled(node) and node in unplaced and node in waiting
        if len(statement.graph.nodes) > 1 or not (has_room or _POSITION.search(statement.attributes)):
            return statement.code
        others = _POSITION.sub("", statement.attributes[1:-1]).strip(", ")
        attributes = ",".join(filter(None, [others, waiting.pop(node, "")]))
        if attributes:
            return f"{spelled(node)} [{attributes}]"
        return "" if was_seen else spelled(node)

    text = statements.rewritten(_BOX.sub("", text), change)
    return statements.extended(text, [f"{spelled(node)} [{position}]" for node, position in waiting.items()])


def _of_nodes(text: str) -> Iterator[Statement]:
    """An edge may have a position too, which bends it."""
    return (statement for statement in statements.statements(text) if len(statement.graph.nodes) == 1)
