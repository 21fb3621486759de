"""The result of one check that needs no true latents."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from latentmap.stats import testing

Outcome = testing.Outcome | Literal["not run"]


@dataclass(frozen=True)
class Diagnostic:
    """One check of a fit. docs/trust.md explains each kind.

    Attributes:
        kind: mechanism, independence, hardness, continuity, likelihood, curvature, convergence, noise, pinning,
            agreement or overlap.
        subject: What was checked, in a few words.
        value: The size of what was found, in the units that the message gives.
        outcome: "failed" needs an effect that is both significant and large enough to matter, and "passed" needs
            enough rows to have seen one. Otherwise the check is "inconclusive", or was "not run".
        message: What was found, as a clause.
        latents: The latents that the check bears on.
        datasets: Where it failed, the worst first; or the datasets that hardly overlap.
    """

    kind: str
    subject: str
    value: float
    outcome: Outcome
    message: str
    latents: tuple[str, ...] = ()
    datasets: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether the check found no fault. `outcome` tells whether it could have found one."""
        return self.outcome != "failed"

    @property
    def size(self) -> float:
        """The `value` of a mechanism or independence check on one scale: standard deviations."""
        return float((2 * self.value) ** 0.5) if self.kind == "mechanism" else self.value

    @property
    def sentence(self) -> str:
        """The `message` on its own. None starts with a name, whose case would have to stay."""
        return f"{self.message[0].upper()}{self.message[1:]}."

    def to_json(self) -> dict[str, Any]:
        """One entry of `diagnostics` in `latentmap evaluate --json`."""
        return vars(self) | {"passed": self.passed, "latents": list(self.latents), "datasets": list(self.datasets)}
