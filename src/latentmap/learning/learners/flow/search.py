"""From rows to a flow: which flows and priors are tried, and which one is kept.

Every choice is made by the validation likelihood. Small models come first, and the search ends as
soon as a richer version of the best one fits no better.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import ceil

from latentmap.learning.learners.flow.alignment import decorrelate
from latentmap.learning.learners.flow.fitter import FlowFitter, Hyperparameters
from latentmap.learning.learners.flow.recipes import FOR_EMBEDDINGS, LINEAR, Recipe, recipes
from latentmap.learning.measurement.flow import FlowDensity
from latentmap.learning.measurement.layers import Linear, NeuralSplines
from latentmap.learning.priors.conditionals import Neural
from latentmap.learning.priors.prior import Prior
from latentmap.learning.priors.structure import given_parents, obeying, unconstrained
from latentmap.study import Study

_ADEQUATE = 0.01  # nats; a gain below this does not call for a richer model
_HOPELESS = 0.2  # nats a coordinate; no refinement makes up for this much
_COST_OF_A_PARAMETER = 0.3  # nats, over all rows
_EXPLORING = Hyperparameters()
_REFINING = Hyperparameters(batch=2048, damping=5e-3)
_POLISHING = Hyperparameters(batch=4096, damping=1e-3, reach=0.1, curvature_rows=4096)
_PAPER = Hyperparameters(batch=4096, rate=1e-4, adam=True, segment_steps=10)
_USUAL_WORK, _WORK_AFTER_CHOOSING = 100, 45  # units of progress


@dataclass(frozen=True)
class Attempt:
    """`runs` names the training runs that led here."""

    recipe: Recipe
    density: FlowDensity
    loss: float = 0
    runs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Found:
    """`second` had an independent start, and `free` a prior that ignores the study. Time may run out before them."""

    best: Attempt
    mechanisms: Prior
    second: FlowDensity | None
    free: FlowDensity | None
    tried: list[Attempt]


class Search:
    """`prior` is "linear", "neural", or "auto" to try both. `effort` scales all training."""

    def __init__(self, fitter: FlowFitter, study: Study, prior: str, effort: float) -> None:
        self.fitter, self.study, self.prior, self.effort = fitter, study, prior, effort
        self.obeying, self.free = obeying(study), unconstrained(study)
        self._length = effort * (1 if fitter.size <= 5 else 0.65)  # each step of a large flow is dear
        self.journal = fitter.trainer.journal
        self.tried: list[Attempt] = []
        self._runs = 0

    def run(self, has_sensor_axes: bool, is_embedding: bool) -> Found:
        self._choose([FOR_EMBEDDINGS] if is_embedding else recipes(self.fitter.size, has_sensor_axes))
        self.journal.expect(_WORK_AFTER_CHOOSING)
        best = self._polished(self._best())
        second = None if self.journal.out_of_time() else self._polished(self._repeated(best.recipe))
        if second and not self.journal.out_of_time() and second.loss < best.loss:
            best, second = second, best
        if is_embedding:  # a long fit drifts along the mixtures that the study leaves free
            decorrelate(best.density, self.fitter.moments(best.density.flow))
        mechanisms = self._mechanisms(best)
        free = None if self.journal.out_of_time() else self._without_the_study(best)
        if self.journal.out_of_time():
            return Found(best, mechanisms, None, None, self.tried)
        return Found(best, mechanisms, second.density if second else None, free, self.tried)

    def run_paper(self) -> Found:
        """Section 5.1.2 as it stands: one start, under the study's prior from the first step."""
        recipe = Recipe("the paper's spline flow", (NeuralSplines, Linear), has_neural_prior=True)
        density = self.fitter.start("paper", recipe.architecture, self.obeying, rotate=False)
        density = self.fitter.with_prior("paper", density.flow, self.obeying, neural=True)
        assert isinstance(density.prior.conditionals, Neural)
        density.prior.conditionals.shape.requires_grad_(False)  # Gaussian noise, as in Eq. 148
        self.journal.expect(_USUAL_WORK)
        best = self._trained(Attempt(recipe, density), "training the paper's model", 300, _PAPER, _USUAL_WORK)
        return Found(best, self._mechanisms(best), None, None, [best])

    def _choose(self, candidates: list[Recipe]) -> None:
        self._start(LINEAR)
        adequate = None
        for recipe in candidates:
            self.journal.expect(_USUAL_WORK)
            leader = self._best()
            flexible = [attempt for attempt in self.tried if attempt.recipe.is_autoregressive]
            flexible_flows_are_hopeless = bool(flexible) and all(map(self._is_hopeless, flexible))
            if not recipe.starts and flexible_flows_are_hopeless:
                continue
            richer_flow_gained_nothing = leader.recipe.architecture == adequate
            # A neural prior can hide what a flow lacks, so it must first beat a more flexible flow.
            prior_was_challenged = bool(flexible) or not leader.recipe.has_neural_prior
            if self.journal.out_of_time() or (richer_flow_gained_nothing and prior_was_challenged):
                return
            if self._is_adequate(self._start(recipe)):
                adequate = self._best().recipe.architecture

    def _without_the_study(self, best: Attempt) -> FlowDensity:
        free = self.fitter.with_prior(self._name(), best.density.flow, self.free, neural=best.recipe.has_neural_prior)
        return self._trained(
            replace(best, density=free), "fitting without the study, to compare", 10, _REFINING, 8
        ).density

    def _mechanisms(self, best: Attempt) -> Prior:
        """For editing: each latent given its parents. Without confounding, that is the prior itself."""
        if not self.study.graph.bidirected:
            return best.density.prior
        is_neural = best.recipe.has_neural_prior
        density = self.fitter.with_prior(self._name(), best.density.flow, given_parents(self.study), neural=is_neural)
        density.flow.requires_grad_(False)
        self._trained(replace(best, density=density), "fitting the mechanisms", 10 if is_neural else 0, _REFINING, 2)
        return density.prior

    def _is_hopeless(self, attempt: Attempt) -> bool:
        return attempt.loss > self._best().loss + _HOPELESS * self.fitter.size

    def _is_adequate(self, attempt: Attempt) -> bool:
        first_curve_gained_nothing = self._best().recipe == LINEAR and len(self.tried) == 2
        if first_curve_gained_nothing:
            attempt = self._best()
        if self._is_hopeless(attempt):
            return False
        if self.prior != "linear":
            neural = self._with_neural_prior(attempt)
            attempt = neural if self.prior == "neural" else min(attempt, neural, key=self._score)
        if attempt.recipe.is_autoregressive or attempt is not self._best():
            return False
        return self._enriched(attempt).loss > attempt.loss - _ADEQUATE

    def _repeated(self, recipe: Recipe) -> Attempt:
        attempt = self._start(replace(recipe, has_neural_prior=False, is_enriched=False))
        attempt = self._with_neural_prior(attempt) if recipe.has_neural_prior else attempt
        return self._enriched(attempt) if recipe.is_enriched else attempt

    def _start(self, recipe: Recipe) -> Attempt:
        """First against a free Gaussian for each regime, then turned to suit the study, then under its prior."""
        fitter, architecture = self.fitter, recipe.architecture
        if recipe.starts:
            steps = ceil(recipe.steps * self.effort)
            density = fitter.best_start(self._name(), architecture, self.free, recipe.starts, steps, work=8)
        else:
            density = fitter.start(self._name(), architecture, self.free, rotate=architecture[0] is Linear)
        attempt = Attempt(recipe, density)
        if not recipe.starts and not recipe.is_linear:
            attempt = self._trained(attempt, "training a flow", 15, _EXPLORING, work=5)
        attempt = replace(attempt, density=fitter.aligned(self._name(), density.flow, self.obeying))
        segments = 0 if recipe.is_linear else 4 if recipe.starts else 10
        return self._kept(self._trained(attempt, "fitting the study's prior", segments, _REFINING, work=3))

    def _with_neural_prior(self, attempt: Attempt) -> Attempt:
        density = self.fitter.with_prior(self._name(), attempt.density.flow, self.obeying, neural=True)
        grown = replace(attempt, recipe=replace(attempt.recipe, has_neural_prior=True), density=density)
        return self._kept(self._trained(grown, "trying a neural prior", 12, _REFINING, work=8))

    def _enriched(self, attempt: Attempt) -> Attempt:
        density = self.fitter.enriched(self._name(), attempt.density)
        grown = replace(attempt, recipe=replace(attempt.recipe, is_enriched=True), density=density)
        return self._kept(self._trained(grown, "trying a richer flow", 8, _REFINING, work=8))

    def _polished(self, attempt: Attempt) -> Attempt:
        return self._trained(attempt, "polishing", 14, _POLISHING, work=12)

    def _trained(self, attempt: Attempt, activity: str, segments: int, how: Hyperparameters, work: float) -> Attempt:
        name = f"{self._name()} {activity}"
        loss = self.fitter.train(name, activity, attempt.density, ceil(segments * self._length), how, work)
        return replace(attempt, loss=loss, runs=(*attempt.runs, name))

    def _kept(self, attempt: Attempt) -> Attempt:
        self.tried.append(attempt)
        return attempt

    def _best(self) -> Attempt:
        allowed = [attempt for attempt in self.tried if attempt.recipe.has_neural_prior or self.prior != "neural"]
        return min(allowed or self.tried, key=self._score)

    def _score(self, attempt: Attempt) -> float:
        """Where validation cannot tell two models apart, the smaller one leaks less."""
        count = sum(int(parameter.count_nonzero()) for parameter in attempt.density.parameters())
        return attempt.loss + _COST_OF_A_PARAMETER * count / len(self.fitter.training)

    def _name(self) -> str:
        self._runs += 1
        return str(self._runs)
