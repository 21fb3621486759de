"""Whatever stops a fit, nothing wrong is saved and little is lost."""

import errno
import os
import signal
import socket
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import anndata
import numpy as np
import pytest
import shortcuts
from safetensors import safe_open

import latentmap as lm
from latentmap.learning.training.journal import Journal
from latentmap.learning.training.optimisers import NaturalGradient
from latentmap.simulation.screens import simulate_screen

pytestmark = pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")
OPTIONS = {"effort": 0.2, "progress": False}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    study = lm.simulate(lm.example("lemma-7"), 600).save(folder)
    return study, folder, lm.fit(study, **OPTIONS)


@pytest.fixture(scope="module")
def _briefly_fitted(unbroken):
    with pytest.MonkeyPatch.context() as patch:
        shortcuts.start_once(patch)
        shortcuts.shorten_flows(patch)
        return *unbroken[:2], lm.fit(unbroken[0], **OPTIONS)


@pytest.fixture
def brief(_briefly_fitted, one_start, short_flows):
    """As `unbroken`, for a test whose fits all run in this process, and can be short."""
    return _briefly_fitted


def assert_resumes(unbroken, out):
    study, folder, model = unbroken
    resumed = lm.fit(study, out=out, resume=True, **OPTIONS)
    assert np.array_equal(resumed.encode(folder / "d1.csv"), model.encode(folder / "d1.csv"))
    assert sorted(path.name for path in out.iterdir()) == ["model.json", "weights.safetensors"]


def command(folder, out):
    return ["-m", "latentmap", "fit", folder / "study.yaml", "--out", out, "--effort", str(OPTIONS["effort"])]


@pytest.mark.parametrize("activity", ["trying many starts", "trying a neural prior", "polishing", "fitting without"])
def test_a_crash_in_any_phase_loses_under_a_tenth(brief, tmp_path, monkeypatch, activity):
    advance, calls, reached = Journal.advance, count(), []

    def crashing(self, doing, work):
        if doing.startswith(activity) and next(calls):
            reached.append(self.share_done)
            raise SystemExit
        advance(self, doing, work)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Journal, "advance", crashing)
        lm.fit(brief[0], out=tmp_path, **OPTIONS)
    with safe_open(tmp_path / "checkpoint.safetensors", "pt") as file:
        assert reached[0] - float(file.metadata()["progress"]) < 0.05
    assert_resumes(brief, tmp_path)


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_signals(unbroken, tmp_path, sent, status):
    def heed_interrupts():  # a shell makes its background jobs ignore them
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    process = subprocess.Popen(
        [sys.executable, *command(unbroken[1], tmp_path)], stderr=subprocess.PIPE, preexec_fn=heed_interrupts
    )
    while not (tmp_path / "checkpoint.safetensors").exists() and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(sent)
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == status
    with pytest.raises(lm.LatentmapError, match="interrupted"):
        lm.Model.load(tmp_path)
    with pytest.raises(lm.LatentmapError, match="--resume"):
        lm.fit(unbroken[0], out=tmp_path, **OPTIONS)
    assert_resumes(unbroken, tmp_path)


