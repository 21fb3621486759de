"""`discover` on files as people have them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentmap as lm
from benchmarks.screens import stacked, true_study
from benchmarks.worlds import simulated

COMMAND = ("discover", "screen.csv", "--by", "arm", "--control", "ctrl", "--out", "study.yaml")


def table(names=("A", "B", "sham"), rows=100):
    """The first two conditions each shift one of six features."""
    random, arms = np.random.default_rng(0), np.repeat(["ctrl", *names], rows)
    values = random.normal(size=(len(arms), 6))
    for column, name in enumerate(names[:2]):
        values[arms == name, column] += 3
    return pd.DataFrame(values).add_prefix("x").assign(arm=arms)


def test_an_ambiguous_file_is_settled_by_the_flag_that_the_message_offers(run):
    screen = table()
    screen.iloc[:, :6] = screen.iloc[:, :6] * 10 + 500
    screen.to_csv("screen.csv", index=False, sep="\t", decimal=",", float_format="%.3f")
    assert '--layout decimal=","' in run(*COMMAND, status=2).stderr
    assert set(json.loads(run(*COMMAND, "--layout", "decimal=,", "--json").stdout)["latents"]) == {"A", "B"}
    assert lm.load_data("study.yaml")["ctrl"].mean() == pytest.approx(500, abs=20)


def test_an_unusual_separator_is_suspected(run):
    table().to_csv("screen.csv", index=False, sep="~")
    assert "`separator`" in run(*COMMAND, status=2).stderr
    run(*COMMAND, "--layout", "separator=~")


def test_columns_of_words_and_numbered_patients_are_named_as_left_out():
    screen = table().assign(site="ward", patient=np.random.default_rng(0).choice(10**6, 400))
    notes = " ".join(lm.discover(screen, "arm", "ctrl", progress=False).notes)
    assert "patient (holds ids)" in notes and "no numbers: 'site'" in notes


@pytest.mark.parametrize(("along", "is_named"), [(3, True), (12, False)])
def test_conditions_that_share_a_factor_at_a_clear_angle_are_named(along, is_named):
    screen = table(rows=400)
    screen.loc[screen["arm"] == "B", "x0"] += along
    draft = lm.discover(screen, "arm", "ctrl", latents=1, progress=False)
    assert any("clear angle" in note for note in draft.notes) == is_named


def test_a_draft_from_memory_asks_for_its_rows():
    with pytest.raises(lm.LatentmapError, match="pass the same rows as `data`"):
        lm.check(lm.discover(table(), "arm", "ctrl", progress=False).study)


def test_the_draft_serves_the_other_commands_as_it_is(run):
    study = true_study(3, 7, 1, seed=0, measurement="counts", covariates=["batch"])
    cells = stacked(simulated(study, 0, 300, 600, features=60, depth=1000))
    cells.layers["counts"], cells.X = cells.X, cells.X.log1p()
    cells.write_h5ad("screen.h5ad")
    command = ("discover", "screen.h5ad", "--by", "condition", "--control", "PLAIN", "--covariate", "batch", "--counts")
    assert "'counts': if one holds the counts, name it with --part" in run(*command, status=2).stderr
    outputs = ("--out", "out/study.yaml", "--picture", "draft.svg", "--json")
    found = json.loads(run(*command, "--part", "counts", "--hard", *outputs).stdout)
    assert len(found["latents"]) == 3 and len(found["no_effect"]) == 1 and found["directed"]
    drafted = lm.Study.load("out/study.yaml")
    assert drafted.drafted and set(drafted.graph.directed) == set(map(tuple, found["directed"]))
    assert "stability" in Path("out/study.yaml").read_text() and "unrelated" in Path("draft.svg").read_text()
    assert "draft" in run("identify", "out/study.yaml").output
    kinds = {finding["kind"] for finding in json.loads(run("check", "out/study.yaml", "--json").stdout)["findings"]}
    assert not kinds & {"declared same", "left out"}


@pytest.mark.parametrize("names", [("null", "1", "no"), ("a: b #c", "x -> y; 'z\"", "α/β\nγ"), ("graph", "<<", "[~]")])
@pytest.mark.parametrize("suffix", [".yaml", ".json"])
def test_odd_names_come_back_from_the_file(tmp_path, names, suffix):
    screen = table(names).rename(columns={"x0": "gene: 1, #2", "x1": "null"})
    screen["a\x85b: id"] = screen.index
    draft = lm.discover(screen, "arm", "ctrl", hard=True, progress=False)
    draft.save(tmp_path / f"study{suffix}")
    saved = lm.Study.load(tmp_path / f"study{suffix}")
    assert saved.to_dict() == draft.study.to_dict() and set(saved.datasets) == {"ctrl", *names}


def test_columns_that_measure_nothing_are_left_out_and_named(run):
    screen, random = table(), np.random.default_rng(1)
    screen["well"], screen["barcode"] = random.permutation(len(screen)) + 1, [f"c{n}" for n in screen.index]
    screen["clock"] = np.cumsum(random.random(len(screen)))
    screen["dose"] = screen["arm"].map({"ctrl": 0, "A": 1, "B": 1, "sham": 5})
    screen["mine"] = random.random(len(screen)) + (screen["arm"] == "sham")
    screen.to_csv("screen.csv")
    shown = " ".join(run(*COMMAND, "--ignore", "mine").stdout.split())
    assert "dose (holds doses)" in shown and "edges cannot be told from the data" in shown
    assert "# Note: Not taken for features" in Path("study.yaml").read_text()
    study = lm.Study.load("study.yaml")
    assert lm.load_data(study).columns == tuple(f"x{n}" for n in range(6)) and not study.changes("sham")


@pytest.mark.parametrize("levels", [[1, 2, 3], ["mon", "tue"]])
def test_a_forgotten_batch_is_pointed_out_and_is_no_feature(levels):
    screen = table().assign(Batch=np.random.default_rng(0).choice(levels, 400))
    draft = lm.discover(screen, "arm", "ctrl", progress=False)
    assert "'Batch' looks like a batch" in draft.notes[-1]
    assert lm.load_data(draft.study, screen).columns == tuple(f"x{n}" for n in range(6))
    assert not lm.discover(screen, "arm", "ctrl", covariates="batch", progress=False).notes


def without_labels(screen):
    return screen.assign(arm=screen["arm"].mask(screen.index == 150))


@pytest.mark.parametrize(
    ("spoil", "options", "cause", "fix"),
    [
        (None, ["--by", "arms"], "unknown column 'arms'", "did you mean 'arm'"),
        (None, ["--control", "cntrl"], "unknown value 'cntrl'", "did you mean 'ctrl'"),
        (None, ["--covariate", "arm"], "names the conditions", "take it out"),
        (None, ["--counts"], "is no count", "leave out --counts"),
        (None, ["--latents", "0"], "cannot be 0 factors", "1 or more"),
        (None, ["--out", "screen.csv", "--force"], "read as an input", "another name"),
        (None, ["--out", "study.csv"], "cannot be written as .csv", ".yaml"),
        (None, ["--picture", "draft.gif"], "cannot be written as .gif", ".svg"),
        (lambda screen: screen[:100], [], "the only condition is 'ctrl'", "--by"),
        (None, ["--min-rows", "500"], "no condition has 500 rows", "--min-rows 100"),
        (None, ["--control", "NT-*"], "'NT-*' matches no label", "The labels are"),
        (None, ["--unit", "arm"], "both --by and --unit", "leave out --unit"),
        (lambda screen: screen.assign(dose="high"), ["--dose", "dose"], "'high' is not a number", "bare number"),
        (lambda screen: screen.assign(site=screen.index // 200), ["--domain", "site"], "no control in", "control"),
        (lambda screen: screen.assign(x1=screen["x1"].mask(screen.index == 5)), [], "line 7, column 'x1'", "--ignore"),
        (lambda screen: screen[["arm"]].assign(x=[f"1,{n + 100}" for n in screen.index]), [], "comma", "--layout"),
        (lambda screen: screen.assign(row=screen.index.map("r{}".format)), ["--covariate", "row"], "alike", "no id"),
    ],
)
def test_bad_input_gets_its_cause_and_fix(run, spoil, options, cause, fix):
    (spoil(table()) if spoil else table()).to_csv("screen.csv", index=False)
    told, _, advice = run(*COMMAND, *options, status=2).stderr.partition("Fix:")
    assert cause in told and fix in advice and not Path("study.yaml").exists()


def test_the_fixes_work_and_say_what_was_left_out(run):
    without_labels(table()[:303]).to_csv("screen.csv", index=False)
    shown = run(*COMMAND, "--min-rows", "10").stdout
    assert "no label: 1 row" in shown and "fewer than 10 rows: sham" in shown
    assert set(lm.Study.load("study.yaml").datasets) == {"ctrl", "A", "B"}
    run(*COMMAND, "--min-rows", "10", status=2)  # it would overwrite the study


def test_where_nothing_differs_no_study_is_written(run):
    screen = table().assign(arm=lambda t: np.random.default_rng(0).permutation(t["arm"]))
    screen.to_csv("screen.csv", index=False)
    found = json.loads(run(*COMMAND, "--json", "--picture", "draft.png").stdout)
    assert (found["latents"], found["no_effect"], found["study"]) == ({}, ["A", "B", "sham"], None)
    assert not Path("study.yaml").exists()
    with pytest.raises(lm.LatentmapError, match="no condition differs"):
        lm.identify(lm.discover(screen, "arm", "ctrl", progress=False).study)


@pytest.mark.parametrize("ignore", [[], ["red", "green", "blue"]], ids=["with the settings", "sensors only"])
def test_the_light_tunnel_in_one_table_gives_its_three_unlinked_colours(outside_data, ignore):
    files = sorted((outside_data / "light_tunnel").glob("uniform_*.csv"))
    joined = pd.concat(pd.read_csv(file).assign(run=file.stem.removeprefix("uniform_")) for file in files)
    draft = lm.discover(joined, "run", "reference", ignore=ignore, hard=True, progress=False)
    colours = {colour: {f"{colour}_mid", f"{colour}_strong"} for colour in ("red", "green", "blue")}
    assert {factor: set(own) for factor, own in draft.latents.items()} == colours and not draft.edges
