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
from latentmap.simulation.screens import simulate_screen
from tests.learning.test_image_encoders import STUDY, tinted, tiny_network

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = [pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning"), pytest.mark.usefixtures("one_start")]


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("there is no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """No script may fail, and no request may leave the page."""
    page, trouble = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))

    def opened(path, width=1200):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        return page

    yield opened
    page.close()
    assert not trouble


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


def test_a_models_page_fits_a_phone(visit, epilepsy, tmp_path):
    study, data, model = epilepsy
    page = visit(lm.report(study, tmp_path / "report.html", model=model, data=data), width=375)
    page.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")
    text = page.inner_text("main")
    assert text.startswith("Did the fit hold?")
    assert all(words in text for words in ("FastICA", "not identified", "a shift by 1", f"latentmap {lm.__version__}"))
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_names_stay_text(visit, tmp_path):
    name = "</script><img src=x onerror=\"document.title='run'\">"
    content = {"graph": lm.Graph((name, "B"), (("B", name),)), "datasets": {name: {}}, "goals": {name: ["B"]}}
    page = visit(path := lm.report(lm.Study.from_dict(content), tmp_path / "report.html"))
    assert "<img" not in path.read_text()
    assert name in page.inner_text("#reasons")
    assert f"hard intervention on {name}" in page.inner_text("#next")


def test_a_large_study_has_a_reason_for_every_cell(tmp_path, monkeypatch):
    monkeypatch.setattr("latentmap.reporting.page.proofs._EXPLAINING", 2000)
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


def test_a_failed_fit_leads_with_its_failure_and_marks_every_number_of_a_contradicted_factor(visit, tmp_path):
    study, model = fitted(tmp_path, CHAIN, {"C1": {"hard": ["A"]}})
    page = visit(path := lm.report(study, tmp_path / "report.html", model=model))
    assert page.locator("header p").first.inner_text().startswith("The fit does not hold")
    assert "C1: {hard: [C]" in section(path, "fit")
    assert "First mend the study" in section(path, "next")
    assert not re.search("No further dataset|Nothing was found|as approximate", path.read_text("utf-8"))
    names = page.locator("#effects :is(th, .name), #alike th, #factors :is(h3, b), #next .name").all_text_contents()
    for latent in lm.evaluate(model).contradicted:
        assert f"In this model, {latent} is contradicted" in section(path, "proofs")
        assert {name.split()[1] if " " in name else "" for name in names if re.match(rf"{latent}\b", name)} == {
            "contradicted"
        }


@pytest.fixture(scope="module")
def screen(tmp_path_factory):
    """A simulated screen, its model and its page."""
    folder = tmp_path_factory.mktemp("screen")
    truth = simulate_screen(8, 2, 12, pairs=2, doses=(0.1, 1, 10, 100), domains=2, opposed=0.3, seed=100)
    model = lm.fit(study := truth.save(folder), progress=False)
    return truth, model, lm.report(study, folder / "report.html", model=model)


def test_a_screens_page_answers_its_questions_in_order(screen):
    truth, model, page = screen
    order = ["fit", "effects", "alike", "factors", "contexts", "proofs", "next", "record"]
    assert re.findall(r'<section id="(\w+)"', page.read_text("utf-8")) == order
    assert "10 of 12 conditions clearly act" in section(page, "effects")
    assert re.search(r"No clear effect: idle\d and idle\d", section(page, "effects"))
    groups = dict(re.findall(r"(F\d) \D*\d+ (drug[^F]+)", section(page, "alike")))
    assert all(f"drug{n}" in groups[truth.targets[f"drug{n}"][0]] for n in range(1, 9))
    assert all(words in section(page, "contexts") for words in ("half the effect", "differs between", "combinations"))
    assert all(name in section(page, "next") for name in model.suggest()["condition"])
    assert "A hard intervention on F" in section(page, "next")
    assert "No further dataset" not in section(page, "next")


def test_tables_sort_and_filter(visit, screen):
    _, model, path = screen
    sheet = visit(path).locator(".sheet").filter(has_text="Effect (95% interval)").first
    rows = sheet.locator("tbody tr:visible")
    sheet.get_by_role("button", name="Effect (95% interval)").click()
    shown = [float(text.split()[0].replace("−", "-")) for text in rows.locator(".plot + td").all_inner_texts()]
    assert shown == sorted(shown, reverse=True)
    assert shown[0] == pytest.approx(model.effects()["effect"].max(), abs=0.051)
    sheet.get_by_role("searchbox").fill("IDLE1")
    assert rows.locator("th").all_inner_texts() == ["idle1", "idle1"]


def test_a_screen_of_counts_shows_its_features_and_edits_and_replaces_no_input(tmp_path):
    study, model = fitted(tmp_path, CHAIN | {"measurement": "counts", "covariates": ["batch"]}, features=80)
    page = lm.report(study, tmp_path / "report.html", model=model)
    assert lm.Model.load(model).loadings(relative=True)["B"].abs().idxmax() in section(page, "factors").split()
    assert "moves B by" in section(page, "factors")
    for read in (study, model / "model.json", tmp_path / "data" / "plain.csv"):
        with pytest.raises(lm.LatentmapError, match="read as an input"):
            lm.report(study, read, model=model, force=True)


def test_the_map_is_shown_even_if_the_data_are_missing(tmp_path):
    study = lm.Study.from_dict({"graph": "A -> B", "datasets": {"plain": {"data": "lost.csv"}}}, folder=tmp_path)
    page = lm.report(study, tmp_path / "report.html")
    assert "lost.csv" in section(page, "fit")
    assert "intervention on" in section(page, "next")
    assert not any(section(page, name) for name in ("effects", "alike", "factors", "record"))


def test_a_model_that_cannot_draw_shows_real_images_along_each_factor(tmp_path):
    images, _ = tinted()
    model = lm.fit(STUDY, images, encoder=tiny_network(tmp_path / "net"), learner="linear", effort=0.1, progress=False)
    page = lm.report(STUDY, tmp_path / "report.html", model=model, data=images)
    assert "What an edit" not in section(page, "factors")
    assert "The noise is unknown" in section(page, "fit")
    assert "For reading single rows: 0." in page.read_text("utf-8")
    encoded = re.search('along Top" src="data:image/png;base64,([^"]*)', page.read_text("utf-8"))[1]
    green = np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))), float)[..., 1]
    top_bars = green[25].reshape(8, -1).mean(axis=1)
    assert abs(np.corrcoef(top_bars, range(8))[0, 1]) > 0.85
