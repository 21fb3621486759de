"""What people pass in Python, where the examples show something else."""

import numpy as np
import pandas as pd
import pytest

import latentmap as lm

pytestmark = pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")


def test_paths_stand_for_studies_and_models(world, tmp_path):
    _, model, folder = world()
    study, saved = str(folder / "study.yaml"), str(folder / "model")
    assert lm.identify(study).to_json() == lm.identify(lm.Study.load(study)).to_json()
    assert lm.evaluate(saved).mcc == lm.evaluate(model).mcc
    assert lm.report(study, tmp_path / "r.html", model=saved).exists()
    assert lm.plan(study, "all").goals_met
    assert lm.sensitivity(study).to_json() == lm.sensitivity(lm.Study.load(study)).to_json()


def test_numpy_integers_are_seeds_and_counts(world):
    study = world().folder / "study.yaml"
    assert np.array_equal(lm.simulate(study, np.int64(20), seed=np.uint8(3))["a"], lm.simulate(study, 20, seed=3)["a"])


def test_score_takes_plain_arrays_and_lists():
    z = np.random.default_rng(0).normal(size=(400, 2))
    for latents in (z, {"a": z[:, 0], "b": z[:, 1]}):
        assert lm.score(latents, latents, ["plain"] * 400, {"a": ["a"], "b": ["b"]}).mcc == pytest.approx(1)


def test_a_series_is_matched_by_its_labels(world):
    _, model, folder = world()
    rows = pd.read_csv(folder / "a.csv", nrows=5).assign(note="x").set_axis(list("vwxyz"))
    assert np.allclose(model.encode(rows.loc["w"]), model.encode(rows)[1])
    shifts = pd.Series(np.arange(5.0), rows.index)
    edits = [model.edit(rows, dataset="a", shift={"A": same}) for same in (shifts.to_numpy(), shifts[::-1])]
    pd.testing.assert_frame_equal(*edits)


def test_what_cannot_be_used_is_named(world):
    data, model, _ = world()
    mistakes = {
        "not all finite": lambda: model.decode([np.nan] * len(model.columns)),
        "not all finite numbers": lambda: model.decode("z.csv"),
        "unknown dataset '3'": lambda: model.predict(3),
        "give a dict": lambda: model.edit(data["a"], dataset="a", shift=["A"]),
        "of the type ndarray": lambda: lm.encode_file(model, data["a"], "z.csv"),
        "of the type dict": lambda: model.encode(dict(data)),
    }
    for words, mistake in mistakes.items():
        with pytest.raises(lm.LatentmapError, match=words):
            mistake()


@pytest.mark.parametrize("command", ["identify", "check", "fit --out model"])
def test_data_in_place_of_a_study_points_to_discover(run, world, command):
    assert "discover" in run(*command.split(), world().folder / "a.csv", status=2).stderr


def test_rows_in_other_units_are_pointed_out(world, recwarn):
    data, model, _ = world()
    model.encode(data["a"])
    assert not recwarn
    with pytest.warns(lm.LatentmapWarning, match="same units"):
        model.encode(1000 * data["a"])


def test_a_dataset_named_for_a_latent_leads_to_its_target(world):
    data, model, _ = world()
    with pytest.raises(lm.LatentmapError, match=r"(?s)'a2' is a dataset.*that it changes: A"):
        model.edit(data["a"], dataset="a", shift={"a2": 1})


def test_datasets_may_be_named_by_numbers():
    study = lm.Study.from_dict({"graph": "A -> B", "datasets": {"0": {}, "1": {"hard": ["A"]}, "2": {"hard": ["B"]}}})
    data = {int(name): rows for name, rows in lm.simulate(study, 500, mixing="sensors", sensor_noise=0.3).items()}
    model = lm.fit(study, data, learner="linear", progress=False)
    assert np.array_equal(model.encode(data[1], dataset=1), model.encode(data[1], dataset="1"))
    assert np.array_equal(*(model.edit(data[1], dataset=name, shift={"A": 1}) for name in (1, "1")))
    assert model.unprotected(["A"], dataset=1) == model.unprotected(["A"], dataset="1")
    assert set(lm.evaluate(model, data).rows) == {"0", "1", "2"}
    X, labels = np.vstack(list(data.values())), np.repeat([0.0, 1.0, 2.0], 500)
    assert lm.Disentangler(study, learner="linear").fit(X, datasets=labels).model_.datasets == ("0", "1", "2")
    with pytest.raises(lm.LatentmapError, match="missing for 500 rows"):
        lm.Disentangler(study).fit(X, datasets=np.where(labels == 1, np.nan, labels))
