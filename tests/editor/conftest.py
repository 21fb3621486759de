import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """The address of a running `latentmap design`, and its study file, which tests write and delete."""
    path = tmp_path_factory.mktemp("design") / "study.yaml"
    command = [sys.executable, "-m", "latentmap", "design", path, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip(), path
        finally:
            process.terminate()
