"""What is left of two latents, once the causes that the study gives them are removed, must be uncorrelated."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from latentmap.errors import listed
from latentmap.evaluation.checks.significance import detectable, outcome
from latentmap.evaluation.diagnostics import Diagnostic
from latentmap.evaluation.evidence import Evidence, Sample
from latentmap.stats.matrices import Array

_MATTERS = 0.1
MUST_SEE = 0.3  # the correlation that a leak of 0.1 brings


class _Strongest(NamedTuple):
    """For each pair of coordinates, its most telling correlation: in one sample, or pooled, where `sample` is −1."""

    correlation: Array
    rows: Array
    sample: Array

    @property
    def z(self) -> Array:
        return np.asarray(np.arctanh(self.correlation.clip(0, 1 - 1e-6)) * np.sqrt((self.rows - 3).clip(0)))

    @property
    def weight(self) -> Array:
        """A correlation that is too small to matter counts for less than any that is not, however significant."""
        return np.where(self.correlation > _MATTERS, self.z, -1 / (1 + self.z))


def check(evidence: Evidence) -> Iterator[Diagnostic]:
    """Each factor's worst partner. A pair is listed once, even if it is the worst of both."""
    strongest, tests = _strongest(evidence)
    spans, owners = evidence.study.spans, np.array(evidence.owners)
    is_tested = (strongest.rows > 0) & (owners[:, None] != owners)
    weight, pairs = np.where(is_tested, strongest.weight, -np.inf), set[tuple[int, int]]()
    for latent in evidence.factors:
        if is_tested[spans[latent]].any():
            row, other = np.unravel_index(weight[spans[latent]].argmax(), (len(spans[latent]), len(owners)))
            pairs.add((min(spans[latent][row], int(other)), max(spans[latent][row], int(other))))
    for pair in sorted(pairs):
        yield _judged(evidence, pair, strongest, tests)


def _strongest(evidence: Evidence) -> tuple[_Strongest, int]:
    """A pair is pooled over the samples in which both have their usual mechanisms, and tested alone in the others."""
    size, usual = len(evidence.owners), np.array(evidence.reference.conditionals)
    best = _Strongest(np.zeros((size, size)), np.zeros((size, size)), np.zeros((size, size), dtype=int))
    sums, rows, tests = np.zeros((size, size)), np.zeros((size, size)), 0

    def keep(rival: _Strongest, is_tested: Array) -> int:
        found = _Strongest(*(np.broadcast_to(values, (size, size))[is_tested] for values in rival))
        held = _Strongest(*(values[is_tested] for values in best))
        wins = (held.rows == 0) | (found.weight > held.weight)
        for kept, new, old in zip(best, found, held, strict=True):
            kept[is_tested] = np.where(wins, new, old)
        return int(is_tested.sum()) // 2

    for number, sample in enumerate(evidence.samples):
        standard = (sample.noise - sample.noise.mean(axis=0)) / np.maximum(sample.noise.std(axis=0), 1e-12)
        products, is_usual, apart = standard.T @ standard, np.array(sample.conditionals) == usual, _apart(sample)
        is_pooled = apart & is_usual & is_usual[:, None]
        sums, rows = sums + np.where(is_pooled, products, 0), rows + np.where(is_pooled, len(sample), 0)
        tests += keep(_Strongest(np.abs(products) / len(sample), *np.array([len(sample), number])), apart & ~is_pooled)
    tests += keep(_Strongest(np.abs(sums) / rows.clip(1), rows, np.array(-1)), rows > 0)
    return best, max(tests, 1)


def _apart(sample: Sample) -> Array:
    """The pairs of which neither is regressed on the other. For the rest, the fit itself removes any correlation."""
    is_linked = np.eye(len(sample.contexts), dtype=bool)
    for i, context in enumerate(sample.contexts):
        is_linked[i, list(context)] = True
    return np.asarray(~(is_linked | is_linked.T))


def _judged(evidence: Evidence, pair: tuple[int, int], strongest: _Strongest, tests: int) -> Diagnostic:
    correlation, rows, number = (values[pair] for values in strongest)
    sample = evidence.reference if number < 0 else evidence.samples[number]
    a, b = (evidence.owners[i] for i in pair)
    given = evidence.study.graph.in_order({evidence.owners[k] for i in pair for k in sample.contexts[i]} - {a, b})
    subject = f"{a} ⟂ {b} | {', '.join(given)}" if given else f"{a} ⟂ {b}"
    z = _Strongest(correlation, rows, number).z
    found = outcome(correlation > _MATTERS, 2 * float(ndtr(-z)), tests, has_power=True)
    if found == "passed" and correlation > MUST_SEE:
        found = "inconclusive"
    if found == "passed" and detectable(sum(map(len, evidence.samples)), tests) > MUST_SEE:
        found = "inconclusive"
    where = "over all datasets" if number < 0 else f"in {listed(sample.datasets, 2)}"
    claim = f"the study makes {a} and {b} independent{f' given {listed(given, 4)}' if given else ''}"
    but = "and only" if found == "passed" else "but"
    message = f"{claim}, {but} a correlation of {correlation:.2f} is left {where}"
    datasets = (sample.name,) if found == "failed" and number >= 0 else ()
    return Diagnostic("independence", subject, float(correlation), found, message, (a, b), datasets)
