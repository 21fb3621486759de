"""The linear and neural learners on simulated instruments, and the choice among the learners."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import latentmap as lm
from benchmarks import worlds

pytestmark = pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")
DATASETS = {"plain": {}, "a": {"hard": ["A"]}, "b": {"hard": ["B"]}, "c": {"hard": ["C"]}}
CHAIN = {"graph": "A -> B -> C", "datasets": DATASETS}
SENSORS = {"mixing": "sensors", "effects": "mild", "sensor_noise": 0.5}


def fitted(keys=None, rows=1500, fit=None, **instrument):
    study = lm.Study.from_dict(CHAIN | (keys or {}))
    data = lm.simulate(study, rows, seed=100, **SENSORS | instrument)
    return lm.fit(study, data, progress=False, **fit or {}), data


def worst_correlation(model, data, dataset="plain", **reading):
    codes = model.encode(data[dataset], **reading or {"dataset": dataset})
    own = {latent: codes[:, model.columns.index(latent)] for latent in data.truth[dataset] if latent in model.columns}
    return min(abs(np.corrcoef(code, data.truth[dataset][latent][:, 0])[0, 1]) for latent, code in own.items())


def test_the_linear_learner_finds_the_latents_the_nuisance_and_its_own_reliability():
    model, data = fitted(nuisance=4, features=40)
    assert model.training["learner"] == "linear"
    assert model.columns == ("A", "B", "C", "Extra.1", "Extra.2", "Extra.3", "Extra.4")
    assert worst_correlation(model, data) > 0.94
    codes = model.encode(data["plain"], dataset="plain")
    assert model.reliability["B"] == pytest.approx(
        np.corrcoef(codes[:, 1], data.truth["plain"]["B"][:, 0])[0, 1] ** 2, abs=0.03
    )


def test_domains_soft_changes_confounders_and_vector_latents():
    study = {
        "graph": "A -> B; B <-> C; V",
        "dims": {"V": 2},
        "domains": {"home": {}, "away": {"shifts": ["V"]}},
        "datasets": {
            **{name: entry | {"domain": "home"} for name, entry in DATASETS.items()},
            "b2": {"domain": "home", "hard": ["B"]},
            "c2": {"domain": "home", "hard": ["C"]},
            "v": {"domain": "home", "soft": ["V"]},
            "abroad": {"domain": "away"},
        },
    }
    model, data = fitted(study, nuisance=2, features=60, sensor_noise=0.3)
    scores = lm.evaluate(model, data, baselines=False).scores
    assert model.training["learner"] == "linear"
    assert max(scores.leak.values()) < 0.05
    assert max(scores.unexplained[latent] for latent in "ABC") < 0.1


def test_each_features_noise_is_its_own(one_start):
    study = lm.Study.from_dict(CHAIN)
    data, random = lm.simulate(study, 1500, seed=100, **SENSORS | {"sensor_noise": 0.2}), np.random.default_rng(0)
    loud = np.where(np.arange(30) % 2, 20, 0)
    rows = {name: x + loud * x.std() * random.standard_normal(x.shape) for name, x in data.items()}
    codes = lm.fit(study, rows, progress=False).encode(rows["plain"], dataset="plain")
    assert codes.shape[1] == 3
    assert abs(np.corrcoef(codes[:, 2], data.truth["plain"]["C"][:, 0])[0, 1]) > 0.97


def test_no_true_direction_is_taken_for_curvature_where_datasets_lie_far_apart(one_start):
    study = worlds.study_of(5, 104)
    data = worlds.simulated(study, 104, 600, 2000, features=50, nuisance=3, effects="strong", sensor_noise=0.2)
    assert worst_correlation(lm.fit(study, data, progress=False, learner="linear", effort=0.1), data) > 0.97


def test_a_batch_that_nobody_named_becomes_nuisance(one_start):
    study, random = lm.Study.from_dict(CHAIN), np.random.default_rng(0)
    data = lm.simulate(study, 700, seed=100, features=14, **SENSORS | {"sensor_noise": 0.15})
    offsets = 5 * data["plain"].std() * random.standard_normal((3, 14))
    rows = {name: x + offsets[random.integers(3, size=len(x))] for name, x in data.items()}
    model = lm.fit(study, rows, progress=False)
    codes = model.encode(rows["plain"], dataset="plain")
    assert (model.training["learner"], model.columns[3:]) == ("linear", ("Extra.1", "Extra.2"))
    assert abs(np.corrcoef(codes[:, 1], data.truth["plain"]["B"][:, 0])[0, 1]) > 0.95


def test_the_neural_learner_straightens_what_the_linear_one_cannot(monkeypatch, one_start):
    monkeypatch.setattr("latentmap.learning.learners.neural._SEGMENT_STEPS", 120)
    monkeypatch.setattr("latentmap.learning.learners.neural._EFFORT_OF_SECOND", 0.01)  # that fit is not looked at
    curved = {"mixing": "network", "features": 40, "nuisance": 1, "sensor_noise": 0.3}
    linear, data = fitted(fit={"learner": "linear", "effort": 0.1}, **curved)
    neural, _ = fitted(fit={"effort": 0.25}, **curved)
    assert neural.training["learner"] == "neural"
    assert "curved" in neural.training["why"]
    assert neural.columns == ("A", "B", "C", "Extra")
    assert worst_correlation(neural, data) > worst_correlation(linear, data) + 0.03


def test_counts_are_read_whatever_a_rows_total_and_sparse_rows_give_what_dense_ones_do(one_start):
    study = lm.Study.from_dict(CHAIN | {"measurement": "counts"})
    data = lm.simulate(study, 600, seed=100, mixing="sensors", effects="mild", features=150, depth=1500)
    model = lm.fit(study, data, progress=False)
    assert sparse.issparse(data["plain"])
    assert worst_correlation(model, data) > 0.9
    assert model.encode(data["plain"] * 3) == pytest.approx(model.encode(data["plain"]), abs=0.1)
    again = lm.fit(study, {name: x.toarray() for name, x in data.items()}, progress=False)
    assert again.encode(data["a"]) == pytest.approx(model.encode(data["a"]), abs=1e-6)


def test_a_covariate_is_taken_out_and_leaves_no_nuisance(one_start):
    model, data = fitted({"covariates": ["batch"]}, features=40)
    frame = pd.DataFrame(data["plain"], columns=data.columns).assign(**data.rows["plain"].covariates)
    assert model.columns == ("A", "B", "C")
    assert pd.DataFrame(model.encode(frame)).groupby(frame["batch"]).mean().std().max() < 0.1
    with pytest.raises(lm.LatentmapError, match="unheard of"):
        model.encode(frame.assign(batch="unheard of"))


def test_one_seed_gives_one_model_whatever_the_order_of_rows():
    model, data = fitted(rows=400, nuisance=1, fit={"effort": 0.05})
    again = lm.fit(lm.Study.from_dict(CHAIN), {name: x[::-1] for name, x in data.items()}, effort=0.05, progress=False)
    assert np.array_equal(model.encode(data["a"]), again.encode(data["a"]))


@pytest.mark.parametrize(
    ("keys", "instrument", "learner", "reason"),
    [
        ({}, {"mixing": "tanh", "sensor_noise": 0, "effects": "strong"}, "flow", "too little noise"),
        ({"assume": {"mixing": "linear"}}, {"mixing": "tanh", "sensor_noise": 0}, "linear", "assumes"),
        ({}, {"mixing": "linear", "sensor_noise": 0}, "linear", "obeys"),
        ({}, {"noise": "non-gaussian"}, "linear", "obeys"),
    ],
)
def test_auto_takes_the_simplest_learner_that_serves(keys, instrument, learner, reason, one_start, short_flows):
    model, _ = fitted(keys, rows=800, fit={"effort": 0.05 if learner == "flow" else 0.3}, **instrument)
    assert model.training["learner"] == learner
    assert reason in model.training["why"]


def test_a_forgotten_target_is_not_taken_for_curvature(one_start):
    true = lm.Study.from_dict(CHAIN | {"datasets": DATASETS | {"both": {"hard": ["A", "C"]}}})
    stated = lm.Study.from_dict(CHAIN | {"datasets": DATASETS | {"both": {"hard": ["A"]}}})
    rows = dict(lm.simulate(true, 800, seed=100, **SENSORS | {"sensor_noise": 0.1}))
    training = lm.fit(stated, rows, effort=0.2, progress=False).training
    assert training["learner"] == "linear"
    assert "depart from the study" in training["why"]


@pytest.mark.parametrize("option", [{"prior": "neural"}, {"preset": "paper"}])
def test_the_flows_options_are_refused_with_another_learner(option):
    with pytest.raises(lm.LatentmapError, match="belongs to the flow"):
        fitted(rows=10, fit={"learner": "linear"} | option)


def test_the_light_tunnel_is_read_better_than_by_any_one_sensor(outside_data):
    study = lm.Study.load(outside_data / "light_tunnel" / "study.yaml")
    data = lm.load_data(study)
    model, truth = lm.fit(study, data, progress=False), np.hstack(list(data.truth["reference"].values()))
    ours = np.diag(np.corrcoef(truth.T, model.encode(data["reference"], dataset="reference")[:, :3].T), 3)
    sensors = np.corrcoef(truth.T, data["reference"].T)[:3, 3:]
    assert np.abs(ours).mean() > np.abs(sensors).max(axis=1).mean() + 0.05
