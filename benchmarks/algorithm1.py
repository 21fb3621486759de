"""Algorithm 1 of the paper as printed, for timing only. It is unsound: it counts where it needs ranks."""

from itertools import combinations

from latentmap import paper


def crid(study):
    """For each latent, those that it may depend on."""
    dep = {latent: set(study.latents) for latent in study.latents}
    hard = {name: dataset.hard for name, dataset in study.datasets.items()}
    while True:
        before = {latent: set(others) for latent, others in dep.items()}
        for common in {hard[a] & hard[b] for a, b in combinations(hard, 2)}:
            names = [name for name in hard if common <= hard[name]]
            network = {frozenset(edge) for edge in paper.markov_network(study.graph, common)}
            for baseline in names:
                sets = [frozenset(paper.delta_q(study, name, baseline)) for name in names if name != baseline]
                for union in _unions(sets):
                    _compare(dep, union, [delta for delta in sets if delta <= union], network)
            _independence(dep, study.graph.cut(common))
        if dep == before:
            return dep


def _unions(sets):
    found = {frozenset()}
    for delta in sets:
        found |= {union | delta for union in found}
    return sorted(found - {frozenset()}, key=len)


def _compare(dep, union, sets, network):
    """Props. 3 and 4."""
    for other in dep.keys() - union:
        remaining = [latent for latent in union if other in dep[latent]]
        if _each_has_its_own([{latent} for latent in remaining], sets):
            for latent in remaining:
                dep[latent].discard(other)
    edges = [edge for edge in network if edge <= union]
    if len(sets) >= 2 * len(union) + len(edges) and _each_has_its_own([{q} for q in union] * 2 + edges, sets):
        for latent in union:
            dep[latent] -= {other for other in union - {latent} if frozenset((latent, other)) not in network}


def _each_has_its_own(needs, sets):
    """Whether each need can be matched with a different set that holds it."""
    owner = {}

    def place(need, tried):
        for number, delta in enumerate(sets):
            if number not in tried and needs[need] <= delta:
                tried.add(number)
                if number not in owner or place(owner[number], tried):
                    owner[number] = need
                    return True
        return False

    return len(needs) <= len(sets) and all(place(need, set()) for need in range(len(needs)))


def _independence(dep, cut):
    """Prop. 5."""
    for latent in cut.nodes:
        rest = [other for other in cut.nodes if other != latent]
        if not any(latent in dep[other] for other in rest) and cut.m_separated([latent], rest):
            dep[latent] = {latent}
