import base64
import io
import random
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import latentmap as lm
from benchmarks.random_studies import sparse_graph, with_interventions
from tests.learning.test_image_encoders import STUDY, tinted, tiny_network

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
needs_browser = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on the PATH")


@pytest.fixture
def visit():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        trouble = []

        def opened(path, width=1200):
            page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
            page.on("pageerror", trouble.append)
            page.on(
                "request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url)
            )
            page.goto(path.as_uri())
            return page

        yield opened
        browser.close()
        assert not trouble


@needs_browser
def test_cells_show_their_reasons_by_mouse_and_keyboard(visit, tmp_path):
    page = visit(lm.report(lm.example("epilepsy"), tmp_path / "report.html"))
    shown = page.locator("#reasons article:visible")
    assert "Drug is disentangled from Sleep" in shown.inner_text()
    page.get_by_label("Seizures from Drug: entangled").click()
    assert "the second model's Seizures" in shown.inner_text()
    page.keyboard.press("ArrowUp")
    assert "Sleep is disentangled from Drug" in shown.inner_text()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    assert "Sleep is disentangled from Seizures" in shown.inner_text()


@needs_browser
def test_a_models_page_fits_a_phone(visit, epilepsy, tmp_path):
    study, data, model = epilepsy
    page = visit(lm.report(study, tmp_path / "report.html", model=model, data=data), width=375)
    text = page.inner_text("main")
    assert text.startswith("Verdicts")
    assert all(words in text for words in ("FastICA", "not identified", "a shift by 1", f"latentmap {lm.__version__}"))
    assert page.locator("#checks details:not([open]) summary").inner_text().endswith("passed")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


@needs_browser
def test_names_stay_text(visit, tmp_path):
    name = "</script><img src=x onerror=\"document.title='run'\">"
    content = {"graph": lm.Graph((name, "B"), (("B", name),)), "datasets": {name: {}}, "goals": {name: ["B"]}}
    page = visit(path := lm.report(lm.Study.from_dict(content), tmp_path / "report.html"))
    assert "<img" not in path.read_text()
    assert name in page.inner_text("#reasons")
    assert f"hard intervention on {name}" in page.inner_text("#goals")


def test_a_large_study_has_a_reason_for_every_cell(tmp_path, monkeypatch):
    monkeypatch.setattr("latentmap.reporting.page._EXPLAINING", 2000)
    study = with_interventions(sparse_graph(rng := random.Random(0), 14, 2), rng)
    text = lm.report(study, tmp_path / "report.html").read_text()
    assert text.count("<article") == 14 * 13
    assert "Datasets needed" in text
    assert "gives the whole account" in text


def test_a_model_of_another_study_is_refused(epilepsy, tmp_path):
    with pytest.raises(lm.LatentmapError, match="another graph"):
        lm.report(lm.example("chain"), tmp_path / "report.html", model=epilepsy[2])


def section(page, name):
    """Its words, or None."""
    found = re.search(rf'<section id="{name}">(.*?)</section>', page.read_text("utf-8"), re.DOTALL)
    return found and " ".join(re.sub("<[^>]*>", " ", found[1]).split())


def fitted(tmp_path, true, stated=None, **world):
    """A study with files, and the folder of its model."""
    world = {"mixing": "sensors", "effects": "mild", "sensor_noise": 0.4, "features": 30, "seed": 100} | world
    saved = lm.simulate(lm.Study.from_dict(true), 400, **world).save(tmp_path / "data").to_dict()
    for name, entry in (stated or {}).items():
        saved["datasets"][name] = entry | {"data": saved["datasets"][name]["data"]}
    lm.Study.from_dict(saved).save(tmp_path / "study.yaml")
    lm.fit(tmp_path / "study.yaml", out=tmp_path / "model", learner="linear", progress=False)
    return tmp_path / "study.yaml", tmp_path / "model"


CHAIN = {
    "graph": "A -> B -> C",
    "datasets": {"plain": {}} | {f"{latent}{n}": {"hard": [latent]} for latent in "ABC" for n in (1, 2)},
}


@pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")
def test_a_failed_fit_shows_its_repair_and_no_edits_of_contradicted_factors(tmp_path):
    study, model = fitted(tmp_path, CHAIN, {"C1": {"hard": ["A"]}})
    page = lm.report(study, tmp_path / "report.html", model=model)
    contradicted = [q for q, found in lm.evaluate(model).verdicts.items() if found.verdict == "contradicted"]
    assert "C1: {hard: [C]" in section(page, "verdicts")
    assert f"In this model, {contradicted[0]} is contradicted" in section(page, "map")
    assert " contradicted On" not in (section(page, "edits") or "")
    assert re.search(r"<details open><summary>\d+ failed", page.read_text("utf-8"))
    assert "fewer than 500 rows" in section(page, "data")


@pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")
def test_a_drafted_screen_of_counts_shows_loadings_effects_and_its_caveat(tmp_path):
    study, model = fitted(
        tmp_path, CHAIN | {"measurement": "counts", "covariates": ["batch"], "drafted": True}, features=80
    )
    page = lm.report(study, tmp_path / "report.html", model=model)
    assert re.search(r"A \w+ draft", section(page, "verdicts"))
    assert lm.Model.load(model).loadings(relative=True)["B"].abs().idxmax() in section(page, "loadings").split()
    a, b, c = re.search(r"C1 (\S+) (\S+) (\S+)", section(page, "effects").replace("−", "-")).groups()
    assert max(abs(float(a)), abs(float(b))) < 0.3 < abs(float(c))
    assert "The mean of encode --unbiased in each dataset" in section(page, "effects")
    assert "moves B by" in section(page, "edits")
    for read in (study, model / "model.json", tmp_path / "data" / "plain.csv"):
        with pytest.raises(lm.LatentmapError, match="read as an input"):
            lm.report(study, read, model=model, force=True)


def test_the_map_is_shown_even_if_the_data_are_missing(tmp_path):
    study = lm.Study.from_dict({"graph": "A -> B", "datasets": {"plain": {"data": "lost.csv"}}}, folder=tmp_path)
    page = lm.report(study, tmp_path / "report.html")
    assert "lost.csv" in section(page, "data")
    assert "intervention on" in section(page, "goals")
    assert not any(section(page, name) for name in ("verdicts", "loadings", "effects", "edits", "checks", "model"))


@pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")
def test_a_model_that_cannot_draw_shows_real_images_along_each_factor(tmp_path):
    images, _ = tinted()
    model = lm.fit(STUDY, images, encoder=tiny_network(tmp_path / "net"), learner="linear", effort=0.1, progress=False)
    page = lm.report(STUDY, tmp_path / "report.html", model=model, data=images)
    assert section(page, "edits") is None
    assert "The noise is unknown" in section(page, "verdicts")
    assert "supported" not in section(page, "verdicts")
    encoded = re.search('along Top" src="data:image/png;base64,([^"]*)', page.read_text("utf-8"))[1]
    green = np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))), float)[..., 1]
    top_bars = green[25].reshape(8, -1).mean(axis=1)
    assert abs(np.corrcoef(top_bars, range(8))[0, 1]) > 0.85
