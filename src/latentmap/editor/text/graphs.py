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
        patches = (self._patched(old, new, renamed, may_mirror) for may_mirror in (True, False))  # DOT has no <-
        return next((patch for patch in patches if patch.says(new)), None)

    def _patched(self, old: Graph, new: Graph, renamed: Mapping[str, str], may_mirror: bool) -> GraphText:
        before, after = set(arrows(old)), set(arrows(new))
        gone_nodes, gone_arrows = set(old.nodes) - set(new.nodes), _both_ways(before - after)
        added = [arrow for arrow in arrows(new) if arrow not in before]
        seen: set[str] = set()

        def remaining(arrow: Arrow) -> Arrow | None:
            """An edge that is turned round stays in its statement, with its attributes and its comment."""
            if arrow in gone_arrows and arrow[::-1] in added:
                return added.pop(added.index(arrow[::-1]))
            return arrow if arrow not in gone_arrows and gone_nodes.isdisjoint((arrow[0], arrow[2])) else None

        def change(statement: Statement) -> str:
            said = with_names(statement.graph, renamed)
            nodes = [node for node in said.nodes if node not in gone_nodes]
            kept = list(filter(None, map(remaining, arrows(said))))
            if nodes == list(said.nodes) and kept == arrows(said):
                code = statement.code if said is statement.graph else statement.renamed(renamed)
            else:
                code = _chained(nodes, kept, seen, may_mirror, statement.attributes)
            seen.update(nodes)
            return code

        text = statements.rewritten(self.text, change)
        lines = [spelled(node) for node in new.nodes if node not in old.index] + list(map(_written, added))
        result = self.with_text(statements.extended(text, lines))
        for cause, _, effect in added:
            result = result._without_lone(effect, new)._without_lone(cause, new)
        return result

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


def _chained(nodes: list[str], wanted: list[Arrow], seen: set[str], may_mirror: bool, attributes: str = "") -> str:
    """Statements that name `nodes` in their order, which is the order of the study's latents.

    Each with an edge ends in `attributes`. `seen` are the nodes that earlier statements have named.

    >>> _chained(["A", "B", "C", "D"], [("A", "->", "B"), ("C", "->", "B")], seen=set(), may_mirror=True)
    'A -> B <- C; D'
    """
    if len(nodes) == 2 and wanted and not seen.isdisjoint(nodes):  # either may then stand first
        nodes = [wanted[0][0], wanted[0][2]]
    waiting = list(wanted)
    chains: list[list[str]] = []
    for previous, node in zip([None, *nodes], nodes, strict=False):
        links = (arrow for arrow in waiting if {arrow[0], arrow[2]} == {previous, node})
        if link := next((arrow for arrow in links if may_mirror or arrow[2] == node), None):
            waiting.remove(link)
            chains[-1] += [link[1] if link[2] == node else _MIRRORED[link[1]], spelled(node)]
        else:
            chains.append([spelled(node)])
    named_below = {end for a, _, b in waiting for end in (a, b)}.intersection(nodes[-1:])
    needless = [[spelled(node)] for node in nodes if node in seen or node in named_below]
    chains = [chain for chain in chains if chain not in needless] + [[spelled(a), m, spelled(b)] for a, m, b in waiting]
    return "; ".join(" ".join([*chain, attributes] if attributes and chain[1:] else chain) for chain in chains)
