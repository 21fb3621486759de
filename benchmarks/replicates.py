"""Drafting screens that have wells, doses and domains: python -m benchmarks.replicates [real | idle | streamed]

`real` reads bbbc021/, norman/ and cytof/ in the folder LATENTMAP_DATA. Their published groups only score the drafts.
`streamed` first writes two files of sparse cells into results/, the larger of 3 GB.
"""

import os
import sys
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.covariance import LedoitWolf
from sklearn.metrics import adjusted_rand_score, silhouette_score

import latentmap as lm
from benchmarks.harness import RESULTS, Stopwatch, measured, middle, print_table
from latentmap.simulation.screens import simulate_screen

DATA = Path(os.environ.get("LATENTMAP_DATA", "../shared/data"))
SEEDS = range(100, 105)


def wells_with_shams(seed, shams=30):
    """bbbc021, in which random sets of three control wells are called conditions."""
    wells = pd.read_parquet(DATA / "bbbc021" / "wells.parquet").astype({"condition": str, "compound": str})
    chosen = np.random.default_rng(seed).choice(wells.index[wells["compound"] == "DMSO"], 3 * shams, replace=False)
    wells.loc[chosen, "condition"] = np.repeat([f"sham{number}" for number in range(shams)], 3)
    return wells


def main_factors(draft, names):
    return [next(iter(draft.conditions[name].latents), f"none: {name}") for name in names]


def k_means(changes, seed):
    """The plain method, on changes of length one, with the count that has the best silhouette."""
    unit = changes / np.linalg.norm(changes, axis=1, keepdims=True)
    fits = [KMeans(count, n_init=4, random_state=seed).fit_predict(unit) for count in range(2, 25)]
    return max(fits, key=lambda groups: silhouette_score(unit, groups))


def drugs(seed, covariates):
    """The draft has no random start, so a seed draws the shams, and the plain method's start."""
    wells = wells_with_shams(seed, 0)
    known = pd.read_csv(DATA / "bbbc021" / "mechanisms.csv", index_col="compound")["moa"]
    mechanisms = wells[wells["compound"] != "DMSO"].groupby("condition")["compound"].first().map(known)
    with Stopwatch() as watch:
        draft = lm.discover(wells, "condition", "DMSO", covariates=covariates, progress=False)
    beside = lm.discover(wells_with_shams(seed), "condition", "DMSO", covariates=covariates, progress=False)

    features, is_control = wells.select_dtypes("number").drop(columns="dose"), wells["compound"] == "DMSO"
    centred = features - features[is_control].groupby(wells["plate"]).mean().loc[wells["plate"]].to_numpy()
    scaled = centred / centred[is_control].std()
    values, axes = np.linalg.eigh(LedoitWolf().fit(scaled[is_control]).covariance_)
    sphered = (scaled @ (axes / np.sqrt(values))).groupby(wells["condition"]).mean().loc[mechanisms.index]
    return {
        "index": adjusted_rand_score(mechanisms, main_factors(draft, mechanisms.index)),
        "plain": adjusted_rand_score(mechanisms, k_means(sphered.to_numpy(), seed)),
        "factors": len(draft.latents),
        "active": len(draft.effective),
        "shams": sum(name.startswith("sham") for name in beside.effective),
        "seconds": watch.seconds,
    }


def genes(seed):
    changes = pd.read_parquet(DATA / "norman" / "changes.parquet")
    programmes = pd.read_csv(DATA / "norman" / "programmes.csv", index_col="condition")["programme"]
    with Stopwatch() as watch:
        draft = lm.discover(changes, "condition", differences=True, progress=False)
    plain = pd.Series(k_means(changes.drop(columns="condition").to_numpy(), seed), changes["condition"])
    return {
        "index": adjusted_rand_score(programmes, main_factors(draft, programmes.index)),
        "plain": adjusted_rand_score(programmes, plain[programmes.index]),
        "factors": len(draft.latents),
        "seconds": watch.seconds,
    }


