"""Text that we do not read is named, and never becomes a graph of odd nodes."""

import re
from pathlib import Path

import pytest

import latentmap as lm
from latentmap.graph import Graph, parse_graph, to_dagitty


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("diagraph {\nRain -> Mud;\n}", "misspelt first word"),
        ("Rain -> X[1]\nIce -> X[2]", "part of a name"),
        ("digraph { X[t] -> Y }", "unexpected '->'"),
        ("0 1 0\n0 0 1\n0 0 0\n", "without names"),
        ("0.0e+00,1.0e+00\n0.0e+00,0.0e+00\n", "without names"),
        ("Mud ~ Rain + Soil\nRain ~~ Soil", "lavaan"),
        ("0 1\n0 2\n1 2\n", "without names"),
        ("Mud~Rain", "lavaan"),
        ("graph TD\nRain --> Mud", "Mermaid"),
        ("```mermaid\nflowchart LR\n  A[Rain] --> B(Mud)\n```", "Mermaid"),
        ("[Rain][Mud|Rain]", "bnlearn"),
        ('{"nodes": ["Rain"], "links": []}', "JSON"),
        ("graph: Rain -> Mud", "study file"),
        ("g <- dagitty('dag { Rain -> Mud }')", "code"),
        ("\\draw[->] (Rain) -- (Mud);", "LaTeX"),
        ("@startuml\nRain --> Mud\n@enduml", "PlantUML"),
        ("*Vertices 2\n1 Rain\n2 Mud\n*Arcs\n1 2", "Pajek"),
        ('<?xml version="1.0"?><gexf><graph><nodes><node id="0"/></nodes></graph></gexf>', "<gexf>"),
        ("network x {\n}\nprobability ( Mud | Rain ) {\n}", "BIF"),
        ("Rain Mud {'type': 'bidirected'}", "networkx"),
        ("Rain causes Mud", "sentences"),
        *((f"Rain{sign}Mud\nMud{sign}Slip\n", "header") for sign in (" ", "\t", ";", "|", " pp ", ": ")),
        ("Edges:\nRain -> Mud", "heading"),
        ("Rain + Soil -> Mud", "sum"),
        ("Mud = 2*Rain", "edge list without a header, or prose"),
    ],
)
def test_other_formats_are_named(text, words):
    with pytest.raises(lm.LatentmapError, match=re.escape(words)):
        parse_graph(text)


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("A->B<-C", "A|B|C"),
        ("- A -> B\n* B -> C\n3. C -> D", "A|B|C|D"),
        ("1. Dose -> 2. Response", "1. Dose|2. Response"),
        ("import tariffs -> Price\npotential (mV) -> R & D", "import tariffs|Price|potential (mV)|R & D"),
        ('"X[1]" -> "Y ~ X" # graph TD', "X[1]|Y ~ X"),
        ("A\n{B C} -> D", "A|B|C|D"),
        ("Sleep quality; Drug dose", "Sleep quality|Drug dose"),
        ("1\n2\n3", "1|2|3"),
        ("Y[outcome]; X[e]; X -> Y", "Y|X"),
    ],
)
def test_what_only_resembles_them_is_read(text, nodes):
    assert parse_graph(text).nodes == tuple(nodes.split("|"))


def test_within_a_study_lines_with_spaces_are_names():
    assert lm.Study.from_dict({"graph": "Sleep quality\nStep 1: dose"}).latents == ("Sleep quality", "Step 1: dose")
    with pytest.raises(lm.LatentmapError, match="lavaan"):
        lm.Study.from_dict({"graph": "Y ~ X"})


def test_nodes_that_are_named_like_the_header_of_an_edge_list_stay_nodes():
    graph = Graph(("Effect", "Cause"), (("Cause", "Effect"),))
    assert parse_graph(to_dagitty(graph, wrapped=False)) == graph


def test_no_pattern_is_possessive_or_atomic():
    """Python 3.11.2 matches some of these wrongly, so that `A->B` becomes one name."""
    for path in Path(lm.__file__).parent.rglob("*.py"):
        assert not re.search(r"(?<!\\)[*+?]\+|\(\?>", path.read_text("utf-8")), path
