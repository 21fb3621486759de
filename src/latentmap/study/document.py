"""YAML, JSON or Python values as a tree in which every value knows its place.

Scalars stay text until the schema asks for a number, so `no`, `on` and `010` are names like any other.
"""

from __future__ import annotations

import math
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Number
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from latentmap import limits
from latentmap.errors import LatentmapError, Place, unknown
from latentmap.graph import Graph
from latentmap.study.yaml_text import QUOTED, as_yaml, line_at_fault

_ROUGH_VALUE = re.compile(
    rf"""(?m)\#.*|({QUOTED}|'[^'\n]*'|[|>][-+]?$(?:\n(?: .*)?$)*|[^\s,:\[\]{{}}-][^,:\n\[\]{{}}]*|[\[{{])"""
)


@dataclass(frozen=True)
class Node:
    """A value, and where it stands.

    Attributes:
        place: Where a text starts. Any other value starts with its key.
        key_place: Where its key stands.
        size: The count of its values, with aliases expanded.
        is_merge_key: Tells YAML's bare `<<` from a name of that spelling, which is quoted.
        written: A text as it stands in the file, before YAML joins or parts its lines.
    """

    value: str | list[Node] | dict[str, Node] | Graph | None
    place: Place
    key_place: Place | None = None
    size: int = 1
    is_merge_key: bool = False
    written: str | None = None

    def error(self, cause: str, fix: str) -> LatentmapError:
        return LatentmapError(cause, fix, self.place)

    def text(self, what: str) -> str:
        if not isinstance(self.value, str) or not self.value.strip():
            raise self.error(f"{what} must be text, but is {self._kind()}", "write it as a word, in quotes if need be")
        return self.value

    def number(self, what: str, least: int, whole: bool = False) -> float:
        try:
            number = float(self.value if isinstance(self.value, str) else "nan")
        except ValueError:
            number = math.nan
        if not least <= number < 1e15 or (whole and number % 1):
            wanted = f"a {'whole ' if whole else ''}number, {least} or more"
            raise self.error(f"{what} is {self._kind()}", f"make it {wanted}")
        return number if number % 1 else int(number)

    def items(self) -> list[Node]:
        """A list; a single value counts as a list of one."""
        return self.value if isinstance(self.value, list) else [] if self.value is None else [self]

    def mapping(self, what: str, keys: Collection[str] | None = None, kind: str = "key") -> dict[str, Node]:
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            raise self.error(f"{what} must be a mapping, but is {self._kind()}", "write it as {name: value}")
        for key, node in self.value.items():
            if keys is not None and key not in keys:
                if key.partition(":")[0] in keys:
                    raise LatentmapError(f"unknown {kind} {key[:40]!r}", "put a space after the colon", node.key_place)
                raise unknown(kind, key, keys, node.key_place)
        return self.value

    def _kind(self) -> str:
        if isinstance(self.value, str):
            return repr(self.value[:40])
        return {list: "a list", dict: "a mapping", Graph: "a graph"}.get(type(self.value), "empty")


def from_text(text: str, source: str) -> Node:
    _require_few_values(text, Place(source))
    text = as_yaml(text)
    try:
        return _Composer(text, source).document()
    except (YAMLError, AssertionError, OverflowError, UnicodeError) as error:
        problem = getattr(error, "problem", None) or str(error).split("\n")[0]
        fix = "indent with spaces, not tabs" if "'\\t'" in problem else "check the indentation, brackets and quotes"
        raise LatentmapError(f"not valid YAML: {problem}", fix, Place(source, line_at_fault(error, text))) from None


def _require_few_values(text: str, place: Place) -> None:
    """A rough count, in which a block of text is one value. The parser would take a minute to reach the limit."""
    values = (found for found in _ROUGH_VALUE.finditer(text) if found.lastindex)
    count = sum(1 for _ in islice(values, limits.DOCUMENT_VALUES + 1))
    limits.require_at_most(count, limits.DOCUMENT_VALUES, "values", place)


