"""Moved to latentmap.stats.matrices."""

from latentmap.stats.matrices import Array, Matrix, as_csr, dense, row_pieces, slices, stored, take_rows

__all__ = ["Array", "Matrix", "as_csr", "dense", "row_pieces", "slices", "stored", "take_rows"]
