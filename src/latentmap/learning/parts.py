"""All that a fitted model consists of."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from latentmap.data.images import images_at_once
from latentmap.data.reading import opened
from latentmap.data.rows import Rows
from latentmap.effects.summary import Summary
from latentmap.errors import LatentmapError, LatentmapWarning
from latentmap.learning.encoders.covariates import CovariateEffects
from latentmap.learning.encoders.images.frame import ImageEncoder
from latentmap.learning.encoders.protocol import Encoder, Given
from latentmap.learning.measurement.counts import CountLaw
from latentmap.learning.measurement.marginals import residuals
from latentmap.learning.measurement.protocol import Measurement
from latentmap.learning.opening import usual_layout, usual_part
from latentmap.learning.priors.moments import linearised
from latentmap.learning.priors.prior import Prior
from latentmap.stats.matrices import Array, slices
from latentmap.study import Dataset, Study, coordinate_names

_CELLS_AT_ONCE = 4_000_000
_FAR_AWAY = 20  # standard deviations of the training rows


@dataclass(frozen=True, eq=False)
class Fit:
    """A measurement, and the prior with which it was fitted."""

    measurement: Measurement
    prior: Prior

    def linear_law(self, regime: int) -> tuple[Array, Array, Array]:
        """`slopes`, `offset` and `recovered`, of the regime's prior or the nearest linear-Gaussian one.

        slopes · latents + offset is standard normal noise, and `recovered` is the covariance of its posterior mean.
        """
        prior, precision = self._linear_prior, self.measurement.precision
        of_latents = residuals(prior.conditionals.coefficients, prior.targets).rows(prior.table[regime])
        slopes, offset = (values.numpy() for values in of_latents)
        identity = np.eye(len(slopes))
        if precision is None:
            return slopes, offset, identity
        response = np.linalg.inv(slopes)
        return slopes, offset, identity - np.linalg.inv(identity + response.T @ precision @ response)

    @cached_property
    def _linear_prior(self) -> Prior:
        return self.prior if self.prior.is_linear else linearised(self.prior)

    def posterior_draws(self, numbers: Array, regime: int, random: np.random.Generator) -> Array:
        """For each row, its estimated latents plus the error that the same estimate makes on a simulated row."""
        structure = self.prior.structure
        simulated = self.prior.sample(random.standard_normal((len(numbers), structure.size)), structure.table[regime])
        both = np.vstack([numbers, self.measurement.generate(simulated, random)])
        estimated, recovered = np.split(self.measurement.infer(both, self.prior, regime), 2)
        return np.asarray(estimated + simulated - recovered)


@dataclass(frozen=True, eq=False)
class Parts:
    """rows → encoder → less the covariates' effects → measurement → latents → (latents − centre) / spread

    Attributes:
        study: As modelled: with any extra block, and with the datasets that had rows only.
        unrun: The study's other datasets. They can be predicted, but are no evidence for the map.
        counts: The law from which counts are drawn, where the rows are counts.
        mechanisms: Each latent's conditional on its parents alone.
        second: An independent fit, for `evaluate` to compare with. Time may run out before it.
        free: A fit whose prior ignores the study, for the same purpose.
        seen: The fingerprints of the rows that shaped the model, as `seen_format` of the folder computes them.
        fingerprint: Stands for the study, the rows and the settings of the fit.
        training: The record that `Model.training` shows.
        summary: The replicates' means, for effects and predictions. Folders before format 3 have none.
        inputs: The files behind the rows that were passed to the fit.
    """

    study: Study
    unrun: Mapping[str, Dataset]
    encoder: Encoder
    covariates: CovariateEffects
    fit: Fit
    counts: CountLaw | None
    mechanisms: Prior
    second: Fit | None
    free: Fit | None
    centre: Array
    spread: Array
    seen: Array
    seen_format: int
    fingerprint: str | None
    training: dict[str, Any]
    summary: Summary | None = None
    inputs: tuple[Path, ...] = ()

    @property
    def reads(self) -> tuple[Path, ...]:
        return (*self.whole_study.reads, *self.inputs)

    @property
    def has_images(self) -> bool:
        return self.encoder.takes_images

    @property
    def image_encoder(self) -> ImageEncoder:
        """Of a model that `has_images`."""
        return cast(ImageEncoder, self.encoder)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for names in coordinate_names(self.study.dims).values() for name in names)

    @property
    def expected_names(self) -> list[str]:
        """The columns that a table is searched for."""
        return [*(self.encoder.features or ()), *(regressor.name for regressor in self.covariates.regressors)]

    def warn_if_unfinished(self, stacklevel: int = 3) -> None:
        if not self.training["finished"]:
            message = (
                "This model is unfinished: the time limit ended its fit early. "
                "The same `fit`, with the same options and --resume, finishes it."
            )
            warnings.warn(message, LatentmapWarning, stacklevel=stacklevel)

    def read(self, rows: Any, part: str | None = None, drop_missing: bool = False) -> Given:
        """Whatever a user gives as rows."""
        if isinstance(rows, Rows):
            return Given(rows.features, rows.covariates)
        part = part or usual_part(self.study, rows)
        if isinstance(rows, str | os.PathLike) and not self.has_images:
            layout = usual_layout(self.study, Path(rows))
            rows = opened(rows, str(rows), part=part, expected=self.expected_names, layout=layout)
        return self.encoder.read(rows, self.covariates.regressors, part, drop_missing)

    def numbers(self, given: Given) -> Array:
        """What the measurement takes. Give it a piece at a time."""
        numbers = self.covariates.removed(self.encoder.encode(given.features), self.covariates.coded(given))
        return numbers - given.offsets[0][given.offsets[1]] if given.offsets else numbers

    def pieces(self, given: Given) -> list[Given]:
        """Consecutive rows, few enough to be dense."""
        return [given.take(part) for part in self.slices(len(given))]

    def slices(self, rows: int) -> list[slice]:
        if self.has_images:
            return slices(rows, images_at_once(self.image_encoder.frame.shape))
        return slices(rows, max(_CELLS_AT_ONCE // self.encoder.size, 1))

    def latents(self, given: Given, regime: int | None = None, unbiased: bool = False) -> Array:
        """In the prior's units."""
        measurement, prior = self.fit.measurement, self.fit.prior
        numbers = map(self.numbers, self.pieces(given))
        return np.vstack([measurement.invert(x) if unbiased else measurement.infer(x, prior, regime) for x in numbers])

    def encoded(self, given: Given, dataset: str | None, unbiased: bool) -> Array:
        """As `Model.encode` gives them."""
        latents = self.in_users_units(self.latents(given, self.regime_to_encode(dataset, unbiased), unbiased))
        if not unbiased and np.median(np.abs(latents).max(axis=1)) > _FAR_AWAY:  # unbiased ones may be that noisy
            message = (
                f"Most of these rows lie over {_FAR_AWAY} standard deviations from those of the fit, so their latents "
                "mean little. Check that the features are in the same units."
            )
            warnings.warn(message, LatentmapWarning, stacklevel=3)
        return latents

    def regime_to_encode(self, dataset: str | None, unbiased: bool) -> int | None:
        if dataset is not None and unbiased:
            raise LatentmapError("an unbiased estimate uses no dataset's prior", "ask for one of the two")
        return None if dataset is None else self.regime(dataset)

    def in_users_units(self, latents: Array) -> Array:
        return np.asarray((latents - self.centre) / self.spread)

    def in_priors_units(self, latents: Array) -> Array:
        return np.asarray(latents * self.spread + self.centre)

    def regime(self, dataset: str) -> int:
        """Of a dataset that had rows."""
        if dataset in self.unrun:
            example = next(iter(self.study.datasets))
            fix = f"name one that had, such as {example!r}; `sample` and `predict` take this one"
            raise LatentmapError(f"the dataset {dataset!r} had no rows in the fit", fix)
        return self.study.regime_of[self.study.dataset(dataset).name]

    @cached_property
    def whole_study(self) -> Study:
        """With the datasets that had no rows."""
        return replace(self.study, datasets={**self.study.datasets, **self.unrun})
