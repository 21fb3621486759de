"""What the covariates add to an encoder's numbers."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np

from latentmap.errors import LatentmapWarning, listed
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.training.rows import TrainingRows
from latentmap.stats import covariates
from latentmap.stats.covariates import Regressor
from latentmap.stats.matrices import Array


@dataclass(frozen=True, eq=False)
class CovariateEffects:
    """`effects` has a row for each column of the design matrix. The average row has no effect."""

    regressors: tuple[Regressor, ...]
    effects: Array

    @classmethod
    def none(cls) -> CovariateEffects:
        return cls((), np.zeros((0, 0)))

    @classmethod
    def fit(cls, regressors: tuple[Regressor, ...], rows: TrainingRows) -> CovariateEffects:
        """A regression within the regimes, so that no effect of an intervention is taken for a covariate's."""
        if not regressors:
            return cls.none()
        fitted = rows.regression(lambda piece: covariates.design_matrix(regressors, piece.covariates), within=True)
        return cls(regressors, fitted.slopes)

    def coded(self, given: Given) -> Array:
        return covariates.coded(self.regressors, given.covariates, len(given))

    def design(self, codes: Array) -> Array:
        return covariates.design_matrix(self.regressors, codes)

    def removed(self, numbers: Array, codes: Array) -> Array:
        return numbers - self.design(codes) @ self.effects if self.regressors else numbers

    def added(self, numbers: Array, codes: Array) -> Array:
        return numbers + self.design(codes) @ self.effects if self.regressors else numbers

    def require_known(self, given: Given, *, warn: bool = True) -> None:
        """Refuses a level that the fit did not see, and warns of a covariate that the rows lack."""
        source = given.matched.table.source if given.matched else None
        covariates.coded(self.regressors, given.covariates, len(given), source)
        absent = [repr(regressor.name) for regressor in self.regressors if regressor.name not in given.covariates]
        if absent and warn:
            message = f"These rows have no column {listed(absent)}, so they are taken to be average in it."
            warnings.warn(message, LatentmapWarning, stacklevel=4)
