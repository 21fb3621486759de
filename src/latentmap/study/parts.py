"""The things a study is made of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from latentmap.graph import Graph
from latentmap.study.sources import DataSource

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
class Dataset:
    """Rows that were collected in one domain under one set of interventions.

    `condition` is what was done to them. It is the dataset's name, unless another is given. A dataset that is
    `planned` may have no rows yet.
    """

    name: str
    domain: str
    interventions: tuple[Mechanism, ...] = ()
    data: DataSource | None = None
    condition: str = ""
    planned: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "condition", self.condition or self.name)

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


@dataclass(frozen=True)
class Assumptions:
    """What the user states under `assume`. None claims nothing."""

    mixing: str | None = None
    mechanisms: str | None = None
    changes: str | None = None


@dataclass(frozen=True, repr=False)
class StudyFields:
    """What a study file holds, key by key. `Study` adds what follows from it.

    `file` and `graph_file` are where it and its graph were read from, if from files. They are not part of its value.
    """

    graph: Graph
    dims: Mapping[str, int]
    domains: Mapping[str, Domain]
    datasets: Mapping[str, Dataset]
    features: tuple[str, ...] | None
    truth: Mapping[str, tuple[str, ...]]
    split_by: str | None
    goals: Mapping[str, tuple[str, ...]]
    candidates: tuple[Candidate, ...] | None
    cannot_intervene: tuple[str, ...]
    measurement: str = "continuous"
    covariates: tuple[str, ...] = ()
    assume: Assumptions = Assumptions()
    data: DataSource | None = None
    drafted: bool = False
    file: Path | None = field(default=None, compare=False)
    graph_file: Path | None = field(default=None, compare=False)
    unit: str | None = None
    dose: str | None = None
    differences: bool = False
    control: tuple[str, ...] | None = None
    conditions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    ignore: tuple[str, ...] = ()
