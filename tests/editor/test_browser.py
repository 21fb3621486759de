"""The jobs of someone who designs a study, done with real key presses and pointer moves."""

import re
import shutil
import zipfile
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

import latentmap as lm

PROGRAMS = {"chromium": ("chromium", "chromium-browser", "google-chrome"), "firefox": ("firefox-esr", "firefox")}
in_both_browsers = pytest.mark.parametrize("browser_name", PROGRAMS)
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
def launched():
    """Starts each browser once, with one tab, when a test first needs it."""
    with sync_playwright() as playwright:

        @cache
        def launch(name):
            program = next(filter(None, map(shutil.which, PROGRAMS[name])), None)
            if not program:
                pytest.skip(f"there is no {name} on the PATH")
            channel = "moz-firefox" if name == "firefox" else None  # Mozilla's own build, and not Playwright's
            browser = playwright[name].launch(executable_path=program, channel=channel)
            return browser.new_context(viewport={"width": 1280, "height": 680}).new_page()

        yield launch


@pytest.fixture
def browser_name():
    return "chromium"


@pytest.fixture
def visit(launched, browser_name, served):
    """Opens the editor on a file with this text, or on none. No script may fail, and no request go elsewhere."""
    (address, path), tab, trouble = served, launched(browser_name), []

    def opened(text, in_new_tab=False):
        path.write_text(text) if text else path.unlink(missing_ok=True)
        page = tab.context.new_page() if in_new_tab else tab
        page.goto(address)
        expect(page.locator("#map")).to_have_attribute("aria-busy", "false")
        return page, path

    listeners = {
        "weberror": lambda error: trouble.append(error.error),
        "request": lambda request: request.url.startswith((address, "blob:")) or trouble.append(request.url),
    }
    for event, listener in listeners.items():
        tab.context.on(event, listener)
    yield opened
    for event, listener in listeners.items():
        tab.context.remove_listener(event, listener)
    for page in tab.context.pages[1:]:
        page.close()
    tab.unroute_all()
    tab.evaluate("sessionStorage.clear(); localStorage.clear()")
    assert not trouble


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def name_it(page, field, name):
    expect(page.get_by_label(field)).to_be_focused()
    page.keyboard.type(name)
    page.keyboard.press("Enter")


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=4)
    page.mouse.up()


def retype(field, keys):
    field.click()
    field.page.keyboard.press("Control+a")
    field.page.keyboard.type(keys)


def expect_text(page, words):
    expect(page.locator("#text")).to_have_value(re.compile(re.escape(words)))


def saved(page, path):
    page.keyboard.press("Control+s")
    expect(page.locator("#file-status")).to_have_text("Saved")
    return lm.Study.load(path)


@in_both_browsers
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
    retype(page.get_by_label("Budget"), "12.5")
    expect(page.get_by_label("Budget")).to_have_value("12.5")
    button(page, "Find the cheapest plan").click()
    button(page, "Add to the design").click()
    expect(page.get_by_label(re.compile("Drug from Sleep: disentangled.*goal, gained"))).to_be_visible()
    expect(page.locator("#reason article")).to_contain_text("Datasets needed")
    study = saved(page, path)
    assert study.goals == {"Drug": ("Sleep",)}
    assert lm.identify(study).goals_met


