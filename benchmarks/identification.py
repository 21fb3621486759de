"""The engine's speed, and how many pairs it decides.

python -m benchmarks.identification [commands | engines | pairs] [--data FOLDER]
"""

import argparse
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path

import latentmap as lm
from benchmarks.algorithm1 import crid
from benchmarks.harness import measured, middle, print_table
from benchmarks.random_studies import small_study, sparse_graph, with_interventions
from latentmap.study.parts import Assumptions

LINEAR = Assumptions(mixing="linear", changes="general")
STATED = {
    "nothing": Assumptions(),
    "`changes: general`": Assumptions(changes="general"),
    "and `mixing: linear`": LINEAR,
    "and `mechanisms: nonlinear`": replace(LINEAR, mechanisms="nonlinear"),
}


def sparse(rng, size, confounded=None):
    return with_interventions(sparse_graph(rng, size, size // 10 if confounded is None else confounded), rng)


def without_plain(study):
    return study.with_datasets(name for name in study.datasets if name != "plain")


def many_datasets(rng):
    graph = sparse_graph(rng, 8, 1)
    datasets = {f"d{n}": {rng.choice(["soft", "hard"]): rng.sample(graph.nodes, rng.randint(1, 3))} for n in range(500)}
    return lm.Study.from_dict({"graph": graph, "datasets": datasets})


# name: (the study, the command and what follows the study file)
COMMANDS = {
    "epilepsy": (lambda rng: lm.example("epilepsy"), ["identify"]),
    "1,000 latents": (lambda rng: sparse(rng, 1000), ["identify"]),
    "400 latents, no observational dataset": (lambda rng: without_plain(sparse(rng, 400)), ["identify"]),
    "100 latents with 200 confounded pairs": (lambda rng: sparse(rng, 100, 200), ["identify"]),
    "8 latents, 500 datasets": (many_datasets, ["identify", "--counterexamples"]),
    "100 latents with `mixing: linear`": (lambda rng: replace(sparse(rng, 100), assume=LINEAR), ["identify"]),
    "`explain`, the last of 400 latents from the second": (
        lambda rng: sparse(rng, 400),
        ["explain", "V400", "--from", "V2"],
    ),
}


def whole_process(name, seed):
    make, (command, *options) = COMMANDS[name]
    with tempfile.TemporaryDirectory() as folder:
        make(random.Random(seed)).save(path := Path(folder) / "study.yaml")
        started = time.perf_counter()
        call = [sys.executable, "-m", "latentmap", command, path, *options, "--json"]
        subprocess.run(call, check=True, capture_output=True)
        seconds = time.perf_counter() - started
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return {"seconds": seconds, "cpu": used.ru_utime + used.ru_stime, "mb": megabytes}


def whole_map(study):
    return lm.identify(study).to_json()


def timed(engine, graph, seed):
    rng = random.Random(seed)
    graph = (
        lm.read_graph(graph, keep_unobserved=True) if isinstance(graph, str) else sparse_graph(rng, graph, graph // 10)
    )
    study, run = with_interventions(graph, rng), whole_map if engine == "latentmap" else crid
    started = time.perf_counter()
    run(study)
    return {"seconds": time.perf_counter() - started}


def shares(confounding, stated, count):
    counts = Counter()
    for seed in range(count):
        study = small_study(seed, sizes=(2, 6), confounding=confounding, vectors=seed % 10 == 0)
        result = lm.identify(replace(study, assume=STATED[stated]))
        kinds = result.to_json()["counterexamples"]
        counts.update(kinds[q].get(z) or result.cell(q, z) for q, z in study.goal_pairs("all"))
    return {kind: counts[kind] / counts.total() for kind in ("disentangled", "fragile", "linear", "nonlinear", "open")}


def commands():
    lines = []
    for name in COMMANDS:
        rows = measured("commands", whole_process, [[name, seed] for seed in range(3)])
        times = (f"{middle(rows, key):.1f} ({max(row[key] for row in rows):.1f})" for key in ("seconds", "cpu"))
        lines.append([name, *times, f"{max(row['mb'] for row in rows):.0f}"])
    print_table(["Whole command, with `--json`", "Seconds (most)", "CPU seconds (most)", "MB"], lines)


def engines(graphs):
    lines = []
    work = [("latentmap", size) for size in (12, 100, 400)] + [("Algorithm 1", size) for size in (12, 16, 20)]
    largest = max(graphs.glob("*"), key=_size, default=None)
    if largest:
        work.insert(3, ("latentmap", str(largest)))
    else:
        print(f"Skipped the real graph: there is no folder {graphs}.")
    for engine, graph in work:
        rows = measured("engines", timed, [[engine, graph, seed] for seed in range(3)])
        name = f"{graph} latents" if isinstance(graph, int) else f"{Path(graph).name}, {_size(Path(graph))} nodes"
        lines.append([name, engine, middle(rows, "seconds"), f"{max(row['gb'] for row in rows):.2f}"])
    print_table(["Study", "Engine", "Seconds", "GB"], lines)


def decided_pairs():
    lines = []
    for confounding, stated in product((False, True), STATED):
        [row] = measured("decided", shares, [[confounding, stated, 1000]])
        parts = (f"{row[kind]:.1%}" for kind in ("disentangled", "fragile", "linear", "nonlinear", "open"))
        lines.append(["allowed in half of the studies" if confounding else "none", stated, *parts])
    answers = ["Proved", "Proved, but fragile", "Entangled, linear", "Entangled, only nonlinear", "Open"]
    print_table(["Confounding", "Assumed", *answers], lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["commands", "engines", "pairs"], help="by default, all")
    parser.add_argument("--data", default="../shared/data", help="the folder that holds graphs/")
    options = parser.parse_args()
    parts = {"commands": commands, "engines": lambda: engines(Path(options.data) / "graphs"), "pairs": decided_pairs}
    for part in [options.part] if options.part else parts:
        parts[part]()


def _size(path):
    try:
        return len(lm.read_graph(path, keep_unobserved=True).nodes)
    except lm.LatentmapError:
        return 0


if __name__ == "__main__":
    main()
