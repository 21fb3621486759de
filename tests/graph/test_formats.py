import csv

import pytest

import latentmap as lm
from latentmap.graph import Graph, parse_graph, read_graph

YED = """<?xml version="1.0"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="http://www.yworks.com/xml/graphml">
<key for="node" id="d0" yfiles.type="nodegraphics"/><key for="edge" id="d1" yfiles.type="edgegraphics"/>
<graph edgedefault="directed">{nodes}
<edge source="n0" target="n1"><data key="d1"><y:PolyLineEdge><y:Arrows source="none" target="standard"/>
</y:PolyLineEdge></data></edge>
<edge source="n2" target="n1"><data key="d1"><y:PolyLineEdge><y:Arrows source="standard" target="none"/>
</y:PolyLineEdge></data></edge>
<edge source="n0" target="n2"><data key="d1"><y:PolyLineEdge><y:Arrows source="standard" target="standard"/>
</y:PolyLineEdge></data></edge></graph></graphml>""".format(
    nodes="".join(
        f'<node id="n{n}"><data key="d0"><y:ShapeNode><y:NodeLabel>{name}</y:NodeLabel></y:ShapeNode></data></node>'
        for n, name in enumerate("ABC")
    )
)
SAME_GRAPH = {
    "plain": "A -> B -> C; A <-> C",
    "typed arrows": "A → B\nC ← B\nA ↔ C",
    "dagitty": 'dag {\nbb="0,0,1,1"\n"A" [exposure,pos="0,1"]\nB\nA -> B [beta=1]\nC <- B\nA <-> C\n}',
    "dagitty groups": "dag { {A} -> { B -> C } A <-> C }",
    "dagitty latent": "dag { U [latent]; A -> B -> C; A <- U -> C }",
    "dagitty legacy": "A E @0,0\nB 1 @1,0\nC O @2,0\nU U @1,1\n\nA B\nB C\nU A C",
    "dot": 'digraph g { 1 [label="A"]; 1 -> B [dir=both, arrowtail=none]; B -> C; 1 -> C [dir=both] }',
    "tetrad": "Graph Nodes:\nA;B;C\n\nGraph Edges:\n1. A --> B\n2. B --> C\n3. A <-> C\n",
    "causalfusion": "<NODES>\nA\nB\nC\n\n<EDGES>\nA -> B\nB -> C\nA -- C\n",
    "gml": 'graph [ directed 1 node [ id 0 label "A" ] node [ id 1 label "B" ] node [ id 2 label "C" ] '
    'edge [ source 0 target 1 ] edge [ source 1 target 2 ] edge [ source 0 target 2 type "bidirected" ] ]',
    "yed": YED,
    "edge list": "effect;cause;type\nB;A;directed\nC;B;directed\nA;C;bidirected\n",
    "edge list with citations": "source,effect,from,to,type\nLi,0.2,A,B,\nLi,0.5,B,C,\nPan,0.1,A,C,bidirected\n",
}


@pytest.mark.parametrize("form", SAME_GRAPH)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_format_is_recognised_by_content(form, encoding, tmp_path):
    (path := tmp_path / "graph").write_bytes(SAME_GRAPH[form].replace("\n", "\r\n").encode(encoding))
    graph = read_graph(path)
    assert set(graph.nodes) == {"A", "B", "C"}
    assert set(graph.directed) - {("A", "C")} == {("A", "B"), ("B", "C")}
    assert (("A", "C") in graph.directed) == (form == "dagitty groups")
    assert [set(edge) for edge in graph.bidirected] == [{"A", "C"}]


@pytest.mark.parametrize(
    "text", ["A,B,C\n0,1,0\n0,0,1\n0,0,0", '"A" "B" "C"\n0.0 1.0 0.0\n0 0 1\n0 0 0', "A;B;C\n0;-1;0\n1;0;-1\n0;1;0"]
)
def test_a_square_matrix_needs_no_row_names(text):
    assert parse_graph(text) == parse_graph("A -> B -> C")


def test_a_flaw_in_a_matrix_without_row_names_is_placed():
    with pytest.raises(ValueError, match="line 2: 'NA' under 'C' is not a number"):
        parse_graph("A,B,C\n0,1,NA\n0,0,1\n0,0,0")


def test_a_labelled_matrix_runs_from_row_to_column():
    assert parse_graph(",A,B\nA,0,1\nB,0,0\n") == Graph(("A", "B"), (("A", "B"),))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("A -- B", "undirected"),
        ("graph { A -- B }", "undirected"),
        ("Graph Nodes:\nA;B\n\nGraph Edges:\n1. A o-> B", "circle"),
        ("A -> B -> C -> A", "cycle: "),
        ('<?xml version="1.0"?><!DOCTYPE g [<!ENTITY a "aa">]><graphml>&a;</graphml>', "entit"),
        ("dag {" + "{" * 500 + "A" + "}" * 501, "nesting"),
    ],
)
def test_refusals_name_their_cause(text, cause):
    with pytest.raises(lm.LatentmapError, match=cause):
        parse_graph(text)


def test_unobserved_nodes_are_projected_out_with_a_note_unless_all_are_marked():
    text = "dag { U [latent]; A -> U; U -> B; U -> C }"
    graph = parse_graph(text)
    assert (graph.directed, graph.bidirected) == ((("A", "B"), ("A", "C")), (("B", "C"),))
    assert "U" in graph.notes[0]
    assert "U" in parse_graph(text, keep_unobserved=True).nodes
    assert parse_graph("dag { A [latent] B [latent] A -> B }").directed == (("A", "B"),)


def test_two_spellings_of_a_name_get_a_note():
    assert "two nodes" in parse_graph("```\nSleep -> Drug\nSLEEP <-> Drug\n```").notes[0]
    assert not parse_graph("x -> X").notes


def test_names_are_never_altered():
    graph = parse_graph('no -> on -> 1; IL-6 -> "mg/dl level" -> Größe -> 睡眠')
    assert graph.nodes == ("no", "on", "1", "IL-6", "mg/dl level", "Größe", "睡眠")


def test_files_as_people_saved_them(outside_data):
    with (outside_data / "graphs" / "SOURCES.tsv").open() as file:
        sources = list(csv.DictReader(file, delimiter="\t"))
    read = 0
    for source in sources:
        try:
            graph = read_graph(outside_data / "graphs" / source["file"], keep_unobserved=True)
        except lm.LatentmapError as error:
            assert any(word in error.cause for word in ("cycle", "undirected", "circle")), source["file"]
        else:
            counts = [len(graph.nodes), len(graph.directed), len(graph.bidirected)]
            assert counts == [int(source[key]) for key in ("nodes", "directed", "bidirected")], source["file"]
            read += 1
    assert read > len(sources) / 2
