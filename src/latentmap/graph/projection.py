"""The edges that stand for paths through unobserved nodes.

Sets of nodes are the bits of an integer here, so that the edges can be counted, and refused, before any is listed.
"""

from __future__ import annotations

import operator
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import reduce

from latentmap import limits

_Neighbours = Mapping[str, Iterable[str]]
_Edges = tuple[tuple[str, str], ...]


def projected_edges(
    order: Sequence[str], children: _Neighbours, spouses: _Neighbours, hidden: Collection[str]
) -> tuple[_Edges, _Edges]:
    """The directed and the bidirected edges among the nodes that are not `hidden`. `order` has causes first."""
    emerges: dict[str, int] = {}  # where the paths from a node first meet one that is kept
    effects: dict[str, int] = {}
    for position, node in reversed(list(enumerate(order))):
        effects[node] = _union(emerges[child] for child in children[node])
        emerges[node] = effects[node] if node in hidden else 1 << position
    confounded = {node: _union(emerges[spouse] for spouse in spouses[node]) for node in order}
    for node in order:
        for child in children[node] if node in hidden else ():
            confounded[child] |= confounded[node] | emerges[node]

    kept = [node for node in order if node not in hidden]
    earlier_spouses = {node: confounded[node] & (emerges[node] - 1) for node in kept}
    count = sum(effects[node].bit_count() + earlier_spouses[node].bit_count() for node in kept)
    limits.require_at_most(count, limits.EDGES, "edges once the unobserved nodes are projected out")
    directed = tuple((node, order[other]) for node in kept for other in _positions(effects[node]))
    return directed, tuple((node, order[other]) for node in kept for other in _positions(earlier_spouses[node]))


def _union(sets: Iterable[int]) -> int:
    return reduce(operator.or_, sets, 0)


def _positions(bits: int) -> Iterator[int]:
    while bits:
        yield (position := bits.bit_length() - 1)
        bits ^= 1 << position
