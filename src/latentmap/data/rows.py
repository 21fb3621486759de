"""Rows grouped by dataset: what fitting and scoring take."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from latentmap.data.images import Images

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Rows:
    """One dataset. `truth` has a (rows, dimensions) array a latent; `groups` the `split_by` column.

    `covariates` has a column a covariate: floats where it is a quantity, and text where it names categories.
    """

    features: Array | Images
    truth: Mapping[str, Array] = field(default_factory=dict)
    groups: Array | None = None
    covariates: Mapping[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.features)


@dataclass(frozen=True, eq=False, repr=False)
class Data(Mapping[str, Any]):
    """Maps each dataset's name to its features. The truth stays apart, in `rows`.

    `columns` names the features, and is None for images and for arrays without names. `notes` say
    what was left out in reading.
    """

    rows: Mapping[str, Rows]
    columns: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()

    @property
    def has_images(self) -> bool:
        return not isinstance(next(iter(self.rows.values())).features, np.ndarray)

    @property
    def truth(self) -> dict[str, Mapping[str, Array]]:
        return {name: rows.truth for name, rows in self.rows.items()}

    def __getitem__(self, dataset: str) -> Any:
        return self.rows[dataset].features

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Data: {sum(map(len, self.rows.values())):,} rows in {len(self)} datasets>"


def slices(rows: int, size: int = 8192) -> list[slice]:
    """Pieces that fit in memory. There is always one, even of no rows."""
    return [slice(start, start + size) for start in range(0, max(rows, 1), size)]
