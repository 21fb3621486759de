"""Where each value and each comment stands in YAML or JSON text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from ruamel.yaml import YAML, events

from latentmap.study.yaml_text import as_yaml

_COLON = re.compile(r"[ \t]*:(?: +(?=[,}]))?|")  # in braces, a colon needs its space
_COMMENT = re.compile(r"#.*")


@dataclass
class Span:
    """One value, from `start` up to `end`.

    Attributes:
        value: Text, None, or a list or dict of such values.
        style: How a scalar is quoted, or "flow" for a collection in brackets.
        anchor: The name that this value defines or, for an alias, refers to.
    """

    kind: Literal["scalar", "alias", "list", "mapping"]
    start: int
    end: int
    value: Any
    style: str | None = None
    anchor: str | None = None
    entries: list[Entry] = field(default_factory=list)


@dataclass
class Entry:
    """An item of a list, or a key with its value. `start` is at the key, or at the dash if there is one."""

    start: int
    key: Span | None
    item: Span

    @property
    def name(self) -> str:
        return "null" if self.key is None or self.key.value is None else str(self.key.value)


class Outline:
    """The `root` value of `text`, which must be a valid document, and its `comments`."""

    def __init__(self, text: str) -> None:
        self._text = as_yaml(text)
        self._stream: Iterator[Any] = YAML(typ="safe", pure=True).parse(self._text)
        self._anchored: dict[str, Any] = {}
        self._scanned = 0
        self.comments: list[re.Match[str]] = []
        self.root = self._span(next(event for event in self._stream if isinstance(event, events.CollectionStartEvent)))
        self._find_comments(len(text), len(text))

    def _span(self, event: Any) -> Span:
        if isinstance(event, events.AliasEvent):
            bounds = event.start_mark.index, event.end_mark.index
            return Span("alias", *bounds, self._anchored[event.anchor], anchor=event.anchor)
        span = self._scalar(event) if isinstance(event, events.ScalarEvent) else self._collection(event)
        if event.anchor:
            self._anchored[event.anchor] = span.value
        return span

    def _scalar(self, event: Any) -> Span:
        start = event.start_mark.index
        end = start + len(self._text[start : event.end_mark.index].rstrip())
        has_header = event.style in ("|", ">")  # the header's line may hold a comment
        self._find_comments(self._text.index("\n", start) if has_header else start, end)
        is_null = not event.style and event.value in ("", "~", "null")
        return Span("scalar", start, end, None if is_null else event.value, event.style, event.anchor)

    def _collection(self, opening: Any) -> Span:
        children = []
        while not isinstance(event := next(self._stream), events.CollectionEndEvent):
            children.append(self._span(event))
        span = Span("list", opening.start_mark.index, event.end_mark.index, None, anchor=opening.anchor)
        if isinstance(opening, events.SequenceStartEvent):
            for item in children:
                start = item.start if opening.flow_style else self._text.rindex("-", 0, item.start)
                span.entries.append(Entry(start, None, item))
            span.value = [item.value for item in children]
        else:
            span.kind = "mapping"
            span.entries = [self._keyed(key, item) for key, item in zip(children[::2], children[1::2], strict=True)]
            span.value = {entry.name: entry.item.value for entry in span.entries}
        if opening.flow_style:
            span.style = "flow"
        else:
            span.end = children[-1].end
        return span

    def _keyed(self, key: Span, item: Span) -> Entry:
        is_left_out = item.start == item.end
        if is_left_out and (colon := _COLON.match(self._text, key.end)):
            item.start = item.end = colon.end()
        return Entry(key.start, key, item)

    def _find_comments(self, until: int, resume_at: int) -> None:
        """Between scalars, each # begins a comment."""
        self.comments += _COMMENT.finditer(self._text, self._scanned, until)
        self._scanned = max(until, resume_at)
