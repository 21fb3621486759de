"""What `fit` keeps of the replicates, so that effects and predictions need no data.

These classes and their fields are part of the model folder's format.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from latentmap.effects.measuring import FactorEffects
from latentmap.effects.responders import Mixture
from latentmap.stats.matrices import Array


@dataclass(frozen=True, eq=False)
class Arms:
    """An arm is a condition in one domain at one dose. Each field has an entry for each arm, the controls included.

    Attributes:
        domains: They are "" in a study of one domain.
        doses: NaN for a control, and in a study without doses.
        units: Its number of replicates, without outliers.
        precisions: The sum of its replicates' weights.
        variances: Of its change, as a multiple of the noise's. `own` is the part that is not its baseline's.
        sizes: The length of its whole change in standard deviations of a row, less what noise adds.
        p_values: Of the test that it changes nothing but its own transcript; or NaN, where there is none.
        is_hidden: Whether it can hardly, or not at all, be told from a batch.
    """

    conditions: tuple[str, ...]
    domains: tuple[str, ...]
    doses: Array
    is_control: Array
    units: Array
    rows: Array
    precisions: Array
    variances: Array
    own: Array
    sizes: Array
    p_values: Array
    is_hidden: Array

    @cached_property
    def series(self) -> dict[tuple[str, str], Array]:
        """The arms of each treated (condition, domain), by rising dose."""
        found: dict[tuple[str, str], list[int]] = {}
        for arm in np.flatnonzero(~self.is_control).tolist():
            found.setdefault((self.conditions[arm], self.domains[arm]), []).append(arm)
        return {key: np.array(arms) for key, arms in found.items()}

    def at(self, condition: str, domain: str, dose: float) -> int | None:
        """The arm, if it was run."""
        arms = self.series.get((condition, domain), np.zeros(0, int))
        return next(iter(arms[np.isclose(self.doses[arms], dose, 1e-6, 0, equal_nan=True)].tolist()), None)


@dataclass(frozen=True, eq=False)
class FeatureChanges:
    """Counts are on the scale of log(1 + mean count at the baseline's mean total), and other features on their own.

    Attributes:
        values: (arms, features).
        noise: Each feature's variance in a replicate of weight 1, with `df` degrees of freedom; or NaN.
        spreads: Each feature's standard deviation over the rows of a domain, in which errors are compared.
        baselines: A row for each of the `domains`: the values without any condition.
        own: Pairs of an arm and a feature that is its own transcript.
    """

    values: Array
    noise: Array
    df: float
    spreads: Array
    domains: tuple[str, ...]
    baselines: Array
    own: Array


@dataclass(frozen=True, eq=False)
class Factors:
    """What is known of the factors themselves. A vector latent is a factor for each coordinate.

    Attributes:
        latents: The latent that each belongs to.
        targeted: (arms, factors): whether the study intervenes on it there.
        units: Its unit of effect in `encode`'s units; or NaN, where its direction comes from the arms' changes.
        agreement: The cosine to be expected between its directions in two halves of the replicates; or NaN.
        own_shares: The share of its direction that would be the targets' own transcripts, were they not left out.
        overlaps: The largest cosine between its direction and another factor's, in either sense.
    """

    names: tuple[str, ...]
    latents: tuple[str, ...]
    targeted: Array
    units: Array
    agreement: Array
    own_shares: Array
    overlaps: Array


@dataclass(frozen=True, eq=False)
class Replicates:
    """Each one's arm, the name of its unit, its rows and its effects. `kind` is "units", "rows" or "blocks" of rows.

    Single rows are "blocks" too where a column looks like a unit that nobody named.
    An outlier took no part in any estimate. In a discordant pair, the two lie far apart.
    """

    kind: str
    arms: Array
    names: tuple[str, ...]
    rows: Array
    effects: Array
    is_outlier: Array
    is_discordant: Array


@dataclass(frozen=True, eq=False)
class Interactions:
    """For each combination that was run, its arm and those of its parts, and what it leaves beyond their sum."""

    arms: tuple[tuple[int, ...], ...]
    sizes: Array
    p_values: Array


@dataclass(frozen=True, eq=False)
class Response:
    """The mixture of an arm's rows. A row scores its latents, as `encode --unbiased` gives them, times `weights`."""

    arm: int
    weights: Array
    mixture: Mixture


@dataclass(frozen=True, eq=False)
class Summary:
    """All of it. `baseline` is as in `Design`. Images have no `features`."""

    baseline: str
    arms: Arms
    features: FeatureChanges | None
    factors: Factors
    effects: FactorEffects
    replicates: Replicates
    interactions: Interactions
    responses: tuple[Response, ...]


KINDS: dict[str, type[Any]] = {
    "summary": Summary,
    "arms": Arms,
    "feature changes": FeatureChanges,
    "factor effects": FactorEffects,
    "factors": Factors,
    "replicates": Replicates,
    "interactions": Interactions,
    "response": Response,
    "mixture": Mixture,
}
