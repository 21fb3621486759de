"""What `check` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from latentmap.display import Printable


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


@dataclass(frozen=True, repr=False)
class DataCheck(Printable):
    """Findings warn. Data that cannot be used at all raises an error instead.

    Attributes:
        findings: What may hurt a fit.
        rows: The number of rows of each dataset.
        read: For each file, a sentence on how it was read.
    """

    findings: tuple[Finding, ...]
    rows: Mapping[str, int]
    read: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """What `check --json` prints."""
        findings = [vars(f) | {"columns": list(f.columns), "datasets": list(f.datasets)} for f in self.findings]
        return {"findings": findings, "rows": dict(self.rows), "read": list(self.read)}
