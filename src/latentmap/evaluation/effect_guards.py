"""May a factor be used to compare conditions? The grounds on which it may not, worst first.

It needs one arm that bears all of them out: an arm that targets it, was repeated, is no batch, moves it significantly,
and does so without its strongest replicate too.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latentmap.effects.summary import Summary
from latentmap.errors import listed
from latentmap.evaluation import row_guards
from latentmap.evaluation.guards import Guard, Ruling
from latentmap.stats.matrices import Array
from latentmap.stats.testing import FALSE_DISCOVERY_RATE, q_values

_MOST = 0.5  # of a direction, or of an effect
_SAME_DIRECTION = 0.95  # a cosine
_STAGES = ("targeting", "repeated", "unconfounded", "significant", "steady")


@dataclass(frozen=True, eq=False)
class Replication:
    """What the replicates of a whole fit show."""

    summary: Summary

    @cached_property
    def is_significant(self) -> Array:
        """(arms, factors). All arms count as tests, since a draft chose its targets among them."""
        arms = self.summary.arms
        of_effects = q_values(np.where(arms.is_control[:, None], np.nan, self.summary.effects.intervals()[2]))
        return np.asarray(np.maximum(of_effects, q_values(arms.p_values)[:, None]) <= FALSE_DISCOVERY_RATE)

    def is_steady(self, arm: int, column: int) -> bool:
        """Whether most of the effect remains without the replicate that shows it best."""
        replicates = self.summary.replicates
        own = (replicates.arms == arm) & ~replicates.is_outlier
        shares = np.sort(replicates.effects[own, column] / self.summary.effects.values[arm, column])
        return bool(shares[:-1].mean() > _MOST and not replicates.is_discordant[own].any())


@dataclass(frozen=True, eq=False)
class Case:
    """One scalar latent, with its case and its ruling for single rows."""

    rows: row_guards.Case
    ruling: Ruling
    replication: Replication
    column: int

    @property
    def summary(self) -> Summary:
        return self.replication.summary

    @property
    def is_from_model(self) -> bool:
        """Otherwise its direction was fitted to the arms' changes, and the model has no say in its effects."""
        return bool(np.isfinite(self.summary.factors.units[self.column]))

    @property
    def agreement(self) -> float:
        return float(self.summary.factors.agreement[self.column])

    @cached_property
    def arms(self) -> dict[str, Array]:
        """For each of the stages, the arms that passed it and all before it."""
        arms, column = self.summary.arms, self.column
        masks = [self.summary.factors.targeted[:, column], arms.units > 1, ~arms.is_hidden]
        passed = np.logical_and.accumulate([*masks, self.replication.is_significant[:, column]])
        found = [np.flatnonzero(mask) for mask in passed]
        steady = np.array([arm for arm in found[-1].tolist() if self.replication.is_steady(arm, column)], np.intp)
        return dict(zip(_STAGES, [*found, steady], strict=True))

    def named(self, stage: str) -> str:
        """The conditions of those arms, the strongest first."""
        arms = sorted(self.arms[stage], key=lambda arm: -abs(self.summary.effects.values[arm, self.column]))
        return listed(dict.fromkeys(self.summary.arms.conditions[arm] for arm in arms), 3)


def _none_is(stage: str, sentence: str) -> Callable[[Case], list[str]]:
    """Objects where this stage loses the last arm. The sentence names those that came so far."""
    before = _STAGES[_STAGES.index(stage) - 1]
    return lambda case: (
        [sentence.format(case.named(before))] if len(case.arms[before]) and not len(case.arms[stage]) else []
    )


def _contradicted(case: Case) -> Iterator[str]:
    """A draft's conditions are expected to keep a part of their own, which the checks of rows hold against it."""
    if case.ruling.verdict == "contradicted" and (case.is_from_model or not case.rows.evidence.study.drafted):
        yield case.ruling.reasons[0]


def _no_target(case: Case) -> Iterator[str]:
    if not len(case.arms["targeting"]):
        yield "No condition targets it, so no replicate can confirm its direction."


