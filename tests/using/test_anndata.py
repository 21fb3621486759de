import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import latentmap as lm

pytestmark = pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")


def screen(data, datasets):
    """Normalised values in X and counts in a layer, with the genes reversed and one more that is no feature."""
    counts = np.vstack([data[name].toarray() for name in datasets])[:, ::-1]
    counts = sparse.csr_matrix(np.column_stack([np.full(len(counts), 3), counts]).astype(np.float32))
    obs = {
        "guide": pd.Categorical(np.repeat(datasets, 600)),
        "batch": pd.Categorical(np.concatenate([data.rows[name].covariates["batch"] for name in datasets])),
    }
    cells = anndata.AnnData(
        counts.log1p(),
        pd.DataFrame(obs, index=[f"cell{n}" for n in range(counts.shape[0])]),
        pd.DataFrame({"chromosome": 1}, index=["other", *data.columns[::-1]]),
        uns={"note": {"by": "us"}},
        obsm={"X_umap": np.ones((counts.shape[0], 2))},
        layers={"counts": counts},
    )
    cells.raw = anndata.AnnData(counts[:, 1:], var=cells.var.iloc[1:])
    return cells


@pytest.fixture(scope="module")
def model(world, tmp_path_factory):
    """Fitted on the layer `counts` of a screen."""
    data, model, _ = world(counts=True)
    folder = tmp_path_factory.mktemp("screen")
    screen(data, list(data)).write_h5ad(folder / "screen.h5ad")
    content = model.study.to_dict() | {"data": {"file": "screen.h5ad", "by": "guide", "layer": "counts"}, "truth": {}}
    for dataset in content["datasets"].values():
        del dataset["data"]
    content.pop("dims", None)
    study = lm.Study.from_dict(content | {"graph": "A -> B"}, folder=folder)
    lm.fit(study, learner="linear", out=folder / "model", progress=False)
    return lm.Model.load(folder / "model")


@pytest.fixture
def cells(world, run):
    """Also in cells.h5ad."""
    cells = screen(world(counts=True).data, ["a"])
    cells.write_h5ad("cells.h5ad", compression="gzip")
    return cells


def as_frame(cells):
    return cells.to_df("counts").join(cells.obs)


def assert_keeps_the_rest(found, cells):
    pd.testing.assert_frame_equal(found.obs, cells.obs)
    pd.testing.assert_frame_equal(found.var, cells.var)
    assert (found.X != cells.X).nnz == (found.raw.X != cells.raw.X).nnz == 0
    assert (found.uns["note"], found.obsm["X_umap"].shape) == ({"by": "us"}, (len(cells), 2))


@pytest.mark.parametrize("way", ["object", "backed", "file"])
def test_annotations_are_where_scanpy_keeps_them(model, cells, way):
    if way == "file":
        lm.encode_file(model, "cells.h5ad", "first.h5ad")
        lm.encode_file(model, "first.h5ad", "out.h5ad", dataset="a")
    else:
        opened = anndata.read_h5ad("cells.h5ad", backed="r" if way == "backed" else None)
        model.annotate(opened, dataset="a")
        opened.to_memory().write_h5ad("out.h5ad")
    found = anndata.read_h5ad("out.h5ad")
    assert_keeps_the_rest(found, cells)
    assert np.allclose(found.obsm["X_latentmap"], model.encode(as_frame(cells), dataset="a"))
    assert np.allclose(found.varm["latentmap"], model.loadings().reindex(cells.var_names, fill_value=0))
    assert tuple(found.uns["latentmap"]["columns"]) == model.columns
    assert found.uns["latentmap"]["params"]["dataset"] == "a"


