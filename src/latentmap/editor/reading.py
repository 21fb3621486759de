"""A study's text, as the editor reads it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from latentmap import files
from latentmap.editor.text import statements
from latentmap.editor.text.graphs import GraphText
from latentmap.errors import LatentmapError
from latentmap.graph import Graph
from latentmap.study import Study, document, schema

# Past these a page cannot show a study, nor answer while someone waits.
MOST_CHARACTERS = 1_000_000
MOST_LATENTS = 500
MOST_DATASETS = 5_000

BLANK = "graph: |\n  # A -> B is a cause, A <-> B a confounder\ndatasets:\n  observed: {}\n"


@dataclass(frozen=True)
class StudyText:
    """The `study` that `text` holds when it stands in the file at `path`."""

    text: str
    path: Path
    study: Study

    @classmethod
    def read(cls, text: str, path: Path) -> StudyText:
        """As `Study.load` would, except that a graph may have no latents yet."""
        _require_showable(len(text), MOST_CHARACTERS, "characters")
        root = _parsed(text)
        graph = root.mapping("a study").get("graph")
        is_blank = graph is not None and not _graph_file(_plain(graph)) and statements.is_blank(_lines(_plain(graph)))
        if graph and is_blank:
            root = replace(root, value=root.mapping("a study") | {"graph": replace(graph, value=Graph(()))})
        study = Study(**schema.read_fields(root, path.parent))
        _require_showable(len(study.latents), MOST_LATENTS, "latents")
        _require_showable(len(study.datasets), MOST_DATASETS, "datasets")
        return cls(text, path, study)

    def content(self) -> dict[str, Any]:
        """A fresh copy of the text's keys and values."""
        return {key: _plain(node) for key, node in _parsed(self.text).mapping("a study").items()}

    def lines(self, key: str) -> dict[str, int | None]:
        """The line on which each entry of the section `key` begins."""
        section = _parsed(self.text).mapping("a study").get(key)
        entries = section.mapping(key) if section else {}
        return {name: (entry.key_place or entry.place).line for name, entry in entries.items()}

    @property
    def graph_file(self) -> str | None:
        """The other file that holds the graph, if one does."""
        return _graph_file(self._graph_value())

    @property
    def graph_text(self) -> GraphText:
        value = self._graph_value()
        keep_unobserved = isinstance(value, dict) and str(value.get("keep_unobserved")).lower() == "true"
        if self.graph_file:
            return GraphText(files.read_text(self.path.parent / self.graph_file.replace("\\", "/")), keep_unobserved)
        return GraphText(_lines(value), keep_unobserved)

    def _graph_value(self) -> Any:
        return _plain(_parsed(self.text).mapping("a study")["graph"])


@lru_cache(maxsize=8)  # the page asks several things about each text
def _parsed(text: str) -> document.Node:
    return document.from_text(text, "")


def _plain(node: document.Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _plain(item) for key, item in node.value.items()}
    return [_plain(item) for item in node.value] if isinstance(node.value, list) else node.value


def _graph_file(value: Any) -> str | None:
    return value.get("file") if isinstance(value, dict) else None


def _lines(value: Any) -> str:
    """The text of a `graph` key, which may be text, a list of edges, or {text: ...}."""
    if isinstance(value, dict):
        return _lines(value["text"]) if "text" in value else str(value)
    return "\n".join(map(str, value)) if isinstance(value, list) else value or ""


def _require_showable(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise LatentmapError(
            f"too many {what} for this page: the limit is {limit:,}",
            "edit the file as text, and run `latentmap identify` on it",
        )
