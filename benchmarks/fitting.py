"""The linear fit of screens: python -m benchmarks.fitting [factors | cell-types | datasets | estimates]...

`cell-types` reads cytof/cells.parquet in the folder LATENTMAP_DATA, and `estimates` its crispr_screen/screen.h5ad.
"""

import sys
import warnings

import anndata
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import latentmap as lm
from benchmarks import worlds
from benchmarks.harness import measured, print_table
from benchmarks.measurement import correlations, timed_fit, truth_of
from benchmarks.screens import REAL, true_study

INTERFERON = ["IFNGR1", "JAK2", "STAT1"]


def recovered(study, data):
    model, cost = timed_fit(study, data, 0)
    reference = data.rows["plain"]
    is_new = ~model.has_seen(reference)
    latents = model.encode(reference)[is_new, : len(study.latents)]
    return cost | {"correlation": float(correlations(latents, truth_of(reference)[is_new]).mean())}


def factors():
    """300 factors without edges, each with a condition of 200 rows; 1,000 sensors."""
    study = true_study(300, 300, 0, 0, "soft", edges=False)
    return recovered(study, worlds.simulated(study, 0, 200, 2000, features=1000, nuisance=5))


def datasets():
    """A draft of 3,000 conditions of 20 cells on 30 factors; counts of 500 genes."""
    study = true_study(30, 3000, 300, 0, "soft", edges=False, measurement="counts", drafted=True)
    return recovered(study, worlds.simulated(study, 0, 20, 3000, features=500, nuisance=5))


def cell_types():
    """The draft of the six cell types with the most cells, as domains: 24 datasets."""
    cells = pd.read_parquet(REAL.parents[1] / "cytof" / "cells.parquet").drop(columns="well")
    cells = cells[cells["cell_type"].isin(cells["cell_type"].value_counts().index[:6])]
    draft = lm.discover(cells, "condition", "reference", domain="cell_type", progress=False)
    return timed_fit(draft.study, cells, 0)[1] | {"correlation": float("nan")}


def estimates():
    """How well each estimate of the interferon factor tells its knockouts from controls, in cells that no fit saw."""
    warnings.simplefilter("ignore", lm.LatentmapWarning)
    draft = lm.discover(REAL, "knockout", "non-targeting", covariates="replicate", counts=True, progress=False)
    model, cells = lm.fit(draft.study, progress=False), anndata.read_h5ad(REAL)
    cells = cells[~model.has_seen(cells) & cells.obs["knockout"].isin([*INTERFERON, "non-targeting"])].copy()
    column, is_hit = model.columns.index(draft.conditions["IFNGR1"].latents[0]), cells.obs["knockout"].isin(INTERFERON)
    options = {"default": {}, "--dataset": {"dataset": "non-targeting"}, "--unbiased": {"unbiased": True}}
    return {name: roc_auc_score(is_hit, model.encode(cells, **one)[:, column]) for name, one in options.items()}


def simulated_estimates(seed):
    """Each estimate's correlation with the truth: of the reference's new rows, and of the datasets' means."""
    study = worlds.study_of(5, seed)
    data = worlds.simulated(study, seed, 2000, 5000, features=20, nuisance=3, sensor_noise=1.5)
    model, found = timed_fit(study, data, seed, learner="linear")[0], {}
    plain, true = data.rows["plain"], np.array([truth_of(rows).mean(axis=0) for rows in data.rows.values()])
    is_new = ~model.has_seen(plain)
    for name, options in {"default": {}, "--dataset": {"dataset": "plain"}, "--unbiased": {"unbiased": True}}.items():
        latents = [model.encode(rows, **options)[:, :5] for rows in data.rows.values()]
        means = np.array([values.mean(axis=0) for values in latents])
        found[name] = [
            correlations(latents[0][is_new], truth_of(plain)[is_new]).mean(),
            correlations(means, true).mean(),
        ]
    return found


def main():
    timed = {"factors": factors, "cell-types": cell_types, "datasets": datasets}
    wanted = sys.argv[1:] or [*timed, "estimates"]
    if results := {name: measured(f"fit-{name}", timed[name], [[]])[0] for name in wanted if name in timed}:
        lines = [
            [name, *(r[key] for key in ("correlation", "seconds", "cpu", "fit_gb"))] for name, r in results.items()
        ]
        print_table(["Study", "Correlation", "Seconds", "CPU seconds", "GB"], lines)
    if "estimates" in wanted:
        [real] = measured("estimates", estimates, [[]])
        drawn = measured("simulated-estimates", simulated_estimates, [[seed] for seed in range(3)])
        names = ("default", "--dataset", "--unbiased")
        lines = [[name, real[name], *np.median([one[name] for one in drawn], axis=0).tolist()] for name in names]
        print_table(["Estimate", "AUC, interferon", "Simulated rows", "Simulated means"], lines)


if __name__ == "__main__":
    main()
