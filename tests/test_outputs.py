import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import latentmap as lm
from latentmap import files, outputs

STUDY = """graph: {file: model.dag}
data: {file: all.csv, by: arm}
datasets:
  a: {}
  b: {data: {file: images, labels: labels.csv}}
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    texts = {"study.yaml": STUDY, "model.dag": "A -> B", "all.csv": "x", "labels.csv": "x", "images/1.png": "x"}
    for name, text in texts.items():
        Path(name).write_text(text)
    return lm.Study.load("study.yaml")


def test_a_study_knows_what_it_reads_and_that_is_not_part_of_its_value(study):
    assert {path.name for path in study.reads} == {"study.yaml", "model.dag", "all.csv", "images", "labels.csv"}
    assert replace(study, drafted=True).reads == study.reads
    assert replace(study, file=None, graph_file=None) == study


@pytest.mark.parametrize(
    "name",
    [
        *("study.yaml", "model.dag", "all.csv", "labels.csv", "images/1.png", "images/new/z.csv"),
        *("images/../all.csv", "new/../all.csv", "soft.csv", "hard.csv", "hard.png", "gallery/z.csv"),
    ],
)
def test_no_input_is_an_output_under_any_name(study, name):
    Path("soft.csv").symlink_to("all.csv")
    Path("gallery").symlink_to("images")
    Path("hard.csv").hardlink_to("all.csv")
    Path("hard.png").hardlink_to("images/1.png")
    with pytest.raises(lm.LatentmapError, match="input"):
        outputs.require_file(name, force=True, reads=[None, [1.0], *study.reads])


def test_a_folder_may_hold_inputs_only_under_names_that_are_not_written(study, tmp_path):
    assert outputs.require_folder(tmp_path, force=True, reads=study.reads, writes=["model.json"]) == tmp_path
    for folder, writes in [(tmp_path, ["all.csv"]), (tmp_path, ["images"]), (tmp_path, None), ("images", ["z"])]:
        with pytest.raises(lm.LatentmapError, match="input"):
            outputs.require_folder(folder, force=True, reads=study.reads, writes=writes)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        *((name, "no name") for name in ("", ".", "images/..")),
        ("z.json", "cannot be written as .json"),
        ("images", "is a folder"),
        ("all.csv", "already exists"),
        ("all.csv/z.csv", "cannot be written"),
        ("z" * 300 + ".csv", "cannot be written"),
    ],
)
def test_a_bad_output_is_refused_before_the_work(study, name, cause):
    with pytest.raises(lm.LatentmapError, match=cause):
        outputs.require_file(name, force=False, suffixes=[".csv"])


def test_the_current_folder_is_a_folder_like_any_other(study, monkeypatch):
    with pytest.raises(lm.LatentmapError, match="already exists"):
        outputs.require_folder(".", force=False)
    with pytest.raises(lm.LatentmapError, match="input"):
        outputs.require_folder(".", force=True, reads=study.reads, writes=["study.yaml"])
    with pytest.raises(lm.LatentmapError, match=r"holds all\.csv\n"):
        outputs.require_folder(".", force=False, writes=["all.csv", "new.csv"])
    with pytest.raises(lm.LatentmapError, match="no name"):
        outputs.require_folder("", force=True)
    Path("empty").mkdir()
    monkeypatch.chdir("empty")
    lm.simulate(lm.example("epilepsy"), 10).save(".")
    assert Path("study.yaml").is_file()
    assert outputs.require_folder("..", force=True, reads=study.reads, writes=["map.svg"]) == Path("..")


def test_the_guard_creates_nothing(tmp_path):
    outputs.require_file(tmp_path / "a" / "z.CSV", force=False, suffixes=[".csv"])
    outputs.require_folder(tmp_path / "b", force=False)
    assert not list(tmp_path.iterdir())


def test_a_study_may_be_saved_over_its_own_file_but_not_over_its_inputs(study):
    for name in ("all.csv", "model.dag"):
        with pytest.raises(lm.LatentmapError, match="input"):
            study.save(name, force=True)
    replace(study, drafted=True).save("study.yaml", force=True)
    assert lm.Study.load("study.yaml").drafted


def test_a_file_has_one_writer_at_a_time(tmp_path):
    path = tmp_path / ("z" * 240 + ".csv.gz")
    with files.atomic(path) as first:
        first.write_text("first")
        assert first.name.endswith(".csv.gz")
        outputs.require_file(path, force=True)  # leaves a living writer's scratch file alone
        with pytest.raises(lm.LatentmapError, match="another command"):
            files.write_text(path, "second")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["first"]


@pytest.mark.parametrize("force", [False, True])
def test_of_two_commands_with_one_output_the_second_is_refused(tmp_path, force):
    in_folder = [outputs.require_folder(tmp_path, force=force) / "a.csv" for _ in range(2)]
    if force:
        (tmp_path / "z.csv").write_text("earlier")
    for first, second in ([outputs.require_file(tmp_path / "z.csv", force=force) for _ in range(2)], in_folder):
        files.write_text(first, "begun")
        files.write_text(first, "first")
        with pytest.raises(lm.LatentmapError, match="another command"):
            files.write_text(second, "second")
        assert second.read_text() == "first"


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_permissions(tmp_path, mode):
    (path := tmp_path / "z.csv").touch()
    path.chmod(mode)
    with files.atomic(path) as scratch:
        assert not scratch.stat().st_mode & 0o077
    assert path.stat().st_mode & 0o777 == mode


def test_the_next_run_clears_what_a_killed_one_left(tmp_path):
    dying = "import os, pathlib, latentmap.files as files\nwith files.atomic(pathlib.Path('a.csv')): os._exit(1)"
    subprocess.run([sys.executable, "-c", dying], cwd=tmp_path, check=False)
    assert list(tmp_path.iterdir())
    outputs.require_file(tmp_path / "b.csv", force=False)
    assert not list(tmp_path.iterdir())


FULL_DISK = """
import resource, signal, sys
from pathlib import Path
import anndata, numpy as np
from latentmap import LatentmapError
from latentmap.data.formats import saving_annotated as saving
from latentmap.data.table import Table

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
values = np.random.default_rng(0).normal(size=(2000, 20))
anndata.AnnData(values.round()).write_h5ad("old.h5ad", compression="gzip")
for room in np.linspace(0, 300_000, 11):
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(room), -1))
    for write in (
        lambda: saving.write_new(Path("new.h5ad"), Table.of_array(values, ""), range(20), {}),
        lambda: saving.write_amended(Path("new.h5ad"), Path("old.h5ad"), {"X": values}),
    ):
        try:
            write()
        except LatentmapError as error:
            print(error.cause)
"""


def test_a_full_disk_is_an_error_for_anndata_too(tmp_path):
    pytest.importorskip("resource")
    done = subprocess.run([sys.executable, "-c", FULL_DISK], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "error" not in done.stderr.casefold()  # libraries may warn of their own age
    assert done.stdout.splitlines() == ["cannot be written: File too large"] * 22
    assert [file.name for file in tmp_path.iterdir()] == ["old.h5ad"]


def test_a_folder_has_one_holder_and_a_killed_one_leaves_nothing_in_the_way(tmp_path):
    folder = tmp_path / "model"
    holding = (
        "import pathlib, sys; from latentmap import files, outputs; folder = pathlib.Path(sys.argv[1])\n"
        "with outputs.locked(folder), files.atomic(folder / 'w') as w: w.touch(); print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", holding, folder], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        with pytest.raises(lm.LatentmapError, match="another fit"), outputs.locked(folder):
            pass
        holder.kill()
    outputs.require_folder(folder, force=False)
    with outputs.locked(folder), outputs.locked(tmp_path / "unused"):
        pass
    assert list(tmp_path.rglob("*")) == [folder]
