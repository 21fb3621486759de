"""Is a factor that is supported for effects real? Screens with three true factors are spoiled, fitted and judged.

python -m benchmarks.effect_verdicts [NAME OF A ROW]...

Each screen is judged as `discover` drafts it, and under a study that gives each idle condition a factor of its own.
A factor is false if all of its conditions are idle.
"""

import sys
import warnings
from collections import Counter

import numpy as np

import latentmap as lm
from benchmarks.harness import measured, print_table
from latentmap.simulation.screens import simulate_screen

SEEDS = range(100, 112)
IDLE = ("idle1", "idle2", "idle3")


def moved(table, rows, random, size):
    features = table.filter(regex=r"^x\d").columns
    direction = random.normal(size=len(features)) * table.loc[table["condition"] == "control", features].std()
    table.loc[rows, features] += size * direction / np.sqrt(len(features))


def own_plates(table, random):
    for name in IDLE:
        table.loc[table["condition"] == name, "plate"] = f"plate of {name}"
        moved(table, table["condition"] == name, random, 8)


def outlying_wells(table, random):
    for name, size in zip(IDLE, (6, 12, 30), strict=True):
        is_own = table["condition"] == name
        moved(table, is_own & (table["unit"] == table.loc[is_own, "unit"].iloc[0]), random, size)


def single_wells(table, random):
    outlying_wells(table, random)
    first = table.groupby("condition")["unit"].transform("first")
    table.drop(table.index[table["condition"].isin(IDLE) & (table["unit"] != first)], inplace=True)


FAULTS = {
    "no fault": (None, {}),
    "weak effects": (None, {"effect": 2.0}),
    "a plate of its own": (own_plates, {}),
    "one outlying well": (outlying_wells, {}),
    "a single well, which is off": (single_wells, {}),
    "pure noise": (None, {"effect": 0.0, "unequal": 0.3}),
}


def of_one_kind(name):
    warnings.simplefilter("ignore", lm.LatentmapWarning)
    counts, (spoil, options) = Counter(), FAULTS[name]
    for seed in SEEDS:
        layout = {"units": 2 + seed % 3, "rows": (1, 40)[seed // 3 % 2], "plates": 2}
        screen = simulate_screen(6, idle=len(IDLE), seed=seed, **layout, **options)
        table = screen.table.astype({"plate": str, "condition": str, "unit": str})
        if spoil:
            spoil(table, np.random.default_rng(seed))
        acting = {condition for condition, hit in screen.targets.items() if hit and options.get("effect", 1)}
        for route, study in studies(screen, table).items():
            model = lm.fit(study, table, learner="linear", progress=False)
            verdicts = lm.evaluate(model, table).verdicts
            for latent in study.latents:
                is_real = any(latent in study.changes(condition) for condition in acting & set(study.datasets))
                kind = f"{route} {'real' if is_real else 'false'}"
                counts.update({kind: 1, f"{kind} supported": verdicts[latent].effects == "supported"})
    return dict(counts)


def studies(screen, table):
    targets = {condition: list(hit) or [condition.upper()] for condition, hit in screen.targets.items()}
    keys = {
        "graph": "; ".join(dict.fromkeys(latent for hit in targets.values() for latent in hit)),
        "datasets": {"control": {}} | {condition: {"soft": hit} for condition, hit in targets.items()},
        "data": {"file": "screen.csv", "by": "condition"},
    }
    found = {"forced": lm.Study.from_dict(keys | {"unit": "unit", "covariates": ["plate"], "drafted": True})}
    draft = lm.discover(table, **screen.keywords, progress=False)
    return found | ({"drafted": draft.study} if draft.latents else {})


def main(*names):
    names = names or list(FAULTS)
    rows = measured("effect_verdicts", of_one_kind, [[name] for name in names])
    counts = [Counter({key: n for key, n in row.items() if key != "case"}) for row in rows]
    kinds = [f"{route} {kind}" for route in ("drafted", "forced") for kind in ("real", "false")]
    lines = [
        [name, *(f"{found[f'{kind} supported']} of {found[kind]}" for kind in kinds)]
        for name, found in zip([*names, "**All**"], [*counts, sum(counts, Counter())], strict=True)
    ]
    print_table(["Screens", *(kind.capitalize().replace(" ", ": ") for kind in kinds)], lines)


if __name__ == "__main__":
    main(*sys.argv[1:])
