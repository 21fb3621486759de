"""What an error of the readers advises is done, as far as possible by copying it, and the rows are then read."""

import re
import shlex
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import latentmap as lm

RANDOM = np.random.default_rng(0)
ARMS = np.repeat(["ctrl", "a"], 40)
COUNTS = RANDOM.poisson(np.where(ARMS[:, None] == "a", [60, 9, 20, 40], [20, 30, 20, 40]))
FRAME = pd.DataFrame(COUNTS + RANDOM.normal(size=COUNTS.shape), columns=list("wxyz")).round(2).assign(arm=ARMS)
CSV = FRAME.to_csv(index=False)
IDS = pd.Index([f"c{n}" for n in range(80)], name="cell")


def text(content, encoding="utf-8"):
    return lambda: Path("rows").write_bytes(content.encode(encoding))


def sheets():
    with Path("rows").open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as book:
        FRAME.to_excel(book, sheet_name="Results", index=False)
        FRAME[:3].to_excel(book, sheet_name="Notes")


def cells(matrix):
    obs = pd.DataFrame({"arm": ARMS}, IDS)
    return lambda: anndata.AnnData(matrix, obs, layers={"umi": sparse.csr_matrix(COUNTS)}).write_h5ad("rows")


def study(keys="", top=""):
    datasets = "datasets: {ctrl: {}, a: {soft: [A]}}"
    Path("study.yaml").write_text(f"graph: A\n{top}\ndata: {{file: rows, by: arm, {keys}}}\n{datasets}\n")
    return "study.yaml"


def advice(result):
    return " ".join(result.stderr.partition("Fix:")[2].split())


def discover(run, *flags, status=0):
    return run("discover", "rows", "--by", "arm", "--control", "ctrl", *flags, status=status)


THOUSANDS = pd.DataFrame({"w": [f"1,{n}" for n in RANDOM.integers(100, 999, 80)], "x": COUNTS[:, 0], "arm": ARMS})


@pytest.mark.parametrize("write", [text(THOUSANDS.to_csv(index=False)), cells(None)])
def test_each_option_that_is_spelt_out_can_be_copied(run, write):
    write()
    keys = re.findall(r"`(\w+: [^`]+)`", advice(run("check", study(), status=2)))
    flags = re.findall(r"`(--[^`]+)`", advice(discover(run, status=2)))
    assert len(keys) == len(flags) > 0
    for key, flag in zip(keys, flags, strict=True):
        assert lm.check(study(key)).rows == {"ctrl": 40, "a": 40}
        discover(run, *shlex.split(flag))


@pytest.mark.parametrize("content", ["12,34\n5,61\n7,8\n", "a,b\nstone,knots\n1.5,2\n2.5,3\n", "0,1,2\n0,1,0\n1,1,0\n"])
def test_a_key_that_is_offered_reads_a_file_of_unknown_columns(tmp_path, content):
    (tmp_path / "rows").write_text(content)

    def load(key):
        (tmp_path / "study.yaml").write_text(f"graph: A\ndatasets: {{d: {{data: {{file: rows, {key}}}}}}}")
        return lm.load_data(tmp_path / "study.yaml")

    with pytest.raises(lm.LatentmapError) as refusal:
        load("")
    assert "--layout" in refusal.value.flag_fix
    assert len(load(re.findall("`(.+?)`", refusal.value.fix)[0])["d"]) >= 2


@pytest.mark.parametrize(
    ("write", "key", "flag"),
    [
        (text(FRAME.to_csv(index=False, sep=":")), "separator: ':'", "--layout separator=:"),
        (text(CSV.replace("w,", "温度剂量,"), "gbk"), "encoding: gbk", "--layout encoding=gbk"),
        (sheets, "sheet: Results", "--part Results"),
    ],
)
def test_the_key_or_flag_that_is_named_settles_it(run, write, key, flag):
    write()
    assert f"`{key.partition(':')[0]}" in advice(run("check", study(), status=2))
    assert re.match(r"--layout \w+|--part", flag)[0] in advice(discover(run, status=2))
    assert lm.check(study(key)).rows == {"ctrl": 40, "a": 40}
    discover(run, *flag.split())


@pytest.mark.parametrize("cell", ["", "inf", "lost"])
def test_both_ways_round_a_bad_cell(run, cell):
    FRAME.assign(x=[cell, *FRAME.x[1:]]).to_csv("rows", index=False)
    assert "'x' with `ignore`, or drop such rows with --drop-missing" in advice(run("check", study(), status=2))
    assert lm.check(study(), drop_missing=True).rows == {"ctrl": 39, "a": 40}
    assert lm.load_data(study(top="ignore: [x]")).columns == tuple("wyz")
    assert "'x' with --ignore, or drop such rows with --drop-missing" in advice(discover(run, status=2))
    discover(run, "--ignore", "x")
    discover(run, "--drop-missing")


def test_an_empty_column_of_labels_offers_no_value(run):
    FRAME.assign(arm="").to_csv("rows")
    assert advice(discover(run, status=2)) == "fill it in"


def test_the_layer_that_is_offered_for_counts(run):
    cells(np.log1p(COUNTS))()
    [key] = re.findall(r"`(layer: \w+)`", advice(run("check", study(top="measurement: counts"), status=2)))
    assert np.array_equal(lm.load_data(study(key, "measurement: counts"))["a"].toarray(), COUNTS[40:])
    [part] = re.findall(r"'(\w+)'.*--part", advice(discover(run, "--counts", status=2)))
    discover(run, "--counts", "--part", part)


def test_advice_on_the_labels_is_not_that_for_the_data(run):
    FRAME.drop(columns="arm").set_axis(IDS).to_csv("rows")
    labels = pd.DataFrame({"arm": ARMS, "note": "温度剂量"}, IDS)
    labels.to_csv("labels.csv", encoding="gbk")
    assert "`labels: {file: labels.csv, " in advice(run("check", study("labels: labels.csv"), status=2))
    assert lm.check(study("labels: {file: labels.csv, encoding: gbk}")).rows == {"ctrl": 40, "a": 40}
    fix = advice(discover(run, "--labels", "labels.csv", status=2))
    assert "UTF-8" in fix
    assert "--layout" not in fix
    labels.to_csv("labels.csv")
    discover(run, "--labels", "labels.csv")
