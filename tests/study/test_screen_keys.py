"""The keys that describe a screen, and the rows that they select."""

import numpy as np
import pandas as pd
import pytest

import latentmap as lm
from latentmap.data.loading import load_data

SCREEN = {
    "graph": "BCR",
    "data": {"file": "cells.csv", "by": "guide", "domain": "type"},
    "unit": "well",
    "dose": "amount",
    "control": "NT",
    "conditions": {"NT": ["NT-1", "NT-2", "NT-3"]},
    "domains": {"B": {}, "T": {"shifts": ["BCR"]}},
    "datasets": {
        "idle in B": {"condition": "idle", "domain": "B"},
        "NT in B": {"condition": "NT", "domain": "B"},
        "NT in T": {"condition": "NT", "domain": "T"},
        "BCR": {"domain": "T", "soft": ["BCR"]},
    },
}


def screen(**changes):
    return lm.Study.from_dict({key: value for key, value in (SCREEN | changes).items() if value is not None})


def cells(**changes):
    columns = {
        "guide": ["NT-1", "BCR", "NT-2", "idle", "NT-1", "BCR"],
        "type": ["B", "T", "B", "B", "T", "T"],
        "well": [1, 2, 3, 4, 5, 6],
        "amount": np.float32([np.nan, 0.1, 0, 1, np.nan, 10]),
        "x": [0.5, 1.5, 2.5, 3.5, 4.5, 5.5],
    }
    return pd.DataFrame(columns | changes)


@pytest.mark.parametrize("changes", [{}, {"control": []}, {"control": ["NT", "idle"]}, {"differences": True}])
def test_the_keys_are_written_back(changes, tmp_path):
    study = screen(**changes)
    study.save(tmp_path / "study.yaml")
    assert lm.Study.load(tmp_path / "study.yaml").to_dict() == study.to_dict()
    assert lm.Study.from_dict(study.to_dict()) == study
    part = study.with_datasets(["BCR"])
    assert lm.Study.from_dict(part.to_dict()) == part


def test_references_and_conditions():
    assert screen().references == ("NT in B", "NT in T")
    assert screen(control=None).references == ("idle in B", "NT in T")
    assert screen(control=[]).references == ()
    assert [screen().condition_of(label) for label in ("NT-2", "NT", "BCR")] == ["NT", "NT", "BCR"]


def test_rows_are_selected_by_condition_and_domain():
    data = load_data(screen(), cells())
    assert data.columns == ("x",)
    assert {name: rows.units.tolist() for name, rows in data.rows.items()} == {
        "idle in B": ["4"], "NT in B": ["1", "3"], "NT in T": ["5"], "BCR": ["2", "6"]
    }  # fmt: skip
    assert data.rows["BCR"].doses.tolist() == [0.1, 10]
    assert data.rows["NT in B"].doses.tolist() == [0, 0]


def test_preloaded_rows_serve_any_study_whose_columns_they_hold():
    loaded = load_data(screen(), cells(donor=list("aabbcc")))
    assert load_data(screen(), loaded).rows["BCR"].units.tolist() == ["2", "6"]
    regrouped = load_data(screen(unit=None, split_by="well"), loaded).rows["BCR"]
    assert (regrouped.groups.tolist(), regrouped.units, regrouped.doses.tolist()) == (["2", "6"], None, [0.1, 10])
    for changes in ({"unit": "donor"}, {"split_by": "donor"}):
        with pytest.raises(lm.LatentmapError, match="loaded without the column 'donor'"):
            load_data(screen(**changes), loaded)


def test_the_control_of_differences_needs_no_rows():
    assert list(load_data(screen(differences=True), cells().query("amount > 0"))) == ["idle in B", "BCR"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"control": "NTC"}, "unknown condition 'NTC'"),
        ({"conditions": {"NT": ["NT-1", "BCR"]}}, "'BCR' belongs to both"),
        ({"conditions": {"NT": []}}, "has no labels"),
        ({"data": {"file": "cells.csv", "by": "guide"}}, "would take the same rows"),
        ({"features": ["x", "Well"]}, "both the unit and a feature"),
        ({"differences": True, "measurement": "counts"}, "not counts"),
        ({"domains": None, "datasets": {"NT": {}}}, "the study has none"),
    ],
)
def test_keys_that_contradict_each_other(changes, message):
    with pytest.raises(lm.LatentmapError, match=message):
        screen(**changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"amount": ["", "1 uM", "", "1", "", "2"]}, "row 2, column 'amount'.*'1 uM' is not a number"),
        ({"amount": [0, 1, 0, 1, 0, -6]}, "row 6, column 'amount'.*negative"),
        ({"well": [1, None, 3, 4, 5, 6]}, "row 2, column 'well'.*missing"),
        ({"type": ["B", "B", "B", "B", "T", "B"]}, "no row of the domain 'T' has the condition 'BCR'"),
    ],
)
def test_bad_rows_are_named(changes, message):
    with pytest.raises(lm.LatentmapError, match=message):
        load_data(screen(), cells(**changes))
