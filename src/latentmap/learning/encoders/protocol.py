"""What every encoder offers. Each kind has a `fit` of its own, which `learners/encoding.py` calls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from latentmap.data.images import Images
from latentmap.data.matching import MatchedRows
from latentmap.stats.covariates import Regressor
from latentmap.stats.matrices import Array


@dataclass(frozen=True, eq=False)
class Given:
    """Rows that a user gave: a matrix or images, and their covariates. `matched` ties a matrix to its table.

    `offsets` are what each new batch adds to the encoder's numbers, and each row's place among these batches.
    """

    features: Any
    covariates: Mapping[str, Array] = field(default_factory=dict)
    matched: MatchedRows | None = None
    offsets: tuple[Array, Array] | None = None

    def __len__(self) -> int:
        return len(self.features) if isinstance(self.features, Images) else int(self.features.shape[0])

    def take(self, rows: slice) -> Given:
        features = self.features.take(rows) if isinstance(self.features, Images) else self.features[rows]
        offsets = self.offsets and (self.offsets[0], self.offsets[1][rows])
        return Given(features, {name: column[rows] for name, column in self.covariates.items()}, offsets=offsets)


class Encoder(Protocol):
    @property
    def takes_images(self) -> bool:
        """If so, it is an `ImageEncoder`. Otherwise it takes tables."""

    @property
    def can_decode(self) -> bool:
        """If not, `decode` refuses, and says why."""

    @property
    def size(self) -> int:
        """How many numbers a row becomes."""

    @property
    def features(self) -> tuple[str, ...] | None:
        """The names of the columns, where there are any."""

    def read(self, rows: Any, covariates: Sequence[Regressor], part: str | None, drop_missing: bool) -> Given:
        """From a path or an object. Refuses what is unlike the data of the fit."""

    def encode(self, features: Any) -> Array:
        """(rows, size), in double precision."""

    def decode(self, numbers: Array) -> Array:
        """Features again: a matrix, or (images, height, width, channels) with white at 1."""
