"""Formats that have types and labels of their own keep them."""

import gzip

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

import latentmap as lm
from latentmap.data.reading import opened, pieces
from latentmap.data.writing import write_pieces

VALUES = np.arange(12.0).reshape(4, 3) + 0.5
IDS, GENES = ["c0", "c1", "c2", "c3"], ["g1", "g2", "g3"]
FRAME = pd.DataFrame(VALUES, columns=GENES)


def load(folder, file, **keys):
    return lm.load_data(
        lm.Study.from_dict({"graph": "A", "datasets": {"d": {"data": {"file": file, **keys}}}}, folder=folder)
    )


def given(drop_missing=False, **data):
    study = lm.Study.from_dict({"graph": "A", "datasets": {name: {} for name in data}})
    return lm.load_data(study, data, drop_missing=drop_missing)


def cells(obs=None, **parts):
    return anndata.AnnData(VALUES, pd.DataFrame(obs, index=IDS), pd.DataFrame(index=GENES), **parts)


@pytest.mark.parametrize(
    ("labels", "wanted"),
    [
        (pd.Categorical(["a", None, "b", None]), "b"),
        (pd.array([2**60, None, 2**60 + 1, 3], "Int64"), str(2**60 + 1)),
        (pd.array([False, None, True, False], "boolean"), "true"),
        (np.array([0.2, 0.3, 0.1, np.nan], np.float32), "0.1"),
        (pd.to_datetime(["2024-01-01", None, "2024-01-02", "2024-01-03"]), "2024-01-02"),
    ],
)
def test_where_takes_no_row_whose_label_is_null(tmp_path, labels, wanted):
    FRAME.assign(arm=labels).to_parquet(tmp_path / "x.parquet")
    assert np.array_equal(load(tmp_path, "x.parquet", where={"arm": wanted})["d"], VALUES[[2]])


def test_a_partitioned_parquet_folder(tmp_path):
    FRAME.assign(site=["a", "b", "a", "b"], year=2024).to_parquet(tmp_path / "x", partition_cols=["year", "site"])
    (tmp_path / "x" / "README.md").touch()
    assert np.array_equal(load(tmp_path, "x", where={"site": "b"})["d"], VALUES[1::2])


def test_partitions_keep_their_spelling(tmp_path):
    FRAME.assign(plate=["01", "1", "01", "a/b"], day=3).to_parquet(tmp_path / "x", partition_cols=["plate", "day"])
    table = opened(tmp_path / "x", "")
    assert sorted(table.labels(table.position("plate")).text()) == ["01", "01", "1", "a/b"]
    assert table.column(table.position("day")).tolist() == [3] * 4


@pytest.mark.parametrize(
    ("log", "file", "kind"),
    [
        ("_delta_log/0.json", "x", "Delta"),
        ("_delta_log/0.json", "x/day=3", "Delta"),
        ("metadata/v1.metadata.json", "x", "Iceberg"),
    ],
)
def test_a_table_with_a_log_of_versions_is_refused_by_name(tmp_path, log, file, kind):
    FRAME.assign(day=3).to_parquet(tmp_path / "x", partition_cols=["day"])
    (tmp_path / "x" / log).parent.mkdir()
    (tmp_path / "x" / log).touch()
    with pytest.raises(lm.LatentmapError, match=f"{kind} table"):
        load(tmp_path, file)


@pytest.mark.parametrize("name", ["sample", None])
def test_ids_that_pandas_stores_as_a_range_are_read_and_written(tmp_path, name):
    frame = FRAME.set_axis(pd.RangeIndex(1001, 1009, 2, name=name))
    (tmp_path / "x").mkdir()
    frame[:3].to_parquet(tmp_path / "x" / "1.parquet")
    frame[3:].to_parquet(tmp_path / "x" / "2.parquet")
    assert opened(tmp_path / "x", "").ids.tolist() == [1001, 1003, 1005, 1007]
    write_pieces(tmp_path / "y.parquet", pieces(tmp_path / "x"))
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "y.parquet"), frame)


