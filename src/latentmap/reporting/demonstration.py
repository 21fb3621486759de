"""`demo`: the epilepsy study, from its map to a report."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from latentmap import files, outputs
from latentmap.errors import needing_learn
from latentmap.evaluation.evaluating import Evaluation
from latentmap.reporting.page import write_page
from latentmap.simulation.simulator import simulate
from latentmap.study.examples import example


@dataclass(frozen=True)
class Demonstration:
    """What `demo` returns: the `evaluation` of its model, and the path of its `report`."""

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
    page = outputs.require_file(folder / "report.html", force=force, reads=model.reads)
    evaluation = write_page(study, page, model, data=None, drop_missing=False)
    assert evaluation is not None  # the study names its files
    return Demonstration(evaluation, page.resolve())
