"""A tiny version of the whole path for images."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import latentmap as lm
from latentmap.data import splitting
from latentmap.data.writing import write_array
from latentmap.learning.learners.convolutional import variational
from latentmap.learning.learners.flow import alignment

pytestmark = [pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning"), pytest.mark.usefixtures("one_start")]
STORED = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr(variational, "_SEGMENT_STEPS", 25)
    monkeypatch.setattr(alignment, "_rounds", lambda size: 1)
    monkeypatch.setattr(alignment, "_MOST_ROTATIONS", 3)


def test_colormnistbar_from_example_to_edit(run):
    run("example", "colormnistbar", "--out", "cm", "--rows", 300)
    data = lm.load_data(lm.Study.load("cm/study.yaml"))
    parts = splitting.split(data.rows, {})
    sources = [{g for name in data for g in data.rows[name].groups[parts[name] == part]} for part in range(3)]
    assert sum(map(len, sources)) == len(set().union(*sources))

    run("fit", "cm/study.yaml", "--out", "m", "--effort", 0.1)
    assert lm.Model.load("m").training["chosen"].startswith("convolutional")
    assert abs(json.loads(run("evaluate", "m", "--json").stdout)["correlation"]["BarColor"]["BarColor"]) > 0.8
    np.save("few.npy", few := np.load("cm/plain.npy")[:20])
    for out, amount in (("low.npy", -1), ("high.npy", 1)):
        run("edit", "m", "few.npy", "--dataset", "plain", "--set", f"BarColor={amount}", "--out", out)
    low, high = np.load("low.npy"), np.load("high.npy")
    assert (low.shape, low.dtype) == (few.shape, few.dtype)
    change = np.abs(low.astype(int) - high)
    assert change[:, :4].mean() > 5 * change[:, 4:].mean()
    assert Image.open("low.sheet.png").width > 9 * 28
    run("sample", "m", "--dataset", "shifted", "--rows", 3, "--out", "drawn")
    run("encode", "m", "drawn", "--out", "z.csv")
    assert Path("z.csv").read_text().splitlines()[-1].endswith(",3.png")
    run("report", "cm/study.yaml", "--model", "m", "--out", "r.html")
    assert "data:image/png" in Path("r.html").read_text()


def test_a_moving_spot_is_learned_by_the_network_and_moved_by_an_edit():
    random, (y, x), images, places = np.random.default_rng(0), np.indices((12, 12)) - 5.5, {}, {}
    shifts = {"plain": (0, 0), "right": (1.2, 0), "low": (0, 1.2)}
    for name, shift in shifts.items():
        across, down = places[name] = 1.3 * (random.normal(size=(2, 600)) + np.array(shift)[:, None])
        images[name] = np.exp(-((x - across[:, None, None]) ** 2 + (y - down[:, None, None]) ** 2) / 8)
    datasets = {"plain": {}, "right": {"hard": ["Across"]}, "low": {"hard": ["Down"]}}
    model = lm.fit(
        lm.Study.from_dict({"graph": "Across; Down", "datasets": datasets}), images, effort=0.7, progress=False
    )
    assert model.training["chosen"].startswith("convolutional")
    correlations = np.corrcoef(model.encode(images["plain"])[:, :2].T, places["plain"])[:2, 2:].diagonal()
    assert np.abs(correlations).min() > 0.9

    def centres(pictures):
        bright = (pictures - 0.3).clip(0)
        return np.array([(bright * axis).sum() for axis in (x, y)]) / bright.sum()

    edited = model.edit(images["plain"], dataset="plain", shift={"Across": np.sign(correlations[0])})
    assert centres(edited) - centres(images["plain"]) == pytest.approx([1.4, 0], abs=0.5)


def test_colormnistbar_from_idx_files_has_the_stated_colours(tmp_path):
    write_array(tmp_path / "images-ubyte.gz", np.full((10, 8, 8), 255, np.uint8))
    write_array(tmp_path / "labels-ubyte", np.arange(10, dtype=np.uint8))
    study = lm.write_colormnistbar(
        tmp_path / "cm", rows=2000, images=tmp_path / "images-ubyte.gz", labels=tmp_path / "labels-ubyte"
    )
    data = lm.load_data(study)
    colour = data.truth["plain"]["DigitColor"]
    assert np.allclose(data["plain"].read()[:, 6, 6], np.hstack([colour, 1 - colour, (1 + colour) / 2]), atol=0.003)
    ties = {name: np.corrcoef(truth["Digit"].T, truth["DigitColor"].T)[0, 1] for name, truth in data.truth.items()}
    assert ties["plain"] > 0.85
    assert abs(ties["set_color"]) < 0.08
    assert data.truth["shifted"]["BarColor"].mean() < 0.2 < 0.9 < data.truth["bright_bar"]["BarColor"].mean()


def test_colormnistbar_never_overwrites_its_source(tmp_path):
    write_array(tmp_path / "plain.npy", source := np.full((10, 8, 8), 255, np.uint8))
    write_array(tmp_path / "labels.npy", np.arange(10))
    with pytest.raises(lm.LatentmapError, match="read as an input"):
        lm.write_colormnistbar(tmp_path, images=tmp_path / "plain.npy", labels=tmp_path / "labels.npy", force=True)
    assert np.array_equal(np.load(tmp_path / "plain.npy"), source)


@pytest.mark.parametrize("learner", ["neural", "flow"])
def test_large_grey_jpegs_with_more_coordinates_and_a_resume(tmp_path, monkeypatch, learner):
    rng = np.random.default_rng(0)
    for name, light in (("plain", 80), ("lit", 150)):
        (tmp_path / name).mkdir()
        for number in range(30):
            pixels = rng.normal(light, 30) + np.linspace(0, rng.normal(0, 40), 90) + rng.normal(0, 5, (70, 90))
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(tmp_path / name / f"{number}.jpg")
    datasets = {"plain": {"data": "plain"}, "lit": {"soft": ["Light"], "data": "lit"}}
    study = lm.Study.from_dict({"graph": "Light; Slope", "datasets": datasets}, folder=tmp_path)
    options = {"coordinates": {"Light": 2}, "learner": learner, "effort": 0.3, "progress": False}
    monkeypatch.setattr(variational, "_SEGMENT_STEPS", 2)
    model = lm.fit(study, **options)
    assert model.columns[:3] == ("Light.1", "Light.2", "Slope")
    assert model.edit(tmp_path / "lit", dataset="lit").shape == (30, 70, 90, 1)

    lm.fit(study, out=tmp_path / "m", time_limit=0.5, **options)
    resumed = lm.fit(study, out=tmp_path / "m", resume=True, **options)
    assert np.array_equal(resumed.encode(tmp_path / "lit"), model.encode(tmp_path / "lit"))
    assert np.array_equal(lm.Model.load(tmp_path / "m").encode(tmp_path / "lit"), model.encode(tmp_path / "lit"))
    with pytest.raises(lm.LatentmapError, match="shape"):
        model.encode(np.zeros((2, 28, 28)))


def test_an_image_model_of_format_1_opens_whole():
    model, expected = (
        lm.Model.load(STORED / "image-model-format-1"),
        json.loads((STORED / "image-model-format-1.json").read_text()),
    )
    images = np.array(expected["rows"], np.uint8)
    assert model.encode(images) == pytest.approx(np.array(expected["encoded"]), abs=1e-5)
    assert model.edit(images, dataset="plain") == pytest.approx(np.array(expected["edited"]), abs=1)
