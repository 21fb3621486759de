"""The learner as a scikit-learn transformer."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from latentmap.data.rows import Array
from latentmap.errors import LatentmapError
from latentmap.learning.fitting import fit
from latentmap.study import Study


class Disentangler(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """`fit(X, datasets=labels)` takes each row's dataset, by its name in the study.

    In a Pipeline, pass the labels as `<step>__datasets`. The fitted `Model` is `model_`.
    """

    def __init__(
        self,
        study: Study,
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

    def fit(self, X: Any, y: Any = None, *, datasets: Any = None) -> Disentangler:
        rows = X if hasattr(X, "iloc") else np.asarray(X)
        if datasets is None or np.shape(datasets) != (len(rows),):
            raise LatentmapError("each row needs the name of its dataset", "call fit(X, datasets=labels)")
        labels = np.asarray(datasets).astype(str)
        data = {name: rows[labels == name] for name in np.unique(labels).tolist()}
        options = self.get_params(deep=False)
        self.model_ = fit(options.pop("study"), data, progress=False, **options)
        self.n_features_in_ = rows.shape[1]
        return self

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.model_.encode(X)

    def inverse_transform(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.model_.decode(X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return np.array(self.model_.columns, dtype=object)
