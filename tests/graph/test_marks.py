"""Hidden nodes, confounders, circles and selection mean the same in every format."""

import networkx
import pytest

import latentmap as lm
from latentmap.graph import Graph, from_networkx, parse_graph, to_networkx

CONFOUNDED = Graph(("Rain", "Mud"), (), (("Rain", "Mud"),))


def graphml(keys, body):
    return f'<graphml xmlns:y="urn:y">{keys}<graph><node id="Rain"/><node id="Mud"/>{body}</graph></graphml>'


def gml(body):
    return f'graph [ directed 1 node [ id "Rain" ] node [ id "Mud" ] {body} ]'


def with_marked_node(key, value):
    edges = '<edge source="U" target="Rain"/><edge source="U" target="Mud"/>'
    return [
        *(f'{head} {{ Rain; Mud; U [{key}="{value}"]; U -> Rain; U -> Mud }}' for head in ("dag", "digraph")),
        *(f"{head} {{ Rain; Mud; node [{key}={value}]; U -> Rain; U -> Mud }}" for head in ("dag", "digraph")),
        f"digraph {{ subgraph s {{ node [{key}={value}]; U }} U -> Rain; U -> Mud }}",
        gml(f'node [ id "U" {key} "{value}" ] edge [ source "U" target "Rain" ] edge [ source "U" target "Mud" ]'),
        graphml(f'<key id="k" attr.name="{key}"/>', f'<node id="U"><data key="k">{value}</data></node>{edges}'),
        f"source,target,{key}\nRain,,\nU,,{value}\nU,Rain,\nU,Mud,\n",
    ]


@pytest.mark.parametrize(
    ("key", "value"),
    [("latent", "True"), ("LATENT", "yes"), ("hidden", "1"), ("unobserved", "TRUE"), ("observed", "No")],
)
def test_hidden_nodes(key, value):
    for text in with_marked_node(key, value):
        assert parse_graph(text) == CONFOUNDED, text


def test_a_default_reaches_neither_earlier_nodes_nor_those_that_undo_it():
    graph = parse_graph("digraph { A; node [latent=true]; B [latent=false]; U; A -> U -> B }")
    assert graph == Graph(("A", "B"), (("A", "B"),))


def test_selection_nodes_are_refused():
    texts = [
        *with_marked_node("selected", "true"),
        "dag { U [selected]; Rain -> U <- Mud }",
        "U [s]; Rain -> U",
        "Graph Nodes:\nRain;Mud;[U]\n\nGraph Edges:\n1. Rain --> U\n2. Mud --> U\n",
    ]
    for text in texts:
        with pytest.raises(lm.LatentmapError, match="'U' is marked as a selection node"):
            parse_graph(text)


@pytest.mark.parametrize(
    ("key", "value"), [("type", "bidirected"), ("Type", "BIDIRECTED"), ("bidirected", "True"), ("dir", "Both")]
)
def test_confounders(key, value):
    texts = [
        *(f"{head} {{ Rain -> Mud [{key}={value}] }}" for head in ("dag", "digraph")),
        f"digraph {{ edge [{key}={value}]; Rain -> Mud }}",
        gml(f'edge [ source "Rain" target "Mud" {key} "{value}" graphics [ targetArrow "standard" ] ]'),
        graphml(
            f'<key id="k" attr.name="{key}"><default>{value}</default></key>', '<edge source="Rain" target="Mud"/>'
        ),
        f",source,target,{key}\n0,Rain,Mud,{value}\n",
    ]
    for text in texts:
        assert parse_graph(text) == CONFOUNDED, text
    assert from_networkx(networkx.DiGraph([("Rain", "Mud", {key: f'"{value}"'})])) == CONFOUNDED


