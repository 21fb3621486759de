"""A study while it is being edited."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from latentmap.editor import drawing
from latentmap.editor.reading import StudyText
from latentmap.editor.text import positions
from latentmap.editor.text.graphs import GraphText
from latentmap.editor.text.patching import patched
from latentmap.errors import LatentmapError
from latentmap.graph import Graph

_LONGEST_NAME = 100
_WRITTEN_ANEW = "The graph's text was written anew, in the study file's own notation."


class Revision:
    """An edit changes `content`, the keys and values of `source`, and `finished` carries that into the text.

    Attributes:
        study: The study before the edit.
        notices: Sentences on what the edit does besides the obvious.
    """

    def __init__(self, source: StudyText) -> None:
        self.source, self.study, self.content = source, source.study, source.content()
        self.graph, self.graph_text = source.study.graph, source.graph_text
        self.notices: list[str] = []
        self._read_graph_text = self.graph_text

    def section(self, key: str) -> dict[str, Any]:
        """The mapping under `key`, which is made if it is not there."""
        return _mapping_at(self.content, key)

    def entry(self, key: str, name: str) -> dict[str, Any]:
        """The mapping of `name` in the section `key`, which is made if it is not there."""
        return _mapping_at(self.section(key), name)

    def candidates(self) -> list[dict[str, Any]]:
        return [entry for entry in as_list(self.content.get("candidates")) if entry is not None]

    def set_graph(self, graph: Graph, renamed: Mapping[str, str] | None = None) -> None:
        """Has the text say `graph`, in which the `renamed` latents have their new names."""
        renamed = renamed or {}
        if patch := self.graph_text.changed(self.graph, graph, renamed):
            self.graph, self.graph_text = graph, patch
            return
        points = drawing.stated_points(self.graph, self.graph_text.text)
        points = {renamed.get(node, node): point for node, point in points.items()}
        self.write_graph_afresh(graph, points)
        self.notices.append(_WRITTEN_ANEW)

    def set_positions(self, points: Mapping[str, positions.Point]) -> None:
        """Has the text hold `points`, and no other positions."""
        placed = self.graph_text.with_text(positions.placed(self.graph_text.text, points))
        if placed.says(self.graph) and positions.stated(placed.text).keys() == points.keys():
            self.graph_text = placed
        else:
            self.write_graph_afresh(self.graph, points)
            self.notices.append(_WRITTEN_ANEW)

    def write_graph_afresh(self, graph: Graph, points: Mapping[str, positions.Point]) -> None:
        """Replaces the graph's text, except for its comments, by `graph` with its latents at `points`."""
        fresh = self.graph_text.afresh(graph)
        kept = {node: point for node, point in points.items() if node in graph.index}
        self.graph, self.graph_text = graph, fresh.with_text(positions.placed(fresh.text, kept))

    def finished(self) -> StudyText:
        if self.graph_text != self._read_graph_text:
            self._store_graph(self.graph_text)
        if self.content == self.source.content():
            return self.source
        # The study's own reader has the last word on whether the patched text says what was meant.
        with suppress(LatentmapError):
            result = StudyText.read(patched(self.source.text, self.content), self.source.path)
            if _comparable(result.content()) == _comparable(self.content):
                return result
        try:
            StudyText.read(patched("graph: ~\n", self.content), self.source.path)
        except LatentmapError as error:  # the edit itself is at fault, on no line of the user's text
            raise LatentmapError(error.cause, error.fix) from None
        raise LatentmapError("this change cannot be written into the text as it is laid out", "make it in the text")

    def _store_graph(self, graph_text: GraphText) -> None:
        old, text = self.content["graph"], graph_text.text
        if self.source.graph_file:
            self.notices.append(f"The graph now stands in the study. {self.source.graph_file} is left as it was.")
        if isinstance(old, list):
            self.content["graph"] = [line for line in text.split("\n") if line.strip()]
        elif isinstance(old, dict) and old.keys() != {"file"}:
            self.content["graph"] = {key: value for key, value in old.items() if key != "file"} | {"text": text}
        else:
            self.content["graph"] = text


def as_list(value: Any) -> list[Any]:
    """The items of `value`. In a study file, a single value counts as a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def put(mapping: dict[str, Any], key: str, value: Any) -> None:
    """Sets `key` of `mapping` to `value`, or removes it if the value is empty."""
    if value:
        mapping[key] = value
    elif mapping.get(key):
        del mapping[key]


def composed(name: str) -> str:
    """`name` with its accents in the one form by which a study matches names."""
    return unicodedata.normalize("NFC", name)


def new_name(name: str, kind: str, taken: Collection[str]) -> str:
    """`name` as it will be written, if a `kind` of thing can have it beside the `taken` ones."""
    name = composed(" ".join(name.split()))
    if not name:
        raise LatentmapError(f"the {kind} has no name", "type one")
    if len(name) > _LONGEST_NAME or not name.isprintable():
        raise LatentmapError("this cannot be a name", f"use at most {_LONGEST_NAME} visible characters")
    if name in map(composed, taken):
        raise LatentmapError(f"there is already a {kind} called {name!r}", "choose another name")
    return name


def _mapping_at(parent: dict[str, Any], key: str) -> dict[str, Any]:
    found: dict[str, Any] = parent.get(key) or {}
    parent[key] = found
    return found


def _comparable(value: Any) -> Any:
    """Text reads back without its type, and a block of lines with or without its last line end."""
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_comparable(item) for item in value]
    return None if value is None else str(value).rstrip("\n")
