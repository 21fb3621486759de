from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import latentmap as lm

STUDY = lm.Study.from_dict({"graph": "A; B", "datasets": {"plain": {}, "again": {}, "trial": {"hard": ["A"]}}})


def frames(again=0.0, trial=1.0, rows=1000):
    rng = np.random.default_rng(0)
    shifts = {"plain": 0, "again": again, "trial": trial}
    return {
        name: pd.DataFrame(rng.normal([shift, 0], 1, (rows, 2)), columns=["x", "y"]) for name, shift in shifts.items()
    }


def found(data):
    return {finding.kind: finding.columns or finding.datasets for finding in lm.check(STUDY, data).findings}


def test_clean_data_has_no_findings():
    assert found(frames()) == {}


def test_columns_that_measure_nothing():
    rng, data = np.random.default_rng(1), frames()
    for number, frame in enumerate(data.values()):
        frame["fixed"], frame["copy"], frame["arm"] = 5, 3 - 2 * frame.x, number
        frame["n"], frame["clock"] = range(1000), rng.random(1000).cumsum()
    expected = {"constant": ("fixed",), "duplicate": ("x", "copy"), "gives away the dataset": ("arm",)}
    assert found(data) == expected | {"counter": ("n",), "timestamp": ("clock",)}


def test_datasets_that_are_not_as_declared():
    assert found(frames(again=0.7, trial=2)) == {"declared same": ("plain", "again")}
    assert found(frames(trial=0)) == {"declared different": ("plain", "trial")}
    assert found(frames(trial=12)) == {"supports": ("plain", "trial")}


def test_few_rows_and_features_warn_and_unusable_data_stops_a_fit():
    assert "few rows" in found(frames(rows=100))
    flat = {name: frame.assign(y=1) for name, frame in frames().items()}
    assert "few features" in found(flat)
    with pytest.warns(lm.LatentmapWarning), pytest.raises(lm.LatentmapError, match="vary in 1 direction"):
        lm.fit(STUDY, flat, progress=False)
    with pytest.raises(lm.LatentmapError, match="too few"):
        found(frames(rows=3))


def test_the_light_tunnel_without_its_list_of_features(outside_data):
    study = replace(lm.Study.load(outside_data / "light_tunnel" / "study.yaml"), features=None)
    findings = {finding.kind: finding for finding in lm.check(study).findings}
    assert {"left out", "constant", "counter", "timestamp", "supports"} <= findings.keys()
    assert "timestamp" in findings["timestamp"].columns
