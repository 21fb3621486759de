import random
import shutil

import pytest
from playwright.sync_api import sync_playwright

import latentmap as lm
from benchmarks.random_studies import sparse_graph, with_interventions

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
    text = page.inner_text("#model")
    assert all(words in text for words in ("Can this fit be trusted?", "FastICA", "not identified", "a shift by 1"))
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
