import json
import random
import re
import textwrap
from pathlib import Path

import pytest

import latentmap as lm
from latentmap.editor import answers, edits, view
from latentmap.editor.reading import BLANK, StudyText

COMMENTED = """\
# Two hospitals
graph: |   # from the grant
  # the pathway
  Sleep -> Drug -> Seizures   # well known
  Sleep <-> Drug
dims: {Sleep: 2}

domains:
  boston: {}
  paris: {shifts: [Seizures]}   # another diet
datasets:
  # collected in 2021
  boston: {domain: boston, data: 'boston.csv'}
  paris:  {domain: paris, data: {file: all.csv, where: {site: 010, arm: no}}}
  trial:
    domain: boston
    hard: {Drug: protocol_a}   # double blind
truth: {Drug: dose}
goals: {Drug: [Sleep]}
cannot_intervene: [Sleep]
candidates:
- {domain: boston, hard: [Drug], cost: 5, at_most: 2}
- soft:   # cheap
  - Seizures
  domain: paris
# the end"""
LAYOUTS = {
    "commented": COMMENTED,
    "blank": BLANK,
    "fenced": f"```yaml\n{COMMENTED}\n```\n",
    "pasted": '// from the wiki\n{\n\t"graph":\xa0"A -> B"\n}',
    "written by us": lm.example("example-a30").to_yaml(),
    "json": json.dumps(lm.example("epilepsy").to_dict(), indent="\t"),
    "one line": "{graph: A -> B; C, datasets: {a, b: {soft: A}}, goals: all}  # short",
    "anchors": "graph: [A -> B, B -> C]\ndatasets:\n  a: &a {soft: &s [A, B]}  # base\n  b: *a\n"
    "  c:\n    <<: *a\n    hard: [C]\n  d: {hard: *s}\n  e:\n",
    "dagitty": '---\ngraph:\n  text: |-\n    dag {\n    A [exposure,pos="-1,2"]\n    U [latent]  # unseen\n'
    "    U -> A\n    U -> B\n    A -> { B C }\n    }\ndatasets: {}\ngoals:\n...\n",
    "dot": "graph: >\n  digraph { A -> B; B -> C [dir=both] }\ndomains: {only: }\ndatasets: {no: , 1: }  # two",
}
NAMES = ["X", "no", "null", "all", "1", "a b", "é: #1", '"q"', "<b>", "dag", "a\\b", "[x]", "A -> B", "🙂", "x;y", "*a"]


def edited(text, kind, path=Path("study.yaml"), /, **arguments):
    return edits.apply(StudyText.read(text, path), kind, arguments)[0].text


def study_of(text):
    return StudyText.read(text, Path("study.yaml")).study


def changed_lines(before, after):
    old, new = before.splitlines(), after.splitlines()
    return [line for line in old if line not in new], [line for line in new if line not in old]


@pytest.mark.parametrize(
    ("kind", "arguments", "written"),
    [
        ("add_edge", {"kind": "cause", "tail": "Sleep", "head": "Seizures"}, ["  Sleep -> Seizures"]),
        (
            "delete_edge",
            {"kind": "cause", "tail": "Drug", "head": "Seizures"},
            ["  Sleep -> Drug; Seizures   # well known"],
        ),
        (
            "cycle_cell",
            {"dataset": "boston", "latent": "Drug"},
            ["  boston: {domain: boston, data: 'boston.csv', soft: [Drug]}"],
        ),
        ("cycle_cell", {"dataset": "trial", "latent": "Drug"}, ["    # double blind"]),
        (
            "toggle_shift",
            {"domain": "paris", "latent": "Drug"},
            ["  paris: {shifts: [Seizures, Drug]}   # another diet"],
        ),
        ("rename_dataset", {"dataset": "trial", "name": "phase 3"}, ["  phase 3:"]),
        ("set_goals", {"wanted": True, "latent": "Seizures"}, ["goals: {Drug: [Sleep], Seizures: all}"]),
        ("assume", {"key": "mixing", "stated": True}, ["assume: {mixing: linear}"]),
    ],
)
def test_an_edit_touches_only_its_own_line(kind, arguments, written):
    gone, new = changed_lines(COMMENTED, edited(COMMENTED, kind, **arguments))
    assert new == written
    assert len(gone) <= 1


def test_a_rename_reaches_every_mention():
    assert edited(COMMENTED, "rename_latent", latent="Drug", name="Dose") == COMMENTED.replace("Drug", "Dose") + "\n"


