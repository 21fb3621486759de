"""New values, written as a person would write them in a study file."""

from __future__ import annotations

import json
import re
from typing import Any

INDENT = "  "
_PLAIN = re.compile(r"\w(?:[\w ./+;<>-]*\w)?")
_ONE_ENTRY_A_LINE = ("datasets", "domains", "candidates")


def inline(value: Any, is_json: bool) -> str:
    """The value on one line. With `is_json` all text is quoted.

    >>> inline({"hard": ["Drug", "a: b"]}, is_json=False)
    '{hard: [Drug, "a: b"]}'
    """
    if isinstance(value, dict):
        pairs = (f"{inline(key, is_json)}: {inline(item, is_json)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(inline(item, is_json) for item in value)}]"
    if isinstance(value, str) and not is_json and _PLAIN.fullmatch(value) and value != "null":
        return value
    return json.dumps(value, ensure_ascii=not str(value).replace("\n", "").isprintable())


def fits_literal_block(value: Any) -> bool:
    """Whether `value` is lines of text that can stand under a `|` unescaped."""
    if not isinstance(value, str) or not value.endswith("\n") or value[0].isspace():
        return False
    return re.sub(r"[\n\t]", "", value).isprintable()


def literal_lines(text: str, margin: str) -> str:
    """The lines of `text`, each on a new line after `margin`."""
    return "".join(f"\n{margin}{line}" if line else "\n" for line in text.rstrip("\n").split("\n"))


def after_key(key: str, value: Any, margin: str) -> str:
    """What follows `key`, from its colon on, in a mapping whose lines begin with `margin`."""
    if fits_literal_block(value):
        return f": |{literal_lines(value, margin + INDENT)}"
    if key in _ONE_ENTRY_A_LINE and value and isinstance(value, dict):
        return ":" + "".join(f"\n{block_entry(name, item, margin + INDENT)}" for name, item in value.items())
    return f": {inline(value, is_json=False)}"


def block_entry(key: str | None, value: Any, margin: str) -> str:
    """An entry that begins a line with `margin`: `key` and its `value`, or without a key, an item of a list."""
    if key is None:
        return f"{margin}- {inline(value, is_json=False)}"
    return f"{margin}{inline(key, is_json=False)}{after_key(key, value, margin)}"
