"""`encode_file`: the latents of a file's rows, as a table or in an AnnData."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from latentmap import files
from latentmap.data import reading, writing
from latentmap.data.columns import folded
from latentmap.data.formats import saving_annotated
from latentmap.data.images import FileImages
from latentmap.data.matching import MatchedRows
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place
from latentmap.learning import annotating
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.exporting.tables import (
    as_file,
    guarded,
    named_ids,
    read_rows,
    with_columns,
    with_names,
)
from latentmap.learning.model import Model, as_model, parts_of
from latentmap.learning.new_batches import NewBatches
from latentmap.learning.opening import usual_part
from latentmap.learning.parts import Parts
from latentmap.learning.summarising import responded
from latentmap.stats.matrices import Array
from latentmap.study.sources import LayoutKeys

_NAME_OF_AN_ID = re.compile(r"(?:.*[\W_])?id")


class _Encoded(NamedTuple):
    given: Given
    latents: Array
    added: dict[str, pd.Series]


def encode_file(
    model: Model | files.PathLike,
    file: files.PathLike,
    out: files.PathLike,
    *,
    dataset: str | None = None,
    unbiased: bool = False,
    keep: str | Sequence[str] = (),
    part: str | None = None,
    layout: LayoutKeys | None = None,
    drop_missing: bool = False,
    force: bool = False,
    responders: bool = False,
    control: str | Sequence[str] | None = None,
) -> int:
    """Write the latents of each row or image, and return their number. Text files may be larger than the memory.

    Args:
        model: A model, or its folder.
        file: The rows or images.
        out: A table gets a column for each coordinate, and then the rows' ids. An .h5ad file gets all of the input,
            and what `Model.annotate` adds.
        dataset: As in `Model.encode`.
        unbiased: As in `Model.encode`.
        keep: Columns of the input that a table also gets, at its end.
        part: The sheet, array, layer or embedding to read.
        layout: Any of `encoding`, `separator`, `decimal` and `header`, as under a study's `data`.
        drop_missing: Leave out rows with a missing value. In a copy of an .h5ad file they stay, with NaN as latents.
        force: Replace earlier output.
        responders: Add the column `responded`: each row's probability of having responded to its condition. It is 0
            for a control, and missing where a weak shift of all rows cannot be told from a strong one of few.
        control: The labels of a new batch's control rows, as in `Model.encode`. The file is then read twice.
    """
    model, source, keep = as_model(model), as_file(file), [keep] if isinstance(keep, str) else list(keep)
    parts = parts_of(model)
    path = guarded(out, force, [*model.reads, source])
    parts.regime_to_encode(dataset, unbiased)
    if (keep or responders) and writing.is_array_name(path):
        raise LatentmapError("an array has no place for further columns", "write .csv or .parquet", Place(str(path)))
    parts.warn_if_unfinished()
    is_anndata, part = saving_annotated.is_anndata_name(path), part or usual_part(model.study, source)
    options: dict[str, Any] = {"part": part, "layout": layout, "drop_missing": drop_missing}
    read = partial(read_rows, parts, source, **options, in_pieces=not is_anndata, may_be_new=control is not None)
    pieces = read() if control is None else map(NewBatches.fit(parts, read(), control, dataset).corrected, read())
    lengths: list[int] = []

    def encoded() -> Iterator[_Encoded]:
        for given in pieces:
            _kept(given, keep)  # refuses an unknown column before the work
            lengths.append(len(given))
            added = {"responded": pd.Series(responded(parts, given, dataset))} if responders else {}
            yield _Encoded(given, parts.encoded(given, dataset, unbiased), added)

    if is_anndata:
        [whole] = encoded()
        _write_anndata(path, source, parts, whole, {"dataset": dataset, "unbiased": unbiased})
    else:
        writing.write_pieces(path, _tables(path, parts, encoded(), keep))
    return sum(lengths)


def _tables(path: Path, parts: Parts, encoded: Iterable[_Encoded], keep: list[str]) -> Iterator[Table]:
    for number, (given, latents, added) in enumerate(encoded):
        if number == 0 and given.matched and _starts_with_ids(given.matched):
            keep = [given.matched.table.title(0), *keep]
        table = Table.of_array(latents, str(path), parts.columns)
        if not writing.is_array_name(path):
            table = with_columns(table, dict([*added.items(), *_ids(given), *_kept(given, keep)]).items())
        # With its layout, a text file's column becomes numbers where the format has types and that alters nothing.
        yield replace(table, layout=given.matched.table.layout) if given.matched and writing.has_types(path) else table


def _ids(given: Given) -> list[tuple[str, pd.Series]]:
    if isinstance(given.features, FileImages):
        return [("file", pd.Series(given.features.names))]
    return named_ids(given.matched.table) if given.matched else []


def _starts_with_ids(matched: MatchedRows) -> bool:
    """Whether a table without an index has a first column that names each row, such as `sample` or `patient_id`."""
    table = matched.table
    if table.ids is not None or table.names is None or table.matrix is not None or 0 in matched.positions:
        return False
    is_named_so = bool(_NAME_OF_AN_ID.fullmatch(folded(table.title(0))))
    return is_named_so or (table.is_text(0) and table.column(0).is_unique)


def _kept(given: Given, keep: list[str]) -> list[tuple[str, pd.Series]]:
    if given.matched is None:
        if keep:
            raise LatentmapError("images have no columns to keep", "leave that out; the output names each image's file")
        return []
    table = given.matched.table
    ids = dict(named_ids(table))
    positions = [table.position(name) for name in keep if table.has(name) or name not in ids]
    return [(table.title(position), table.column(position)) for position in positions]


def _write_anndata(path: Path, source: Path, parts: Parts, encoded: _Encoded, options: Any) -> None:
    given, latents, added = encoded
    elements, matched = annotating.elements(parts, latents, options), given.matched
    elements |= {f"obs/{name}": column.to_numpy() for name, column in added.items()}
    if matched is None:
        names = next((column for _, column in _ids(given)), None)
        saving_annotated.write_new(path, replace(Table.of_array(latents[:, :0], str(path)), index=names), [], elements)
    elif reading.format_of(source) == "anndata":
        for key in (annotating.LATENTS, *(f"obs/{name}" for name in added)):
            every_row = np.full((len(latents) + matched.dropped, *elements[key].shape[1:]), np.nan)
            every_row[matched.table.lines - 1], elements[key] = elements[key], every_row
        elements |= annotating.gene_loadings(parts, matched, saving_annotated.genes_in(source))
        saving_annotated.write_amended(path, source, elements)
    else:
        matched = with_names(matched, parts.encoder.features)
        table = matched.table
        if _starts_with_ids(matched):
            table = replace(table, index=table.column(0))
        elements |= annotating.gene_loadings(parts, matched, saving_annotated.genes_of(table, matched.positions))
        saving_annotated.write_new(path, table, matched.positions, elements)
