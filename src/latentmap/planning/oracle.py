"""Asks the engine which goals a choice of experiments proves."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence

from latentmap.identification.minimal import minimal_subset
from latentmap.identification.proof import Pair, Proof
from latentmap.planning.candidates import experiments, extended
from latentmap.study import Candidate, Study

Runs = tuple[int, ...]
"""How often each candidate is run. More runs never lose a proof, which is what all searches rely on."""

COST_TOLERANCE = 1e-9  # so that 0.1 + 0.2 is within a budget of 0.3


class Oracle:
    """`work` counts latents times datasets over all questions so far: a clock that is the same on every machine."""

    effort = 1
    """The work of one question, as a multiple of running the rules once."""

    def __init__(
        self, study: Study, candidates: Sequence[Candidate], pairs: Sequence[Pair], rules: str, tick: Callable[[], None]
    ) -> None:
        self.study, self.candidates, self.pairs, self.rules, self.tick = study, candidates, pairs, rules, tick
        self.most: Runs = tuple(candidate.at_most or 0 for candidate in candidates)
        self.answers: dict[Runs, frozenset[Hashable]] = {}
        self.work = 0

    def met(self, proof: Proof) -> Iterable[Hashable]:
        """The goals that a study with this proof meets. Here they are the pairs."""
        return proof.proved(self.pairs)

    def proved(self, runs: Runs) -> frozenset[Hashable]:
        if runs not in self.answers:
            study = extended(self.study, experiments(self.study, self.candidates, runs))
            self.answers[runs] = frozenset(self.met(Proof(study, self.rules)))
            self.work += self.effort * (len(study.latents) + 2) * (len(study.datasets) + 5)
            self.tick()
        return self.answers[runs]

    def cost(self, runs: Runs) -> float:
        return sum(candidate.cost * times for candidate, times in zip(self.candidates, runs, strict=True))

    def counted(self, chosen: Iterable[int]) -> Runs:
        times = Counter(chosen)
        return tuple(times[number] for number in range(len(self.candidates)))

    def one_by_one(self, runs: Runs) -> list[int]:
        """The candidate of each run, the most promising first: cheap ones, and early repeats before late."""

        def promise(run: tuple[int, int]) -> tuple[int, float, int, bool, int]:
            candidate, repeat = self.candidates[run[0]], run[1]
            is_soft = any(change.kind == "soft" for change in candidate.interventions)
            return max(repeat, 1), candidate.cost, domains.index(candidate.domain), is_soft, repeat

        domains = list(dict.fromkeys(candidate.domain for candidate in self.candidates))
        single = [(number, repeat) for number, times in enumerate(runs) for repeat in range(times)]
        return [number for number, _ in sorted(single, key=promise)]

    def trimmed(self, runs: Runs, goals: frozenset[Hashable]) -> Runs:
        """A part of `runs` that proves these goals, and from which nothing can be dropped."""
        ordered = sorted(self.one_by_one(runs), key=lambda number: self.candidates[number].cost)
        return self.counted(minimal_subset(ordered, lambda chosen: goals <= self.proved(self.counted(chosen))))
