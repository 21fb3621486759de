import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import latentmap as lm

pytestmark = pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")


# These ask for scikit-learn's own words, or its TypeError. The input is refused, with our error.
OUR_OWN_WORDS = (
    *("check_complex_data", "check_dtype_object", "check_estimators_empty_data_messages", "check_estimators_nan_inf"),
    *("check_fit2d_1sample", "check_n_features_in_after_fitting"),
)
# These ask that a vector be refused. It is one feature to `fit`, and one row to `transform`, as to `Model.encode`.
VECTORS = ("check_fit1d", "check_fit2d_predict1d")
ONE_DATASET = lm.Study.from_dict({"graph": "A", "datasets": {"all": {}}})


@parametrize_with_checks(
    [lm.Disentangler(ONE_DATASET, learner="linear", effort=0.02)],
    expected_failed_checks=lambda _: dict.fromkeys(VECTORS, "a vector is taken"),
)
def test_scikit_learns_own_checks(estimator, check, monkeypatch):
    fits, fit = {}, lm.learning.estimator.fit

    def fit_once(study, data, **options):
        """The checks of sparse input pass the same rows in twenty layouts."""
        key = sparse.csr_array(data["all"]).toarray().tobytes()
        return fits.get(key) or fits.setdefault(key, fit(study, data, **options))

    if "sparse" in check.func.__name__:
        monkeypatch.setattr("latentmap.learning.estimator.fit", fit_once)
    if check.func.__name__ not in OUR_OWN_WORDS:
        check(estimator)
        return
    with pytest.raises((AssertionError, lm.LatentmapError)) as failure:
        check(estimator)
    assert isinstance(failure.value.__cause__ or failure.value, lm.LatentmapError)


def labels(data):
    return np.repeat(list(data), 600)


def test_columns_keep_the_order_of_x(world):
    data, _, folder = world()
    x = pd.DataFrame(np.vstack(list(data.values())), columns=data.columns).iloc[:, [2, 0, 1, 5, 4, 3]]
    fitted = lm.Disentangler(folder / "study.yaml", learner="linear", effort=0.1, seed=np.int64(0))
    z = fitted.fit_transform(x, datasets=labels(data))
    assert (list(fitted.feature_names_in_), fitted.n_features_in_) == (list(x), 6)
    for same in (x.iloc[:, ::-1], x.to_numpy(), sparse.csr_matrix(x)):
        assert np.allclose(fitted.transform(same), z)
    assert (x.corrwith(pd.DataFrame(fitted.inverse_transform(z), columns=list(x))) > 0.8).all()


def test_the_studys_files_are_never_read(world):
    data, _, folder = world()
    x, names = np.vstack(list(data.values())), labels(data)
    study = lm.Study.load(folder / "study.yaml")
    pipeline = make_pipeline(StandardScaler(), lm.Disentangler(study, learner="linear"))
    with pytest.raises(lm.LatentmapError, match="no row of X is labelled 'a2'"):
        pipeline.fit(x[names != "a2"], disentangler__datasets=names[names != "a2"])
    pipeline.set_params(disentangler__study=study.with_datasets(["plain", "a", "b"]))
    model = pipeline.fit(x[names != "a2"], disentangler__datasets=names[names != "a2"])[-1].model_
    assert list(model.study.datasets) == ["plain", "a", "b"]
    assert not any(path.suffix == ".csv" for path in model.reads)
    assert not hasattr(pipeline[-1], "feature_names_in_")
    assert tuple(pipeline.set_output(transform="pandas").transform(x[:3])) == model.columns


def test_sparse_counts_with_covariates(world):
    data, model, folder = world(counts=True)
    x = sparse.vstack(list(data.values()), format="coo")
    covariates = {"batch": np.concatenate([rows.covariates["batch"] for rows in data.rows.values()])}
    estimator = lm.Disentangler(folder / "study.yaml", learner="linear")
    z = estimator.fit_transform(x, datasets=labels(data), covariates=covariates)
    frame = pd.DataFrame(x.toarray(), columns=data.columns).assign(**covariates)
    assert np.allclose(z, model.encode(frame), atol=1e-3)
    assert np.allclose(z, estimator.fit(frame, datasets=labels(data)).transform(frame), atol=1e-3)
    with pytest.raises(lm.LatentmapError, match="has 2 values, but X has 2,400 rows"):
        estimator.fit(x, datasets=labels(data), covariates={"batch": ["a", "b"]})
    with pytest.raises(lm.LatentmapError, match="unknown dataset 'c'"):
        estimator.fit(frame, datasets=["c"] * len(frame))
