"""Pairs of concrete models that no data from the study can tell apart."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latentmap.identification.equations import Equations, owners
from latentmap.identification.objections import Objections
from latentmap.identification.proof import Pair
from latentmap.study import Study, coordinate_names

Array = NDArray[Any]
_ATTEMPTS = 30
_FLOW_STEPS = 200


@dataclass(frozen=True, eq=False)
class GaussianModel:
    """A linear-Gaussian model. It obeys the study by construction: parameters belong to mechanisms.

    `parameters` is keyed by (coordinate, mechanism, kind, source). The kinds are "mean", "variance",
    "weight" on the coordinate `source`, and "loading" on the confounder of bidirected edge number `source`.
    """

    study: Study
    parameters: Mapping[Hashable, float]

    def moments(self, dataset: str) -> tuple[Array, Array]:
        """The mean and the covariance of the latents' coordinates."""
        model, value = Equations(self.study).in_dataset(dataset), self.parameters
        size = len(model)
        system, mean = np.eye(size), np.zeros(size)
        variance, loadings = np.zeros(size), np.zeros((size, len(self.study.graph.bidirected)))
        for e in model:
            system[e.target, list(e.causes)] = [-value[e.parameter("weight", p)] for p in e.causes]
            loadings[e.target, list(e.confounders)] = [value[e.parameter("loading", u)] for u in e.confounders]
            mean[e.target], variance[e.target] = value[e.parameter("mean")], value[e.parameter("variance")]
        effects = np.linalg.inv(system)
        return effects @ mean, effects @ (np.diag(variance) + loadings @ loadings.T) @ effects.T

    def log_density(self, dataset: str, values: Array) -> Array:
        mean, covariance = self.moments(dataset)
        distance = ((values - mean) @ np.linalg.inv(covariance) * (values - mean)).sum(axis=-1)
        return np.asarray(-(distance + np.linalg.slogdet(2 * np.pi * covariance).logabsdet) / 2)

    def to_json(self) -> list[dict[str, Any]]:
        """One entry for each coordinate of each mechanism."""
        names, edges, value = _names(self.study), self.study.graph.bidirected, self.parameters
        used = dict.fromkeys(e for name in self.study.datasets for e in Equations(self.study).in_dataset(name))
        return [
            {
                "coordinate": names[e.target],
                "mechanism": str(e.mechanism),
                "mean": value[e.parameter("mean")],
                "variance": value[e.parameter("variance")],
                "weights": {names[p]: value[e.parameter("weight", p)] for p in e.causes},
                "loadings": {" <-> ".join(edges[u]): value[e.parameter("loading", u)] for u in e.confounders},
            }
            for e in used
        ]


@dataclass(frozen=True, eq=False)
class Counterexample:
    """`transform` carries the first model's latents, (rows, coordinates), onto the second's in every dataset.

    So if the first is seen through a mixing f, and the second through f after the inverse of
    `transform`, both give the same data. Yet near `point`, the second's `latent` varies with the
    first's `other`. `description` holds the numbers that define the transform.
    """

    latent: str
    other: str
    kind: str
    first: GaussianModel
    second: GaussianModel
    transform: Callable[[Array], Array]
    point: Array
    description: Mapping[str, Any]

    def __str__(self) -> str:
        owner, names = owners(self.first.study), _names(self.first.study)
        if self.kind == "nonlinear":
            centre = ", ".join(f"{value:.2f}" for value in self.description["centre"])
            return f"For example, a swirl of radius {self.description['radius']:.2g} around the point ({centre})."
        rows = [
            (name, row)
            for name, latent, row in zip(names, owner, self.description["matrix"], strict=True)
            if latent == self.latent
        ]
        sums = (
            " ".join(f"{x:+.2f}·{name}" for x, name in zip(row, names, strict=True) if abs(x) >= 0.005)
            for _, row in rows
        )
        formulas = "; ".join(f"{name} = {terms.lstrip('+')}" for (name, _), terms in zip(rows, sums, strict=True))
        return f"For example, up to a constant, the second model's {formulas} in terms of the first's."

    def to_json(self) -> dict[str, Any]:
        models = {"first": self.first.to_json(), "second": self.second.to_json()}
        return {"kind": self.kind, **models, "transform": dict(self.description)}


