"""GraphML. yEd keeps names in y:NodeLabel and arrowheads in y:Arrows, and those win."""

from __future__ import annotations

from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from latentmap import limits
from latentmap.graph.draft import Draft
from latentmap.graph.formats.attributes import drawn_mark, edge_mark, shown_label


def read(text: str, draft: Draft) -> None:
    root = _parse(text, draft)
    if root.tag != "graphml":
        raise draft.error(f"this is XML of the kind <{root.tag[:40]}>, which is not read", "export it as GraphML")
    graphs = root.findall("graph")
    if len(graphs) != 1:
        raise draft.error(f"the file holds {len(graphs)} graphs", "keep exactly one")
    if root.find(".//hyperedge") is not None:
        raise draft.error("the graph has a hyperedge", "replace it by edges between two nodes")
    keys = {key.get("id", ""): key for key in root.findall("key")}
    for node in root.iter("node"):
        if node.find("graph") is None:  # one that holds a graph is only a frame around its members
            _node(node, _data(node, keys), draft)
    for graph in root.iter("graph"):
        for edge in graph.findall("edge"):
            _edge(edge, _data(edge, keys), graph.get("edgedefault", "directed") == "directed", draft)


def _parse(text: str, draft: Draft) -> Element:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except DefusedXmlException:
        raise draft.error("the file declares XML entities, which are never expanded", "remove its DOCTYPE") from None
    except ElementTree.ParseError as error:
        raise draft.error(f"broken XML: {error}", "export the graph again", error.position[0]) from None
    level, depth = [root], 0
    while level:
        for element in level:
            element.tag = element.tag.rpartition("}")[2]
        level, depth = [child for element in level for child in element], depth + 1
        limits.require_at_most(depth, limits.NESTING, "levels of nesting", draft.origin)
    return root


def _data(element: Element, keys: dict[str, Element]) -> dict[str, str]:
    def name(key: str) -> str:
        return (keys[key].get("attr.name", key) if key in keys else key).lower()

    applicable = {key for key in keys if keys[key].get("for", "all") in (element.tag, "all")}
    values = {name(key): keys[key].findtext("default", "") for key in applicable}
    return values | {name(data.get("key", "")): (data.text or "").strip() for data in element.findall("data")}


def _node(node: Element, data: dict[str, str], draft: Draft) -> None:
    drawn = [label.text or "" for tag in ("NodeLabel", "Label.Text") for label in node.iter(tag)]
    drawn += [label.get("Text", "") for label in node.iter("Label")]
    labels = [text.strip().replace("\n", " ") for text in drawn] + [data.get("label"), data.get("name")]
    draft.declare(node.get("id", ""), shown_label(next(filter(None, labels), "")), data, None)


def _edge(edge: Element, data: dict[str, str], directed: bool, draft: Draft) -> None:
    if (arrows := edge.find(".//Arrows")) is not None:
        drawn = drawn_mark(arrows.get("source", "none"), arrows.get("target", "none"))
    else:
        drawn = "->" if edge.get("directed", str(directed)).lower() in ("true", "1") else "--"
    draft.edge_of_declared(edge.get("source", ""), edge_mark(data, drawn), edge.get("target", ""), None)
