"""The commands that take a study's data to a model."""

import os
import time
from pathlib import Path
from typing import Annotated, Literal

import typer

import latentmap as lm
from latentmap.cli.common import AsJson, DropMissing, Force, Seed, StudyFile, assignments, show, warn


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
    learner: Annotated[
        Literal["auto", "linear", "neural", "flow"],
        typer.Option(help="`linear` and `neural` model noise, `flow` none. `auto` takes the simplest that fits."),
    ] = "auto",
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="For images: a pretrained network, by its Hugging Face name or its folder.",
        ),
    ] = None,
    prior: Annotated[
        Literal["auto", "linear", "neural"], typer.Option(help="Of the flow. `auto` goes by validation likelihood.")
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
    started, loaded = time.monotonic(), lm.Study.load(study)
    train = lm.fit  # imports torch, which counts against the time limit too
    if time_limit and time_limit > 0:
        time_limit = max(time_limit - (time.monotonic() - started), 0.001)
    each = max((int(text) for text in coordinates or () if text.isdecimal()), default=1)
    named = assignments([text for text in coordinates or () if not text.isdecimal()], loaded.latents)
    sizes = {latent: max(size, each) for latent, size in loaded.dims.items()} | {q: int(n) for q, n in named.items()}
    model = train(
        loaded,
        seed=seed,
        out=out,
        time_limit=time_limit,
        resume=resume,
        force=force,
        device=device,
        learner=learner,
        encoder=encoder,
        prior=prior,
        preset=preset,
        effort=effort,
        coordinates=sizes,
        drop_missing=drop_missing,
    )
    if os.environ.get("RANK", "0") == "0":
        training = {key: value for key, value in model.training.items() if key != "curves"}
        if not training["finished"]:
            warn(["The time limit ended the fit early. The same command with --resume goes on from here."])
        content = {"model": str(out), "may_depend_on": model.map.to_json()["may_depend_on"]} | training
        outcome = "Fitted in" if training["finished"] else "Unfinished after"
        summary = f"{outcome} {training['seconds']:.0f} s ({training['chosen']}): {out}"
        show(as_json, content, f"{training['why']}\n{summary}")
