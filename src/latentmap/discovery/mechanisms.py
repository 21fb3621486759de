"""Which mechanisms are the same: between the domains' controls, and between the treatments.

The map counts every mechanism as evidence of its own. So those that give a factor the same mean and spread, as far as
the replicates can tell, are drafted as one.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from latentmap.discovery.changes import Shifts
from latentmap.discovery.placing import Placement
from latentmap.effects.measuring import Measured
from latentmap.stats.matrices import Array, finite_medians, sums_by
from latentmap.stats.testing import SIGNIFICANT


class Mechanisms(NamedTuple):
    """Each is given by the first treatment or domain that has it.

    Attributes:
        of_treatments: For each (treatment, factor) whose mechanism several treatments have.
        of_domains: For each (domain, factor) in which the controls differ from the first domain's.
    """

    of_treatments: dict[tuple[int, int], int]
    of_domains: dict[tuple[str, int], str]


class _Law(NamedTuple):
    """Estimates that describe one mechanism, their sampling variances, and the degrees of freedom of these."""

    values: Array
    variances: Array
    df: float

    def is_like(self, other: _Law) -> bool:
        squares = (self.values - other.values) ** 2 / (self.variances + other.variances + 1e-300)
        return bool(special.fdtrc(1, min(self.df, other.df), squares.max()) > SIGNIFICANT / len(squares))


def find_mechanisms(
    shifts: Shifts, placement: Placement, measured: Measured, combinations: Mapping[int, tuple[int, ...]]
) -> Mechanisms:
    """A treatment's mechanism serves in another domain only if both its effect and the controls agree there."""
    laws = _Laws(shifts, measured)
    of_domains: dict[tuple[str, int], str] = {}
    owners: dict[tuple[int, int], int] = {}
    for factor in range(len(placement.weights)):
        kinds = _kinds((number, laws.of_baseline(number, factor)) for number in range(len(laws.domains)))
        of_domains |= {(laws.domains[n], factor): laws.domains[first] for n, first in kinds.items() if first}
        hit = [number for number, hits in enumerate(placement.hits) if factor in hits]
        # Where changes keep to lines, a combination has the mechanism of the one part that hits the factor.
        givers = {n: [part for part in combinations[n] if factor in placement.hits[part]] for n in placement.combined}
        given = {n: own[0] for n, own in givers.items() if len(own) == 1 and not placement.has_remainders}
        for baseline in set(kinds.values()):
            own = [n for n in hit if n not in given and kinds[laws.domain_of[n]] == baseline]
            owners |= {(n, factor): first for n, first in _kinds((n, laws.of(n, factor)) for n in own).items()}
        owners |= {(number, factor): owners[part, factor] for number, part in given.items()}
    users = Counter((owner, factor) for (_, factor), owner in owners.items())
    return Mechanisms({key: owner for key, owner in owners.items() if users[owner, key[1]] > 1}, of_domains)


class _Laws:
    """The mean of each factor under each treatment and baseline; and its spread, where rows are the evidence."""

    def __init__(self, shifts: Shifts, measured: Measured) -> None:
        experiment, effects = shifts.experiment, measured.effects
        design, contrasts = experiment.design, experiment.contrasts
        self.domains = list(dict.fromkeys(arm.domain for arm in design.arms))
        self.domain_of = [self.domains.index(one.domain) for one in shifts.treatments]
        self._shifts, self._effects = shifts, effects
        self._readings = measured.weights @ experiment.whitening.axes.T if design.evidence == "blocks" else None
        with np.errstate(divide="ignore", invalid="ignore"):
            self._spreads = effects.variances / contrasts.variances[:, None]  # of a replicate of weight 1
        usual = finite_medians(self._spreads, 1)
        shares = design.is_usual / np.bincount(design.domain_of_arm, design.is_usual)[design.domain_of_arm]
        levels = contrasts.levels(experiment.means @ measured.weights.T) * (design.baseline != "zero")
        self._levels = sums_by(design.domain_of_arm, shares[:, None] * levels)
        errors = np.bincount(design.domain_of_arm, shares**2 / contrasts.precisions.clip(1e-12))
        self._level_variances = np.outer(errors, usual)

    def of(self, number: int, factor: int) -> _Law:
        treatment, contrasts = self._shifts.treatments[number], self._shifts.experiment.contrasts
        arms, effects = treatment.arms, self._effects
        # Within one domain, the control's error is the same for all.
        is_alone = len(self.domains) == 1
        variances = (contrasts.own_variances if is_alone else contrasts.variances)[arms] * self._spreads[arms, factor]
        mean = effects.values[arms, factor].mean(), variances.mean() / (len(arms) if is_alone else 1)
        return self._with_spread(mean, number, factor, float(effects.df[arms, factor].mean()))

    def of_baseline(self, domain: int, factor: int) -> _Law:
        mean = self._levels[domain, factor], self._level_variances[domain, factor]
        control = self._shifts.treatments[self.domain_of.index(domain)].control
        return self._with_spread(mean, control, factor, self._shifts.experiment.contrasts.df or np.inf)

    def _with_spread(self, mean: tuple[float, float], number: int, factor: int, df: float) -> _Law:
        spread = 0.0, np.inf
        if self._readings is not None and number >= 0 and self._shifts.rows[number] > 2:
            values = self._shifts.scores_of_rows[number] @ self._readings[factor]
            deviations = np.abs(values - values.mean())
            spread = deviations.mean(), deviations.var() / len(values)
        values, variances = np.array([mean, spread]).T
        return _Law(values, variances, min(df, 1e6))


def _kinds(laws: Iterable[tuple[int, _Law]]) -> dict[int, int]:
    """For each, the first of the kind that it joins. It must be like all that are in it."""
    kinds: list[list[tuple[int, _Law]]] = []
    firsts = {}
    for number, law in laws:
        kind = next((kind for kind in kinds if all(law.is_like(other) for _, other in kind)), None)
        if kind is None:
            kinds.append(kind := [])
        kind.append((number, law))
        firsts[number] = kind[0][0]
    return firsts
