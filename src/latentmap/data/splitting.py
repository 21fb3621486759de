"""Which rows train, which validate, and which are held out for the scores.

A row is known by its content, so the split ignores the rows' order, and a model can recognise in
any file the rows that it has seen.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from hashlib import blake2b

import numpy as np

from latentmap.data.images import Images, as_bytes
from latentmap.data.rows import Array, Rows, slices

TRAINING, VALIDATION, HELD_OUT = range(3)


def fingerprints(features: Array | Images) -> Array:
    """64 bits for each row. Single precision lets a row keep them through a text file."""
    if isinstance(features, Images):
        return _hashed(image.tobytes() for piece in features.pieces() for image in as_bytes(piece.read()))
    with np.errstate(over="ignore"):
        pieces = (np.asarray(features[part], dtype="<f4") + 0 for part in slices(len(features)))
        return _hashed(row.tobytes() for piece in pieces for row in piece)


def split(rows: Mapping[str, Rows], prints: Mapping[str, Array]) -> dict[str, Array]:
    """Each row's part: 80% training, 10% validation and 10% held out, of the rows or of the groups."""
    groups = {name: one.groups for name, one in rows.items() if one.groups is not None}
    if not groups:
        return {name: _parts(prints[name]) for name in rows}
    keys = _hashed(str(label).encode() for labels in groups.values() for label in labels)
    borders = np.cumsum([len(labels) for labels in groups.values()])[:-1]
    return dict(zip(groups, np.split(_parts(keys), borders), strict=True))


def _parts(keys: Array) -> Array:
    distinct, rank = np.unique(keys, return_inverse=True)
    tenth = max(round(len(distinct) / 10), 1) if len(distinct) >= 3 else 0
    return np.select([rank < tenth, rank < 2 * tenth], [HELD_OUT, VALIDATION], TRAINING)


def _hashed(contents: Iterable[bytes]) -> Array:
    return np.frombuffer(b"".join(blake2b(content, digest_size=8).digest() for content in contents), "<i8")
