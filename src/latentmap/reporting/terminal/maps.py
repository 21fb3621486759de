"""Graphs, maps and their reasons as text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from latentmap.errors import counted, listed
from latentmap.identification.assumptions import DRAFTED
from latentmap.identification.fragility import by_caveat
from latentmap.identification.proof import Pair
from latentmap.identification.special_cases import Caveat
from latentmap.reporting.text import goal_lines, section, table, width, wrapped

if TYPE_CHECKING:
    from latentmap.graph import Graph
    from latentmap.identification.explanation import Explanation
    from latentmap.identification.result import DisentanglementMap
    from latentmap.identification.sensitivity import Sensitivity

_MARKS = {"disentangled": "·", "fragile": "!", "entangled": "X", "open": "?", "itself": "="}
_VERDICTS = {
    "disentangled": "proved",
    "fragile": "proved (fragile)",
    "entangled": "NOT proved (entangled)",
    "open": "NOT proved (open)",
}
_LARGEST_MATRIX = 30


def fragile_sections(caveats: Mapping[Pair, Caveat]) -> Iterator[str]:
    for caveat, pairs in by_caveat(caveats).items():
        yield section(wrapped(f"Fragile: these proofs fail {caveat.fails}:"), goal_lines(pairs))


def _graph(graph: Graph) -> Iterator[str]:
    yield section(f"{counted(len(graph.nodes), 'node')}:", [", ".join(graph.nodes)])
    yield section(f"{counted(len(graph.directed), 'directed edge')}:", (f"{a} -> {b}" for a, b in graph.directed))
    yield section(f"{counted(len(graph.bidirected), 'confounder')}:", (f"{a} <-> {b}" for a, b in graph.bidirected))


def _map(result: DisentanglementMap) -> Iterator[str]:
    latents = result.study.latents
    if result.study.drafted:
        yield wrapped(DRAFTED)
    if len(latents) > _LARGEST_MATRIX:
        lines = (f"{q}: {listed(others, most=12)}" for q, others in result.may_depend_on.items())
        yield section("Each learned latent may depend on:", lines)
    else:
        is_wide = sum(width(latent) + 2 for latent in latents) > 70
        heads = [str(number) for number in range(1, len(latents) + 1)] if is_wide else list(latents)
        rows = [
            [f"{head:>2} {q}" if is_wide else q, *(_MARKS[result.cell(q, z)] for z in latents)]
            for head, q in zip(heads, latents, strict=True)
        ]
        yield "Can the learned latent (row) depend on the true latent (column)?"
        yield table([["", *heads], *rows])
        fragile = "    ! no, but the proof is fragile" if result.caveats else ""
        yield f"  · no: disentangled{fragile}    X yes: entangled    ? open    = itself"
    yield from fragile_sections(result.caveats)
    yield section("May come out in each other's places:", (listed(group, most=30) for group in result.may_swap))
    goals = [(verdict, [pair for pair in result.goals if result.cell(*pair) == s]) for s, verdict in _VERDICTS.items()]
    yield section("Goals:", (f"{line}: {verdict}" for verdict, pairs in goals for line in goal_lines(pairs)))
    rules = ", by the paper's rules alone" if result.rules == "paper" else ""
    yield section(f"Assumptions{rules}:", result.assumptions, "  - ")


def _explanation(explanation: Explanation) -> Iterator[str]:
    yield wrapped(explanation.verdict)
    yield "\n".join(wrapped(str(step), f"  {number}. ") for number, step in enumerate(explanation.steps, 1))
    yield "\n".join(map(wrapped, explanation.remarks))
    if explanation.datasets:
        yield wrapped(f"Datasets needed: {', '.join(explanation.datasets)}.")


def _sensitivity(result: Sensitivity) -> Iterator[str]:
    if result.drafted:
        yield wrapped(DRAFTED)
    for (latent, other), threats in result.threats.items():
        kinds = {
            "losing the dataset": list(threats.datasets),
            "an added edge": [f"{a} -> {b}" for a, b in threats.edges],
            "an added confounder": [f"{a} <-> {b}" for a, b in threats.confounders],
            "an off-target effect": [f"on {target} in {dataset}" for dataset, target in threats.off_targets],
            "withdrawing the assumption on": list(threats.assumptions),
        }
        lines = [f"{kind}: {'; '.join(items)}" for kind, items in kinds.items() if items]
        proof = "fragile proof" if (latent, other) in result.fragile else "proof"
        yield section(f"The {proof} of {latent} from {other} is lost by any one of:", lines or ["no single change"])
        if threats.fragile_without:
            yield wrapped(f"It becomes fragile without any one of: {'; '.join(threats.fragile_without)}.")
    yield from fragile_sections(result.fragile)
    yield section("Not proved to begin with:", goal_lines(result.unproved))
    yield section("No goal needs (one at a time):", filter(None, [", ".join(result.unneeded)]))


WRITERS = {"Graph": _graph, "DisentanglementMap": _map, "Explanation": _explanation, "Sensitivity": _sensitivity}
