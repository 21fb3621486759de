"""The command that judges a model."""

from pathlib import Path
from typing import Annotated

import typer

import latentmap as lm
from latentmap.cli.common import AsJson, DropMissing, ModelFolder, show


def evaluate(
    model: ModelFolder,
    study: Annotated[
        Path | None, typer.Argument(help="A study that names the data. By default, that of the fit.")
    ] = None,
    drop_missing: DropMissing = False,
    as_json: AsJson = False,
) -> None:
    """Check a model on held-out rows, and score it where the truth is known.

    Example: latentmap evaluate model
    """
    result = lm.evaluate(lm.Model.load(model), lm.Study.load(study) if study else None, drop_missing=drop_missing)
    show(as_json, result.to_json(), result)
