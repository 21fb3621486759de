"""A model folder holds the fit that was asked for, or the command says why not."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch

import latentmap as lm
from latentmap.learning import fitting
from latentmap.learning.training.journal import Journal

pytestmark = pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")
FIT = ["fit", "w/study.yaml", "--learner", "linear", "--effort", 0.05, "--out", "w/model"]
LEARNERS = ["linear", "neural", "flow"]
LINEAR = {"learner": "linear", "effort": 0.05, "progress": False}


@pytest.fixture(autouse=True)
def _copy_of_a_fit(run, world):
    shutil.copytree(world().folder, "w")


def files_of(folder="w/model"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def seed_of(folder="w/model"):
    return lm.Model.load(folder).training["seed"]


def assert_alike(one, other):
    assert np.allclose(one.encode("w/a.csv", dataset="b"), other.encode("w/a.csv", dataset="b"))
    assert np.allclose(one.sample("b", 3), other.sample("b", 3))


def interrupt(*_, **__):
    raise KeyboardInterrupt


@pytest.mark.parametrize("change", ["study", "data", "seed"])
def test_resuming_another_fit_is_refused_or_really_fits(run, change):
    run(*FIT, "--force")
    before, study, rows = files_of(), Path("w/study.yaml"), Path("w/a.csv")
    run(*FIT, "--resume")
    if change == "study":
        study.write_text(study.read_text().replace("A -> B", "B -> A"))
    elif change == "data":
        rows.write_text("".join(rows.read_text().splitlines(keepends=True)[:-1]))
    arguments = [*FIT, "--resume", "--seed", int(change == "seed")]
    assert "another study, other data, other settings" in run(*arguments, status=2).stderr
    assert files_of() == before
    run(*arguments, "--force")
    assert files_of()["model.json"] != before["model.json"]


@pytest.mark.parametrize("step", ["prepare", "learn"])
def test_force_then_an_interruption_then_resume(run, monkeypatch, step):
    arguments = [*FIT, "--seed", 1, "--force"]
    with monkeypatch.context() as patch:
        patch.setattr(fitting, step, interrupt)
        assert "--resume" in run(*arguments, status=130).stderr
    assert seed_of() == 0
    if step == "prepare":  # nothing of the new fit is there yet
        run(*FIT, "--seed", 1, "--resume", status=2)
    run(*arguments, "--resume")
    assert (seed_of(), sorted(files_of())) == (1, ["model.json", "weights.safetensors"])


@pytest.mark.parametrize("lost", ["model.json", "weights.safetensors"])
def test_a_damaged_model_is_replaced_only_with_force(run, lost):
    Path("w/model", lost).unlink()
    run(*FIT, "--resume", status=2)
    run(*FIT, "--resume", "--force")
    assert seed_of() == 0


def test_what_a_killed_fit_prepared_is_not_in_the_way(run):
    Path("new/.prepared").mkdir(parents=True)
    run(*FIT[:-1], "new")
    assert sorted(files_of("new")) == ["model.json", "weights.safetensors"]


def test_a_model_never_replaces_what_its_study_reads(world):
    shutil.copy("w/a.csv", "w/model.json")
    study = lm.Study.from_dict({"graph": "A", "datasets": {"d": {"data": "w/model.json"}}, "features": ["x1", "x2"]})
    for write in (lambda: lm.fit(study, out="w", force=True), lambda: lm.fit(study, **LINEAR).save("w", force=True)):
        with pytest.raises(lm.LatentmapError, match="read as an input"):
            write()
    with pytest.raises(lm.LatentmapError, match="already exists"):
        world().model.save("w/model")
    lm.Model.load("w/model").save("w/model", force=True)


def test_a_second_writer_is_refused_while_a_fit_runs(run, world, monkeypatch):
    learn, started, may_end = fitting.learn, threading.Event(), threading.Event()
    monkeypatch.setattr(fitting, "learn", lambda *given: started.set() or (may_end.wait(60) and learn(*given)))
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(lm.fit, "w/study.yaml", out="new", seed=1, **LINEAR)
        started.wait(60)
        try:
            for write in (
                lambda: lm.fit("w/study.yaml", out="new", force=True),
                lambda: world().model.save("new", force=True),
            ):
                with pytest.raises(lm.LatentmapError, match="another fit is writing"):
                    write()
        finally:
            may_end.set()
        first.result()
    assert seed_of("new") == 1


@contextmanager
def crash_at_rename(number, monkeypatch):
    replace, calls = Path.replace, iter(range(100))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", lambda *given: interrupt() if next(calls) == number else replace(*given))
        yield


@pytest.mark.parametrize("first", range(3))
@pytest.mark.parametrize("second", range(3))
def test_crashes_between_renames_leave_a_whole_model(world, monkeypatch, first, second):
    models = [world().model, world(counts=True).model, world("neural").model]
    for number, model in zip((first, second), models[1:], strict=True):
        with crash_at_rename(number, monkeypatch):
            model.save("w/model", force=True)
        found = lm.Model.load("w/model").sample("a", 2)
        assert any(np.array_equal(found, model.sample("a", 2)) for model in models)


def test_an_unfinished_model_warns_when_it_is_used(run, world, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "is_late", lambda self: True)
        model = lm.fit("w/study.yaml", out="early", time_limit=100, learner="flow", progress=False)
    uses = [
        lambda: model.encode("w/a.csv"),
        lambda: model.decode(np.zeros(len(model.columns))),
        lambda: model.edit("w/a.csv", dataset="a"),
        lambda: model.sample("a", 1),
        lambda: model.predict("a"),
        model.loadings,
        lambda: lm.encode_file(model, "w/a.csv", "z.csv"),
    ]
    for use in uses:
        with pytest.warns(lm.LatentmapWarning, match="unfinished"):
            use()
    model.save("early", force=True)
    assert "checkpoint.safetensors" in files_of("early")
    world().model.save("early", force=True)
    assert "checkpoint.safetensors" not in files_of("early")


@pytest.mark.parametrize("learner", LEARNERS)
def test_sorted_keys_change_nothing(world, learner):
    _, model, folder = world(learner)
    shutil.copytree(folder / "model", "sorted")
    description = Path("sorted/model.json")
    description.write_text(json.dumps(json.loads(description.read_text()), sort_keys=True, indent=1))
    assert_alike(lm.Model.load("sorted"), model)


def test_other_threads_and_torchs_settings_change_nothing(world):
    models = [world(learner).model for learner in LEARNERS]

    @torch.no_grad()
    def fit_again(model):
        return lm.fit("w/study.yaml", progress=False, **{key: model.training[key] for key in ("learner", "effort")})

    torch.set_default_dtype(torch.float64)
    try:
        with ThreadPoolExecutor(len(models)) as pool:
            for again, model in zip(pool.map(fit_again, models), models, strict=True):
                assert_alike(again, model)
    finally:
        torch.set_default_dtype(torch.float32)


def test_what_is_no_model_is_named():
    with pytest.raises(lm.LatentmapError, match="of the type Study"):
        lm.sample_file(lm.example("epilepsy"), "x.csv", dataset="trial", rows=1)
