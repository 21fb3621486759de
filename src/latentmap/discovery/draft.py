"""A drafted study, with the evidence for each of its parts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from latentmap import files, outputs
from latentmap.discovery.findings import Condition, Edge
from latentmap.discovery.writing import commented
from latentmap.display import Printable
from latentmap.errors import LatentmapError
from latentmap.stats.matrices import Array
from latentmap.study import Study

STUDY_SUFFIXES = (".yaml", ".yml", ".json")  # under another, the file could be taken for data


@dataclass(frozen=True, repr=False, eq=False)
class Draft(Printable):
    """What `discover` found. `study` is what `identify`, `plan` and `fit` take.

    Attributes:
        control: The name of the untreated rows. It is empty where there are none.
        hard: Whether the interventions were stated to be hard, so that edges were estimated.
        latents: Each factor, with the conditions that hit it. Those whose main factor it is come first.
        conditions: What was found of each label but the controls'.
        edges: The estimated edges and confounders.
        similarity: The cosines between the changes of the conditions in `effective`.
        notes: What was left out, and what else bears on the result.
    """

    control: str
    hard: bool
    latents: Mapping[str, tuple[str, ...]]
    conditions: Mapping[str, Condition]
    edges: tuple[Edge, ...]
    similarity: Array
    notes: tuple[str, ...]
    _study: Study | None
    _baseline: str = ""

    @property
    def study(self) -> Study:
        """The drafted study. There is none where no condition has an effect."""
        if self._study is None:
            fix = "check the column of conditions and the control, or collect more rows"
            raise LatentmapError("no condition differs from the control, so there is no study to draft", fix)
        return self._study

    @property
    def baseline(self) -> str:
        """What the conditions were compared with, in words."""
        return self.control or self._baseline

    @property
    def effective(self) -> tuple[str, ...]:
        """The conditions that have an effect, factor by factor."""
        return tuple(name for name, found in self.conditions.items() if found.latents)

    @property
    def no_effect(self) -> tuple[str, ...]:
        """The conditions that could not be told from the control."""
        return tuple(name for name, found in self.conditions.items() if not found.latents)

    @property
    def directed(self) -> tuple[tuple[str, str], ...]:
        """Each (cause, effect)."""
        return tuple(edge.ends for edge in self.edges if not edge.is_confounder)

    @property
    def bidirected(self) -> tuple[tuple[str, str], ...]:
        """Each confounded pair."""
        return tuple(edge.ends for edge in self.edges if edge.is_confounder)

    def to_json(self) -> dict[str, Any]:
        """What `discover --json` prints."""
        return {
            "latents": {name: list(members) for name, members in self.latents.items()},
            "no_effect": list(self.no_effect),
            "directed": list(map(list, self.directed)),
            "bidirected": list(map(list, self.bidirected)),
            "conditions": {name: found.to_json() for name, found in self.conditions.items()},
            "edges": [asdict(edge) | {"ends": list(edge.ends), "weak": edge.is_weak} for edge in self.edges],
            "notes": list(self.notes),
        }

    def save(self, path: files.PathLike, *, force: bool = False) -> None:
        """Write the study with its evidence in comments; or as JSON, which has none, if the name ends in .json.

        Args:
            path: The file. The data's path is written relative to its folder.
            force: Whether to replace an earlier file. The data are never replaced.
        """
        target = outputs.require_file(path, force=force, reads=self.study.reads, suffixes=STUDY_SUFFIXES)
        if target.suffix.lower() == ".json":
            self.study.save(target, force=force)
        else:
            document = self.study.to_dict(folder=target.parent) | {"graph": list(self.latents)}
            files.write_text(target, commented(document, self))
