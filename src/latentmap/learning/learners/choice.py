"""Which learner a study and its data get: the simplest that obeys the study.

Likelihood cannot judge this, since a flow wins it by modelling each column's shape. So the linear model is fitted
first, and what it leaves unexplained decides.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from latentmap.data.splitting import VALIDATION
from latentmap.errors import LatentmapError, counted
from latentmap.learning.learners.flow.learner import FlowLearner
from latentmap.learning.learners.linear.learner import WORK, LinearFit, LinearLearner, fit_linear
from latentmap.learning.learners.linear.shifts import ShiftLearner
from latentmap.learning.learners.misfit import NEGLIGIBLE, misfit
from latentmap.learning.learners.neural import NeuralLearner
from latentmap.learning.learners.protocol import Choice, Learner, Problem
from latentmap.learning.priors.structure import Structure, obeying
from latentmap.study import Study

LEARNERS: dict[str, Learner] = {learner.name: learner for learner in (LinearLearner(), NeuralLearner(), FlowLearner())}

_FEWEST_TRAINING_ROWS = 3
_CURVED = 0.025  # of the features' signal
_CURVED_COUNTS = 0.1  # the logarithm of small counts is always a little curved
_CURVATURE_AGAINST_NOISE = 0.5  # with less, straightening the features would hardly show
_BEND_OF_CLUSTERS = 0.05  # an unnamed batch leaves up to this much in a linear model that is right
_LARGEST_FLOW, _LARGEST_NETWORK = 24, 48  # coordinates; beyond these, training takes long and gains little
_EFFORT_OF_A_TRIAL = 1 / 8
_SHARE_OF_PROGRESS = 0.15  # of the progress bar, for the linear fit that decides


def require_compatible(learner: str | Learner, prior: str, preset: str) -> None:
    if learner in ("linear", "neural") and (option := _option_of_the_flow(prior, preset)):
        raise LatentmapError(f"{option} belongs to the flow, not to the {learner} learner", "leave out one of the two")


def choose(problem: Problem, learner: str | Learner, preset: str) -> Choice:
    screen, first = problem.screen, None
    if screen and learner in ("auto", "linear") and not _option_of_the_flow(problem.prior, preset):
        shifts, why = ShiftLearner.of(problem, screen), screen.why
        is_shown = bool(why) or shifts.shows_most_factors(problem)
        if is_shown and not why and screen.is_large:
            why = "The study is large and has no edges"
        elif is_shown and not why:
            _require_rows(problem)
            first = _first_fit("linear", problem)
            if shifts.contradicts(first.fit, problem):
                why = "The likelihood prefers other factors than the draft's"
        if why:
            return Choice(shifts, f"{why}, so the factors are fitted to the changes of the means.")
    _require_rows(problem)
    if option := _option_of_the_flow(problem.prior, preset):
        return Choice(FlowLearner(as_in_paper=preset == "paper"), f"You asked for {option}, which is a flow's.")
    if learner != "auto":
        asked = LinearLearner(first) if first else LEARNERS[learner] if isinstance(learner, str) else learner
        return Choice(asked, f"You asked for the {asked.name} learner.")
    if problem.study.assume.mixing == "linear":
        return Choice(LinearLearner(first), "The study assumes that the mixing is linear.")
    return _by_misfit(problem, first)


def _require_rows(problem: Problem) -> None:
    """The other learners need each dataset's spread, and rows on which to compare models."""
    rows, fix = problem.rows, "leave the choice of learner to `auto`" if problem.screen else None
    if rows.counts.min() < _FEWEST_TRAINING_ROWS:
        name = problem.study.regimes[rows.counts.argmin()][0]
        cause = f"{name!r} has {counted(rows.counts.min(), 'row')} left for training, and this fit needs 3"
        raise LatentmapError(cause, fix or "give it more rows, or more groups; a study without edges needs only one")
    if not (rows.parts == VALIDATION).any():
        raise LatentmapError("no rows are left for validation", fix or "`split_by` needs 3 groups or more")


def _option_of_the_flow(prior: str, preset: str) -> str | None:
    return "the paper's preset" if preset == "paper" else "a neural prior" if prior == "neural" else None