def test_the_parts_of_a_parquet_folder_keep_the_widest_type(tmp_path):
    (tmp_path / "x").mkdir()
    pd.DataFrame({"a": [1], "b": np.float32([0.5])}).to_parquet(tmp_path / "x" / "1.parquet")
    pd.DataFrame({"b": [1e7 + 0.25], "a": [1.5]}).to_parquet(tmp_path / "x" / "2.parquet")
    assert load(tmp_path, "x")["d"].tolist() == [[1, 0.5], [1.5, 1e7 + 0.25]]


def test_a_long_id_does_not_find_the_one_that_rounds_to_the_same_float(tmp_path):
    FRAME.assign(arm=[2**60, 1, 2, 3]).to_parquet(tmp_path / "x.parquet")
    with pytest.raises(lm.LatentmapError, match="unknown value"):
        load(tmp_path, "x.parquet", where={"arm": str(2**60 + 1)})


def test_masked_cells_are_missing():
    masked = np.ma.masked_equal(VALUES.astype(int), 4)
    with pytest.raises(lm.LatentmapError, match=r"row 2, column '2'.*missing"):
        given(d=masked)
    assert len(given(d=masked, drop_missing=True)["d"]) == 3


def test_integer_labels_are_labels():
    frame = pd.DataFrame(VALUES)
    data = given(a=frame, b=frame[[2, 1, 0]])
    assert data.columns is None
    assert np.array_equal(data["b"], VALUES)
    assert np.array_equal(given(a=FRAME, b=frame)["b"], VALUES)
    genes = frame.set_axis([7157, 1956, 4609], axis=1)
    assert np.array_equal(given(a=genes, b=genes.iloc[:, ::-1])["b"], VALUES)


@pytest.mark.parametrize(("column", "ids"), [("cell", IDS), ("id", [7, 8, 9, 10]), ("", IDS), ("", range(4))])
def test_labels_are_paired_by_a_shared_id(tmp_path, column, ids):
    index = pd.Index(ids, name=column)
    FRAME.set_axis(index).to_csv(tmp_path / "x.csv")
    pd.DataFrame({"arm": list("aabb")}, index)[::-1].to_csv(tmp_path / "meta.csv")
    data = load(tmp_path, "x.csv", labels="meta.csv", where={"arm": "a"})
    assert (data.columns, data["d"].tolist()) == (tuple(GENES), VALUES[:2].tolist())


def test_an_id_counts_for_more_than_the_row_numbers_that_pandas_writes(tmp_path):
    FRAME.assign(cell=IDS).to_csv(tmp_path / "x.csv")
    pd.DataFrame({"cell": IDS[::-1], "arm": list("bbaa")}).to_csv(tmp_path / "meta.csv")
    assert np.array_equal(load(tmp_path, "x.csv", labels="meta.csv", where={"arm": "a"})["d"], VALUES[:2])
    pd.DataFrame({"cell": ["c9", *IDS[:3]], "arm": list("baab")}).to_csv(tmp_path / "meta.csv")
    with pytest.raises(lm.LatentmapError, match="no row has the cell 'c3'"):
        load(tmp_path, "x.csv", labels="meta.csv")


@pytest.mark.parametrize("respelt", ["s1_{}-1", "{}-1"])
def test_respelt_ids_are_paired_by_order_only_if_they_have_the_same(tmp_path, respelt):
    cells().write_h5ad(tmp_path / "x.h5ad")
    labels = pd.DataFrame({"cell": map(respelt.format, IDS), "arm": list("aabb")})
    labels.to_csv(tmp_path / "meta.csv", index=False)
    assert "paired by their order" in load(tmp_path, "x.h5ad", labels="meta.csv").read[-1]
    labels[::-1].to_csv(tmp_path / "meta.csv", index=False)
    with pytest.raises(lm.LatentmapError, match="another order"):
        load(tmp_path, "x.h5ad", labels="meta.csv")


def test_labels_are_paired_with_obs_names_and_a_lacking_id_is_refused(tmp_path):
    cells().write_h5ad(tmp_path / "x.h5ad")
    (tmp_path / "meta.csv").write_text("barcode,arm\nc9,a\nc3,a\nc2,b\nc1,b\nc0,b\n")
    assert np.array_equal(load(tmp_path, "x.h5ad", labels="meta.csv", where={"arm": "a"})["d"], VALUES[3:])
    (tmp_path / "meta.csv").write_text("barcode,arm\nc9,a\nc2,b\nc1,b\nc0,b\n")
    with pytest.raises(lm.LatentmapError, match="no row has the id 'c3'"):
        load(tmp_path, "x.h5ad", labels="meta.csv")


