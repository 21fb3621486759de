import numpy as np
import pandas as pd
import pytest

import latentmap as lm


def edit_error(study, data, model, dataset, latent):
    """Against the simulator's counterfactual for the value that the edit really gave the latent."""
    x, index = data[dataset][:1000], study.latents.index(latent)
    edited = model.edit(x, dataset=dataset, shift={latent: 0.4})
    z = np.concatenate([model.encode(rows)[:, index] for rows in data.values()])
    slope = np.polyfit(z, np.concatenate([truth[latent][:, 0] for truth in data.truth.values()]), 1)[0]
    true = data.counterfactual(dataset, {latent: data.truth[dataset][latent] + 0.4 * slope}).features[:1000]
    held = model.edit(x, dataset=dataset, shift={latent: 0.4}, propagate=False)
    return [np.linalg.norm(rows - true) / np.linalg.norm(x - true) for rows in (edited, held)]


@pytest.mark.parametrize("dataset", ["boston", "diet", "trial"])
def test_an_identified_edit_is_the_true_counterfactual(epilepsy, dataset):
    propagated, held = edit_error(*epilepsy, dataset, "Drug")
    assert propagated < 0.15
    assert held > propagated


def test_a_confounded_effect_is_refused(epilepsy):
    _, data, model = epilepsy
    with pytest.raises(lm.LatentmapError, match="effect of Sleep on Drug is not identified"):
        model.edit(data["boston"], dataset="boston", shift={"Sleep": 1})
    for options in ({"dataset": "boston", "propagate": False}, {"dataset": "trial"}):
        moves = model.encode(model.edit(data["boston"], shift={"Sleep": 1}, **options)) - model.encode(data["boston"])
        assert np.allclose(moves, [1, 0, 0], atol=1e-6)


@pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")
def test_a_dataset_that_sets_the_cause_identifies_a_confounded_effect(one_start):
    datasets = {"plain": {}, "a": {"hard": ["A"]}, "a2": {"hard": ["A"]}, "b": {"hard": ["B"]}, "b2": {"hard": ["B"]}}
    study = lm.Study.from_dict({"graph": "A -> B; A <-> B", "datasets": datasets})
    data = lm.simulate(study, 3000, mixing="linear")
    propagated, held = edit_error(study, data, lm.fit(study, data, effort=0.05, progress=False), "plain", "A")
    assert propagated < 0.08 < held


def test_setting_and_the_empty_edit(epilepsy):
    _, data, model = epilepsy
    x, wanted = data["trial"][:50], np.linspace(-1, 1, 50)
    assert np.array_equal(model.edit(x, dataset="trial"), x)
    z = model.encode(model.edit(x, dataset="trial", set={"Drug": wanted, "Seizures": 0.5}))
    assert np.allclose(z, np.column_stack([model.encode(x)[:, 0], wanted, np.full(50, 0.5)]), atol=1e-6)
    with pytest.raises(lm.LatentmapError, match="edited twice"):
        model.edit(x, dataset="trial", set={"Drug": 0}, shift={"Drug": 1})


def test_a_frame_keeps_its_form(epilepsy):
    _, data, model = epilepsy
    frame = pd.DataFrame(data["trial"][:3, ::-1], columns=["x3", "x2", "x1"], index=[7, 8, 9]).assign(note="kept")
    edited = model.edit(frame, dataset="trial", shift={"Drug": 1})
    assert edited.note.to_dict() == frame.note.to_dict()
    assert np.allclose(edited[["x1", "x2", "x3"]], model.edit(data["trial"][:3], dataset="trial", shift={"Drug": 1}))


def test_what_the_map_does_not_protect(epilepsy):
    model = epilepsy[2]
    assert model.unprotected(["Drug"], dataset="trial", propagate=False) == ("Sleep", "Seizures")
    held, carried = (model.edit_warnings(["Drug"], dataset="trial", propagate=flag) for flag in (False, True))
    assert [warning.split(" protect")[0] for warning in held] == ["The map does not", "Only a fragile proof"]
    assert [warning.split(" protect")[0] for warning in carried] == ["Only a fragile proof"]


@pytest.mark.parametrize("dataset", ["paris", "trial"])
def test_samples_follow_their_dataset(epilepsy, dataset):
    _, data, model = epilepsy
    drawn, real = model.sample(dataset, 5000), data[dataset]
    assert np.abs((drawn.mean(axis=0) - real.mean(axis=0)) / real.std(axis=0)).max() < 0.1
    assert np.abs(np.corrcoef(drawn.T) - np.corrcoef(real.T)).max() < 0.1
