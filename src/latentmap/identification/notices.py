"""The warnings that come with a map."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from latentmap.errors import listed
from latentmap.identification.assumptions import DRAFTED, has_soft_changes
from latentmap.identification.fragility import by_caveat
from latentmap.identification.objections import Objections
from latentmap.identification.proof import Pair, Proof
from latentmap.identification.special_cases import ONE_NOISE, Caveat
from latentmap.identification.swaps import ALWAYS_SEARCHED
from latentmap.study import Study


def on_a_draft(study: Study) -> list[str]:
    return [DRAFTED] if study.drafted else []


def on_the_searches(objections: Objections) -> Iterator[str]:
    proof = objections.proof
    if unsearched := proof.evidence.names(proof.outcome.unsearched):
        yield (
            f"{listed(unsearched)} have over {ALWAYS_SEARCHED} matchings, too many to search. A weaker rule "
            "stood in: the map is sound, but may miss proofs, and may list swaps that cannot happen."
        )
    if objections.searches and not objections.is_complete:
        yield (
            "At this size, the full search for linear counterexamples is made only with --counterexamples. "
            "A pair that is shown as open may have one."
        )


def on_the_assumptions(proof: Proof) -> Iterator[str]:
    """Says so where a stated assumption is not used, or not in full."""
    study = proof.evidence.study
    assume = study.assume
    if proof.rules.paper_only and (assume.mixing or assume.changes):
        yield "The paper's rules make no use of what the study states under `assume`."
    elif assume.mechanisms and not assume.mixing:
        yield "`mechanisms: nonlinear` proves more only together with `mixing: linear`."
    elif assume.mixing and not assume.changes and any(has_soft_changes(study, name) for name in study.datasets):
        general = Proof(replace(study, assume=replace(assume, changes="general")))
        gained = general.proved((q, z) for q, others in proof.may_depend_on.items() for z in others)
        if gained:
            yield (
                "The rules for a linear mixing use datasets with a soft intervention or a shift only if these also "
                "change how causes act. Stating that, as `changes: general` under `assume`, would also prove "
                f"{_in_words(gained)}."
            )


def on_fragile_proofs(caveats: Mapping[Pair, Caveat]) -> Iterator[str]:
    for caveat, pairs in by_caveat(caveats).items():
        remedy = "" if caveat == ONE_NOISE else " If yours do, state `changes: general` under `assume`."
        yield f"Fragile: {_in_words(pairs)}. Such a proof fails {caveat.fails}. It needs {caveat.needs}.{remedy}"


def _in_words(pairs: Iterable[Pair]) -> str:
    return listed(f"{latent} from {other}" for latent, other in pairs)
