"""Each use of a model works with each learner, for continuous features and for counts with a covariate."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import latentmap as lm
from latentmap.learning.exporting.loadings import top_features

LEARNERS = ["linear", "neural", "flow"]


@pytest.fixture(params=[(learner, counts) for learner in LEARNERS for counts in (False, True)], ids=str)
def fitted(request, world):
    _, model, folder = world(*request.param)
    return model, pd.read_csv(folder / "plain.csv").drop(columns=["true_A", "true_B"]), folder


def test_the_three_estimates_follow_the_truth(fitted):
    model, rows, folder = fitted
    truth = pd.read_csv(folder / "plain.csv")[["true_A", "true_B"]].to_numpy()
    for options in ({}, {"dataset": "plain"}, {"unbiased": True}):
        z = np.column_stack([model.encode(rows, **options), np.ones(len(rows))])
        residuals = truth - z @ np.linalg.lstsq(z, truth, rcond=None)[0]
        assert (residuals.var(axis=0) < 0.6 * truth.var(axis=0)).all()
    with pytest.raises(lm.LatentmapError, match="one of the two"):
        model.encode(rows, dataset="plain", unbiased=True)


def test_decoding_matches_columns_by_name(fitted):
    model, rows, _ = fitted
    z = model.encode(rows)
    shuffled = pd.DataFrame(z, columns=model.columns).iloc[:, ::-1].assign(id="x")
    assert np.allclose(model.decode(shuffled), model.decode(z))
    assert np.allclose(model.decode(shuffled.iloc[0, :-1]), model.decode(z[0]))
    assert np.corrcoef(model.decode(z).ravel(), rows[list(model.features)].to_numpy().ravel())[0, 1] > 0.6


def test_an_edit_keeps_the_rows_own_noise(fitted):
    model, rows, _ = fitted
    features = list(model.features)
    before, after = rows[features], model.edit(rows, dataset="plain", shift={"B": 0.05})[features]
    noise = before - model.decode(model.encode(rows))
    assert 0 < (after - before).abs().to_numpy().mean() < 0.5 * noise.abs().to_numpy().mean() + 0.1
    assert np.array_equal(model.edit(rows, dataset="plain")[features], before)


def test_samples_predictions_and_loadings_agree(fitted):
    model, rows, _ = fitted
    drawn, predicted = model.sample(["a", "b"], np.int64(4000), seed=np.int32(1)), model.predict(["a", "b"])
    assert list(predicted.index) == list(model.loadings().index) == list(model.features)
    assert (np.abs(drawn.mean(axis=0) - predicted) < 0.1 * drawn.std(axis=0)).all()
    edited = [model.edit(rows, dataset="plain", shift={"A": side}, propagate=False) for side in (0.5, -0.5)]
    change = (edited[0][predicted.index] - edited[1][predicted.index]).mean()
    assert np.corrcoef(change, model.loadings()["A"])[0, 1] > 0.95


def test_a_model_that_was_used_can_be_pickled(fitted):
    model, rows, _ = fitted
    z = model.encode(rows)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).encode(rows), z)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array])
def test_counts_stay_whole_and_sparse(world, learner, kind):
    data, model, _ = world(learner, counts=True)
    with pytest.warns(lm.LatentmapWarning, match="no column 'batch'"):
        edited = model.edit(kind(data["a"]), dataset="a", shift={"A": 2})
    assert (type(edited), edited.shape) == (kind, data["a"].shape)
    assert (edited != data["a"]).nnz
    for values in (edited.toarray(), model.sample("a", 200)):
        assert values.dtype.kind in "iu"
        assert values.min() >= 0


@pytest.mark.parametrize("learner", LEARNERS)
def test_an_unseen_level_is_named(world, learner):
    _, model, folder = world(learner, counts=True)
    with pytest.raises(lm.LatentmapError, match=r"column 'batch': the fit never saw 'new'"):
        model.encode(pd.read_csv(folder / "a.csv").assign(batch="new"))


@pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")
def test_the_top_features_do_not_depend_on_units(world):
    data, model, _ = world()
    weakest = top_features(model, 6)["A"][-1].feature
    scales = np.where(np.array(model.features) == weakest, 1e4, 1)
    frames = {name: pd.DataFrame(rows * scales, columns=model.features) for name, rows in data.items()}
    rescaled = lm.fit(model.study.with_datasets(data), frames, learner="linear", progress=False)
    assert rescaled.loadings()["A"].abs().idxmax() == weakest
    assert top_features(rescaled, 6)["A"][-1].feature == weakest
