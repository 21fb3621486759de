"""Drafting a study from a screen: python -m benchmarks.screens [real | shuffled | simulated | fitted | large]

`real` and `shuffled` read crispr_screen/screen.h5ad in the folder LATENTMAP_DATA. `large` reads the file
LATENTMAP_LARGE_SCREEN, by default in results/, and first simulates it if it is not there. `picture` draws the real
screen's draft for the manual.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage

import latentmap as lm
from benchmarks.harness import RESULTS, Stopwatch, measured, print_table
from benchmarks.random_studies import sparse_graph
from benchmarks.worlds import simulated
from latentmap.stats.counts import log_scaled

REAL = Path(os.environ.get("LATENTMAP_DATA", "../shared/data")) / "crispr_screen" / "screen.h5ad"
LARGE = Path(os.environ.get("LATENTMAP_LARGE_SCREEN", RESULTS / "large_screen.h5ad"))
SEEDS = range(5)


def true_study(latents, conditions, nulls, seed, kind="hard", edges=True, **keys):
    """Conditions c1, c2, ... in random order. All but `nulls` of them take the latents in turn as their target."""
    rng = random.Random(seed)
    graph = sparse_graph(rng, latents, confounded=latents // 10)
    entries = [{kind: [graph.nodes[number % latents]]} for number in range(conditions - nulls)] + [{}] * nulls
    rng.shuffle(entries)
    datasets = {"plain": {}} | {f"c{number}": entry for number, entry in enumerate(entries, 1)}
    return lm.Study.from_dict({"graph": graph if edges else "; ".join(graph.nodes), "datasets": datasets} | keys)


def stacked(data):
    """All datasets as one AnnData. Its obs holds the `condition`, the covariates and the true latents."""
    notes = [
        pd.DataFrame({"condition": name} | {f"true_{q}": z[:, 0] for q, z in rows.truth.items()} | rows.covariates)
        for name, rows in data.rows.items()
    ]
    obs = pd.concat(notes, ignore_index=True).rename(index="cell{}".format)
    parts = list(data.values())
    matrix = sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.vstack(parts)
    return anndata.AnnData(matrix, obs=obs, var=pd.DataFrame(index=data.columns))


def write_screen(study, data, path):
    """The cells as `path`, and the true study beside them."""
    stacked(data).write_h5ad(path)
    keys = {"data": {"file": path.name, "by": "condition"}, "truth": {q: f"true_{q}" for q in study.latents}}
    lm.Study.from_dict(study.to_dict() | keys, folder=path.parent).save(path.with_suffix(".yaml"), force=True)


def write_large_screen(path):
    study = true_study(30, 1000, 100, seed=0, measurement="counts", assume={"mixing": "linear"})
    write_screen(study, simulated(study, 0, 480, 20_000, features=2000, nuisance=5, depth=400), path)


def large_screen():
    """The file of 500,000 sparse cells, 1,000 conditions and 2,000 genes. Its true study has the suffix .yaml."""
    if not LARGE.with_suffix(".yaml").exists():
        LARGE.parent.mkdir(exist_ok=True)
        with ProcessPoolExecutor(1) as pool:  # its memory must not count towards a benchmark's
            pool.submit(write_large_screen, LARGE).result()
    return LARGE


def true_names(study, groups):
    """Each found factor's true latent: the commonest target of its conditions. No latent is given twice."""
    votes = Counter((factor, q) for factor, members in groups.items() for name in members for q in study.changes(name))
    names = {}
    for (factor, latent), _ in votes.most_common():
        if factor not in names and latent not in names.values():
            names[factor] = latent
    return names


def placed_right(study, groups):
    """The share of the conditions that hit exactly their true targets. A null one must hit nothing."""
    names, conditions = true_names(study, groups), list(study.datasets)[1:]
    hits = {name: {names.get(factor) for factor, members in groups.items() if name in members} for name in conditions}
    return sum(hits[name] == set(study.changes(name)) for name in conditions) / len(conditions)


def edge_scores(study, draft):
    names = true_names(study, draft.latents)
    found, true = {(names.get(a, a), names.get(b, b)) for a, b in draft.directed}, set(study.graph.directed)
    confounded = {frozenset(names.get(end, end) for end in pair) for pair in draft.bidirected}
    right = len(confounded & set(map(frozenset, study.graph.bidirected)))
    return {
        "precision": len(found & true) / max(len(found), 1),
        "recall": len(found & true) / max(len(true), 1),
        "confounders": [right, len(confounded) - right, len(study.graph.bidirected)],
    }


def clustered(study, data):
    """The baseline: average linkage on the correlations of mean log changes. It is told the nulls and the count."""
    names = [name for name in study.datasets if study.changes(name)]
    means = {name: log_scaled(data[name], 3000).mean(axis=0) for name in ("plain", *names)}
    distances = 1 - np.abs(np.corrcoef([means[name] - means["plain"] for name in names]))
    tree = linkage(distances[np.triu_indices(len(names), 1)], "average")
    clusters = fcluster(tree, len(study.latents), "maxclust")
    return {cluster: np.array(names)[clusters == cluster].tolist() for cluster in set(clusters)}


