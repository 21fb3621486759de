"""The planner's speed, and its cost beside the designs of one and of two hard interventions a latent.

python -m benchmarks.planning
"""

import random
import time

import latentmap as lm
from benchmarks.harness import measured, middle, print_table
from benchmarks.random_studies import sparse_graph, with_interventions

# name: (latents, confounded pairs, goal)
WORK = {
    "8 latents, one goal": (8, 1, "one"),
    "8 latents, one goal, which cannot be intervened on": (8, 1, "protected"),
    "8 latents, all pairs": (8, 1, "all"),
    "8 latents, 6 confounded pairs, all pairs": (8, 6, "all"),
    "50 latents, all pairs": (50, 5, "all"),
}


def planned(size, confounded, goal, seed):
    rng = random.Random(seed)
    study = lm.Study.from_dict({"graph": sparse_graph(rng, size, confounded), "datasets": {"plain": {}}})
    latent, plan = rng.choice(study.latents), lm.plan
    goals, protected = "all" if goal == "all" else {latent: "all"}, [latent] if goal == "protected" else []
    started = time.process_time()
    found = plan(study, goals, cannot_intervene=protected)
    row = {"seconds": time.process_time() - started, "cost": found.cost, "bound": found.lower_bound}
    row |= {"optimal": found.optimal, "met": found.goals_met}
    for name, each in (("one", 1), ("two", 2)):
        design = with_interventions(study.graph, rng, each, ["hard"])
        allowed = design.with_datasets(
            n for n, dataset in design.datasets.items() if dataset.hard.isdisjoint(protected)
        )
        row[f"{name}_cost"] = len(allowed.datasets) - 1
        row[f"{name}_met"] = lm.identify(allowed, goals=goals).goals_met
    return row


def main():
    lines = []
    for name, work in WORK.items():
        rows = measured("plans", planned, [[*work, seed] for seed in range(5)])
        seconds = f"{middle(rows, 'seconds'):.1f} ({max(row['seconds'] for row in rows):.1f})"
        designs = [f"{middle(rows, f'{d}cost'):g}, {_how_many(rows, f'{d}met')}" for d in ("", "one_", "two_")]
        lines.append([name, seconds, _how_many(rows, "optimal"), f"{middle(rows, 'bound'):g}", *designs])
    designs = ["The plan: cost, goals met", "One hard a latent", "Two hard a latent"]
    print_table(["Work", "CPU seconds (most)", "Proved optimal", "Lower bound", *designs], lines)


def _how_many(rows, key):
    return f"{sum(row[key] for row in rows)} of {len(rows)}"


if __name__ == "__main__":
    main()
