"""The time from a click in the editor to the new map on the screen, in Chromium.

python -m benchmarks.design
"""

import random
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.harness import measured, print_table
from benchmarks.random_studies import sparse_graph, with_interventions

SIZES, SEEDS, CHANGES = (12, 100), range(3), 6
START_MS = 3000  # someone looks at the page first, while the workers start
LAPTOP = {"width": 1366, "height": 680}

# Runs in the page, so that none of the test driver's delay is counted. It ends once the frame is painted.
START_CLOCK = """() => {
  const map = document.getElementById("map");
  const until = (isThere) => new Promise((resolve) => addEventListener("pointerup", ({ timeStamp }) => {
    const observer = new MutationObserver(() => {
      if (!isThere()) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - timeStamp)));
    });
    observer.observe(map, { attributeFilter: ["aria-busy"] });
  }, { once: true, capture: true }));
  const isCurrent = () => map.ariaBusy === "false";
  window.elapsed = Promise.all([until(isCurrent), until(() => isCurrent() && map.dataset.partial === "false")]);
}"""


@contextmanager
def editing(study):
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        study.save(path := Path(folder) / "study.yaml")
        command = [sys.executable, "-m", "latentmap", "design", path, "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(viewport=LAPTOP)
                page.goto(server.stdout.readline().strip())
                page.wait_for_selector("#map[aria-busy=false]")
                page.wait_for_timeout(START_MS)
                yield page
            finally:
                server.terminate()


def timed_click(page, target):
    page.evaluate(START_CLOCK)
    target.click()
    return page.evaluate("window.elapsed")


def delays(size, seed):
    rng = random.Random(seed)
    study = with_interventions(sparse_graph(rng, size, size // 10), rng)
    times = {"cell": [], "edge": []}
    with editing(study) as page:
        for dataset in list(study.datasets)[:CHANGES]:
            cell = page.locator(f'[aria-label^="{rng.choice(study.latents[:12])} in dataset {dataset}:"]')
            times["cell"].append(timed_click(page, cell))
        for cause, effect in rng.sample(study.graph.directed, CHANGES):
            page.locator(f'[aria-label="{cause} causes {effect}"]').press("Enter")
            times["edge"].append(timed_click(page, page.locator("#delete-edge")))
    return times


def main():
    rows = []
    for size in SIZES:
        runs = measured("design", delays, [[size, seed] for seed in SEEDS])
        for key, change in (("cell", "a cell of the design"), ("edge", "an edge deleted")):
            stages = zip(*(times for run in runs for times in run[key]), strict=True)
            rows.append([size, change, *(f"{median(times):.0f} ({max(times):.0f})" for times in stages)])
    print_table(["Latents", "Change", "New proofs, median ms (slowest)", "With counterexamples"], rows)


if __name__ == "__main__":
    main()
