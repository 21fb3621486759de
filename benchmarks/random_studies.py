"""Seeded random studies, for the benchmarks and the property tests."""

import random
from itertools import combinations

from latentmap.graph import Graph
from latentmap.study import Study


def random_graph(rng, size, edges=0.45, confounders=0.0):
    names = [f"V{number + 1}" for number in range(size)]
    pairs = list(combinations(rng.sample(names, size), 2))
    directed = tuple(pair for pair in pairs if rng.random() < edges)
    return Graph(tuple(names), directed, tuple(pair for pair in pairs if rng.random() < confounders))


def small_study(seed, *, sizes=(2, 4), confounding=True, vectors=False):
    """Half of these have many datasets on few targets, which is what the second-order rule needs."""
    rng = random.Random(seed)
    graph = random_graph(rng, rng.randint(*sizes), confounders=rng.choice([0, 0.25]) * confounding)

    def targets():
        return rng.sample(graph.nodes, rng.choice([1, 1, 2, rng.randint(1, len(graph.nodes))]))

    def dataset(latents):
        entry = {"domain": rng.choice(list(domains))}
        for latent in latents:
            kind = "hard" if rng.random() < hard_share else "soft"
            entry.setdefault(kind, {})[latent] = rng.choice("ab") if rng.random() < 0.15 else None
        return entry

    domains = {"home": {}} | {f"site{n}": {"shifts": targets()} for n in range(rng.choice([0, 0, 1, 2]))}
    hard_share = rng.choice([0, 0.1, 0.5])
    entries = [dataset([])] * (rng.random() < 0.8)
    if rng.random() < 0.5:
        favourites = [rng.sample(graph.nodes, rng.randint(2, len(graph.nodes))) for _ in range(rng.randint(1, 2))]
        entries += [dataset(rng.choice(favourites)) for _ in range(rng.randint(4, 4 * len(graph.nodes)))]
    entries += [dataset(targets()) for _ in range(rng.randint(1, len(graph.nodes) + 1))]
    dims = {rng.choice(graph.nodes): 2} if vectors else {}
    datasets = {f"d{number + 1}": entry for number, entry in enumerate(entries)}
    return Study.from_dict({"graph": graph, "dims": dims, "domains": domains, "datasets": datasets})


def sparse_graph(rng, size, confounded):
    """1 to 2 parents a latent."""
    names = [f"V{number + 1}" for number in range(size)]
    directed = [(p, names[i]) for i in range(1, size) for p in rng.sample(names[:i], min(i, rng.randint(1, 2)))]
    return Graph(tuple(names), tuple(directed), tuple(tuple(rng.sample(names, 2)) for _ in range(confounded)))


def with_interventions(graph, rng, each=2, kinds=("soft", "hard")):
    """An observational dataset, and `each` interventions on every latent."""
    datasets = {f"{latent}_{n}": {rng.choice(kinds): [latent]} for latent in graph.nodes for n in range(each)}
    return Study.from_dict({"graph": graph, "datasets": {"plain": {}} | datasets})
