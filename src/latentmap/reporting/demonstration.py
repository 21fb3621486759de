"""`demo`: the epilepsy study, from its map to a report."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from latentmap import files, outputs
from latentmap.errors import needing_learn
from latentmap.evaluation.evaluating import Evaluation, evaluate
from latentmap.reporting.page import report
from latentmap.simulation.simulator import simulate
from latentmap.study.examples import example


@dataclass(frozen=True)
class Demonstration:
    evaluation: Evaluation
    report: Path


def demo(
    out: files.PathLike = "latentmap-demo", *, rows: int = 10_000, force: bool = False, progress: bool = True
) -> Demonstration:
    """Simulate, fit, score and report. The study, its data, the model and the page stay in `out`.

    Args:
        out: The folder.
        rows: For each dataset.
        force: Replace earlier output.
        progress: Show a progress bar on standard error.
    """
    with needing_learn():
        from latentmap.learning.fitting import fit

    folder = outputs.require_folder(out, force=force)
    study = simulate(example("epilepsy"), rows).save(folder, force=force)
    model = fit(study, out=folder / "model", force=force, time_limit=80, progress=progress)
    return Demonstration(evaluate(model), report(study, folder / "report.html", model=model, force=force).resolve())
