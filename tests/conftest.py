import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

import latentmap as lm
from latentmap.cli import app

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run side by side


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
