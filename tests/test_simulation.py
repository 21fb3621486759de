import numpy as np
import pytest

import latentmap as lm


def regression(truth, effect, cause):
    slope, intercept = np.polyfit(truth[cause][:, 0], truth[effect][:, 0], 1)
    return np.array([slope, intercept, np.var(truth[effect] - slope * truth[cause])])


def test_mechanisms_are_shared_changed_and_cut_as_the_study_says():
    truth = lm.simulate(lm.example("epilepsy"), 40_000, seed=3).truth
    usual, in_trial, shifted = (regression(truth[name], "Seizures", "Drug") for name in ("boston", "trial", "paris"))
    assert usual == pytest.approx(in_trial, abs=0.05)
    assert 0.5 <= abs(usual[0]) <= 3
    assert usual[1:] == pytest.approx([0, 1], abs=0.05)
    assert 1 <= abs(shifted[1]) <= 3
    assert 2 <= shifted[2] <= 10
    assert regression(truth["trial"], "Drug", "Sleep")[0] == pytest.approx(0, abs=0.05)


def test_a_confounder_ties_its_ends():
    truth = lm.simulate(lm.example("lemma-6"), 20_000).truth["d1"]
    assert np.corrcoef(truth["V1"].T, truth["V2"].T)[0, 1] == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("mixing", ["tanh", "linear", "coupling"])
def test_a_counterfactual_without_change_is_the_data(mixing):
    data = lm.simulate(lm.example("chain"), 50, mixing=mixing, mechanisms="nonlinear", noise="non-gaussian", features=7)
    assert data["d1"].shape == (50, 7)
    assert np.allclose(data.counterfactual("d1", {"V2": data.truth["d1"]["V2"]}).features, data["d1"])


def test_saved_data_reads_back_and_stays_in_its_folder(tmp_path):
    study = lm.Study.from_dict({"graph": "x1 -> B", "dims": {"B": 2}, "datasets": {"../up": {}, "UP": {"hard": ["B"]}}})
    data = lm.simulate(study, 20)
    data.save(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    loaded = lm.load_data(lm.Study.load(tmp_path / "out" / "study.yaml"))
    for name in data:
        assert np.array_equal(loaded[name], data[name])
        assert np.array_equal(loaded.truth[name]["B"], data.truth[name]["B"])


def test_rows_that_break_a_stated_assumption_come_with_a_warning(recwarn):
    study = lm.Study.from_dict({"graph": "A -> B", "datasets": {"plain": {}}, "assume": {"mixing": "linear"}})
    lm.simulate(study, 10, mixing="linear")
    assert not recwarn
    with pytest.warns(lm.LatentmapWarning, match="--mixing linear"):
        lm.simulate(study, 10)