def test_a_deleted_latent_leaves_no_mention_and_says_what_follows():
    result, notices = edits.apply(StudyText.read(COMMENTED, Path("s.yaml")), "delete_latent", {"latent": "Drug"})
    assert "Drug" not in result.text
    assert len(result.study.candidates) == 1
    assert "trial" in notices[0]
    assert "dose" in notices[1]
    assert "goal" in notices[2]


def random_edit(rng, study):
    """An edit, and a check of the study that it must give."""
    name = rng.choice([name for name in NAMES if name not in (*study.latents, *study.datasets, *study.domains)])
    options = [
        ("add_latent", {"name": name}, lambda new: new.latents == (*study.latents, name)),
        ("add_dataset", {"name": name}, lambda new: list(new.datasets) == [*study.datasets, name]),
        ("add_domain", {"name": name}, lambda new: new.datasets[name].domain == name),
        ("rename_domain", {"domain": rng.choice(list(study.domains)), "name": name}, lambda new: name in new.domains),
    ]
    if len(study.latents) < 2 or not study.datasets:
        return rng.choice(options)
    a, b = study.graph.in_order(rng.sample(study.latents, 2))
    a, b = sorted((a, b), key=study.graph.topological_order.index)
    dataset, ends = rng.choice(list(study.datasets)), {"tail": a, "head": b}
    following = {"soft": {"hard"}, "hard": {"default", "shift"}}.get(study.mechanism(dataset, a).kind, {"soft"})
    others = [other for other in study.datasets if other != dataset]

    def is_cycled(new):
        return new.mechanism(dataset, a).kind in following and all(new.datasets[d] == study.datasets[d] for d in others)

    options += [
        ("cycle_cell", {"dataset": dataset, "latent": a}, is_cycled),
        ("cycle_cell", {"dataset": dataset, "latent": a}, is_cycled),
        ("delete_dataset", {"dataset": dataset}, lambda new: list(new.datasets) == others),
        ("rename_latent", {"latent": a, "name": name}, lambda new: new.graph.index[name] == study.graph.index[a]),
        ("delete_latent", {"latent": a}, lambda new: new.latents == tuple(q for q in study.latents if q != a)),
        ("add_edge", {"kind": "cause", **ends}, lambda new: set(new.graph.directed) == {*study.graph.directed, (a, b)}),
        ("add_edge", {"kind": "confounder", **ends}, lambda new: b in new.graph.spouses[a]),
        (
            "delete_edge",
            {"kind": "cause", **ends},
            lambda new: {*new.graph.directed} == {*study.graph.directed} - {(a, b)},
        ),
        ("delete_edge", {"kind": "confounder", **ends}, lambda new: b not in new.graph.spouses[a]),
        ("move_latent", {"latent": a, "to": [1, -2]}, lambda new: new == study),
        ("tidy_graph", {}, lambda new: new == study),
        (
            "set_goals",
            {"wanted": True, "latent": a, "other": b},
            lambda new: {*new.goal_pairs()} == {*study.goal_pairs(), (a, b)},
        ),
        (
            "set_goals",
            {"wanted": False, "latent": a, "other": b},
            lambda new: {*new.goal_pairs()} == {*study.goal_pairs()} - {(a, b)},
        ),
        ("merge_latents", {"latent": a, "into": b}, lambda new: set(new.latents) == set(study.latents) - {a})
        if not any(b in study.graph.descendants([child]) for child in study.graph.children[a] if child != b)
        else options[0],
        ("resize_latent", {"latent": a, "size": 3}, lambda new: new.dims == {**study.dims, a: 3}),
        ("allow_intervention", {"latent": a, "allowed": False}, lambda new: a in new.cannot_intervene),
    ]
    return rng.choice(options)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", range(2))
def test_any_edits_of_any_layout_do_what_they_say_and_keep_the_comments(layout, seed):
    rng, text = random.Random(f"{layout}{seed}"), LAYOUTS[layout]
    comments = re.findall(r"# .*", text)
    for _ in range(12):
        kind, arguments, is_right = random_edit(rng, study_of(text))
        text = edited(text, kind, **arguments)
        assert is_right(study_of(text)), (kind, arguments, text)
        assert all(comment in text for comment in comments), (kind, arguments, text)
        assert layout != "json" or json.loads(text)