@in_both_browsers
def test_a_typed_name_counts_for_the_next_gesture_and_its_field_follows_the_study(visit):
    page, path = visit(STUDY)
    name, size = page.get_by_label("Name of the latent"), page.get_by_label("Size")
    button(page, "Drug").click()
    retype(name, "Dose")
    assert saved(page, path).latents == ("Sleep", "Dose", "Seizures")
    retype(name, "Pill")
    x, y = centre(button(page, "Dose"))
    drag(page, (x, y), (x, y + 50))
    expect_text(page, "Pill [pos=")
    assert centre(button(page, "Pill")) == pytest.approx((x, y + 50), abs=2)
    retype(name, "Tablet")
    page.mouse.click(x, y + 50)
    expect(button(page, "Tablet")).to_have_attribute("aria-pressed", "true")
    retype(size, "3")
    assert saved(page, path).dims["Tablet"] == 3
    page.keyboard.press("Control+z")
    expect(size).to_have_value("1")
    name.click()
    page.keyboard.press("Control+z")
    expect(name).to_have_value("Pill")
    retype(name, "Sleep")
    page.keyboard.press("Control+s")
    expect(page.locator("#graph [role=alert]")).to_contain_text("already a latent called 'Sleep'")
    expect(page.locator("#file-status")).to_have_text("Unsaved changes")
    page.fill("#text", STUDY)
    expect(name).to_have_value("Drug")


@in_both_browsers
def test_a_pasted_drawing_stays_put_and_the_view_follows_new_latents(visit):
    page, _ = visit(STUDY)
    button(page, "Paste").click()
    retype(page.locator("#pasted"), 'dag{bb="0,0,1,1" A[pos="0.1,0.1"] B[pos="0.9,0.1"] C[pos="0.5,0.6"] A->B->C}')
    button(page, "Use this graph").click()
    expect_text(page, "C [pos=")
    a, b, c = (centre(button(page, name)) for name in "ABC")
    assert b[0] - a[0] > 80 and c[1] - a[1] > 50
    with page.expect_response("**/api/edit"):
        drag(page, b, near := (a[0] + 14, a[1] + 6))
    expect(page.locator("#map")).to_have_attribute("aria-busy", "false")
    places = [number for name in "ABC" for number in centre(button(page, name))]
    assert places == pytest.approx([*a, *near, *c], abs=2)
    page.mouse.wheel(0, -70)
    for name in ("V4", "V5"):
        button(page, "Add a latent").click()
        expect(button(page, name)).to_be_in_viewport(ratio=0.99)


def test_a_double_click_is_one_action(visit):
    """Playwright cannot send Firefox a double click."""
    page, _ = visit(STUDY)
    button(page, "Find the cheapest plan").dblclick()  # Stop takes its place
    expect(button(page, "Add to the design")).to_be_visible()
    button(page, "Examples").click()
    choice = page.get_by_role("button", name="A blank study")
    choice.dblclick(position={"x": 30, "y": 30})  # the graph lies below, where a double click adds a latent
    expect(page.locator("#no-latents")).to_be_visible()
    button(page, "Undo").click()
    expect(page.locator("#text")).to_have_value(STUDY)


@in_both_browsers
def test_each_tab_keeps_its_own_unsaved_work(visit):
    (first, _), (second, _) = visit(STUDY), visit(STUDY, in_new_tab=True)
    expect(second.get_by_text("Also open in another tab")).to_be_visible()
    for page, latent in ((first, "Sleep"), (second, "Drug")):
        page.bring_to_front()
        page.get_by_label(f"{latent} in dataset trial").click()
        expect_text(page, f"soft: [{latent}]")
    assert not second.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    second.close()
    third, _ = visit(STUDY, in_new_tab=True)
    expect_text(third, "soft: [Drug]")
    expect(third.get_by_text("from a tab that was closed")).to_be_visible()
    expect_text(first, "soft: [Sleep]")


@in_both_browsers
def test_a_mistake_is_marked_on_its_line_and_the_page_outlasts_a_lost_connection(visit):
    page, _ = visit(STUDY)
    button(page, "Paste").click()
    page.fill("#pasted", f"```yaml\n{STUDY}```")
    button(page, "Use this graph").click()
    expect_text(page, "```yaml")
    page.focus("#text")
    page.keyboard.press("Control+End")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Home")
    page.keyboard.type("s")
    expect(page.locator("#source [role=alert]")).to_contain_text("Line 8")
    assert (page.locator("#line-mark").bounding_box()["y"] - page.locator("#text").bounding_box()["y"]) // 18 == 7
    page.route("**/*", lambda route: route.abort())
    page.keyboard.press("Backspace")
    expect(page.get_by_text("server does not answer")).to_be_visible()
    page.unroute_all()
    page.get_by_label("Sleep in dataset trial").click()
    expect(page.locator("#map-status")).to_contain_text("2 gained")
    expect(page.get_by_text("server does not answer")).to_be_hidden()


