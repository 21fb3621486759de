"""Which rows train, which validate, and which are held out for the scores.

A row is known by its content, so the split ignores the rows' order, and a model can recognise in
any file the rows that it has seen.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from hashlib import blake2b

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from latentmap.data.images import Images, as_bytes
from latentmap.data.rows import Rows
from latentmap.stats.matrices import Array, Matrix, dense, row_pieces

TRAINING, VALIDATION, HELD_OUT = range(3)

_FEWEST_GROUPS = {HELD_OUT: 3, VALIDATION: 5}  # of which one can be spared for this part
_FEWEST_ROWS = 5
_LARGE = 2.0**11  # from here on, single precision has steps of `_STEP` or more
_STEP = 2.0**-12
_PRINTED_DIGITS = (6, 7, 8, 9)  # with which programs write single precision


def fingerprints(features: Matrix | Images) -> Array:
    """64 bits for each row, the same whether it is dense or sparse, and after a trip through a text file.

    Values count to single precision, but never in steps coarser than 1/4096, so that a large offset
    hides nothing. Where even that would merge most of the rows, they count to the last bit.
    """
    if isinstance(features, Images):
        with np.errstate(over="ignore"):  # half precision tells dim 16-bit images apart, which bytes would not
            return _hashed(image.tobytes() for piece in features.pieces() for image in piece.read().astype("<f2"))
    prints = _row_hashes(features, _rounded)
    distinct = len(np.unique(prints))
    if features.dtype.itemsize > 4 and 2 * distinct < len(prints):
        exact = _row_hashes(features, lambda values: values.astype(float))
        return exact if 2 * distinct < len(np.unique(exact)) else prints
    return prints


def format_1_fingerprints(features: Matrix | Images) -> Array:
    """The fingerprints that model folders of format 1 hold: a hash of the row in single precision."""
    if isinstance(features, Images):
        return _hashed(image.tobytes() for piece in features.pieces() for image in as_bytes(piece.read()))
    with np.errstate(over="ignore"):
        pieces = (np.asarray(dense(piece), dtype="<f4") + 0 for piece in row_pieces(features))
        return _hashed(row.tobytes() for piece in pieces for row in piece)


def split(
    rows: Mapping[str, Rows], prints: Mapping[str, Array], regime_of: Mapping[str, int] | None = None
) -> dict[str, Array]:
    """Each row's part: about 80% training, 10% validation and 10% held out. Every dataset keeps rows for training.

    A group of `split_by` stays whole. Without such groups a unit does, unless there are too few to spare one: then
    their rows are drawn. Datasets that share groups give their tenth together, and any other gives its own.

    Args:
        rows: The datasets.
        prints: Their `fingerprints`. Rows in groups of `split_by` need none.
        regime_of: The study's. With `split_by`, a dataset may then give all its rows if a replicate keeps some.
    """
    sizes = [len(one) for one in rows.values()]
    dataset = np.repeat(np.arange(len(rows)), sizes)
    may_part = all(one.groups is None for one in rows.values())
    labels = [one.units if may_part else one.groups for one in rows.values()]
    by_group = np.concatenate([prints[n] if own is None else _keys(own) for n, own in zip(rows, labels, strict=True)])
    by_row = np.concatenate([prints[name] for name in rows]) if may_part else by_group
    stratum = dataset if all(own is None for own in labels) else _linked(dataset, by_group)
    groups, parts = _distinct(stratum, by_group)[stratum], np.full(len(dataset), TRAINING)
    keeper = np.repeat([regime_of[name] for name in rows], sizes) if regime_of and not may_part else dataset
    for part, fewest in _FEWEST_GROUPS.items():
        is_whole = (groups >= fewest) | (not may_part)
        keys, strata = np.where(is_whole, by_group, by_row), np.where(is_whole, stratum, len(rows) + dataset)
        is_thin = (_distinct(strata, keys) < fewest) | (np.bincount(strata) < _FEWEST_ROWS)
        strata = np.where(is_thin[strata], 2 * len(rows), strata)  # thin ones give their tenth together
        parts[_tenth(keys, strata, keeper, parts == TRAINING)] = part
    return dict(zip(rows, np.split(parts, np.cumsum(sizes)[:-1]), strict=True))


def _keys(labels: Array) -> Array:
    distinct, which = np.unique(labels, return_inverse=True)
    return np.asarray(_hashed(str(label).encode() for label in distinct)[which])


def _linked(dataset: Array, keys: Array) -> Array:
    """For each row, a number that all datasets have which are linked by shared groups."""
    members = sparse.csr_array((np.ones(len(keys)), (dataset, np.unique(keys, return_inverse=True)[1])))
    return np.asarray(connected_components(sparse.block_array([[None, members], [members.T, None]]))[1][dataset])


def _numbered(strata: Array, keys: Array) -> tuple[Array, Array]:
    """The stratum of each group, in the order of strata and then of keys; and each row's group."""
    rank = np.unique(keys, return_inverse=True)[1]
    pairs, group = np.unique(strata * len(keys) + rank, return_inverse=True)
    return pairs // len(keys), group


