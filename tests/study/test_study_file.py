import random
import re
from contextlib import suppress
from pathlib import Path

import pytest
from fuzzing import awkward_names, damaged

import latentmap as lm
from benchmarks.random_studies import small_study
from latentmap import limits
from latentmap.study import as_study

STORED = Path(__file__).parents[1] / "fixtures" / "study-format-1.yaml"


def loaded(tmp_path, text):
    (tmp_path / "study.yaml").write_text(text)
    return lm.Study.load(tmp_path / "study.yaml")


def test_a_study_of_format_1_opens_whole():
    study = lm.Study.load(STORED)
    assert study.dims == {"Sleep": 1, "Drug": 1, "Seizures": 1, "Rest": 2}
    assert study.datasets["paris"].data.where == {"site": ("paris",), "arm": ("control", "sham")}
    assert study.datasets["cells"].data.part == "X_pca"
    assert study.regimes[-1] == ("trial", "cells")
    assert study.goals == {"Drug": ("Sleep",), "Sleep": ("Drug", "Seizures", "Rest")}
    assert [(c.cost, c.at_most) for c in study.candidates] == [(5, 2), (20, None)]
    assert (study.truth, study.split_by, study.cannot_intervene) == ({"Drug": ("dose",)}, "patient", ("Sleep",))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("graph: |\n  A -> B\n  B -> C -> A\n", 3, "A -> B -> C -> A"),
        ("graph: Sleep -> Drug\ndatasets:\n  a: {hard: [Drog]}\n", 3, "did you mean 'Drug'"),
        ("graph: A\ndataset: {}\n", 2, "did you mean 'datasets'"),
        ("graph: A\ndatasets:\n  a: {}\n  a: {}\n", 4, "duplicate key"),
        ("graph: A\ndatasets:\n  a: {soft: [A], hard: [A]}\n", 3, "both soft and hard"),
        ("graph: A\ndomains: {x: {}, y: {}}\ndatasets:\n  a: {}\n", 4, "no domain"),
        ("graph: A\ndims: {A: 0}\n", 2, "whole number"),
        ("graph: A\ndims: {A: 100000}\n", 2, "too many latent dimensions"),
        ("graph: A\nformat: 2\n", 2, "newer"),
        ("graph: !!python/object/apply:os.getcwd []\n", 1, "tag"),
        ("graph: A\ngoals: " + "[" * 100 + "]" * 100, 2, "nesting"),
        ("graph: A\ntruth: {A: x}\nfeatures: [X]\n", 3, "both a feature and truth"),
    ],
)
def test_errors_give_file_line_cause_and_fix(tmp_path, text, line, words):
    with pytest.raises(lm.LatentmapError) as caught:
        loaded(tmp_path, text)
    assert f"study.yaml, line {line}" in str(caught.value)
    assert words in str(caught.value)
    assert caught.value.fix


def test_an_alias_explosion_is_refused(tmp_path):
    lines = ["a0: &a0 [x, x]", *(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12))]
    with pytest.raises(lm.LatentmapError, match="aliases"):
        loaded(tmp_path, "\n".join(lines))


def test_words_that_yaml_would_convert_stay_names(tmp_path):
    study = loaded(tmp_path, "graph: no -> on -> 1\ndatasets:\n  010: {hard: [no, 1]}\n")
    assert study.datasets["010"].hard == {"no", "1"}


def test_an_intervention_overrides_the_domain_and_labels_share_mechanisms():
    study = lm.example("example-a30")
    assert study.mechanism("d1", "V1") == study.mechanism("d3", "V1") != study.mechanism("d2", "V1")


def test_s_nodes_become_domains_unless_they_contradict_each_other():
    study = lm.Study.from_s_nodes(
        "A -> B", {("x", "y"): ["B"], ("x", "z"): ["B"]}, datasets={n: {"domain": n} for n in "xyz"}
    )
    assert study.regimes == (("x",), ("y", "z"))
    with pytest.raises(lm.LatentmapError, match="contradict"):
        lm.Study.from_s_nodes("A -> B", {("x", "y"): ["B"], ("x", "z"): [], ("y", "z"): []})


@pytest.mark.parametrize("name", ["study.yaml", "study.json"])
def test_what_we_save_we_load(tmp_path, name):
    studies = [small_study(seed, vectors=True) for seed in range(30)]
    for seed in range(100):
        a, b, dataset, domain, label = awkward_names(random.Random(seed), 5)
        content = {"domains": {domain: {"shifts": [a]}}, "datasets": {dataset: {"hard": {b: label}}}, "goals": {a: [b]}}
        studies.append(lm.Study.from_dict({"graph": lm.Graph((a, b), ((a, b),))} | content))
    for study in [lm.Study.load(STORED), *studies]:
        study.save(tmp_path / name, force=True)
        assert lm.Study.load(tmp_path / name).to_dict() == study.to_dict()


