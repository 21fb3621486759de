import gzip
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentmap as lm
from latentmap.data.reading import opened, pieces
from latentmap.data.table import Table
from latentmap.data.writing import require_table_name, write_pieces, write_table
from latentmap.study.sources import Layout

FRAME = pd.DataFrame(
    {
        "x": np.array([0.5, 1.5, 2.5], np.float32),
        "code": ["007", None, "-/-"],
        "big": pd.array([2**60 + 1, None, 3], "Int64"),
        "when": pd.to_datetime(["2024-01-02 03:04:05", None, "2024-02-01 00:00:00"]),
        "arm": pd.Categorical(["a", None, 'b,"c"']),
        "kept": [True, False, True],
    },
    pd.Index(["r1", "r2", "r3"], name="cell"),
)
NEW = np.array([[1.25], [2.25], [3.25]])


def edited(source, out):
    write_pieces(out, (piece.with_values([piece.position("x")], NEW) for piece in pieces(source)))
    return out


def test_parquet_columns_pass_through_with_their_types(tmp_path):
    FRAME.to_parquet(tmp_path / "x.parquet")
    result = pd.read_parquet(edited(tmp_path / "x.parquet", tmp_path / "y.parquet"))
    pd.testing.assert_frame_equal(result, FRAME.assign(x=NEW.astype(np.float32)))
    assert edited(tmp_path / "x.parquet", tmp_path / "y.csv").read_text().splitlines()[1:] == [
        f"1.25,007,{2**60 + 1},2024-01-02 03:04:05,a,True,r1",
        "2.25,,,,,False,r2",
        '3.25,-/-,3,2024-02-01 00:00:00,"b,""c""",True,r3',
    ]


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}])
def test_text_passes_through_letter_for_letter(tmp_path, style):
    FRAME.to_csv(tmp_path / "x.csv", **style)
    assert edited(tmp_path / "x.csv", tmp_path / "y.csv").read_text() == FRAME.assign(x=NEW).to_csv(**style)
    typed = pd.read_parquet(edited(tmp_path / "x.csv", tmp_path / "y.parquet"), dtype_backend="pyarrow")
    assert (typed.code.iloc[0], typed.big.iloc[0], typed.big.isna().sum()) == ("007", 2**60 + 1, 1)


def test_a_sheet_keeps_text_dates_and_long_numbers(tmp_path):
    write_table(tmp_path / "x.xlsx", Table.of_frame(FRAME.assign(formula="=1+1"), ""))
    row = pd.read_excel(edited(tmp_path / "x.xlsx", tmp_path / "y.xlsx"), dtype=object).iloc[0]
    assert row.tolist() == [1.25, "007", str(2**60 + 1), FRAME.when.iloc[0], "a", True, "=1+1", "r1"]


def test_a_cell_never_becomes_a_formula(tmp_path):
    write_table(tmp_path / "x.csv", Table.of_columns({"a": ["=1+1", "@b", "-2+3", "+f(1)", "-1.5", "+dox", None]}, ""))
    assert (tmp_path / "x.csv").read_text().split() == ["a", "'=1+1", "'@b", "'-2+3", "'+f(1)", "-1.5", "+dox", '""']


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_labels_are_read_as_they_were_written(tmp_path, separator):
    labels = ["=2", "@b", "'tis", 'a, "b"', "two words", "Na"]
    table = Table.of_columns({"x": [1.5, None, 2, 3, 4, 5], "=y": labels}, "")
    write_table(tmp_path / "x.txt", replace(table, layout=Layout(separator=separator)))
    read = opened(tmp_path / "x.txt", "", layout=Layout(separator=separator))
    assert read.labels(read.position("=y")).names == labels


def test_gzip_holds_the_name_of_the_output(tmp_path):
    write_table(tmp_path / "z.csv.gz", Table.of_array(NEW, "", ["a"]))
    content = (tmp_path / "z.csv.gz").read_bytes()
    assert (content[10:16], gzip.decompress(content)) == (b"z.csv\0", b"a\n1.25\n2.25\n3.25\n")


@pytest.mark.parametrize("name", ["x.csv", "x.csv.gz", "x.parquet"])
def test_pieces_add_up_to_the_table(tmp_path, monkeypatch, name):
    monkeypatch.setattr("latentmap.data.formats.delimited._CHUNK_BYTES", 10_000)
    monkeypatch.setattr("latentmap.data.formats.parquet._PIECE_CELLS", 1)
    frame = pd.DataFrame(
        {"x": np.arange(1200) / 7, "site": ["paris"] * 1199 + ["köln"]}, [f"r{n}" for n in range(1200)]
    )
    frame.to_parquet(tmp_path / name) if "parquet" in name else frame.to_csv(tmp_path / name, encoding="cp1252")
    parts = list(pieces(tmp_path / name))
    assert len(parts) >= 3
    assert np.array_equal(np.concatenate([part.lines for part in parts]), opened(tmp_path / name, "").lines)
    assert [label for part in parts for label in part.ids] == list(frame.index)
    write_pieces(tmp_path / "y.parquet", parts)
    assert pd.read_parquet(tmp_path / "y.parquet")[["x", "site"]].values.tolist() == frame.values.tolist()


@pytest.mark.parametrize("name", ["z.json", "z.png", "z.xls", "z.parquet.gz"])
def test_a_name_of_another_format_is_refused(name):
    with pytest.raises(lm.LatentmapError, match="not written as"):
        require_table_name(Path(name))


@pytest.mark.parametrize("odd", ["", ",", "7", ' 7, "a,b"', '7,"two\nlines"', '7,5"', '7,"say ""x"""', "  "])
@pytest.mark.parametrize("where", [5, 15, 16, 17, 59])
def test_a_file_reads_alike_wherever_it_is_cut(tmp_path, monkeypatch, odd, where):
    lines = [f"{n}.5,r" for n in range(60)]
    (tmp_path / "x.csv").write_text("\n".join(["x,label", *lines[:where], odd, *lines[where:]]))
    whole = opened(tmp_path / "x.csv", "")
    monkeypatch.setattr("latentmap.data.formats.delimited._CHUNK_BYTES", 50)
    cut = opened(tmp_path / "x.csv", "")
    assert [list(part) for part in (cut.lines, *cut.columns)] == [list(part) for part in (whole.lines, *whole.columns)]
