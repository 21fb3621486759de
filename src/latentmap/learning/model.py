"""A fitted model: encode, decode, edit, sample and predict."""

from __future__ import annotations

import os
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latentmap import files
from latentmap.data import splitting
from latentmap.data.formats.annotated import is_anndata
from latentmap.data.images import Images
from latentmap.data.inspection import Inspection
from latentmap.data.matching import matched_rows
from latentmap.effects import tables
from latentmap.effects.forecasts import guesses
from latentmap.effects.forecasts.forecasting import Forecaster
from latentmap.effects.forecasts.suggesting import suggestions
from latentmap.effects.summary import Summary
from latentmap.errors import LatentmapError, LatentmapWarning, unknown
from latentmap.identification.result import DisentanglementMap, identify
from latentmap.learning import annotating, editing, forms, generating, predicting, weighing
from latentmap.learning.editing import Changes
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.inspecting import inspection
from latentmap.learning.new_batches import Control, NewBatches
from latentmap.learning.opening import usual_part
from latentmap.learning.parts import Parts
from latentmap.learning.predicting import Prediction, Request
from latentmap.learning.priors.propagation import propagation
from latentmap.learning.storage import folder as storage
from latentmap.learning.storage.workspace import save_copy
from latentmap.learning.summarising import summary_of
from latentmap.stats.matrices import Array, dense
from latentmap.study import Study
from latentmap.study.nuisance import without_nuisance


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Get one from `fit` or `Model.load`. It computes on the CPU, in double precision.

    Wherever rows are asked for, an array, a sparse matrix, a DataFrame, an AnnData or the path of a file or image
    folder will do. Columns are matched by name where they have names. Of an AnnData, the layer that the study
    names is read if there is one, and otherwise X.
    """

    _parts: Parts
    _folder: Path | None = None

    @classmethod
    def load(cls, folder: files.PathLike) -> Model:
        """Open the `folder` that `fit` or `save` wrote, in this or any earlier release."""
        if not isinstance(folder, str | os.PathLike):
            cause = f"a model is needed here, but this is of the type {type(folder).__name__}"
            raise LatentmapError(cause, "give what `fit` returned, or the path of the folder that it wrote")
        return cls(storage.load(Path(folder)), Path(folder).absolute())

    def save(self, folder: files.PathLike, *, force: bool = False) -> None:
        """Write the model.

        Args:
            folder: Where its two files go.
            force: Replace a model that is there.
        """
        save_copy(self._parts, folder, force)

    @property
    def study(self) -> Study:
        """The study as modelled: with any extra block, and without the datasets that had no rows."""
        return self._parts.study

    @cached_property
    def map(self) -> DisentanglementMap:
        """The map of `study`, which is the one that holds for this model."""
        return identify(self.study)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of `encode`'s columns."""
        return self._parts.columns

    @property
    def datasets(self) -> tuple[str, ...]:
        """The names that `sample` and `predict` take: those in `study`, and then those that had no rows."""
        return tuple(self._parts.whole_study.datasets)

    @property
    def features(self) -> tuple[str, ...] | None:
        """The names of the features, where they had names."""
        return self._parts.encoder.features

    @property
    def can_draw(self) -> bool:
        """False for a model with a pretrained encoder: it encodes images, but cannot decode, edit or sample any."""
        return self._parts.encoder.can_decode

    @property
    def training(self) -> Mapping[str, Any]:
        """The settings, the `learner` and `why` it was taken, the curves, and whether the fit was `finished`."""
        return self._parts.training

    @property
    def reliability(self) -> dict[str, float]:
        """For each latent, the share of its variance that one row recovers, under the model, in the reference dataset.

        It is 1 for a flow, which has no noise. Of a vector, it is the mean over the coordinates.
        """
        shares = self._parts.fit.measurement.reliability(self._parts.fit.prior)
        return {latent: float(shares[list(span)].mean()) for latent, span in self.study.spans.items()}

    @property
    def reads(self) -> tuple[Path, ...]:
        """The model's folder and the files that it was fitted on, none of which is ever overwritten by an output."""
        return (*self._parts.reads, *(self._folder / name for name in storage.FILES if self._folder))

    def encode(
        self,
        rows: Any,
        *,
        dataset: str | None = None,
        unbiased: bool = False,
        part: str | None = None,
        control: Control | None = None,
    ) -> Array:
        """The latents of each row, as (rows, coordinates). Over the training data, each has mean 0 and variance 1.

        With noise, a row's latents are an estimate. By default it is the posterior mean from the row alone.

        Args:
            rows: What to encode.
            dataset: Use this dataset's prior for every row. That is the best estimate for rows of that dataset. Do not
                compare datasets that were each encoded under their own name: the priors alone would part them.
            unbiased: Use no prior. On average this leaks nothing from other latents, but it is noisier.
            part: The sheet, array, layer or embedding to read, such as "layers/counts".
            control: For a new batch or instrument, its control rows, from which its offset is estimated: their label
                in the study's column `by`, "COLUMN=LABEL", a list of these, or true or false for each row.
        """
        return self._parts.encoded(self._read(rows, part, control, dataset), dataset, unbiased)

    def annotate(
        self,
        adata: Any,
        *,
        dataset: str | None = None,
        unbiased: bool = False,
        part: str | None = None,
        control: Control | None = None,
    ) -> None:
        """Add the latents to an AnnData, in place.

        They go to `obsm["X_latentmap"]`, the loadings to `varm["latentmap"]`, and the names of the columns and their
        reliability to `uns["latentmap"]`.

        Args:
            adata: An AnnData, which may be backed by a file. That file is not changed.
            dataset: As in `encode`.
            unbiased: As in `encode`.
            part: As in `encode`.
            control: As in `encode`.
        """
        if not is_anndata(adata):
            cause = f"this takes an AnnData, not a {type(adata).__name__}"
            raise LatentmapError(cause, "use `encode` for other rows, or `encode_file` for a file")
        if adata.isbacked and adata.is_view:
            raise LatentmapError("a view of a backed AnnData cannot be changed", "annotate `adata.to_memory()`")
        given = self._read(adata, part, control, dataset)
        latents = self._parts.encoded(given, dataset, unbiased)
        annotating.add_to(adata, self._parts, given, latents, {"dataset": dataset, "unbiased": unbiased})

    def decode(self, latents: Any) -> Array:
        """The features without noise, at average covariates; or images. Counts are expected values.

        Args:
            latents: (rows, coordinates) in `encode`'s units, or a DataFrame with `columns` among its own.
        """
        self._parts.warn_if_unfinished()
        if isinstance(latents, pd.DataFrame | pd.Series):
            latents = dense(matched_rows(latents, self.columns).values)
        z = _as_latents(latents)
        if z.shape[1:] != (len(self.columns),):
            raise LatentmapError(f"the latents have the shape {z.shape}", f"give (rows, {len(self.columns)})")
        return _shown(self._parts, generating.expected(self._parts, self._parts.in_priors_units(z)))

    def edit(
        self,
        rows: Any,
        *,
        dataset: str,
        set: Changes | None = None,
        shift: Changes | None = None,
        propagate: bool = True,
        part: str | None = None,
    ) -> Any:
        """The rows as they would have been, in their own form, had these latents been set or shifted.

        Each row keeps its own noise. Counts stay whole numbers. A DataFrame or an AnnData is copied with all else
        that it holds.

        Args:
            rows: What to edit.
            dataset: Its mechanisms carry the change on to the descendants.
            set: {latent or coordinate: value}, in `encode`'s units. A value is a number, or one for each row.
                A Series is matched with the rows' own labels.
            shift: The same, added to each row's own value.
            propagate: If false, all other learned latents stay fixed.
            part: As in `encode`.
        """
        part = part or usual_part(self.study, rows)
        given = self._read(rows, part)
        set, shift = forms.by_row(set, rows, given.matched), forms.by_row(shift, rows, given.matched)
        pieces = editing.edited(self._parts, given, dataset, set, shift, propagate)
        if isinstance(given.features, Images):
            return np.concatenate([given.features.in_own_form(pixels) for pixels in pieces])
        edited = forms.in_own_form(rows, given.matched, forms.joined(pieces, given), part)
        if (set or shift) and given.matched and forms.has_other_columns(rows):
            forms.warn_of_stale_truth(self.study, given.matched)
        return edited

    def unprotected(self, latents: Collection[str], *, dataset: str, propagate: bool = True) -> tuple[str, ...]:
        """The true latents of which the map guarantees nothing in an edit. A fragile proof is no guarantee.

        Args:
            latents: Those that are set or shifted.
            dataset: As in `edit`.
            propagate: As in `edit`.
        """
        return self.map.unprotected(dataset, *self._edited_and_reached(latents, dataset, propagate))

    def edit_warnings(self, latents: Collection[str], *, dataset: str, propagate: bool = True) -> tuple[str, ...]:
        """Sentences on the `unprotected` latents, which set apart those that have a fragile proof.

        Args:
            latents: Those that are set or shifted.
            dataset: As in `edit`.
            propagate: As in `edit`.
        """
        return self.map.edit_warnings(dataset, *self._edited_and_reached(latents, dataset, propagate))

    def _edited_and_reached(
        self, latents: Collection[str], dataset: str, propagate: bool
    ) -> tuple[Collection[str], Collection[str]]:
        self._parts.regime(dataset)
        edited = {editing.target(self.study, name)[0] for name in latents}
        return edited, propagation(self.study, dataset, edited) if propagate else ()

    def sample(self, dataset: str | Sequence[str], rows: int, *, seed: int = 0) -> Array:
        """New rows with noise, at average covariates; or images.

        Args:
            dataset: Its name; or several, whose interventions then act together. It need have had no rows, if all
                its mechanisms were learned from other datasets.
            rows: How many.
            seed: The same seed gives the same rows.
        """
        self._parts.warn_if_unfinished()
        return _shown(self._parts, generating.sampled(self._parts, names_of(dataset), rows, seed))

    def predict(
        self,
        datasets: str | Sequence[str],
        *,
        additive: bool = False,
        dose: float | None = None,
        domain: str | None = None,
    ) -> Any:
        """Each feature's expected value when these interventions act together. `prediction` has the intervals.

        It is at average covariates, and for counts at the reference's mean total. With `differences`, it is a change.

        Args:
            datasets: The names of datasets, or of a screen's conditions. No two may be hard on the same latent.
            additive: Give the simple guess instead: the value without interventions, plus each one's own change.
            dose: For a study with doses. By default, each condition has its highest.
            domain: Where they act. They need not have been run there.

        Returns:
            A Series by feature, or the mean image.
        """
        self._parts.warn_if_unfinished()
        request = Request.of(self._parts, names_of(datasets), dose, domain)
        estimate = generating.additive_guess if additive else generating.predicted
        if self._parts.has_images:
            return _shown(self._parts, [estimate(self._parts, request.datasets, request.domain)[None]])[0]
        found = predicting.predict(self._parts, self._forecaster, request, self._feature_index())
        for message in found.warnings:
            warnings.warn(message, LatentmapWarning, stacklevel=2)
        if additive and "additive" not in found.values:
            estimate(self._parts, request.datasets, request.domain)  # says why there is none
        return found.in_order["additive" if additive else "predicted"].rename(None)

    def prediction(
        self, datasets: str | Sequence[str], *, dose: float | None = None, domain: str | None = None
    ) -> Prediction:
        """What `predict` gives, with 95% intervals for each feature and factor, and the reason to believe it.

        Args:
            datasets: As in `predict`.
            dose: As in `predict`.
            domain: As in `predict`.
        """
        if self._parts.has_images:
            raise LatentmapError("a model of images has no intervals", "use `predict` for the mean image")
        self._parts.warn_if_unfinished()
        request = Request.of(self._parts, names_of(datasets), dose, domain)
        return predicting.predict(self._parts, self._forecaster, request, self._feature_index())

    def effects(self, table: str = "effects") -> pd.DataFrame:
        """What each condition did to each factor, in standard deviations of a control row, with 95% intervals.

        The columns are `condition`, `domain`, `dose`, `factor`, `effect`, `low`, `high`, the false discovery rate `q`,
        the number of `units`, and whether the study names the factor as a `target` there.

        Args:
            table: Or another view: "conditions" (whether each acts at all), "units" (each replicate's own effects),
                "factors" (whether each repeats), "doses" (half-effect doses), "domains" (where an effect differs),
                "pairs" (what is left beyond the sum) or "responders" (the share of rows that responded).
        """
        if table not in tables.TABLES:
            raise unknown("table", table, tables.TABLES)
        return tables.TABLES[table](summary_of(self._parts))

    def suggest(self, factor: str | None = None, top: int = 5) -> pd.DataFrame:
        """The pairs, and the conditions in other domains, that were not run and are most worth running.

        Args:
            factor: Rank them by their expected effect on this factor. By default the most uncertain come first.
            top: How many.
        """
        names = summary_of(self._parts).factors.names
        if self._forecaster is None:
            raise LatentmapError("a model of images keeps no changes to predict from", "fit measured features")
        if factor is not None and factor not in names:
            raise unknown("factor", factor, names)
        if top < 1:
            raise LatentmapError(f"cannot list {top} experiments", "ask for 1 or more")
        return suggestions(self._forecaster, None if factor is None else names.index(factor), top)

    @cached_property
    def _forecaster(self) -> Forecaster | None:
        summary = self._parts.summary
        return (
            Forecaster(without_nuisance(self.study), guesses.Changes(summary, summary.features))
            if summary and summary.features
            else None
        )

    def loadings(self, *, relative: bool = False) -> Any:
        """How much each feature changes for one unit of each latent, with the other latents held.

        Where the measurement is curved, as counts are, this is the average over the reference dataset.

        Args:
            relative: Give each change in standard deviations of its own feature, so that features can be compared.

        Returns:
            A DataFrame with a row for each feature, and `columns`. For images, {column: (height, width, channels)}
            with white at 1; pixels share one unit, so `relative` changes nothing.
        """
        self._parts.warn_if_unfinished()
        changes = generating.loadings(self._parts)
        if self._parts.has_images:
            return dict(zip(self.columns, changes, strict=True))
        if relative:
            spreads = generating.feature_spreads(self._parts)
            changes = np.divide(changes, spreads, out=np.zeros_like(changes), where=spreads > 0)
        return pd.DataFrame(changes.T, self._feature_index(), list(self.columns))

    def weights(self, *, relative: bool = False, dataset: str | None = None, unbiased: bool = False) -> Any:
        """How much each of `encode`'s columns changes for one unit of each feature, with the other features held.

        A feature that a latent does not move can still weigh much, where it serves to cancel the noise of others.
        For counts, a unit is one of log(1 + scaled count). Where the estimate is curved, this is its average slope
        in the reference dataset.

        Args:
            relative: For one standard deviation of each feature instead, so that features can be compared.
            dataset: As in `encode`.
            unbiased: As in `encode`.

        Returns:
            A DataFrame with a row for each feature, and `columns`.
        """
        self._parts.warn_if_unfinished()
        slopes, spreads = weighing.weights(self._parts, self._parts.regime_to_encode(dataset, unbiased), unbiased)
        if not relative:
            slopes = np.divide(slopes, spreads, out=np.zeros_like(slopes), where=spreads > 0)
        return pd.DataFrame(slopes.T, self._feature_index(), list(self.columns))

    def inspect(self, rows: Any, dataset: str) -> Inspection:
        """What `evaluate` judges: row by row, the latents, the noise behind them, and the `loss`.

        Args:
            rows: Rows of one dataset.
            dataset: Its name.
        """
        return inspection(self._parts, self._read(rows), dataset)

    @property
    def summary(self) -> Summary | None:
        """What the fit kept of the replicates, for `evaluate`. It is None where there was nothing to compare."""
        try:
            return summary_of(self._parts)
        except LatentmapError:
            return None

    def has_seen(self, rows: Any) -> Array:
        """For each of the `rows`, whether it took part in the fit."""
        is_old = self._parts.seen_format == 1
        fingerprints = splitting.format_1_fingerprints if is_old else splitting.fingerprints
        prints, seen = fingerprints(self._parts.read(rows).features), self._parts.seen
        return np.asarray(seen.take(np.searchsorted(seen, prints), mode="clip") == prints)

    def __repr__(self) -> str:
        return f"<Model of {', '.join(self.study.latents)}: {self.training['chosen']}>"

    def _feature_index(self) -> pd.Index:
        """Features without names are numbered from 1, as in messages."""
        names = self.features or [str(number + 1) for number in range(self._parts.encoder.size)]
        return pd.Index(names, name="feature")

    def _read(
        self, rows: Any, part: str | None = None, control: Control | None = None, dataset: str | None = None
    ) -> Given:
        self._parts.warn_if_unfinished(stacklevel=4)
        given = self._parts.read(rows, part)
        if control is not None:
            given = NewBatches.fit(self._parts, [given], control, dataset).corrected(given)
        self._parts.covariates.require_known(given)
        return given


