"""What `check` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from latentmap.data.finding import Finding
from latentmap.display import Printable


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
