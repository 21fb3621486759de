"""Runs each case in a process of its own, and keeps its result as soon as it is there."""

import json
import multiprocessing
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from hashlib import blake2b
from pathlib import Path
from statistics import median

RESULTS = Path(__file__).parent / "results"


def measured(name, function, cases):
    """`function(*case)` for each case, with its peak memory in `gb`. A case is run once for each state of the code."""
    path = RESULTS / _state_of_the_code() / f"{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    kept = (
        {json.dumps(row["case"]): row for row in map(json.loads, path.read_text().splitlines())}
        if path.exists()
        else {}
    )
    for case in cases:
        if json.dumps(case) not in kept:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                kept[json.dumps(case)] = row = {"case": case} | pool.submit(_with_memory, function, case).result()
            with path.open("a") as file:
                print(json.dumps(row), file=file)
            print(name, case, "done", file=sys.stderr)
    return [kept[json.dumps(case)] for case in cases]


def middle(rows, *keys):
    """The median of row[key][key]..."""
    for key in keys:
        rows = [row[key] for row in rows if key in row]
    return median(rows) if rows else float("nan")


def print_table(header, rows):
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in row)} |")
    print()


class Stopwatch:
    """Times a block, in `seconds` by the clock and in `cpu` seconds of all threads."""

    def __enter__(self):
        self._started = time.perf_counter(), time.process_time()
        return self

    def __exit__(self, *_):
        self.seconds, self.cpu = time.perf_counter() - self._started[0], time.process_time() - self._started[1]


def peak_gb():
    """Of this process, so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def _with_memory(function, case):
    return function(*case) | {"gb": peak_gb()}


def _state_of_the_code():
    """The last commit that changed the code, and a digest of any changes since."""

    def git(*arguments):
        command = ["git", *arguments, "--", "src", "benchmarks"]
        return subprocess.run(command, cwd=RESULTS.parents[1], capture_output=True, check=True).stdout

    commit, changes = git("log", "-1", "--format=%h").decode().strip(), git("diff", "HEAD")
    return f"{commit}-{blake2b(changes, digest_size=4).hexdigest()}" if changes else commit
