import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import latentmap as lm
from latentmap.cli import app

COMMANDS = [command.callback.__name__ for command in app.registered_commands]


def as_json(result):
    return json.loads(result.stdout)


@pytest.fixture
def study(run):
    run("example", "epilepsy", "--out", "e")
    return "e/study.yaml"


def test_the_contracts_json_keys(run, study):
    assert set(lm.examples()) < set(as_json(run("example", "--json"))["examples"])
    Path("g.dag").write_text("A -> B; A <-> B")
    graph = as_json(run("graph", "g.dag", "--json"))
    assert (graph["nodes"], graph["directed"], graph["bidirected"]) == (["A", "B"], [["A", "B"]], [["A", "B"]])
    result = as_json(run("identify", study, "--sensitivity", "--json"))
    assert result["may_depend_on"]["Seizures"] == ["Drug", "Seizures"]
    assert (result["entangled_with"]["Seizures"], result["may_swap"]) == (["Drug"], [])
    assert result["sensitivity"]["unneeded"] == ["trial"]
    explanation = as_json(run("explain", study, "Seizures", "--from", "Drug", "--models", "--json"))
    assert (explanation["status"], explanation["models"]["kind"]) == ("entangled", "linear")
    plan = as_json(run("plan", study, "--goal", "Seizures=all", "--out", "planned.yaml", "--json"))
    assert (plan["cost"], plan["optimal"], plan["experiments"][0]["hard"]) == (1, True, ["Seizures"])
    run("identify", "planned.yaml", "--goal", "all")


def test_exit_status_1_for_what_is_not_proved(run, study):
    assert "NOT proved (entangled)" in run("identify", study, "--goal", "Seizures=Sleep,Drug", status=1).stdout
    assert "Out of reach" in run("plan", study, "--goal", "Seizures", "--cannot-intervene", "Seizures", status=1).stdout
    assert "Beyond the budget" in run("plan", study, "--goal", "all", "--budget", 0, status=1).stdout


def test_exit_status_2_for_bad_input(run, study):
    Path("bad.yaml").write_text("graph: A -> B\ndatasets:\n  d: {hard: [C]}\n")
    result = run("identify", "bad.yaml", "--json", status=2)
    assert "bad.yaml, line 3: unknown latent 'C'" in result.stderr
    assert as_json(result)["error"]["line"] == 3
    assert "did you mean 'Drug'" in run("explain", study, "drug", "--from", "Sleep", status=2).stderr
    assert "no such file" in run("identify", "missing.yaml", status=2).stderr
    assert "has no data" in run("fit", study, "--out", "m", status=2).stderr
    assert "not a model folder" in run("evaluate", "e", status=2).stderr
    assert not Path("m").exists()


@pytest.mark.parametrize("command", ["example epilepsy", "plan {}", "simulate {} --rows 9", "report {}", "draw {}"])
def test_nothing_is_overwritten_without_force(run, study, command):
    arguments = [*command.format(study).split(), "--out", "result"]
    run(*arguments)
    assert "--force" in run(*arguments, status=2).stderr
    run(*arguments, "--force")


def test_from_simulation_to_edit(run, study, one_start):
    run("simulate", study, "--out", "d", "--rows", 300, "--mixing", "linear")
    assert as_json(run("check", "d/study.yaml", "--json"))["findings"][0]["kind"] == "few rows"
    fitted = run("fit", "d/study.yaml", "--out", "m", "--effort", 0.2, "--json")
    assert as_json(fitted)["finished"]
    assert "Warning: There are fewer than" in fitted.stderr
    run("fit", "d/study.yaml", "--out", "m", status=2)
    scores = as_json(run("evaluate", "m", "d/study.yaml", "--json"))
    assert scores["leak"].keys() == scores["correlation"].keys() == scores["correlation"]["Drug"].keys()
    assert scores["mcc"] > 0.7

    trial = pd.read_csv("d/trial.csv").assign(note="kept")
    trial.to_csv("german.csv", sep=";", decimal=",", index=False)
    edit = ["edit", "m", "german.csv", "--dataset", "trial"]
    assert "does not protect Seizures" in run(*edit, "--set", "Drug=0.5", "--no-propagate", "--out", "e.csv").stderr
    edited = pd.read_csv("e.csv", sep=";", decimal=",")
    assert list(edited) == list(trial)
    run("encode", "m", "e.csv", "--out", "z.csv")
    latents = pd.read_csv("z.csv")
    assert (list(latents), len(latents)) == (["Sleep", "Drug", "Seizures"], 300)
    assert latents.Drug.to_numpy() == pytest.approx(0.5)
    run(*edit, "--out", "same.csv")
    assert Path("same.csv").read_text() == Path("german.csv").read_text()
    assert "LATENT=NUMBER" in run(*edit, "--shift", "Drug", "--out", "x.csv", status=2).stderr
    run("sample", "m", "--dataset", "diet", "--rows", 7, "--out", "new.parquet")
    assert pd.read_parquet("new.parquet").shape == (7, 3)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_an_example(run, command):
    assert f"Example: latentmap {command}" in run(command, "--help").stdout


def test_version_and_completion(run):
    assert run("--version").stdout == f"latentmap {lm.__version__}\n"
    asking = {"_LATENTMAP_COMPLETE": "complete_bash", "COMP_WORDS": "latentmap ide", "COMP_CWORD": "1"}
    assert subprocess.run(
        [sys.executable, "-m", "latentmap"], env=asking, capture_output=True, text=True
    ).stdout.split() == ["identify"]


@pytest.mark.parametrize("variables", [{}, {"NO_COLOR": "1"}])
def test_no_color_on_a_terminal(variables):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    subprocess.run([sys.executable, "-m", "latentmap", "identify", "missing.yaml"], env=variables, stderr=theirs)
    with os.fdopen(ours, "rb", buffering=0) as terminal, os.fdopen(theirs):
        assert (b"\x1b[" in terminal.read(1000)) == (not variables)


def test_without_torch_the_report_works_and_fit_names_the_fix(run, study):
    def without_torch(*arguments):
        Path("torch.py").write_text("raise ModuleNotFoundError(name='torch')")  # found before the real one
        return subprocess.run([sys.executable, "-m", "latentmap", *arguments], capture_output=True, text=True)

    assert without_torch("report", study, "--out", "r.html").returncode == 0
    refused = without_torch("fit", study, "--out", "m")
    assert refused.returncode == 2
    assert 'pip install ".[learn]"' in refused.stderr
