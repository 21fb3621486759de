"""What is proved: the map's cells with their reasons, and the pictures of the study."""

from __future__ import annotations

from dataclasses import dataclass

from latentmap.identification.assumptions import DRAFTED
from latentmap.identification.explanation import Explanation
from latentmap.identification.proof import Pair
from latentmap.identification.result import DisentanglementMap
from latentmap.study import Study

LARGEST_DRAWN = 80  # latents; of more, the map is a list
_EXAMPLE_COORDINATES, _EXAMPLE_REGIMES = 5, 12  # of a larger study, a counterexample is too long to read
_EXPLAINING = 150_000  # latents times changed mechanisms, summed over the pairs that get a whole proof


@dataclass(frozen=True)
class Proofs:
    """`free` are the factors that are proved free of all others. `cells` is None where the map is too large to draw."""

    free: list[str]
    warnings: list[str]
    cells: dict[Pair, Explanation] | None
    examples: dict[Pair, str]


def proofs_of(study: Study, result: DisentanglementMap) -> Proofs:
    return Proofs(
        free=[latent for latent in study.latents if result.may_depend_on[latent] == (latent,)],
        warnings=[warning for warning in result.warnings if warning != DRAFTED],
        cells=_explanations(result, study.goal_pairs()) if len(study.latents) <= LARGEST_DRAWN else None,
        examples=_examples(result),
    )


def _explanations(result: DisentanglementMap, goals: tuple[Pair, ...]) -> dict[Pair, Explanation]:
    """In a large study, the goals and as many other pairs as is quick get a whole proof; the rest an outline."""
    study = result.study
    pairs = dict.fromkeys([*goals, *study.goal_pairs("all")])
    changes = sum(len(study.changes(name)) for name, *_ in study.regimes)
    whole = _EXPLAINING // (len(study.latents) * (changes + 1))
    return {pair: result.explain(*pair, brief=number >= whole) for number, pair in enumerate(pairs)}


def _examples(result: DisentanglementMap) -> dict[Pair, str]:
    if sum(result.study.dims.values()) > _EXAMPLE_COORDINATES or len(result.study.regimes) > _EXAMPLE_REGIMES:
        return {}
    found = {(q, z): result.counterexample(q, z) for q, others in result.entangled_with.items() for z in others}
    return {pair: str(example) for pair, example in found.items() if example}
