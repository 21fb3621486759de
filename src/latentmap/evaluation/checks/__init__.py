"""Checks of a fit that need no true latents."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from latentmap.errors import listed
from latentmap.evaluation.checks import hardness, independence, mechanisms, pinning, precision, shapes, whole
from latentmap.evaluation.diagnostics import Diagnostic
from latentmap.evaluation.evidence import FEWEST_CHECKED, Evidence


def diagnose(evidence: Evidence) -> Iterator[Diagnostic]:
    yield from _skipped(evidence)
    if evidence.samples:
        curves = list(shapes.curvature(evidence))
        missed = max((curve.value for curve in curves if curve.outcome == "failed"), default=0)
        for check in (mechanisms.check, independence.check):
            yield from (_unless_explained(found, missed) for found in check(evidence))
        yield from curves
        for check in (hardness.check, shapes.continuity, shapes.overlap, pinning.check):
            yield from check(evidence)
    for check in (precision.noise, precision.agreement, whole.likelihood, whole.convergence):
        yield from check(evidence)


def _unless_explained(check: Diagnostic, missed: float) -> Diagnostic:
    """A fault is not held against the study if it is smaller than the share of variance that the learner `missed`."""
    if check.outcome != "failed" or check.size**2 > missed:
        return check
    message = f"{check.message}; the curves that the learner misses could explain that"
    return replace(check, outcome="inconclusive", message=message, datasets=())


def _skipped(evidence: Evidence) -> Iterator[Diagnostic]:
    """A dataset that is not checked costs only what it would have pinned, unless it was the only one of its kind."""
    study = evidence.study
    checked = {name for sample in evidence.samples for name in sample.datasets}
    if skipped := [name for name in study.datasets if name not in checked]:
        changed = {latent for name in checked for latent in study.changes(name)}
        unchecked = {latent for name in skipped for latent in study.changes(name)} - changed
        latents = study.graph.in_order(unchecked) if checked else study.latents
        message = f"there are fewer than {FEWEST_CHECKED} rows to check in {listed(skipped)}"
        yield Diagnostic("mechanism", "small datasets", 0, "not run", message, latents, tuple(skipped))
