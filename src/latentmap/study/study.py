"""The study: a causal graph over the latents, and the datasets at hand."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from latentmap import files, outputs
from latentmap.display import Displayable
from latentmap.errors import LatentmapError, unknown
from latentmap.graph import Graph
from latentmap.graph.conversion import converted
from latentmap.study import document, mistaken, schema, selection, writing
from latentmap.study.parts import Dataset, Mechanism, StudyFields
from latentmap.study.sources import DataSource

Goals = Mapping[str, Iterable[str] | str] | str
"""From a latent to those that it is to be disentangled from, or "all"; or "all" for every pair."""


@dataclass(frozen=True, repr=False)
class Study(StudyFields, Displayable):
    """Build one with `load`, `from_dict` or `from_s_nodes`, which check it.

    Its fields are the keys of the study file, which docs/study-file.md explains: `graph`, `dims`, `domains`,
    `datasets`, `features`, `truth`, `split_by`, `goals`, `candidates`, `cannot_intervene`, `measurement`,
    `covariates`, `assume`, `data`, `drafted`, `unit`, `dose`, `differences`, `control`, `conditions` and `ignore`.
    `file` and `graph_file` are where it and its graph were read from.

    >>> study = Study.from_dict({"graph": "A -> B", "datasets": {"plain": {}, "trial": {"hard": ["B"]}}})
    >>> print(study.mechanism("trial", "B"))
    hard B (trial)
    """

    @classmethod
    def load(cls, path: files.PathLike) -> Study:
        """From the YAML or JSON file at `path`. Paths in it start from its folder."""
        if not isinstance(path, str | os.PathLike):
            fix = "give a Study or the path of a study file; Study.from_dict builds one from a dict"
            raise LatentmapError(f"a study is needed here, but this is of the type {type(path).__name__}", fix)
        mistaken.refuse_other_kinds(Path(path))
        root, file = document.from_text(files.read_text(Path(path)), str(path)), Path(path).absolute()
        return cls(**schema.read_fields(root, file.parent), file=file)

    @classmethod
    def from_dict(cls, content: Mapping[str, Any], *, folder: files.PathLike = ".") -> Study:
        """From `content`, with the study file's keys. Paths start from `folder`.

        Its `graph` may also be a `Graph`, or a graph of networkx, y0 or pgmpy.
        """
        if isinstance(content, Mapping) and "graph" in content:
            content = {**content, "graph": converted(content["graph"])}
        return cls(**schema.read_fields(document.from_python(content), Path(folder).absolute()))

    @classmethod
    def from_s_nodes(
        cls, graph: Graph | str, s_nodes: Mapping[tuple[str, str], Iterable[str]], **content: Any
    ) -> Study:
        """From the paper's selection diagram: for pairs of domains, the latents that differ.

        Args:
            graph: The causal diagram, or its text.
            s_nodes: From a pair of domains to the latents whose mechanisms differ. A pair left out has no S-node.
            content: Other keys of the study file, such as `datasets`.
        """
        return cls.from_dict({"graph": graph, "domains": selection.domains_from(s_nodes), **content})

    def to_dict(self, *, folder: files.PathLike | None = None) -> dict[str, Any]:
        """The study file's structure, with paths relative to `folder`, or absolute without one."""
        return writing.to_document(self, None if folder is None else Path(folder))

    def to_yaml(self, *, folder: files.PathLike | None = None) -> str:
        """The text of a study file, with paths relative to `folder`, or absolute without one."""
        return writing.to_yaml(self.to_dict(folder=folder))

    def save(self, path: files.PathLike, *, force: bool = False) -> None:
        """Write the study to `path`: as JSON if that ends in .json, and otherwise as YAML.

        With `force` it replaces an earlier file, also the one that it was loaded from, but never its graph or data.
        """
        is_own_file = self.file is not None and os.path.realpath(path) == os.path.realpath(self.file)
        target = outputs.require_file(path, force=force, reads=() if is_own_file else self.reads)
        folder, is_json = target.parent, target.suffix.lower() == ".json"
        text = files.json_text(self.to_dict(folder=folder)) if is_json else self.to_yaml(folder=folder)
        files.write_text(target, text)

    @property
    def reads(self) -> tuple[Path, ...]:
        """Every file and folder that the study rests on: its own file, its graph's, its data and their labels."""
        sources = filter(None, [self.data, *(dataset.data for dataset in self.datasets.values())])
        paths = [self.file, self.graph_file, *(path for source in sources for path in (source.file, source.labels))]
        return tuple(dict.fromkeys(filter(None, paths)))

    @property
    def latents(self) -> tuple[str, ...]:
        """Their names, in the order in which results list them."""
        return self.graph.nodes

    def dataset(self, name: str) -> Dataset:
        """The dataset of that `name`."""
        if (name := str(name)) not in self.datasets:  # labels may come as numbers
            raise unknown("dataset", name, self.datasets)
        return self.datasets[name]

    def changes(self, dataset: str) -> dict[str, Mechanism]:
        """The mechanisms of `dataset` that are not the default, by latent. An intervention overrides a shift."""
        entry = self.dataset(dataset)
        return {change.latent: change for change in (*self.domains[entry.domain].shifts, *entry.interventions)}

    def mechanism(self, dataset: str, latent: str) -> Mechanism:
        """How `latent` is produced in `dataset`."""
        self.graph.require_nodes([latent])
        return self.changes(dataset).get(latent) or Mechanism(latent)

    def cut_graph(self, dataset: str) -> Graph:
        """The graph of `dataset`, in which the targets of its hard interventions have no causes or confounders."""
        return self.graph.cut(self.dataset(dataset).hard)

    @cached_property
    def regimes(self) -> tuple[tuple[str, ...], ...]:
        """The datasets, grouped so that replicates, which have all mechanisms in common, stand together."""
        groups: dict[frozenset[Mechanism], list[str]] = {}
        for name in self.datasets:
            groups.setdefault(frozenset(self.changes(name).values()), []).append(name)
        return tuple(map(tuple, groups.values()))

    @cached_property
    def regime_of(self) -> Mapping[str, int]:
        """Each dataset's place in `regimes`."""
        return {name: number for number, names in enumerate(self.regimes) for name in names}

    @cached_property
    def spans(self) -> Mapping[str, range]:
        """Each latent's columns, where all coordinates stand side by side."""
        return coordinate_spans(self.dims)

    @cached_property
    def references(self) -> tuple[str, ...]:
        """The datasets with which the others are compared.

        They are those of the `control`. Where none is stated, each domain's first without interventions serves.
        """
        if self.control is not None:
            return tuple(name for name, dataset in self.datasets.items() if dataset.condition in self.control)
        firsts: dict[str, str] = {}
        for name, dataset in self.datasets.items():
            if not dataset.interventions:
                firsts.setdefault(dataset.domain, name)
        return tuple(firsts.values())

    def condition_of(self, label: str) -> str:
        """The condition of the rows that have this `label` in the column `by`. A condition's name stands for itself."""
        if (label := str(label)) not in self._condition_of_label:
            raise unknown("condition", label, self._condition_of_label)
        return self._condition_of_label[label]

    @cached_property
    def _condition_of_label(self) -> dict[str, str]:
        own = {dataset.condition: dataset.condition for dataset in self.datasets.values()}
        return own | {label: name for name, labels in self.conditions.items() if name in own for label in labels}

    def source(self, dataset: str) -> DataSource | None:
        """Where the rows of `dataset` are: its own `data`, or else its share of the study's."""
        entry = self.dataset(dataset)
        labels = self.conditions.get(entry.condition, (entry.condition,))
        return entry.data or (self.data and self.data.labelled(labels, entry.domain))

    def with_datasets(self, names: Iterable[str]) -> Study:
        """The study with only the datasets of these `names`."""
        datasets = {str(name): self.dataset(name) for name in names}
        kept = {dataset.condition for dataset in datasets.values()}
        control = self.control and tuple(name for name in self.control if name in kept or self.differences)
        return replace(self, datasets=datasets, control=control)

    def goal_pairs(self, goals: Goals | None = None) -> tuple[tuple[str, str], ...]:
        """Each (latent, other) of `goals`, or of the study's own."""
        wanted = self.goals if goals is None else schema.read_goals(document.from_python(goals, "goals"), self.graph)
        return tuple((latent, other) for latent, others in wanted.items() for other in others)

    def __repr__(self) -> str:
        return f"<Study: {len(self.latents)} latents, {len(self.domains)} domains, {len(self.datasets)} datasets>"


def as_study(study: Study | files.PathLike) -> Study:
    """`study` itself if it is a Study, or else the study in the file at that path."""
    return study if isinstance(study, Study) else Study.load(study)


def coordinate_spans(dims: Mapping[str, int]) -> dict[str, range]:
    """The columns of each latent.

    >>> coordinate_spans({"Red": 1, "Rest": 2})
    {'Red': range(0, 1), 'Rest': range(1, 3)}
    """
    bounds = pairwise([0, *accumulate(dims.values())])
    return {latent: range(*bound) for latent, bound in zip(dims, bounds, strict=True)}


def coordinate_names(dims: Mapping[str, int]) -> dict[str, tuple[str, ...]]:
    """The column names of each latent.

    >>> coordinate_names({"Red": 1, "Rest": 2})
    {'Red': ('Red',), 'Rest': ('Rest.1', 'Rest.2')}
    """
    names = {q: (q,) if size == 1 else tuple(f"{q}.{i + 1}" for i in range(size)) for q, size in dims.items()}
    for name, count in Counter(name for group in names.values() for name in group).items():
        if count > 1:
            raise LatentmapError(f"{name!r} is a latent, and a coordinate of another", "rename one of the two")
    return names
