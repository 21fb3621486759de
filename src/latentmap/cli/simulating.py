"""The command that makes up data."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import latentmap as lm
from latentmap.cli.common import AsJson, Force, Seed, StudyFile, show


def simulate(
    study: StudyFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the data, and a study.yaml that points to it.")],
    rows: Annotated[int, typer.Option(help="For each dataset.")] = 10_000,
    seed: Seed = 0,
    mixing: Annotated[
        Literal["tanh", "linear", "coupling", "sensors", "saturating", "network"],
        typer.Option(help="From latents to features. The last three are for many noisy features."),
    ] = "tanh",
    layers: Annotated[int, typer.Option(help="Of the mixing.")] = 2,
    mechanisms: Annotated[Literal["linear", "nonlinear"], typer.Option(help="From causes to effects.")] = "linear",
    noise: Annotated[Literal["gaussian", "non-gaussian"], typer.Option(help="Of the latents.")] = "gaussian",
    features: Annotated[int | None, typer.Option(help="How many. By default, it goes by the latents.")] = None,
    sensor_noise: Annotated[float, typer.Option(help="As a share of each feature's standard deviation.")] = 0.0,
    nuisance: Annotated[int, typer.Option(help="Further sources of variation, which no dataset changes.")] = 0,
    effects: Annotated[Literal["strong", "mild"], typer.Option(help="`mild` suits long chains of causes.")] = "strong",
    depth: Annotated[float | None, typer.Option(help="For counts: the median total of a row.")] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Draw data from a random model of the study, with the truth beside it.

    Example: latentmap simulate study.yaml --out data --rows 5000
    """
    from latentmap.simulation.simulator import require_folder  # numpy is slow to import

    loaded = lm.Study.load(study)
    require_folder(loaded, out, force)
    lm.simulate(
        loaded,
        rows,
        seed=seed,
        mixing=mixing,
        layers=layers,
        mechanisms=mechanisms,
        noise=noise,
        features=features,
        sensor_noise=sensor_noise,
        nuisance=nuisance,
        effects=effects,
        depth=depth,
    ).save(out, force=force)
    show(as_json, {"study": str(out / "study.yaml")}, out / "study.yaml")
