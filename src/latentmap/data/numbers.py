"""Numbers as people write them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentmap.stats.matrices import Array

# What programs write in a gap, in exactly these letters: Na is sodium, NAT a gene, and Null a genotype.
NO_LABEL = frozenset({"", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "NaT"})
NO_NUMBER = {word.casefold() for word in NO_LABEL} | {"none", "-", "--", ".", "?"}  # in any letter case

_MINUS, _SPACE = "−–", " \u00a0\u202f\u2009'’"
_FULL_WIDTH = "^[－．０-９]+$"
_GROUPS = {".": "," + _SPACE, ",": "." + _SPACE}
_PATTERNS = {
    mark: rf"[-+{_MINUS}]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{groups}][0-9]{{3}})+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    rf"(?:[eE][-+{_MINUS}]?[0-9]+)?"
    for mark, groups in _GROUPS.items()
}
_COMPILED = {mark: re.compile(pattern) for mark, pattern in _PATTERNS.items()}


def marks(cell: str) -> str:
    """The decimal marks under which the cell is a number.

    >>> marks("1.5"), marks("1.234,5"), marks("1,234"), marks("one")
    ('.', ',', '.,', '')
    """
    return "".join(mark for mark, pattern in _COMPILED.items() if pattern.fullmatch(cell.strip()))


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    return bool(marks(cell))


def parse(cells: pa.Array | Iterable[str], mark: str) -> Array:
    """The cells as floats, with NaN for those that are no number with this decimal mark.

    >>> parse(["1.234,5", "−2", "1.5"], ",").tolist()
    [1234.5, -2.0, nan]
    """
    text = cells if isinstance(cells, pa.Array | pa.ChunkedArray) else pa.array(list(cells), pa.string())
    if mark == ".":
        with suppress(pa.ArrowInvalid):
            return np.asarray(text.cast(pa.float64()))
    text = pc.utf8_trim_whitespace(text)
    if pc.any(is_wide := pc.match_substring_regex(text, _FULL_WIDTH)).as_py():
        text = pc.if_else(is_wide, pc.utf8_normalize(text, "NFKC"), text)
    text = pc.if_else(pc.match_substring_regex(text, f"^{_PATTERNS[mark]}$"), text, None)
    for pattern, plain in ((f"[+{_GROUPS[mark]}]", ""), (f"[{_MINUS}]", "-"), (",", ".")):
        text = pc.replace_substring_regex(text, pattern, plain)
    return np.asarray(text.cast(pa.float64()))