def as_model(model: Model | files.PathLike) -> Model:
    """`model` itself if it is a Model, or else the model in the folder at that path."""
    return model if isinstance(model, Model) else Model.load(model)


def parts_of(model: Model) -> Parts:
    """For the code in this package that writes a model's results to files."""
    return model._parts


def _as_latents(latents: Any) -> Array:
    with suppress(TypeError, ValueError):
        if np.isfinite(z := np.atleast_2d(np.asarray(latents, dtype=float))).all():
            return z
    raise LatentmapError("the latents are not all finite numbers", "give an array or a DataFrame, as `encode` does")


def names_of(datasets: str | Sequence[str]) -> list[str]:
    """One name or several, as a list."""
    names = list(map(str, datasets if isinstance(datasets, Iterable) and not isinstance(datasets, str) else [datasets]))
    if not names:
        raise LatentmapError("no dataset is named", "name one or more")
    return names


def _shown(parts: Parts, pieces: Iterable[Array]) -> Array:
    """Tables as they are, and images in the type of the fit's, without an axis for a single channel."""
    rows = np.concatenate([parts.image_encoder.frame.drawn(piece) if parts.has_images else piece for piece in pieces])
    return rows[..., 0] if rows.ndim > 2 and rows.shape[3] == 1 else rows
