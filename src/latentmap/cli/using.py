"""The commands that put a model to use."""

from pathlib import Path
from typing import Annotated

import typer

import latentmap as lm
from latentmap.cli.common import (
    AsJson,
    DropMissing,
    Force,
    Layout,
    ModelFolder,
    Seed,
    assignments,
    layout_keys,
    only_one,
    opened_model,
    show,
    split_names,
    warn,
)
from latentmap.errors import counted

DataFile = Annotated[Path, typer.Argument(help="A table, an array, or a folder of images.")]
OutFile = Annotated[Path, typer.Option(metavar="FILE", help="Its name picks the format; images may go to a folder.")]
Part = Annotated[str | None, typer.Option(help="The sheet, array, layer or embedding to read.")]

_ONE_DATASET = "name one dataset; `sample` and `predict` can combine several"


def encode(
    model: ModelFolder,
    file: DataFile,
    out: OutFile,
    dataset: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Use this dataset's prior for every row.")
    ] = None,
    unbiased: Annotated[bool, typer.Option("--unbiased", help="Use no prior: right on average, noisier rows.")] = False,
    control: Annotated[
        list[str] | None,
        typer.Option(metavar="[COLUMN=]LABEL", help="A new batch's control rows, which tell its offset. Repeatable."),
    ] = None,
    responders: Annotated[
        bool, typer.Option("--responders", help="Add each row's probability of having responded to its condition.")
    ] = False,
    keep: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Copy this column too. Repeatable.")] = None,
    part: Part = None,
    layout: Layout = None,
    drop_missing: DropMissing = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write the learned latents of each row or image.

    Example: latentmap encode model data/boston.csv --out latents.csv
    """
    loaded = opened_model(model)
    rows = lm.encode_file(
        loaded,
        file,
        out,
        dataset=only_one("--dataset", dataset, _ONE_DATASET) if dataset else None,
        unbiased=unbiased,
        keep=keep or (),
        responders=responders,
        control=control or None,
        part=part,
        layout=layout_keys(layout),
        drop_missing=drop_missing,
        force=force,
    )
    show(as_json, {"out": str(out), "rows": rows, "columns": loaded.columns}, f"{counted(rows, 'row')}: {out}")


def loadings(
    model: ModelFolder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A table; for images, a .png or an array.")],
    top: Annotated[int, typer.Option(help="How many features to show for each latent.")] = 6,
    weights: Annotated[
        bool, typer.Option("--weights", help="Write how much each feature weighs in each latent's estimate instead.")
    ] = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write how much each latent moves each feature, and show the features that it moves most.

    Example: latentmap loadings model --out loadings.csv
    """
    loaded = opened_model(model)
    found = lm.loadings_file(loaded, out, top=top, force=force, weights=weights)
    text = found if found.by_column else f"One image for each latent, in this order: {', '.join(loaded.columns)}"
    show(as_json, {"out": str(out)} | found.to_json(), f"{text}\n\nAll {'weights' if weights else 'loadings'}: {out}")


def edit(
    model: ModelFolder,
    file: DataFile,
    dataset: Annotated[list[str], typer.Option(metavar="NAME", help="The dataset whose mechanisms apply.")],
    out: OutFile,
    set_to: Annotated[
        list[str] | None, typer.Option("--set", metavar="Q=X", help="In `encode`'s units. Repeatable.")
    ] = None,
    shift: Annotated[list[str] | None, typer.Option(metavar="Q=DX", help="In `encode`'s units. Repeatable.")] = None,
    propagate: Annotated[
        bool, typer.Option(help="Let the change flow on to descendants, or hold the rest fixed.")
    ] = True,
    part: Part = None,
    layout: Layout = None,
    drop_missing: DropMissing = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write the rows or images as they would have been, had some latents been different.

    Example: latentmap edit model data/trial.csv --dataset trial --shift Drug=1 --out edited.csv
    """
    loaded, name = opened_model(model), only_one("--dataset", dataset, _ONE_DATASET)
    values, shifts = (assignments(texts or [], (*loaded.study.latents, *loaded.columns)) for texts in (set_to, shift))
    at_risk = loaded.unprotected([*values, *shifts], dataset=name, propagate=propagate)
    warn(loaded.edit_warnings([*values, *shifts], dataset=name, propagate=propagate))
    written = lm.edit_file(
        loaded,
        file,
        out,
        dataset=name,
        set=values,
        shift=shifts,
        propagate=propagate,
        part=part,
        layout=layout_keys(layout),
        drop_missing=drop_missing,
        force=force,
    )
    paths = list(map(str, written))
    show(as_json, {"out": str(out), "written": paths, "unprotected": at_risk}, "\n".join(paths))


def sample(
    model: ModelFolder,
    dataset: Annotated[list[str], typer.Option(metavar="NAME", help="Repeat it to let interventions act together.")],
    out: OutFile,
    rows: Annotated[int, typer.Option(help="How many to draw.")] = 1000,
    seed: Seed = 0,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Draw new rows or images from a dataset's learned distribution.

    Example: latentmap sample model --dataset trial --rows 500 --out new.csv
    """
    loaded = opened_model(model)
    names = [name for text in dataset for name in split_names(text, loaded.datasets)]
    lm.sample_file(loaded, out, dataset=names, rows=rows, seed=seed, force=force)
    show(as_json, {"out": str(out), "rows": rows}, f"{counted(rows, 'row')}: {out}")
