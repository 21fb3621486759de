"""Installs the oldest version that pyproject.toml allows of each dependency, and uses latentmap with those.

python scripts/check_floors.py

torch stays as in requirements.txt, since its older releases come with gigabytes of CUDA libraries.
"""

import re
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
AS_LOCKED = ("torch", "pytest")
COMMANDS = (
    "--help",
    "example epilepsy --out e",
    "identify e/study.yaml --sensitivity",
    "plan e/study.yaml --goal all",
    "simulate e/study.yaml --out d --rows 400",
    "check d/study.yaml",
    "fit d/study.yaml --out m --time-limit 10",
    "evaluate m",
    "sample m --dataset boston --rows 20 --out rows.parquet",
    "encode m rows.parquet --out z.xlsx",
    "report d/study.yaml --model m --out report.html",
)
# The quick tests of the code that leans most on libraries: reading and writing files.
TESTS = ("tests/test_text.py", "tests/test_outputs.py", "tests/graph/test_marks.py", "tests/study", "tests/data")


def pins():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = [needs for name, needs in project["optional-dependencies"].items() if name != "dev"]
    floors = {}
    for need in (need for needs in (project["dependencies"], *extras) for need in needs):
        if not (found := re.match(r"([\w.-]+)>=([\w.]+)", need)):
            sys.exit(f"{need} declares no floor.")
        floors[found[1]] = found[2]
    locked = dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", (CHECKOUT / "requirements.txt").read_text()))
    return [f"{name}=={version}" for name, version in (floors | {name: locked[name] for name in AS_LOCKED}).items()]


def succeeds(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        print(f"{' '.join(map(str, command))} ended with {done.returncode}:\n{done.stdout}{done.stderr}", flush=True)
    return not done.returncode


def check(folder):
    venv.create(folder / "env", with_pip=True)
    tools = folder / "env" / "bin"
    if not succeeds(folder, tools / "pip", "install", "--quiet", "--no-compile", *pins(), CHECKOUT):
        sys.exit("The floors cannot be installed together.")
    results = [succeeds(folder, tools / "latentmap", *command.split()) for command in COMMANDS]
    results.append(succeeds(CHECKOUT, tools / "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *TESTS))
    if not all(results):
        sys.exit("Mend the code, or raise the floor of the library at fault.")
    print("latentmap works with the oldest dependencies that it allows.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(scratch))
