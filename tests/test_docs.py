"""The README, the tutorial and the page on effects are run as they stand."""

import re
import shlex
from pathlib import Path

import pytest

import latentmap as lm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("name", ["README.md", "docs/tutorial.md", "docs/effects.md"])
def test_commands_and_code_run_and_print_what_is_shown(name, run, monkeypatch, one_start, short_flows):
    monkeypatch.setattr("latentmap.discovery.stability.RESAMPLES", 2)
    monkeypatch.setattr("latentmap.learning.training.rows._ROWS_FOR_FULL_EFFORT", 10**6)  # shorter fits
    printed = ""
    for language, text in blocks(ROOT / name):
        if language == "yaml":
            Path("study.yaml").write_text(text)
        elif language == "python":
            exec(text, {})
        elif language == "text":
            assert text.strip() in printed
        else:  # `make` and `pip` are how CI itself starts
            commands = [shlex.split(line, comments=True) for line in text.splitlines() if line.startswith("latentmap")]
            printed = "".join(run(*command[1:]).stdout for command in commands)
    assert Path("model").exists()


def test_the_studies_in_the_manual_are_valid(tmp_path):
    studies = [
        text for page in PAGES for language, text in blocks(page) if language == "yaml" and text.startswith("graph")
    ]
    assert len(studies) >= 4
    for text in studies:
        (tmp_path / "study.yaml").write_text(text)
        assert lm.Study.load(tmp_path / "study.yaml").datasets


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
