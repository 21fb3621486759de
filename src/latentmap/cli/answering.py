"""The commands that say what the conditions did, and what others would do."""

from pathlib import Path
from typing import Annotated

import typer

import latentmap as lm
from latentmap.cli.common import AsJson, Force, ModelFolder, only_one, opened_model, show, split_names, warn
from latentmap.errors import counted, needing_learn


def effects(
    model: ModelFolder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A table.")],
    table: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="Write conditions, units, factors, doses, domains, pairs or responders instead."
        ),
    ] = "effects",
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write each condition's effect on each factor, with its 95% interval.

    Example: latentmap effects model --out effects.csv
    """
    found = lm.effects_file(opened_model(model), out, table=table, force=force)
    show(as_json, {"out": str(out)} | found.to_json(), f"{found}\n\n{counted(found.rows, 'row')}: {out}")


def predict(
    model: ModelFolder,
    combine: Annotated[list[str], typer.Option(metavar="A,B", help="The conditions or datasets that act together.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A table of one row; for images, a .png or an array.")],
    dose: Annotated[float | None, typer.Option(metavar="X", help="By default, each condition's highest.")] = None,
    domain: Annotated[str | None, typer.Option(metavar="NAME", help="Where they act.")] = None,
    intervals: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each feature's change and its 95% interval here.")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write each feature's expected value under a combination, a dose or a domain that need never have been run.

    Example: latentmap predict model --combine diet,trial --out predicted.csv
    """
    with needing_learn():
        from latentmap.learning.model import parts_of
        from latentmap.learning.predicting import known_names

    loaded, text = opened_model(model), only_one("--combine", combine, "give one combination, as --combine A,B")
    names = split_names(text, known_names(parts_of(loaded).whole_study))
    found = lm.predict_file(loaded, out, datasets=names, force=force, dose=dose, domain=domain, intervals=intervals)
    warn(found.warnings)
    ending = f"The prediction: {out}" + (f"\nIts intervals: {intervals}" if intervals else "")
    show(as_json, {"out": str(out)} | found.to_json(), f"{found}\n\n{ending}".lstrip())


def suggest(
    model: ModelFolder,
    factor: Annotated[
        str | None, typer.Option(metavar="NAME", help="Rank by the expected effect on this factor.")
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", help="How many to list.")] = 10,
    as_json: AsJson = False,
) -> None:
    """List the pairs, and the conditions in other domains, that were not run, the most uncertain first.

    Example: latentmap suggest model --top 5
    """
    from latentmap.reporting.terminal.effects import suggestions

    found = opened_model(model).suggest(factor, top)
    records = found.astype(object).where(found.notna(), None).to_dict("records")
    show(as_json, {"suggestions": records}, suggestions(found, factor))
