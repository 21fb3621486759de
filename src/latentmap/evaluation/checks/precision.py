"""How precisely a latent is known: through a row's noise, and from one fit to the next."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from latentmap.evaluation.diagnostics import Diagnostic, Outcome
from latentmap.evaluation.evidence import Evidence
from latentmap.evaluation.scores import correlations, equal_shares
from latentmap.stats.curved import r_squared
from latentmap.stats.matrices import Array
from latentmap.stats.regression import Information

_RELIABLE = 0.75
_BORROWED = 0.06  # with the chance errors of the fit on top, the leak then stays under 0.1
_AGREEMENT = 0.9
_FEWEST_COMPARED, _MOST_COMPARED = 45, 3000  # rows


def noise(evidence: Evidence) -> Iterator[Diagnostic]:
    """The best estimate from a noisy row borrows from correlated latents, even if the model is exactly right."""
    spans, drawn, estimated = evidence.study.spans, evidence.drawn, evidence.estimated
    if evidence.is_partial:
        message = "the noise is unknown, since whatever else is in an image also moves a pretrained network's features"
        yield Diagnostic("noise", "the encoder", 0, "not run", message, evidence.factors)
        return
    if not evidence.samples:
        message = "the noise of a row is unknown, since no dataset has enough rows to show it"
        yield Diagnostic("noise", "the rows", 0, "not run", message, evidence.factors)
        return
    if np.array_equal(drawn, estimated) and min(evidence.reliability.values()) == 1:
        return  # a flow without spare features, whose noise cannot be seen
    among, crossed, rows = correlations(drawn, drawn), correlations(drawn, estimated), len(drawn)
    by_all = _explained(among, crossed, rows)
    within = f" within {evidence.reference.name}" if len(evidence.samples) > 1 else ""
    for latent in evidence.factors:
        own, reliability = list(spans[latent]), evidence.reliability[latent]
        allowed = evidence.allowed(latent)
        by_allowed = _explained(among[np.ix_(allowed, allowed)], crossed[np.ix_(allowed, own)], rows)
        borrowed = float((by_all[own] - by_allowed).max().clip(0))
        is_noisy = min(reliability, by_allowed.min()) < _RELIABLE
        message = f"one row recovers {reliability:.0%} of the variance of {latent}{within}"
        among_own = correlations(estimated[:, own], estimated[:, own])
        pooled = float(_explained(among_own, crossed[np.ix_(own, own)].T, rows).mean())
        if is_noisy and within and reliability < pooled < 1 - 1e-6:
            message += f" ({pooled:.0%} over all datasets)"
        if borrowed > _BORROWED:
            message += f", and its estimate borrows {borrowed:.0%} from other latents"
        elif is_noisy and reliability >= _RELIABLE:
            message += f", but only {by_allowed.min():.0%} of its worst part"
        found: Outcome = "failed" if is_noisy or borrowed > _BORROWED else "passed"
        if np.isnan([reliability, borrowed]).any():
            found, borrowed, message = "not run", 0, f"the noise of {latent} could not be measured"
        yield Diagnostic("noise", latent, borrowed, found, message, (latent,))


def agreement(evidence: Evidence) -> Iterator[Diagnostic]:
    study, held_out = evidence.study, evidence.held_out.values()
    seconds = [one.second for one in held_out if one.second is not None]
    labels = np.repeat(np.arange(len(held_out)), [len(one.rows) for one in held_out])
    if not seconds or len(labels) < _FEWEST_COMPARED:
        cause = "too few rows are held out" if seconds else "the fit made no second, independent start"
        message = f"stability is unknown, since {cause}"
        yield Diagnostic("agreement", "the fit", 0, "not run", message, evidence.factors)
        return
    rows = equal_shares(labels, _MOST_COMPARED)[:_MOST_COMPARED]
    first, second = np.vstack([one.latents for one in held_out])[rows], np.vstack(seconds)[rows]
    places = {latent: group for group in evidence.map.may_swap for latent in group}
    for latent in evidence.promised:
        own = first[:, study.spans[latent]]
        rivals = (evidence.allowed(other) for other in places.get(latent, (latent,)))
        share = max(_agreed(_columns(evidence, second, allowed), own, evidence.is_linear) for allowed in rivals)
        message = f"an independent fit agrees on {latent} with R² {share:.2f}, up to what the map allows"
        yield Diagnostic("agreement", latent, share, "passed" if share >= _AGREEMENT else "failed", message, (latent,))


def _columns(evidence: Evidence, second: Array, allowed: list[int]) -> Array:
    """An independent fit may have found more nuisance directions, or fewer."""
    named = sum(evidence.study.dims[latent] for latent in evidence.factors)
    nuisance = range(named, second.shape[1]) if max(allowed) >= named else ()
    return second[:, [*(i for i in allowed if i < named), *nuisance]]


def _agreed(inputs: Array, targets: Array, is_linear: bool) -> float:
    """Of the worst coordinate. A straight line needs fewer rows than a curve does, so it is tried first."""
    straight = float(_explained(correlations(inputs, inputs), correlations(inputs, targets), len(inputs)).min())
    if is_linear or straight >= _AGREEMENT:
        return max(straight, 0)
    return max(straight, float(r_squared(inputs, targets, np.arange(len(inputs)) % 3 > 0).min()), 0)


def _explained(among_inputs: Array, with_targets: Array, rows: int) -> Array:
    """The adjusted R² of a linear regression for each target, from correlations."""
    share, terms = (with_targets * Information.of(among_inputs).solve(with_targets)).sum(axis=0), len(among_inputs)
    return np.asarray(1 - (1 - share) * (rows - 1) / (rows - terms - 1) if rows > 2 * terms else 0 * share)