def from_python(value: object, path: str = "study", depth: int = 0) -> Node:
    place = Place(detail=path)
    limits.require_at_most(depth, limits.NESTING, "levels of nesting", Place(detail=path[:60]))
    if value is None or isinstance(value, Graph):
        return Node(value, place, place)
    if isinstance(value, str | Number | os.PathLike):
        return Node(str(value), place, place)
    if isinstance(value, Collection):
        limits.require_at_most(len(value), limits.DOCUMENT_VALUES, "values", place)
    if isinstance(value, Mapping):
        entries = {str(key): from_python(item, f"{path}[{key!r}]", depth + 1) for key, item in value.items()}
        if len(entries) < len(value):
            raise LatentmapError("duplicate key: two keys print alike", "use text for every key", place)
        return Node(entries, place, place)
    if isinstance(value, Collection):
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return Node([from_python(item, f"{path}[{i}]", depth + 1) for i, item in enumerate(items)], place, place)
    raise LatentmapError(f"a {type(value).__name__} cannot stand here", "use text, numbers, lists and dicts", place)


class _Composer:
    def __init__(self, text: str, source: str) -> None:
        self.text, self.source = text, source
        self.stream: Iterator[Any] = YAML(typ="safe", pure=True).parse(text)
        self.anchors: dict[str, Node] = {}

    def document(self) -> Node:
        roots = [self.node(next(self.stream), 0) for e in self.stream if isinstance(e, events.DocumentStartEvent)]
        roots = [root for root in roots if root.value is not None]
        if len(roots) > 1:
            raise roots[1].error("a second YAML document starts here", "keep one study a file")
        return roots[0] if roots else Node(None, Place(self.source, 1))

    def node(self, event: Any, depth: int) -> Node:
        place = Place(self.source, event.start_mark.line + 1)
        limits.require_at_most(depth, limits.NESTING, "levels of nesting", place)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                raise unknown("anchor", event.anchor, self.anchors, place)
            return self.anchors[event.anchor]
        if event.tag is not None and not re.fullmatch(r"tag:yaml.org,2002:(str|int|float|seq|map)", event.tag):
            raise LatentmapError(f"the YAML tag {event.tag} is not supported", "remove it, or quote the text", place)
        if isinstance(event, events.ScalarEvent):
            node = self.scalar(event, place)
        else:
            children = []
            while not isinstance(child := next(self.stream), events.CollectionEndEvent):
                children.append(self.node(child, depth + 1))
            size = 1 + sum(child.size for child in children)
            limits.require_at_most(size, limits.DOCUMENT_VALUES, "values once aliases are expanded", place)
            is_list = isinstance(event, events.SequenceStartEvent)
            node = Node(children if is_list else self.entries(children), place, size=size)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def scalar(self, event: Any, place: Place) -> Node:
        if not event.style and event.value in ("", "~", "null"):
            return Node(None, place)
        written = self.text[event.start_mark.index : event.end_mark.index]
        if event.style in ("|", ">"):  # the text begins on the next line
            written = written.partition("\n")[2]
            place = replace(place, line=event.start_mark.line + 2)
        # JSON writes a character beyond the basic plane as two escapes.
        text = event.value.encode("utf-16", "surrogatepass").decode("utf-16")
        return Node(text, place, is_merge_key=text == "<<" and not event.style, written=written)

    def entries(self, children: list[Node]) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            is_text = isinstance(value.value, str)
            name = "null" if key.value is None else key.text("a key")
            if key.is_merge_key:
                for base in value.items():
                    merged = base.mapping("what << merges") | merged
            elif name in own:
                first = own[name].key_place or key.place
                raise key.error(f"duplicate key {name!r}, first used on line {first.line}", "rename or remove one")
            else:
                own[name] = replace(value, key_place=key.place, place=value.place if is_text else key.place)
        return merged | own
