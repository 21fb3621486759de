"""Can the scores and the checks fail?

python -m benchmarks.controls
"""

import numpy as np

import latentmap as lm
from benchmarks.harness import measured, middle, print_table
from benchmarks.learner import timed_fit

SEEDS = range(3)
CONFOUNDED = {
    "graph": "V1 -> V2 -> V3; V1 <-> V3",
    "datasets": {"plain": {}} | {f"{latent}_{n}": {"hard": [latent]} for latent in ("V1", "V2", "V3") for n in "ab"},
}


def leak_of_v1(fitted_as, seed):
    """Scored against the map of the whole study, on new rows of all four datasets."""
    whole = lm.example("chain-do")
    data, fresh = (lm.simulate(whole, rows, seed=seed) for rows in (10_000, 11_000))
    rows = dict(data)
    if fitted_as == "without do(V2)":
        study = whole.with_datasets(["d1", "d2", "d3"])
        del rows["d4"]
    else:
        study, rows = (
            lm.Study.from_dict({"graph": "V1; V2; V3", "datasets": {"all": {}}}),
            {"all": np.vstack(list(rows.values()))},
        )
    model, _ = timed_fit(study, rows, seed)
    z = np.vstack([model.encode(x[10_000:]) for x in fresh.values()])
    truth = {q: np.vstack([one[q][10_000:] for one in fresh.truth.values()]) for q in whole.latents}
    learned, labels = dict(zip(whole.latents, np.hsplit(z, 3), strict=True)), np.repeat(list(fresh), 1000)
    swaps = [whole.latents]  # to be generous, any coordinate may take V1's place
    return {"leak": lm.score(learned, truth, labels, lm.identify(whole).may_depend_on, swaps).leak["V1"]}


def flags(fault, seed):
    true, options = lm.Study.from_dict(CONFOUNDED), {}
    declared = dict(CONFOUNDED)
    if fault == "wrong target":
        declared["datasets"] = CONFOUNDED["datasets"] | {"V3_a": {"hard": ["V1"]}}
    elif fault == "missing confounder":
        declared["graph"] = "V1 -> V2 -> V3"
    elif fault == "unconverged":
        options = {"effort": 0.03}
    data = lm.simulate(true, 5000, seed=seed)
    model, _ = timed_fit(lm.Study.from_dict(declared), data, seed, **options)
    return {"flagged": sorted({d.kind for d in lm.evaluate(model, data, baselines=False).diagnostics if not d.passed})}


def main():
    fits = ("without do(V2)", "a prior that ignores the study")
    leaks = {name: measured("control-leaks", leak_of_v1, [[name, seed] for seed in SEEDS]) for name in fits}
    print_table(["chain-do, fitted with", "Leak of V1"], [[name, middle(rows, "leak")] for name, rows in leaks.items()])
    kinds, lines = ("likelihood", "mechanism", "independence", "agreement", "convergence"), []
    for fault in ("none", "wrong target", "missing confounder", "unconverged"):
        found = [row["flagged"] for row in measured("control-flags", flags, [[fault, seed] for seed in SEEDS])]
        lines.append(
            [fault, f"{sum(map(bool, found))} of {len(found)}", *(sum(kind in f for f in found) for kind in kinds)]
        )
    print_table(["Fault", "Flagged", *kinds], lines)


if __name__ == "__main__":
    main()
