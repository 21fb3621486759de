"""Rows grouped by dataset: what fitting and scoring take."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from latentmap.data.finding import Finding
from latentmap.data.images import Images
from latentmap.errors import LatentmapError
from latentmap.stats.matrices import Array, Matrix


@dataclass(frozen=True, eq=False)
class Rows:
    """One dataset.

    Attributes:
        features: (rows, features), as an array or a `scipy.sparse.csr_array`; or images.
        truth: A (rows, dimensions) array for each latent whose true values are known.
        groups: The `split_by` column, as text.
        covariates: A column for each covariate: floats where it is a quantity, and text where it names categories.
        units: The `unit` column, as text.
        doses: The `dose` column, as floats. A control's gaps are 0.
    """

    features: Matrix | Images
    truth: Mapping[str, Array] = field(default_factory=dict)
    groups: Array | None = None
    covariates: Mapping[str, Array] = field(default_factory=dict)
    units: Array | None = None
    doses: Array | None = None

    def __len__(self) -> int:
        return len(self.features) if isinstance(self.features, Images) else int(self.features.shape[0])


@dataclass(frozen=True, eq=False, repr=False)
class Data(Mapping[str, Any]):
    """Maps each dataset's name to its features. The truth stays apart, in `rows`.

    Attributes:
        rows: All that is known of each dataset's rows.
        columns: The features' names. It is None for images and for arrays without names.
        notes: What was left out in reading.
        read: For each file, a sentence on how it was read; and for each table of `labels`, on how it was paired.
        first_ids: What the first rows of the first table are called, if they have names.
        absent: The optional datasets that have no rows, each with the error that says why.
        loaded_from: The columns that the rows' `groups`, `units` and `doses` were read from.
        left_out: Each column that is no feature though the study does not say so, with the reason.
        findings: The `notes` as findings, and what else the reading showed, such as a column that looks like a unit.
        twin_ids: The id of each gene that shares its symbol with another, by its numbered name.
        reads: The files that the rows came from.
    """

    rows: Mapping[str, Rows]
    columns: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()
    read: tuple[str, ...] = field(default=(), kw_only=True)
    first_ids: tuple[str, ...] = field(default=(), kw_only=True)
    absent: Mapping[str, LatentmapError] = field(default_factory=dict, kw_only=True)
    loaded_from: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    left_out: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    findings: tuple[Finding, ...] = field(default=(), kw_only=True)
    twin_ids: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    reads: tuple[Path, ...] = field(default=(), kw_only=True)

    @property
    def has_images(self) -> bool:
        """Whether the rows are images, and not a table."""
        return isinstance(next(iter(self.rows.values())).features, Images)

    @property
    def truth(self) -> dict[str, Mapping[str, Array]]:
        """For each dataset, the true values of the latents for which they are known."""
        return {name: rows.truth for name, rows in self.rows.items()}

    def __getitem__(self, dataset: str) -> Any:
        return self.rows[dataset].features

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Data: {sum(map(len, self.rows.values())):,} rows in {len(self)} datasets>"
