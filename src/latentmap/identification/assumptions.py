"""What a map rests on, in words; and the further assumptions that a study can state."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import combinations

from latentmap.errors import LatentmapError, Place, counted
from latentmap.study import Study
from latentmap.study.parts import Assumptions
from latentmap.study.schema import ASSUMABLE

ALWAYS = (
    "The diagram and the intervention targets are right.",
    "One smooth, invertible mixing serves all datasets.",
    "Latents are continuous, with smooth positive densities on one connected support.",
    "Each coordinate of a latent lies on a line: an angle, which wraps round, can break a proof.",
    "Confounders keep their distribution.",
    "Mechanisms that change do so sufficiently (their derivatives are generic). Doses of one treatment need not: "
    "they count as one mechanism, and a proof that takes them for several can be false.",
    "Measurements are exact, or are Poisson counts, or have one known added noise such as a Gaussian. With noise or "
    "counts, the map speaks of the latents that generated a row, not of the estimate that is made from that row.",
)
DRAFTED = (
    "This study is a draft: its graph and targets were estimated from the data. The map rests on those "
    "estimates, and holds only if they are right."
)
# In the order in which they are suggested: the first two say least about the measuring device.
_MEANINGS = {
    "changes": "soft interventions and shifts change a latent's spread and how its causes act on it",
    "mixing": "the features (for counts, their log rates) are linear in the latents, and so is the learner",
    "mechanisms": "no mechanism is linear along any direction of its causes (V1 + V2² is linear along V1)",
}


def in_words(study: Study) -> tuple[str, ...]:
    """All that the study's map assumes."""
    return (*ALWAYS, *(f"Stated ({key}: {ASSUMABLE[key]}): {_MEANINGS[key]}." for key in stated(study.assume)))


def stated(assume: Assumptions) -> list[str]:
    return [key for key in _MEANINGS if asdict(assume)[key]]


def as_line(assume: Assumptions) -> str:
    """As it is written in a study file, with what it means."""
    keys = stated(assume)
    entries = ", ".join(f"{key}: {ASSUMABLE[key]}" for key in keys)
    return f"`assume: {{{entries}}}`, which states that {'; and that '.join(_MEANINGS[key] for key in keys)}"


def has_soft_changes(study: Study, dataset: str) -> bool:
    """Whether the dataset has a soft intervention or a shift."""
    return any(change.kind != "hard" for change in study.changes(dataset).values())


def between(least: Assumptions, most: Assumptions | None = None) -> Iterator[Assumptions]:
    """Each set of assumptions from `least` to `most`, or to all there are; the smaller first.

    `mechanisms` is never added without `mixing`, since no rule uses it alone.
    """
    further = [key for key in (_MEANINGS if most is None else stated(most)) if key not in stated(least)]
    for count in range(len(further) + 1):
        for keys in combinations(further, count):
            assume = replace(least, **{key: ASSUMABLE[key] for key in keys})
            if assume.mixing or "mechanisms" not in keys:
                yield assume


def fits(assume: Assumptions, study: Study) -> bool:
    """False for a linear mixing into fewer features than the latents have dimensions, which cannot be undone."""
    return not assume.mixing or study.features is None or len(study.features) >= sum(study.dims.values())


def require_consistent(study: Study) -> None:
    """Refuses assumptions that are unknown, or that the rest of the study rules out."""
    place = Place(detail="assume")
    for key, value in asdict(study.assume).items():
        if value not in (None, ASSUMABLE[key]):
            raise LatentmapError(f"`{key}` cannot be {value!r}", f"write {ASSUMABLE[key]}, or leave it out", place)
    if not fits(study.assume, study):
        raise LatentmapError(
            f"`mixing: linear` contradicts `features`: no linear mixing of {sum(study.dims.values())} latent "
            f"dimensions into {counted(len(study.features or ()), 'feature')} can be undone",
            "list more features, or fewer latents",
            place,
        )