def construct(objections: Objections, pair: Pair) -> Counterexample | None:
    """The two models, for a pair that is known to have a counterexample."""
    study, (latent, other), kind, window = objections.study, pair, objections.kind(pair), objections.window(pair)
    if kind is None or (
        kind != "linear" and (window is None or window[:2] != ("swirl", objections.evidence.everything))
    ):
        return None
    owner = np.array(owners(study))
    rows, columns = np.flatnonzero(owner == latent), np.flatnonzero(owner == other)
    for attempt in range(_ATTEMPTS):
        random = np.random.default_rng(attempt)
        first = _random_model(study, random)
        if kind == "linear":
            found = _linear(first, (random.choice(rows), random.choice(columns)), 0.3 / (1 + attempt // 3))
        else:
            found = _swirl(first, rows, random)
        if found:
            return Counterexample(latent, other, kind, first, *found)
    return None


_Found = tuple[GaussianModel, Callable[[Array], Array], Array, dict[str, Any]]


def _names(study: Study) -> list[str]:
    return [name for group in coordinate_names(study.dims).values() for name in group]


def _random_model(study: Study, random: np.random.Generator) -> GaussianModel:
    parameters: dict[Hashable, float] = {}
    for e in dict.fromkeys(e for name in study.datasets for e in Equations(study).in_dataset(name)):
        signed = [e.parameter("mean"), *(e.parameter("weight", p) for p in e.causes)]
        for key in [*signed, *(e.parameter("loading", u) for u in e.confounders)]:
            parameters[key] = float(random.uniform(0.4, 1.2) * random.choice([-1, 1]))
        parameters[e.parameter("variance")] = random.uniform(0.7, 2)
    return GaussianModel(study, parameters)


def _linear(first: GaussianModel, entry: tuple[int, int], amount: float) -> _Found | None:
    """Gauss-Newton for a matrix with this entry, a shift, and parameters whose moments match."""
    study, keys, size = first.study, list(first.parameters), len(owners(first.study))
    moments = {name: first.moments(name) for name, *_ in study.regimes}

    def unpack(vector: Array) -> tuple[GaussianModel, Array, Array]:
        second = GaussianModel(study, dict(zip(keys, vector[: len(keys)].tolist(), strict=True)))
        return second, vector[len(keys) : -size].reshape(size, size), vector[-size:]

    def mismatch(vector: Array) -> Array:
        second, matrix, shift = unpack(vector)
        parts = [np.array([matrix[entry] - amount]), np.diag(matrix) - 1]
        for name, (mean, covariance) in moments.items():
            own_mean, own_covariance = second.moments(name)
            parts += [matrix @ mean + shift - own_mean, (matrix @ covariance @ matrix.T - own_covariance).ravel()]
        return np.concatenate(parts)

    vector = np.concatenate([list(first.parameters.values()), np.eye(size).ravel(), np.zeros(size)])
    for _ in range(25):
        if np.abs(residual := mismatch(vector)).max() < 1e-10:
            second, matrix, shift = unpack(vector)
            variances = [value for key, value in second.parameters.items() if key[2] == "variance"]  # type: ignore[index]
            if min(variances, default=1) < 0.05 or np.linalg.cond(matrix) > 100:
                return None
            numbers = {"matrix": matrix.tolist(), "shift": shift.tolist()}
            return second, partial(_affine, matrix, shift), np.zeros(size), numbers
        steps = 1e-5 * np.eye(len(vector))
        jacobian = np.stack([mismatch(vector + step) - mismatch(vector - step) for step in steps], axis=1) / 2e-5
        vector = vector - np.linalg.lstsq(jacobian, residual, rcond=1e-8)[0]
        if not np.abs(vector).max() < 100:
            break
    return None


def _affine(matrix: Array, shift: Array, values: Array) -> Array:
    return np.asarray(values @ matrix.T + shift)


def _swirl(model: GaussianModel, rows: Array, random: np.random.Generator) -> _Found | None:
    """A flow inside one ball that keeps every dataset's density, so the second model is the first.

    The cross product N of the gradients of n − 1 functions has no divergence, and keeps each of them
    constant (Nambu 1973). Take the log density ratios, some planes, and a bump. Then N / p keeps the
    density p of one dataset and all ratios, and vanishes outside the bump.
    """
    names, size = [name for name, *_ in model.study.regimes], len(owners(model.study))
    moments = [model.moments(name) for name in names] or [(np.zeros(size), np.eye(size))]
    means, precisions = np.array([m for m, _ in moments]), np.linalg.inv([c for _, c in moments])
    centre = means[0] + 0.5 * np.linalg.cholesky(moments[0][1]) @ random.standard_normal(size)

    def scores(values: Array) -> Array:
        return np.asarray(np.einsum("kij,nkj->nki", precisions, means - values[:, None]))

    at_centre = scores(centre[None])[0]
    left, singular, right = np.linalg.svd(at_centre - at_centre[0])
    rank = int((singular > 1e-9).sum())
    if rank > size - 2:
        return None
    blend = left[:, :rank].T / singular[:rank, None]
    planes = np.linalg.qr(random.standard_normal((size - rank,) * 2)).Q[2:] @ right[rank:]
    radius = 0.3 * min(1.0, singular[:rank].min(initial=1) / np.abs(precisions).max())

    def velocity(values: Array) -> Array:
        offset, gradients = (values - centre) / radius, scores(values)
        bump = radius * np.maximum(1 - (offset**2).sum(axis=1), 0)[:, None] ** 5 * offset
        ratios = blend @ (gradients - gradients[:, :1])
        held = np.concatenate([ratios, np.tile(planes, (len(values), 1, 1)), bump[:, None]], axis=1)
        cross = np.stack([(-1) ** i * np.linalg.det(np.delete(held, i, axis=2)) for i in range(size)], axis=1)
        rise = ((gradients[:, 0] + at_centre[0]) * (values - centre)).sum(axis=1) / 2  # log p − log p(centre)
        return np.asarray(2 * cross * np.exp(-rise.clip(-30))[:, None])

    def transform(values: Array) -> Array:
        for _ in range(_FLOW_STEPS):  # Runge-Kutta
            slopes = [velocity(values)]
            for share in (0.5, 0.5, 1):
                slopes.append(velocity(values + share / _FLOW_STEPS * slopes[-1]))
            values = values + (slopes[0] + 2 * slopes[1] + 2 * slopes[2] + slopes[3]) / (6 * _FLOW_STEPS)
        return values

    point = centre + 0.3 * radius * (direction := random.standard_normal(size)) / np.linalg.norm(direction)
    if np.abs(velocity(point[None])[0, rows]).max() < 1e-3 * radius:
        return None
    numbers = {"centre": centre.tolist(), "radius": radius, "planes": planes.tolist()}
    return model, transform, point, numbers
