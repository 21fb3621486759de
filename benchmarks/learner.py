"""The flow's quality and speed, on noiseless simulations.

    python -m benchmarks.learner ROW... [--seeds N]

The defaults were tuned on seeds from 100 up. These runs use seeds from 0.
"""

import argparse
import random

import latentmap as lm
from benchmarks.harness import measured, middle, print_table
from benchmarks.measurement import timed_fit
from benchmarks.random_studies import sparse_graph, with_interventions

SETTINGS = ("chain", "chain-do", "collider", "non-markovian", "epilepsy")
SIMULATED = {
    "paper": {},
    "coupling": {"mixing": "coupling"},
    "nonlinear": {"mechanisms": "nonlinear", "noise": "non-gaussian"},
    "cauca": {"layers": 3},
    "wide": {"features": 100, "sensor_noise": 0.01},
}


def study_of(setting, seed):
    if setting == "cauca":
        datasets = {"plain": {}} | {f"do_{latent}": {"hard": [latent]} for latent in ("V1", "V2", "V3")}
        return lm.Study.from_dict({"graph": "V1 -> V2 -> V3", "datasets": datasets})
    if setting == "wide":
        rng = random.Random(seed)
        return with_interventions(sparse_graph(rng, 10, confounded=2), rng, kinds=("hard",))
    return lm.example(setting)


def summary(scores):
    worst = {key: max(getattr(scores, key).values()) for key in ("leak", "unexplained")}
    return worst | {
        "mcc": scores.mcc,
        "within": next(iter(scores.mcc_within.values())),
        "correlation": scores.correlation,
    }


def simulated(row, setting, seed):
    """The paper's preset gets the time that our fit took. That doubles the work, so it runs on seed 0 only."""
    study = study_of(setting, seed)
    data = lm.simulate(study, 10_000, seed=seed, **SIMULATED[row])
    model, cost = timed_fit(study, data, seed)
    evaluation = lm.evaluate(model, data)
    result = {name: summary(scores) for name, scores in {"ours": evaluation.scores, **evaluation.baselines}.items()}
    if seed == 0:
        rival, _ = timed_fit(study, data, seed, preset="paper", time_limit=cost["seconds"])
        result["preset"] = summary(lm.evaluate(rival, data, baselines=False).scores)
    return result | cost | {"chosen": model.training["chosen"], "matching": evaluation.scores.matching}


def scaled(rows, datasets):
    entries = {"plain": {}} | {f"d{n}": {"hard": [f"V{n % 3 + 1}"]} for n in range(datasets - 1)}
    study = lm.Study.from_dict({"graph": "V1 -> V2 -> V3", "datasets": entries})
    data = lm.simulate(study, rows, seed=0)
    model, cost = timed_fit(study, data, 0)
    return cost | {"ours": summary(lm.evaluate(model, data, baselines=False).scores)}


def results_of(row, seeds):
    """`coupling` and `nonlinear` take the paper's settings in turn, one for each seed."""
    if row == "paper":
        cases = [(setting, seed) for seed in range(seeds) for setting in SETTINGS]
    else:
        takes_turns = row in ("coupling", "nonlinear")
        cases = [(SETTINGS[seed % len(SETTINGS)] if takes_turns else row, seed) for seed in range(seeds)]
    return measured(row, simulated, [[row, *case] for case in cases])


def lines_of(row, seeds):
    results = results_of(row, seeds)
    for setting in SETTINGS if row == "paper" else [row]:
        own = [result for result in results if setting in result["case"]]
        good = sum(max(r["ours"]["leak"], r["ours"]["unexplained"]) <= 0.05 for r in own)
        ours = [middle(own, "ours", key) for key in ("leak", "unexplained", "mcc")]
        cost = [f"{middle(own, 'cpu'):.0f} ({max(r['cpu'] for r in own):.0f})", f"{middle(own, 'fit_gb'):.1f}"]
        rivals = ("preset", "FastICA", "raw features")
        others = [f"{middle(own, name, 'leak'):.2f}, {middle(own, name, 'mcc'):.2f}" for name in rivals]
        yield [setting, *ours, f"{good} of {len(own)}", *cost, *others]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="+", choices=[*SIMULATED, "scaling"])
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    if lines := [line for row in arguments.rows if row in SIMULATED for line in lines_of(row, arguments.seeds)]:
        scores = ["Leak", "1 − R²", "MCC", "Both ≤ 0.05"]
        print_table(["Study", *scores, "CPU seconds (most)", "GB", "Paper preset", "FastICA", "Raw"], lines)
    if "scaling" in arguments.rows:
        results = measured("scaling", scaled, [[10_000, 4], [100_000, 4], [10_000, 40]])
        lines = [[*r["case"], round(r["cpu"]), f"{r['fit_gb']:.2f}", r["ours"]["leak"]] for r in results]
        print_table(["Rows a dataset", "Datasets", "CPU seconds", "GB", "Leak"], lines)


if __name__ == "__main__":
    main()
