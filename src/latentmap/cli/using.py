"""The commands that put a model to use."""

from pathlib import Path
from typing import Annotated

import typer

import latentmap as lm
from latentmap.cli.common import AsJson, DropMissing, Force, ModelFolder, Seed, assignments, show, warn
from latentmap.errors import counted, listed

DataFile = Annotated[Path, typer.Argument(help="A table, an array, or a folder of images.")]
OutFile = Annotated[Path, typer.Option(metavar="FILE", help="Its name picks the format; images may go to a folder.")]
DatasetName = Annotated[str, typer.Option(metavar="NAME", help="The dataset whose mechanisms apply.")]
Part = Annotated[str | None, typer.Option(help="The sheet, array, layer or embedding to read.")]


def encode(
    model: ModelFolder,
    file: DataFile,
    out: OutFile,
    dataset: Annotated[str | None, typer.Option(metavar="NAME", help="Use this dataset's prior for every row.")] = None,
    unbiased: Annotated[bool, typer.Option("--unbiased", help="Use no prior: no leak on average, more noise.")] = False,
    part: Part = None,
    drop_missing: DropMissing = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write the learned latents of each row or image.

    Example: latentmap encode model data/boston.csv --out latents.csv
    """
    loaded = lm.Model.load(model)
    rows = lm.encode_file(
        loaded, file, out, dataset=dataset, unbiased=unbiased, part=part, drop_missing=drop_missing, force=force
    )
    show(as_json, {"out": str(out), "rows": rows, "columns": loaded.columns}, f"{counted(rows, 'row')}: {out}")


def edit(
    model: ModelFolder,
    file: DataFile,
    dataset: DatasetName,
    out: OutFile,
    set_to: Annotated[
        list[str] | None, typer.Option("--set", metavar="Q=X", help="In `encode`'s units. Repeatable.")
    ] = None,
    shift: Annotated[list[str] | None, typer.Option(metavar="Q=DX", help="In `encode`'s units. Repeatable.")] = None,
    propagate: Annotated[
        bool, typer.Option(help="Let the change flow on to descendants, or hold the rest fixed.")
    ] = True,
    part: Part = None,
    drop_missing: DropMissing = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write the rows or images as they would have been, had some latents been different.

    Example: latentmap edit model data/trial.csv --dataset trial --shift Drug=1 --out edited.csv
    """
    loaded = lm.Model.load(model)
    values, shifts = (assignments(texts or [], (*loaded.study.latents, *loaded.columns)) for texts in (set_to, shift))
    at_risk = loaded.unprotected([*values, *shifts], dataset=dataset, propagate=propagate)
    warn(
        [f"The map does not protect {listed(at_risk, most=30)}: the true factor may move with this edit."]
        * bool(at_risk)
    )
    written = lm.edit_file(
        loaded,
        file,
        out,
        dataset=dataset,
        set=values,
        shift=shifts,
        propagate=propagate,
        part=part,
        drop_missing=drop_missing,
        force=force,
    )
    show(
        as_json,
        {"out": str(out), "written": list(map(str, written)), "unprotected": at_risk},
        "\n".join(map(str, written)),
    )


def sample(
    model: ModelFolder,
    dataset: DatasetName,
    out: OutFile,
    rows: Annotated[int, typer.Option(help="How many to draw.")] = 1000,
    seed: Seed = 0,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Draw new rows or images from a dataset's learned distribution.

    Example: latentmap sample model --dataset trial --rows 500 --out new.csv
    """
    lm.sample_file(lm.Model.load(model), out, dataset=dataset, rows=rows, seed=seed, force=force)
    show(as_json, {"out": str(out), "rows": rows}, f"{counted(rows, 'row')}: {out}")
