"""The rules as they are stated, with no shortcut: every contrast, every closed set, every matching."""

import random
from itertools import combinations, permutations, product

from flint import nmod_mat

from latentmap.study.factors import factors

PRIME = 2**61 - 1


def null_space(rows, columns):
    if not rows:
        return [[int(i == j) for j in range(columns)] for i in range(columns)]
    basis, nullity = nmod_mat(len(rows), columns, [x % PRIME for row in rows for x in row], PRIME).nullspace()
    return [[int(basis[i, j]) for i in range(columns)] for j in range(nullity)]


class PlainSearch:
    def __init__(self, study, paper_only=False):
        self.study, self.paper_only = study, paper_only
        self.owner = [latent for latent, size in study.dims.items() for _ in range(size)]
        self.all = range(len(self.owner))
        self.uses = [set(factors(study, name)) for name in study.datasets]
        self.scope = {f: {i for i in self.all if self.owner[i] in f.scope} for used in self.uses for f in used}
        self.cuts = {study.cut_graph(name) for name in study.datasets}
        self.random, self.solved, self.blankets = random.Random(1), {}, {}

    def forced(self, cancelled, unknowns):
        """`unknowns` maps each unknown to the coordinates that a scope must hold for it to enter."""
        key = (frozenset(cancelled), frozenset(unknowns))
        if key not in self.solved:
            gone = [f for f, scope in self.scope.items() if cancelled <= scope]
            conditions = [[1] * len(self.uses), *([int(f in used) for used in self.uses] for f in gone)]
            draw = {(f, u): self.random.getrandbits(60) for f in self.scope for u in unknowns}
            in_dataset = [
                [sum(draw[f, u] for f in used if needed <= self.scope[f]) for u, needed in unknowns.items()]
                for used in self.uses
            ]
            rows = [
                [sum(c * row[u] for c, row in zip(contrast, in_dataset, strict=True)) for u in range(len(unknowns))]
                for contrast in null_space(conditions, len(self.uses))
            ]
            solutions = null_space(rows, len(unknowns)) if unknowns else []
            self.solved[key] = {u for n, u in enumerate(unknowns) if not any(s[n] for s in solutions)}
        return self.solved[key]

    def first_order(self, dep, sigma):
        for z in self.all:
            for q in self.forced({z}, {q: {q} for q in self.all if z in dep[q]}):
                dep[q].discard(z)

    def blanket(self, cut, v, given):
        key = (cut, v, frozenset(given))
        if key not in self.blankets:
            graph, name = _with_vectors_spelt_out(cut, self.owner), str
            self.blankets[key] = {
                b for b in given if not graph.m_separated([name(v)], [name(b)], map(name, given - {b}))
            }
        return self.blankets[key]

    def independence(self, dep, sigma):
        for v in (v for v in self.all if self.study.dims[self.owner[v]] == 1):
            others = [s for s in self.all if s != v]
            sizes = [len(others)] if self.paper_only else range(len(others) + 1)
            for closed in (set(chosen) for size in sizes for chosen in combinations(others, size)):
                if dep[sigma[v]] - {v} <= closed and all(dep[sigma[s]] <= closed for s in closed):
                    for cut in self.cuts:
                        true = self.blanket(cut, v, closed)
                        learned = self.blanket(cut, sigma[v], {sigma[s] for s in closed})
                        if not (self.paper_only and true | learned):
                            dep[sigma[v]] &= {v}.union(true, *(dep[b] for b in learned))

    def second_order(self, dep, sigma):
        sharing = {pair for scope in self.scope.values() for pair in combinations(sorted(scope), 2)}
        for i, j in permutations(self.all, 2):
            both = [q for q in self.all if {i, j} <= dep[q]]
            unknowns = {(kind, q): {q} for q in both for kind in ("second", "square")}
            for k, r in sharing:
                if (i in dep[k] and j in dep[r]) or (i in dep[r] and j in dep[k]):
                    unknowns[frozenset((k, r))] = {k, r}
            zeros, own = self.forced({i, j}, unknowns), sigma[i]
            if ("square", own) in zeros:
                dep[own].discard(j)
            for r in () if self.paper_only else self.all:
                if frozenset((own, r)) in zeros and (i not in dep[r] or j not in dep[own]):
                    dep[r].discard(j)

    def fixed_point(self, dep, sigma, rules):
        dep = [set(row) for row in dep]
        while True:
            before = [set(row) for row in dep]
            for rule in rules:
                rule(dep, sigma)
            if any(z not in dep[sigma[z]] for z in self.all):
                return None
            if dep == before:
                return dep

    def run(self):
        """may_depend_on, and may_swap as a set of sets."""
        rules = [self.first_order, self.independence]
        start = self.fixed_point([set(self.all)] * len(self.all), list(self.all), rules)
        groups = {tuple(q for q in sorted(start[z]) if z in start[q]) for z in self.all}
        answer = {latent: set() for latent in self.study.latents}
        swapped = {latent: {latent} for latent in self.study.latents}
        for images in product(*map(permutations, groups)):
            sigma = {
                z: q for group, image in zip(groups, images, strict=True) for z, q in zip(group, image, strict=True)
            }
            if dep := self.fixed_point(start, sigma, [*rules, self.second_order]):
                for z, q in sigma.items():
                    answer[self.owner[z]] |= {self.owner[x] for x in dep[q]}
                    joined = swapped[self.owner[z]] | swapped[self.owner[q]]
                    swapped.update(dict.fromkeys(joined, joined))
        return answer, {frozenset(names) for names in swapped.values() if len(names) > 1}


def _with_vectors_spelt_out(graph, owner):
    numbered = list(enumerate(owner))
    pairs = [(str(i), str(j), (a, b)) for i, a in numbered for j, b in numbered if i != j]
    directed = [(i, j) for i, j, edge in pairs if edge in graph.directed]
    bidirected = [(i, j) for i, j, edge in pairs if edge in graph.bidirected or edge[0] == edge[1]]
    return type(graph)(tuple(str(i) for i, _ in numbered), tuple(directed), tuple(bidirected))
