"""The engine's speed, its soundness, and how many pairs it leaves open.

python -m benchmarks.identification [--data FOLDER]
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import latentmap as lm
from benchmarks.algorithm1 import crid
from benchmarks.harness import measured, middle, print_table
from benchmarks.random_studies import small_study, sparse_graph, with_interventions
from latentmap.identification.linear_gaussian import entangled_pairs
from latentmap.identification.proof import Proof
from latentmap.identification.result import swirled_pairs


def whole_process(seed):
    with tempfile.TemporaryDirectory() as folder:
        lm.example("epilepsy").save(path := Path(folder) / "study.yaml")
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "latentmap", "identify", path], check=True, capture_output=True)
        return {"seconds": time.perf_counter() - started}


def timed(engine, graph, seed):
    rng = random.Random(seed)
    graph = (
        lm.read_graph(graph, keep_unobserved=True) if isinstance(graph, str) else sparse_graph(rng, graph, graph // 10)
    )
    study, run = with_interventions(graph, rng), lm.identify if engine == "latentmap" else crid
    started = time.perf_counter()
    run(study)
    return {"seconds": time.perf_counter() - started}


def shares(confounding, first, last):
    counts = Counter()
    for seed in range(first, last):
        study = small_study(seed, sizes=(2, 6), confounding=confounding, vectors=seed % 10 == 0)
        proof, linear = Proof(study), entangled_pairs(study)
        pairs = set(study.goal_pairs("all"))
        proved, shown = set(proof.proved(pairs)), linear | set(swirled_pairs(proof))
        counts.update(pairs=len(pairs), proved=len(proved), linear=len(linear - proved), shown=len(shown - proved))
        counts.update(studies=1, both=bool(proved & shown))
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="../shared/data", help="the folder that holds graphs/")
    graphs = Path(parser.parse_args().data) / "graphs"
    lines = [
        [
            "epilepsy, as a whole process",
            "latentmap",
            middle(measured("process", whole_process, [[n] for n in range(5)]), "seconds"),
            "",
        ]
    ]
    work = [("latentmap", size) for size in (12, 100, 400)] + [("Algorithm 1", size) for size in (12, 16, 20)]
    largest = max(graphs.glob("*"), key=_size, default=None)
    if largest:
        work.insert(3, ("latentmap", str(largest)))
    else:
        print(f"Skipped the real graph: there is no folder {graphs}.")
    for engine, graph in work:
        rows = measured("identify", timed, [[engine, graph, seed] for seed in range(3)])
        name = f"{graph} latents" if isinstance(graph, int) else f"{Path(graph).name}, {_size(Path(graph))} nodes"
        lines.append([name, engine, middle(rows, "seconds"), f"{max(row['gb'] for row in rows):.2f}"])
    print_table(["Study", "Engine", "Seconds", "GB"], lines)

    lines = []
    for confounding in (False, True):
        [c] = measured("shares", shares, [[confounding, 10_000, 13_000]])
        parts = (c["proved"], c["linear"], c["shown"] - c["linear"], c["pairs"] - c["proved"] - c["shown"])
        lines.append(
            [
                "with" if confounding else "without",
                c["studies"],
                *(f"{part / c['pairs']:.1%}" for part in parts),
                c["both"],
            ]
        )
    header = [
        "Confounding",
        "Studies",
        "Disentangled",
        "Entangled, linear",
        "Entangled, only nonlinear",
        "Open",
        "Studies with both",
    ]
    print_table(header, lines)


def _size(path):
    try:
        return len(lm.read_graph(path, keep_unobserved=True).nodes)
    except lm.LatentmapError:
        return 0


if __name__ == "__main__":
    main()
