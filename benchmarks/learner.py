"""The learner's quality and speed.

    python -m benchmarks.learner ROW [--data FOLDER]

The defaults were tuned on seeds from 100 up. These runs use seeds from 0.
"""

import argparse
import random
import time
import warnings
from pathlib import Path

import latentmap as lm
from benchmarks.harness import measured, middle, print_table
from benchmarks.random_studies import sparse_graph, with_interventions

SETTINGS = ("chain", "chain-do", "collider", "non-markovian", "epilepsy")
ONE_SEED_EACH = [(setting, seed) for seed, setting in enumerate(SETTINGS)]
SIMULATED = {
    "paper": ([(setting, seed) for seed in range(10) for setting in SETTINGS], {}),
    "coupling": (ONE_SEED_EACH, {"mixing": "coupling"}),
    "nonlinear": (ONE_SEED_EACH, {"mechanisms": "nonlinear", "noise": "non-gaussian"}),
    "cauca": ([("cauca", seed) for seed in range(5)], {"layers": 3}),
    "wide": ([("wide", seed) for seed in range(3)], {"features": 100, "sensor_noise": 0.01}),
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


def timed_fit(study, data, seed, **options):
    warnings.simplefilter("ignore", lm.LatentmapWarning)
    fit, started = lm.fit, time.perf_counter()
    model = fit(study, data, seed=seed, progress=False, device="cpu", **options)
    return model, time.perf_counter() - started


def fit_and_score(study, data, seed, preset_seeds=1):
    """The paper's preset takes as long again, so it runs on the first seeds only."""
    model, seconds = timed_fit(study, data, seed)
    evaluation = lm.evaluate(model, data)
    result = {name: summary(scores) for name, scores in {"ours": evaluation.scores, **evaluation.baselines}.items()}
    if seed < preset_seeds:
        rival, _ = timed_fit(study, data, seed, preset="paper", time_limit=seconds)
        result["preset"] = summary(lm.evaluate(rival, data, baselines=False).scores)
    flagged = sorted({check.kind for check in evaluation.diagnostics if not check.passed})
    return result | {
        "seconds": seconds,
        "chosen": model.training["chosen"],
        "flagged": flagged,
        "matching": evaluation.scores.matching,
    }


def simulated(row, setting, seed):
    study = study_of(setting, seed)
    return fit_and_score(study, lm.simulate(study, 10_000, seed=seed, **SIMULATED[row][1]), seed, 1 + (row == "paper"))


def light_tunnel(folder, seed):
    return fit_and_score(lm.Study.load(Path(folder) / "light_tunnel" / "study.yaml"), None, seed)


def scaled(rows, datasets):
    entries = {"plain": {}} | {f"d{n}": {"hard": [f"V{n % 3 + 1}"]} for n in range(datasets - 1)}
    study = lm.Study.from_dict({"graph": "V1 -> V2 -> V3", "datasets": entries})
    data = lm.simulate(study, rows, seed=0)
    model, seconds = timed_fit(study, data, 0)
    return {"seconds": seconds, "ours": summary(lm.evaluate(model, data, baselines=False).scores)}


def results_of(row):
    return measured(row, simulated, [[row, *case] for case in SIMULATED[row][0]])


def print_simulated(row):
    results, lines = results_of(row), []
    rivals = ("preset", "FastICA", "raw features")
    for setting in SETTINGS if row == "paper" else [row]:
        own = [result for result in results if setting in result["case"]]
        good = sum(max(r["ours"]["leak"], r["ours"]["unexplained"]) <= 0.05 for r in own)
        ours = [middle(own, "ours", key) for key in ("leak", "unexplained", "mcc")]
        cost = [
            f"{middle(own, 'seconds'):.0f} ({max(r['seconds'] for r in own):.0f})",
            f"{max(r['gb'] for r in own):.1f}",
        ]
        others = [f"{middle(own, name, 'leak'):.2f}, {middle(own, name, 'mcc'):.2f}" for name in rivals]
        lines.append([setting, *ours, f"{good} of {len(own)}", *cost, *others])
    print_table(
        ["Study", "Leak", "1 − R²", "MCC", "Both ≤ 0.05", "Seconds (most)", "GB", "Paper preset", "FastICA", "Raw"],
        lines,
    )
    print(f"`evaluate` flagged {sum(bool(result['flagged']) for result in results)} of these {len(results)} fits.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", choices=[*SIMULATED, "light-tunnel", "scaling"])
    parser.add_argument("--data", default="../shared/data", help="the folder that holds light_tunnel/")
    arguments = parser.parse_args()
    if arguments.row in SIMULATED:
        print_simulated(arguments.row)
    elif arguments.row == "scaling":
        results = measured("scaling", scaled, [[10_000, 4], [100_000, 4], [10_000, 40]])
        lines = [[*r["case"], round(r["seconds"]), f"{r['gb']:.2f}", r["ours"]["leak"]] for r in results]
        print_table(["Rows a dataset", "Datasets", "Seconds", "GB", "Leak"], lines)
    elif not (Path(arguments.data) / "light_tunnel").is_dir():
        print(f"Skipped: there is no light_tunnel/ in {arguments.data}. Name its folder with --data.")
    else:
        results = measured("light-tunnel", light_tunnel, [[arguments.data, seed] for seed in range(3)])
        names = ("ours", "preset", "FastICA", "raw features", "supervised")
        print_table(
            ["", "MCC in the reference", "MCC pooled"],
            [[n, middle(results, n, "within"), middle(results, n, "mcc")] for n in names],
        )
        print(f"{middle(results, 'seconds'):.0f} s a fit.")


if __name__ == "__main__":
    main()
