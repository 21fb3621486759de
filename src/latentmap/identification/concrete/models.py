"""Concrete models of a study, which obey it by construction: parameters belong to mechanisms."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from latentmap.identification.equations import Equation, Equations
from latentmap.study import Study, coordinate_names

Array = NDArray[Any]

# A ripple's slope is this share of the linear one, so that each mechanism stays monotone in its noise.
RIPPLE = 0.7
# Between the means of an absorbing latent's mechanisms. Nearer ones would make a bend's equations ill-conditioned.
SPACING = 2.0


class Laws(NamedTuple):
    """The parameters of some datasets, along the first axis of each array. Values are (..., coordinates).

    A coordinate's noise is v − weights·v − mean + height·sin(waves·v + phase). Noises are jointly Gaussian.
    """

    weights: Array
    means: Array
    covariances: Array
    waves: Array
    phases: Array
    heights: Array

    def on(self, kept: Array) -> Laws:
        """Of the `kept` coordinates alone. Only the factors with their whole scope among these keep their values."""
        return Laws(*(part[:, kept][:, :, kept] if part.ndim == 3 else part[:, kept] for part in self))

    def noises(self, values: Array) -> tuple[Array, Array]:
        """The noises, and the slope of each by its own coordinate, as (..., datasets, coordinates)."""
        angles = _each(self.waves, values) + self.phases
        linear = values[..., None, :] - _each(self.weights, values) - self.means
        return linear + self.heights * np.sin(angles), 1 + self._steepness * np.cos(angles)

    def log_factors(self, noises: Array, slopes: Array, chosen: Array) -> Array:
        """For each dataset, the sum of the log factors whose members are `chosen`, (datasets, coordinates)."""
        covariances, noises = self._among(chosen), noises * chosen
        distance = (_through(noises, np.linalg.inv(covariances)) * noises).sum(axis=-1)
        volume = np.linalg.slogdet(covariances).logabsdet + np.log(2 * np.pi) * chosen.sum(axis=-1)
        return np.asarray((np.log(slopes) * chosen).sum(axis=-1) - (distance + volume) / 2)

    def gradients(self, values: Array, chosen: Array) -> Array:
        """Of `log_factors`, as (..., datasets, coordinates)."""
        noises, slopes = self.noises(values)
        angles = _each(self.waves, values) + self.phases
        pull = _through(noises * chosen, np.linalg.inv(self._among(chosen)))
        along_waves = pull * self.heights * np.cos(angles) + chosen * self._steepness * np.sin(angles) / slopes
        return np.asarray(_through(pull, self.weights) - pull - _through(along_waves, self.waves))

    @property
    def _steepness(self) -> Array:
        return np.asarray(self.heights * np.diagonal(self.waves, axis1=1, axis2=2))

    def _among(self, chosen: Array) -> Array:
        return np.where(chosen[:, :, None] & chosen[:, None, :], self.covariances, np.eye(chosen.shape[1]))


def _each(matrices: Array, values: Array) -> Array:
    """Every dataset's matrix times the same values."""
    return np.tensordot(values, matrices, axes=(-1, -1))


def _through(rows: Array, matrices: Array) -> Array:
    """Each dataset's rows times its own matrix."""
    by_dataset = rows.reshape(-1, *rows.shape[-2:]).swapaxes(0, 1)
    return np.asarray((by_dataset @ matrices).swapaxes(0, 1).reshape(rows.shape))


