"""Factors where changes keep to lines: changes along one line, in either sense, hit one factor.

A change in the plane of two others hits both of their factors. Of three changes in a plane, the two that come nearest
to a right angle are taken for the factors. A *misfit* is the share of a change's squared length that is unexplained.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from latentmap.discovery.changes import Products
from latentmap.stats.matrices import Array

Groups = list[list[int]]


class Tolerance(NamedTuple):
    """The misfit that is put down to a curved measurement, for changes on one `line` and in one `plane`."""

    line: float
    plane: float


_SAME_LINE = 0.05  # a misfit that no second factor would account for
_WORST_LINE, _WORST_PLANE = 0.6, 0.3  # no sampling error excuses more
_ERRORS = 2.5  # standard errors of a misfit that are allowed on top of the tolerance
_SECOND_SHARE = 0.08  # of a change's squared length that a second factor must explain
_SECOND_ERRORS = 4.5  # and by how many standard errors
_DOUBT_OF_A_MISFIT, _DOUBT_OF_A_CROWD = 3, 1 / 5  # beside the cosine of the pair that spans a plane
_PARTNERS = 4  # a change in a plane is closest to one of the two factors, or nearly so


class Grouping(NamedTuple):
    """The factors of some changes.

    Attributes:
        weights: (factors, changes). They sum the changes to each factor's direction.
        hits: Each change's factors, the main one first.
        has_remainders: Whether the changes keep parts of their own, so that a dictionary was fitted.
        shared: The factor that nearly all changes hit beside their own, if there is one.
    """

    weights: Array
    hits: list[tuple[int, ...]]
    has_remainders: bool = False
    shared: int | None = None


def along_lines(products: Products, tolerance: Tolerance, count: int | None = None) -> Grouping:
    """Find the factors. With `count`, there are that many, unless fewer changes can be told apart."""
    tight = tight_lines(products)
    groups = _simplified(products, tight, tolerance, fewest=1)
    if count is not None and len(groups) < count:
        groups = _simplified(products, tight, tolerance, fewest=count)
    while count is not None and len(groups) > count:
        groups = _one_fewer(products, groups)
    hits = nearest_factors(products, centres_of(products, groups))
    # Changes that turned out to hit two factors, or none well, must not pull at a factor's direction.
    misfit = misfits(products, centres_of(products, groups), hits)
    is_typical = [len(own) == 1 and left < _WORST_LINE for own, left in zip(hits, misfit, strict=True)]
    groups = [
        [change for change, own in enumerate(hits) if own == (factor,) and is_typical[change]] or members
        for factor, members in enumerate(groups)
    ]
    weights = centres_of(products, groups)
    hits = nearest_factors(products, weights)
    for factor, members in enumerate(groups):
        if (factor,) not in hits:
            hits[members[0]] = (factor,)
    return Grouping(weights, hits)


def misfits(products: Products, weights: Array, hits: list[tuple[int, ...]]) -> Array:
    """For each change, the misfit that the factors in `hits` leave."""
    factors, overlaps = products.of_sums(weights).gram, weights @ products.gram
    explained = [
        overlaps[own, change] @ np.linalg.pinv(factors[np.ix_(own, own)]) @ overlaps[own, change] if own else 0
        for change, own in enumerate(map(list, hits))
    ]
    return np.asarray(1 - np.array(explained) / products.gram.diagonal()).clip(0, 1)


def tight_lines(products: Products) -> Groups:
    """Changes that are parallel but for sampling error. The clearest go first, and each joins the nearest group."""
    cosines, errors = products.cosines(), products.misfit_errors
    groups: Groups = []
    for change in np.lexsort([-products.gram.diagonal(), errors]).tolist():
        leaders = [members[0] for members in groups]
        misfit = 1 - cosines[change, leaders] ** 2
        fits = misfit < np.minimum(_SAME_LINE + _ERRORS * (errors[change] + errors[leaders]), _WORST_LINE)
        if fits.any():
            groups[int(np.argmin(np.where(fits, misfit, np.inf)))].append(change)
        else:
            groups.append([change])
    return groups


def _simplified(products: Products, groups: Groups, tolerance: Tolerance, fewest: int) -> Groups:
    """Mixtures go before lines are joined, or one would pass for a bent version of its main factor."""
    groups = _without_mixtures(products, groups, tolerance, fewest)
    if len(groups) > fewest:
        centres = products.of_sums(centres_of(products, groups))
        errors = _ERRORS * (centres.misfit_errors + centres.misfit_errors[:, None])
        excess = (1 - centres.cosines() ** 2) / np.minimum(tolerance.line + errors, _WORST_LINE)
        tree = linkage(squareform(excess, checks=False), "average")
        joined = fcluster(tree, max(len(groups) - (tree[:, 2] <= 1).sum(), fewest), "maxclust")
        groups = [[c for n in np.flatnonzero(joined == one) for c in groups[n]] for one in dict.fromkeys(joined)]
    return _without_mixtures(products, groups, tolerance, fewest)


def _joined(groups: Groups, pair: int) -> Groups:
    """`pair` is a flat index into a (groups, groups) matrix."""
    one, other = sorted(divmod(pair, len(groups)))
    return [*groups[:one], groups[one] + groups[other], *groups[one + 1 : other], *groups[other + 1 :]]


def _one_fewer(products: Products, groups: Groups) -> Groups:
    """Joins the nearest two groups if they are alike at all, and otherwise drops the faintest."""
    centres = products.of_sums(centres_of(products, groups))
    alike = np.triu(centres.cosines() ** 2, 1)
    if alike.max() > 1 - _WORST_LINE:
        return _joined(groups, int(np.argmax(alike)))
    lengths = [products.gram[members, members].max() for members in groups]
    faintest = np.lexsort([np.array(lengths), -centres.misfit_errors])[0]
    return [members for number, members in enumerate(groups) if number != faintest]


def _without_mixtures(products: Products, groups: Groups, tolerance: Tolerance, fewest: int) -> Groups:
    """Without the groups that lie in the plane of two others."""
    centres = products.of_sums(centres_of(products, groups))
    cosines, errors = centres.cosines(), centres.misfit_errors
    is_left, is_needed = np.ones(len(groups), dtype=bool), np.zeros(len(groups), dtype=bool)

    def best_plane(mixture: int) -> tuple[float, list[int]]:
        """How far-fetched it is that this group is a mixture, and of which two."""
        others = np.flatnonzero(is_left & (np.arange(len(groups)) != mixture))
        near = others[np.argsort(-np.abs(cosines[mixture, others]))[:_PARTNERS]]
        between = cosines[np.ix_(near, others)]
        misfit = 1 - _in_planes(cosines[mixture, near, None], cosines[mixture, others], between)
        allowed = tolerance.plane + _ERRORS * (errors[mixture] + (errors[near, None] + errors[others]) / 2)
        fits = (misfit < np.minimum(allowed, _WORST_PLANE)) & (1 - between**2 > tolerance.line)
        if not fits.any():
            return np.inf, []
        # A slanted pair, a misfit, and many conditions with one and the same mixture each speak against it.
        crowd = _DOUBT_OF_A_CROWD * np.log(len(groups[mixture]))
        doubts = np.where(fits, np.abs(between) + _DOUBT_OF_A_MISFIT * misfit.clip(0) + crowd, np.inf)
        first, second = divmod(int(np.argmin(doubts)), len(others))
        return float(doubts.min()), [near[first], others[second]]

    for mixture in sorted(range(len(groups)), key=lambda number: best_plane(number)[0]):
        if is_left.sum() > fewest and not is_needed[mixture] and (pair := best_plane(mixture)[1]):
            is_left[mixture], is_needed[pair] = False, True
    return [members for members, left in zip(groups, is_left, strict=True) if left]


def _in_planes(first: Array, second: Array, between: Array) -> Array:
    """The share of a unit vector in the plane of two others, from its cosines with them and theirs with each other."""
    return np.asarray(first**2 + (second - first * between) ** 2 / np.maximum(1 - between**2, _SAME_LINE))


def centres_of(products: Products, groups: Groups) -> Array:
    """For each group, the weights that sum its changes to a unit vector. Long and precise changes count more."""
    weights = np.zeros((len(groups), len(products.gram)))
    for row, members in zip(weights, groups, strict=True):
        own = products.gram[np.ix_(members, members)]
        errors = products.square_errors[members] + _SAME_LINE**2 * own.diagonal()
        votes = np.where(own[0] < 0, -1, 1) * np.sqrt(own.diagonal()) / errors
        row[members] = votes / np.sqrt(max(votes @ own @ votes, votes**2 @ own.diagonal()))
    return weights


def nearest_factors(products: Products, weights: Array, of_the_rest: float = 0.5) -> list[tuple[int, ...]]:
    """Each change's nearest factor, and a second where that explains this share `of_the_rest`."""
    centres, squares = products.of_sums(weights), products.gram.diagonal()
    between, cosines = centres.cosines(), products.gram @ weights.T / np.sqrt(squares)[:, None]
    nearest = np.argmax(np.abs(cosines), axis=1)
    alone = cosines[np.arange(len(cosines)), nearest][:, None]
    gains = _in_planes(alone, cosines, between[nearest]) - alone**2
    errors = (products.noise / squares + centres.noise[nearest])[:, None]
    is_second = gains > np.maximum(np.maximum(_SECOND_SHARE, of_the_rest * (1 - alone**2)), _SECOND_ERRORS**2 * errors)
    seconds = np.argmax(gains, axis=1).tolist()
    return [
        (first, second) if found[second] and second != first else (first,)
        for first, second, found in zip(nearest.tolist(), seconds, is_second, strict=True)
    ]
