"""From all the steps that the rules took to the few that one removal rests on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

from latentmap.identification.bits import mask_of, members
from latentmap.identification.closed_sets import ClosedSets
from latentmap.identification.evidence import Evidence
from latentmap.identification.fixed_point import Rules
from latentmap.identification.independence import Independence
from latentmap.identification.marginals import Family
from latentmap.identification.minimal import minimal_subset
from latentmap.identification.proof import Pair, Proof
from latentmap.identification.state import State, Step
from latentmap.study import Study

_MANY_DATASETS = 40

Entry = tuple[int, int]
"""(q, z): the learned coordinate q does not depend on the true coordinate z."""


@dataclass
class Use:
    """The part of step `number` that is needed, with the datasets and the earlier steps that it takes.

    A step of closed sets, span or score draws on `families`, and shows that they fix `fixed` given `closed`.
    """

    number: int
    step: Step
    datasets: list[str]
    premises: set[int] = field(default_factory=set)
    families: list[Family] = field(default_factory=list)
    fixed: int = 0
    closed: int = 0


def smallest_study(proof: Proof, pair: Pair) -> Study:
    """The study with only those datasets that the pair's proof cannot do without."""
    study = proof.evidence.study
    around = {*study.graph.ancestors([pair[0]]), *study.graph.c_component(pair[0])}

    def suffices(kept: list[str]) -> bool:
        return Proof(study.with_datasets(kept), proof.rule_set).separates(*pair)

    def remoteness(name: str) -> tuple[bool, int, int]:
        changes = study.changes(name).keys()
        return bool(changes) and pair[0] not in changes, len(changes - around), len(changes)

    names = sorted((name for name, *_ in study.regimes), key=remoteness)
    if len(names) > _MANY_DATASETS:
        names, count = nearest_first(study, names, pair[0]), 4
        while count < len(names) and not suffices(names[:count]):
            count *= 2
        names = names[:count]
    needed = minimal_subset(names, suffices)
    return study.with_datasets(name for name in study.datasets if name in needed)


def nearest_first(study: Study, names: list[str], latent: str) -> list[str]:
    """The datasets, by how many edges lie between what they change and the latent."""
    graph, distance = study.graph, {latent: 0}
    for node in (queue := [latent]):
        for other in (*graph.parents[node], *graph.children[node], *graph.spouses[node]):
            if other not in distance:
                distance[other] = distance[node] + 1
                queue.append(other)

    def farthest_change(name: str) -> int:
        return max((distance.get(changed, len(distance)) for changed in study.changes(name)), default=-1)

    return sorted(names, key=farthest_change)


def uses_for(proof: Proof, pair: Pair) -> list[Use]:
    """In the order in which they were taken."""
    evidence, steps = proof.evidence, proof.outcome.steps
    removed_by = {entry: number for number, step in enumerate(steps) for entry in _entries(step.learned, step.true)}
    wanted: dict[int, list[Entry]] = {}
    for entry in _entries(*(evidence.span[latent] for latent in pair)):
        if entry in removed_by:
            wanted.setdefault(removed_by[entry], []).append(entry)

    @cache
    def rules_on(datasets: tuple[str, ...]) -> Rules:
        fewer = Evidence(evidence.study.with_datasets(datasets), like=evidence)
        return Rules(Independence(fewer, proof.rules.paper_only))

    uses = []
    while wanted:
        number = max(wanted)
        entries = wanted.pop(number)
        step = steps[number]._replace(learned=mask_of(q for q, _ in entries), true=mask_of(z for _, z in entries))
        known = [entry for entry, by in removed_by.items() if by < number]
        closed_sets = proof.rules.closed_sets
        if closed_sets and step.rule == closed_sets.rule:
            premises, use = _closed_set_use(closed_sets, closed_sets.families[steps[number]], number, step, known)
        else:
            premises, datasets = _support(proof, step, known, rules_on)
            use = Use(number, step, datasets)
        for entry in premises:
            wanted.setdefault(removed_by[entry], []).append(entry)
        use.premises = {removed_by[entry] for entry in premises}
        uses.append(use)
    return uses[::-1]


def _closed_set_use(
    rule: ClosedSets, offered: list[Family], number: int, step: Step, known: list[Entry]
) -> tuple[list[Entry], Use]:
    """The step rests on the closedness of the sets that it uses."""
    without, closed = step.about

    def suffices(families: list[Family], given: int = closed) -> bool:
        fixed = rule.fixed(rule.blocks(families), without, given)
        return not step.learned & ~fixed and not step.true & fixed

    families = minimal_subset(offered, suffices)
    closed = 0 if suffices(families, 0) else closed
    sets = {closed, *(family.closed for family in families), *(family.given for family in families)}
    premises = [(q, z) for q, z in known if any(inside >> q & 1 and not inside >> z & 1 for inside in sets)]
    fixed = rule.fixed(rule.blocks(families), without, closed)
    return premises, Use(number, step, list(rule.marginals.changes), families=families, fixed=fixed, closed=closed)


def _support(
    proof: Proof, step: Step, known: list[Entry], rules_on: Callable[[tuple[str, ...]], Rules]
) -> tuple[list[Entry], list[str]]:
    evidence = proof.evidence
    if step.rule == "independence":
        v, closed, cut = step.about
        blanket = proof.rules.independence.blanket(v, closed, cut)
        premises = [
            (q, z)
            for q, z in known
            if (closed >> q & 1 and not closed >> z & 1)
            or (q == v and not closed >> z & 1)
            or (blanket >> q & 1 and step.true >> z & 1)
        ]
        return premises, [evidence.cuts[cut]]
    relevant = [entry for entry in known if entry[1] in step.about]
    names = [name for name, *_ in evidence.study.regimes]
    if not _follows(proof.rules, step, relevant):  # the fallback's removals hold for a whole group, not one step
        return relevant, names

    def from_datasets(entries: list[Entry], kept: list[str]) -> bool:
        return _follows(rules_on(tuple(sorted(kept))), step, entries)

    premises = minimal_subset(relevant, partial(_follows, proof.rules, step))
    return premises, minimal_subset(names, partial(from_datasets, premises))


def _follows(rules: Rules, step: Step, entries: list[Entry]) -> bool:
    state = State(rules.evidence.size)
    for q, z in entries:
        state.apply(Step(step.rule, 1 << q, 1 << z, ()))
    if step.rule == "first order":
        [z] = step.about
        return not step.learned & ~rules.first_order.forced(z, state.dependents[z])
    i, j = step.about
    return any(found.learned == step.learned for found in rules.second_order.consequences(state, i, j, i))


def _entries(learned: int, true: int) -> list[Entry]:
    return [(q, z) for q in members(learned) for z in members(true)]
