import random
from itertools import combinations
from xml.etree import ElementTree

import pytest
from matplotlib.text import Text

import latentmap as lm
from benchmarks.random_studies import sparse_graph, with_interventions
from latentmap.reporting.canvas import inline_svg
from latentmap.reporting.fonts import without_boxes

NAME = "<b>$\\x$ & \x1b[31m"
AWKWARD = lm.Study.from_dict(
    {"graph": lm.Graph((NAME, "B"), ((NAME, "B"),)), "datasets": {NAME: {}, "b": {"hard": ["B"]}}}
)


@pytest.mark.parametrize(("kind", "start"), [("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_every_picture_in_every_format(epilepsy, tmp_path, kind, start):
    _, data, model = epilepsy
    paths = lm.pictures.save_all(model.map, tmp_path, model=model, evaluation=lm.evaluate(model, data), kind=kind)
    assert len(paths) == 7
    assert all(path.read_bytes().startswith(start) for path in paths)


def test_names_stay_text(tmp_path):
    for path in lm.pictures.save_all(lm.identify(AWKWARD), tmp_path):
        assert "<b>$\\x$ &" in "".join(ElementTree.parse(path).getroot().itertext())
    assert "\x1b" not in str(lm.identify(AWKWARD))


def named(*names):
    return lm.Study.from_dict({"graph": lm.Graph(names), "datasets": {names[0]: {}}})


@pytest.mark.filterwarnings("error")
def test_letters_that_the_usual_font_lacks_come_from_another(tmp_path):
    lm.pictures.save_all(lm.identify(named("Ⓐ", "B")), tmp_path, kind="png")  # matplotlib's STIX has it


@pytest.mark.filterwarnings("error:Glyph")
def test_letters_of_no_font_are_spelled_out_and_an_svg_keeps_them(tmp_path):
    figure = lm.pictures.design(named("cell \U0010fffd", "B"))
    with pytest.warns(lm.LatentmapWarning, match="install a font") as caught:
        lm.pictures.save(figure, tmp_path / "design.png")
        texts = {text.get_text() for text in without_boxes(figure).findobj(Text)}
    assert all(warning.category is lm.LatentmapWarning for warning in caught)
    assert {"cell [1]", "[1] U+10FFFD"} <= texts
    assert "cell \U0010fffd" in inline_svg(figure)


def test_long_names_show_whole(tmp_path):
    name = "睡眠の質" * 8 + "-".join(map(str, range(30)))
    for path in lm.pictures.save_all(lm.identify(named(name, "B")), tmp_path):
        assert name in "".join("".join(ElementTree.parse(path).getroot().itertext()).split())


def test_forty_long_names_do_not_collide():
    plain = sparse_graph(rng := random.Random(0), 40, 4)
    name = {node: f"Concentration of marker {node} in plasma" for node in plain.nodes}
    graph = lm.Graph(
        tuple(name.values()),
        *(tuple((name[a], name[b]) for a, b in edges) for edges in (plain.directed, plain.bidirected)),
    )
    figure = lm.pictures.selection_diagram(with_interventions(graph, rng))
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) == 40
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_results_display_themselves_in_jupyter(epilepsy):
    _, data, model = epilepsy
    for result in (AWKWARD, AWKWARD.graph, lm.identify(AWKWARD), lm.evaluate(model, data)):
        assert "<svg" in result._repr_html_()
        assert "<b>" not in result._repr_html_()
    assert "&lt;b&gt;" in lm.plan(AWKWARD)._repr_html_()