def cell_types():
    """What the drafted factors make of BCR's change of pS6, beside the measured change."""
    cells = pd.read_parquet(DATA / "cytof" / "cells.parquet")
    model = lm.fit(lm.discover(cells, "condition", "reference", domain="cell_type", progress=False).study, cells)
    effects = model.effects().query("condition == 'BCR/FcR-XL'").set_index(["domain", "factor"])["effect"]
    for domain in ("igm+", "igm-", "cd4+", "cd8+"):
        change = model.prediction("BCR/FcR-XL", domain=domain).values.loc["pS6"]
        print(f"{domain}: pS6 {change['change']:+.2f}; largest effect {effects[domain].abs().max():.1f}")


def idle(seed):
    """40 conditions that do nothing, in three wells of 50 cells each, with offsets between the wells."""
    screen = simulate_screen(0, 1, 50, idle=40, rows=50, seed=seed)
    without_units = screen.keywords | {"unit": None, "ignore": "unit"}
    drafts = (lm.discover(screen.table, **told, progress=False) for told in (screen.keywords, without_units))
    return dict(zip(("units", "rows"), (len(draft.effective) for draft in drafts), strict=True))


def write_cells(path, rows, conditions=5000, genes=2000, programs=30):
    """Poisson counts, about 200 a cell, in random order. Nine in ten conditions shift one program by 2."""
    random = np.random.default_rng(0)
    loadings = (0.25 * random.normal(size=(programs, genes)) * (random.random((programs, genes)) < 0.2)).astype("f4")
    rates = np.exp(random.normal(-3, 1, genes)).astype("f4")
    condition = np.where(random.random(rows) < 0.05, 0, random.integers(1, conditions + 1, rows))
    obs = pd.DataFrame({"condition": pd.Categorical(condition).rename_categories("c{}".format)}).rename(index=str)
    anndata.AnnData(obs=obs, var=pd.DataFrame(index=[f"gene{n}" for n in range(genes)])).write_h5ad(path)
    with h5py.File(path, "r+") as file:
        for own in np.array_split(condition, rows // 10_000):
            z = random.standard_normal((len(own), programs), dtype="f4")
            z[np.arange(len(own)), own % programs] += 2 * (own > conditions // 10)
            counts = sparse.csr_matrix(random.poisson(rates * np.exp(z @ loadings)).astype("f4"))
            counts.indptr = counts.indptr.astype(np.int64)
            if "X" in file:
                anndata.io.sparse_dataset(file["X"]).append(counts)
            else:
                anndata.io.write_elem(file, "X", counts)


def streamed(rows):
    with Stopwatch() as watch:
        draft = lm.discover(RESULTS / f"cells-{rows}.h5ad", "condition", "c0", counts=True)
    true = [int(name[1:]) % 30 if int(name[1:]) > 500 else name for name in draft.conditions]
    index = adjusted_rand_score(list(map(str, true)), main_factors(draft, draft.conditions))
    return {"seconds": watch.seconds, "cpu": watch.cpu, "factors": len(draft.latents), "index": index}


def main(wanted):
    if "real" in wanted and not (DATA / "bbbc021").exists():
        print(f"Skipped the real screens: there is no {DATA / 'bbbc021'}. Set LATENTMAP_DATA.")
    elif "real" in wanted:
        keys, lines = ["index", "plain", "factors", "active", "shams", "seconds"], []
        for name, function, cases in (
            ("bbbc021", drugs, [[seed, []] for seed in SEEDS]),
            ("bbbc021, by plate", drugs, [[seed, ["plate"]] for seed in SEEDS]),
            ("norman", genes, [[seed] for seed in SEEDS]),
        ):
            found = measured(f"replicates-{function.__name__}", function, cases)
            lines.append([name, *(middle(found, key) for key in keys)])
        print_table(["screen", *keys], lines)
        cell_types()
    if "idle" in wanted:
        found = [idle(seed) for seed in range(100, 120)]
        for key in ("units", "rows"):
            print(
                f"With {key} as the evidence, {sum(row[key] > 0 for row in found)} of 20 idle screens show an effect."
            )
    if "streamed" in wanted:
        RESULTS.mkdir(exist_ok=True)
        for rows in (200_000, 2_000_000):
            if not (path := RESULTS / f"cells-{rows}.h5ad").exists():
                write_cells(path, rows)
            print(measured("replicates-streamed", streamed, [[rows]])[0])


if __name__ == "__main__":
    main(set(sys.argv[1:]) or {"real", "idle", "streamed"})
