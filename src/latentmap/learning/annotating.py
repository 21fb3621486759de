"""What a model adds to an AnnData, laid out as scanpy lays out its own embeddings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from latentmap.data.columns import numbered
from latentmap.data.formats.annotated import element, split_key
from latentmap.data.matching import MatchedRows
from latentmap.learning import generating
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.parts import Parts
from latentmap.stats.matrices import Array
from latentmap.version import __version__

LATENTS, LOADINGS, RECORD = "obsm/X_latentmap", "varm/latentmap", "uns/latentmap"


def elements(parts: Parts, latents: Array, options: Mapping[str, Any]) -> dict[str, Any]:
    """The latents, and the record of what they are. `options` are those with which they were encoded."""
    stated = {name: value for name, value in options.items() if value is not None}
    record = {
        "columns": np.array(parts.columns, dtype=object),
        "reliability": parts.fit.measurement.reliability(parts.fit.prior),
        "params": stated | {"version": __version__},
    }
    return {LATENTS: latents, RECORD: record}


def gene_loadings(parts: Parts, matched: MatchedRows, genes: pd.Index) -> dict[str, Array | None]:
    """A row for each of the `genes`, of zeros where it is no feature.

    None, which removes an earlier model's, if no feature is a gene. An embedding has none, whatever its names.
    """
    table, positions, key = matched.table, np.array(matched.positions), split_key(matched.table.key or "")[1]
    if key.startswith("obsm/"):
        return {LOADINGS: None}
    places = positions
    if table.matrix is None or key == "raw/X":
        places = pd.Index(numbered(list(map(str, genes)))).get_indexer(list(map(table.title, positions)))
    is_gene = (places >= 0) & (positions < (len(table.columns) if table.matrix is None else table.matrix.shape[1]))
    loadings = np.zeros((len(genes), len(parts.columns)))
    loadings[places[is_gene]] = generating.loadings(parts).T[is_gene]
    return {LOADINGS: loadings if is_gene.any() else None}


def add_to(cells: Any, parts: Parts, given: Given, latents: Array, options: Mapping[str, Any]) -> None:
    """Annotate an AnnData in place; of a MuData, the modality that was read."""
    added = elements(parts, latents, options) | {LOADINGS: None}
    if given.matched:
        cells = element(cells, split_key(given.matched.table.key or "")[0])
        added |= gene_loadings(parts, given.matched, cells.var_names)
    for key, value in added.items():
        group, name = key.split("/")
        if value is None:
            getattr(cells, group).pop(name, None)
        else:
            getattr(cells, group)[name] = value