@pytest.mark.parametrize(
    ("kind", "arguments", "words"),
    [
        ("add_edge", {"kind": "cause", "tail": "Seizures", "head": "Sleep"}, "cycle"),
        ("rename_latent", {"latent": "Drug", "name": " Sleep "}, "already a latent called 'Sleep'"),
        ("add_dataset", {"name": " "}, "no name"),
        ("merge_latents", {"latent": "Sleep", "into": "Seizures"}, "would close the cycle"),
        ("move_condition", {"dataset": "paris", "latent": "Seizures", "onto": "Drug"}, "does not act on"),
        ("delete_domain", {"domain": "paris"}, "first move or delete"),
        ("resize_latent", {"latent": "Drug", "size": 0}, "whole number"),
        ("paste_graph", {"text": "A -- B"}, "undirected"),
    ],
)
def test_a_bad_edit_is_refused_with_its_cause(kind, arguments, words):
    with pytest.raises(lm.LatentmapError, match=words):
        edited(COMMENTED, kind, **arguments)


def test_a_drawn_graph_reads_as_if_typed():
    text = edited(edited(BLANK, "add_latent", name="A"), "add_latent", name="B")
    assert changed_lines(BLANK, edited(text, "add_edge", kind="cause", tail="A", head="B")) == ([], ["  A -> B"])


def test_positions_are_kept_in_the_text_and_do_not_change_the_study():
    def drawn(text):
        return view.of_study(StudyText.read(text, Path("study.yaml")))

    before, moved = drawn(COMMENTED), edited(COMMENTED, "move_latent", latent="Drug", to=[1.25, -1])
    assert [latent["at"] for latent in drawn(moved)["latents"]] == [
        before["latents"][0]["at"],
        (1.25, -1),
        before["latents"][2]["at"],
    ]
    assert drawn(moved)["fingerprint"] == before["fingerprint"]
    assert edited(moved, "tidy_graph") == COMMENTED + "\n"


def places(text):
    return {latent["name"]: latent["at"] for latent in view.of_study(StudyText.read(text, Path()))["latents"]}


@pytest.mark.parametrize(
    "drawing",
    [
        'dag {\nbb="0,0,1,1"\nA [pos="0.1,0.1"]\nB [pos="0.9,0.1"]\nC [pos="0.5,0.9"]\nA -> B [pos="0.5,0"]\n}',
        'A [pos="0.100,0.100"]\nB [pos="0.500,0.100"]\nC [pos="0.300,0.500"]',
        'A [pos="100,100"]\nB [pos="300,100"]\nC [pos="200,300"]',
    ],
)
def test_another_programs_drawing_keeps_its_shape_and_stays_put_when_a_latent_moves(drawing):
    on_one_line = drawing.replace("\n", " " if "dag" in drawing else "; ")
    pasted = [edited(BLANK, "paste_graph", text=text) for text in (drawing, on_one_line)]
    for text in [*pasted, f"graph: |\n{textwrap.indent(drawing, '  ')}"]:
        before = places(text)
        (ax, ay), (bx, by), (cx, cy) = before.values()
        assert 0.6 < bx - ax < 2
        assert (by, cx, cy - ay) == pytest.approx((ay, (ax + bx) / 2, bx - ax), abs=0.02)
        for latent, to in (("B", (ax + 0.25, ay)), ("C", (ax, ay + 0.25))):
            text = edited(text, "move_latent", latent=latent, to=to)
            before[latent] = pytest.approx(to)
            assert places(text) == before


@pytest.mark.parametrize(
    ("graph", "kind", "arguments", "expected"),
    [
        (
            'A -> {B AB} [beta=0.5, label="A"]  # why\n"A B" -> "A"',
            "rename_latent",
            {"latent": "A", "name": "x y"},
            '"x y" -> {B AB} [beta=0.5, label="A"]  # why\n"A B" -> "x y"',
        ),
        ("A -> B [beta=1]  # why\nC", "reverse_edge", {"tail": "A", "head": "B"}, "A <- B [beta=1]  # why\nC"),
        ("A -> B\nB -> C  # why\nD", "reverse_edge", {"tail": "B", "head": "C"}, "A -> B\nC -> B  # why\nD"),
        (
            "digraph {\nA -> B [color=red]  // why\n}",
            "reverse_edge",
            {"tail": "A", "head": "B"},
            "digraph {\nA; B -> A [color=red]  // why\n}",
        ),
        ("A -> B -> C [beta=1]", "delete_latent", {"latent": "A"}, "B -> C [beta=1]"),
    ],
)
def test_an_edges_attributes_and_comment_stay_in_place(graph, kind, arguments, expected):
    before, after = (f"graph: |\n{textwrap.indent(text, '  ')}\n" for text in (graph, expected))
    assert edited(before, kind, **arguments) == after


