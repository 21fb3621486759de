"""Which treatments have an effect, and on which factors."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from latentmap.discovery import spreads
from latentmap.discovery.changes import Shifts
from latentmap.discovery.factoring import find_factors, placed_beside
from latentmap.discovery.grouping import Grouping, Tolerance, along_lines, misfits
from latentmap.stats.matrices import Array, evenly
from latentmap.stats.testing import FALSE_ALARMS, FALSE_DISCOVERY_RATE, q_values

_SMALLEST_LOG_RATIO = 0.12
_SPREAD_DOMINATES = 3  # a spread's change stands in for the mean's where it is this many times as clear
_CLEAR_SHIFT = 1.0  # in standard deviations; such a treatment's spread need not be tested
_UNEXPLAINED = 0.5  # the misfit above which a combination does something else than its parts
# Few features can put different factors at a small angle. Many tell them apart, and show every bend.
_FEW_FEATURES, _MANY_FEATURES = Tolerance(line=0.12, plane=0.04), Tolerance(line=0.3, plane=0.1)
_CLEARLY_APART, _CONFOUNDED, _CLEARLY_PARALLEL = 0.35, 0.6, 0.95  # cosines
_FEW_DOUBTS = 0.1  # of the treatments
_MOST_FOR_THE_METRIC = 1000
# As shares of the strength of the directions that treatments change, in order of preference.
_DAMPINGS_FOR_FEW, _DAMPINGS_FOR_MANY = (0, 1 / 128, 1 / 64, 1 / 32), (1 / 2, 1 / 8, 1 / 32, 1 / 64, 1 / 128)


@dataclass(frozen=True)
class Settings:
    """What is asked of a placement.

    Attributes:
        combinations: The parts of each treatment such as A+B.
        count: The number of factors, if it is known.
        smallest: The size under which a shift counts for nothing.
    """

    combinations: Mapping[int, tuple[int, ...]]
    count: int | None
    smallest: float


@dataclass(frozen=True, eq=False)
class Placement:
    """The factors of each treatment, by their numbers, the main one first. One without an effect has none.

    Attributes:
        weights: (factors, treatments). They sum the treatments' changes to each factor's direction.
        damping: The metric, as `Shifts.products` takes it.
        has_remainders: Whether the factors are a sparse dictionary's. `shared` is the response common to all.
        spread_directions: What stands in for the mean's change, for the treatments that change only a spread.
        spread_ratios: The standard deviation along the factor, over the control's, for the same treatments.
        combined: The treatments that were placed as the combination that their label says.
    """

    hits: list[tuple[int, ...]]
    weights: Array
    damping: float
    has_remainders: bool = False
    shared: int | None = None
    spread_directions: Mapping[int, Array] = field(default_factory=dict)
    spread_ratios: Mapping[int, float] = field(default_factory=dict)
    combined: frozenset[int] = frozenset()

    def directions(self, shifts: Shifts) -> Array:
        """(factors, scores), from these changes."""
        vectors = [self.spread_directions.get(number, own) for number, own in enumerate(shifts.scores)]
        return np.asarray(self.weights @ np.array(vectors))

    def grouping(self, members: Array) -> Grouping:
        """As it concerns these treatments, among which must be all that make up the directions."""
        return Grouping(self.weights[:, members], [self.hits[n] for n in members], self.has_remainders, self.shared)

    def with_makers(self, numbers: Collection[int]) -> Array:
        """These treatments, and after them the others that make up the directions."""
        return np.array(list(dict.fromkeys([*numbers, *np.flatnonzero(self.weights.any(axis=0)).tolist()])))


def place(shifts: Shifts, settings: Settings, whole: Placement | None = None) -> Placement:
    """Test each treatment, and group those that have an effect. `whole` is given if `shifts` are of a part of the rows.

    Only a clear effect makes a factor. A fainter one, within the false discovery rate, can join a factor.
    """
    level, combinations = significance(shifts), settings.combinations
    is_large = shifts.sizes > settings.smallest
    # Where nothing can be tested, every treatment is placed.
    is_shifted = is_large & (shifts.p_values < level if shifts.experiment.noise.is_known else True)
    is_faint = is_large & ~is_shifted & (q_values(shifts.p_values) < FALSE_DISCOVERY_RATE)
    may_spread = [n for n in shifts.treated if _has_spreads(shifts) and (whole is None or n in whole.spread_ratios)]
    changed = _changed_spreads(shifts, is_shifted, may_spread, level)
    unshifted = [number for number in may_spread if not is_shifted[number]]

    # The factors that plain shifts show come first. What they do not account for may add others.
    members = [number for number in np.flatnonzero(is_shifted).tolist() if number not in combinations]
    damping = whole.damping if whole else float(_clearest_damping(shifts, members))
    placement = _grouped(shifts, members, {}, damping, settings.count, whole)
    along_factors = _spreads_along(shifts, placement, unshifted, changed, level)
    novel = {n: spread for n, spread in changed.items() if n not in along_factors and n not in combinations}
    surprising = _surprising(shifts, placement, {n: parts for n, parts in combinations.items() if is_shifted[n]})
    if novel or surprising:
        placement = _grouped(shifts, sorted([*members, *novel, *surprising]), novel, damping, settings.count, whole)
        quiet = [number for number in unshifted if number not in novel]
        along_factors = _spreads_along(shifts, placement, quiet, {}, level)

    hits, combined = list(placement.hits), frozenset(combinations.keys() - set(surprising))
    for number, spread in along_factors.items():
        hits[number] = (int(np.argmax(spread.direction)),)
    for number, own in _joining(
        shifts, placement, [n for n in np.flatnonzero(is_faint).tolist() if not hits[n]]
    ).items():
        hits[number] = own
    for number, own in _as_their_parts(shifts, replace(placement, hits=hits), combinations, combined).items():
        hits[number] = own
    ratios = {n: float(np.exp(one.log_ratio)) for n, one in (novel | along_factors).items() if n not in combined}
    return replace(placement, hits=hits, spread_ratios=ratios, combined=combined)


def changes_a_spread(shifts: Shifts, placement: Placement) -> bool:
    """Whether any treatment makes one of its own factors vary more or less."""
    directions = placement.directions(shifts)
    return any(
        _is_found(spreads.along(*_with_control(shifts, number), directions[list(hits)]), significance(shifts))
        for number, hits in enumerate(placement.hits)
        if hits
    )


def significance(shifts: Shifts) -> float:
    """The p-value of a clear effect. Each treatment has a test of its mean and one of its spread."""
    return FALSE_ALARMS / (2 * len(shifts.treated))


def _has_spreads(shifts: Shifts) -> bool:
    """The tests of a spread take rows as independent, so they serve only where rows are the evidence."""
    design = shifts.experiment.design
    return design.evidence == "blocks" and design.baseline == "control" and len(shifts.strengths) > 0


def _with_control(shifts: Shifts, number: int) -> tuple[Array, Array]:
    return shifts.scores_of_rows[number], shifts.scores_of_rows[shifts.treatments[number].control]


def _changed_spreads(shifts: Shifts, is_shifted: Array, numbers: list[int], level: float) -> dict[int, spreads.Spread]:
    """Those that change a spread rather than the mean. They are taken out of `is_shifted`."""
    unclear = [n for n in numbers if not is_shifted[n] or shifts.score_sizes[n] < _CLEAR_SHIFT]
    freely = {number: spreads.anywhere(*_with_control(shifts, number)) for number in unclear}
    changed = {number: spread for number, spread in freely.items() if _is_found(spread, level)}
    dominated = [
        number
        for number, spread in changed.items()
        if is_shifted[number] and np.linalg.norm(spread.direction) >= _SPREAD_DOMINATES * shifts.score_sizes[number]
    ]
    is_shifted[dominated] = False
    is_shifted[_parallel_to_one(shifts, dominated, np.flatnonzero(is_shifted))] = True
    return {number: spread for number, spread in changed.items() if not is_shifted[number]}


def _is_found(spread: spreads.Spread, level: float) -> bool:
    return spread.p_value < level and abs(spread.log_ratio) > _SMALLEST_LOG_RATIO


def _parallel_to_one(shifts: Shifts, numbers: list[int], others: Array) -> list[int]:
    """Those whose mean moves as one of the others' does. That tells their factor better than a spread can: cutting a
    factor off from its causes changes the spread in a direction that mixes it with them."""
    if not numbers or not len(others):
        return []
    cosines = shifts.products(np.array([*numbers, *others]), 0, {}).cosines()[: len(numbers), len(numbers) :]
    return [number for number, own in zip(numbers, cosines, strict=True) if 1 - (own**2).max() < _UNEXPLAINED]


def _tolerance(shifts: Shifts) -> Tolerance:
    return _MANY_FEATURES if shifts.is_wide else _FEW_FEATURES


def _clearest_damping(shifts: Shifts, members: list[int]) -> float:
    """Zero, if that leaves each change clearly parallel to its nearest one or clearly not, as a linear mixing does.

    Otherwise the one that needs the fewest factors and second targets. Too little splits a factor wherever a sensor
    bends or drifts, and too much lets a faint factor pass for a mixture of two others.
    """
    if len(members) < 2 or not len(shifts.strengths):
        return 0.0
    some = evenly(np.array(members), _MOST_FOR_THE_METRIC)
    cosines = np.abs(shifts.products(some, 0, {}).cosines())
    np.fill_diagonal(cosines, 0)
    nearest = cosines.max(axis=1)
    is_doubtful = (nearest > _CLEARLY_APART) & (nearest < _CLEARLY_PARALLEL)
    is_doubtful |= ((cosines > _CONFOUNDED) & (cosines < _CLEARLY_PARALLEL)).any(axis=1)
    if is_doubtful.mean() <= _FEW_DOUBTS:
        return 0.0

    def complexity(damping: float) -> int:
        found = along_lines(shifts.products(some, damping, {}), _tolerance(shifts))
        return len(found.weights) + sum(len(hits) > 1 for hits in found.hits)

    shares, strength = _DAMPINGS_FOR_MANY if shifts.is_wide else _DAMPINGS_FOR_FEW, shifts.typical_strength(some)
    return min((share * strength for share in shares), key=complexity)


def _grouped(
    shifts: Shifts,
    members: list[int],
    changed: Mapping[int, spreads.Spread],
    damping: float,
    count: int | None,
    whole: Placement | None,
) -> Placement:
    directions = {number: spread.direction for number, spread in changed.items()}
    found = Grouping(np.zeros((0, 0)), [])
    if members:
        like = whole.grouping(np.arange(len(whole.hits))) if whole else None
        found = find_factors(shifts.products(np.array(members), damping, directions), _tolerance(shifts), count, like)
    weights, own = np.zeros((len(found.weights), len(shifts.treatments))), dict(zip(members, found.hits, strict=True))
    weights[:, members] = found.weights
    hits = [own.get(number, ()) for number in range(len(shifts.treatments))]
    return Placement(hits, weights, damping, found.has_remainders, found.shared, directions)


def _spreads_along(
    shifts: Shifts, placement: Placement, numbers: list[int], freely: Mapping[int, spreads.Spread], level: float
) -> dict[int, spreads.Spread]:
    """The treatments whose spread changes along a factor, unless it changes far more in another direction."""
    if not len(placement.weights) or not numbers:
        return {}
    directions = placement.directions(shifts)
    found = {number: spreads.along(*_with_control(shifts, number), directions) for number in numbers}
    return {
        number: spread
        for number, spread in found.items()
        if _is_found(spread, level) and abs(spread.log_ratio) >= abs(freely.get(number, spread).log_ratio) / 2
    }


def _joining(shifts: Shifts, placement: Placement, faint: list[int]) -> dict[int, tuple[int, ...]]:
    """The faint changes that lie along a factor, with their factors. Where changes keep to lines, it must be clear."""
    if not faint or not len(placement.weights):
        return {}
    members = placement.with_makers(faint)
    products = shifts.products(members, placement.damping, placement.spread_directions)
    found = placement.grouping(members)
    along = np.abs(found.weights @ products.gram).max(axis=0) / np.sqrt(products.noise)
    level = FALSE_DISCOVERY_RATE if placement.has_remainders else significance(shifts)
    joins = 2 * len(found.weights) * special.ndtr(-along) < level
    return {n: own for n, own, does in zip(faint, placed_beside(products, found), joins, strict=False) if does}


def _of_parts(placement: Placement, parts: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(factor for part in parts for factor in placement.hits[part]))


def _surprising(shifts: Shifts, placement: Placement, combinations: Mapping[int, tuple[int, ...]]) -> list[int]:
    """The combinations whose change lies mostly outside the factors of their parts."""
    if not combinations:
        return []
    members = placement.with_makers(combinations)
    expected = [_of_parts(placement, combinations.get(number, ())) for number in members.tolist()]
    misfit = misfits(shifts.products(members, placement.damping, {}), placement.weights[:, members], expected)
    return [number for number, left in zip(combinations, misfit, strict=False) if left > _UNEXPLAINED]


def _as_their_parts(
    shifts: Shifts, placement: Placement, combinations: Mapping[int, tuple[int, ...]], combined: Collection[int]
) -> dict[int, tuple[int, ...]]:
    """The factors of each combination's parts, the one that it lies nearest to first."""
    if not combined or not len(placement.weights):
        return {}
    members = placement.with_makers(sorted(combined))
    products = shifts.products(members, placement.damping, placement.spread_directions)
    nearness = np.abs(products.gram @ placement.weights[:, members].T)
    nearness[:, [] if placement.shared is None else placement.shared] = -1
    return {
        number: tuple(sorted(_of_parts(placement, combinations[number]), key=(-near).__getitem__))
        for number, near in zip(sorted(combined), nearness, strict=False)
    }
