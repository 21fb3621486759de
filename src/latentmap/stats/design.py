"""The design of an experiment: which rows make a replicate, and what each is compared with.

An *arm* is a condition in one domain at one dose. A *replicate* is an arm's rows in one unit, such as a well or a
donor. Where no unit is named, blocks of rows stand in for replicates, or single rows if there are few.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from latentmap.errors import LatentmapError, listed
from latentmap.stats.covariates import Regressor
from latentmap.stats.matrices import Array

BLOCKS = 8


class Arm(NamedTuple):
    """`domain` is "" in a study of one domain. `dose` is None without doses, and for a control."""

    condition: str
    domain: str
    dose: float | None
    is_control: bool


@dataclass(frozen=True, eq=False)
class Design:
    """An experiment, replicate by replicate. Only `replicate_of_row` grows with the rows.

    Attributes:
        arms: Sorted by domain; within one the control comes first, and then the conditions by name and dose.
        baseline: What an arm is compared with: its domain's "control", the "mean" of its domain's arms, or "zero",
            where the rows are changes already.
        evidence: Whether the replicates are "units", single "rows" or "blocks" of rows.
        is_crossed: Whether the same units are seen under several conditions, which pairs the comparison.
        replicate_of_row: Replicates are numbered arm by arm.
        arm_of_replicate: Places in `arms`.
        unit_of_replicate: The name of its unit, or the number of its block or row, as text.
        sizes: Each replicate's number of rows.
        covariate_means: (replicates, columns): a column for each quantity and each level. The average row has 0.
        covariate_scatter: The sums of products of those columns within the replicates.

    >>> design = Design.of(np.array(["ctrl", "ctrl", "A", "A"]), ["ctrl"], units=np.array(["ann", "bo", "ann", "bo"]))
    >>> design.is_crossed, design.arm_of_replicate
    (True, array([0, 0, 1, 1]))
    """

    arms: tuple[Arm, ...]
    baseline: Literal["control", "mean", "zero"]
    evidence: Literal["units", "rows", "blocks"]
    is_crossed: bool
    replicate_of_row: Array
    arm_of_replicate: Array
    unit_of_replicate: Array
    sizes: Array
    covariate_means: Array
    covariate_scatter: Array

    @classmethod
    def of(
        cls,
        conditions: Array,
        controls: Collection[str],
        *,
        domains: Array | None = None,
        doses: Array | None = None,
        units: Array | None = None,
        covariates: Mapping[str, Array] | None = None,
        differences: bool = False,
    ) -> Design:
        """From columns with one entry a row.

        Args:
            conditions: Text.
            controls: The conditions that are controls. Those of one domain make one arm. Without any, an arm is
                compared with the mean of its domain's arms.
            domains: Text.
            doses: Numbers. A control's are ignored.
            units: Text. Without them, an arm's rows are dealt into blocks in the order in which they are given.
            covariates: Floats are quantities, and text names levels.
            differences: Whether each row is a change already.
        """
        arms, arm_of_row = _arms(conditions, controls, domains, doses)
        covariates = covariates or {}
        baseline: Literal["control", "mean", "zero"] = "zero" if differences else "control" if controls else "mean"
        if baseline == "control":
            _require_controls(arms)
        evidence: Literal["units", "rows", "blocks"] = "units"
        is_crossed = False
        if units is None:
            is_thin = np.median(np.bincount(arm_of_row)[[not arm.is_control for arm in arms]]) < 2 * BLOCKS
            evidence, units = ("rows", _ranks(arm_of_row)) if is_thin else ("blocks", _ranks(arm_of_row) % BLOCKS)
        elif not differences:
            units, is_crossed = _nested_or_crossed(units, arms, arm_of_row, covariates)
        names, unit_of_row = np.unique(units, return_inverse=True)
        pair_of_row = arm_of_row * len(names) + unit_of_row
        pairs, replicate_of_row, sizes = np.unique(pair_of_row, return_inverse=True, return_counts=True)
        arm_of_replicate, unit_of_replicate = pairs // len(names), names[pairs % len(names)].astype(str)
        of_covariates = _covariate_moments(covariates, replicate_of_row, sizes)
        of_replicates = replicate_of_row, arm_of_replicate, unit_of_replicate, sizes
        return cls(arms, baseline, evidence, is_crossed, *of_replicates, *of_covariates)

    @cached_property
    def arm_of_row(self) -> Array:
        return np.asarray(self.arm_of_replicate[self.replicate_of_row])

    @cached_property
    def domain_of_arm(self) -> Array:
        """Numbers, from 0."""
        return np.unique([arm.domain for arm in self.arms], return_inverse=True)[1]

    @cached_property
    def is_control(self) -> Array:
        """For each arm."""
        return np.array([arm.is_control for arm in self.arms])

    @property
    def is_usual(self) -> Array:
        """For each arm, whether its rows show the usual spread: the controls', or without any, all."""
        return np.asarray(self.is_control | (self.baseline != "control"))

    @cached_property
    def replicates(self) -> Array:
        """How many each arm has."""
        return np.bincount(self.arm_of_replicate)

    def weights(self, correlation: float = 0.0) -> Array:
        """The precision of each replicate's mean, in rows, if two rows of one replicate have this `correlation`."""
        return np.asarray(1 / (correlation + (1 - correlation) / self.sizes))

    def folds(self, count: int, seed: int = 0) -> Array:
        """A fold for each replicate. A unit stays whole, and an arm's units are spread evenly over the folds."""
        is_named = self.evidence == "units"
        unit = np.unique(self.unit_of_replicate, return_inverse=True)[1] if is_named else np.arange(len(self.sizes))
        first_arm = self.arm_of_replicate[np.unique(unit, return_index=True)[1]]
        order = np.lexsort([np.random.default_rng(seed).random(len(first_arm)), first_arm])
        return np.asarray(np.argsort(order)[unit] % count)


