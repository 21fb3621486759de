"""The learner as a scikit-learn transformer."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from latentmap import files
from latentmap.data.columns import spelled
from latentmap.data.images import Images
from latentmap.data.loading import learned_elsewhere, load_data
from latentmap.data.reading import opened
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, counted
from latentmap.learning.fitting import fit
from latentmap.learning.model import parts_of
from latentmap.stats.matrices import Array
from latentmap.study import Study, as_study


class Disentangler(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """`fit(X, datasets=labels)` takes each row's dataset, by its name in the study.

    In a Pipeline, pass the labels as `<step>__datasets`. All rows come from X: the study's files are never read.

    Args:
        study: A study, or the path of its file.
        seed: As in `latentmap.fit`; so are `learner`, `prior`, `effort`, `time_limit` and `device`.

    Attributes:
        model_: The fitted `Model`.
        n_features_in_: The number of columns of X.
        feature_names_in_: Their names, if X was a DataFrame whose columns are all named by text.
    """

    def __init__(
        self,
        study: Study | files.PathLike,
        *,
        seed: int = 0,
        learner: str = "auto",
        prior: str = "auto",
        effort: float = 1.0,
        time_limit: float | None = None,
        device: str = "auto",
    ) -> None:
        self.study, self.seed, self.prior, self.effort = study, seed, prior, effort
        self.learner, self.time_limit, self.device = learner, time_limit, device

    def fit(self, X: Any, y: Any = None, *, datasets: Any = None, covariates: Any = None) -> Disentangler:
        """Fit a model.

        Args:
            X: An array, a sparse matrix, a DataFrame or an AnnData.
            y: Not used.
            datasets: For each row, the name of its dataset. A study with a single dataset needs none.
            covariates: {name: column} or a DataFrame, for the study's covariates that are not columns of X.
        """
        options = self.get_params(deep=False)
        study = deepcopy(as_study(options.pop("study")))  # it caches what it computes, and a parameter must not change
        rows = _opened(X, study.features)
        if datasets is None and len(study.datasets) == 1:
            datasets = [*study.datasets] * len(rows)
        if datasets is None or np.shape(datasets) != (len(rows),):
            raise LatentmapError("each row needs the name of its dataset", "call fit(X, datasets=labels)")
        labels = _dataset_names(datasets, study)
        width = len(rows.columns) - len(rows.notes) if isinstance(rows, Table) else np.shape(X)[1]
        if isinstance(rows, Table) and rows.names is None and covariates is not None:
            has_their_names = study.features and len(study.features) == width
            rows = replace(rows, names=study.features if has_their_names else _made_up_names(width))
        content = _with_covariates(rows, covariates)
        data = {name: content.take(np.flatnonzero(labels == name)) for name in np.unique(labels).tolist()}
        loaded = load_data(study.with_datasets([*(name for name in study.datasets if name in data), *data]), data)
        if lacking := sorted(study.datasets.keys() - data.keys() - set(learned_elsewhere(study, data))):
            fix = "give it rows, or leave it out with `study.with_datasets`; the study's files are never read here"
            raise LatentmapError(f"no row of X is labelled {lacking[0]!r}", fix)
        self.model_ = fit(_without_files(study), loaded, progress=False, **options)

        self.n_features_in_ = width
        self._names = rows.names[:width] if isinstance(rows, Table) and rows.names else None
        matched = parts_of(self.model_).read(content.take(np.arange(1))).matched
        self._order_in_x = np.argsort(matched.positions) if matched else slice(None)
        self.__dict__.pop("feature_names_in_", None)
        if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = X.columns.to_numpy(dtype=object)
        return self

    def transform(self, X: Any, *, covariates: Any = None) -> Array:
        """The latents, as `Model.encode` gives them.

        Args:
            X: Its columns are matched by name. Without names, they must be in the order that `fit` saw.
            covariates: As in `fit`. Without them, each row is taken to be average.
        """
        check_is_fitted(self)
        X = np.asarray(X) if hasattr(X, "__array__") and not hasattr(X, "shape") else X
        if parts_of(self.model_).has_images or (np.ndim(X) == 1 and covariates is None):
            return self.model_.encode(X)
        rows = _opened(X, self.model_.features)
        if isinstance(rows, Table) and rows.names is None and len(rows.columns) == self.n_features_in_:
            rows = replace(rows, names=self._names)
        return self.model_.encode(_with_covariates(rows, covariates))

    def fit_transform(self, X: Any, y: Any = None, *, datasets: Any = None, covariates: Any = None) -> Array:
        """`fit`, and then `transform`. `X`, `y`, `datasets` and `covariates` are as in `fit`."""
        return self.fit(X, y, datasets=datasets, covariates=covariates).transform(X, covariates=covariates)

    def inverse_transform(self, X: Any) -> Array:
        """The features that the latents `X` stand for, in the order in which `fit` saw them."""
        check_is_fitted(self)
        return self.model_.decode(X)[:, self._order_in_x]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of `transform`'s columns. They do not depend on `input_features`."""
        check_is_fitted(self)
        return np.array(self.model_.columns, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _made_up_names(width: int) -> tuple[str, ...]:
    """What scikit-learn calls the columns of an array."""
    return tuple(f"x{number}" for number in range(width))


def _opened(X: Any, features: Sequence[str] | None) -> Table | Images:
    """Names that an earlier step made up are no labels, unless the `features` are among them."""
    rows = opened(X, "X")
    if not isinstance(rows, Table) or rows.names != _made_up_names(len(rows.columns)):
        return rows
    return rows if set(features or ()) <= set(rows.names) else replace(rows, names=None)


def _with_covariates(rows: Table | Images, covariates: Any) -> Table | Images:
    if covariates is None:
        return rows
    if not isinstance(rows, Table) or not hasattr(covariates, "items"):
        raise LatentmapError("cannot use these covariates", "give a table as X, and {name: column} or a DataFrame")
    columns = {str(name): pd.Series(column) for name, column in covariates.items()}
    for name, column in columns.items():
        if len(column) != len(rows):
            cause = f"the covariate {name!r} has {counted(len(column), 'value')}, but X has {counted(len(rows), 'row')}"
            raise LatentmapError(cause, "give one value for each row")
    return rows.with_notes(columns)


def _dataset_names(labels: Any, study: Study) -> Array:
    """The label 1.0 stands for the dataset 1, unless the study has one called 1.0."""
    given = np.asarray(labels)
    if (is_missing := pd.isna(given)).any():
        cause = f"the dataset is missing for {counted(int(is_missing.sum()), 'row')}, first at {is_missing.argmax()}"
        raise LatentmapError(cause, "label these rows, or leave them out")
    return np.array([str(label) if str(label) in study.datasets else spelled(label) for label in given])


def _without_files(study: Study) -> Study:
    """The files hold rows that earlier steps of a pipeline never transformed."""
    return replace(study, data=None, datasets={name: replace(one, data=None) for name, one in study.datasets.items()})