def counts_screen(kind, seed):
    """20 factors, 60 conditions of which 10 are null, 400 cells each, 1,000 genes and 3 batches."""
    keys = {"measurement": "counts", "covariates": ["batch"]}
    study = true_study(20, 60, 10, seed, kind, edges=kind == "hard", **keys)
    data = simulated(study, seed, 400, 400, features=1000)
    cells, hard = stacked(data), kind == "hard"
    with Stopwatch() as watch:
        draft = lm.discover(cells, "condition", "plain", covariates="batch", counts=True, hard=hard, progress=False)
    return study, data, draft, watch


def drafted(kind, seed):
    study, data, draft, watch = counts_screen(kind, seed)
    placed = {"placed": placed_right(study, draft.latents), "baseline": placed_right(study, clustered(study, data))}
    times = {"seconds": watch.seconds, "cpu": watch.cpu}
    return placed | edge_scores(study, draft) | {"factors": len(draft.latents)} | times


def fitted(seed):
    """The MCC on held-out rows of a fit under the drafted study, and of one under the true study."""
    study, data, draft, _ = counts_screen("hard", seed)
    cells, scores = stacked(data), {}
    truths = {"drafted": true_names(study, draft.latents), "true": {q: q for q in study.latents}}
    for label, one in (("drafted", draft.study), ("true", study)):
        keys = {"data": {"file": "-", "by": "condition"}, "truth": {k: f"true_{q}" for k, q in truths[label].items()}}
        model = lm.fit(lm.Study.from_dict(one.to_dict() | keys), cells, learner="linear", progress=False)
        # A true latent that the draft lacks counts as 0.
        scores[label] = lm.evaluate(model, cells).mcc * len(truths[label]) / len(study.latents)
    return scores


def shuffled(runs):
    cells, found = anndata.read_h5ad(REAL), 0
    for seed in range(runs):
        cells.obs["shuffled"] = np.random.default_rng(seed).permutation(cells.obs["knockout"])
        draft = lm.discover(cells, "shuffled", "non-targeting", covariates="replicate", counts=True, progress=False)
        found += len(draft.latents) > 0
    return {"found": found}


def real():
    """Each command from the file to the report, as a user runs it."""
    options = ["--by", "knockout", "--control", "non-targeting", "--covariate", "replicate", "--counts"]
    commands = (
        ["discover", REAL.absolute(), *options, "--out", "study.yaml"],
        ["fit", "study.yaml", "--out", "model"],
        ["report", "study.yaml", "--model", "model", "--out", "report.html"],
    )
    with tempfile.TemporaryDirectory() as folder:
        for command in commands:
            start = time.perf_counter()
            subprocess.run([sys.executable, "-m", "latentmap", *command], cwd=folder, check=True)
            print(f"{command[0]}: {time.perf_counter() - start:.1f} s", flush=True)


def picture():
    draft = lm.discover(REAL, "knockout", "non-targeting", unit="replicate", counts=True)
    lm.pictures.save(lm.pictures.draft(draft), Path(__file__).parents[1] / "docs" / "images" / "screen.png", force=True)


def large():
    with Stopwatch() as watch:
        draft = lm.discover(LARGE, "condition", "plain", counts=True, hard=True)
    study = lm.Study.load(LARGE.with_suffix(".yaml"))
    placed = {"factors": len(draft.latents), "placed": placed_right(study, draft.latents)}
    return placed | edge_scores(study, draft) | {"seconds": watch.seconds, "cpu": watch.cpu}


def main(wanted):
    if wanted & {"real", "shuffled"} and not REAL.exists():
        print(f"Skipped the real screen: there is no {REAL}. Set LATENTMAP_DATA.")
        wanted -= {"real", "shuffled"}
    if "real" in wanted:
        real()
    if "picture" in wanted:
        picture()
    if "shuffled" in wanted:
        found = measured("screens-shuffled", shuffled, [[20]])[0]["found"]
        print(f"Shuffled labels gave a factor in {found} runs of 20.")
    if "simulated" in wanted:
        keys = ["factors", "placed", "baseline", "precision", "recall", "confounders", "seconds", "cpu"]
        rows = measured("screens", drafted, [[kind, seed] for kind in ("soft", "hard") for seed in SEEDS])
        print_table(["kind", "seed", *keys], [[*row["case"], *map(row.get, keys)] for row in rows])
    if "fitted" in wanted:
        rows = measured("screens-fitted", fitted, [[seed] for seed in SEEDS[:3]])
        print_table(["seed", "drafted", "true"], [[*row["case"], row["drafted"], row["true"]] for row in rows])
    if "large" in wanted:
        large_screen()
        print(measured("screens-large", large, [[]])[0])


if __name__ == "__main__":
    main(set(sys.argv[1:]) or {"real", "shuffled", "simulated", "fitted", "large"})
