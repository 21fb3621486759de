"""What is left of two latents, once the causes that the study gives them are removed, must be uncorrelated."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from latentmap.errors import listed
from latentmap.evaluation.diagnostics import Diagnostic
from latentmap.evaluation.evidence import Evidence, Sample
from latentmap.stats.curved import standardised
from latentmap.stats.matrices import Array
from latentmap.stats.testing import detectable, outcome

LEAST_EFFECT = 0.1
MUST_DETECT = 0.3  # the correlation that a leak of 0.1 brings


class _Test(NamedTuple):
    """Of two coordinates: in one `sample`, or pooled where that is None. The larger of two is the more telling."""

    is_large: bool
    z: float
    correlation: float
    pair: tuple[int, int]
    sample: Sample | None


def check(evidence: Evidence) -> Iterator[Diagnostic]:
    """Each factor's worst partner. A pair is listed once, even if it is the worst of both."""
    worst, tests = dict[str, _Test](), 0
    for sample, correlations, rows, is_tested in _correlations(evidence):
        tests += int(is_tested.sum()) // 2
        for test in _most_telling(evidence, sample, correlations, rows, is_tested):
            latent = evidence.owners[test.pair[0]]
            worst[latent] = max(worst.get(latent, test), test, key=lambda one: (one.is_large, one.z))
    by_pair = {tuple(sorted(worst[latent].pair)): worst[latent] for latent in evidence.factors if latent in worst}
    has_power = detectable(evidence.effective_products.sum(), max(tests, 1)) <= MUST_DETECT
    for _, test in sorted(by_pair.items()):
        yield _judged(evidence, test, tests, has_power)


def _correlations(evidence: Evidence) -> Iterator[tuple[Sample | None, Array, Array, Array]]:
    """A pair is tested alone in each sample that changes one of the two, and pooled over the others.

    Pairs of which one is regressed on the other are not tested, since the fit itself removes their correlation.
    """
    owners, usual = np.array(evidence.owners), np.array(evidence.reference.conditionals)
    is_pair = owners[:, None] != owners
    sums, pooled_rows = np.zeros((2, *is_pair.shape))
    for sample, rows in zip(evidence.samples, evidence.effective_products, strict=True):
        standard, is_linked = standardised(sample.noise), np.zeros_like(is_pair)
        for i, context in enumerate(sample.contexts):
            if context and owners[context[0]] != evidence.nuisance:
                is_linked[i, list(context)] = True
        correlations, is_usual = standard.T @ standard / len(sample), np.array(sample.conditionals) == usual
        is_tested, is_pooled = is_pair & ~is_linked & ~is_linked.T, is_usual & is_usual[:, None]
        weights = rows * (is_tested & is_pooled)
        sums, pooled_rows = sums + weights * correlations, pooled_rows + weights
        yield sample, correlations, rows, is_tested & ~is_pooled
    yield None, sums / pooled_rows.clip(1e-12), pooled_rows, pooled_rows > 0


def _most_telling(
    evidence: Evidence, sample: Sample | None, correlations: Array, rows: Array, is_tested: Array
) -> Iterator[_Test]:
    """For each coordinate. A correlation that is too small to matter counts for less than any that is not."""
    own, other = np.nonzero(is_tested)
    sizes = np.abs(correlations[own, other]).clip(max=1 - 1e-6)
    z = np.arctanh(sizes) * np.sqrt((np.broadcast_to(rows, is_tested.shape)[own, other] - 3).clip(0))
    order = np.lexsort([-z, sizes <= LEAST_EFFECT, own])
    for n in order[np.unique(own[order], return_index=True)[1]].tolist():
        yield _Test(sizes[n] > LEAST_EFFECT, float(z[n]), float(sizes[n]), (int(own[n]), int(other[n])), sample)


def _judged(evidence: Evidence, test: _Test, tests: int, has_power: bool) -> Diagnostic:
    sample, (a, b) = test.sample or evidence.reference, (evidence.owners[i] for i in sorted(test.pair))
    given = evidence.study.graph.in_order({evidence.owners[k] for i in test.pair for k in sample.contexts[i]} - {a, b})
    p_value = float(np.nan_to_num(2 * stdtr(evidence.clustering.df, -test.z), nan=1))
    found = outcome(test.is_large, p_value, tests, has_power and test.correlation <= MUST_DETECT)
    claim = f"the study makes {a} and {b} independent{f' given {listed(given, 4)}' if given else ''}"
    where = f"in {listed(sample.datasets, 2)}" if test.sample else "over all datasets"
    left = f"a correlation of {test.correlation:.2f} is left {where}"
    message = {"failed": f"{claim}, but {left}", "passed": f"{claim}, and only {left}"}.get(
        found, f"{claim}, but the {evidence.replicates} are too few to confirm that: {left}"
    )
    subject = f"{a} ⟂ {b} | {', '.join(given)}" if given else f"{a} ⟂ {b}"
    datasets = (sample.name,) if found == "failed" and test.sample else ()
    return Diagnostic("independence", subject, test.correlation, found, message, (a, b), datasets)