def drafted_screen(conditions=200, factors=6):
    """In the shape that `discover` writes. Every tenth condition is idle."""
    lines = [
        "drafted: true  # estimated from data",
        "data: {file: wells.csv, by: drug, domain: line}",
        "unit: well  # the replicate",
        "dose: micromolar",
        "control: DMSO",
        "ignore: [plate]",
        "conditions: {DMSO: [DMSO-a, DMSO-b]}",
        "graph: |",
        *(f"  Factor{number}  # factor {number}" for number in range(factors)),
        "  Factor0 -> Factor1  # stable",
        "domains:\n  A549: {}\n  MCF7: {shifts: [Factor2]}  # 2.4",
        "datasets:",
    ]
    for number in range(-1, conditions):
        name = "DMSO" if number < 0 else f"drug{number:03}"
        main, other = f"Factor{number % factors}", f"Factor{(number + 2) % factors}"
        soft = [f", soft: [{main}]", f", soft: [{main}, {other}]", f", soft: {{{main}: {name}}}"][number // factors % 3]
        for domain in ("A549", "MCF7"):
            targets = "" if number % 10 == 9 else soft
            lines.append(f"  {name} in {domain}: {{condition: {name}, domain: {domain}{targets}}}  # row {len(lines)}")
    return "\n".join(lines) + "\n"


@in_both_browsers
def test_a_drafted_screen_is_searched_corrected_and_saved_whole(visit):
    page, path = visit(draft := drafted_screen())
    expect(page.locator("#design-summary")).to_have_text("201 conditions in 2 domains · unit: well · dose: micromolar")
    retype(page.get_by_label("Search the design"), "drug187")
    expect(page.locator("#design-summary")).to_have_text("2 of 402 datasets")
    cells = [page.get_by_label(f"Factor{number} in dataset drug187 in A549") for number in (1, 4)]
    drag(page, *map(centre, cells))
    expect(page.get_by_label("Factor4 in dataset drug187 in MCF7: soft")).to_be_visible()
    saved(page, path)
    moved = re.sub(r"(drug187 in .*)Factor1", r"\1Factor4", draft)
    assert path.read_text() == moved != draft
    heads = page.locator("#design").get_by_role("columnheader")
    drag(page, *(centre(heads.filter(has_text=name)) for name in ("Factor5", "Factor4")))
    expect(page.locator("#map-status")).to_contain_text("of 20 proved")
    for key in ("m", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#map-status")).to_contain_text("of 12 proved")
    study = saved(page, path)
    assert (study.unit, study.dose, study.latents[-1]) == ("well", "micromolar", "Factor3")
    assert re.findall("#.*", path.read_text()) == re.findall("#.*", draft)


def test_fragile_proofs_are_marked_as_the_command_marks_them(visit):
    page, path = visit(lm.example("chain").to_yaml())
    caveats = lm.identify(lm.Study.load(path)).caveats
    assert caveats
    expect(page.locator("#map-grid .fragile")).to_have_text(["!"] * len(caveats))
    for (latent, other), caveat in caveats.items():
        expect(page.get_by_label(f"{latent} from {other}: disentangled, but fragile")).to_be_visible()
        expect(page.locator("#reason")).to_contain_text(f"Fragile: these proofs fail {caveat.fails}")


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
    warnings = []
    page.once("dialog", lambda warning: (warnings.append(warning.type), warning.accept()))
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
    assert warnings == ["beforeunload"]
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
