"""From rows to a network: which flows and priors are tried, and which one is kept.

Every choice is made by the validation likelihood. Small models come first, and the search ends as
soon as a richer version of the best one fits no better.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import ceil

from latentmap.learning.alignment import decorrelate
from latentmap.learning.conditionals import given_parents, obeying, unconstrained
from latentmap.learning.network import Architecture, Network
from latentmap.learning.prior import Prior
from latentmap.learning.workbench import Pace, Workbench
from latentmap.study import Study

_ADEQUATE = 0.01  # nats; a gain below this does not call for a richer model
_HOPELESS = 0.2  # nats a coordinate; no refinement makes up for this much
_EXPLORING = Pace()
_REFINING = Pace(batch=2048, damping=5e-3)
_POLISHING = Pace(batch=4096, damping=1e-3, reach=0.1, curvature_rows=4096)
_PAPER = Pace(batch=4096, rate=1e-4, adam=True, segment_steps=10)
PLANNED_WORK = 100


@dataclass(frozen=True)
class Recipe:
    """With `starts`, a scout finds the flow; without, natural gradients from one start do."""

    layers: str
    starts: int = 0
    steps: int = 0
    neural: bool = False
    enriched: bool = False

    def __str__(self) -> str:
        return f"flow {self.layers}{' with more layers' * self.enriched}, {'neural' if self.neural else 'linear'} prior"


@dataclass(frozen=True)
class Attempt:
    """`runs` names the training runs that led here."""

    recipe: Recipe
    network: Network
    loss: float
    runs: tuple[str, ...]


@dataclass(frozen=True)
class Found:
    """`second` had an independent start, and `free` a prior that ignores the study. Time may run out before them."""

    best: Attempt
    mechanisms: Prior
    second: Network | None
    free: Network | None
    tried: list[Attempt]


class Search:
    """`neural` fixes the kind of prior; by default both are tried. `effort` scales all training."""

    def __init__(self, bench: Workbench, study: Study, neural: bool | None, effort: float) -> None:
        self.bench, self.study, self.neural, self.effort = bench, study, neural, effort
        self.obeying, self.free = obeying(study), unconstrained(study)
        self._length = effort * (1 if bench.size <= 5 else 0.65)  # each step of a large flow is dear
        self.journal = bench.trainer.journal
        self.tried: list[Attempt] = []
        self._runs = 0

    def run(self, has_sensor_axes: bool, is_embedding: bool) -> Found:
        self._start(Recipe("l"))
        adequate = None
        for recipe in [Recipe("lal")] if is_embedding else _recipes(self.bench.size, has_sensor_axes):
            rivals = [attempt.loss for attempt in self.tried if "a" in attempt.recipe.layers]
            if not recipe.starts and rivals and min(rivals) > self._best().loss + _HOPELESS * self.bench.size:
                continue
            # A neural prior can hide what a flow lacks, so it must first beat a more flexible flow.
            leader = self._best().recipe
            if self.journal.out_of_time() or (leader.layers == adequate and (rivals or not leader.neural)):
                break
            if self._is_adequate(self._start(recipe)):
                adequate = self._best().recipe.layers
        best = self._polished(self._best())
        second = None if self.journal.out_of_time() else self._polished(self._repeated(best.recipe))
        if second and not self.journal.out_of_time() and second.loss < best.loss:
            best, second = second, best
        if is_embedding:  # a long fit drifts along the mixtures that the study leaves free
            decorrelate(best.network, self.bench.moments(best.network.flow))
        return self._found(best, second)

    def run_paper(self) -> Found:
        """Section 5.1.2 as it stands: one start, under the study's prior from the first step."""
        network = self.bench.start("paper", Architecture("pl"), self.obeying, rotate=False)
        network = self.bench.with_prior("paper", network, self.obeying, neural=True)
        network.prior.shape.requires_grad_(False)  # Gaussian noise, as in Eq. 148
        start = Attempt(Recipe("pl", neural=True), network, 0, ())
        best = self._trained(start, "training the paper's model", 300, _PAPER, work=PLANNED_WORK)
        return Found(best, self._mechanisms(best), None, None, [best])

    def _found(self, best: Attempt, second: Attempt | None) -> Found:
        free, mechanisms = None, self._mechanisms(best)
        if not self.journal.out_of_time():
            network = self.bench.with_prior(self._name(), best.network, self.free, neural=best.recipe.neural)
            attempt = replace(best, network=network)
            free = self._trained(attempt, "fitting without the study, to compare", 10, _REFINING, work=8).network
        is_whole = not self.journal.out_of_time()
        return Found(
            best, mechanisms, second.network if second and is_whole else None, free if is_whole else None, self.tried
        )

    def _mechanisms(self, best: Attempt) -> Prior:
        """For editing: each latent given its parents. Without confounding, that is the prior itself."""
        if not self.study.graph.bidirected:
            return best.network.prior
        network = self.bench.with_prior(
            self._name(), best.network, given_parents(self.study), neural=best.recipe.neural
        )
        network.flow.requires_grad_(False)
        segments = 10 * best.recipe.neural
        return self._trained(
            replace(best, network=network), "fitting the mechanisms", segments, _REFINING, 2
        ).network.prior

    def _is_adequate(self, attempt: Attempt) -> bool:
        if self._best().recipe == Recipe("l") and len(self.tried) == 2:
            attempt = self._best()
        if attempt.loss > self._best().loss + _HOPELESS * self.bench.size:
            return False
        if self.neural is not False:
            neural = self._with_neural_prior(attempt)
            attempt = neural if self.neural else min(attempt, neural, key=self._score)
        if "a" in attempt.recipe.layers or attempt is not self._best():
            return False
        return self._enriched(attempt).loss > attempt.loss - _ADEQUATE

    def _repeated(self, recipe: Recipe) -> Attempt:
        attempt = self._start(replace(recipe, neural=False, enriched=False))
        attempt = self._with_neural_prior(attempt) if recipe.neural else attempt
        return self._enriched(attempt) if recipe.enriched else attempt

    def _start(self, recipe: Recipe) -> Attempt:
        """First against a free Gaussian for each regime, then turned to suit the study, then under its prior."""
        bench, architecture = self.bench, Architecture(recipe.layers)
        if recipe.starts:
            steps = ceil(recipe.steps * self.effort)
            network = bench.scouted(self._name(), architecture, self.free, recipe.starts, steps, work=8)
        else:
            network = bench.start(self._name(), architecture, self.free, rotate=recipe.layers[0] == "l")
        attempt = Attempt(recipe, network, 0, ())
        if not recipe.starts and recipe.layers != "l":
            attempt = self._trained(attempt, "training a flow", 15, _EXPLORING, work=5)
        attempt = replace(attempt, network=bench.aligned(self._name(), network, self.obeying))
        segments = 0 if recipe.layers == "l" else 4 if recipe.starts else 10
        return self._kept(self._trained(attempt, "fitting the study's prior", segments, _REFINING, work=3))

    def _with_neural_prior(self, attempt: Attempt) -> Attempt:
        network = self.bench.with_prior(self._name(), attempt.network, self.obeying, neural=True)
        grown = replace(attempt, recipe=replace(attempt.recipe, neural=True), network=network)
        return self._kept(self._trained(grown, "trying a neural prior", 12, _REFINING, work=8))

    def _enriched(self, attempt: Attempt) -> Attempt:
        layers = "S" + attempt.recipe.layers.replace("lu", "lSu").removesuffix("l") + "LASLAl"
        network = self.bench.enriched(self._name(), attempt.network, layers)
        grown = replace(attempt, recipe=replace(attempt.recipe, enriched=True), network=network)
        return self._kept(self._trained(grown, "trying a richer flow", 8, _REFINING, work=8))

    def _polished(self, attempt: Attempt) -> Attempt:
        return self._trained(attempt, "polishing", 14, _POLISHING, work=12)

    def _trained(self, attempt: Attempt, activity: str, segments: int, pace: Pace, work: float) -> Attempt:
        name = f"{self._name()} {activity}"
        loss = self.bench.train(name, activity, attempt.network, ceil(segments * self._length), pace, work)
        return replace(attempt, loss=loss, runs=(*attempt.runs, name))

    def _kept(self, attempt: Attempt) -> Attempt:
        self.tried.append(attempt)
        return attempt

    def _best(self) -> Attempt:
        allowed = [attempt for attempt in self.tried if attempt.recipe.neural or not self.neural]
        return min(allowed or self.tried, key=self._score)

    def _score(self, attempt: Attempt) -> float:
        """Where validation cannot tell two models apart, the smaller one leaks less."""
        count = sum(int(parameter.count_nonzero()) for parameter in attempt.network.parameters())
        return attempt.loss + 0.3 * count / len(self.bench.training)

    def _name(self) -> str:
        self._runs += 1
        return str(self._runs)


def _recipes(size: int, has_sensor_axes: bool) -> list[Recipe]:
    """Elementwise layers can come first only where each coordinate is still one sensor."""
    front = "" if has_sensor_axes else "l"
    steps, is_small = 40 + 15 * size, size <= 5
    shallow = Recipe(f"{front}ulul", 24 if is_small else 6, steps)
    deep = Recipe(f"{front}ululul", 32 if is_small else 4, steps + 60)
    smooth, general = Recipe("lalalal"), Recipe(f"{front}slaslaslal")
    return [shallow, smooth, deep, general] if size <= 16 else [smooth, general]
