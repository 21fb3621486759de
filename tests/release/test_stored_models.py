"""Model folders that a release wrote give what they gave then. Each archive holds a folder and `expected.json`.

So that the archives stay small, most weights of the large networks were set to zero before they were saved.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import latentmap as lm

ARCHIVES = sorted((Path(__file__).parents[1] / "fixtures").glob("*-format-*.zip"))
pytestmark = pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")


def assert_gives(model, expected):
    is_image = np.ndim(expected["rows"]) > 2
    rows, dataset = np.array(expected["rows"], np.uint8 if is_image else float), expected["dataset"]
    tolerance = {"abs": 1} if is_image else {"rel": 1e-5, "abs": 1e-6}
    assert list(model.columns) == expected["columns"]
    assert model.encode(rows) == pytest.approx(np.array(expected["encoded"]), rel=1e-5, abs=1e-4)
    results = {
        "decoded": model.decode(expected["encoded"]),
        "edited": model.edit(rows, dataset=dataset, shift=expected["shift"]),
        "sampled": model.sample(dataset, 3, seed=1),
    }
    for name, values in results.items():
        assert values.astype(float) == pytest.approx(np.array(expected[name]), **tolerance), name
    if "effects" in expected:
        assert model.effects()[["effect", "low", "high"]].to_numpy() == pytest.approx(np.array(expected["effects"]))
        assert model.effects("responders")["share"].tolist() == pytest.approx(expected["shares"])
        assert model.predict("drug1", dose=10, domain="A").tolist() == pytest.approx(expected["observed"])
    if "data" in expected:
        evaluation = lm.evaluate(model, {k: np.array(x) for k, x in expected["data"].items()}, baselines=False)
        assert evaluation.rows == expected["held_out"]
        assert evaluation.loss == pytest.approx(expected["loss"], rel=1e-5)


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.stem)
def test_a_released_folder_opens_whole_and_can_be_saved_again(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path / "released")
    expected = json.loads((tmp_path / "released" / "expected.json").read_text())
    model = lm.Model.load(tmp_path / "released")
    assert_gives(model, expected)
    model.save(tmp_path / "again")
    assert_gives(lm.Model.load(tmp_path / "again"), expected)
