"""From a file to a file: nothing that is read is replaced, and what is no feature passes through unaltered."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentmap as lm
from latentmap.data.formats import delimited
from latentmap.learning.parts import Parts

WRITERS = {
    "encode": "encode w/model rows.csv",
    "edit": "edit w/model rows.csv --dataset a --shift A=1",
    "sample": "sample w/model --dataset a",
    "loadings": "loadings w/model",
    "predict": "predict w/model --combine a,b",
}


@pytest.fixture
def rows(run, world):
    """Forty rows of features, also in rows.csv. The study, its files and its model are in w/."""
    shutil.copytree(world().folder, "w")
    frame = pd.read_csv("w/a.csv", nrows=40)[list(world().model.features)]
    frame.to_csv("rows.csv", index=False)
    return frame


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", WRITERS)
def test_a_bad_output_is_refused_before_the_work(run, rows, command, monkeypatch):
    monkeypatch.setattr(Parts, "slices", None)  # all work goes through it
    Path("link.csv").symlink_to("w/plain.csv")
    inputs = ["w/b.csv", "link.csv", "w/study.yaml", "w/model/model.json", "w/model/weights.safetensors"]
    causes = dict.fromkeys(inputs + (["rows.csv"] if "rows.csv" in WRITERS[command] else []), "read as an input")
    causes |= {".": "no name", "": "no name", "z.json": "not written as .json", "w/model": "a folder"}
    before = contents()
    for out, cause in causes.items():
        assert cause in run(*WRITERS[command].split(), "--out", out, "--force", status=2).stderr, out
    assert contents() == before


@pytest.mark.parametrize("command", WRITERS)
def test_earlier_output_needs_force_and_gzip_stores_its_own_name(run, rows, command):
    arguments = [*WRITERS[command].split(), "--out", "out.csv.gz"]
    run(*arguments)
    first = Path("out.csv.gz").read_bytes()
    assert first[10:18] == b"out.csv\0"
    assert b"," in gzip.decompress(first)
    assert "--force" in run(*arguments, status=2).stderr
    run(*arguments, "--force")
    assert Path("out.csv.gz").read_bytes() == first


@pytest.mark.parametrize(
    ("command", "outs"),
    [
        ("simulate w/study.yaml", ["w"]),
        ("report w/study.yaml", ["w/study.yaml", "w/a.csv"]),
        ("report w/study.yaml --model w/model", ["w/model/model.json"]),
        ("plan w/study.yaml --goal A", ["w/study.yaml", "w/a.csv"]),
        ("discover rows.csv --by arm --control none", ["rows.csv"]),
    ],
)
def test_no_other_command_replaces_what_it_reads(run, rows, command, outs):
    before = contents()
    for out in outs:
        assert "read as an input" in run(*command.split(), "--out", out, "--force", status=2).stderr
    for out in () if command.startswith("simulate") else (".", ""):  # the current folder will do for a folder
        assert "no name" in run(*command.split(), "--out", out, "--force", status=2).stderr
    assert contents() == before


def test_pictures_and_the_demo_are_guarded(run, rows, monkeypatch):
    monkeypatch.setattr(lm, "evaluate", None, raising=False)
    monkeypatch.setattr("latentmap.reporting.demonstration.simulate", None)
    for command in (["draw", "w/study.yaml", "--model", "w/model"], ["demo"]):
        assert "already exists" in run(*command, "--out", "w", status=2).stderr
        assert "the output is a folder" in run(*command, "--out", "rows.csv", "--force", status=2).stderr
    Path("w/design.png").write_bytes(b"an image")
    study = lm.Study.from_dict({"graph": "A", "datasets": {"d": {"data": "w/design.png"}}})
    with pytest.raises(lm.LatentmapError, match="read as an input"):
        lm.pictures.save_all(lm.identify(study), "w", model="w/model", kind="png", force=True)


def test_an_edit_passes_other_columns_through(run, rows):
    others = {
        "code": ["007", None] * 20,
        "big": np.full(40, 2**60 + 1),
        "when": pd.date_range("2024-01-01", periods=40, tz="Europe/Paris"),
        "group": pd.Categorical(["x", None] * 20),
        "count": pd.array([1, None] * 20, "Int64"),
    }
    frame = rows.assign(**others).set_axis(pd.Index([f"r{n}" for n in range(40)], name="sample"))
    frame.to_parquet("in.parquet")
    frame.to_csv("in.csv")
    for name in ("in.parquet", "in.csv"):
        assert not run("edit", "w/model", name, "--dataset", "a", "--shift", "B=1", "--out", f"e.{name}").stderr
    edited = pd.read_parquet("e.in.parquet")
    pd.testing.assert_frame_equal(edited[list(others)], frame[list(others)])
    assert not np.allclose(edited[list(rows)], rows)
    before, after = (pd.read_csv(name, dtype=str, na_filter=False) for name in ("in.csv", "e.in.csv"))
    pd.testing.assert_frame_equal(after.drop(columns=list(rows)), before.drop(columns=list(rows)))


def test_stale_truth_is_named(run, rows, world):
    edit = ["edit", "w/model", "w/a.csv", "--dataset", "a"]
    assert "'true_A' and 'true_B'" in run(*edit, "--shift", "B=1", "--out", "e.csv").stderr
    assert not run(*edit, "--out", "same.csv").stderr
    with pytest.warns(lm.LatentmapWarning, match="'true_A' and 'true_B' is passed through"):
        world().model.edit(pd.read_csv("w/a.csv"), dataset="a", shift={"B": 1})


@pytest.mark.parametrize(("title", "written"), [(None, "id"), ("sample", "sample"), ("A", "A.input"), ("a", "a")])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_ids_and_kept_columns_follow_the_latents(run, rows, world, title, written, suffix):
    ids = [f"r{n}" for n in range(40)]
    frame = rows.assign(code="007", dose=2.5).set_axis(pd.Index(ids, name=title))
    frame.iloc[3, 0] = np.nan
    getattr(frame, f"to_{suffix}")(f"in.{suffix}")
    encode = ["encode", "w/model", f"in.{suffix}", "--drop-missing"]
    assert "Dropped 1 row" in run(*encode, "--keep", "dose", "--keep", "code", "--out", "z.parquet").stderr
    z = pd.read_parquet("z.parquet")
    assert list(z) == [*world().model.columns, written, "dose", "code"]
    assert (list(z[written]), set(z.code), set(z.dose)) == (ids[:3] + ids[4:], {"007"}, {2.5})
    run(*encode, "--out", "z.npy")
    assert np.allclose(np.load("z.npy"), world().model.encode(frame.dropna()))
    assert "did you mean 'dose'" in run(*encode, "--keep", "doze", "--out", "y.csv", status=2).stderr
    assert "no place for further columns" in run(*encode, "--keep", "dose", "--out", "y.npy", status=2).stderr


def test_an_index_of_two_levels_is_kept(rows, world):
    rows.assign(patient=np.arange(40) // 2, visit=[1, 2] * 20).set_index(["patient", "visit"]).to_parquet("in.parquet")
    lm.encode_file("w/model", "in.parquet", "z.csv", keep="visit")
    assert list(pd.read_csv("z.csv")) == [*world().model.columns, "patient", "visit"]


def test_every_kind_of_file_becomes_every_other(rows, world):
    names = [f"f.{suffix}" for suffix in ("csv", "parquet", "xlsx", "npy", "h5ad")]
    model, expected = world().model, world().model.edit(rows, dataset="a", shift={"A": 1})
    for source in names:
        lm.edit_file(model, "rows.csv", source, dataset="a")
        for out in names:
            lm.encode_file(model, source, f"z{out}", force=True)
            [edited] = lm.edit_file(model, source, f"e{out}", dataset="a", shift={"A": 1}, force=True)
            assert np.allclose(model.encode(edited), model.encode(expected)), (source, out)


def test_rows_that_lack_several_features_are_told_how_many(rows, world):
    with pytest.raises(lm.LatentmapError, match="2 of the 6 features are no columns here: 'x2' and 'x5'"):
        world().model.encode(rows.drop(columns=["x2", "x5"]))


def test_encode_streams_past_a_piece_without_a_usable_row(rows, world, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK_BYTES", 2000)
    frame, lengths, encoded = pd.concat([rows] * 5, ignore_index=True), [], Parts.encoded
    frame.iloc[60:140, 2] = np.nan
    frame.to_csv("long.csv")
    expected = world().model.encode(frame.dropna())
    monkeypatch.setattr(Parts, "encoded", lambda *given: lengths.append(len(given[1])) or encoded(*given))
    with pytest.raises(lm.LatentmapError, match="62, column 'x3'"):
        lm.encode_file("w/model", "long.csv", "z.csv")
    assert not Path("z.csv").exists()
    with pytest.warns(lm.LatentmapWarning, match="Dropped 80 rows"):
        assert lm.encode_file("w/model", "long.csv", "z.csv", drop_missing=True) == 120
    z = pd.read_csv("z.csv", index_col="id")
    assert list(z.index) == list(frame.dropna().index)
    assert np.allclose(z, expected)
    assert max(lengths) < 40


@pytest.mark.parametrize("command", ["encode", "edit"])
def test_an_ambiguous_file_names_the_flag_that_settles_it(run, rows, world, command):
    rows = rows.assign(**dict.fromkeys(rows, 1.234))
    rows.to_csv("rows.csv", sep="\t", decimal=",", index=False)
    arguments = [*WRITERS[command].split(), "--out", "out.npy"]
    assert '--layout decimal=","' in run(*arguments, status=2).stderr
    run(*arguments, "--layout", "decimal=,")
    model = world().model
    expected = model.encode(rows) if command == "encode" else model.edit(rows, dataset="a", shift={"A": 1})
    assert np.allclose(np.load("out.npy"), expected)


def test_after_decimal_commas_a_point_that_may_mark_thousands_is_refused(run, rows, world):
    content = world().model.study.with_datasets(["plain", "a"]).to_dict()
    for name, dataset in content["datasets"].items():
        pd.read_csv(f"w/{name}.csv").to_csv(f"{name}.tsv", sep="\t", decimal=",", index=False)
        dataset["data"] = {"file": f"{name}.tsv", "decimal": ","}
    model = lm.fit(lm.Study.from_dict(content), learner="linear", progress=False)
    for value, separator in ((1.5, "\t"), (1.065, ",")):
        new = rows.assign(**dict.fromkeys(rows, value))
        new.to_csv("new.txt", sep=separator, index=False)
        lm.encode_file(model, "new.txt", "z.npy", force=True)
        assert np.allclose(np.load("z.npy"), model.encode(new))
    new.to_csv("new.txt", sep="\t", index=False)
    with pytest.raises(lm.LatentmapError, match="thousands separator"):
        lm.encode_file(model, "new.txt", "z.npy", force=True)


def test_a_layout_is_stated_or_taken_from_the_study(run, rows, world):
    for name in ("plain", "a"):
        body = pd.read_csv(f"w/{name}.csv").assign(note="Łódź").to_csv(index=False)
        Path(f"{name}.csv").write_bytes(body.encode("cp1250"))
    content = world().model.study.with_datasets(["plain", "a"]).to_dict()
    for name, dataset in content["datasets"].items():
        dataset["data"] = {"file": f"{name}.csv", "encoding": "cp1250"}
    lm.Study.from_dict(content).save("polish.yaml")
    run("fit", "polish.yaml", "--learner", "linear", "--out", "m")
    run("encode", "m", "a.csv", "--keep", "note", "--out", "own.csv")
    run("encode", "w/model", "a.csv", "--keep", "note", "--layout", "encoding=cp1250", "--out", "stated.csv")
    assert set(pd.read_csv("own.csv").note) == set(pd.read_csv("stated.csv").note) == {"Łódź"}
    assert (
        "use one of encoding, separator"
        in run("encode", "m", "a.csv", "--layout", "seperator=;", "--out", "x.csv", status=2).stderr
    )
