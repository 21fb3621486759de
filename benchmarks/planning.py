"""The planner's speed, and its cost beside the textbook design of two hard interventions a latent.

python -m benchmarks.planning
"""

import random
import time

import latentmap as lm
from benchmarks.harness import measured, middle, print_table
from benchmarks.random_studies import sparse_graph

WORK = {
    "8 latents, one goal": (8, "one"),
    "8 latents, one goal, which cannot be intervened on": (8, "protected"),
    "8 latents, all pairs": (8, "all"),
    "50 latents, all pairs": (50, "all"),
}


def planned(size, goal, seed):
    rng = random.Random(seed)
    study = lm.Study.from_dict({"graph": sparse_graph(rng, size, max(1, size // 10)), "datasets": {"plain": {}}})
    latent, plan = rng.choice(study.latents), lm.plan
    started = time.perf_counter()
    found = plan(study, "all" if goal == "all" else {latent: "all"}, cannot_intervene=[latent] * (goal == "protected"))
    return {
        "seconds": time.perf_counter() - started,
        "cost": found.cost,
        "bound": found.lower_bound,
        "optimal": found.optimal,
    }


def main():
    lines = []
    for name, (size, goal) in WORK.items():
        rows = measured("planning", planned, [[size, goal, seed] for seed in range(5)])
        seconds = f"{middle(rows, 'seconds'):.1f} ({max(row['seconds'] for row in rows):.1f})"
        optimal = f"{sum(row['optimal'] for row in rows)} of {len(rows)}"
        lines.append(
            [
                name,
                seconds,
                optimal,
                f"{middle(rows, 'cost'):g}",
                f"{middle(rows, 'bound'):g}",
                2 * size if goal == "all" else "",
            ]
        )
    print_table(["Work", "Seconds (most)", "Proved optimal", "Cost", "Lower bound", "Textbook"], lines)


if __name__ == "__main__":
    main()
