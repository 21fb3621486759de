"""The commands that make something to look at."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import latentmap as lm
from latentmap.cli.common import AsJson, DropMissing, Force, StudyFile, show

OptionalModel = Annotated[Path | None, typer.Option("--model", metavar="MODEL", help="Also show this fitted model.")]


def draw(
    study: StudyFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the pictures.")],
    model: OptionalModel = None,
    kind: Annotated[Literal["svg", "png", "pdf"], typer.Option("--format", help="Of the files.")] = "svg",
    drop_missing: DropMissing = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write the diagram, the design and the map as pictures; with a model, its curves and scores too.

    Example: latentmap draw study.yaml --out pictures --format pdf
    """
    loaded, fitted = lm.Study.load(study), lm.Model.load(model) if model else None
    lm.pictures.require_folder(loaded, out, model=fitted, kind=kind, force=force)
    evaluation = lm.evaluate(fitted, loaded, drop_missing=drop_missing) if fitted and loaded.truth else None
    paths = lm.pictures.save_all(lm.identify(loaded), out, model=fitted, evaluation=evaluation, kind=kind, force=force)
    show(as_json, {"written": list(map(str, paths))}, "\n".join(map(str, paths)))


def report(
    study: StudyFile,
    out: Annotated[Path, typer.Option(metavar="R.html", help="The page to write.")],
    model: OptionalModel = None,
    drop_missing: DropMissing = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write one page, which works offline, with the map and every proof.

    Example: latentmap report data/study.yaml --model model --out report.html
    """
    lm.report(
        lm.Study.load(study), out, model=lm.Model.load(model) if model else None, drop_missing=drop_missing, force=force
    )
    show(as_json, {"report": str(out)}, out)


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the data, the model and the page.")] = Path(
        "latentmap-demo"
    ),
    rows: Annotated[int, typer.Option(help="For each dataset.")] = 10_000,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Take the epilepsy study from its map, through a simulation and a fit, to a report.

    Example: latentmap demo --out my-demo
    """
    done = lm.demo(out, rows=rows, force=force)
    content = done.evaluation.to_json() | {"report": str(done.report)}
    show(as_json, content, f"{done.evaluation.map}\n\n{done.evaluation}\n\nThe report:\n{done.report}")