def _arms(
    conditions: Array, controls: Collection[str], domains: Array | None, doses: Array | None
) -> tuple[tuple[Arm, ...], Array]:
    """The arms, and the place of each row's among them."""
    names, condition = np.unique(conditions, return_inverse=True)
    is_treated = ~np.isin(names, list(controls))[condition]
    places, domain = np.unique(np.full(len(condition), "") if domains is None else domains, return_inverse=True)
    levels, dose = np.unique(np.where(is_treated, 0 if doses is None else doses, 0), return_inverse=True)
    keys = (domain * (len(names) + 1) + is_treated * (condition + 1)) * len(levels) + dose
    _, firsts, arm_of_row = np.unique(keys, return_index=True, return_inverse=True)
    arms = (
        Arm(
            str(names[condition[row]]),
            str(places[domain[row]]),
            float(levels[dose[row]]) if doses is not None and is_treated[row] else None,
            not is_treated[row],
        )
        for row in firsts
    )
    return tuple(arms), arm_of_row


def _require_controls(arms: tuple[Arm, ...]) -> None:
    if lacking := sorted({arm.domain for arm in arms} - {arm.domain for arm in arms if arm.is_control}):
        cause = f"there is no control in the domain {listed(map(repr, lacking))}, so its conditions cannot be compared"
        raise LatentmapError(cause, "name that domain's control too, or remove the domain's rows")


def _ranks(groups: Array) -> Array:
    """Each row's place among the rows of its group."""
    sizes = np.bincount(groups)
    return np.asarray(np.argsort(np.argsort(groups, kind="stable")) - (np.cumsum(sizes) - sizes)[groups])


def _nested_or_crossed(
    units: Array, arms: tuple[Arm, ...], arm_of_row: Array, covariates: Mapping[str, Array]
) -> tuple[Array, bool]:
    """Each row's unit, and whether units cross the conditions. A unit may hold several domains either way."""
    treatments = [("", None) if arm.is_control else (arm.condition, arm.dose) for arm in arms]
    numbers = {treatment: number for number, treatment in enumerate(dict.fromkeys(treatments))}
    treatment_of_row = np.array([numbers[treatment] for treatment in treatments])[arm_of_row]

    def seen_in(names: Array) -> tuple[Array, sparse.csr_array]:
        distinct, which = np.unique(names, return_inverse=True)
        return distinct, sparse.csr_array((np.ones(len(which)), (which, treatment_of_row))) > 0

    names, seen = seen_in(units)
    is_shared = seen.sum(axis=1) > 1
    if not is_shared.any():
        return units, False
    parts = connected_components(seen.T @ seen)[1]
    unit, treatment = seen.nonzero()
    is_treated = treatment != numbers.get(("", None), -1)
    is_paired = is_shared[unit] & (parts[treatment] == parts[0])
    if is_paired[is_treated].mean() > 0.5:
        return units, True
    for column in covariates.values():  # wells are often named by their position, which every plate has
        within = np.char.add(np.char.add(column.astype(str), ":"), units.astype(str))
        if column.dtype.kind != "f" and (seen_in(within)[1].sum(axis=1) == 1).all():
            return within, False
    first = np.argmax(is_shared)
    both = [list(numbers)[number] for number in treatment[unit == first][:2]]
    words = [(repr(name) if name else "the control") + (f" at {dose:g}" if dose else "") for name, dose in both]
    raise LatentmapError(
        f"the unit {str(names[first])!r} has rows of both {' and '.join(words)}, but most units are not paired with "
        "the control in that way",
        "correct these rows' labels; or, if units on different plates share a name, name the plate as a covariate",
    )


def _covariate_moments(covariates: Mapping[str, Array], replicate_of_row: Array, sizes: Array) -> tuple[Array, Array]:
    rows = np.arange(len(replicate_of_row))
    columns = [sparse.csr_array((len(rows), 0))]
    for name, column in covariates.items():
        regressor = Regressor.of(name, column)
        codes = regressor.coded(column)
        levels = (np.ones(len(rows)), (rows, codes.astype(int)))
        columns.append(sparse.csr_array(levels if regressor.levels else regressor.columns(codes)))
    matrix = sparse.hstack(columns, format="csr")
    means = (sparse.csr_array((1 / sizes[replicate_of_row], (replicate_of_row, rows))) @ matrix).toarray()
    return means - sizes @ means / len(rows), (matrix.T @ matrix).toarray() - means.T * sizes @ means
