"""MatrixMarket files, and the folders of them that 10x Genomics' Cell Ranger writes."""

from __future__ import annotations

import io
from dataclasses import replace
from pathlib import Path

import pandas as pd

from latentmap import files, limits
from latentmap.data.formats.archives import understood
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place, counted, listed

BANNER = b"%%matrixmarket"
_BYTES_A_VALUE = 8
_KIND_COLUMN, _GENES = 2, "Gene Expression"  # in features.tsv


def matrix_in(folder: Path) -> Path | None:
    """The folder's MatrixMarket file, if it has exactly one."""
    found = [*folder.glob("[!.]*.mtx"), *folder.glob("[!.]*.mtx.gz")]
    return found[0] if len({path.name.removesuffix(".gz") for path in found}) == 1 else None


def read(path: Path) -> Table:
    """With lists of barcodes and features beside it, the matrix has a column for each cell, as Cell Ranger's has."""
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
    shape = (height if genes is None else len(genes), width if barcodes is None else len(barcodes))
    if matrix.shape != shape:
        cause = f"the matrix is {height} × {width}, but the lists beside it name {shape[0]} genes × {shape[1]} cells"
        raise LatentmapError(
            cause, "keep the three files as Cell Ranger wrote them, or save them as .h5ad", Place(str(path))
        )
    table = Table.of_array(matrix.T, str(path), None if genes is None else _gene_names(genes))
    table = table if genes is None else _with_only_genes_as_features(table, genes)
    return table if barcodes is None else replace(table, index=barcodes[0].rename("barcode"))


def _list_beside(matrix: Path, *kinds: str) -> pd.DataFrame | None:
    prefix = matrix.name.partition("matrix.mtx")[0] if "matrix.mtx" in matrix.name else ""
    for path in (matrix.with_name(f"{prefix}{kind}.tsv{end}") for kind in kinds for end in ("", ".gz")):
        if path.is_file():
            return pd.read_csv(io.BytesIO(files.read_bytes(path)), sep="\t", header=None, dtype=str, na_filter=False)
    return None


def _with_only_genes_as_features(table: Table, genes: pd.DataFrame) -> Table:
    """Cell Ranger lists guides and antibodies among the genes. A guide's count would give away the cell's dataset."""
    kinds = genes.get(_KIND_COLUMN, pd.Series())
    others = kinds[kinds != _GENES]
    if len(others) in (0, len(kinds)):
        return table
    skipped = f"{counted(len(others), 'column')} of {listed(others.unique())}, unless `features` lists them"
    return replace(table, notes=frozenset(others.index), skipped=skipped)


def _gene_names(genes: pd.DataFrame) -> list[str]:
    """The symbols, which follow the ids. Repeated ones get -1, -2 and so on, as in scanpy."""
    from anndata.utils import make_index_unique

    return list(make_index_unique(pd.Index(genes[min(1, genes.shape[1] - 1)])))
