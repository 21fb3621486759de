import gzip
import random
import zipfile
from contextlib import suppress

import anndata
import numpy as np
import pandas as pd
import pytest
from fuzzing import awkward_names, damaged
from scipy import sparse

import latentmap as lm
from latentmap.data.reading import opened
from latentmap.data.table import Table
from latentmap.data.writing import write_table

VALUES = np.array([[1.5, -20.25, 1234.5], [0.125, 3.0, 4.75], [7.5, 8.25, -0.5], [2.5, 1.0, 6.0]])
FRAME = pd.DataFrame(VALUES, columns=["a", "b", "Größe"])
CLEAN = FRAME.to_csv(index=False)
SAVED = {
    "tabs": FRAME.to_csv(index=False, sep="\t").encode(),
    "pipes": FRAME.to_csv(index=False, sep="|").encode(),
    "spaces": FRAME.to_string(index=False).encode(),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=",").encode(),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"').encode(),
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "title": ("Run 3, exported 2024\n\n" + CLEAN).encode(),
    "padded title": ("Measurements,,\n,,\n" + CLEAN + ",,\n").encode(),
    "blank rows": CLEAN.replace("\n", "\n\n").encode(),
    "trailing separators": CLEAN.replace("\n", ",\n").encode(),
    "index": FRAME.to_csv().encode(),
    "r": FRAME.to_csv(sep=" ", index_label=False).encode(),
    "savetxt": ("# " + CLEAN).encode(),
    "fenced": f"```csv\n{CLEAN}```\n".encode(),
    "full-width digits": CLEAN.replace("8.25", "８．２５").encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "other order and case": FRAME[["Größe", "a", "b"]].rename(columns={"a": " A "}).to_csv(index=False).encode(),
    "text column": FRAME.assign(site="paris").to_csv(index=False).encode(),
}


def load(folder, *sources, drop_missing=False, **keys):
    datasets = {f"d{n}": {"data": source} for n, source in enumerate(sources)}
    return lm.load_data(
        lm.Study.from_dict({"graph": "A", "datasets": datasets} | keys, folder=folder), drop_missing=drop_missing
    )


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("features", [None, list(FRAME)])
def test_an_ordinary_file_reads_like_a_clean_one(tmp_path, form, features):
    (tmp_path / "clean.csv").write_text(CLEAN)
    (tmp_path / "other").write_bytes(SAVED[form])
    data = load(tmp_path, "clean.csv", "other", features=features)
    assert data.columns == tuple(FRAME)
    assert np.array_equal(data["d1"], VALUES)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("x.parquet", lambda path: FRAME.set_axis([5, 9, 2, 4]).to_parquet(path)),
        ("x.xlsx", lambda path: FRAME.to_excel(path, startrow=2, startcol=1)),
        ("x.npy", lambda path: np.save(path, np.asfortranarray(VALUES))),
        ("x.npy", lambda path: np.save(path, FRAME.to_records(index=False))),
        ("x.npz", lambda path: np.savez_compressed(path, VALUES)),
        ("x.txt", lambda path: np.savetxt(path, VALUES)),
        ("x.csv", lambda path: pd.DataFrame(VALUES).to_csv(path)),
        ("x.h5ad", lambda path: anndata.AnnData(FRAME.set_axis(list("wxyz"))).write_h5ad(path)),
    ],
)
def test_other_formats(tmp_path, name, write):
    write(tmp_path / name)
    assert np.array_equal(load(tmp_path, name)["d0"], VALUES)


def test_anndata_is_split_by_obs_and_gives_its_embedding(tmp_path):
    obs = pd.DataFrame({"site": pd.Categorical(["x", "y", "x", "y"]), "dose": [1.0, 2, 3, 4]}, index=list("abcd"))
    anndata.AnnData(sparse.csr_matrix(VALUES), obs, obsm={"X_pca": VALUES[:, :2]}).write_h5ad(tmp_path / "c.h5ad")
    source = {"file": "c.h5ad", "where": {"site": "y"}}
    data = load(tmp_path, source, truth={"A": "dose"})
    assert np.array_equal(data["d0"].toarray(), VALUES[1::2])
    assert data.truth["d0"]["A"].tolist() == [[2], [4]]
    assert np.array_equal(load(tmp_path, source | {"obsm": "X_pca"})["d0"], VALUES[1::2, :2])