def test_views_and_other_parts_are_read(model, cells):
    expected, backed = model.encode(as_frame(cells)), anndata.read_h5ad("cells.h5ad", backed="r")
    assert np.allclose(model.encode(backed[5:9]), expected[5:9])
    assert np.allclose(model.encode(backed, part="raw"), expected)
    assert np.allclose(model.encode(anndata.AnnData(cells.layers["counts"], cells.obs, cells.var)), expected)
    with pytest.raises(lm.LatentmapError, match="is no count"):
        model.encode(cells, part="X")
    for odd, cause in ((backed[5:9], "view of a backed"), (as_frame(cells), "takes an AnnData")):
        with pytest.raises(lm.LatentmapError, match=cause):
            model.annotate(odd)


@pytest.mark.parametrize("way", ["object", "backed", "file"])
def test_an_edit_changes_only_the_features(model, cells, way):
    edit = {"dataset": "a", "shift": {"A": 1}}
    if way == "file":
        found = anndata.read_h5ad(*lm.edit_file(model, "cells.h5ad", "out.h5ad", **edit))
    else:
        found = model.edit(anndata.read_h5ad("cells.h5ad", backed="r") if way == "backed" else cells, **edit)
    assert_keeps_the_rest(found, cells)
    assert (type(found.layers["counts"]), found.layers["counts"].dtype) == (sparse.csr_matrix, np.float32)
    assert np.array_equal(found.to_df("counts"), model.edit(as_frame(cells), **edit)[cells.var_names])
    assert (found.layers["counts"] != cells.layers["counts"]).nnz


@pytest.mark.parametrize("part", ["X", "raw"])
def test_whole_numbers_are_not_cut_to_the_old_type(model, cells, part):
    small = anndata.AnnData(np.minimum(cells.layers["counts"].toarray(), 127).astype(np.int8), cells.obs, cells.var)
    small.raw = small
    edited = model.edit(small, dataset="a", shift={"A": 3}, part=part)
    matrix = edited.X if part == "X" else edited.raw.X
    assert matrix.min() >= 0
    assert matrix.max() > 127


def test_dropped_cells(model, cells):
    cells.obs.loc["cell1", "batch"] = None
    cells.write_h5ad("gap.h5ad")
    lm.encode_file(model, "gap.h5ad", "z.h5ad", drop_missing=True)
    assert np.flatnonzero(np.isnan(anndata.read_h5ad("z.h5ad").obsm["X_latentmap"][:, 0])).tolist() == [1]
    lm.edit_file(model, "gap.h5ad", "e.h5ad", dataset="a", shift={"A": 1}, drop_missing=True)
    assert list(anndata.read_h5ad("e.h5ad").obs_names[:2]) == ["cell0", "cell2"]


def test_between_tables_and_anndata(model, cells):
    lm.encode_file(model, "cells.h5ad", "z.csv", keep="guide")
    z = pd.read_csv("z.csv")
    assert (list(z), list(z.id)) == ([*model.columns, "id", "guide"], list(cells.obs_names))
    lm.edit_file(model, "cells.h5ad", "same.csv", dataset="a")
    assert np.array_equal(
        pd.read_csv("same.csv", index_col="id").loc[cells.obs_names, cells.var_names], cells.to_df("counts")
    )

    as_frame(cells).assign(**{"mg/l": [1.5, None] * 300, "code": ["007", None] * 300}).to_csv("cells.csv")
    lm.encode_file(model, "cells.csv", "z.h5ad")
    found = anndata.read_h5ad("z.h5ad")
    assert (tuple(found.var_names), list(found.obs_names)) == (model.features, list(cells.obs_names))
    assert list(found.obs.iloc[0][["other", "guide", "mg_l", "code"]]) == [3, "a", 1.5, "007"]
    assert np.allclose(found.obsm["X_latentmap"], z[list(model.columns)])


def test_samples_as_anndata(model, tmp_path):
    lm.sample_file(model, tmp_path / "new.h5ad", dataset=["a", "b"], rows=9)
    found = anndata.read_h5ad(tmp_path / "new.h5ad")
    assert np.array_equal(found.X.toarray(), model.sample(["a", "b"], 9))
    assert (tuple(found.var_names), set(found.obs.guide)) == (model.features, {"a+b"})