def _own_transcript(case: Case) -> Iterator[str]:
    """A direction that is fitted to the arms' changes leaves the transcripts out, and stands on what remains."""
    share = case.summary.factors.own_shares[case.column]
    if share > _MOST and (case.is_from_model or not case.agreement >= _MOST):
        yield f"{share:.0%} of its change is its targets' own transcripts, which show only that a knock-down worked."


def _unrepeated_direction(case: Case) -> Iterator[str]:
    if len(case.arms["significant"]) and not case.agreement >= _MOST:
        yield f"Its direction hardly returns: two halves of the replicates agree with a cosine of {case.agreement:.2f}."


def _twin(case: Case) -> Iterator[str]:
    if (cosine := case.summary.factors.overlaps[case.column]) > _SAME_DIRECTION and not case.is_from_model:
        yield f"Its direction is almost that of another factor, with a cosine of {cosine:.2f}."


def _unsettled_model(case: Case) -> Iterator[str]:
    for check in case.rows.checks if case.is_from_model else ():
        if check.kind in ("convergence", "agreement", "curvature") and check.outcome == "failed":
            yield f"Its effects are read with the model, and {check.message}."


def _no_proof(case: Case) -> Iterator[str]:
    if case.is_from_model and case.rows.latent not in case.rows.evidence.promised:
        yield "Its effects are read with the model, in which it may be a mixture of all the latents."


def _no_unit(case: Case) -> Iterator[str]:
    if case.summary.replicates.kind == "blocks":
        yield "No unit is named, so an effect cannot be told from a difference between two wells or days."


GUARDS: tuple[Guard[Case], ...] = (
    Guard("a contradicted study", "contradicted", _contradicted, lambda case: case.ruling.advice),
    Guard("no target", "untested", _no_target, "Add a condition that acts on it."),
    Guard(
        "no replicate",
        "untested",
        _none_is("repeated", "There is only one replicate of {}, so nothing shows that its effects would return."),
        "Repeat these conditions in further wells, donors or days.",
    ),
    Guard(
        "a batch",
        "untested",
        _none_is("unconfounded", "The change under {} cannot be told from a batch."),
        "Run these conditions beside controls, in several batches.",
    ),
    Guard("an own transcript", "weak", _own_transcript, "Take it as proof of the knock-down, and not as a program."),
    Guard(
        "no effect",
        "untested",
        _none_is("significant", "It is not moved significantly by {}."),
        "Add replicates or a higher dose, or remove the factor.",
    ),
    Guard(
        "one replicate",
        "weak",
        _none_is("steady", "The effect of {} rests on one replicate."),
        "Look at that replicate for a fault, and repeat the condition.",
    ),
    Guard(
        "a direction that does not return",
        "weak",
        _unrepeated_direction,
        "Its conditions act, but do not rely on which features it moves. Add replicates.",
    ),
    Guard("a twin", "weak", _twin, "Merge the two factors, or measure features that tell them apart."),
    Guard("an unsettled model", "weak", _unsettled_model, lambda case: case.ruling.advice),
    Guard("no proof", "untested", _no_proof, "`latentmap plan` names the experiments that would prove it."),
    Guard("no unit", "untested", _no_unit, "Name the column of wells, donors or days as the study's `unit`."),
)


def support(case: Case) -> Ruling:
    """Of a factor to which nothing objects."""
    reason = (
        f"It is moved significantly by {case.named('steady')}, and its direction returns: two halves of the "
        f"replicates agree with a cosine of {case.agreement:.2f}."
    )
    doubtful = np.setdiff1d(case.arms["targeting"], case.arms["unconfounded"])
    names = listed(dict.fromkeys(case.summary.arms.conditions[arm] for arm in doubtful), 3)
    others = [f"That says nothing of {names}, where a replicate or a control in the same batch is lacking."]
    return Ruling("supported", (reason, *others * bool(names)), "Compare conditions with `effects`.")
