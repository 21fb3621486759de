"""The things a study is made of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Kind = Literal["default", "shift", "soft", "hard"]


@dataclass(frozen=True)
class Mechanism:
    """How one latent is produced. Equal objects are the same mechanism; nothing else is.

    A mechanism without a label belongs to the one domain or dataset that is its `owner`.
    """

    latent: str
    kind: Kind = "default"
    label: str | None = None
    owner: str | None = None

    def __str__(self) -> str:
        if self.kind == "default":
            return f"usual {self.latent}"
        return f"{self.kind} {self.latent} ({self.owner if self.label is None else self.label})"


@dataclass(frozen=True)
class Domain:
    """A site or population, with the mechanisms in which it differs from the default."""

    name: str
    shifts: tuple[Mechanism, ...] = ()


@dataclass(frozen=True)
class DataSource:
    """Where a dataset's rows are.

    `part` picks a sheet, an array of an .npz file, or an `obsm` embedding or layer. `labels` is a
    table with a row for each row or image, for columns that the file itself cannot hold.
    """

    file: Path
    where: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    part: str | None = None
    labels: Path | None = None


@dataclass(frozen=True)
class Dataset:
    """Rows that were collected in one domain under one set of interventions."""

    name: str
    domain: str
    interventions: tuple[Mechanism, ...] = ()
    data: DataSource | None = None

    @property
    def hard(self) -> frozenset[str]:
        return frozenset(change.latent for change in self.interventions if change.kind == "hard")


@dataclass(frozen=True)
class Candidate:
    """An experiment that could still be run. With `shifts`, each run is in a new domain."""

    domain: str
    interventions: tuple[Mechanism, ...] = ()
    shifts: tuple[Mechanism, ...] | None = None
    cost: float = 1
    at_most: int | None = None
    name: str | None = None
