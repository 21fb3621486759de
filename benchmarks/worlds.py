"""Simulated instruments: sparse graphs with mild effects, seen through many noisy features."""

import random

import latentmap as lm
from benchmarks.random_studies import sparse_graph


def study_of(latents, seed, **keys):
    """A confounded pair for every ten latents, and a hard intervention on each latent; two where it is confounded."""
    graph = sparse_graph(random.Random(seed), latents, confounded=latents // 10)
    repeats = keys.pop("repeats", 1)
    datasets = {
        f"{latent}_{number}": {"hard": [latent]}
        for latent in graph.nodes
        for number in range(max(repeats, 2 if graph.spouses[latent] else 1))
    }
    return lm.Study.from_dict({"graph": graph, "datasets": {"plain": {}} | datasets} | keys)


def simulated(study, seed, rows, reference_rows, **options):
    counts = dict.fromkeys(study.datasets, rows) | {"plain": reference_rows}
    return lm.simulate(
        study, counts, seed=seed, **{"mixing": "sensors", "effects": "mild", "sensor_noise": 0.5} | options
    )
