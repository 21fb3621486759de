"""Scores and evaluations as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from latentmap.errors import counted
from latentmap.reporting.text import section, table, wrapped

if TYPE_CHECKING:
    from latentmap.evaluation.evaluating import Evaluation
    from latentmap.evaluation.scores import Scores


def _scores(scores: Scores) -> Iterator[str]:
    rows = [[q, scores.leak_text(q), f"{scores.unexplained[q]:.3f}", scores.matching[q]] for q in scores.leak]
    yield table([["true latent", "leak", "unexplained", "learned as"], *rows])
    yield "  leak: R² on all true latents, less R² on those that the map allows. unexplained: 1 − the latter."
    names = list(next(iter(scores.correlation.values())))
    if len(names) <= 12:
        matrix = [[q, *(f"{value:5.2f}" for value in row.values())] for q, row in scores.correlation.items()]
        yield "Pearson correlation of learned (row) and true (column):\n" + table([["", *names], *matrix])


def _evaluation(evaluation: Evaluation) -> Iterator[str]:
    yield f"On {counted(sum(evaluation.rows.values()), 'held-out row')}:"
    if scores := evaluation.scores:
        yield from _scores(scores)
        largest = sorted(scores.mcc_within, key=lambda name: -evaluation.rows[name])[:4]
        rivals = {"this model": scores, **evaluation.baselines}
        rows = [
            [name, *(f"{s.mcc_within.get(d, 0):.3f}" for d in largest), f"{s.mcc:.3f}", s.leak_text()]
            for name, s in rivals.items()
        ]
        yield "Mean correlation (MCC), and the worst leak:\n" + table(
            [["", *(f"in {d}" for d in largest), "pooled", "leak"], *rows]
        )
    total, passed = (Counter(d.kind for d in evaluation.diagnostics if d.passed or is_all) for is_all in (True, False))
    summary = [
        [kind, "ok" if passed[kind] == count else "FLAGGED", f"{passed[kind]} of {count} passed"]
        for kind, count in total.items()
    ]
    yield "Checks that need no truth:\n" + table(summary)
    yield section("Flagged:", (d.message for d in evaluation.diagnostics if not d.passed), "  - ")
    yield "\n".join(map(wrapped, evaluation.notes))


WRITERS = {"Scores": _scores, "Evaluation": _evaluation}
