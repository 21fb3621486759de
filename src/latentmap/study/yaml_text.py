"""A study's text as people paste and type it: made fit for the YAML parser, and the line of a mistake in it."""

from __future__ import annotations

import re

from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import ScannerError

QUOTED = r'"(?:[^"\\\n]|\\.)*"'
_ODD_SPACE = "\xa0\u2000-\u200a\u202f\u3000"
# Web pages and word processors turn spaces into these. Where YAML expects a space, that is what they are.
_PASTED_SPACES = re.compile(rf"(?m){QUOTED}|(?:^|(?<=[:,\[{{-]))[ {_ODD_SPACE}]+|(?<=\S)[ {_ODD_SPACE}]+(?=[#\]}}]|$)")
_QUOTED_OR_COMMENT = re.compile(rf"(?m){QUOTED}|(?<!\w)'[^'\n]*'|(?:^|[ \t])#.*")


def as_yaml(text: str) -> str:
    """`text` with spaces for what came with pasting and is no YAML. Everything else stays in its place.

    >>> as_yaml("```yaml\\ngraph:\\xa0A\\n```")
    '       \\ngraph: A\\n   '
    """
    text = re.sub(r"(?m)^```\w* *$", _blank, text)
    if re.search(f"[{_ODD_SPACE}]", text):
        text = _PASTED_SPACES.sub(lambda found: _blank(found) if found[0].isspace() else found[0], text)
    if (uncommented := re.sub(r"(?m)^[ \t]*//.*", _blank, text)).lstrip().startswith("{"):
        return uncommented.replace("\t", " ")  # JSON may be indented by tabs, which YAML forbids
    return text


def line_at_fault(error: Exception, text: str) -> int | None:
    """The line of `text` to mend. The parser stops at a later one where a quote, a bracket or a colon is missing."""
    if isinstance(error, ReaderError):
        return text.count("\n", 0, error.position) + 1
    if not isinstance(error, MarkedYAMLError) or not error.problem_mark:
        return None
    code = _QUOTED_OR_COMMENT.sub("", text)
    lines, begun, stopped = code.split("\n"), error.context_mark, int(error.problem_mark.line)
    if begun is None:  # a key without its colon runs on into the next
        previous = next((number for number in reversed(range(stopped)) if lines[number].strip()), stopped)
        return (stopped if re.search(r":|^\s*-", lines[previous]) else previous) + 1
    if isinstance(error, ScannerError):
        return int(begun.line) + 1
    open_quote = next((number for number, line in enumerate(lines[:stopped]) if '"' in line), None)
    if open_quote is not None and open_quote >= begun.line:
        return open_quote + 1
    bracket = text[begun.index]
    is_unclosed = bracket in "[{" and code.count(bracket) > code.count("]" if bracket == "[" else "}")
    return (int(begun.line) if is_unclosed else stopped) + 1


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])