def test_a_layer_an_embedding_and_raw_are_told_apart(tmp_path):
    raw = {"X": VALUES[:, :1], "var": pd.DataFrame(index=["r"])}
    cells(layers={"scvi": VALUES * 2}, obsm={"scvi": VALUES[:, :2]}, raw=raw).write_h5ad(tmp_path / "x.h5ad")
    assert np.array_equal(load(tmp_path, "x.h5ad", layer="scvi")["d"], VALUES * 2)
    assert load(tmp_path, "x.h5ad", obsm="scvi").columns == ("scvi.1", "scvi.2")
    assert load(tmp_path, "x.h5ad", part="raw").columns == ("r",)
    with pytest.raises(lm.LatentmapError, match="`layer: scvi` or `obsm: scvi`"):
        load(tmp_path, "x.h5ad", part="scvi")


def test_obs_columns_disturb_nothing(tmp_path):
    annotated = cells({"g2": list("aabb"), "empty": pd.Categorical([None] * 4)})
    annotated.write_h5ad(tmp_path / "x.h5ad")
    assert np.array_equal(load(tmp_path, "x.h5ad")["d"], VALUES)
    assert np.array_equal(load(tmp_path, "x.h5ad", where={"g2": "b"})["d"], VALUES[2:])
    assert np.array_equal(given(d=annotated)["d"], VALUES)


def test_a_link_to_another_file_is_refused(tmp_path):
    for name in ("x.h5ad", "other.h5ad"):
        cells().write_h5ad(tmp_path / name)
    with h5py.File(tmp_path / "x.h5ad", "r+") as file:
        del file["X"]
        file["X"] = h5py.ExternalLink(str(tmp_path / "other.h5ad"), "X")
    with pytest.raises(lm.LatentmapError, match="/X points into another file"):
        load(tmp_path, "x.h5ad")


def test_matrix_market_alone_and_in_a_10x_folder(tmp_path):
    counts = sparse.coo_array(VALUES.astype(int))
    scipy.io.mmwrite(tmp_path / "x.mtx", counts)
    assert np.array_equal(load(tmp_path, "x.mtx")["d"].toarray(), counts.toarray())
    (folder := tmp_path / "10x").mkdir()
    scipy.io.mmwrite(folder / "matrix.mtx", counts.T)
    (folder / "barcodes.tsv.gz").write_bytes(gzip.compress("\n".join(IDS).encode()))
    (folder / "features.tsv").write_text("E1\tNA\tGene Expression\nE2\tB\tGene Expression\nE3\tB\tGene Expression\n")
    (tmp_path / "meta.csv").write_text("cell,arm\nc3,a\nc2,b\nc1,b\nc0,b\n")
    data = load(tmp_path, "10x", labels="meta.csv", where={"arm": "a"})
    assert (data.columns, data["d"].toarray().tolist()) == (("NA", "B", "B-1"), [[9, 10, 11]])


def test_the_guides_of_a_10x_folder_are_no_features(tmp_path):
    scipy.io.mmwrite(tmp_path / "matrix.mtx", sparse.coo_array(VALUES.astype(int).T))
    kinds = ["Gene Expression", "CRISPR Guide Capture", "Gene Expression"]
    pd.DataFrame([GENES, GENES, kinds]).T.to_csv(tmp_path / "features.tsv", sep="\t", header=False, index=False)
    data = load(tmp_path, "matrix.mtx")
    assert (data.columns, data["d"].toarray()[0].tolist()) == (("g1", "g3"), [0, 2])
    assert "1 column of CRISPR Guide Capture" in data.notes[0]
    listing = lm.Study.from_dict({"graph": "A", "features": GENES, "datasets": {"d": {}}})
    assert lm.load_data(listing, {"d": tmp_path / "matrix.mtx"})["d"].shape == VALUES.shape
