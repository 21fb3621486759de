"""MatrixMarket files, with the lists of barcodes and features that Cell Ranger writes beside them."""

from __future__ import annotations

import io
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from latentmap import files, limits
from latentmap.data.formats.annotated import of_genes
from latentmap.data.formats.archives import understood
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place

BANNER = b"%%matrixmarket"
_BYTES_A_VALUE = 8
_LIST = re.compile(r"(.*)(barcodes|features|genes)(.*)\.(?:tsv|txt)(?:\.gz)?", re.IGNORECASE)


def read(path: Path) -> Table:
    """With lists beside it, the matrix has a column for each cell, unless they only fit it the other way round."""
    from scipy.io import mminfo, mmread

    with understood(path, "MatrixMarket"):
        content = files.read_bytes(path)
        height, width, entries = mminfo(io.BytesIO(content))[:3]
        limits.require_plausible_unpacking(_BYTES_A_VALUE * max(height, width, entries), len(content), Place(str(path)))
        matrix = mmread(io.BytesIO(content))
        del content
        barcodes, genes = _list_beside(path, "barcodes"), _list_beside(path, "features", "genes")
    if barcodes is None and genes is None:
        return Table.of_array(matrix, str(path))
    lists = {"cells": barcodes, "genes": genes}
    for oriented in (matrix.T, matrix):
        if all(names is None or len(names) == size for names, size in zip(lists.values(), oriented.shape, strict=True)):
            table = Table.of_array(oriented, str(path)) if genes is None else of_genes(oriented, _var(genes), str(path))
            return table if barcodes is None else replace(table, index=barcodes[0].rename("barcode"))
    named = " and ".join(f"{len(names):,} {kind}" for kind, names in lists.items() if names is not None)
    fix = "keep the three files as Cell Ranger wrote them, or save them as .h5ad"
    raise LatentmapError(
        f"the matrix is {height} × {width}, but the lists beside it name {named}", fix, Place(str(path))
    )


def _list_beside(matrix: Path, *kinds: str) -> pd.DataFrame | None:
    """The list whose name has most words of the matrix's, and no other: GSM1_barcodes.tsv for GSM1_counts.mtx.

    Failing that, a series' only list of genes serves all its samples.
    """
    matches = [match for path in sorted(matrix.parent.glob("[!.]*")) if (match := _LIST.fullmatch(path.name))]
    words = {match[0]: _words(f"{match[1]} {match[3]}") for match in matches if match[2].lower() in kinds}
    own = [name for name in words if words[name] <= _words(matrix.name)]
    own = own or [name for name in words if len(words) == 1 and "genes" in kinds and name.startswith("GSE")]
    if not own:
        return None
    content = files.read_bytes(matrix.with_name(max(own, key=lambda name: len(words[name]))))
    return pd.read_csv(io.BytesIO(content), sep="\t", header=None, dtype=str, na_filter=False)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.casefold().replace("matrix.mtx", " matrix.mtx")))


def _var(genes: pd.DataFrame) -> pd.DataFrame:
    """The columns are the id, the symbol and the feature type, of which only one may be there."""
    var = genes.set_index(min(1, genes.shape[1] - 1)).rename_axis(None).filter([0, 2])
    return var.rename(columns={0: "gene_ids", 2: "feature_types"})
