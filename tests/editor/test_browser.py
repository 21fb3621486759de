"""The jobs of someone who designs a study, done in Chromium."""

import re
import shutil
import zipfile

import pytest
from playwright.sync_api import expect, sync_playwright

import latentmap as lm

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on the PATH")
expect.set_options(timeout=30_000)

STUDY = """\
# A small study
graph: |
  Sleep -> Drug -> Seizures  # the pathway
datasets:
  plain: {data: plain.csv}
  trial: {}
split_by: patient
"""


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser.new_page(viewport={"width": 1280, "height": 680})
        browser.close()


@pytest.fixture
def visit(tab, served):
    """Opens the editor on a file with this text, or on none. No script may fail, and no request go elsewhere."""
    (address, path), trouble = served, []

    def opened(text):
        path.write_text(text) if text else path.unlink(missing_ok=True)
        tab.goto(address)
        expect(tab.locator("#map")).to_have_attribute("aria-busy", "false")
        return tab, path

    listeners = {
        "pageerror": lambda error: trouble.append(error),
        "request": lambda request: request.url.startswith((address, "blob:")) or trouble.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield opened
    tab.evaluate("sessionStorage.clear(); localStorage.clear()")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not trouble


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def name_it(page, field, name):
    expect(page.get_by_label(field)).to_be_focused()
    page.keyboard.insert_text(name)
    page.keyboard.press("Enter")


def expect_text(page, words):
    expect(page.locator("#text")).to_have_value(re.compile(re.escape(words)))


def saved(page, path):
    page.keyboard.press("Control+s")
    expect(page.locator("#file-status")).to_have_text("Saved")
    return lm.Study.load(path)


def test_a_study_is_drawn_from_nothing_planned_and_saved(visit):
    page, path = visit(None)
    page.get_by_role("button", name="A blank study").click()
    for name in ("Sleep", "Drug"):
        button(page, "Add a latent").click()
        name_it(page, "Name of the latent", name)
        expect(button(page, name)).to_be_visible()
    button(page, "Cause").click()
    button(page, "Sleep").drag_to(button(page, "Drug"))
    expect_text(page, "Sleep -> Drug")
    page.get_by_label("Drug from Sleep: entangled").click()
    expect(page.locator("#reason article")).to_contain_text("there is a counterexample")
    page.get_by_label("Make it a goal").check()
    button(page, "Find the cheapest plan").click()
    button(page, "Add to the design").click()
    expect(page.get_by_label(re.compile("Drug from Sleep: disentangled.*goal, gained"))).to_be_visible()
    expect(page.locator("#reason article")).to_contain_text("Datasets needed")
    study = saved(page, path)
    assert study.goals == {"Drug": ("Sleep",)}
    assert lm.identify(study).goals_met


def test_a_dragged_latent_stays_where_it_is_dropped_and_the_map_stays_current(visit):
    page, _ = visit(STUDY)
    before = button(page, "Drug").bounding_box()
    page.mouse.move(before["x"] + 20, before["y"] + 10)
    page.mouse.down()
    page.mouse.move(before["x"] + 20, before["y"] + 60)
    page.mouse.up()
    expect_text(page, "Drug [pos=")
    assert button(page, "Drug").bounding_box() == pytest.approx(before | {"y": before["y"] + 50}, abs=2)
    assert page.get_attribute("#map", "aria-busy") == "false"


def test_the_design_is_edited_and_undone_and_the_rest_of_the_file_stays(visit):
    page, path = visit(STUDY)
    page.get_by_label("Sleep in dataset trial").click()
    expect(page.locator("#map-status")).to_contain_text("2 gained")
    button(page, "Undo").click()
    expect(page.locator("#map-status")).to_contain_text("2 lost")
    button(page, "Redo").click()
    page.get_by_label("Sleep in dataset trial: soft").click()
    expect_text(page, "hard")
    saved(page, path)
    assert path.read_text() == STUDY.replace("trial: {}", "trial: {hard: [Sleep]}")
    button(page, "Add a domain").click()
    name_it(page, "Name of the domain", "paris")
    page.get_by_label("Drug in domain paris").click()
    page.get_by_role("rowheader", name="trial").click()
    page.locator("#row-domain").select_option("paris")
    page.get_by_label("linear mixing").check()
    expect_text(page, "mixing")
    study = saved(page, path)
    assert (study.mechanism("trial", "Drug").kind, study.assume.mixing) == ("shift", "linear")


def test_the_graph_and_the_grids_work_by_keyboard(visit):
    page, path = visit(STUDY)
    button(page, "Sleep").focus()
    for key in ("u", "Enter", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect_text(page, "Sleep <-> Drug")
    for key in ("v", "Shift+ArrowDown", "F2"):
        page.keyboard.press(key)
    name_it(page, "Name of the latent", "Dose")
    expect_text(page, "Dose [pos=")
    page.get_by_label("Sleep in dataset plain").focus()
    for key in ("ArrowDown", "End", "Enter", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_label("Seizures in dataset trial: hard")).to_be_focused()
    page.locator('#map-grid [tabindex="0"]').focus()
    for key in ("ArrowDown", "Enter", "g"):
        page.keyboard.press(key)
    expect(page.locator("#reason article")).to_contain_text("Dose")
    button(page, "Sleep causes Dose").press("Delete")
    expect_text(page, "Sleep; Dose -> Seizures")
    assert saved(page, path).goals == {"Dose": ("Sleep",)}


def test_mistakes_are_shown_in_place_and_lose_nothing(visit):
    page, _ = visit(STUDY)
    button(page, "Drug").dblclick()
    name_it(page, "Name of the latent", "Sleep")
    expect(page.locator("#graph [role=alert]")).to_contain_text("already a latent called 'Sleep'")
    expect(page.get_by_label("Name of the latent")).to_have_value("Sleep")
    for name in ("Cause", "Seizures", "Sleep"):
        button(page, name).click()
    expect(page.locator("#graph [role=alert]")).to_contain_text("remove or reverse")
    expect(page.locator(".edge.on-cycle")).to_have_count(2)
    expect(page.locator("#text")).to_have_value(STUDY)
    page.fill("#text", broken := STUDY.replace("trial: {}", "trial: {hard: [Drugs]}"))
    expect(page.locator("#source [role=alert]")).to_contain_text(re.compile("Line 6.*did you mean 'Drug'"))
    expect(page.locator("#map-status")).to_contain_text("Out of date")
    page.reload()
    expect(page.locator("#text")).to_have_value(broken)
    button(page, "Undo").click()
    expect(page.locator("#map-status")).to_contain_text("0 of 6 proved")


def test_a_slow_map_blocks_no_edit_and_is_never_shown_as_current(visit):
    page, _ = visit(STUDY)
    held, held_proofs = [], []
    page.route("**/api/map", lambda route: held.append(route))
    page.route("**/api/proofs", lambda route: held_proofs.append(route))
    for latent in ("Sleep", "Drug"):
        with page.expect_request("**/api/proofs"):
            page.get_by_label(f"{latent} in dataset trial").click()
    expect_text(page, "soft: [Sleep, Drug]")
    held[0].continue_()  # its study would have two proofs
    expect(page.locator("#map-status")).to_have_text("Updating…")
    held_proofs[1].continue_()
    expect(page.locator("#map-status")).to_have_text("0 of 6 proved")
    expect(page.get_by_label("Drug from Sleep: unproved")).to_be_visible()
    expect(page.locator("#map")).to_contain_text("Still looking for counterexamples")
    held[1].continue_()
    expect(page.get_by_label("Drug from Sleep: entangled")).to_be_visible()
    page.unroute_all()


def test_a_file_that_changed_on_disk_is_not_overwritten_unasked(visit):
    page, path = visit(STUDY)
    page.fill("#text", mine := f"{STUDY}# mine\n")
    path.write_text(theirs := f"{STUDY}# theirs\n")
    page.reload()
    button(page, "Save").click()
    button(page, "Load the file").click()
    expect(page.locator("#text")).to_have_value(theirs)
    button(page, "Undo").click()
    path.write_text(later := f"{STUDY}# later\n")
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("changed on disk")
    assert path.read_text() == later
    button(page, "Overwrite it with my version").click()
    expect(page.locator("#file-status")).to_have_text("Saved")
    assert path.read_text() == mine


def test_a_pasted_graphs_names_stay_text_and_are_exported(visit):
    page, path = visit(STUDY)
    name = "<img src=x onerror=alert(1)>"
    button(page, "Paste").click()
    page.get_by_label("The graph’s text").fill(f'digraph {{ "{name}" -> __proto__ }}')
    button(page, "Use this graph").click()
    page.get_by_label(f"{name} from __proto__").click()
    expect(page.locator("#reason article")).to_contain_text(name)
    assert page.locator("main img").count() == 0
    downloads = []
    for choice in ("The report", "Pictures as SVG"):
        button(page, "Export").click()
        with page.expect_download(timeout=120_000) as download:
            page.get_by_role("button", name=choice).click()
        downloads.append(download.value.path())
    assert "__proto__" in downloads[0].read_text()
    assert "map_matrix.svg" in zipfile.ZipFile(downloads[1]).namelist()
    assert list(path.parent.iterdir()) == [path]
