"""Scores and evaluations as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from latentmap.errors import counted
from latentmap.reporting.text import one_line, section, table, width, wrapped

if TYPE_CHECKING:
    from latentmap.evaluation.evaluating import Evaluation
    from latentmap.evaluation.scores import Scores

_WIDEST_MATRIX = 12
_WIDEST_NAME = 24
_CHECKS_SHOWN = 8


def _scores(scores: Scores) -> Iterator[str]:
    rows = [[q, scores.leak_text(q), f"{scores.unexplained[q]:.3f}", scores.matching[q]] for q in scores.leak]
    yield table([["true latent", "leak", "unexplained", "learned as"], *rows])
    yield "  leak: R² on all true latents, less R² on those that the map allows. unexplained: 1 − the latter."
    names = list(next(iter(scores.correlation.values())))
    if len(names) <= _WIDEST_MATRIX:
        learned = list(scores.correlation.items())[:_WIDEST_MATRIX]
        matrix = [[q, *(f"{value:5.2f}" for value in row.values())] for q, row in learned]
        yield "Pearson correlation of learned (row) and true (column):\n" + table([["", *names], *matrix])


def _evaluation(evaluation: Evaluation) -> Iterator[str]:
    yield "\n".join(_verdicts(evaluation))
    if evaluation.repairs:
        lines = (f"{wrapped(repair.change, '  - ')}\n      {one_line(repair.line)}" for repair in evaluation.repairs)
        yield "\n".join(["The smallest change to the study that would mend this, to be tested by a new fit:", *lines])
    yield from _checks(evaluation)
    yield section("What no check can see:", evaluation.blind_spots, "  - ")
    if scores := evaluation.scores:
        yield f"Against the truth, on {counted(sum(evaluation.rows.values()), 'held-out row')}:"
        yield from _scores(scores)
        yield "Mean correlation (MCC), and the worst leak:\n" + table(comparison(evaluation, scores))
    yield "\n".join(map(wrapped, evaluation.notes))


def comparison(evaluation: Evaluation, scores: Scores) -> list[list[str]]:
    """The model's `scores` beside the baselines', under a header: within the largest datasets first, then pooled."""
    from latentmap.evaluation.truth import SHOWN_DATASETS  # importing numpy at the top would make `identify` wait

    largest = sorted(scores.mcc_within, key=lambda name: -evaluation.rows[name])[:SHOWN_DATASETS]
    rows = [
        [name, *(f"{s.mcc_within[d]:.3f}" if d in s.mcc_within else "" for d in largest), f"{s.mcc:.3f}", s.leak_text()]
        for name, s in {"this model": scores, **evaluation.baselines}.items()
    ]
    return [["", *(f"in {name}" for name in largest), "pooled", "worst leak"], *rows]


def _verdicts(evaluation: Evaluation) -> Iterator[str]:
    names = {latent: one_line(latent) for latent in evaluation.verdicts}
    room = min(max(map(width, names.values()), default=0), _WIDEST_NAME)
    for latent, found in evaluation.verdicts.items():
        name = names[latent] + " " * (room - width(names[latent]))
        reasons = found.findings if found.verdict == "supported" else found.findings[:1]
        yield f"{name}  {found.verdict:<12}  {one_line(' '.join([*reasons, *found.caveats, found.advice]))}"


def _checks(evaluation: Evaluation) -> Iterator[str]:
    outcomes: dict[str, Counter[str]] = {}
    for check in evaluation.diagnostics:
        outcomes.setdefault(check.kind, Counter())[check.outcome] += 1
    summary = [
        [kind, ", ".join(f"{n} {outcome}" for outcome, n in counts.items())] for kind, counts in outcomes.items()
    ]
    yield "Checks that need no truth:\n" + table(summary)
    for outcome in ("failed", "inconclusive", "not run"):
        messages = [check.message for check in evaluation.diagnostics if check.outcome == outcome]
        if len(messages) > _CHECKS_SHOWN + 1:
            messages = [*messages[:_CHECKS_SHOWN], f"{len(messages) - _CHECKS_SHOWN} more; --json lists them"]
        yield section(f"{outcome.capitalize()}:", messages, "  - ")


WRITERS = {"Scores": _scores, "Evaluation": _evaluation}
