"""The files of single-cell work, as its tools write them: whole, or left where they are."""

import gzip
import shutil

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

import latentmap as lm
from latentmap.data.lazy import LazyMatrix
from latentmap.data.pairing import paired
from latentmap.data.reading import opened
from latentmap.stats.matrices import dense

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

COUNTS = np.random.default_rng(0).poisson(2.0, (12, 5)).astype(np.float32)
KINDS = ["Gene Expression"] * 3 + ["CRISPR Guide Capture", "Antibody Capture"]
VAR = pd.DataFrame({"gene_ids": list("vwxyz"), "feature_types": KINDS}, ["g1", "g2", "g3", "sg1", "CD4"])
OBS = pd.DataFrame({"arm": pd.Categorical(list("ab") * 6)}, [f"cell{n}-1" for n in range(12)])


def cells(matrix=COUNTS):
    return anndata.AnnData(matrix, OBS.copy(), VAR.copy())


def load(folder, file, **keys):
    study = {"graph": "A", "datasets": {"d": {"data": {"file": file, **keys}}}}
    return lm.load_data(lm.Study.from_dict(study, folder=folder))


def write_cell_ranger(path):
    matrix = sparse.csc_array(COUNTS.T.astype(np.int32))
    features = {"id": VAR.gene_ids, "name": VAR.index, "feature_type": KINDS, "genome": ["made_up"] * 5}
    with h5py.File(path, "w") as file:
        for key in ("data", "indices", "indptr", "shape"):
            file[f"matrix/{key}"] = getattr(matrix, key)
        file["matrix/barcodes"] = np.array(OBS.index, dtype="S")
        for key, values in (features | {"_all_tag_keys": ["genome"]}).items():
            file[f"matrix/features/{key}"] = np.array(values, dtype="S")


def write_triplet(folder, prefix, rows=slice(None), name="matrix"):
    folder.mkdir(exist_ok=True, parents=True)
    scipy.io.mmwrite(folder / f"{prefix}{name}.mtx", sparse.coo_array(COUNTS[rows].T.astype(int)))
    features = VAR.reset_index()[["gene_ids", "index", "feature_types"]].to_csv(sep="\t", header=False, index=False)
    (folder / f"{prefix}features.tsv.gz").write_bytes(gzip.compress(features.encode()))
    (folder / f"{prefix}barcodes.tsv").write_text("\n".join(OBS.index[rows]))


def write_packed_zarr(path):
    cells().write_zarr(path.with_name("unpacked"))
    shutil.make_archive(path.with_suffix(""), "zip", path.with_name("unpacked"))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("x.h5ad", lambda path: cells().write_h5ad(path)),
        ("x.zarr", lambda path: cells(sparse.csr_matrix(COUNTS)).write_zarr(path)),
        ("x.zip", write_packed_zarr),
        ("x.h5", write_cell_ranger),
        ("x", lambda path: write_triplet(path, "GSM1_", name="counts")),
    ],
)
def test_guides_and_antibodies_are_no_genes_in_any_format(tmp_path, name, write):
    if name == "x.h5":
        pytest.importorskip("scanpy")
    write(tmp_path / name)
    data = load(tmp_path, name)
    assert data.columns == ("g1", "g2", "g3")
    assert np.array_equal(dense(data["d"]), COUNTS[:, :3])
    assert "CRISPR Guide Capture and Antibody Capture" in data.notes[0]


@pytest.mark.parametrize("name", ["x.h5mu", "x.zarr", None])
def test_a_mudata_gives_its_genes_with_the_labels_of_any_modality(tmp_path, name):
    mudata = pytest.importorskip("mudata")
    genes = anndata.AnnData(COUNTS[:, :3], OBS[[]], VAR[:3], layers={"twice": 2 * COUNTS[:, :3]})
    both = mudata.MuData({"guides": cells()[::-1, 3:4].copy(), "rna": genes})
    if name:
        (both.write_h5mu if name == "x.h5mu" else both.write_zarr)(tmp_path / name)
    given = tmp_path / name if name else both
    table = opened(given, "")
    assert np.array_equal(table.matrix, COUNTS[:, :3])
    assert table.labels(table.position("guides:arm")).text().tolist() == OBS.arm.tolist()
    assert np.array_equal(opened(given, "", part="layers/twice").matrix, 2 * COUNTS[:, :3])
    assert np.array_equal(opened(given, "", part="guides").matrix, COUNTS[::-1, 3:4])


@pytest.mark.parametrize("in_folders", [False, True])
def test_a_folder_of_samples_is_read_together(tmp_path, in_folders):
    for sample, rows in {"GSM1_ctl": slice(8), "GSM2_trt": slice(6, 12)}.items():
        write_triplet(*((tmp_path / "s" / sample, "") if in_folders else (tmp_path / "s", f"{sample}_")), rows)
    assert np.array_equal(dense(load(tmp_path, "s", where={"sample": "GSM2_trt"})["d"]), COUNTS[6:, :3])
    assert opened(tmp_path / "s", "").ids.tolist()[7:9] == ["GSM1_ctl_cell7-1", "GSM2_trt_cell6-1"]


def test_raw_and_filtered_counts_are_not_two_samples(tmp_path):
    write_triplet(tmp_path / "outs" / "raw_feature_bc_matrix", "")
    write_triplet(tmp_path / "outs" / "filtered_feature_bc_matrix", "", slice(8))
    with pytest.raises(lm.LatentmapError, match="some of the same cells"):
        load(tmp_path, "outs")
    assert load(tmp_path, "outs/filtered_feature_bc_matrix")["d"].shape == (8, 3)


def test_cells_without_a_call_get_a_gap(tmp_path):
    calls = pd.DataFrame({"cell_barcode": [*OBS.index[:2:-1], "filtered-1"], "call": list("ab") * 5, "umis": 7})
    calls.to_csv(tmp_path / "calls.csv", index=False)
    table = opened(cells(), "x")
    for given in (tmp_path / "calls.csv", calls):
        pairing = paired(table, opened(given, "calls"), partial=True)
        assert pairing.labels.labels(1).text().tolist() == ["", "", "", *"ababababa"]
        assert pairing.labels.labels(2).names == ["", "7"]
        assert pairing.how == "by id; 3 of 12 have no labels"


def test_numbers_that_count_from_another_start_are_not_paired_in_part():
    rows, labels = (opened(pd.DataFrame({"id": np.arange(12) + start}), "x") for start in (0, 1))
    with pytest.raises(lm.LatentmapError, match="no row has the id '0'"):
        paired(rows, labels, partial=True)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("place", ["h5ad", "zarr", "backed", "dask"])
def test_a_large_matrix_stays_where_it_is(tmp_path, monkeypatch, form, place):
    monkeypatch.setattr("latentmap.data.lazy._CHUNK_CELLS", 25)
    given = tmp_path / "x"
    if place == "dask":
        given = cells(pytest.importorskip("dask.array").from_array(COUNTS, (5, 5)).map_blocks(form))
    elif place == "zarr":
        cells(form(COUNTS)).write_zarr(given, chunks=(5, 5))
    else:
        cells(form(COUNTS)).write_h5ad(given)
    table = opened(anndata.read_h5ad(given, "r") if place == "backed" else given, "x", lazy=True)
    assert isinstance(table.matrix, LazyMatrix)
    assert (table.matrix.is_dask, table.matrix.borders) == (place == "dask", [0, 5, 10, 12])
    assert np.array_equal(dense(table.matrix[:, [2, 0]]), COUNTS[:, [2, 0]])
    assert np.array_equal(dense(table.take(np.array([11, 0, 3])).matrix), COUNTS[[11, 0, 3]])
