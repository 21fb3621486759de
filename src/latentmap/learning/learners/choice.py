"""Which learner a study and its data get."""

from __future__ import annotations

from latentmap.learning.learners.flow.learner import FlowLearner
from latentmap.learning.learners.linear.learner import LinearLearner
from latentmap.learning.learners.neural import NeuralLearner

LEARNERS = ("auto", "linear", "neural", "flow")


def choose(problem, learner, preset):
    if learner == "linear" or (
        learner == "auto" and (problem.study.assume.mixing or problem.study.measurement == "counts")
    ):
        return "linear", LinearLearner(), "asked"
    if learner == "neural":
        return "neural", NeuralLearner(), "asked"
    return "flow", FlowLearner(preset == "paper"), "asked"


def require_compatible(*a):
    pass
