import random
from contextlib import suppress
from itertools import combinations

import networkx
import pytest
from fuzzing import awkward_names, damaged
from graph.test_formats import SAME_GRAPH

import latentmap as lm
from benchmarks.random_studies import random_graph
from latentmap import graph as graphs


def edges(graph):
    return set(graph.nodes), set(graph.directed), set(map(frozenset, graph.bidirected))


@pytest.mark.parametrize("write", [graphs.to_dagitty, graphs.to_dot])
def test_what_we_write_we_read_back(write):
    for seed in range(400):
        rng = random.Random(seed)
        plain = random_graph(rng, 4, confounders=0.3)
        name = dict(zip(plain.nodes, awkward_names(rng, 4), strict=True))
        renamed = [tuple((name[a], name[b]) for a, b in kind) for kind in (plain.directed, plain.bidirected)]
        graph = graphs.Graph(tuple(name.values()), *renamed)
        assert edges(graphs.parse_graph(write(graph))) == edges(graph), write(graph)


def test_any_text_gives_a_graph_or_our_own_error():
    rng, read = random.Random(0), 0
    for text in [*SAME_GRAPH.values()] * 300:
        with suppress(lm.LatentmapError):
            read += isinstance(graphs.parse_graph(damaged(rng, text)), graphs.Graph)
    assert 0 < read < 300 * len(SAME_GRAPH)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("library", ["networkx", "y0", "pgmpy"])
def test_conversions_lose_nothing(library):
    there, back = getattr(graphs, f"to_{library}"), getattr(graphs, f"from_{library}")
    for seed in range(20):
        graph = random_graph(random.Random(seed), 5, confounders=0.3)
        assert edges(back(there(graph))) == edges(graph)


def test_files_that_networkx_writes(tmp_path):
    graph = random_graph(random.Random(3), 6, confounders=0.3)
    for write in (networkx.write_gml, networkx.write_graphml):
        write(graphs.to_networkx(graph), tmp_path / "graph")
        assert edges(graphs.read_graph(tmp_path / "graph")) == edges(graph)


def test_m_separation_is_d_separation_with_the_confounders_drawn():
    for seed in range(100):
        rng = random.Random(seed)
        graph = random_graph(rng, 6, edges=0.3, confounders=0.15)
        dag = networkx.DiGraph([*graph.directed, *((pair, end) for pair in graph.bidirected for end in pair)])
        dag.add_nodes_from(graph.nodes)
        for a, b in combinations(graph.nodes, 2):
            given = {node for node in graph.nodes if node not in (a, b) and rng.random() < 0.4}
            assert graph.m_separated([a], [b], given) == networkx.is_d_separator(dag, a, b, given)


def test_projection_keeps_the_independences_of_the_nodes_that_stay():
    for seed in range(150):
        rng = random.Random(seed)
        graph = random_graph(rng, 7, edges=0.3, confounders=0.1)
        projected = graph.project_out(rng.sample(graph.nodes, 3))
        for a, b in combinations(projected.nodes, 2):
            given = {node for node in projected.nodes if node not in (a, b) and rng.random() < 0.4}
            assert projected.m_separated([a], [b], given) == graph.m_separated([a], [b], given)
            assert (b in projected.descendants([a])) == (b in graph.descendants([a]))


def test_a_hidden_node_with_thousands_of_children_is_refused():
    text = "dag { U [latent]; U -> {" + " ".join(f"n{number}" for number in range(4000)) + "} }"
    with pytest.raises(lm.LatentmapError, match="too many edges once the unobserved nodes are projected out"):
        graphs.parse_graph(text)
