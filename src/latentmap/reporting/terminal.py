"""Each kind of result as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from latentmap.errors import counted, listed
from latentmap.reporting.text import table, visible, width, wrapped

if TYPE_CHECKING:
    from latentmap.data.checks import DataCheck
    from latentmap.evaluation.evaluating import Evaluation
    from latentmap.evaluation.scores import Scores
    from latentmap.graph import Graph
    from latentmap.identification.explanation import Explanation
    from latentmap.identification.result import DisentanglementMap
    from latentmap.identification.sensitivity import Sensitivity
    from latentmap.planning.candidates import Experiment
    from latentmap.planning.planner import Plan

_MARKS = {"disentangled": "·", "entangled": "X", "open": "?"}
_LARGEST_MATRIX = 30


def to_text(result: object) -> str:
    # By name, since importing every class would make `identify` wait for numpy.
    return visible("\n\n".join(filter(None, _WRITERS[type(result).__name__](result))))


def goal_lines(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """The pairs, gathered by latent."""
    grouped: dict[str, list[str]] = {}
    for latent, other in pairs:
        grouped.setdefault(latent, []).append(other)
    return [f"{latent} from {listed(others)}" for latent, others in grouped.items()]


def described(experiment: Experiment) -> str:
    changes = [f"{change.kind} intervention on {change.latent}" for change in experiment.dataset.interventions]
    place = f"in {experiment.dataset.domain}"
    if experiment.new_domain:
        shifted = listed(change.latent for change in experiment.new_domain.shifts) or "nothing"
        place = f"in a new domain, {experiment.new_domain.name}, that shifts {shifted}"
    return f"{listed(changes) or 'observation'}{f' {place}' * (experiment.dataset.domain != 'default')}"


def _section(title: str, items: Iterable[str], marker: str = "  ") -> str:
    lines = [wrapped(item, marker) for item in items]
    return "\n".join([title, *lines]) if lines else ""


def _graph(graph: Graph) -> Iterator[str]:
    yield _section(f"{counted(len(graph.nodes), 'node')}:", [", ".join(graph.nodes)])
    yield _section(f"{counted(len(graph.directed), 'directed edge')}:", (f"{a} -> {b}" for a, b in graph.directed))
    yield _section(f"{counted(len(graph.bidirected), 'confounder')}:", (f"{a} <-> {b}" for a, b in graph.bidirected))


def _map(result: DisentanglementMap) -> Iterator[str]:
    latents = result.study.latents
    if len(latents) > _LARGEST_MATRIX:
        lines = (f"{q}: {listed(others, most=12)}" for q, others in result.may_depend_on.items())
        yield _section("Each learned latent may depend on:", lines)
    else:
        is_wide = sum(width(latent) + 2 for latent in latents) > 70
        heads = [str(number) for number in range(1, len(latents) + 1)] if is_wide else list(latents)
        rows = [
            [f"{head:>2} {q}" if is_wide else q, *("=" if q == z else _MARKS[result.status(q, z)] for z in latents)]
            for head, q in zip(heads, latents, strict=True)
        ]
        yield "Can the learned latent (row) depend on the true latent (column)?"
        yield table([["", *heads], *rows])
        yield "  · no: disentangled    X yes: entangled    ? open    = itself"
    yield _section("May come out in each other's places:", (listed(group, most=30) for group in result.may_swap))
    verdicts = {"disentangled": "proved", "entangled": "NOT proved (entangled)", "open": "NOT proved (open)"}
    goals = [(verdict, [pair for pair in result.goals if result.status(*pair) == s]) for s, verdict in verdicts.items()]
    yield _section("Goals:", (f"{line}: {verdict}" for verdict, pairs in goals for line in goal_lines(pairs)))
    rules = ", by the paper's rules alone" * (result.rules == "paper")
    yield _section(f"Assumptions{rules}:", result.assumptions, "  - ")


def _explanation(explanation: Explanation) -> Iterator[str]:
    yield wrapped(explanation.verdict)
    yield "\n".join(wrapped(str(step), f"  {number}. ") for number, step in enumerate(explanation.steps, 1))
    yield "\n".join(map(wrapped, explanation.remarks))
    if explanation.datasets:
        yield wrapped(f"Datasets needed: {', '.join(explanation.datasets)}.")


def _sensitivity(result: Sensitivity) -> Iterator[str]:
    for (latent, other), threats in result.threats.items():
        kinds = {
            "losing the dataset": list(threats.datasets),
            "an added edge": [f"{a} -> {b}" for a, b in threats.edges],
            "an added confounder": [f"{a} <-> {b}" for a, b in threats.confounders],
            "an off-target effect": [f"on {target} in {dataset}" for dataset, target in threats.off_targets],
        }
        lines = [f"{kind}: {'; '.join(items)}" for kind, items in kinds.items() if items]
        yield _section(f"The proof of {latent} from {other} is lost by any one of:", lines or ["no single change"])
    yield _section("Not proved to begin with:", goal_lines(result.unproved))
    yield _section("No goal needs (one at a time):", [", ".join(result.unneeded)] * bool(result.unneeded))


def _plan(plan: Plan) -> Iterator[str]:
    if plan.experiments:
        quality = "which is optimal" if plan.optimal else f"and no plan costs less than {plan.lower_bound:g}"
        yield f"{counted(len(plan.experiments), 'further dataset')} at a cost of {plan.cost:g}, {quality}:"
        yield table([[e.dataset.name, described(e), f"cost {e.cost:g}"] for e in plan.experiments])
    else:
        yield ("No further dataset is needed." if plan.goals_met else "No experiment on offer proves a further goal.")
    yield _section("Proved with these:" if plan.experiments else "Proved already:", goal_lines(plan.reached))
    yield _section("Beyond the budget:", goal_lines(plan.over_budget))
    yield _section("Out of reach of all candidates:", goal_lines(plan.unreachable))


def _check(result: DataCheck) -> Iterator[str]:
    size = f"{counted(sum(result.rows.values()), 'row')} in {counted(len(result.rows), 'dataset')}"
    yield f"{size}: {counted(len(result.findings), 'finding') if result.findings else 'nothing found'}."
    yield "\n".join(wrapped(str(finding), "  - ") for finding in result.findings)


def _scores(scores: Scores) -> Iterator[str]:
    rows = [[q, f"{leak:.3f}", f"{scores.unexplained[q]:.3f}", scores.matching[q]] for q, leak in scores.leak.items()]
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
            [
                name,
                *(
                    f"{value:.3f}"
                    for value in (*(s.mcc_within.get(d, 0) for d in largest), s.mcc, max(s.leak.values()))
                ),
            ]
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
    yield _section("Flagged:", (d.message for d in evaluation.diagnostics if not d.passed), "  - ")
    yield "\n".join(map(wrapped, evaluation.notes))


_WRITERS: dict[str, Callable[[Any], Iterator[str]]] = {
    "Graph": _graph,
    "DisentanglementMap": _map,
    "Explanation": _explanation,
    "Sensitivity": _sensitivity,
    "Plan": _plan,
    "DataCheck": _check,
    "Scores": _scores,
    "Evaluation": _evaluation,
}
