"""A double intervention that was never run, predicted and guessed by adding: python -m benchmarks.prediction"""

import warnings

import numpy as np

import latentmap as lm
from benchmarks.harness import measured, middle, print_table

ROWS, SEEDS = 2000, range(5)
PAIRS = ("AB", "AC")
ROWS_FOR_THE_TRUTH = 20_000
WORLDS = {
    "40 linear sensors": ({}, {"mixing": "sensors", "features": 40, "sensor_noise": 0.5}),
    "40 saturating sensors": ({}, {"mixing": "saturating", "features": 40, "sensor_noise": 0.3}),
    "counts of 300 genes": ({"measurement": "counts"}, {"mixing": "sensors", "features": 300}),
}


def errors(world, seed):
    """The chain A -> B -> C, with a hard intervention on each latent. The fit sees no row of a pair together.

    An error is the mean square over the features, each in its own standard deviations without interventions.
    """
    keys, options = WORLDS[world]
    single = {"plain": {}} | {latent: {"hard": {latent: "set"}} for latent in "ABC"}
    double = {pair: {"hard": dict.fromkeys(pair, "set")} for pair in PAIRS}
    study = lm.Study.from_dict({"graph": "A -> B -> C", "datasets": single | double} | keys)
    rows = dict.fromkeys(single, ROWS) | dict.fromkeys(double, ROWS_FOR_THE_TRUTH)
    data = lm.simulate(study, rows, seed=seed, effects="mild", nuisance=2, **options)
    with warnings.catch_warnings(action="ignore", category=lm.LatentmapWarning):
        model = lm.fit(study, {name: data[name] for name in single}, seed=seed, progress=False)

    tables = {name: at_one_total(data, name) if study.measurement == "counts" else data[name] for name in data}
    means, spread = {name: table.mean(axis=0) for name, table in tables.items()}, tables["plain"].std(axis=0)
    found = {}
    for pair in PAIRS:
        guesses = model.predict(list(pair)).to_numpy(), means[pair[0]] + means[pair[1]] - means["plain"]
        predicted, added = (float(np.mean(((guess - means[pair]) / spread) ** 2)) for guess in guesses)
        found[pair] = {"predicted": predicted, "additive": added, "ratio": predicted / added}
    return found | {"learner": model.training["learner"]}


def at_one_total(data, name):
    counts = data[name].toarray()
    return counts * (data["plain"].sum(axis=1).mean() / counts.sum(axis=1, keepdims=True).clip(1))


if __name__ == "__main__":
    lines = []
    for world in WORLDS:
        found = measured("prediction", errors, [(world, seed) for seed in SEEDS])
        for pair in PAIRS:
            medians = [f"{middle(found, pair, key):.4f}" for key in ("predicted", "additive", "ratio")]
            lines.append([world, " and ".join(pair), *medians, max(row[pair]["ratio"] for row in found)])
    print_table(["Measurement", "Set together", "Error of `predict`", "Of adding", "Ratio", "Worst ratio"], lines)
