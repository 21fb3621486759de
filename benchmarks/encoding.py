"""Whole commands, start-up included, on a long file and on a wide one: python -m benchmarks.encoding"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import print_table

STUDY = """graph: A -> B -> C
datasets: {plain: {}, a: {hard: [A]}, b: {hard: [B]}, c: {hard: [C]}}
"""
SIMULATE = "simulate study.yaml --mixing sensors --sensor-noise 0.5"
MILLION = 1_000_000


def timed(command, folder):
    """The seconds by the clock, the seconds of CPU, and the peak memory in GB."""
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "latentmap", *command.split()], cwd=folder, stdout=2) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"latentmap {command} failed")
    gb = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return [f"{time.perf_counter() - started:.1f}", f"{usage.ru_utime + usage.ru_stime:.1f}", f"{gb:.2f}"]


def long(folder):
    """The files repeat one dataset's rows. Memory that does not grow with them shows that `encode` streams."""
    timed(f"{SIMULATE} --features 10 --rows 2000 --out long", folder)
    timed("fit long/study.yaml --learner linear --out model", folder)
    header, *rows = (folder / "long" / "plain.csv").read_text().splitlines(keepends=True)
    for count in (len(rows), MILLION, 3 * MILLION):
        with (folder / "rows.csv").open("w") as file:
            file.write(header)
            for _ in range(count // len(rows)):
                file.writelines(rows)
        yield [
            f"`encode`, {count:,} CSV rows of 10 features",
            *timed("encode model rows.csv --out z.csv --force", folder),
        ]


def wide(folder):
    timed(f"{SIMULATE} --features 2000 --rows 1000 --out wide", folder)
    yield ["`check`, 4,000 CSV rows of 2,000 features", *timed("check wide/study.yaml", folder)]
    for learner in ("auto", "neural", "flow"):
        options = f"--time-limit 3 --learner {learner}"
        yield [f"`fit {options}` on these", *timed(f"fit wide/study.yaml {options} --out {learner}", folder)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "study.yaml").write_text(STUDY)
        print_table(["Command", "Seconds", "Seconds of CPU", "GB"], [*long(Path(scratch)), *wide(Path(scratch))])
