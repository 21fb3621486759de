"""The commands that work on data."""

import math
import os
import time
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

import typer

import latentmap as lm
from latentmap.cli.common import AsJson, DropMissing, Force, ModelFolder, Seed, StudyFile, show, split_name, warn
from latentmap.errors import counted, listed

DataFile = Annotated[Path, typer.Argument(help="A table, an array, or a folder of images.")]
OutFile = Annotated[Path, typer.Option(metavar="FILE", help="Its name picks the format; images may go to a folder.")]
DatasetName = Annotated[str, typer.Option(metavar="NAME", help="The dataset whose mechanisms apply.")]
Part = Annotated[str | None, typer.Option(help="The sheet, array, layer or embedding to read.")]


def check(study: StudyFile, drop_missing: DropMissing = False, as_json: AsJson = False) -> None:
    """Look for what in the data will hurt a fit.

    Example: latentmap check data/study.yaml
    """
    result = lm.check(lm.Study.load(study), drop_missing=drop_missing)
    show(as_json, result.to_json(), result)


def fit(
    study: StudyFile,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The folder for the model and its checkpoints.")],
    seed: Seed = 0,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Then keep the best model so far.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint in MODEL.")] = False,
    device: Annotated[
        Literal["auto", "cpu", "cuda", "mps"], typer.Option(help="`auto` takes CUDA where there is one.")
    ] = "auto",
    prior: Annotated[
        Literal["auto", "linear", "neural"], typer.Option(help="`auto` goes by validation likelihood.")
    ] = "auto",
    preset: Annotated[
        Literal["default", "paper"], typer.Option(help="`paper` is the model of its section 5.1.2.")
    ] = "default",
    effort: Annotated[float, typer.Option(help="Scales the length of all training.")] = 1.0,
    coordinates: Annotated[
        list[str] | None,
        typer.Option(metavar="[Q=]N", help="Learned coordinates for a latent, or for each. Repeatable."),
    ] = None,
    drop_missing: DropMissing = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Learn the representation.

    Example: latentmap fit data/study.yaml --out model --time-limit 120
    """
    started, loaded, train = time.monotonic(), lm.Study.load(study), lm.fit
    if time_limit and time_limit > 0:  # importing torch counts too
        time_limit = max(time_limit - (time.monotonic() - started), 0.001)
    each = max((int(text) for text in coordinates or () if text.isdecimal()), default=1)
    named = _assignments([text for text in coordinates or () if not text.isdecimal()], loaded.latents)
    sizes = {latent: max(size, each) for latent, size in loaded.dims.items()} | {q: int(n) for q, n in named.items()}
    model = train(
        loaded,
        seed=seed,
        out=out,
        time_limit=time_limit,
        resume=resume,
        force=force,
        device=device,
        prior=prior,
        preset=preset,
        effort=effort,
        coordinates=sizes,
        drop_missing=drop_missing,
    )
    if os.environ.get("RANK", "0") == "0":
        training = {key: value for key, value in model.training.items() if key != "curves"}
        warn(["The time limit ended the fit early. --resume goes on from here."] * (not training["finished"]))
        content = {"model": str(out), "may_depend_on": model.map.to_json()["may_depend_on"]} | training
        show(as_json, content, f"Fitted in {training['seconds']:.0f} s ({training['chosen']}): {out}")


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


def encode(
    model: ModelFolder,
    file: DataFile,
    out: OutFile,
    part: Part = None,
    drop_missing: DropMissing = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write the learned latents of each row or image.

    Example: latentmap encode model data/boston.csv --out latents.csv
    """
    loaded = lm.Model.load(model)
    rows = lm.encode_file(loaded, file, out, part=part, drop_missing=drop_missing, force=force)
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
    values, shifts = (_assignments(texts or [], (*loaded.study.latents, *loaded.columns)) for texts in (set_to, shift))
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


def _assignments(texts: list[str], names: Collection[str]) -> dict[str, float]:
    values: dict[str, float] = {}
    for text in texts:
        name, rest = split_name(text, names, "=")
        try:
            value = float(rest or "")
        except ValueError:
            value = math.nan
        if name in values or not math.isfinite(value):
            raise lm.LatentmapError(f"cannot use {text!r}", "write LATENT=NUMBER, once for each latent")
        values[name] = value
    return values