@dataclass(frozen=True, eq=False)
class GaussianModel:
    """A linear-Gaussian model, in which some mechanisms may carry a ripple (see `Laws`).

    Attributes:
        study: The study that the model obeys.
        parameters: Keyed by (coordinate, mechanism, kind, source). The kinds are "mean", "variance", "weight" on
            the coordinate `source`, "loading" on the confounder of bidirected edge number `source`, and for a
            ripple, "phase" and "wave" along the coordinate `source`.
    """

    study: Study
    parameters: Mapping[Hashable, float]

    def laws(self, datasets: Sequence[str]) -> Laws:
        """The parameters as arrays.

        Args:
            datasets: The names of those to give, in the order of the arrays' first axis.
        """
        count, size, value = len(datasets), sum(self.study.dims.values()), self.parameters
        weights, waves = np.zeros((2, count, size, size))
        means, variances, phases, heights = np.zeros((4, count, size))
        loadings = np.zeros((count, size, len(self.study.graph.bidirected)))
        for k, name in enumerate(datasets):
            for e in self._equations.in_dataset(name):
                i = e.target
                weights[k, i, list(e.causes)] = [value[e.parameter("weight", p)] for p in e.causes]
                loadings[k, i, list(e.confounders)] = [value[e.parameter("loading", u)] for u in e.confounders]
                means[k, i], variances[k, i] = value[e.parameter("mean")], value[e.parameter("variance")]
                if e.parameter("phase") in value:
                    waves[k, i, [i, *e.causes]] = [value[e.parameter("wave", p)] for p in (i, *e.causes)]
                    phases[k, i], heights[k, i] = value[e.parameter("phase")], RIPPLE / waves[k, i, i]
        covariances = variances[:, :, None] * np.eye(size) + loadings @ loadings.mT
        return Laws(weights, means, covariances, waves, phases, heights)

    def moments(self, dataset: str) -> tuple[Array, Array]:
        """The mean and the covariance of the latents' coordinates, with any ripples left out.

        Args:
            dataset: The name of one of the study's datasets.
        """
        laws = self.laws([dataset])
        effects = np.linalg.inv(np.eye(laws.means.size) - laws.weights[0])
        return effects @ laws.means[0], effects @ laws.covariances[0] @ effects.T

    def log_density(self, dataset: str, values: Array) -> Array:
        """The log density of each row.

        Args:
            dataset: The name of one of the study's datasets.
            values: Of the latents, as (rows, coordinates).
        """
        laws = self.laws([dataset])
        return laws.log_factors(*laws.noises(values), np.ones(laws.means.shape, bool))[..., 0]

    def to_json(self) -> list[dict[str, Any]]:
        """One entry for each coordinate of each mechanism."""
        names, edges, value = column_names(self.study), self.study.graph.bidirected, self.parameters
        return [
            {
                "coordinate": names[e.target],
                "mechanism": str(e.mechanism),
                "mean": value[e.parameter("mean")],
                "variance": value[e.parameter("variance")],
                "weights": {names[p]: value[e.parameter("weight", p)] for p in e.causes},
                "loadings": {" <-> ".join(edges[u]): value[e.parameter("loading", u)] for u in e.confounders},
            }
            | self._ripple_to_json(e)
            for e in used_equations(self.study)
        ]

    def _ripple_to_json(self, e: Equation) -> dict[str, Any]:
        names, value = column_names(self.study), self.parameters
        if e.parameter("phase") not in value:
            return {}
        waves = {names[p]: value[e.parameter("wave", p)] for p in (e.target, *e.causes)}
        return {
            "ripple": {"height": RIPPLE / waves[names[e.target]], "waves": waves, "phase": value[e.parameter("phase")]}
        }

    @cached_property
    def _equations(self) -> Equations:
        return Equations(self.study)


def random_model(
    study: Study, random: np.random.Generator, rippled: Collection[str] = (), spread: int | None = None
) -> GaussianModel:
    """The latents in `rippled` get ripples. The mechanisms of the coordinate `spread` get means far apart."""
    parameters: dict[Hashable, float] = {}
    equations = used_equations(study)
    for e in equations:
        signed = [e.parameter("mean"), *(e.parameter("weight", p) for p in e.causes)]
        for key in [*signed, *(e.parameter("loading", u) for u in e.confounders)]:
            parameters[key] = float(random.uniform(0.4, 1.2) * random.choice([-1, 1]))
        parameters[e.parameter("variance")] = random.uniform(0.7, 2)
        if e.mechanism.latent in rippled:  # short enough to give the ratios peaks against their quadratic trend
            for p in (e.target, *e.causes):
                parameters[e.parameter("wave", p)] = float(random.uniform(1, 6) * random.choice([-1, 1]))
            for u in e.confounders:  # a weak confounder would put the peaks far out
                parameters[e.parameter("loading", u)] *= 3
            parameters[e.parameter("phase")] = random.uniform(0, 2 * np.pi)
    apart = [e for e in equations if e.target == spread]
    for place, e in enumerate(apart):
        parameters[e.parameter("mean")] += SPACING * (place - (len(apart) - 1) / 2)
    return GaussianModel(study, parameters)


def used_equations(study: Study) -> list[Equation]:
    equations = Equations(study)
    return list(dict.fromkeys(e for name in study.datasets for e in equations.in_dataset(name)))


def column_names(study: Study) -> list[str]:
    return [name for group in coordinate_names(study.dims).values() for name in group]
