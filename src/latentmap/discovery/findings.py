"""What a draft says of one condition or edge, and how sure it is."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

STABLE = 0.75  # the share of the resampled halves that must agree
_POOR_FIT = 0.5  # the share of a change that its factors must explain

WITHOUT_EDGES = (
    "No edges were estimated: where conditions only shift or scale a factor, edges cannot be told from the data. "
    "Each factor is then only the part of a program that its own conditions move, with all that follows from it. "
    "The factors may still cause each other."
)
WITH_EDGES = (
    "The edges rest on your statement that each condition cuts its factor off from its causes, and on effects being "
    "about linear. If conditions only shift their factors, true edges are missed."
)


@dataclass(frozen=True)
class InDomain:
    """What a condition does in one domain.

    Attributes:
        latents: The factors that it hits, the main one first. It has none if it could not be told from the control.
        rows: How many rows it has.
        effect: How far it moves its main factor, in standard deviations of a control row, at its strongest dose.
            Without a factor, this is the length of its change.
        spread: If it changes only a factor's spread: the standard deviation, as a multiple of the control's.
        explained: The share of its change that lies along its factors.
        stability: The share of random halves of its replicates that place it alike. With one replicate there is none.
        detectable: The effect that its replicates would have shown four times in five.
        effects: Its effect on each of its factors, with the sign.
        q: The false discovery rate at which its mean differs from the control's. Without replicates there is none.
        units: Its number of replicates at one dose, where these are units or single rows.
        own_transcript: If it is named after a feature: the change of that feature, in standard deviations.
        turns_at: The dose from which its change takes another direction.
    """

    latents: tuple[str, ...]
    rows: int
    effect: float
    spread: float | None
    explained: float
    stability: float | None
    detectable: float | None
    effects: Mapping[str, float] = field(default_factory=dict)
    q: float | None = None
    units: int | None = None
    own_transcript: float | None = None
    turns_at: float | None = None

    @property
    def is_weak(self) -> bool:
        """Whether the placing changes with the replicates, or leaves much of the change unexplained."""
        return (self.stability is not None and self.stability < STABLE) or self.fits_poorly

    @property
    def fits_poorly(self) -> bool:
        """Whether much of its change lies outside its factors."""
        return bool(self.latents) and self.explained < _POOR_FIT

    @property
    def size(self) -> str:
        """The effect in words."""
        return f"effect {self.effect:.1f}" if self.spread is None else f"spread ×{self.spread:.1f}"

    @property
    def verdict(self) -> str:
        """The stability in words."""
        poorly = ", fits poorly" if self.fits_poorly else ""
        return _verdict(self.stability, self.is_weak) + poorly

    def to_json(self) -> dict[str, Any]:
        """Its part of `discover --json`."""
        values = {one.name: getattr(self, one.name) for one in fields(InDomain)}
        return values | {"latents": list(self.latents), "effects": dict(self.effects), "weak": self.is_weak}


@dataclass(frozen=True)
class Condition(InDomain):
    """One label of the screen. With domains, it has the factors of all, and the figures of its strongest.

    Attributes:
        condition: The condition that the label belongs to, such as a guide's gene. The figures are that one's.
        agreement: Where several labels make one condition: the cosine between this one's change and the others'.
        domains: What it does in each domain, if the screen has any.
    """

    condition: str = ""
    agreement: float | None = None
    domains: Mapping[str, InDomain] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        """Its part of `discover --json`."""
        domains = {name: found.to_json() for name, found in self.domains.items()}
        return super().to_json() | {"condition": self.condition, "agreement": self.agreement, "domains": domains}


@dataclass(frozen=True)
class Edge:
    """An estimated edge or confounder.

    Attributes:
        ends: The cause and the effect, or the confounded pair.
        is_confounder: Which of the two it is.
        weight: The effect in standard deviations, or the correlation that the confounder makes. A factor's positive
            sense is the one in which its first condition moves it.
        stability: The share of random halves of the rows that find it too.
        is_blurred: Whether one of its ends could not be read apart from some other factor.
    """

    ends: tuple[str, str]
    is_confounder: bool
    weight: float
    stability: float
    is_blurred: bool = False

    @property
    def is_weak(self) -> bool:
        """Whether many halves of the rows miss it, or it is blurred."""
        return self.stability < STABLE or self.is_blurred

    @property
    def verdict(self) -> str:
        """The stability in words."""
        return _verdict(self.stability, self.is_weak) + (", blurred" if self.is_blurred else "")

    def __str__(self) -> str:
        return (" <-> " if self.is_confounder else " -> ").join(self.ends)


def _verdict(stability: float | None, is_weak: bool) -> str:
    return ("no replicates" if stability is None else f"stability {stability:.0%}") + (", weak" if is_weak else "")
