"""The command that judges a model."""

from pathlib import Path
from typing import Annotated

import typer

import latentmap as lm
from latentmap.cli.common import NOT_PROVED, AsJson, DropMissing, ModelFolder, show


def evaluate(
    model: ModelFolder,
    study: Annotated[
        Path | None, typer.Argument(help="A study that names the data. By default, that of the fit.")
    ] = None,
    strict: Annotated[
        bool,
        typer.Option(
            "--strict",
            help="Exit with 1 if a latent is contradicted, if one with a proof is not supported, or if none has one.",
        ),
    ] = False,
    drop_missing: DropMissing = False,
    as_json: AsJson = False,
) -> int:
    """Say what each latent of a model may be used for, and score it where the truth is known.

    Example: latentmap evaluate model
    """
    result = lm.evaluate(model, study, drop_missing=drop_missing, progress=True)
    show(as_json, result.to_json(), result)
    return NOT_PROVED if strict and not result.supported else 0
