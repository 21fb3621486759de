import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import latentmap as lm
from latentmap.data.rows import Data, Rows

pytestmark = [pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning"), pytest.mark.usefixtures("one_start")]
STORED = Path(__file__).parents[1] / "fixtures" / "model-format-1"
PAIR = lm.Study.from_dict({"graph": "A -> B", "datasets": {"plain": {}, "a": {"hard": ["A"]}, "b": {"hard": ["B"]}}})


def quick(study, data, **options):
    return lm.fit(study, data, **{"effort": 0.3, "progress": False} | options)


def through(function, data):
    return Data({name: Rows(function(rows.features), rows.truth) for name, rows in data.rows.items()})


def worst(model, data):
    scores = lm.evaluate(model, data, baselines=False).scores
    return max(*scores.leak.values(), *scores.unexplained.values())


def test_the_fit_reaches_the_map_where_the_baselines_do_not(epilepsy):
    _, data, model = epilepsy
    evaluation = lm.evaluate(model, data)
    assert worst(model, data) < 0.05
    assert evaluation.passed
    assert min(max(evaluation.baselines[name].leak.values()) for name in ("raw features", "FastICA")) > 0.15
    assert evaluation.rows == dict.fromkeys(data, 300)


def test_the_same_seed_gives_the_same_model_whatever_the_truth_or_the_order_of_rows(short_flows):
    data = lm.simulate(PAIR, 400)
    state = torch.get_rng_state()

    def brief(rows, seed=0):
        return quick(PAIR, rows, effort=0.02, prior="linear", seed=seed).encode(data["a"])

    first = brief(data)
    assert torch.equal(torch.get_rng_state(), state)
    assert np.array_equal(first, brief({name: x[::-1] for name, x in data.items()}))
    assert not np.array_equal(first, brief(data, seed=1))


def test_awkward_columns_and_unequal_datasets(short_flows):
    def awkward(x):
        return np.column_stack([np.round(200 * x[:, 0]) + 1e7, 1e-9 * np.exp(x[:, 1]), np.ones(len(x))])

    data = through(awkward, lm.simulate(PAIR, {"plain": 10_000, "a": 1000, "b": 1000}, mixing="linear", seed=2))
    model = quick(PAIR, data, effort=0.2)
    assert worst(model, data) < 0.08
    assert model.decode(model.encode(data["a"])) == pytest.approx(data["a"], rel=1e-6)
    assert not (model.sample("a", 20)[:, 0] % 1).any()


def test_sensor_noise_is_dropped_and_further_signal_becomes_a_block(short_flows):
    data = lm.simulate(PAIR, 2000, mixing="linear", features=20, sensor_noise=0.03)
    model = quick(PAIR, data)
    assert model.columns == ("A", "B")
    assert worst(model, data) < 0.05
    larger = lm.Study.from_dict(PAIR.to_dict() | {"graph": "A -> B; Hidden", "dims": {"Hidden": 2}})
    with pytest.warns(lm.LatentmapWarning, match="never changes"):
        model = quick(PAIR, dict(lm.simulate(larger, 2000, mixing="linear")), effort=0.1)
    assert model.columns == ("A", "B", "Extra.1", "Extra.2")
    assert model.map.may_depend_on["Extra"] == ("A", "B", "Extra")


def test_the_neural_prior_is_chosen_for_nonlinear_mechanisms_only(epilepsy):
    data = lm.simulate(PAIR, 1000, mixing="linear", mechanisms="nonlinear", noise="non-gaussian")
    assert "neural prior" in quick(PAIR, data, effort=0.15).training["chosen"]
    assert "linear prior" in epilepsy[2].training["chosen"]


def test_the_papers_preset_trains():
    model = quick(PAIR, lm.simulate(PAIR, 300), preset="paper", effort=0.05)
    losses = model.training["curves"][0]["losses"]
    assert losses[-1][0] < losses[0][0]


def test_a_saved_model_gives_the_same_output_in_a_fresh_process_whatever_shares_the_batch(epilepsy, tmp_path):
    _, data, model = epilepsy
    model.save(tmp_path / "model")
    np.save(tmp_path / "x.npy", data["diet"][7:9])
    subprocess.run(
        [sys.executable, "-m", "latentmap", "encode", "model", "x.npy", "--out", "z.npy"], cwd=tmp_path, check=True
    )
    assert np.load(tmp_path / "z.npy") == pytest.approx(model.encode(data["diet"])[7:9], abs=1e-10)


def test_columns_are_matched_by_name_at_encode(epilepsy):
    _, data, model = epilepsy
    frame = pd.DataFrame(data["diet"][:, ::-1], columns=["X3", " x2", "x1"]).assign(note="text")
    assert np.array_equal(model.encode(frame), model.encode(data["diet"]))


def test_a_model_of_format_1_opens_whole():
    model, expected = lm.Model.load(STORED), json.loads(STORED.with_suffix(".json").read_text())
    rows = np.array(expected["rows"])
    assert model.encode(rows) == pytest.approx(np.array(expected["encoded"]))
    assert model.edit(rows, dataset="trial", shift={"Drug": 1}) == pytest.approx(np.array(expected["edited"]))
    assert model.study.datasets.keys() == {"boston", "paris", "diet", "trial"}


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("weights.safetensors", lambda content: content[:-9] + b"\1" * 9, "damaged"),
        ("model.json", lambda content: content[:200], "damaged"),
        ("model.json", lambda content: b"[" * 100_000, "damaged"),
        ("model.json", lambda content: content.replace(b'"knots": 25', b'"knots": 250000000'), "damaged"),
        ("model.json", lambda content: content.replace(b'"format": 1', b'"format": 99'), "newer"),
    ],
)
def test_a_damaged_folder_is_refused(tmp_path, name, damage, cause):
    folder = shutil.copytree(STORED, tmp_path / "model")
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(lm.LatentmapError, match=cause):
        lm.Model.load(folder)


