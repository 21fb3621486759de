"""Causal diagrams: the graph, its readers and writers, and conversions."""

from latentmap.graph.conversion import from_networkx, from_pgmpy, from_y0, to_networkx, to_pgmpy, to_y0
from latentmap.graph.formats.dagitty import write as to_dagitty
from latentmap.graph.formats.dot import write as to_dot
from latentmap.graph.mixed import Graph
from latentmap.graph.reading import parse_graph, read_graph

__all__ = [
    "Graph",
    "from_networkx",
    "from_pgmpy",
    "from_y0",
    "parse_graph",
    "read_graph",
    "to_dagitty",
    "to_dot",
    "to_networkx",
    "to_pgmpy",
    "to_y0",
]