def _first_fit(name: str, problem: Problem) -> LinearFit:
    problem.trainer.journal.expect(WORK, until=_SHARE_OF_PROGRESS)
    return fit_linear(name, problem, obeying(problem.study))


def _by_misfit(problem: Problem, first: LinearFit | None) -> Choice:
    journal, structure = problem.trainer.journal, obeying(problem.study)
    # Where noise cannot be told, the linear model settles slowly, and it is seldom the one that is kept.
    is_trial = not first and not _can_tell_noise(problem.rows.width, problem.study, structure)
    effort = problem.effort * (_EFFORT_OF_A_TRIAL if is_trial else 1)
    first = first or _first_fit("trial" if is_trial else "linear", replace(problem, effort=effort))
    if journal.out_of_time():
        return Choice(LinearLearner(first), "Time ran out before anything but the linear model was tried.")
    return _simplest_adequate(first, problem, structure, reusable=None if is_trial else first)


def _simplest_adequate(first: LinearFit, problem: Problem, structure: Structure, reusable: LinearFit | None) -> Choice:
    linear = LinearLearner(reusable)
    study, is_counted = problem.study, problem.study.measurement == "counts"
    gap, bend = misfit(first.fit, problem.rows, structure.size)
    noise = _noise_share(first, study, structure)
    visibly_curved = first.curvature >= (_CURVED_COUNTS if is_counted else _CURVED)
    features_are_curved = visibly_curved and first.curvature >= _CURVATURE_AGAINST_NOISE * noise
    # Spare features would show a curve. Where they show none, a gap is the study's fault, and a flow would hide it.
    features_are_straight = not visibly_curved and _can_tell_noise(len(first.reduction.noise), study, structure)
    bend_outweighs_noise = bend > max(noise, _BEND_OF_CLUSTERS if features_are_straight else NEGLIGIBLE)
    noiseless_and_unexplained = noise <= NEGLIGIBLE < gap and not features_are_straight
    suits_a_flow = not is_counted and first.fit.prior.structure.size <= _LARGEST_FLOW

    if not features_are_curved and suits_a_flow and (bend_outweighs_noise or noiseless_and_unexplained):
        why = "A linear model does not obey the study, and the data show too little noise to account for that."
        return Choice(FlowLearner(), why)
    if features_are_curved or (bend_outweighs_noise and not is_counted):
        if structure.size > _LARGEST_NETWORK:
            why = "The features are somewhat curved, but the latents are too many for a network to do better."
            return Choice(linear, why)
        why = "The features are curved functions of the latents, which a linear model takes for nuisance."
        return Choice(NeuralLearner(reusable), why)
    if not visibly_curved and gap > max(bend, NEGLIGIBLE):
        why = "The features are hardly curved, but the data depart from the study: `evaluate` tells where."
        return Choice(linear, why)
    if visibly_curved or max(gap, bend) > NEGLIGIBLE:
        why = "A linear model is not exact here, but noise hides more of the latents than curvature does."
        return Choice(linear, why)
    why = "A linear model obeys the study, and leaves no curvature to speak of."
    return Choice(linear, why)


def _noise_share(first: LinearFit, study: Study, structure: Structure) -> float:
    """How much of a typical latent the noise hides. Where it cannot be told, a misfit would pass for it."""
    if not _can_tell_noise(len(first.reduction.noise), study, structure):
        return 0.0
    reliability = first.fit.measurement.reliability(first.fit.prior)
    return float(1 - np.mean(reliability[_in_play(study, structure)]))


def _can_tell_noise(features: int, study: Study, structure: Structure) -> bool:
    """Ledermann's bound: the features have more covariances than a factor model of the latents has parameters."""
    latents = len(_in_play(study, structure))
    return features > latents and (features - latents) ** 2 >= features + latents


def _in_play(study: Study, structure: Structure) -> list[int]:
    """The coordinates of the latents that change or have an edge. The others are nuisance that the user has named."""
    joined = {latent for edge in (*study.graph.directed, *study.graph.bidirected) for latent in edge}
    changing = {i for i, conditionals in enumerate(zip(*structure.table, strict=True)) if len(set(conditionals)) > 1}
    in_play = [i for latent, span in study.spans.items() for i in span if latent in joined or i in changing]
    return in_play or list(range(structure.size))
