"""What a column's name suggests. A name is never proof, so callers ask the values too."""

from __future__ import annotations

import re
from typing import Literal

Suggestion = Literal["unit", "batch", "id", "dose", "concentration", "time", "quality", "quantity"]

_NUMBER = r" ?(id|no|nr|num|number|index|idx|code|barcode|name|label)"
_UNITS = "well|donor|patient|subject|participant|individual|animal|mouse|rat|sample|specimen|replicate|rep|organoid"
_BATCHES = "batch|plate|lane|run|pool|lot|chip|slide|flowcell|library|session|experiment|site|cent(er|re)|cage|date"
_WORDS: dict[Suggestion, str] = {
    "quantity": r".* per .*|(.* )?(age|years?|weight|height|depth|temperature)",
    "unit": rf"(.* )?({_UNITS})({_NUMBER})?( \d+)?|orig ident",
    "batch": rf"(.* )?({_BATCHES})({_NUMBER})?( \d+)?",
    "id": rf"(.* )?(id|uid|uuid|barcode)|id .*|(image|object|table|event|field|frame|row|col|column)({_NUMBER})?|fov",
    "dose": r"(.* )?(dose|dosage|moi)( .*)?",
    "concentration": r"(.* )?(conc|concentration|dilution)( .*)?",
    "time": r"(.* )?(time|timepoint|timestamp|datetime|clock|epoch|unix|day|hours?|week|visit|passage)( .*)?",
    # What scanpy and Seurat call their measures of quality.
    "quality": r"(log1p )?(n genes|n counts?|n umis?|total counts|pct counts|n ?count|n ?feature)( .*)?"
    r"|(percent|pct) (mt|mito)|doublet score",
}
_PATTERNS = {suggestion: re.compile(words) for suggestion, words in _WORDS.items()}
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_METADATA = re.compile(r"(image_)?metadata[_.]", re.IGNORECASE)


def suggestion(name: str) -> Suggestion | None:
    """What a column of this name usually holds.

    >>> [suggestion(name) for name in ("PatientID", "plate no.", "dose (uM)", "cells_per_well", "lipid", "ID2")]
    ['unit', 'batch', 'dose', 'quantity', None, None]
    """
    words = _BETWEEN_WORDS.sub(" ", name).strip().casefold()
    return next((suggested for suggested, pattern in _PATTERNS.items() if pattern.fullmatch(words)), None)


def is_metadata(name: str) -> bool:
    """Whether the name has the prefix by which CellProfiler and pycytominer declare that a column is no feature."""
    return bool(_METADATA.match(name.strip()))
