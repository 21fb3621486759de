"""Headers, units, decimal marks and encodings: found where the file shows them, and otherwise asked for."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import latentmap as lm

RANDOM = np.random.default_rng(0)
FRACTIONS, COUNTS = RANDOM.uniform(0, 1, (12, 3)).round(4), RANDOM.poisson([10, 100, 1000], (12, 3))


def read(folder, content, name="x.csv", features=None, **keys):
    if content is not None:
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    study = {"graph": "A", "datasets": {"d": {"data": {"file": name, **keys}}}, "features": features}
    return lm.load_data(lm.Study.from_dict(study, folder=folder))


def lines(values):
    return pd.DataFrame(values).to_csv(header=False, index=False)


@pytest.mark.parametrize("name", ["x.csv", "x.xlsx"])
@pytest.mark.parametrize("ids", [None, "sample", ""])
@pytest.mark.parametrize(
    ("names", "values"),
    [
        ([7157, 1956, 4609], COUNTS),
        ([400.5, 410.25, 430.5], FRACTIONS),
        ([0, 1, 2], FRACTIONS),
        ([2, 0, 1], FRACTIONS),
        ([0, 1, 2], COUNTS),
        (list(np.arange(400, 404.5, 0.5) + 0.25), RANDOM.uniform(0, 900, (12, 9)).round(2)),
    ],
)
def test_a_header_of_numbers(tmp_path, name, ids, names, values):
    frame = pd.DataFrame(values, pd.Index([f"s{n}" for n in range(12)], name=ids), names)
    (frame.to_csv if name == "x.csv" else frame.to_excel)(tmp_path / name, index=ids is not None)
    data = read(tmp_path, None, name)
    assert data.columns == tuple(map(str, names))
    assert np.array_equal(data["d"], values)


def test_gene_ids_match_columns_across_files(tmp_path):
    frame = pd.DataFrame(COUNTS, columns=[7157, 1956, 4609])
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.iloc[:, ::-1].to_csv(tmp_path / "b.csv", index=False)
    study = lm.Study.from_dict({"graph": "A", "datasets": {n: {"data": f"{n}.csv"} for n in "ab"}}, folder=tmp_path)
    assert np.array_equal(lm.load_data(study)["b"], COUNTS)


def test_a_file_without_a_header_keeps_its_first_row(tmp_path):
    for seed in range(20):
        random, width = np.random.default_rng(seed), 3 + seed % 7
        for values in (
            random.normal(size=(50, width)).round(3),
            random.poisson(random.uniform(3, 99, width), (50, width)),
        ):
            assert np.array_equal(read(tmp_path, lines(values))["d"], values)


@pytest.mark.parametrize("units", ["°C,kPa,mg/dL", "[C],[-],[a.u.]", "mV,mV,mV", ",m/s,%", "-,-,-"])
@pytest.mark.parametrize("features", [None, ["temp", "p", "sugar"]])
def test_a_units_row_is_skipped_with_a_note(tmp_path, units, features):
    data = read(tmp_path, f"temp,p,sugar\n{units}\n{lines(FRACTIONS)}", features=features)
    assert (data.columns, len(data["d"])) == (("temp", "p", "sugar"), 12)
    assert "line 2, which was taken for units" in data.notes[0]


@pytest.mark.parametrize(
    ("content", "key", "first_row"),
    [
        ("a,b,c\nfurlongs,stone,knots\n" + lines(FRACTIONS), {"header": 1}, FRACTIONS[0]),
        ("0,1,2\n" + lines(COUNTS % 2), {"header": False}, [0, 1, 2]),
        ("0,1,2\n" + lines(COUNTS % 2), {"header": True}, COUNTS[0] % 2),
        ('a,b\n"1,234",2\n"5,678",3\n', {"decimal": ","}, [1.234, 2]),
        ('a,b\n"1,234",2\n"5,678",3\n', {"decimal": "."}, [1234, 2]),
        ('a,b\n1.234,"0,5"\n5.678,"1,5"\n', {"decimal": ","}, [1234, 0.5]),
        ("12,34\n5,61\n7,8\n", {"separator": ","}, [12, 34]),
        ("a:b\n1.5:2\n3:4\n", {"separator": ":"}, [1.5, 2]),
    ],
)
def test_an_ambiguous_file_names_the_key_that_settles_it(tmp_path, content, key, first_row):
    with pytest.raises(lm.LatentmapError, match=f"`{next(iter(key))}"):
        read(tmp_path, content)
    assert np.array_equal(read(tmp_path, content, **key)["d"][0], first_row)


@pytest.mark.parametrize("name", ["x.csv", "x.xlsx", "x.parquet"])
def test_an_unused_column_does_not_change_the_numbers(tmp_path, name):
    frame = pd.DataFrame({"a": [1.234, 2.345], "b": [3.456, 4.567], "dose": ["0,5", "1,5"]})
    {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[name[2:]](tmp_path / name)
    assert read(tmp_path, None, name, features=["a", "b"])["d"][0].tolist() == [1.234, 3.456]


def test_german_thousands_and_a_lone_column_of_decimal_commas(tmp_path):
    assert read(tmp_path, "a;b\n1.234;0,5\n987;1,25\n")["d"].tolist() == [[1234, 0.5], [987, 1.25]]
    assert read(tmp_path, "my dose\n0,5\n1,25\n")["d"].tolist() == [[0.5], [1.25]]


def test_a_comment_above_two_columns_is_no_header(tmp_path):
    assert read(tmp_path, "# saved today\n447\t168\n455\t774\n")["d"].tolist() == [[447, 168], [455, 774]]


def test_encodings(tmp_path):
    assert read(tmp_path, "доза,вес\n1,2\n".encode("cp1251")).columns == ("доза", "вес")
    assert read(tmp_path, "łoś,żuk\n1,2\n".encode("cp1250"), encoding="cp1250").columns == ("łoś", "żuk")


def test_an_empty_column_is_left_out(tmp_path):
    data = read(tmp_path, "g1,g2,comment\n0.1,0.2,\n0.3,0.4,\n")
    assert (data.columns, data.notes) == (("g1", "g2"), ("Left out for holding no numbers: 'comment'.",))


def test_merged_cells_label_all_their_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Results"], ["arm", "x"], ["ctl", 1.5], [None, 2.5], ["trt", 3.5], [None, 4.5]):
        book.active.append(row)
    for cells in ("A1:B1", "A3:A4", "A5:A6"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "x.xlsx")
    assert read(tmp_path, None, "x.xlsx", where={"arm": "trt"})["d"].tolist() == [[3.5], [4.5]]


def test_the_keys_survive_saving_and_bad_ones_are_refused(tmp_path):
    keys = {"encoding": "cp1251", "separator": "tab", "decimal": ",", "header": 2, "layer": "counts"}
    source = {"file": "x", "labels": {"file": "y", "header": False}, **keys}
    study = lm.Study.from_dict({"graph": "A", "datasets": {"d": {"data": source}}}, folder=tmp_path)
    study.save(tmp_path / "study.yaml")
    assert lm.Study.load(tmp_path / "study.yaml").source("d") == study.source("d")
    for key, value in {"encoding": "zip", "separator": ";;", "decimal": "x", "header": 0}.items():
        with pytest.raises(lm.LatentmapError, match=key):
            read(tmp_path, "", **{key: value})


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("a;b\n" + "5\xa0251,25;4\xa0736,25\n" * 4, [5251.25, 4736.25]),
        ("a;b\n" + "−5,251;−4,73\n" * 4, [-5.251, -4.73]),
        ("a;b\n4.239;5.624\n1.500;2.000\n", [4.239, 5.624]),
        ("605,114,242,563,452\n472,415,769,285,567\n", [605, 114, 242, 563, 452]),
    ],
)
def test_commas_and_points_are_told_from_separators(tmp_path, text, first):
    assert read(tmp_path, text)["d"][0].tolist() == first


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), ("\t", ","), (",", ","), (" ", ",")])
@pytest.mark.parametrize("label", ["Drug A 10 uM", "Smith, J", "a|b", "a;b", "2024-01-31 10:00:00"])
def test_signs_within_labels_and_numbers_are_no_separators(tmp_path, separator, mark, label):
    frame = pd.DataFrame(FRACTIONS, columns=list("abc")).assign(arm=label)
    data = read(tmp_path, frame.to_csv(sep=separator, decimal=mark, index=False), where={"arm": label})
    assert np.array_equal(data["d"], FRACTIONS)


def test_points_that_may_mark_thousands_are_refused(tmp_path):
    text = "a;b\n4.239;5.624\n987;6.068\n"
    with pytest.raises(lm.LatentmapError, match="thousands separator"):
        read(tmp_path, text)
    assert read(tmp_path, text, decimal=",")["d"].tolist() == [[4239, 5624], [987, 6068]]
    assert read(tmp_path, "pulse;ratio\n101;1.234\n88;2.517\n")["d"].tolist() == [[101, 1.234], [88, 2.517]]
    with pytest.raises(lm.LatentmapError, match="another decimal mark"):
        read(tmp_path, "a;b\n1,5;2\n2,5;3\n", decimal=".")


def test_garbled_letters_and_cells_with_units_are_named(tmp_path):
    text = "town,share,x\nŁódź,5.2%,1.5\nŁódź,4.1%,2.5\n"
    with pytest.raises(lm.LatentmapError, match="give `encoding`"):
        read(tmp_path, text.encode("cp1250"), where={"town": "Łódź"})
    assert "'5.2%' is no number" in read(tmp_path, text).notes[0]
