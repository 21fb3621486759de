"""A mistake is reported on the line that needs mending, which `!!` marks here."""

import pytest

import latentmap as lm

DATASETS = "graph: A -> B\ndatasets:\n"


@pytest.mark.parametrize(
    "text",
    [
        DATASETS + "  a: {soft: [A]!!\n  b: {}\n  c: {}\n",
        DATASETS + "  a: {}\n  b: {soft: [A]!!\n",
        DATASETS + '  a: {data: "x.csv}!!\n  b: {}\n',
        DATASETS + '  a: {data: "x.csv}!!\n  b: {data: "y.csv"}\n',
        DATASETS + "  a {}!!\n  b: {}\n",
        DATASETS + "  a: {}\n  b {}!!\n\n  c: {}\n",
        DATASETS + "  a: {}\n   b: {}!!\n",
        DATASETS + "  a: {}\n  b: {\x01}!!\n",
        DATASETS + "  a:\n    soft:\n      - A\n      - Z!!\n",
        "graph: A -> B\n  datasets:!!\n  a: {}\n",
        "graph: A -> B\ndatasets:!!\n  - a\n",
        "graph: A -> B\ndomains: {x: {}, y: {}}\ndatasets:\n  a:!!\n    soft: [A]\n",
        "graph: A -> B\nfeatures: [a, b,!!\n  c, d\ndatasets: {}\n",
        '{"graph": "A -> B",\n "datasets": {\n  "a": {}\n  "b": {}!!\n}}',
        "graph:\n  - A -> B\n  # why\n\n  - B -- C!!\n",
        "graph: [A -> B, B -- C,!!\n  C -> D]\n",
        "graph: >\n  A -> B;\n  C -- D!!\n",
        "graph: |\n\n  A -> B\n  B -> A!!\n",
        "graph: |\n  A -> B\nB -> C!!\ndatasets: {}\n",
        'graph: "A -> B\\nC -- D"!!\ndatasets: {}\n',
        "```yaml\ngraph: A -> B\ngoals: {Z: all}!!\n```\n",
    ],
)
def test_the_line_of_a_mistake(text, tmp_path):
    (tmp_path / "study.yaml").write_text(text.replace("!!", ""))
    with pytest.raises(lm.LatentmapError) as caught:
        lm.Study.load(tmp_path / "study.yaml")
    assert caught.value.place.line == text.count("\n", 0, text.index("!!")) + 1
