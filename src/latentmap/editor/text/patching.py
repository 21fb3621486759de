"""Makes YAML or JSON text say something else, by replacing as little of it as will do.

No comment is dropped: one that stood inside a replaced part moves to the line above it.
"""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from typing import Any

from latentmap.editor.text import spelling
from latentmap.editor.text.spans import Entry, Outline, Span
from latentmap.study.yaml_text import as_yaml

_GONE = object()
_MERGE_KEY = "<<"


def patched(text: str, content: dict[str, Any]) -> str:
    """`text`, changed to hold `content`.

    >>> print(patched("a: [x, y]  # why\\nb: 1\\n", {"a": ["x"], "c": "1"}), end="")
    a: [x]  # why
    c: 1
    """
    return _Patcher(text if text.endswith("\n") else f"{text}\n").result(content)


def _is_reordered(entry: Entry, wanted: Any) -> bool:
    """The order of a mapping matters only among a dataset's targets, whose first is its main factor."""
    old = entry.item.value
    is_ordered = entry.name in ("soft", "hard") and isinstance(old, dict)
    return is_ordered and [key for key in old if key in wanted] != [key for key in wanted if key in old]


def _likest(entries: list[Entry], wanted: Any) -> Entry:
    same = next((entry for entry in entries if entry.item.value == wanted), None)
    return same or max(entries, key=lambda entry: SequenceMatcher(None, str(entry.item.value), str(wanted)).ratio())


