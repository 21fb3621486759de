import gc
import os
from pathlib import Path

import pytest
import shortcuts
from threadpoolctl import threadpool_limits
from typer.testing import CliRunner

import latentmap as lm
from latentmap.cli import app

# The tests run side by side. The variables reach what is loaded from now on, and the limit what has been loaded.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
threadpool_limits(1)

SLOWEST_FIRST = ("learning", "evaluation", "test_docs.py", "editor", "using", "effects", "reporting", "discovery")


def pytest_collection_modifyitems(items):
    """Quick files come last, so that both workers end together."""
    ranks = {f"tests/{name}": rank for rank, name in enumerate(SLOWEST_FIRST)}
    items.sort(key=lambda item: ranks.get("/".join(item.nodeid.split("::")[0].split("/")[:2]), len(ranks)))
    gc.freeze()  # the collector would go through all imported modules again and again


@pytest.fixture
def one_start(monkeypatch):
    shortcuts.start_once(monkeypatch)


@pytest.fixture
def short_flows(monkeypatch):
    shortcuts.shorten_flows(monkeypatch)


@pytest.fixture(scope="session")
def outside_data():
    """Files of other people's, which the project does not carry."""
    folder = Path(os.environ.get("LATENTMAP_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set LATENTMAP_DATA to the folder with graphs/ and light_tunnel/")
    return folder


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments, status=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return command


@pytest.fixture(scope="session")
def epilepsy():
    """The study, simulated data and a model of them."""
    study = lm.example("epilepsy")
    data = lm.simulate(study, 3000, seed=1)
    return study, data, lm.fit(study, data, effort=0.5, progress=False)
