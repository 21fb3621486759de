"""The command that drafts a study from a screen."""

from pathlib import Path
from typing import Annotated

import typer

import latentmap as lm
from latentmap import outputs
from latentmap.cli.common import AsJson, Force, Layout, layout_keys, only_one, show
from latentmap.errors import LatentmapError, Place, needing_learn


def discover(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A table or an .h5ad file.", readable=False)],
    by: Annotated[str, typer.Option(metavar="COLUMN", help="The column that names each row's condition.")],
    control: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VALUE", help="The label of the untreated rows, or a pattern such as 'NT-*'. Can be repeated."
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="STUDY", help="Write the drafted study here.")] = None,
    unit: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="What was treated or sampled independently: a well, a donor."),
    ] = None,
    dose: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of doses.")] = None,
    domain: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The cell type or site, between which effects may differ.")
    ] = None,
    differences: Annotated[
        bool, typer.Option("--differences", help="Each row is already a change against a control.")
    ] = False,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of labels, joined by the rows' ids.", readable=False)
    ] = None,
    covariate: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Remove this column's effect. Can be repeated.")
    ] = None,
    counts: Annotated[bool, typer.Option("--counts", help="The features are raw counts.")] = False,
    hard: Annotated[
        bool, typer.Option("--hard", help="Each condition cuts its factor off from its causes: estimate edges.")
    ] = False,
    latents: Annotated[int | None, typer.Option(metavar="N", help="The number of factors, if you know it.")] = None,
    picture: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the draft as SVG, PNG or PDF.")] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="This column is no feature. Can be repeated.")
    ] = None,
    part: Annotated[str | None, typer.Option(help="The sheet, layer or embedding with the features.")] = None,
    layout: Layout = None,
    min_rows: Annotated[int, typer.Option(metavar="N", help="Leave out conditions with fewer rows.")] = 0,
    drop_missing: Annotated[
        bool, typer.Option("--drop-missing", help="Leave out rows that lack a value, or a covariate or the like.")
    ] = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Draft a study from one file with a column of conditions.

    Example: latentmap discover screen.h5ad --by knockout --control non-targeting --counts --out study.yaml
    """
    with needing_learn():
        from latentmap.discovery.draft import STUDY_SUFFIXES

    reads = [data, *filter(None, [labels])]
    if out:
        out = outputs.require_file(out, force=force, reads=reads, suffixes=STUDY_SUFFIXES)
    if picture:
        picture = outputs.require_file(picture, force=force, reads=reads, suffixes=(".svg", ".png", ".pdf"))
        if out and out.resolve() == picture.resolve():
            raise LatentmapError("the study and the picture would be one file", "name two", Place(str(out)))
    draft = lm.discover(
        data,
        by,
        control,
        covariates=covariate or (),
        counts=counts,
        hard=hard,
        latents=latents,
        ignore=ignore or (),
        part=part,
        layout=layout_keys(layout),
        min_rows=min_rows,
        drop_missing=drop_missing,
        unit=only_one("--unit", unit, "name one; a plate is a --covariate") if unit else None,
        dose=dose,
        domain=domain,
        differences=differences,
        labels=labels,
    )
    written = out if draft.latents else None
    if written:
        draft.save(written, force=force)
    if picture:
        lm.pictures.save(lm.pictures.draft(draft), picture, force=force)
    if written:
        ending = f"The study is in {written}."
    else:
        ending = "Add --out STUDY to write the study." if draft.latents else "No study was written."
    if picture:
        ending += f" The picture is in {picture}."
    show(as_json, draft.to_json() | {"study": written and str(written)}, f"{draft}\n\n{ending}")