def test_a_full_disk(brief, tmp_path, monkeypatch):
    write, calls = Path.write_bytes, count()

    def filling(path, content):
        if next(calls) > 6:
            write(path, content[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch, pytest.raises(lm.LatentmapError, match="No space left"):
        patch.setattr(Path, "write_bytes", filling)
        lm.fit(brief[0], out=tmp_path, **OPTIONS)
    assert (tmp_path / "checkpoint.safetensors").exists()
    assert_resumes(brief, tmp_path)


@pytest.mark.parametrize("checks", [0, 150])
def test_a_time_limit_gives_the_best_so_far_and_can_be_resumed(brief, tmp_path, monkeypatch, checks):
    calls = count()
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "is_late", lambda self: next(calls) >= checks)
        early = lm.fit(brief[0], out=tmp_path, time_limit=1000, **OPTIONS)
    assert np.isfinite(lm.Model.load(tmp_path).encode(brief[1] / "d1.csv")).all()
    assert not early.training["finished"]
    assert not lm.evaluate(early).passed
    with pytest.raises(lm.LatentmapError, match="other settings"):
        lm.fit(brief[0], out=tmp_path, resume=True, seed=5, **OPTIONS)
    assert_resumes(brief, tmp_path)


@pytest.mark.parametrize("factor", [float("nan"), 1e4])
def test_a_divergence_is_rolled_back(unbroken, monkeypatch, factor):
    step, calls = NaturalGradient.step, count()
    monkeypatch.setattr(NaturalGradient, "step", lambda *given: step(*given) * (1 if next(calls) % 70 else factor))
    assert lm.evaluate(lm.fit(unbroken[0], **OPTIONS)).loss < lm.evaluate(unbroken[2]).loss + 0.1


FIT_EACH = """
import sys
from torch import distributed
from latentmap.cli import app

distributed.init_process_group("gloo")
for folder in sys.argv[1:]:
    app(["fit", f"{folder}/study.yaml", "--out", f"{folder}/model", "--effort", "0.2"], standalone_mode=False)
distributed.destroy_process_group()
"""


def write_sparse_counts(folder):
    study = lm.Study.from_dict(lm.example("lemma-7").to_dict() | {"measurement": "counts", "covariates": ["batch"]})
    data = lm.simulate(study, 300, mixing="sensors", effects="mild", features=120)
    entries = study.to_dict()
    for name, rows in data.rows.items():
        anndata.AnnData(rows.features, obs=dict(rows.covariates)).write_h5ad(folder / f"{name}.h5ad")
        entries["datasets"][name]["data"] = f"{name}.h5ad"
    lm.Study.from_dict(entries, folder=folder).save(folder / "study.yaml")


@pytest.fixture(scope="module")
def by_two_processes(unbroken, tmp_path_factory):
    """Folders with a study and its `model`. One launch fits them all, since starting it costs more than a fit."""
    flow, counts, screen = unbroken[1], tmp_path_factory.mktemp("counts"), tmp_path_factory.mktemp("screen")
    write_sparse_counts(counts)
    simulate_screen(plates=2, domains=2).save(screen)
    (script := counts / "fit_each.py").write_text(FIT_EACH)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}".split()
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    arguments = [sys.executable, *launcher, script, flow, counts, screen]
    done = subprocess.run(arguments, env=loopback, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Fitted") == 3
    return {"flow": flow, "counts": counts, "screen": screen}


def test_two_processes_train_the_flow_that_one_does(unbroken, by_two_processes):
    _, folder, alone = unbroken
    together = lm.Model.load(by_two_processes["flow"] / "model")
    assert together.training["processes"] == 2
    assert lm.evaluate(together).loss == pytest.approx(lm.evaluate(alone).loss, abs=0.02)
    one, two = (model.encode(folder / "d1.csv") for model in (alone, together))
    assert np.abs(np.diag(np.corrcoef(one.T, two.T), 2)).min() > 0.99


@pytest.mark.parametrize(("kind", "file"), [("counts", "d1.h5ad"), ("screen", "screen.parquet")])
def test_two_processes_share_the_rows_of_a_linear_fit(by_two_processes, kind, file):
    folder = by_two_processes[kind]
    together, alone = lm.Model.load(folder / "model"), lm.fit(folder / "study.yaml", **OPTIONS)
    assert (together.training["learner"], together.training["processes"]) == ("linear", 2)
    assert together.encode(folder / file)[:, :2] == pytest.approx(alone.encode(folder / file)[:, :2], abs=0.05)


@pytest.mark.parametrize(("learner", "checks"), [("linear", 0), ("linear", 6), ("neural", 30)])
def test_the_noisy_learners_stop_on_time_and_resume_to_the_unbroken_model(tmp_path, monkeypatch, learner, checks):
    monkeypatch.setattr("latentmap.learning.learners.neural._SEGMENT_STEPS", 10)
    study, calls = lm.example("lemma-7"), count()
    data = lm.simulate(study, 300, mixing="saturating", effects="mild", sensor_noise=0.4)
    options = {"learner": learner, "effort": 0.02, "progress": False}
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "is_late", lambda self: next(calls) >= checks)
        early = lm.fit(study, data, out=tmp_path, time_limit=1000, **options)
    assert not early.training["finished"]
    assert np.isfinite(early.encode(data["d1"])).all()
    resumed = lm.fit(study, data, out=tmp_path, resume=True, **options)
    assert np.array_equal(resumed.encode(data["d1"]), lm.fit(study, data, **options).encode(data["d1"]))
