"""What means and covariances do not show: separate levels, curved relations, and datasets that do not overlap."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtr

from latentmap.errors import listed
from latentmap.evaluation.diagnostics import Diagnostic
from latentmap.evaluation.evidence import FEWEST_CHECKED, Evidence
from latentmap.evaluation.units import unit_size
from latentmap.stats.curved import standardised
from latentmap.stats.matrices import Array
from latentmap.stats.moments import GroupMoments
from latentmap.stats.regression import Information
from latentmap.stats.testing import outcome

_LEVELS = (2, 3, 4, 5)
_CLUMPED = 0.6  # of the variance that as many levels would leave of a uniform variable, the flattest continuous case
_ROWS_A_LEVEL = 50
_CURVED = 0.05  # of a latent's own noise: half the leak that is tolerated, as products catch only part of a curve
_LARGEST_STANDARD_ERROR = 0.04  # from here on, a curve as large as that leak would often be missed
_CURVED_ROWS = 12_000
_PRODUCTS_UP_TO = 32  # coordinates; of any more, only the squares are tried
_APART = 2.9  # standard deviations of a difference of two rows; 1 pair in 500 is then in the wrong order, as in `check`
_ALL_PAIRS_UP_TO = 8  # samples; more are each compared with the reference
_TAIL = 0.02  # of a dataset's rows, at each end, do not count for its range


def continuity(evidence: Evidence) -> Iterator[Diagnostic]:
    """Every proof assumes continuous latents."""
    sample = evidence.reference
    if sample.units is None or unit_size(sample.units) < FEWEST_CHECKED:
        offsets = np.zeros((1, len(evidence.owners)))
    else:  # a few units that lie apart are no levels
        units = np.unique(sample.units, return_inverse=True)[1]
        offsets = GroupMoments.of(sample.calibrated, units).means[units]
    centred = sample.calibrated - offsets
    for latent in evidence.factors:
        if evidence.study.dims[latent] > 1:
            continue
        values = centred[:, evidence.study.spans[latent][0]].astype(float)
        left = {count: _left_by_levels(values, count) for count in _LEVELS if len(values) >= count * _ROWS_A_LEVEL}
        if not left:
            message = f"the rows are too few to tell whether {latent} is continuous"
            yield Diagnostic("continuity", latent, 0, "not run", message, (latent,))
        elif left[count := min(left, key=left.__getitem__)] < _CLUMPED:
            message = f"the values of {latent} look discrete, with about {count} levels in {sample.name}"
            yield Diagnostic("continuity", latent, left[count], "failed", message, (latent,))
        else:
            yield Diagnostic(
                "continuity", latent, left[count], "passed", f"the values of {latent} look continuous", (latent,)
            )


def _left_by_levels(values: Array, count: int) -> float:
    """The variance within the best clusters that Lloyd's method finds, over that of a uniform variable."""
    values, least = values.clip(*np.quantile(values, [0.01, 0.99])), np.inf
    places = (np.arange(count) + 0.5) / count
    for centres in (np.quantile(values, places), values.min() + places * np.ptp(values)):
        for _ in range(10):
            nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, values)
            sizes = np.bincount(nearest, minlength=count)
            centres = np.where(sizes > 0, np.bincount(nearest, values, count) / sizes.clip(1), centres)
        least = min(least, np.mean((values - centres[nearest]) ** 2))
    return float(least / max(values.var(), 1e-300) * count**2)


