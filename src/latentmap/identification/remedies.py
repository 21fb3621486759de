"""For a pair that is not proved: why not, and what would prove it."""

from __future__ import annotations

from dataclasses import replace

from latentmap.errors import counted, listed
from latentmap.identification.contrasts import contrasts_without
from latentmap.identification.proof import Pair, Proof
from latentmap.identification.slicing import nearest_first
from latentmap.study import Dataset, Mechanism, Study
from latentmap.study.parts import Kind

_LARGE_STUDY = 100  # latents
_NEAREST_DATASETS = 64


def what_is_missing(proof: Proof, pair: Pair) -> str:
    """Why the first-order rule does not prove the pair."""
    (latent, other), evidence = pair, proof.evidence
    study = evidence.study
    contrasts = contrasts_without(study, [name for name, *_ in study.regimes], [other])
    useful = [c for c in contrasts if any(latent in factor.scope for factor in c.left)]
    if useful:
        involved = {name for contrast in useful for factor in contrast.left for name in factor.scope}
        rivals = [name for name in study.graph.in_order(involved) if not proof.separates(name, other)]
        verb = "involves" if len(useful) == 1 else "involve"
        return (
            f"Of the comparisons in which {other} cancels, {len(useful)} {verb} {latent}. "
            f"That is not enough to single it out among {listed(rivals)}, which may all depend on {other}."
        )
    return f"No comparison of datasets involves {latent} while every factor with {other} cancels."


def searched_part(study: Study, latent: str) -> Study:
    """Where remedies are tried: in a large study, only in a part. What proves a pair there does so in the whole."""
    if len(study.latents) <= _LARGE_STUDY or len(study.regimes) <= _NEAREST_DATASETS:
        return study
    return study.with_datasets(nearest_first(study, [name for name, *_ in study.regimes], latent)[:_NEAREST_DATASETS])


def further_datasets(study: Study, rules: str, pair: Pair) -> str | None:
    """The first of a few small additions to the study that proves the pair."""
    latent, other = pair
    domain = next((dataset.domain for dataset in study.datasets.values()), next(iter(study.domains)))
    options: list[tuple[int, Kind, str]] = [
        (1, "soft", latent),
        (1, "hard", latent),
        (1, "hard", other),
        (2, "soft", latent),
        (study.dims[latent], "hard", latent),
        (study.dims[latent] + 1, "hard", latent),
    ]
    for count, kind, target in dict.fromkeys(options):
        names = [f"\0{number}" for number in range(count)]  # unlike any name that a user would give
        extra = {name: Dataset(name, domain, (Mechanism(target, kind, owner=name),)) for name in names}
        extended = replace(study, datasets={**study.datasets, **extra})
        if target not in study.cannot_intervene and Proof(extended, rules).separates(*pair):
            where = f" in {domain}" if len(study.domains) > 1 else ""
            return f"It would be proved with {counted(count, f'further {kind} intervention')} on {target}{where}."
    return None
