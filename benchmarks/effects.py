"""Whether the intervals of `effects` cover: python -m benchmarks.effects [simulated | shams | responders]

`shams` reads bbbc021/ and crispr_screen/ in the folder LATENTMAP_DATA. Each screen is drafted by `discover`, and then
fitted, so the factors' directions come from the same rows as the effects.
"""

import sys
import warnings

import anndata
import numpy as np
import pandas as pd

import latentmap as lm
from benchmarks.harness import print_table
from benchmarks.replicates import DATA, SEEDS, wells_with_shams
from latentmap.simulation.screens import simulate_screen

DESIGNS = {
    "wells": {"rows": 1},
    "wells of 30 cells": {"rows": 30},
    "donors": {"rows": 30, "crossed": True},
    "wells, unequal spreads": {"rows": 1, "unequal": 0.4},
    "donors, unequal spreads": {"rows": 30, "crossed": True, "unequal": 0.4},
}


def fitted(table, **told):
    draft = lm.discover(table, **told, progress=False)
    with warnings.catch_warnings(action="ignore", category=lm.LatentmapWarning):
        return draft, lm.fit(draft.study, table, effort=0.1, progress=False)


def beside_the_truth(screen, draft, effects):
    """With each effect's `true` value. A factor that stands for no true one has true effects of 0."""
    true = {}
    for factor, (first, *_) in draft.latents.items():
        if screen.targets[first] and screen.targets[first][0] not in true.values():
            true[factor] = screen.targets[first][0]
    values = screen.effects.set_index(["condition", "factor"])["effect"]
    keys = zip(effects["condition"], effects["factor"].map(true), strict=True)
    return effects.assign(true=[values.get(key, 0.0) for key in keys])


def scores(effects):
    """The share of all intervals that cover, of those without and with a true effect, and of false discoveries."""
    covers, is_null = effects["true"].between(effects["low"], effects["high"]), effects["true"] == 0
    false = is_null[effects["q"] < 0.05].groupby(effects["seed"]).mean()
    return [covers.mean(), covers[is_null].mean(), covers[~is_null].mean(), false.mean()]


def simulated(design, units, seed):
    screen = simulate_screen(12, 3, 30, idle=8, units=units, control_units=24, effect=8, seed=seed, **DESIGNS[design])
    draft, model = fitted(screen.table, **screen.keywords)
    return beside_the_truth(screen, draft, model.effects()).assign(seed=seed)


def cells_with_shams(seed, shams=8):
    """crispr_screen, in which half of the control's cells are dealt out to conditions."""
    cells, random = anndata.read_h5ad(DATA / "crispr_screen" / "screen.h5ad"), np.random.default_rng(seed)
    labels = cells.obs["knockout"].astype(str).to_numpy(object)
    is_sham = (labels == "non-targeting") & (random.random(len(labels)) < 0.5)
    labels[is_sham] = [f"sham{number}" for number in random.integers(shams, size=is_sham.sum())]
    cells.obs["knockout"] = labels
    return cells


def of_shams(table, **told):
    effects = fitted(table, **told)[1].effects()
    is_sham = effects["condition"].str.startswith("sham")
    covers = (effects["low"] <= 0) & (effects["high"] >= 0)
    return covers[is_sham].mean(), (effects["q"][is_sham] < 0.05).sum() / (effects["q"] < 0.05).sum()


def responders(share, seed):
    screen = simulate_screen(3, 3, 30, units=4, rows=250, responders=share, effect=3, seed=seed)
    found = fitted(screen.table, **screen.keywords)[1].effects("responders").set_index("condition")["share"]
    true = pd.Series(screen.responded).groupby(screen.table["condition"]).mean()
    return (found - true[found.index]).abs().tolist()


def main(wanted):
    if "simulated" in wanted:
        lines = []
        for design in DESIGNS:
            for units in (2, 6):
                found = pd.concat((simulated(design, units, seed) for seed in range(100, 120)), ignore_index=True)
                lines.append([design, units, *scores(found)])
                print(lines[-1], file=sys.stderr)
        print_table(
            ["Units", "Each", "Cover", "Where there is no effect", "Where there is", "False discoveries"], lines
        )
    if "shams" in wanted and not (DATA / "bbbc021").exists():
        print(f"Skipped the real screens: there is no {DATA / 'bbbc021'}. Set LATENTMAP_DATA.")
    elif "shams" in wanted:
        of_wells = {"by": "condition", "control": "DMSO"}
        of_cells = {"by": "knockout", "control": "non-targeting", "counts": True}
        lines = [
            [name, *np.mean([of_shams(table(seed), **told) for seed in SEEDS], axis=0)]
            for name, table, told in (
                ("bbbc021", wells_with_shams, of_wells),
                ("bbbc021, by plate", wells_with_shams, of_wells | {"covariates": "plate"}),
                ("crispr_screen, cells", cells_with_shams, of_cells | {"covariates": "replicate"}),
                ("crispr_screen, replicates", cells_with_shams, of_cells | {"unit": "replicate"}),
            )
        ]
        print_table(["Shams of", "Cover no effect", "Their share of the discoveries"], lines)
    if "responders" in wanted:
        errors = {share: [x for seed in SEEDS for x in responders(share, seed)] for share in (0.5, 0.7, 0.9)}
        lines = [[share, len(own), np.median(own), max(own)] for share, own in errors.items()]
        print_table(["Responders", "Told, of 15", "Median error", "Largest"], lines)


if __name__ == "__main__":
    main(set(sys.argv[1:]) or {"simulated", "shams", "responders"})
