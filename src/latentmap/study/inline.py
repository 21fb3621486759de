"""Parts of a study as YAML on one line, to be pasted into a file or to stand beside a comment."""

from __future__ import annotations

import json
import re
from typing import Any

_BARE = re.compile(r"(?!(null|true|false|yes|no|on|off)$)[^\W\d][\w./+-]*", re.IGNORECASE)


def inline(value: Any) -> str:
    """Plain words stay bare. Other text is quoted as JSON, which YAML includes.

    >>> print(inline({"hard": ["A", "no", "salt 5%"]}))
    {hard: [A, "no", "salt 5%"]}
    """
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(key)}: {inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    is_bare = isinstance(value, str) and _BARE.fullmatch(value)
    return str(value) if is_bare else json.dumps(value, ensure_ascii=not str(value).isprintable())
