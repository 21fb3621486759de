"""What people pass in Python, where the examples show something else."""

import numpy as np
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


@pytest.mark.parametrize("command", ["identify", "check", "fit --out model"])
def test_data_in_place_of_a_study_points_to_discover(run, world, command):
    assert "discover" in run(*command.split(), world().folder / "a.csv", status=2).stderr