def _distinct(strata: Array, keys: Array) -> Array:
    return np.bincount(_numbered(strata, keys)[0])


def _tenth(keys: Array, strata: Array, keeper: Array, is_free: Array) -> Array:
    """The rows of each stratum's first free groups. The last free group of each `keeper` is never among them."""
    stratum_of_group, group = _numbered(strata, keys)
    counts, lasts = np.bincount(stratum_of_group), np.full(keeper.max() + 1, -1)
    np.maximum.at(lasts, keeper[is_free], group[is_free])
    spare = np.setdiff1d(group[is_free], lasts)
    stratum = stratum_of_group[spare]
    rank = np.arange(len(spare)) - np.searchsorted(stratum, stratum)
    tenths = np.where(counts >= _FEWEST_GROUPS[HELD_OUT], (counts / 10).round().clip(1), 0)
    return np.asarray(is_free & np.isin(group, spare[rank < tenths[stratum]]))


def _row_hashes(matrix: Matrix, as_doubles: Callable[[Array], Array]) -> Array:
    """Each row's sum of scrambled values times odd keys of their columns. Zeros add nothing, so they need no visit."""
    keys = _scrambled(np.arange(1, matrix.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)

    def terms(values: Array) -> Array:
        return _scrambled((as_doubles(values) + 0.0).view(np.uint64))  # adding 0.0 turns -0.0 into 0.0

    def sums(piece: Matrix) -> Array:
        if sparse.issparse(piece):
            rows = sparse.csr_array(piece)
            return np.asarray(sparse.csr_array((terms(rows.data), rows.indices, rows.indptr), rows.shape) @ keys)
        return np.asarray(terms(np.asarray(piece)) @ keys)

    return _scrambled(np.concatenate([sums(piece) for piece in row_pieces(matrix)])).view(np.int64)


def _scrambled(bits: Array) -> Array:
    """The finaliser of SplitMix64 (Steele, Lea and Flood 2014), in place. It leaves 0 as 0."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits


def _rounded(values: Array) -> Array:
    if np.can_cast(values.dtype, np.float32):
        return values.astype(float)
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = values.astype(np.float32).astype(float)
        is_coarse = (np.abs(rounded) >= _LARGE) & (rounded != values)
        exact, single = values[is_coarse].astype(float), rounded[is_coarse]
        rounded[is_coarse] = np.where(_is_printed(single, exact), single, np.round(exact / _STEP) * _STEP)
    return rounded


def _is_printed(single: Array, read: Array) -> Array:
    """Whether `read` is what a text file makes of the single-precision number."""
    leading = 10.0 ** np.floor(np.log10(np.abs(single)))
    steps = (leading / 10 ** (digits - 1) for digits in _PRINTED_DIGITS)
    return np.asarray(np.any([np.isclose(np.round(single / step) * step, read, 1e-15, 0) for step in steps], axis=0))


def _hashed(contents: Iterable[bytes]) -> Array:
    return np.frombuffer(b"".join(blake2b(content, digest_size=8).digest() for content in contents), "<i8")
