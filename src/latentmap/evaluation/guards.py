"""A verdict is the first objection in a table of guards, and `supported` where none objects."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeVar

Kind = Literal["supported", "weak", "contradicted", "untested"]
KINDS: tuple[Kind, ...] = ("supported", "weak", "contradicted", "untested")

Case = TypeVar("Case")


@dataclass(frozen=True)
class Guard(Generic[Case]):
    """One ground on which `supported` is withheld.

    Attributes:
        name: What it looks for, in a few words.
        verdict: What it makes of a latent, unless an earlier guard objects too.
        reasons: Its objections to a case, as sentences. There are none where it does not apply.
        advice: What to do about them.
    """

    name: str
    verdict: Kind
    reasons: Callable[[Case], Iterable[str]]
    advice: str | Callable[[Case], str]


class Ruling(NamedTuple):
    """Of the `reasons`, the decisive one is first."""

    verdict: Kind
    reasons: tuple[str, ...]
    advice: str


def objections(guards: Sequence[Guard[Case]], case: Case) -> Ruling | None:
    """None if no guard objects."""
    found = [(guard, reasons) for guard in guards if (reasons := tuple(guard.reasons(case)))]
    if not found:
        return None
    decisive, distinct = found[0][0], dict.fromkeys(reason for _, own in found for reason in own)
    advice = decisive.advice if isinstance(decisive.advice, str) else decisive.advice(case)
    return Ruling(decisive.verdict, tuple(distinct), advice)
