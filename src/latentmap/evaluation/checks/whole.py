"""Checks of the fit as a whole."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, ndtri

from latentmap.errors import listed
from latentmap.evaluation.diagnostics import Diagnostic, Outcome
from latentmap.evaluation.evidence import Evidence
from latentmap.stats.testing import outcome
from latentmap.stats.two_samples import compare

_LIKELIHOOD_GAP = 0.02  # nats a row
_MUST_DETECT = 0.25  # nats a row
_LARGEST_GAP = 20
_LEAST_AUC = 0.56  # area under the curve
_FEWEST_CLASSIFIED = 200  # rows; with fewer, that area is within chance
_MOST_COMPARED = 40  # datasets


def likelihood(evidence: Evidence) -> Iterator[Diagnostic]:
    """Only a flow has a twin that ignores the study. For other learners, the other checks test the noise directly."""
    if not evidence.is_exact:
        return
    gaps = [one.loss - one.free_loss for one in evidence.held_out.values() if one.free_loss is not None]
    if not gaps:
        yield Diagnostic("likelihood", "the study", 0, "not run", "the fit made no model that ignores the study")
        return
    pooled = np.concatenate(gaps).clip(-_LARGEST_GAP, _LARGEST_GAP)
    gap, error = float(pooled.mean()), float(pooled.std() / np.sqrt(len(pooled) * _worth(evidence)))
    found = outcome(gap > _LIKELIHOOD_GAP, float(ndtr(-gap / max(error, 1e-12))), 1, gap + 2 * error <= _MUST_DETECT)
    message = f"a model free of the study's constraints gains {gap:.3f} ± {error:.3f} nats a row"
    yield Diagnostic("likelihood", "the study", gap, found, message, evidence.factors)


def _worth(evidence: Evidence) -> float:
    """Of one row, in independent rows."""
    rows = sum(map(len, evidence.samples))
    return float(evidence.effective_rows.mean(axis=1).sum() / rows) if rows else 1


def convergence(evidence: Evidence) -> Iterator[Diagnostic]:
    if not evidence.training["finished"]:
        yield Diagnostic("convergence", "the fit", 0, "failed", "the time limit ended the fit early", evidence.factors)
    if evidence.is_exact and evidence.samples:
        yield _residuals(evidence)


def _residuals(evidence: Evidence) -> Diagnostic:
    """A flow that has learned the distributions turns each dataset into standard normal noise."""
    random, samples = np.random.default_rng(0), evidence.samples[:_MOST_COMPARED]
    tests = {sample.name: compare(sample.noise, random.standard_normal(sample.noise.shape)) for sample in samples}
    areas = {name: 1 - test.confusion for name, test in tests.items()}
    p_values = {name: ndtr(ndtri(test.p_value) * _worth(evidence) ** 0.5) for name, test in tests.items()}
    failing = tuple(n for n in tests if outcome(areas[n] > _LEAST_AUC, p_values[n], len(tests), True) == "failed")
    area = max(areas[name] for name in failing or tests)
    verb = f"does not yet fit {listed(failing, 3)}" if failing else "fits each dataset"
    message = f"the model {verb} (a classifier tells its residuals from pure noise with AUC {area:.2f})"
    found: Outcome = "failed" if failing else "passed"
    if not failing and max(map(len, samples)) * _worth(evidence) < _FEWEST_CLASSIFIED:
        found, message = "inconclusive", f"the {evidence.replicates} are too few to tell whether the model fits"
    return Diagnostic("convergence", "the residuals", area, found, message, evidence.factors, failing)