def curvature(evidence: Evidence) -> Iterator[Diagnostic]:
    """A latent's own noise must be no function of the others' either. Two halves of the rows cancel the chance part."""
    # A dataset with a wrong target has shifted noises, which would pass for a curve once pooled with the others.
    noise = np.vstack([standardised(sample.noise) for sample in evidence.samples])
    worth = min(evidence.effective_products.sum(), _CURVED_ROWS)
    noise = noise[np.random.default_rng(0).permutation(len(noise))[:_CURVED_ROWS]]
    size, half = noise.shape[1], len(noise) // 2
    products = [*combinations_with_replacement(range(min(size, _PRODUCTS_UP_TO)), 2)]
    first, second = np.array([*products, *((i, i) for i in range(_PRODUCTS_UP_TO, size))]).T
    terms = standardised(noise[:, first] * noise[:, second])
    one, other = (noise[part].T @ terms[part] / half for part in (slice(half), slice(half, 2 * half)))
    for latent in evidence.promised:
        own = evidence.study.spans[latent]
        is_foreign = ~np.isin(first, own) & ~np.isin(second, own)
        share = float((one[own] * other[own])[:, is_foreign].sum(axis=1).max().clip(0, 1))
        error = max(is_foreign.sum(), 1) ** 0.5 / (worth / 2)
        found = outcome(
            share > _CURVED, float(ndtr(-share / error)), len(evidence.owners), error < _LARGEST_STANDARD_ERROR
        )
        message = f"other latents bend {latent}: curves in them explain about {share:.0%} of its own variation"
        if found == "inconclusive":
            message = f"the {evidence.replicates} are too few to tell whether {latent} is bent by other latents"
        elif found == "passed":
            message = f"no other latent bends {latent}"
        yield Diagnostic("curvature", latent, share, found, message, (latent,))


def overlap(evidence: Evidence) -> Iterator[Diagnostic]:
    """A curved measurement can be unmixed in a different way in each region, unless the datasets join the regions."""
    coordinates = [i for latent in evidence.factors for i in evidence.study.spans[latent]]
    is_linear = evidence.is_linear
    if not is_linear and (apart := _unjoined(evidence, coordinates)):
        message = f"the latents in {listed(apart, 3)} lie apart from those in {evidence.reference.name}"
        yield Diagnostic("overlap", "the datasets", len(apart), "failed", message, evidence.factors, tuple(apart))
    elif pairs := list(_distant_pairs(evidence, coordinates)):
        named = listed((f"{a} against {b}" for a, b in pairs), 3)
        excuse = "which does no harm if the features are linear" if is_linear else "but their ranges are joined"
        message = f"the latents hardly overlap for {named}, {excuse}"
        datasets = tuple(dict.fromkeys(name for pair in pairs for name in pair))
        # It bears on no verdict's kind: each latent that these datasets change gets a caveat.
        yield Diagnostic("overlap", "the datasets", len(pairs), "inconclusive", message, (), datasets)
    else:
        yield Diagnostic("overlap", "the datasets", 0, "passed", "the datasets overlap", evidence.factors)


def _unjoined(evidence: Evidence, coordinates: list[int]) -> list[str]:
    """The samples from which no chain of touching ranges leads to the reference."""
    samples = evidence.samples
    low, high = np.stack([np.quantile(s.calibrated[:, coordinates], [_TAIL, 1 - _TAIL], axis=0) for s in samples], 1)
    is_touching = np.array(
        [((low <= top) & (bottom <= high)).all(axis=1) for bottom, top in zip(low, high, strict=True)]
    )
    regions = connected_components(is_touching, directed=False)[1]
    return [sample.name for sample, region in zip(samples, regions, strict=True) if region != regions[0]]


def _distant_pairs(evidence: Evidence, coordinates: list[int]) -> Iterator[tuple[str, str]]:
    """The pairs of samples that a plane parts almost without error."""
    samples = evidence.samples
    moments = GroupMoments.total(
        GroupMoments.of(sample.calibrated[:, coordinates], number, "pooled") for number, sample in enumerate(samples)
    )
    white = moments.means @ Information.of(2 * moments.pooled_covariance()).root
    for one in range(len(samples) if len(samples) <= _ALL_PAIRS_UP_TO else 1):
        for other in np.flatnonzero(np.linalg.norm(white - white[one], axis=1) > _APART):
            if other > one:
                yield samples[one].name, samples[other].name
