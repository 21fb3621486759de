"""A double intervention that was never run, predicted and guessed by adding: python -m benchmarks.prediction"""

import warnings

import numpy as np

import latentmap as lm
from benchmarks.harness import measured, middle, print_table

ROWS, SEEDS = 2000, range(5)
ROWS_FOR_THE_TRUTH = 20_000
WORLDS = {
    "40 linear sensors": ({}, {"mixing": "sensors", "features": 40, "sensor_noise": 0.5}),
    "40 saturating sensors": ({}, {"mixing": "saturating", "features": 40, "sensor_noise": 0.3}),
    "counts of 300 genes": ({"measurement": "counts"}, {"mixing": "sensors", "features": 300}),
}


def one(world, pair, seed):
    """The chain A -> B -> C, with a hard intervention on each latent. The fit sees no row of the pair together."""
    keys, options = WORLDS[world]
    datasets = {"plain": {}} | {latent: {"hard": {latent: "set"}} for latent in "ABC"}
    both = {"both": {"hard": dict.fromkeys(pair, "set")}}
    study = lm.Study.from_dict({"graph": "A -> B -> C", "datasets": datasets | both} | keys)
    rows = dict.fromkeys(datasets, ROWS) | {"both": ROWS_FOR_THE_TRUTH}
    data = lm.simulate(study, rows, seed=seed, effects="mild", nuisance=2, **options)
    with warnings.catch_warnings(action="ignore", category=lm.LatentmapWarning):
        model = lm.fit(study, {name: data[name] for name in datasets}, seed=seed, learner="linear", progress=False)

    tables = {name: at_one_total(data, name) if keys else data[name] for name in data}
    means = {name: table.mean(axis=0) for name, table in tables.items()}
    additive = means[pair[0]] + means[pair[1]] - means["plain"]
    spread = tables["plain"].std(axis=0)

    def error(guess):
        return float(np.mean(((guess - means["both"])[spread > 0] / spread[spread > 0]) ** 2))

    predicted, added = error(model.predict(list(pair)).to_numpy()), error(additive)
    return {"predicted": predicted, "additive": added, "ratio": predicted / added}


def at_one_total(data, name):
    counts = data[name].toarray()
    return counts * (data["plain"].sum(axis=1).mean() / counts.sum(axis=1, keepdims=True).clip(1))


if __name__ == "__main__":
    lines = []
    for world in WORLDS:
        for pair in ("AB", "AC"):
            found = measured("prediction", one, [(world, pair, seed) for seed in SEEDS])
            medians = [middle(found, key) for key in ("predicted", "additive", "ratio")]
            lines.append([world, " and ".join(pair), *medians, max(row["ratio"] for row in found)])
    print_table(["Measurement", "Set together", "Error of `predict`", "Of adding", "Ratio", "Worst ratio"], lines)
