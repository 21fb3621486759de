"""Scores and evaluations as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from latentmap.errors import counted, listed
from latentmap.reporting.text import one_line, section, table, width, wrapped
from latentmap.study.nuisance import without_nuisance

if TYPE_CHECKING:
    from latentmap.evaluation.evaluating import Evaluation
    from latentmap.evaluation.scores import Scores

_WIDEST_MATRIX = 12
_WIDEST_NAME = 24
_CHECKS_SHOWN = 8
_LARGE_LEAK = 0.1  # more than a supported latent may have
_SHARED_FROM = 4  # further latents
_SAID_ONCE_FROM = 2  # a caveat of so many latents stands under the verdicts, and not in each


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
    yield wrapped(evaluation.headline)
    from latentmap.evaluation.verdicts import QUESTIONS  # importing numpy at the top would make `identify` wait

    yield "\n".join([QUESTIONS["effects"], *_for_effects(evaluation)])
    yield "\n".join([QUESTIONS["verdict"], *_for_rows(evaluation)])
    if evaluation.repairs:
        lines = (f"{wrapped(repair.change, '  - ')}\n      {one_line(repair.line)}" for repair in evaluation.repairs)
        yield "\n".join(
            ["A hypothesis, to be tested by a new fit: the failed checks pass in a quick refit if you", *lines]
        )
    yield from _checks(evaluation)
    yield section("What no check can see:", evaluation.blind_spots, "  - ")
    if scores := evaluation.scores:
        yield f"Against the truth, on {counted(sum(evaluation.rows.values()), 'held-out row')}:"
        yield from _scores(scores)
        header, *rows = comparison(evaluation, scores)
        shown, known = sum(column.startswith("in ") for column in header), len(scores.mcc_within)
        which = f" in the {shown} largest of {known} datasets" if shown < known else ""
        yield f"Mean correlation (MCC){which}, and the worst leak:\n" + table([header, *rows])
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


def leak_warnings(evaluation: Evaluation) -> dict[str, str]:
    """For each learned latent with a large leak, known from the truth or expected from chance, what to say of it."""
    found: dict[str, str] = {}
    for check in (check for check in evaluation.diagnostics if check.kind == "pinning" and check.value > _LARGE_LEAK):
        if evaluation.verdicts[check.subject].verdict != "untested":  # otherwise its reasons say so
            found[check.subject] = f"Chance alone may leave it a leak of {check.value:.2f}."
    if scores := evaluation.scores:
        for latent, leak in scores.leak.items():
            if leak > _LARGE_LEAK:
                found[scores.matching[latent]] = f"The true latents show a leak of {leak:.2f}: it is not disentangled."
    return found


def _entries(entries: Mapping[str, tuple[str, str]]) -> Iterator[str]:
    """Each latent's verdict and text. Where many latents have the same, it stands once."""
    alike: dict[tuple[str, str], list[str]] = {}
    for latent, entry in entries.items():
        alike.setdefault(entry, []).append(latent)
    room = min(max((width(one_line(latent)) for latent in entries), default=0), _WIDEST_NAME)
    for latent, (verdict, text) in entries.items():
        first, *others = alike[verdict, text]
        is_shared, name = len(others) >= _SHARED_FROM, one_line(latent)
        if latent == first or not is_shared:
            also = f" The same holds for {listed(others, len(others))}." if is_shared else ""
            yield wrapped(text + also, f"{name}{' ' * (room - width(name))}  {verdict:<12}  ")


def _for_effects(evaluation: Evaluation) -> Iterator[str]:
    entries, guarantees = dict[str, tuple[str, str]](), dict[str, list[str]]()
    for latent in without_nuisance(evaluation.map.study).latents:
        found = evaluation.verdicts[latent]
        if found.effects == "supported":
            entries[latent] = found.effects, " ".join(found.effects_reasons)
            guarantees.setdefault(found.guarantee, []).append(latent)
        else:
            entries[latent] = found.effects, " ".join([*found.effects_reasons[:1], found.effects_advice])
    yield from _entries(entries)
    for guarantee, latents in guarantees.items():
        yield wrapped(f"What the map adds for {'each of ' * bool(latents[1:])}{listed(latents)}: {guarantee}")


def _for_rows(evaluation: Evaluation) -> Iterator[str]:
    verdicts, leaks, entries = evaluation.verdicts, leak_warnings(evaluation), {}
    uses = Counter(caveat for found in verdicts.values() for caveat in found.caveats)
    common = [caveat for caveat, count in uses.items() if count >= _SAID_ONCE_FROM]
    for latent, found in verdicts.items():
        is_supported = found.verdict == "supported"
        sentences = [
            *(found.findings if is_supported else found.findings[:1]),
            *([leaks[latent]] if latent in leaks else []),
            *(caveat for caveat in found.caveats if caveat not in common),
            *([] if latent in leaks and is_supported else [found.advice]),
        ]
        entries[latent] = found.verdict, " ".join(sentences)
    yield from _entries(entries)
    for caveat in common:
        yield wrapped(f"{listed(q for q, found in verdicts.items() if caveat in found.caveats)}: {caveat}")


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