def test_comments_stay_with_their_edges_in_a_list():
    text = "graph:\n  - A; B; C\n  - A -> B  # weak\n  - B -> C  # strong\n"
    assert edited(text, "reverse_edge", tail="A", head="B") == text.replace("A -> B", "B -> A")
    assert edited(text, "delete_latent", latent="A") == "graph:\n  - B; C\n  # weak\n  - B -> C  # strong\n"


DRAFT = """\
drafted: true
data: {file: wells.csv, by: drug, domain: line}  # the screen
unit: well
dose: micromolar
control: DMSO
conditions: {DMSO: [DMSO-a, DMSO-b]}
graph:
  - A; B; C
domains: {x: {}, y: {shifts: [A, B]}}
datasets:
  DMSO: {domain: x}
  p in x: {condition: p, domain: x, soft: {A: p, C: p, B: p}}  # 3.1, stable
  p in y: {condition: p, domain: y, soft: {A: p, C: p, B: p}}
  q: {domain: x, soft: {A: p}}
  r: {domain: x, soft: [C, B], hard: [A]}  # 1.2
goals: {A: [B, C]}
"""


def test_a_merge_keeps_each_mechanism_apart_and_claims_no_more_than_its_parts():
    assert changed_lines(DRAFT, edited(DRAFT, "merge_latents", latent="A", into="B"))[1] == [
        "  - B; C",
        "domains: {x: {}, y: {shifts: [B]}}",
        "  p in x: {condition: p, domain: x, soft: {B: p, C: p}}  # 3.1, stable",
        "  p in y: {condition: p, domain: y, soft: {B: p, C: p}}",
        "  q: {domain: x, soft: {B: p 2}}",
        "  r: {domain: x, soft: [C, B]}  # 1.2",
        "goals: {B: [C]}",
    ]


def test_a_condition_moves_in_all_its_domains_and_its_main_factor_stays_first():
    moved = edited(DRAFT, "move_condition", dataset="p in y", latent="A", onto="B")
    assert moved == DRAFT.replace("{A: p, C: p, B: p}", "{B: p, C: p}")


def test_a_moved_condition_shares_no_mechanism_by_the_chance_of_its_label():
    moved = edited(DRAFT, "move_condition", dataset="q", latent="A", onto="C")
    assert changed_lines(DRAFT, moved)[1] == ["  q: {domain: x, soft: {C: p 2}}"]


def test_the_control_follows_its_dataset():
    study = study_of(edited(DRAFT, "rename_dataset", dataset="DMSO", name="vehicle"))
    assert (study.references, study.source("vehicle")) == (("vehicle",), study_of(DRAFT).source("DMSO"))
    with pytest.raises(lm.LatentmapError, match="is the control"):
        edited(DRAFT, "delete_dataset", dataset="DMSO")


def test_a_graph_in_its_own_file_moves_into_the_study(tmp_path):
    (tmp_path / "g.dot").write_text(dot := "digraph {\n  A -> B /* sure */\n}\n")
    text = edited("graph: {file: g.dot}  # shared\n", "add_latent", tmp_path / "study.yaml", name="C")
    assert study_of(text).graph == lm.parse_graph("A -> B; C")
    assert all(comment in text for comment in ("# shared", "/* sure */"))
    assert (tmp_path / "g.dot").read_text() == dot


@pytest.mark.parametrize(
    "candidates", ["", "candidates:\n  - {name: far, shifts: [B], at_most: 3}\n  - {hard: [A], cost: 2, at_most: 2}\n"]
)
def test_an_added_plan_gives_the_planners_study(candidates):
    text = f"graph: A -> B\ndatasets:\n  plain:\ngoals: {{A: [B]}}\n{candidates}"
    addition = json.loads(json.dumps(answers.plan(study_of(text), None)["addition"]))
    assert addition["datasets"]
    assert study_of(edited(text, "add_experiments", **addition)).to_dict() == lm.plan(study_of(text)).study.to_dict()
