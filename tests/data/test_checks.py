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


def test_repeated_rows_unless_they_repeat_by_chance():
    data = frames()
    data["trial"] = pd.concat([data["trial"], data["trial"][:50]])
    assert found(data) == {"repeated rows": ("trial",)}
    data["again"] = data["plain"]
    assert found(data)["repeated rows"] == ("again", "trial")
    assert "repeated rows" not in found({name: frame.round(1) for name, frame in frames().items()})
    rng = np.random.default_rng(0)
    assert "repeated rows" in found({name: np.tile(rng.normal(size=(500, 3)).round(2), (2, 1)) for name in data})
    assert "repeated rows" not in found({name: rng.poisson(rng.gamma(1, 0.1, (999, 1)), (999, 50)) for name in data})


@pytest.mark.parametrize("fill", [9.97e36, -9999, 999.9, 65535, -3.4e38])
def test_one_fill_value_among_many_rows(fill):
    data = frames(rows=6000)
    data["again"].loc[4321, "y"] = fill
    assert found(data) == {"fill value": ("y",)}


def test_a_dose_gives_away_the_dataset():
    data, doses = frames(), np.random.default_rng(0).uniform(1, 10, 1000)
    data = {name: frame.assign(dose=doses if name == "trial" else 0) for name, frame in data.items()}
    assert found(data) == {"gives away the dataset": ("dose",)}


def test_counts_should_be_declared_and_rare_genes_are_no_flags():
    rng = np.random.default_rng(0)
    rates = np.geomspace(0.002, 20, 100)
    data = {
        name: rng.poisson(rates * (1 + (name == "trial") * (np.arange(100) == 90)), (600, 100))
        for name in STUDY.datasets
    }
    assert found(data) == {"counts": ()}
    assert lm.check(replace(STUDY, measurement="counts"), data).findings == ()
    assert found({name: np.log1p(counts) for name, counts in data.items()}) == {}
    data["trial"][:, 99] = 0  # a marker of the other datasets
    assert "gives away the dataset" not in found(data)
    for lowest, counts in zip((0, 10, 50), data.values(), strict=True):
        counts[:, 0] = lowest and lowest + rng.integers(20, size=600)
    assert len(found(data)["gives away the dataset"]) == 1
    assert found({name: frame.assign(flag=frame.y > 1) for name, frame in frames().items()}) == {
        "few values": ("flag",)
    }


@pytest.mark.parametrize("memory", [0.9, 0.99])
def test_replicates_of_a_time_series_are_not_called_different(memory):
    data = {name: frame.ewm(alpha=1 - memory).mean()[200:] for name, frame in frames(trial=0.3, rows=2000).items()}
    assert found(data)["time series"] == tuple(data)
    assert "declared same" not in found(data)
    runs = {name: frame.assign(run=[f"{name}{n // 90}" for n in range(1800)]) for name, frame in data.items()}
    kinds = {finding.kind for finding in lm.check(replace(STUDY, split_by="run"), runs).findings}
    assert not kinds & {"time series", "declared same"}


def test_a_transposed_table():
    rng = np.random.default_rng(0)
    named = pd.DataFrame(rng.normal(size=(12, 20)), columns=[f"cell{n}" for n in range(20)])
    by_rows = pd.DataFrame(rng.normal(size=(12, 20)), index=[f"GENE{n}" for n in range(12)])
    for table in (named, by_rows, rng.normal(rng.uniform(0, 20, (12, 1)), 1, (12, 200))):
        assert "transposed" in found(dict.fromkeys(STUDY.datasets, table))
    assert "transposed" not in found(dict.fromkeys(STUDY.datasets, rng.normal(size=(12, 200))))


@pytest.mark.parametrize(
    ("values", "is_confounded"),
    [(("a", "a", "b"), True), ((1.5, 1.5, 7.5), True), (("a", "b", ["a", "b"] * 500), False)],
)
def test_a_covariate_that_goes_with_the_datasets(values, is_confounded):
    data = {name: frame.assign(batch=batch) for (name, frame), batch in zip(frames().items(), values, strict=True)}
    kinds = [finding.kind for finding in lm.check(replace(STUDY, covariates=("batch",)), data).findings]
    assert kinds == (["confounded covariate"] if is_confounded else [])


def test_a_category_in_two_spellings():
    data = {name: frame.assign(site=["Paris", "paris"] * 500) for name, frame in frames().items()}
    assert [finding.kind for finding in lm.check(replace(STUDY, covariates=("site",)), data).findings] == ["spellings"]


def test_a_covariate_explains_a_difference_between_replicates():
    data, rng = frames(), np.random.default_rng(1)
    for name, frame in data.items():
        frame["batch"] = rng.random(1000) < (0.8 if name == "again" else 0.2)
        frame["y"] += 3 * frame.batch
    assert lm.check(replace(STUDY, covariates=("batch",)), data).findings == ()


def test_check_takes_a_path_and_says_what_it_read(tmp_path):
    frames()["plain"].rename(columns={"x": "доза"}).to_csv(tmp_path / "x.csv", sep=";", decimal=",", encoding="cp1251")
    (tmp_path / "study.yaml").write_text("graph: A\ndatasets: {d: {data: x.csv}}")
    text = " ".join(str(lm.check(tmp_path / "study.yaml")).split())
    assert "names in line 1; separator semicolon; decimal comma; encoding cp1251. The first columns are 'доза'" in text