def test_any_text_gives_a_study_or_our_own_error(tmp_path):
    rng, read = random.Random(0), 0
    for _ in range(600):
        with suppress(lm.LatentmapError):
            read += bool(loaded(tmp_path, damaged(rng, STORED.read_text())).latents)
    assert 0 < read < 600


def test_the_limits_are_well_above_real_use():
    datasets = {f"d{n}": {"soft": {"A": f"m{n % 50}"}} for n in range(10_000)}
    study = lm.Study.from_dict({"graph": "A; B", "dims": {"B": 1000}, "datasets": datasets})
    assert lm.identify(study).is_disentangled("A", "B")


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("cells.h5ad", b"\x89HDF\r\n"),
        ("rows", b"PAR1"),
        ("book.xlsx", b"PK\3\4"),
        ("x.npy", b"\x93NUMPY"),
        ("x.csv", b"Exported: today\ndose\n1\n"),
        ("x.txt", "time\tdose\n12:30\t1\n".encode("utf-16")),
        ("variants.txt", b"change\tdose\nA->G\t1\n"),
        ("x.dat", b"0.5 1.5\n2 3\n"),
    ],
)
def test_data_in_place_of_a_study_points_to_discover_whatever_its_size(tmp_path, name, start):
    with (tmp_path / name).open("wb") as file:
        file.write(start)
        file.truncate(2 * limits.TEXT_BYTES)
    for path in (tmp_path / name, tmp_path):
        with pytest.raises(lm.LatentmapError, match=r"(?s)this is data.*latentmap discover .* --by COLUMN"):
            as_study(path)


def test_a_study_or_its_path_will_do_and_other_things_are_named(tmp_path):
    study = as_study(str(STORED))
    assert as_study(study) is study
    (tmp_path / "model.dag").write_text("dag { A -> B; B -> C }")
    for given, words in [({"graph": "A"}, "from_dict"), (None, "NoneType"), (tmp_path / "model.dag", "is a graph")]:
        with pytest.raises(lm.LatentmapError, match=words):
            as_study(given)


@pytest.mark.parametrize(
    "text",
    [
        "```yaml\ngraph: A b -> C\ndims: {A b: 2}\n```\n",
        '// a remark\n{\n\t"graph": "A b -> C",\n\t"dims": {"A b": 2}\n}',
        "graph:\xa0A b -> C\ndims: {A b: 2}\n",
        "graph: A b -> C # why\ndims:\n  A b: 2\n".replace(" ", "\xa0"),
    ],
)
def test_a_pasted_study_reads_like_a_typed_one(tmp_path, text):
    assert loaded(tmp_path, text).dims == {"A b": 2, "C": 1}


@pytest.mark.parametrize("file", ["study.yaml", "study.json"])
@pytest.mark.parametrize("name", ["<<", "a:\xa0b", "```"])
def test_names_that_look_like_syntax_survive_saving(tmp_path, file, name):
    content = {"dims": {name: 2}, "domains": {name: {}}, "datasets": {name: {"hard": {name: name}}}}
    study = lm.Study.from_dict({"graph": lm.Graph((name, "B"))} | content)
    study.save(tmp_path / file)
    assert lm.Study.load(tmp_path / file) == study


def test_a_bare_merge_key_merges(tmp_path):
    assert loaded(tmp_path, "graph: A\ndatasets:\n  a: &a {hard: [A]}\n  b: {<<: *a}\n").datasets["b"].hard == {"A"}


@pytest.mark.parametrize("values", ["[" + "1," * 120, "\n" + "- x\n" * 120 + "]"])
def test_too_many_values_are_refused_before_parsing(tmp_path, monkeypatch, values):
    monkeypatch.setattr(limits, "DOCUMENT_VALUES", 100)
    with pytest.raises(lm.LatentmapError, match="too many values:"):
        loaded(tmp_path, f"graph: A\nfeatures: {values}")
    assert loaded(tmp_path, "graph: |\n" + "  A -> B\n" * 120).latents == ("A", "B")


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("assume: {mixing: nonlinear}", "^leave the key out"),
        ("assume: linear", "mixing: linear"),
        ("assume: {mixing:linear}", "space after the colon"),
        ("mixing: linear", "assume: {mixing: linear}"),
        ("goals: B=all", "each latent the others"),
    ],
)
def test_a_mistyped_assumption_or_goal_gets_the_fix_that_was_meant(tmp_path, line, fix):
    (tmp_path / "study.yaml").write_text(f"graph: A -> B\n{line}\n")
    with pytest.raises(lm.LatentmapError) as refusal:
        lm.Study.load(tmp_path / "study.yaml")
    assert re.search(fix, refusal.value.fix)
