"""Which columns are features, which are left out, and which look like a part of the design."""

import anndata
import numpy as np
import pandas as pd
import pytest

import latentmap as lm

ROWS = 600
ARMS = np.repeat(["ctrl", "A", "B"], ROWS // 3)
FEATURES = tuple(f"x{number}" for number in range(8))


def random():
    return np.random.default_rng(1)


def study(**keys):
    datasets = {"ctrl": {}, "A": {"soft": ["P"]}, "B": {"soft": ["Q"]}}
    return lm.Study.from_dict({"graph": "P; Q", "data": {"file": "rows.csv", "by": "arm"}, "datasets": datasets} | keys)


def table(counts=False, **columns):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(ROWS, 8)) + np.outer(ARMS == "A", np.eye(8)[0]) + np.outer(ARMS == "B", np.eye(8)[1])
    return pd.DataFrame(rng.poisson(np.exp(values)) if counts else values, columns=FEATURES).assign(arm=ARMS, **columns)


def found(given, **keys):
    return {one.kind: one.columns for one in lm.check(study(**keys), given).findings if one.kind != "few rows"}


@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("patient_id", random().integers(1001, 1061, ROWS), "holds ids"),
        ("PlateNo", random().integers(1, 13, ROWS), "numbers the batches"),
        ("dose (uM)", random().choice([0.1, 1, 10], ROWS) * (ARMS != "ctrl"), "holds doses"),
        ("dose", random().uniform(1, 10, ROWS) * (ARMS != "ctrl"), "holds doses"),
        ("Time", random().random(ROWS).cumsum(), "holds times"),
        ("n", random().permutation(2 * ROWS)[:ROWS], "counts the rows or the time"),
        ("tick", np.tile(np.arange(ROWS // 3) / 10, 3), "counts the rows or the time"),
        ("code", np.repeat([0, 7, 7], ROWS // 3), "only restates the condition"),
        ("Metadata_Anything", random().normal(size=ROWS), "is metadata"),
        ("rare", np.where(random().random(ROWS) < 0.7, np.nan, 1.0), "is mostly missing"),
    ],
)
def test_bookkeeping_is_left_out_and_named_in_any_order_of_rows(name, values, reason, counts):
    frame, keys = table(counts, **{name: values}), {"measurement": "counts" if counts else "continuous"}
    for rows in (frame, frame.sample(frac=1, random_state=0)):
        data = lm.load_data(study(**keys), rows)
        assert (data.columns, data.left_out, sum(map(len, data.values()))) == (FEATURES, {name: reason}, ROWS)
        assert name in data.notes[0]


@pytest.mark.parametrize("name", ["marker", "donor", "ID", "plate", "reaction_time", "glucose_concentration"])
def test_no_measurement_is_dropped_for_its_name_or_for_sorting_the_file(name):
    frame = table(**{name: random().normal(size=ROWS).round(4)})
    assert found(frame) == {}
    assert lm.load_data(study(), frame.sort_values(name)).columns == (*FEATURES, name)


def test_a_sorted_file_has_the_same_findings():
    assert found(table().sort_values("x5")) == {}


def test_a_gene_with_the_name_of_a_label_stays():
    data = lm.load_data(study(measurement="counts"), table(counts=True).rename(columns={"x3": "run", "x4": "Id"}))
    assert len(data.columns) == 8


def test_a_table_of_ranks_keeps_its_columns():
    assert lm.load_data(study(), table().rank().assign(arm=ARMS)).columns == FEATURES


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (random().integers(1, 60, ROWS), "few values"),
        (random().choice([0.1, 0.3, 1], ROWS), "few values"),
        (random().random(ROWS).cumsum(), "timestamp"),
    ],
)
def test_bookkeeping_under_an_unknown_name_is_no_feature_in_silence(values, kind):
    frame = table(Platte=values)
    assert found(frame) == {kind: ("Platte",)}
    assert found(frame, ignore=["Platte"]) == found(frame, ignore=["Platte"], features=[*FEATURES, "Platte"]) == {}


def test_listed_features_are_kept_but_doubted():
    frame, listing = table(plate=random().integers(1, 13, ROWS)), [*FEATURES, "plate"]
    assert lm.load_data(study(features=listing), frame).columns == tuple(listing)
    assert found(frame, features=listing) == {"few values": ("plate",)}
    with pytest.raises(lm.LatentmapError, match="did you mean 'plate'"):
        lm.load_data(study(ignore="plat"), frame)


def test_totals_and_shares_among_counts():
    frame = table(counts=True)
    frame = frame.assign(depth=frame[list(FEATURES)].sum(axis=1), share=random().random(ROWS))
    assert set(lm.load_data(study(measurement="counts"), frame).left_out) == {"depth", "share"}


def test_an_empty_column_of_a_matrix_is_left_out():
    frame = table(x7=np.nan).rename(index=str)
    cells = anndata.AnnData(frame[list(FEATURES)], frame[["arm"]])
    assert lm.load_data(study(), cells).left_out == {"x7": "is mostly missing"}


def test_columns_with_gaps_are_named_and_the_advice_works():
    frame = table()
    frame.loc[::3, "x6"], frame.loc[::10, "x2"] = np.nan, np.nan
    with pytest.raises(lm.LatentmapError, match="leave out 'x6' and 'x2' with `ignore`"):
        lm.load_data(study(), frame)
    with pytest.raises(lm.LatentmapError, match="correct it, or drop such rows"):
        lm.load_data(study(), frame, features=FEATURES)
    assert len(lm.load_data(study(ignore=["x6", "x2"]), frame)["A"]) == 200
    assert "'x6' and 'x2'" in lm.load_data(study(), frame, drop_missing=True).notes[0]


def test_whole_numbers_that_name_batches_are_levels_however_many():
    numbers = random().integers(1, 40, ROWS)
    frame, names = table(batch=numbers, age=numbers, Charge=numbers), ["batch", "age", "Charge"]
    data = lm.load_data(study(covariates=names), frame)
    assert [data.rows["A"].covariates[name].dtype.kind for name in names] == ["U", "f", "f"]
    assert [finding.columns for finding in data.findings] == [("Charge",)]
    advised = lm.load_data(study(covariates=["Charge_batch"]), table(Charge_batch=numbers))
    assert advised.rows["A"].covariates["Charge_batch"].dtype.kind == "U"


def test_shared_out_counts_are_taken_and_normalised_ones_are_not():
    counts, counted = table(counts=True)[list(FEATURES)], study(measurement="counts")
    shared = counts + random().choice([0, 0.5], counts.shape, p=[0.9, 0.1])
    assert "fractions" in found(shared.assign(arm=ARMS), measurement="counts")
    for normalised in (np.log1p(counts), (counts + 1).div((counts + 1).sum(axis=1) / 1e4, axis=0)):
        with pytest.raises(lm.LatentmapError, match="no count"):
            lm.load_data(counted, normalised.assign(arm=ARMS))


@pytest.mark.parametrize(
    ("name", "numbers", "kind"),
    [
        ("donor", np.arange(ROWS) % 5, "unit"),
        ("Schale", np.arange(ROWS) // 50, "unit"),
        ("well", np.arange(ROWS) // 200, "one unit"),
        ("plate", np.arange(ROWS) % 4, "batch"),
        ("sex", np.arange(ROWS) % 2, None),
        ("sample", np.arange(ROWS), None),
    ],
)
def test_a_column_of_the_design_is_pointed_out_until_it_is_named(name, numbers, kind):
    def hints(**keys):
        data = lm.load_data(study(**keys), table(**{name: [f"n{number}" for number in numbers]}))
        return {finding.kind: finding.columns for finding in data.findings if finding.kind != "left out"}

    assert hints() == ({kind: (name,)} if kind else {})
    assert hints(unit=name) == {}


def test_a_column_that_names_the_doses_is_no_unit():
    doses = np.arange(ROWS) % 3
    frame = table(mg=doses, arm_and_mg=[f"{arm} {dose}" for arm, dose in zip(ARMS, doses, strict=True)])
    assert "unit" not in found(frame, dose="mg")


def test_a_first_column_of_fractions_is_a_feature_though_it_is_called_index(tmp_path):
    table().rename(columns={"x0": "Index"}).to_csv(tmp_path / "rows.csv", index=False)
    assert lm.load_data(study(), tmp_path / "rows.csv").columns == ("Index", *FEATURES[1:])


def test_sodium_is_a_level(tmp_path):
    table(buffer=["Na", "K"] * (ROWS // 2)).to_csv(tmp_path / "rows.csv", index=False)
    data = lm.load_data(study(covariates=["buffer"]), tmp_path / "rows.csv")
    assert set(data.rows["A"].covariates["buffer"]) == {"Na", "K"}


def test_a_fit_and_its_scores_follow_the_account():
    frame = table(patient_id=random().integers(1001, 1061, ROWS))
    with pytest.warns(lm.LatentmapWarning) as caught:
        model = lm.fit(study(), frame, learner="linear", progress=False)
    assert any("patient_id (holds ids)" in str(warning.message) for warning in caught)
    assert model.features == FEATURES
    assert np.array_equal(model.encode(frame), model.encode(frame[list(FEATURES)]))
    assert lm.evaluate(model, frame).to_json() == lm.evaluate(model, frame.drop(columns="patient_id")).to_json()


def test_a_planned_dataset_needs_no_rows():
    datasets = study().to_dict()["datasets"] | {"next": {"hard": ["P"], "planned": True}}
    assert study(datasets=datasets).to_dict()["datasets"]["next"]["planned"]
    assert found(table(), datasets=datasets) == {"no rows": ()}
