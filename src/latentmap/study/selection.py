"""From the paper's pairwise S-nodes to domains with labelled shifts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import combinations

from latentmap.errors import LatentmapError


def domains_from(s_nodes: Mapping[tuple[str, str], Iterable[str]]) -> dict[str, dict[str, dict[str, str]]]:
    """The first domain keeps the default mechanisms. Having the same mechanism must be transitive.

    >>> domains_from({("a", "b"): ["X"], ("a", "c"): ["X"]})
    {'a': {'shifts': {}}, 'b': {'shifts': {'X': 'b'}}, 'c': {'shifts': {'X': 'b'}}}
    """
    differing: dict[frozenset[str], list[str]] = {}
    for (a, b), targets in s_nodes.items():
        latents = [targets] if isinstance(targets, str) else list(targets)
        if a == b or set(differing.setdefault(frozenset((a, b)), latents)) != set(latents):
            raise LatentmapError(f"the S-nodes of {a!r} and {b!r} contradict each other", "list each pair once")
    names = list(dict.fromkeys(name for pair in s_nodes for name in pair))
    shifts: dict[str, dict[str, str]] = {name: {} for name in names}
    for latent in dict.fromkeys(latent for latents in differing.values() for latent in latents):
        alike = {a: [b for b in names if latent not in differing.get(frozenset((a, b)), ())] for a in names}
        for middle in names:
            for a, b in combinations(alike[middle], 2):
                if b not in alike[a]:
                    raise LatentmapError(
                        f"the S-nodes contradict each other: {latent!r} differs between {a!r} and {b!r}, "
                        f"yet is the same in each as in {middle!r}",
                        f"add an S-node on {latent!r} between {middle!r} and one of the two",
                    )
            if alike[middle][0] != names[0]:
                shifts[middle][latent] = alike[middle][0]
    return {name: {"shifts": shifts[name]} for name in names}