def test_a_stacked_file_keeps_where_and_truth_out_of_the_features(tmp_path):
    FRAME.assign(Arm=[1.0, 2.0, 1.0, 3.0]).to_csv(tmp_path / "all.csv", index=False)
    sources = [{"file": "all.csv", "where": {"arm": wanted}} for wanted in (1, [2, 3])]
    data = load(tmp_path, *sources, truth={"A": "b"})
    assert (data.columns, data.notes) == (("a", "Größe"), ())
    assert load(tmp_path, sources[0]).notes == ("No dataset takes 2 rows of all.csv, whose arm is '2.0' and '3.0'.",)
    assert np.array_equal(data["d1"], VALUES[1::2, ::2])
    with pytest.raises(lm.LatentmapError, match="unknown column 'bb'"):
        load(tmp_path, *sources, truth={"A": "bb"})


@pytest.mark.parametrize(
    ("cell", "problem"), [("", "missing"), ("NA", "missing"), ("inf", "infinite"), ("8,2x", "not a number")]
)
def test_a_bad_value_is_placed_and_dropped_only_on_request(tmp_path, cell, problem):
    (tmp_path / "x.csv").write_text("A title\n\n" + CLEAN.replace("8.25", f'"{cell}"'))
    with pytest.raises(lm.LatentmapError, match=f"x.csv, line 6, column 'b': .* is {problem}"):
        load(tmp_path, "x.csv")
    data = load(tmp_path, "x.csv", drop_missing=True)
    assert np.array_equal(data["d0"], VALUES[[0, 1, 3]])
    assert "Dropped 1 row of 4" in data.notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('a,b\n"1,234",2\n"5,678",3\n', "decimal comma or a thousands"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "3 cells"),
        ("k,a\nx,1\ny,2\nTotal,3\n", "summary"),
        ("k,a\nx,1\ny,3\nMean,2\nSD,1\n", "summary"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "x.csv").write_text(content)
    with pytest.raises(lm.LatentmapError, match=cause):
        load(tmp_path, "x.csv")


def test_pickles_and_bombs_are_refused(tmp_path, monkeypatch):
    np.save(tmp_path / "objects.npy", np.array([{}], dtype=object))
    with pytest.raises(lm.LatentmapError, match="pickled"):
        load(tmp_path, "objects.npy")
    monkeypatch.setattr("latentmap.limits.UNPACKED_BYTES", 10_000)
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(b"0" * 10**7))
    with zipfile.ZipFile(tmp_path / "bomb.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", b"0" * 10**7)
    for name in ("bomb.gz", "bomb.npz"):
        with pytest.raises(lm.LatentmapError, match="decompression bomb"):
            load(tmp_path, name)


@pytest.mark.parametrize("name", ["x.csv", "x.tsv.gz", "x.parquet", "x.xlsx"])
def test_what_we_write_we_read_back(tmp_path, name):
    for seed in range(40):
        names = [f"{text}{n}x" for n, text in enumerate(awkward_names(random.Random(seed), 3))]
        write_table(tmp_path / name, Table.of_array(VALUES, "", names))
        assert np.array_equal(load(tmp_path, name, features=names[::-1])["d0"], VALUES[:, ::-1]), names


def test_a_name_never_becomes_a_formula(tmp_path):
    write_table(tmp_path / "x.csv", Table.of_array(VALUES, "", ["=1+1", "@b", "c"]))
    assert (tmp_path / "x.csv").read_text().startswith("'=1+1,'@b,c\n1.5,-20.25")


def test_any_bytes_give_rows_or_our_own_error(tmp_path):
    np.save(tmp_path / "x.npy", VALUES)
    FRAME.to_parquet(tmp_path / "x.parquet")
    originals = [*SAVED.values(), (tmp_path / "x.npy").read_bytes(), (tmp_path / "x.parquet").read_bytes()]
    rng, read = random.Random(0), 0
    for content in originals * 15:
        (tmp_path / "x").write_bytes(damaged(rng, content.decode("latin-1")).encode("latin-1", "replace"))
        with suppress(lm.LatentmapError):
            read += len(load(tmp_path, "x")["d0"]) > 0
    assert 0 < read < 15 * len(originals)


def test_frames_are_matched_by_name_and_arrays_by_order():
    study = lm.Study.from_dict({"graph": "A", "datasets": {"x": {}, "y": {}, "z": {}}})
    data = lm.load_data(study, {"x": FRAME, "y": FRAME.iloc[:2, ::-1], "z": VALUES.tolist()})
    assert np.array_equal(np.vstack([data["y"], data["z"]]), VALUES[[0, 1, 0, 1, 2, 3]])
    with pytest.raises(lm.LatentmapError, match="2 columns here, but 3 features"):
        lm.load_data(study, {"x": FRAME, "y": FRAME, "z": VALUES[:, :2]})
    assert opened(FRAME, "").names == tuple(FRAME)
