"""What a draft says of one condition or edge, and how sure it is."""

from __future__ import annotations

from dataclasses import dataclass

STABLE = 0.75  # the share of the resampled halves that must agree
_POOR_FIT = 0.6  # the share of a change that its factors must explain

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
class Condition:
    """One label of the screen.

    Attributes:
        latents: The factors that it hits. It has none if it could not be told from the control.
        rows: How many rows have the label.
        effect: How far it moves the mean, in standard deviations of a row along that direction.
        spread: If it changes only a factor's spread: the standard deviation, as a multiple of the control's.
        explained: The share of its change that lies along its factors.
        stability: The share of random halves of the rows that place it alike.
        detectable: The effect that its rows would have shown four times in five.
    """

    latents: tuple[str, ...]
    rows: int
    effect: float
    spread: float | None
    explained: float
    stability: float
    detectable: float

    @property
    def is_weak(self) -> bool:
        """Whether the placing changes with the rows, or leaves much of the change unexplained."""
        return self.stability < STABLE or self.fits_poorly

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


def _verdict(stability: float, is_weak: bool) -> str:
    return f"stability {stability:.0%}" + (", weak" if is_weak else "")
