"""Makes graph text say another graph, and keeps the statements and comments that the change does not touch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from latentmap.editor.text import statements
from latentmap.editor.text.statements import Statement, spelled
from latentmap.errors import LatentmapError
from latentmap.graph import Graph, parse_graph, to_dagitty

Arrow = tuple[str, str, str]
"""One end, -> or <->, and the other end."""

_MIRRORED = {"->": "<-", "<->": "<->"}


@dataclass(frozen=True)
class GraphText:
    """`text` as it is read with `keep_unobserved`, the study's setting for nodes that are marked unobserved."""

    text: str
    keep_unobserved: bool = False

    def says(self, graph: Graph) -> bool:
        """Whether this text reads as `graph`, with the nodes in its order."""
        if statements.is_blank(self.text):
            return not graph.nodes
        try:
            return parse_graph(self.text, keep_unobserved=self.keep_unobserved) == graph
        except LatentmapError:
            return False

    def with_text(self, text: str) -> GraphText:
        return GraphText(text, self.keep_unobserved)

    def afresh(self, graph: Graph) -> GraphText:
        """`graph` in the study file's own notation, under this text's comments."""
        notes = "".join(f"{comment}\n" for comment in statements.comments(self.text))
        return self.with_text(notes + (to_dagitty(graph, wrapped=False) if graph.nodes else ""))

    def changed(self, old: Graph, new: Graph, renamed: Mapping[str, str]) -> GraphText | None:
        """This text, which says `old`, patched to say `new`, in which the `renamed` nodes have their new names.

        None where patching cannot do it, as in another notation.
        """
        old = with_names(old, renamed)
        before, after = set(arrows(old)), set(arrows(new))
        gone_nodes, gone_arrows = set(old.nodes) - set(new.nodes), _both_ways(before - after)
        seen: set[str] = set()

        def change(statement: Statement) -> str:
            said = with_names(statement.graph, renamed)
            nodes = [node for node in said.nodes if node not in gone_nodes]
            kept = [a for a in arrows(said) if a not in gone_arrows and gone_nodes.isdisjoint((a[0], a[2]))]
            is_untouched = nodes == list(statement.graph.nodes) and kept == arrows(said)
            if is_untouched:
                code = statement.code
            elif statement.attributes and nodes:
                code = f"{spelled(nodes[0])} {statement.attributes}"
            else:
                code = _chained(nodes, kept, seen)
            seen.update(nodes)
            return code

        added = [arrow for arrow in arrows(new) if arrow not in before]
        lines = [spelled(node) for node in new.nodes if node not in old.index] + list(map(_written, added))
        result = self.with_text(statements.extended(statements.rewritten(self.text, change), lines))
        for cause, _, effect in added:
            result = result._without_lone(effect, new)._without_lone(cause, new)
        return result if result.says(new) else None

    def _without_lone(self, node: str, graph: Graph) -> GraphText:
        """Drops a line that only names `node`, if the rest says `graph` without it."""
        lines = self.text.splitlines(keepends=True)
        shorter = self.with_text("".join(line for line in lines if line.strip() != spelled(node)))
        return shorter if shorter != self and shorter.says(graph) else self


def arrows(graph: Graph) -> list[Arrow]:
    """The causes and the confounders of `graph`."""
    return [(a, "->", b) for a, b in graph.directed] + [(a, "<->", b) for a, b in graph.bidirected]


def with_names(graph: Graph, renamed: Mapping[str, str]) -> Graph:
    """`graph` with the `renamed` nodes under their new names."""
    if renamed.keys().isdisjoint(graph.nodes):
        return graph
    name = {node: renamed.get(node, node) for node in graph.nodes}
    directed = tuple((name[a], name[b]) for a, b in graph.directed)
    return Graph(tuple(name.values()), directed, tuple((name[a], name[b]) for a, b in graph.bidirected))


def _both_ways(found: set[Arrow]) -> set[Arrow]:
    return found | {(b, mark, a) for a, mark, b in found if mark == "<->"}


def _written(arrow: Arrow) -> str:
    return f"{spelled(arrow[0])} {arrow[1]} {spelled(arrow[2])}"


def _chained(nodes: list[str], wanted: list[Arrow], seen: set[str]) -> str:
    """Statements that name `nodes` in their order, which is the order of the study's latents.

    >>> _chained(["A", "B", "C", "D"], [("A", "->", "B"), ("C", "->", "B")], seen=set())
    'A -> B <- C; D'
    """
    waiting = list(wanted)
    parts: list[str] = []
    for previous, node in zip([None, *nodes], nodes, strict=False):
        link = next((arrow for arrow in waiting if {arrow[0], arrow[2]} == {previous, node}), None)
        if link:
            waiting.remove(link)
            parts[-1] += f" {link[1] if link[2] == node else _MIRRORED[link[1]]} {spelled(node)}"
        else:
            parts.append(spelled(node))
    needless = {spelled(node) for node in nodes if node in seen}
    return "; ".join([*(part for part in parts if part not in needless), *map(_written, waiting)])
