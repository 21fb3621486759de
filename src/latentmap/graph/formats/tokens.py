"""The tokeniser behind the formats that nest."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from latentmap import limits
from latentmap.errors import LatentmapError
from latentmap.graph.draft import Draft

QUOTED = r'"(?:[^"\\]|\\[\s\S])*+"'


class Token(NamedTuple):
    kind: str
    text: str
    line: int


def unquoted(text: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", text[1:-1])


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


class Tokens:
    """Splits text by a pattern with one named group a kind. The kind `skip` is dropped."""

    def __init__(self, text: str, pattern: re.Pattern[str], draft: Draft, hint: str) -> None:
        self._draft, self._hint = draft, hint
        self._stream = self._scan(text, pattern)
        self._depth = 0
        self.current = next(self._stream)

    def take(self) -> Token:
        token = self.current
        if token.kind != "end":
            self.current = next(self._stream)
        return token

    def at(self, *signs: str) -> bool:
        return self.current.kind == "sign" and self.current.text in signs

    def accept(self, *signs: str) -> bool:
        return self.at(*signs) and bool(self.take())

    def expect(self, sign: str) -> None:
        if not self.accept(sign):
            raise self.unexpected(repr(sign))

    def unexpected(self, wanted: str) -> LatentmapError:
        found = {"end": "the end", "newline": "the end of the line"}.get(self.current.kind)
        cause = f"expected {wanted}, found {found or repr(self.current.text[:40])}"
        return self._draft.error(cause, self._hint, self.current.line)

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        limits.require_at_most(self._depth, limits.NESTING, "levels of nesting", self._draft.place(self.current.line))
        yield
        self._depth -= 1

    def _scan(self, text: str, pattern: re.Pattern[str]) -> Iterator[Token]:
        position, line = 0, 1
        while position < len(text):
            match = pattern.match(text, position)
            if match is None or match.lastgroup is None:
                sign = text[position]
                cause = "a quotation mark is never closed" if sign == '"' else f"unexpected {sign!r}"
                raise self._draft.error(cause, self._hint, line)
            if match.lastgroup != "skip":
                yield Token(match.lastgroup, match.group(), line)
            line += match.group().count("\n")
            position = match.end()
        yield Token("end", "", line - text.endswith("\n"))
