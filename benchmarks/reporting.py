"""The time and the size of the report of a large screen.

python -m benchmarks.reporting
"""

import tempfile
from pathlib import Path

import latentmap as lm
from benchmarks.harness import Stopwatch, measured, print_table
from latentmap.simulation.screens import simulate_screen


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


def main():
    rows = measured("reporting", page, [[100, 20, 300], [1000, 200, 500]])
    header = ["Conditions", "Factors", "Features", "Seconds", "CPU seconds", "MB"]
    print_table(header, [[*row["case"], row["seconds"], row["cpu"], row["mb"]] for row in rows])


if __name__ == "__main__":
    main()
