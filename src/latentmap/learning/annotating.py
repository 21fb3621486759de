"""What a model adds to an AnnData, laid out as scanpy lays out its own embeddings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from latentmap.data.matching import MatchedRows
from latentmap.data.matrices import Array
from latentmap.learning import generating
from latentmap.learning.parts import Parts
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


def gene_loadings(parts: Parts, matched: MatchedRows, genes: pd.Index) -> dict[str, Array]:
    """A row for each of the `genes`, of zeros where it is no feature. Nothing if none is, as in an embedding."""
    from anndata.utils import make_index_unique

    places = make_index_unique(genes.astype(str)).get_indexer([matched.table.title(n) for n in matched.positions])
    is_gene = places >= 0
    if not is_gene.any():
        return {}
    loadings = np.zeros((len(genes), len(parts.columns)))
    loadings[places[is_gene]] = generating.loadings(parts).T[is_gene]
    return {LOADINGS: loadings}
