"""Attacks the proofs of random studies, and counts the false ones that are not marked as fragile.

python -m benchmarks.soundness [--studies 3000] [--first 0]
"""

import argparse
from collections import Counter
from dataclasses import replace
from itertools import permutations, product

import numpy as np

import latentmap as lm
from benchmarks import attacks
from benchmarks.harness import measured, print_table
from benchmarks.random_studies import small_study
from latentmap.study.parts import Assumptions

STATED = {
    "nothing": Assumptions(),
    "`changes: general`": Assumptions(changes="general"),
    "`mixing: linear`": Assumptions(mixing="linear"),
    "both": Assumptions(changes="general", mixing="linear"),
    "all three": Assumptions(changes="general", mixing="linear", mechanisms="nonlinear"),
}
_MOST_FOR_SLOW_ATTACKS = 4  # coordinates


def attacked_study(seed, stated):
    study = small_study(seed, sizes=(2, 5), confounding=seed % 2 == 1, vectors=seed % 10 < 2)
    if STATED[stated].mechanisms:  # without edges the assumption holds in a linear-Gaussian model too
        rng, graph = np.random.default_rng(seed), study.graph
        confounded = {frozenset(edge): edge for edge in (*graph.directed, *graph.bidirected) if rng.random() < 0.8}
        study = replace(study, graph=lm.Graph(graph.nodes, (), tuple(confounded.values())))
    return replace(study, assume=STATED[stated])


def refuted(result, seed):
    """The proved pairs of a map against which some attack finds a second model."""
    study, found = result.study, set()
    proved = {pair for pair in study.goal_pairs("all") if result.is_disentangled(*pair)}
    for name, redrawn in attacks.TRUTHS.items():
        if not proved or (study.assume.changes and name != "general"):
            break
        # A second truth must confirm a tangent, which rounding can feign in an ill-conditioned one.
        first, second = (attacks.Truth(study, redrawn, np.random.default_rng([seed, draw])) for draw in range(2))
        is_small = first.size <= _MOST_FOR_SLOW_ATTACKS and not study.graph.bidirected
        tangents = [attacks.linear, *[attacks.quadratic] * (is_small and not study.assume.mixing)]
        for attack in tangents:
            if pairs := _pairs(first, attack(first)) & proved - found:
                found |= pairs & _pairs(second, attack(second))
        if not study.assume.mixing:
            found |= _pairs(first, attacks.flows(first) | attacks.flows(second)) & proved
        for pattern in attacks.exchanges(first) if is_small else ():
            mixed = _pairs(first, pattern)
            found |= min(({(names[q], z) for q, z in mixed} & proved for names in _renamings(result)), key=len)
    return found


def _pairs(truth, pattern):
    return {(truth.latent[q], truth.latent[z]) for q, z in np.argwhere(pattern)}


def _renamings(result):
    """The map allows the learned latents to come out in other places, within its `may_swap` sets."""
    for orders in product(*map(permutations, result.may_swap)):
        moved = {
            q: z
            for group, order in zip(result.may_swap, orders, strict=True)
            for q, z in zip(group, order, strict=True)
        }
        yield {latent: moved.get(latent, latent) for latent in result.study.latents}


def counts(stated, first, count):
    total, missed = Counter(), []
    for seed in range(first, first + count):
        result = lm.identify(attacked_study(seed, stated))
        false = refuted(result, seed)
        unmarked = false - result.caveats.keys()
        proved = sum(result.is_disentangled(*pair) for pair in result.study.goal_pairs("all"))
        total.update(proved=proved, fragile=len(result.caveats), false=len(false), unmarked=len(unmarked))
        missed += [seed] * bool(unmarked)
    return {**total, "missed": missed}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=3000, help="that state nothing; other rows get a quarter")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options, lines = parser.parse_args(), []
    for stated in STATED:
        count = options.studies if stated == "nothing" else options.studies // 4
        [row] = measured("soundness", counts, [[stated, options.first, count]])
        lines.append([stated, count, *(row[key] for key in ("proved", "fragile", "false", "unmarked")), row["missed"]])
    print_table(["Assumed", "Studies", "Proofs", "Marked fragile", "Refuted", "Refuted, not marked", "Seeds"], lines)


if __name__ == "__main__":
    main()
