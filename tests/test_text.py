import os
import subprocess
import sys

import pytest

from latentmap import files
from latentmap.errors import LatentmapError, Place

WORDS = {
    "cp1252": ["Größe", "Café", "año", "µg/m³", "°C", "Ålder", "“A b”", "Zürich", "Søvn", "é", "±", "€", "päivää"],
    "cp1251": ["доза", "вес,рост", "вес,ИМТ", "Дождь", "Температура", "Возраст пациента", "контроль"],
    **dict.fromkeys(
        ["utf-8", "utf-8-sig", "utf-16", "utf-32"], ("x", "α ↔ →", "é", "睡眠", "Ã©", "😀", "доза", "a\x1b")
    ),
    **dict.fromkeys(["utf-16-le", "utf-16-be"], ("x", "α →", "Größe")),
}


@pytest.mark.parametrize("encoding", WORDS)
def test_a_few_names_among_numbers_are_read_right(encoding):
    for word in WORDS[encoding]:
        for text in (f"{word} -> Mud\n", f"{word},x\n" + "1.0,2.5\n" * 500, "site,x\n" + f"{word},2\nctl,3\n" * 200):
            assert files.decode(text.encode(encoding), Place()) == text


def test_another_script_is_refused_and_the_key_is_named():
    with pytest.raises(LatentmapError, match="`encoding`"):
        files.decode("温度,剂量".encode("gbk"), Place())


def test_a_stated_encoding_is_used_or_refused():
    assert files.decode("płeć\r\n".encode("cp1250"), Place(), "Windows-1250") == "płeć\n"
    for encoding in ("utf-8", "klingon", "base64"):
        with pytest.raises(LatentmapError, match="encoding"):
            files.decode("płeć".encode("cp1250"), Place(), encoding)


@pytest.mark.parametrize("content", [b"A -> B\nB -> C\0\n", b"A -> B\nB -> C\0\n\n"])
def test_a_stray_nul_is_refused_on_its_line(content):
    with pytest.raises(LatentmapError, match=r"line 2: .*encoding.*NUL"):
        files.decode(content, Place("a.dag"))


def test_redirected_output_is_utf8_whatever_the_code_page(tmp_path):
    (tmp_path / "graph").write_text("α -> β", encoding="utf-8")
    command = [sys.executable, "-m", "latentmap", "graph", tmp_path / "graph"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "α -> β" in done.stdout.decode("utf-8")
