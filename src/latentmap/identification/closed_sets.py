"""The rules that stated assumptions allow: closed sets, and under a linear mixing, span and score.

Let K be closed. If functions that both models share depend only on U ∪ K, and their gradients have full
rank on U, then they fix the learned U given the learned K. So U ∪ K is closed too. The three rules
differ in the gradients that they count.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from latentmap.identification.assumptions import has_soft_changes
from latentmap.identification.bits import closure, mask_of, members, union
from latentmap.identification.evidence import Block, Evidence, blocks_of
from latentmap.identification.forcing import forced, restricted
from latentmap.identification.independence import Independence
from latentmap.identification.marginals import Family, Marginals
from latentmap.identification.quadratics import ONE, combined
from latentmap.identification.ranks import Row, reduced
from latentmap.identification.special_cases import Caveat
from latentmap.identification.state import Rule, State, Step
from latentmap.study import Study


def stated_rule(study: Study) -> Rule | None:
    """The strongest of the three rules that the study's assumptions allow."""
    assume = study.assume
    if assume.mixing:
        return "score" if assume.mechanisms else "span"
    return "closed sets" if assume.changes else None


class ClosedSets:
    """Without `changes: general`, datasets with a soft change are passed over, so that one never loses a proof.

    In a special `case` the gradients are that model's own, so every dataset counts.

    Attributes:
        families: For each step taken, the functions that it could draw on.
    """

    def __init__(self, evidence: Evidence, independence: Independence, rule: Rule, case: Caveat | None = None) -> None:
        self.evidence, self.rule, self.case, study = evidence, rule, case, evidence.study
        takes_soft = study.assume.changes or case
        usable = [name for name, *_ in study.regimes if takes_soft or not has_soft_changes(study, name)]
        self.marginals = Marginals(evidence, independence, usable, case.unchanged if case else ())
        self.families: dict[Step, list[Family]] = {}
        self._gradients: dict[frozenset[tuple[int, int]], list[Row[int]]] = {}

    def apply(self, state: State) -> bool:
        """Whether anything was removed. The dearer functions are formed only when the cheaper ones remove nothing."""
        evidence = self.evidence
        largest_without = {z: evidence.everything & ~closure(z, state.dependents) for z in evidence.span.values()}
        undecided = {z: closed for z, closed in largest_without.items() if z | closed != evidence.everything}
        if not undecided:
            return False
        sets = [evidence.everything, *filter(None, dict.fromkeys(largest_without.values()))]
        before, families = len(state.steps), list[Family]()
        of_all_latents, of_marginals = [Family(evidence.everything)], map(Family, sets[1:])
        for further in (of_all_latents, of_marginals, self._means(sets)):
            families = [*families, *further]
            blocks = self.blocks(families)
            for z, closed in undecided.items():
                fixed = self.fixed(blocks, z, closed)
                outside = evidence.everything & ~fixed & ~closed
                if lost := union(state.dep, fixed) & outside:
                    state.apply(step := Step(self.rule, fixed, lost, (z, closed)))
                    self.families[step] = families
            if len(state.steps) > before:
                return True
        return False

    def blocks(self, families: Iterable[Family]) -> list[Block]:
        distinct = {frozenset(row.items()): row for family in families for row in self.marginals.contrasts(family)}
        return blocks_of(list(reduced(distinct.values()).values()), self.marginals.scopes)

    def fixed(self, blocks: Sequence[Block], without: int, closed: int) -> int:
        """The largest U, apart from `without`, that the functions of U ∪ `closed` fix."""
        evidence = self.evidence
        unknowns = evidence.everything & ~closed & ~without & ~evidence.shortened
        while unknowns:
            blocks = [block for block in blocks if block.scope & unknowns]
            rows = (row for block in blocks for row in self._gradients_within(block, unknowns | closed))
            loose = unknowns & ~mask_of(forced(restricted(rows, unknowns)))
            if not loose:
                break
            unknowns &= ~union(evidence.siblings, loose)
        return unknowns

    def _means(self, sets: list[int]) -> Iterator[Family]:
        for given in sets[1:]:
            larger = [closed for closed in sets if closed != given and not given & ~closed]
            for dataset in self.marginals.datasets_to_average_in(given):
                yield from (Family(closed, given, dataset) for closed in larger)

    def _gradients_within(self, block: Block, allowed: int) -> Iterator[Row[int]]:
        marginals = self.marginals
        leaving = frozenset(piece for piece in block.factors if marginals.scopes[piece] & ~allowed)
        for contrast in block.cancelling(leaving):
            yield from self._gradients_of(contrast)
        if self.rule == "score":
            # With nonlinear mechanisms, a contrast's gradients span every coordinate that it varies with.
            for contrast in block.cancelling(leaving.union(filter(self._may_span_less, block.factors))):
                varying = mask_of(q for row in self._gradients_of(contrast) for q in row)
                yield from ({q: 1} for q in members(varying))

    def _may_span_less(self, piece: int) -> bool:
        """Nonlinear mechanisms say nothing of means, of how confounders act, or of how a soft change does."""
        marginals = self.marginals
        if marginals.is_mean(piece):
            return True
        if self.case is None:
            return False
        is_softened = any(mechanism.kind in ("soft", "shift") for mechanism in marginals.mechanisms(piece))
        return marginals.is_confounded(piece) or (is_softened and bool(self.case.unchanged))

    def _gradients_of(self, contrast: Row[int]) -> list[Row[int]]:
        """At one point; or, where the mixing is linear and so the same at all points, the span of them all."""
        key, marginals = frozenset(contrast.items()), self.marginals
        if key not in self._gradients:
            form = combined((weight, marginals.form(piece)) for piece, weight in contrast.items())
            rows = [marginals.model.gradient(form)] if self.rule == "closed sets" else form.values()
            self._gradients[key] = list(reduced({q: x for q, x in row.items() if q != ONE} for row in rows).values())
        return self._gradients[key]