def test_a_model_finds_its_data_after_either_has_moved(tmp_path, short_flows):
    study = lm.simulate(PAIR, 200).save(tmp_path / "project" / "data")
    quick(study, None, out=tmp_path / "project" / "model", effort=0.1)
    shutil.copytree(tmp_path / "project" / "model", tmp_path / "alone")
    assert lm.evaluate(lm.Model.load(tmp_path / "alone")).rows["a"] == 20
    (tmp_path / "project").rename(tmp_path / "moved")
    assert lm.evaluate(lm.Model.load(tmp_path / "moved" / "model")).rows["a"] == 20


def test_a_missing_device_is_refused():
    absent = "mps" if not torch.backends.mps.is_available() else "cuda"
    with pytest.raises(lm.LatentmapError, match=f"no {absent} device"):
        quick(PAIR, lm.simulate(PAIR, 50), device=absent)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_cuda():
    data = lm.simulate(PAIR, 3000)
    assert worst(quick(PAIR, data, device="cuda", effort=1), data) < 0.05


def test_the_transformer_clones_and_works_in_a_pipeline():
    data = lm.simulate(PAIR, 1000, mixing="linear")
    x, labels = np.vstack(list(data.values())), np.repeat(list(data), 1000)
    pipeline = clone(make_pipeline(StandardScaler(), lm.Disentangler(PAIR, effort=0.2)))
    z = pipeline.fit_transform(x, disentangler__datasets=labels)
    assert abs(np.corrcoef(z[:1000, 1], data.truth["plain"]["B"][:, 0])[0, 1]) > 0.95
    assert pipeline.inverse_transform(z) == pytest.approx(x, abs=1e-6)
    assert list(pipeline.get_feature_names_out()) == ["A", "B"]


def test_one_latent_in_one_dataset():
    study = lm.Study.from_dict({"graph": "A", "datasets": {"only": {}}})
    data = lm.simulate(study, 1000)
    assert lm.evaluate(quick(study, data), data).scores.mcc_spearman > 0.99
