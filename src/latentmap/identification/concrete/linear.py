"""Second models that differ from the first by a linear change of coordinates."""

from __future__ import annotations

import numpy as np

from latentmap.identification.concrete.models import Array, GaussianModel, used_equations
from latentmap.identification.concrete.second_models import Found
from latentmap.identification.equations import owners


def shear(first: GaussianModel, entry: tuple[int, int], amount: float) -> Found:
    """Adds a multiple of a cause to a coordinate. Its mechanisms put that on, and its effects take it off."""
    (target, cause), parameters = entry, dict(first.parameters)
    for e in used_equations(first.study):
        if e.target == target:
            parameters[e.parameter("weight", cause)] += amount
        elif target in e.causes:
            parameters[e.parameter("weight", cause)] -= amount * parameters[e.parameter("weight", target)]
    matrix = np.eye(len(owners(first.study)))
    matrix[entry] = amount
    return _found(GaussianModel(first.study, parameters), matrix, np.zeros(len(matrix)))


def linear_change(first: GaussianModel, entry: tuple[int, int], amount: float) -> Found | None:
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
            return _found(second, matrix, shift)
        steps = 1e-5 * np.eye(len(vector))
        jacobian = np.stack([mismatch(vector + step) - mismatch(vector - step) for step in steps], axis=1) / 2e-5
        vector = vector - np.linalg.lstsq(jacobian, residual, rcond=1e-8)[0]
        if not np.abs(vector).max() < 100:
            break
    return None


def _found(second: GaussianModel, matrix: Array, shift: Array) -> Found:
    numbers = {"matrix": matrix.tolist(), "shift": shift.tolist()}
    return Found(second, lambda values: np.asarray(values @ matrix.T + shift), np.zeros(len(shift)), numbers)