def test_our_networkx_graph_survives_a_pandas_edge_list():
    graph = Graph(("A", "B", "C"), (("A", "B"), ("B", "C")), (("A", "B"), ("A", "C")))
    frame = networkx.to_pandas_edgelist(to_networkx(graph), edge_key="key")
    for options in ({}, {"index": False}, {"sep": "\t"}, {"sep": " ", "index": False}):
        assert parse_graph(frame.to_csv(**options)) == graph
    assert (
        from_networkx(networkx.from_pandas_edgelist(frame, edge_attr=True, create_using=networkx.MultiDiGraph)) == graph
    )


@pytest.mark.parametrize(
    "text",
    [
        gml('edge [ source "Rain" target "Mud" graphics [ sourceArrow "circle" targetArrow "standard" ] ]'),
        gml('edge [ source "Rain" target "Mud" graphics [ targetArrow "transparent_circle" ] ]'),
        graphml("", '<edge source="Rain" target="Mud"><y:Arrows source="transparent_circle" target="delta"/></edge>'),
        "digraph { Rain -> Mud [dir=both, arrowtail=odot, type=directed] }",
        ",Rain,Mud,Ice\nRain,0,2,-1\nMud,1,0,0\nIce,1,0,0\n",
    ],
)
def test_circle_marks_are_refused(text):
    with pytest.raises(lm.LatentmapError, match=r"Rain \S+ Mud has a circle mark"):
        parse_graph(text)


@pytest.mark.parametrize(
    "text", ["from,to,directed\nRain,Mud,FALSE\n", gml('edge [ source "Rain" target "Mud" directed 0 ]')]
)
def test_an_edge_that_is_marked_as_not_directed_is_no_cause(text):
    with pytest.raises(lm.LatentmapError, match="undirected"):
        parse_graph(text)


def test_a_label_in_html_is_read_as_drawn():
    label = "&lt;html&gt;V&lt;sub&gt;1&lt;/sub&gt;&lt;/html&gt;"
    assert parse_graph(graphml("", f'<node id="n"><y:NodeLabel>{label}</y:NodeLabel></node>')).nodes[-1] == "V1"
    assert parse_graph(gml(f'node [ id 1 label "{label}" ]')).nodes[-1] == "V1"


def test_a_row_of_weight_zero_is_no_edge():
    graph = parse_graph("source,target,weight\nRain,Mud,1\nRain,Slip,0.0\nMud,Ice,\n")
    assert graph == Graph(("Rain", "Mud", "Slip", "Ice"), (("Rain", "Mud"), ("Mud", "Ice")))
    assert "weight 0" in graph.notes[0]


def test_the_endpoint_codes_of_causal_learn_are_told_from_negative_weights():
    assert parse_graph(",A,B,C\nA,0,-1,1\nB,1,0,-1\nC,1,1,0\n") == parse_graph("A -> B -> C; A <-> C")
    assert parse_graph(",A,B,C\nA,0,-1,0\nB,0,0,1\nC,0,0,0\n") == parse_graph("A -> B -> C")


def test_rows_of_units_and_totals_are_no_nodes():
    graph = parse_graph("from,to,weight\n,,(mm)\n1,2,3\n1,3,4\n2,3,1\nTotal,,8\n")
    assert graph == parse_graph("1 -> 2 -> 3; 1 -> 3") == parse_graph("from,to\n1,2\n1,3\n2,3\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [(",A,B,C\nA,0,1,n/a\nB,0,0,1\nC,0,0,0", "'n/a' under 'C'"), (",a,b\nA,0,1\nB,0,0", "rows and columns differ")],
)
def test_the_flaw_of_a_matrix_is_named(text, cause):
    with pytest.raises(lm.LatentmapError, match=cause):
        parse_graph(text)


def test_a_study_keeps_the_edges_of_another_librarys_graph():
    pytest.importorskip("y0")
    graph = Graph(("A", "B", "C"), (("A", "B"),), (("B", "C"),))
    for foreign in (to_networkx(graph), lm.graph.to_y0(graph)):
        assert lm.Study.from_dict({"graph": foreign}).graph == graph
    with pytest.raises(lm.LatentmapError, match="DataFrame"):
        lm.Study.from_dict({"graph": networkx.to_pandas_adjacency(to_networkx(graph))})
