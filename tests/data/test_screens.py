"""One file with a column of conditions: sparse matrices, covariates, counts and optional datasets."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import latentmap as lm
from latentmap.data.matching import matched_rows

COUNTS = np.random.default_rng(0).poisson(1.0, (60, 4)).astype(np.float32)
GENES = ["g1", "g2", "g3", "g4"]
OBS = pd.DataFrame(
    {"guide": pd.Categorical(["ctl", "Jak", "JAK"] * 20), "batch": [1, 2] * 30, "age": np.arange(60) + 0.5},
    index=[f"c{n}" for n in range(60)],
)
FRAME = pd.concat([pd.DataFrame(COUNTS, OBS.index, GENES), OBS], axis=1)
DATASETS = {"ctl": {}, "Jak": {"soft": {"A": "a"}}, "JAK": {"soft": {"B": "b"}}}


def cells(matrix=COUNTS, **parts):
    return anndata.AnnData(sparse.csr_matrix(matrix), OBS, pd.DataFrame(index=GENES), **parts)


def screen(folder=".", file="x.h5ad", **keys):
    content = {"graph": "A -> B", "datasets": DATASETS, "data": {"file": file, "by": "guide"}}
    return lm.Study.from_dict(content | keys, folder=folder)


@pytest.mark.parametrize("form", ["file", "by columns", "object", "backed", "view"])
def test_sparse_stays_sparse_and_narrow(tmp_path, form):
    saved = cells()
    saved.X = saved.X.tocsc() if form == "by columns" else saved.X
    saved.write_h5ad(tmp_path / "x.h5ad")
    given = {"object": cells(), "backed": anndata.read_h5ad(tmp_path / "x.h5ad", "r"), "view": cells()[:, :]}.get(form)
    data = lm.load_data(screen(tmp_path), given)
    assert not data.has_images
    for number, name in enumerate(DATASETS):
        assert (type(data[name]), data[name].dtype, len(data.rows[name])) == (sparse.csr_array, np.float32, 20)
        assert np.array_equal(data[name].toarray(), COUNTS[number::3])
    reordered = lm.load_data(screen(tmp_path, features=["g3", "g1"]), given)
    assert np.array_equal(reordered["ctl"].toarray(), COUNTS[::3, [2, 0]])


def test_a_memory_map_stays_one(tmp_path):
    np.save(tmp_path / "x.npy", COUNTS)
    study = lm.Study.from_dict({"graph": "A", "datasets": {"d": {"data": "x.npy"}}}, folder=tmp_path)
    assert isinstance(lm.load_data(study)["d"], np.memmap)


@pytest.mark.parametrize("name", ["x.csv", "x.parquet", "x.xlsx", "x.h5ad"])
def test_covariates_are_alike_from_any_format(tmp_path, name):
    extra = {"batch": OBS.batch.astype(float), "frozen": OBS.batch == 1, "site": ["none", "007"] * 30}
    frame, annotated = FRAME.assign(**extra), cells()
    annotated.obs = OBS.assign(**extra)
    writers = {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel, "h5ad": annotated.write_h5ad}
    writers[name[2:]](tmp_path / name)
    data = lm.load_data(screen(tmp_path, name, covariates=["age", *extra]))
    assert data.columns == tuple(GENES)
    found = {column: values[:2].tolist() for column, values in data.rows["ctl"].covariates.items()}
    assert found == {"age": [0.5, 3.5], "batch": ["1", "2"], "frozen": ["True", "False"], "site": ["none", "007"]}


def test_many_whole_numbers_are_a_quantity_and_a_gap_is_placed_or_dropped():
    frame = FRAME.assign(age=range(60), batch=pd.array([None, *range(59)], "Int64") % 2)
    study = screen(covariates=["age", "batch"])
    with pytest.raises(lm.LatentmapError, match="row 1, column 'batch': the value is missing"):
        lm.load_data(study, frame)
    rows = lm.load_data(study, frame, drop_missing=True).rows["ctl"]
    assert rows.covariates["age"].tolist() == list(range(3, 60, 3))
    assert np.array_equal(rows.features, COUNTS[3::3])


def test_what_is_no_count_is_refused_with_the_layers_at_hand():
    scaled = cells(COUNTS / 2, layers={"counts": COUNTS}, raw={"X": COUNTS, "var": pd.DataFrame(index=GENES)})
    with pytest.raises(
        lm.LatentmapError, match=r"(?s)row \d+, column 'g\d'.*no count.*`part: raw` and `layer: counts`"
    ):
        lm.load_data(screen(measurement="counts"), scaled)
    for part in ({"layer": "counts"}, {"part": "raw"}):
        study = screen(measurement="counts", data={"file": "x", "by": "guide"} | part)
        assert np.array_equal(lm.load_data(study, scaled)["ctl"], COUNTS[::3])
    with pytest.raises(lm.LatentmapError, match="-1 is no count"):
        lm.load_data(screen(measurement="counts"), lm.load_data(screen(), cells(COUNTS - 1)))


def test_datasets_without_rows():
    study = screen(datasets=DATASETS | {"both": {"soft": {"A": "a", "B": "b"}}})
    with pytest.raises(lm.LatentmapError, match="no row is labelled 'both'"):
        lm.load_data(study, cells())
    data = lm.load_data(study, cells(), optional=["both"])
    assert list(data) == list(DATASETS)
    for given in (data, cells()):
        assert [f.datasets for f in lm.check(study, given).findings if f.kind == "no rows"] == [("both",)]
    with pytest.raises(lm.LatentmapError, match="no row is labelled 'jak'"):
        lm.check(screen(datasets=DATASETS | {"jak": {"hard": ["A"]}}), cells())


def test_rows_for_a_model():
    matched = matched_rows(cells()[:3], GENES[::-1], covariates=["batch", "age", "absent"], categorical=["batch"])
    assert np.array_equal(matched.values.toarray(), COUNTS[:3, ::-1])
    assert {name: v.tolist() for name, v in matched.covariates.items()} == {
        "batch": list("121"),
        "age": [0.5, 1.5, 2.5],
    }
    assert (matched.positions, matched.table.ids.tolist()) == ([3, 2, 1, 0], ["c0", "c1", "c2"])
    assert matched_rows(COUNTS[0], 4).values.shape == (1, 4)
    gapped = matched_rows(sparse.coo_array([[1.0, np.nan], [0, 2]]), 2, drop_missing=True)
    assert (gapped.values.toarray().tolist(), gapped.dropped, len(gapped.table)) == ([[0, 2]], 1, 1)
