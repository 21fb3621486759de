"""A proof is fragile if the rules no longer give it with the derivatives of a common special model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from latentmap.identification.bits import union
from latentmap.identification.proof import Pair, Proof
from latentmap.identification.special_cases import Caveat, cases_of
from latentmap.study import Study


def proof_through_cases(study: Study, rules: str = "all") -> Proof:
    """The usual proof, reached by way of the special cases, so that it repeats none of their work."""
    proof = None
    for case in cases_of(study):
        proof = Proof(study, rules, case, after=proof)
    return Proof(study, rules, after=proof)


def special_proofs(proof: Proof) -> dict[Caveat, Proof]:
    """The study's proof in each of its special cases, the widest first."""
    study, found = proof.evidence.study, dict[Caveat, Proof]()
    if proof.after is None and cases_of(study):
        proof = proof_through_cases(study, proof.rule_set)
    while proof.after and proof.after.case:
        found[proof.after.case] = proof.after
        proof = proof.after
    return found


def caveats_of(proof: Proof) -> dict[Pair, Caveat]:
    """The fragile proofs, each with the widest case in which it fails."""
    found: dict[Pair, Caveat] = {}
    wider = proof
    for case, special in special_proofs(proof).items():
        if special.start.dep != wider.outcome.dep:  # otherwise it has all there is to have, without the dearer rules
            found, wider = dict.fromkeys(_lost(proof, special), case) | found, special
    index = proof.evidence.study.graph.index
    return {pair: found[pair] for pair in sorted(found, key=lambda pair: (index[pair[0]], index[pair[1]]))}


def by_caveat(caveats: Mapping[Pair, Caveat]) -> dict[Caveat, list[Pair]]:
    grouped: dict[Caveat, list[Pair]] = {}
    for pair, caveat in caveats.items():
        grouped.setdefault(caveat, []).append(pair)
    return grouped


def _lost(proof: Proof, special: Proof) -> Iterator[Pair]:
    """Where the special case allows a further swap, a learned latent may be the one that it swaps with."""
    evidence, usual, weaker = proof.evidence, proof.outcome, special.outcome
    for latent, span in evidence.span.items():
        stands_for = span | union(weaker.swaps, span) & ~union(usual.swaps, span)
        further = union(weaker.dep, stands_for) & ~union(usual.dep, span)
        yield from proof.proved((latent, other) for other in evidence.names(further))
