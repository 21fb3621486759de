"""Runs each case in a process of its own, and keeps its result as soon as it is there."""

import json
import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

RESULTS = Path(__file__).parent / "results"


def measured(name, function, cases):
    """`function(*case)` for each case, with its peak memory in `gb`. Cases that are kept already are not rerun."""
    path = RESULTS / f"{name}.jsonl"
    RESULTS.mkdir(exist_ok=True)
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


def _with_memory(function, case):
    result = function(*case)
    return result | {
        "gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    }
