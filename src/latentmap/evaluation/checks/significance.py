"""How a test's result becomes one of three outcomes."""

from __future__ import annotations

from scipy.special import ndtri

from latentmap.evaluation.diagnostics import Outcome

# Both are for all the tests of one kind together (Bonferroni), so a large study raises no more false alarms.
SIGNIFICANT = 1e-3
SUSPICIOUS = 0.02
_POWER = 0.8


def detectable(rows: float, tests: int) -> float:
    """The correlation, or the shift in standard deviations, that so many rows would most likely have shown."""
    return float((ndtri(_POWER) - ndtri(SUSPICIOUS / tests / 2)) / rows**0.5)


def outcome(is_large: bool, p_value: float, tests: int, has_power: bool) -> Outcome:
    if is_large and p_value < SIGNIFICANT / tests:
        return "failed"
    is_suspicious = is_large and p_value < SUSPICIOUS / tests
    return "passed" if has_power and not is_suspicious else "inconclusive"
