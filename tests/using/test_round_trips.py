"""What was read is what is written, and what `edit` writes, `encode` reads back."""

import anndata
import numpy as np
import pandas as pd
import pytest

import latentmap as lm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

RANDOM = np.random.default_rng(0)
OBS = pd.DataFrame(
    {"arm": np.repeat(["ctrl", "a"], 150), "ba/tch": RANDOM.choice(["=1", "NA", "Na", "01"], 300)},
    [f"c{n}" for n in range(300)],
)
HIDDEN = RANDOM.normal(size=300) + 3 * (OBS.arm == "a") + OBS["ba/tch"].factorize()[0]
VALUES = np.outer(HIDDEN, [1, -2, 3, 1]) + RANDOM.normal(size=(300, 4))
GENES = pd.DataFrame({"gene_ids": list("wxyz")}, ["g1", "g2", "g3", "g4"])


def study(covariates=(), **keys):
    content = {"graph": "A", "datasets": {"ctrl": {}, "a": {"soft": ["A"]}}, "covariates": list(covariates)}
    return lm.Study.from_dict(content | {"data": {"file": "elsewhere", "by": "arm", **keys}})


def fitted(rows, covariates=(), **keys):
    return lm.fit(study(covariates, **keys), rows, learner="linear", progress=False)


def cells():
    made = anndata.AnnData(VALUES**2, OBS[["arm"]], GENES.copy(), obsm={"protein": frame()[GENES.index]})
    made.raw = anndata.AnnData(VALUES[:, ::-1].copy(), var=GENES[::-1])
    return made


def frame():
    return pd.DataFrame(VALUES, OBS.index, GENES.index).join(OBS)


@pytest.fixture(scope="module")
def of_frame():
    return fitted(frame(), ["ba/tch"])


@pytest.fixture(scope="module")
def of_raw():
    return fitted(cells(), layer="raw")


@pytest.mark.parametrize("name", ["x.csv", "x.tsv.gz", "x.parquet", "x.xlsx", "x.h5ad"])
def test_awkward_covariates_come_back_from_every_format(of_frame, tmp_path, name):
    frame().to_parquet(tmp_path / "rows.parquet")
    lm.edit_file(of_frame, tmp_path / "rows.parquet", tmp_path / name, dataset="ctrl", shift={"A": 1})
    assert np.allclose(
        of_frame.encode(tmp_path / name), of_frame.encode(of_frame.edit(frame(), dataset="ctrl", shift={"A": 1}))
    )


def test_a_series_goes_to_the_rows_that_its_index_names(of_frame):
    rows = frame()[:4].set_axis([3, 2, 1, 0])
    edited = of_frame.edit(rows, dataset="ctrl", shift={"A": pd.Series([2.0, 0, 0, 0])})
    assert list(rows.index[(edited.g1 - rows.g1).abs() > 1e-6]) == [0]
    with pytest.raises(lm.LatentmapError, match="does not name each of the rows"):
        of_frame.edit(rows, dataset="ctrl", shift={"A": pd.Series(1.0, [1, 2, 3, 4])})


@pytest.mark.parametrize("name", ["x.h5ad", "x.zarr"])
def test_raw_is_read_and_written_where_the_study_calls_it_a_layer(of_raw, tmp_path, name):
    (cells().write_h5ad if name == "x.h5ad" else cells().write_zarr)(tmp_path / name)
    assert np.allclose(of_raw.encode(tmp_path / name), of_raw.encode(frame()))
    lm.edit_file(of_raw, tmp_path / name, tmp_path / "y.h5ad", dataset="ctrl", shift={"A": 1})
    for edited in (anndata.read_h5ad(tmp_path / "y.h5ad"), of_raw.edit(cells(), dataset="ctrl", shift={"A": 1})):
        assert np.array_equal(edited.X, VALUES**2)
        assert (of_raw.encode(edited) > of_raw.encode(frame()) + 0.5).all()


def test_an_embedding_has_no_loadings_of_genes_and_removes_earlier_ones(of_raw, tmp_path):
    of_proteins, annotated = fitted(cells(), obsm="protein"), cells()
    of_raw.annotate(annotated)
    assert np.allclose(annotated.varm["latentmap"], of_raw.loadings().loc[GENES.index])
    annotated.write_h5ad(tmp_path / "x.h5ad")
    lm.encode_file(of_proteins, tmp_path / "x.h5ad", tmp_path / "y.h5ad")
    of_proteins.annotate(annotated)
    assert not annotated.varm
    assert not anndata.read_h5ad(tmp_path / "y.h5ad").varm


def test_a_mudata_is_edited_and_annotated_in_the_modality_that_was_read(of_raw):
    both = pytest.importorskip("mudata").MuData({"guides": anndata.AnnData(obs=OBS[[]][::-1]), "rna": cells()})
    of_raw.annotate(both)
    assert np.allclose(both["rna"].obsm["X_latentmap"], of_raw.encode(frame()))
    edited = of_raw.edit(both, dataset="ctrl", shift={"A": pd.Series(np.arange(300) == 0, OBS.index)})
    assert np.flatnonzero(np.abs(edited["rna"].raw.X - both["rna"].raw.X).max(axis=1) > 1e-6).tolist() == [0]


def test_genes_with_one_symbol_are_told_apart_by_their_ids(tmp_path):
    twins = anndata.AnnData(VALUES, OBS[["arm"]], GENES.set_axis(["T", "g2", "T", "g4"]))
    fitted(twins).save(tmp_path)
    model = lm.Model.load(tmp_path)
    assert model.features == ("T", "g2", "T-1", "g4")
    assert np.allclose(model.encode(twins[:, ::-1].copy()), model.encode(twins))
    with pytest.warns(lm.LatentmapWarning, match="Only their order tells them apart"):
        model.encode(twins.to_df())


@pytest.mark.parametrize("form", ["path", "loaded", "backed", "mapped"])
def test_a_file_that_was_passed_to_fit_is_never_an_output(tmp_path, form):
    file = tmp_path / {"backed": "x.h5ad", "mapped": "x.npy"}.get(form, "x.csv")
    if form == "backed":
        cells().write_h5ad(file)
        rows = anndata.read_h5ad(file, backed="r")
    elif form == "mapped":
        np.save(file, VALUES)
        rows = {"ctrl": np.load(file, mmap_mode="r")[:150], "a": VALUES[150:]}
    else:
        frame().drop(columns="ba/tch").to_csv(file)
        rows = file if form == "path" else lm.load_data(study(), file)
    cells().write_h5ad(tmp_path / "other.h5ad")
    model = fitted(rows)
    model.save(tmp_path / "model")
    for one in (model, tmp_path / "model"):
        with pytest.raises(lm.LatentmapError, match="input"):
            lm.encode_file(one, tmp_path / "other.h5ad", file, force=True)


def test_a_draft_of_a_backed_view_does_not_name_the_whole_file(tmp_path):
    anndata.AnnData(VALUES, OBS[["arm"]]).write_h5ad(tmp_path / "x.h5ad")
    view = anndata.read_h5ad(tmp_path / "x.h5ad", backed="r")[np.arange(300) % 2 == 0]
    draft = lm.discover(view, by="arm", control="ctrl", progress=False)
    assert sum(map(len, lm.load_data(draft.study, view).values())) == 150
    with pytest.raises(lm.LatentmapError, match="has no file"):
        lm.load_data(draft.study)
