"""The time and the size of the report of a large screen; or the manual's pictures of reports, which need Chromium.

python -m benchmarks.reporting [pictures]
"""

import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import latentmap as lm
from benchmarks.harness import Stopwatch, measured, print_table
from latentmap.simulation.screens import simulate_screen

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def page(conditions, factors, features):
    """From the model's folder to the page, with all of `evaluate`. The fit is not timed."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        screen = simulate_screen(conditions, factors, features, idle=0, units=4, control_units=400, effect=10)
        study = screen.save(folder)
        lm.fit(study, out=folder / "model", progress=False)
        with Stopwatch() as watch:
            path = lm.report(study, folder / "report.html", model=folder / "model")
        return {"seconds": watch.seconds, "cpu": watch.cpu, "mb": path.stat().st_size / 1e6}


def with_a_wrong_target(folder):
    hard = {f"{latent}{n}": {"hard": [latent]} for latent in "ABC" for n in (1, 2)}
    true = lm.Study.from_dict({"graph": "A -> B -> C", "datasets": {"plain": {}} | hard})
    world = {"mixing": "sensors", "effects": "mild", "sensor_noise": 0.4, "features": 30, "seed": 100}
    stated = lm.simulate(true, 1000, **world).save(folder).to_dict()
    stated["datasets"]["C1"]["hard"] = ["A"]
    lm.Study.from_dict(stated).save(folder / "stated.yaml")
    return folder / "stated.yaml"


def pictures():
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.set_viewport_size({"width": 1100, "height": 680})
        screen = simulate_screen(6, 3, units=4, control_units=40, opposed=0.2, seed=100).save(folder)
        for picture, study in {"report": with_a_wrong_target(folder / "wrong"), "report-effects": screen}.items():
            model = lm.fit(study, learner="linear", progress=False)
            tab.goto(lm.report(study, folder / f"{picture}.html", model=model).as_uri())
            tab.add_style_tag(content="nav { position: static; }")
            (tab.locator("#effects") if study is screen else tab).screenshot(path=IMAGES / f"{picture}.png")


def main():
    rows = measured("reporting", page, [[100, 20, 300], [1000, 200, 500]])
    header = ["Conditions", "Factors", "Features", "Seconds", "CPU seconds", "MB"]
    print_table(header, [[*row["case"], row["seconds"], row["cpu"], row["mb"]] for row in rows])


if __name__ == "__main__":
    pictures() if sys.argv[1:] == ["pictures"] else main()
