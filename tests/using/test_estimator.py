import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import latentmap as lm

pytestmark = pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")


def labels(data):
    return np.repeat(list(data), 600)


@pytest.mark.parametrize("learner", ["linear", "neural", "flow"])
def test_columns_keep_the_order_of_x(world, learner):
    data, model, folder = world(learner)
    x = pd.DataFrame(np.vstack(list(data.values())), columns=data.columns).iloc[:, [2, 0, 1, 5, 4, 3]]
    fitted = lm.Disentangler(folder / "study.yaml", learner=learner, effort=model.training["effort"], seed=np.int64(0))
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
