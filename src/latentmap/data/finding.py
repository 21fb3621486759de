"""Something in the data that a user should know of."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """One thing that may hurt a fit.

    Attributes:
        kind: A few words that name it, for programs.
        message: What was found.
        fix: What to do about it.
        columns: The columns that it concerns.
        datasets: The datasets that it concerns.
    """

    kind: str
    message: str
    fix: str
    columns: tuple[str, ...] = ()
    datasets: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.message} Fix: {self.fix}."
