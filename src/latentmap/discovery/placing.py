"""Which conditions have an effect, and on which factors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from latentmap.discovery import spreads
from latentmap.discovery.changes import Shifts
from latentmap.discovery.grouping import Grouping, Tolerance, group, misfits
from latentmap.stats.matrices import Array

_FALSE_ALARMS = 0.01  # the chance that any condition is given an effect where none has one
_SMALLEST_SHIFT = 0.2  # in standard deviations; with enough rows, any two wells differ by something
_SMALLEST_LOG_RATIO = 0.12
_SPREAD_DOMINATES = 3  # a spread's change stands in for the mean's where it is this many times as clear
_CLEAR_SHIFT = 1.0  # in standard deviations; such a condition's spread need not be tested
_UNEXPLAINED = 0.5  # the misfit above which a combination does something else than its parts
# Few features can put different factors at a small angle. Many tell them apart, and show every bend.
_FEW_FEATURES, _MANY_FEATURES = Tolerance(line=0.12, plane=0.04), Tolerance(line=0.3, plane=0.1)
_CLEARLY_APART, _CONFOUNDED, _CLEARLY_PARALLEL = 0.35, 0.6, 0.95  # cosines
_FEW_DOUBTS = 0.1  # of the conditions
# As shares of the strength of the directions that conditions change, in order of preference.
_DAMPINGS_FOR_FEW, _DAMPINGS_FOR_MANY = (0, 1 / 128, 1 / 64, 1 / 32), (1 / 2, 1 / 8, 1 / 32, 1 / 64, 1 / 128)


@dataclass(frozen=True, eq=False)
class Placement:
    """The factors of each condition, by their numbers. A condition without an effect has none.

    Attributes:
        hits: Each condition's factors.
        weights: (factors, conditions). They sum the conditions' changes to each factor's direction.
        spread_directions: What stands in for the mean's change, for the conditions that change only a spread.
        spread_ratios: The standard deviation along the factor, over the control's, for the same conditions.
        damping: The metric, as `Shifts.products` takes it.
        combined: The conditions that were placed as the combination that their label says.
    """

    hits: list[tuple[int, ...]]
    weights: Array
    spread_directions: Mapping[int, Array]
    spread_ratios: Mapping[int, float]
    damping: float
    combined: frozenset[int]

    def directions(self, shifts: Shifts) -> Array:
        """(factors, scores), from these changes."""
        vectors = [self.spread_directions.get(number, own) for number, own in enumerate(shifts.scores)]
        return np.asarray(self.weights @ np.array(vectors))


def place(
    shifts: Shifts, combinations: Mapping[int, tuple[int, ...]], count: int | None, damping: float | None = None
) -> Placement:
    """Test each condition, and group those that have an effect.

    Args:
        shifts: The changes of the means.
        combinations: The parts of each label such as A+B.
        count: The number of factors, if it is known.
        damping: The metric. By default, the one in which the grouping is least in doubt.
    """
    level = significance(len(shifts.rows) - 1)
    is_shifted, changed = _tested(shifts, level)
    unshifted = [number for number in range(1, len(shifts.rows)) if not is_shifted[number]]

    # The factors that plain shifts show come first. What they do not account for may add others.
    members = [number for number in np.flatnonzero(is_shifted).tolist() if number not in combinations]
    if damping is None:
        damping = _clearest_damping(shifts, members)
    placement = _grouped(shifts, members, {}, damping, count)
    along_factors = _spreads_along(shifts, placement, unshifted, changed, level)
    novel = {n: spread for n, spread in changed.items() if n not in along_factors and n not in combinations}
    surprising = _surprising(shifts, placement, {n: parts for n, parts in combinations.items() if is_shifted[n]})
    if novel or surprising:
        placement = _grouped(shifts, sorted([*members, *novel, *surprising]), novel, damping, count)
        quiet = [number for number in unshifted if number not in novel]
        along_factors = _spreads_along(shifts, placement, quiet, {}, level)

    hits, combined = list(placement.hits), frozenset(combinations.keys() - set(surprising))
    for number, spread in along_factors.items():
        hits[number] = (int(np.argmax(spread.direction)),)
    for number in combined:
        hits[number] = _of_parts(hits, combinations[number])
    ratios = {n: float(np.exp(one.log_ratio)) for n, one in (novel | along_factors).items() if n not in combined}
    return Placement(hits, placement.weights, placement.spread_directions, ratios, damping, combined)


def changes_a_spread(shifts: Shifts, placement: Placement) -> bool:
    """Whether any condition makes one of its own factors vary more or less."""
    clouds, directions = shifts.embedding.clouds, placement.directions(shifts)
    return any(
        _is_found(spreads.along(cloud.scores, clouds[0].scores, directions[list(hits)]), significance(len(clouds) - 1))
        for cloud, hits in zip(clouds, placement.hits, strict=True)
        if hits
    )


def significance(conditions: int) -> float:
    """The p-value that one test must beat. Each condition has one of its mean and one of its spread."""
    return _FALSE_ALARMS / (2 * conditions)


def _tested(shifts: Shifts, level: float) -> tuple[Array, dict[int, spreads.Spread]]:
    """Which conditions are placed by the shift of their mean; and of the others, those that change a spread."""
    clouds = shifts.embedding.clouds
    is_shifted = (shifts.p_values < level) & (shifts.sizes > _SMALLEST_SHIFT)
    unclear = [n for n in range(1, len(clouds)) if not is_shifted[n] or shifts.score_sizes[n] < _CLEAR_SHIFT]
    freely = {number: spreads.anywhere(clouds[number].scores, clouds[0].scores) for number in unclear}
    changed = {number: spread for number, spread in freely.items() if _is_found(spread, level)}
    dominated = [
        number
        for number, spread in changed.items()
        if is_shifted[number] and np.linalg.norm(spread.direction) >= _SPREAD_DOMINATES * shifts.score_sizes[number]
    ]
    is_shifted[dominated] = False
    is_shifted[_parallel_to_one(shifts, dominated, np.flatnonzero(is_shifted))] = True
    return is_shifted, {number: spread for number, spread in changed.items() if not is_shifted[number]}


def _is_found(spread: spreads.Spread, level: float) -> bool:
    return spread.p_value < level and abs(spread.log_ratio) > _SMALLEST_LOG_RATIO


def _parallel_to_one(shifts: Shifts, numbers: list[int], others: Array) -> list[int]:
    """Those whose mean moves as one of the others' does. That tells their factor better than a spread can: cutting a
    factor off from its causes changes the spread in a direction that mixes it with them."""
    if not numbers or not len(others):
        return []
    cosines = shifts.products(np.array([*numbers, *others]), 0, {}).cosines()[: len(numbers), len(numbers) :]
    return [number for number, own in zip(numbers, cosines, strict=True) if 1 - (own**2).max() < _UNEXPLAINED]


def _of_parts(hits: list[tuple[int, ...]], parts: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(factor for part in parts for factor in hits[part]))


def _clearest_damping(shifts: Shifts, members: list[int]) -> float:
    """Zero, if that leaves each change clearly parallel to its nearest one or clearly not, as a linear mixing does.

    Otherwise the one that needs the fewest factors and second targets. Too little splits a factor wherever a sensor
    bends or drifts, and too much lets a faint factor pass for a mixture of two others.
    """
    if len(members) < 2:
        return 0.0
    cosines = np.abs(shifts.products(np.array(members), 0, {}).cosines())
    np.fill_diagonal(cosines, 0)
    nearest = cosines.max(axis=1)
    is_doubtful = (nearest > _CLEARLY_APART) & (nearest < _CLEARLY_PARALLEL)
    is_doubtful |= ((cosines > _CONFOUNDED) & (cosines < _CLEARLY_PARALLEL)).any(axis=1)
    if is_doubtful.mean() <= _FEW_DOUBTS:
        return 0.0

    def complexity(damping: float) -> int:
        placement = _grouped(shifts, members, {}, damping, None)
        return len(placement.weights) + sum(len(hits) > 1 for hits in placement.hits)

    shares = _DAMPINGS_FOR_MANY if shifts.embedding.is_wide else _DAMPINGS_FOR_FEW
    strength = shifts.typical_strength(np.array(members))
    return min((share * strength for share in shares), key=complexity)


def _grouped(
    shifts: Shifts, members: list[int], changed: Mapping[int, spreads.Spread], damping: float, count: int | None
) -> Placement:
    directions = {number: spread.direction for number, spread in changed.items()}
    found = Grouping(np.zeros((0, 0)), [])
    if members:
        tolerance = _MANY_FEATURES if shifts.embedding.is_wide else _FEW_FEATURES
        found = group(shifts.products(np.array(members), damping, directions), tolerance, count)
    weights, own = np.zeros((len(found.weights), len(shifts.rows))), dict(zip(members, found.hits, strict=True))
    weights[:, members] = found.weights
    return Placement([own.get(n, ()) for n in range(len(shifts.rows))], weights, directions, {}, damping, frozenset())


def _spreads_along(
    shifts: Shifts, placement: Placement, numbers: list[int], freely: Mapping[int, spreads.Spread], level: float
) -> dict[int, spreads.Spread]:
    """The conditions whose spread changes along a factor, unless it changes far more in another direction."""
    if not len(placement.weights):
        return {}
    clouds, directions = shifts.embedding.clouds, placement.directions(shifts)
    found = {number: spreads.along(clouds[number].scores, clouds[0].scores, directions) for number in numbers}
    return {
        number: spread
        for number, spread in found.items()
        if _is_found(spread, level) and abs(spread.log_ratio) >= abs(freely.get(number, spread).log_ratio) / 2
    }


def _surprising(shifts: Shifts, placement: Placement, combinations: Mapping[int, tuple[int, ...]]) -> list[int]:
    """The combinations whose change lies mostly outside the factors of their parts."""
    if not combinations:
        return []
    members = np.array([*combinations, *np.flatnonzero(placement.weights.any(axis=0))])
    products = shifts.products(members, placement.damping, {})
    expected = [_of_parts(placement.hits, combinations.get(number, ())) for number in members.tolist()]
    misfit = misfits(products, placement.weights[:, members], expected)
    return [number for number, left in zip(combinations, misfit, strict=False) if left > _UNEXPLAINED]
