"""Predictions of what real screens held out: python -m benchmarks.forecasts [pairs | doses | domains]

It reads norman/, bbbc021/ and cytof/ in the folder LATENTMAP_DATA. What is held out is hidden from `discover` and
`fit`. An error is a sum of squares over the features, and is given as a multiple of the plain method's.
"""

import sys
import time

import numpy as np
import pandas as pd

from benchmarks.effects import fitted
from benchmarks.harness import print_table
from benchmarks.replicates import DATA, SEEDS
from latentmap.study.labels import combinations


def compared(cases):
    """From (prediction, measured change, plain guess, each feature's unit): the errors' ratio, and the coverage."""
    ours = plain = 0
    covered = []
    for prediction, measured, guess, unit in cases:
        values = prediction.values.loc[measured.index]
        ours += (((values["change"] - measured) / unit) ** 2).sum()
        plain += (((guess - measured) / unit) ** 2).sum()
        covered.append(measured.between(values["low"], values["high"]).mean())
    return [ours / plain, np.mean(covered)]


def pairs(share, seed):
    changes = pd.read_parquet(DATA / "norman" / "changes.parquet").astype({"condition": str})
    run = changes["condition"][changes["condition"].isin(combinations(changes["condition"]))]
    held_out = run.sample(frac=share, random_state=seed)
    model = fitted(changes.drop(held_out.index), by="condition", differences=True)[1]
    started, table = time.perf_counter(), changes.set_index("condition")
    model.predict(held_out.iloc[0].split("+"))
    print(f"The first prediction took {time.perf_counter() - started:.2f} s.", file=sys.stderr)
    parts = {name: name.split("+") for name in held_out}
    return compared((model.prediction(own), table.loc[n], table.loc[own].sum(), 1) for n, own in parts.items())


def doses(seed):
    """One inner dose of each compound that has any. Wells are compared with the controls of their plate."""
    wells = pd.read_parquet(DATA / "bbbc021" / "wells.parquet").astype({"compound": str, "plate": str})
    features, is_control = wells.select_dtypes("number").drop(columns="dose"), wells["compound"] == "DMSO"
    centred = features - features[is_control].groupby(wells["plate"]).mean().loc[wells["plate"]].to_numpy()
    changes, random = centred.groupby([wells["compound"], wells["dose"]]).mean(), np.random.default_rng(seed)
    series = {name: own.index.get_level_values("dose") for name, own in changes.groupby("compound") if len(own) > 2}
    places = {name: random.integers(1, len(own) - 1) for name, own in series.items()}
    is_kept = wells["dose"] != wells["compound"].map({name: series[name][place] for name, place in places.items()})
    model = fitted(wells[is_kept], by="compound", control="DMSO", dose="dose", covariates="plate")[1]
    cases = []
    for name, place in places.items():
        lower, dose, upper = series[name][place - 1 : place + 2]
        share = np.log(dose / lower) / np.log(upper / lower)
        line = (1 - share) * changes.loc[name, lower] + share * changes.loc[name, upper]
        cases.append((model.prediction(name, dose=dose), changes.loc[name, dose], line, centred[is_control].std()))
    return compared(cases)


def domains():
    """Each condition is withheld in turn from each cell type that has 50 cells under every condition."""
    cells = pd.read_parquet(DATA / "cytof" / "cells.parquet").astype({"cell_type": str, "condition": str})
    counts = pd.crosstab(cells["cell_type"], cells["condition"])
    cells = cells[cells["cell_type"].isin(counts.index[counts.min(axis=1) >= 50])]
    means = cells.groupby(["condition", "cell_type"]).mean(numeric_only=True)
    changes, cases = (means - means.loc["reference"]).drop("reference"), []
    for (condition, domain), measured in changes.iterrows():
        is_kept = (cells["condition"] != condition) | (cells["cell_type"] != domain)
        model = fitted(cells[is_kept], by="condition", control="reference", domain="cell_type")[1]
        others = changes.loc[condition].drop(domain).mean()
        cases.append((model.prediction(condition, domain=domain), measured, others, 1))
    return compared(cases)


def main(wanted):
    if not (DATA / "norman").exists():
        print(f"Skipped: there is no {DATA / 'norman'}. Set LATENTMAP_DATA.")
        return
    lines = []
    if "pairs" in wanted:
        lines.append(["norman, half of the pairs", *np.median([pairs(0.5, seed) for seed in SEEDS], axis=0)])
        lines.append(["norman, all pairs", *pairs(1, 0)])
    if "doses" in wanted:
        lines.append(["bbbc021, an inner dose", *np.median([doses(seed) for seed in SEEDS], axis=0)])
    if "domains" in wanted:
        lines.append(["cytof, a condition in a cell type", *domains()])
    print_table(["Held out", "Error over the plain method's", "95% intervals cover"], lines)


if __name__ == "__main__":
    main(set(sys.argv[1:]) or {"pairs", "doses", "domains"})