class _Patcher:
    def __init__(self, text: str) -> None:
        self.text, self.outline = text, Outline(text)
        self.is_json = re.match(r'\s*\{\s*"', as_yaml(text)) is not None
        self.patches: list[tuple[int, int, str]] = []
        self.anchored: dict[str | None, Any] = {}  # what each anchor that is still there now stands for

    def result(self, content: dict[str, Any]) -> str:
        self.collection(self.outline.root, content)
        pieces, position = [], 0
        for start, end, replacement in sorted(self.patches, key=lambda patch: patch[:2]):
            pieces += [self.text[position:start], replacement]
            position = max(position, end)
        return "".join([*pieces, self.text[position:]])

    def entry(self, parent: Span, entry: Entry, wanted: Any) -> None:
        old = entry.item
        if old.kind == "alias":
            if self.anchored.get(old.anchor, _GONE) != wanted:
                self.replace(parent, entry, wanted)
            return
        is_same_kind = type(wanted) is type(old.value)
        if old.entries and wanted and is_same_kind and not _is_reordered(entry, wanted):
            self.collection(old, wanted)
        elif old.style == "|" and spelling.fits_literal_block(wanted):
            self.literal_block(entry, wanted)
        elif old.value != wanted:
            self.replace(parent, entry, wanted)
            return
        self.anchored[old.anchor] = wanted

    def collection(self, span: Span, wanted: Any) -> None:
        removed, added = self.mapping(span, wanted) if span.kind == "mapping" else self.sequence(span, wanted)
        self.remove(span, removed)
        self.append(span, added)

    def mapping(self, span: Span, wanted: dict[str, Any]) -> tuple[list[Entry], list[tuple[str | None, Any]]]:
        """Patches the entries that stay. A new key takes the place of one that goes, which keeps a rename in place."""
        entries = {entry.name: entry for entry in span.entries}
        inherited = self.inherited(entries.get(_MERGE_KEY))
        if inherited and inherited.keys() <= wanted.keys():
            del entries[_MERGE_KEY]
            wanted = {key: item for key, item in wanted.items() if key in entries or inherited.get(key, _GONE) != item}
        new_keys, removed = [key for key in wanted if key not in entries], []
        for name, entry in entries.items():
            if name in wanted:
                self.entry(span, entry, wanted[name])
            elif new_keys and entry.key:
                self.cut(entry.key.start, entry.key.end, spelling.inline(new_keys[0], self.is_json))
                self.entry(span, entry, wanted[new_keys.pop(0)])
            else:
                removed.append(entry)
        return removed, [(key, wanted[key]) for key in new_keys]

    def inherited(self, merge: Entry | None) -> dict[str, Any]:
        """The keys that a `<<: *anchor` entry now brings."""
        return dict(self.anchored.get(merge.item.anchor, {})) if merge and merge.item.kind == "alias" else {}

    def sequence(self, span: Span, wanted: list[Any]) -> tuple[list[Entry], list[tuple[str | None, Any]]]:
        """Where items go, each that stays takes the place of the one most like it, and so keeps its comment."""
        waiting = list(wanted)
        removed: list[Entry] = []
        for number, entry in enumerate(span.entries):
            surplus = len(span.entries) - len(removed) - len(wanted)
            if not waiting or (
                surplus > 0 and _likest(span.entries[number : number + surplus + 1], waiting[0]) is not entry
            ):
                removed.append(entry)
            else:
                self.entry(span, entry, waiting.pop(0))
        return removed, [(None, item) for item in waiting]

    def literal_block(self, entry: Entry, wanted: str) -> None:
        header_end = self.line_end(entry.item.start)
        first_line = re.match(r"\n+( +)\S", self.text[header_end : entry.item.end])
        margin = first_line[1] if first_line else self.margin(entry) + spelling.INDENT
        self.cut(header_end, self.line_end(entry.item.end), spelling.literal_lines(wanted, margin))

    def replace(self, parent: Span, entry: Entry, wanted: Any) -> None:
        old = entry.item
        if entry.key is None:
            self.cut(old.start, old.end, spelling.inline(wanted, self.is_json))
        elif parent.style == "flow":
            self.cut(entry.key.end, old.end, f": {spelling.inline(wanted, self.is_json)}")
        else:
            written = spelling.after_key(entry.name, wanted, self.margin(entry))
            self.cut(entry.key.end, self.line_end(old.end) if "\n" in written else old.end, written)

    def remove(self, span: Span, removed: list[Entry]) -> None:
        going = {entry.start for entry in removed}
        last_kept = max((entry.start for entry in span.entries if entry.start not in going), default=0)
        for number, entry in enumerate(span.entries):
            if entry.start not in going:
                continue
            if span.style != "flow" and self.begins_line(entry):
                self.cut(self.line_start(entry.start), self.line_end(entry.item.end) + 1, "")
            elif entry.start < last_kept:
                self.cut(entry.start, span.entries[number + 1].start, "")
            else:  # the comma before it goes too
                self.cut(span.entries[number - 1].item.end, entry.item.end, "")

    def append(self, span: Span, added: list[tuple[str | None, Any]]) -> None:
        last = span.entries[-1]
        for key, value in added:
            if span.style == "flow":
                separator = f",\n{self.margin(last)}" if self.begins_line(last) else ", "
                named = "" if key is None else f"{spelling.inline(key, self.is_json)}: "
                self.cut(last.item.end, last.item.end, separator + named + spelling.inline(value, self.is_json))
            else:
                next_line = self.line_end(last.item.end) + 1
                self.cut(next_line, next_line, spelling.block_entry(key, value, self.margin(last)) + "\n")

    def cut(self, start: int, end: int, replacement: str) -> None:
        line = self.line_start(start)
        whole_line = self.text[line : self.line_end(start)]
        margin = whole_line.removesuffix(whole_line.lstrip())
        rescued = [f"{margin}{comment[0]}\n" for comment in self.outline.comments if start <= comment.start() < end]
        self.patches += [(line, line, "".join(rescued)), (start, end, replacement)]

    def margin(self, entry: Entry) -> str:
        """White space as wide as what stands before the entry on its line."""
        return re.sub(r"\S", " ", self.text[self.line_start(entry.start) : entry.start])

    def begins_line(self, entry: Entry) -> bool:
        return not self.text[self.line_start(entry.start) : entry.start].strip()

    def line_start(self, position: int) -> int:
        return self.text.rfind("\n", 0, position) + 1

    def line_end(self, position: int) -> int:
        end = self.text.find("\n", position)
        return len(self.text) if end < 0 else end
