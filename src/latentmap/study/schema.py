"""Checks a study document, and turns it into the fields of a `Study`."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from latentmap import limits
from latentmap.errors import LatentmapError, Place, listed, unknown
from latentmap.graph import Graph, parse_graph, read_graph
from latentmap.study import screens
from latentmap.study.document import Node
from latentmap.study.parts import Assumptions, Candidate, Dataset, Domain, Kind, Mechanism
from latentmap.study.sources import read_path, read_shared_source, read_source

FORMAT = 1
DEFAULT_DOMAIN = "default"
_KEYS = (
    *("format", "graph", "dims", "domains", "datasets", "features", "truth", "split_by"),
    *("goals", "candidates", "cannot_intervene", "measurement", "covariates", "assume", "data", "drafted"),
    *("unit", "dose", "differences", "control", "conditions", "ignore"),
)
MEASUREMENTS = ("continuous", "counts")
ASSUMABLE = {"mixing": "linear", "mechanisms": "nonlinear", "changes": "general"}  # each key has one value
_NOTHING = Node(None, Place())


def read_fields(root: Node, folder: Path) -> dict[str, Any]:
    """`folder` is what relative paths start from."""
    top = root.mapping("a study")
    if "format" in top and top["format"].number("format", 1, whole=True) > FORMAT:
        raise top["format"].error("this study was written by a newer latentmap", "upgrade latentmap")
    for key in filter(ASSUMABLE.__contains__, top):
        raise top[key].error(f"`{key}` belongs under `assume`", f"write:  assume: {{{key}: {ASSUMABLE[key]}}}")
    root.mapping("a study", _KEYS)
    if "graph" not in top:
        raise root.error("the study has no graph", "add a line such as:  graph: A -> B")
    reader = _Reader(_graph(top["graph"], folder), folder)
    section = {key: top.get(key, _NOTHING) for key in _KEYS}
    domains = reader.domains(section["domains"])
    truth = reader.truth(section["truth"], dims := reader.dims(section["dims"]))
    features = _features(section["features"], truth)
    datasets, shared = reader.datasets(section["datasets"], domains), read_shared_source(section["data"], folder)
    screens.require_rows_of_their_own(section["datasets"], datasets, shared)
    if shared and shared.domain and not section["domains"].value:
        fix = f"list the values of {shared.domain!r} under `domains`, and give each dataset its `domain`"
        raise section["data"].error("`data` names a column of domains, but the study has none", fix)
    differences = _flag(section["differences"], "differences")
    measurement = _choice(section["measurement"], "measurement", MEASUREMENTS) or MEASUREMENTS[0]
    if differences and measurement == "counts":
        raise section["differences"].error("changes against a control are not counts", "remove `measurement: counts`")
    return {
        "graph": reader.graph,
        "dims": dims,
        "domains": domains,
        "datasets": datasets,
        "features": features,
        "truth": truth,
        "split_by": None if section["split_by"].value is None else section["split_by"].text("split_by"),
        "goals": reader.goals(section["goals"]),
        "candidates": reader.candidates(section["candidates"], domains),
        "cannot_intervene": tuple(map(reader.latent, section["cannot_intervene"].items())),
        "measurement": measurement,
        "covariates": _covariates(section["covariates"], features or (), truth),
        "assume": _assumptions(section["assume"]),
        "data": shared,
        "drafted": _flag(section["drafted"], "drafted"),
        "graph_file": _graph_file(top["graph"], folder),
        "unit": _column(section["unit"], "unit", features or ()),
        "dose": _column(section["dose"], "dose", features or ()),
        "differences": differences,
        "control": screens.read_control(section["control"], datasets, differences),
        "conditions": screens.read_conditions(section["conditions"], datasets),
        "ignore": tuple(dict.fromkeys(item.text("a column") for item in section["ignore"].items())),
    }


def read_goals(node: Node, graph: Graph) -> dict[str, tuple[str, ...]]:
    return _Reader(graph, Path()).goals(node)


def _graph(node: Node, folder: Path) -> Graph:
    if isinstance(node.value, Graph):
        return node.value
    if isinstance(node.value, list):
        return _graph_of_texts(node.value, "an edge", node.place)
    if not isinstance(node.value, dict):
        text = node.text("the graph")
        if len(text) < 200 and "." in text and len(text.split()) == 1 and (folder / text).is_file():
            raise node.error(f"{text!r} is a file, not a graph", f"write:  graph: {{file: {text}}}")
        return _graph_of_texts([node], "the graph", node.place)
    keys = node.mapping("the graph", ("file", "text", "keep_unobserved"))
    keep_unobserved = _flag(keys.get("keep_unobserved", _NOTHING), "keep_unobserved")
    if ("file" in keys) == ("text" in keys):
        raise node.error("the graph needs either `file` or `text`", "write:  graph: {file: model.dag}")
    if "text" in keys:
        return _graph_of_texts([keys["text"]], "the graph", keys["text"].place, keep_unobserved)
    path = read_path(keys["file"], folder)
    if not path.is_file():
        raise keys["file"].error(f"no such file: {path}", "paths start from the study file's folder")
    return read_graph(path, keep_unobserved=keep_unobserved)


def _graph_of_texts(nodes: list[Node], what: str, place: Place, keep_unobserved: bool = False) -> Graph:
    """The graph that `nodes` say together. A mistake is placed on its line of the file, which may not be its text's."""
    texts = [node.text(what) for node in nodes]
    try:
        return parse_graph("\n".join(texts), keep_unobserved=keep_unobserved, origin=place)
    except LatentmapError as error:
        if place.line and error.place and error.place.line and nodes:
            owners = [node for node, text in zip(nodes, texts, strict=True) for _ in text.split("\n")]
            owner = owners[min(error.place.line - place.line, len(owners) - 1)]
            error.place = _place_within(owner, error)
        raise


def _place_within(node: Node, error: LatentmapError) -> Place:
    """The line of the text `node` that gives this `error` when read as it is written, or else its first."""
    try:
        parse_graph(node.written or "", origin=node.place)
    except LatentmapError as again:
        if again.cause == error.cause and again.place:
            return again.place
    return node.place


def _graph_file(node: Node, folder: Path) -> Path | None:
    return read_path(node.value["file"], folder) if isinstance(node.value, dict) and "file" in node.value else None


def _features(node: Node, truth: Mapping[str, tuple[str, ...]]) -> tuple[str, ...] | None:
    seen: dict[str, None] = {}
    true_columns = {column.strip().casefold() for columns in truth.values() for column in columns}
    for item in node.items():
        name = item.text("a feature")
        if name in seen:
            raise item.error(f"the feature {name!r} is listed twice", "remove one")
        if name.strip().casefold() in true_columns:
            raise item.error(f"{name!r} is both a feature and truth", "training must not see truth: remove one")
        seen[name] = None
    return tuple(seen) or None


def _covariates(node: Node, features: Collection[str], truth: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    roles = {name.strip().casefold(): "a feature" for name in features}
    roles |= {column.strip().casefold(): "truth" for columns in truth.values() for column in columns}
    for item in node.items():
        if role := roles.get(item.text("a covariate").strip().casefold()):
            raise item.error(f"{item.value!r} is both a covariate and {role}", "remove one")
    return tuple(dict.fromkeys(item.text("a covariate") for item in node.items()))


def _column(node: Node, role: str, features: Collection[str]) -> str | None:
    if node.value is None:
        return None
    name = node.text(f"`{role}`")
    if name.strip().casefold() in (feature.strip().casefold() for feature in features):
        raise node.error(f"{name!r} is both the {role} and a feature", "take it out of `features`")
    return name


def _assumptions(node: Node) -> Assumptions:
    if isinstance(node.value, str | list):
        raise node.error("`assume` must be a mapping", "write it as in:  assume: {mixing: linear}")
    entries = node.mapping("assume", ASSUMABLE, kind="assumption")
    stated = {key: entry.text(key).strip().lower() for key, entry in entries.items() if entry.value is not None}
    for key, value in stated.items():
        if value != ASSUMABLE[key]:
            fix = f"leave the key out, which assumes nothing; only `{key}: {ASSUMABLE[key]}` can be stated"
            raise entries[key].error(f"`{key}` cannot be {value[:40]!r}", fix)
    return Assumptions(**stated)


def _choice(node: Node, what: str, choices: Collection[str]) -> str | None:
    if node.value is None:
        return None
    choice = node.text(what).strip().lower()
    if choice not in choices:
        raise node.error(f"`{what}` cannot be {choice[:40]!r}", f"write {' or '.join(choices)}, or leave the key out")
    return choice


def _flag(node: Node, what: str) -> bool:
    return _choice(node, what, ("true", "false")) == "true"


def _spelling(name: str) -> str:
    """The same for names that look the same: accents are typed in two ways, and spaces in many."""
    return " ".join(unicodedata.normalize("NFC", name).split())


class _Reader:
    def __init__(self, graph: Graph, folder: Path) -> None:
        self.graph, self.folder = graph, folder
        self.spellings = {_spelling(node): node for node in graph.nodes}

    def named(self, name: str, place: Place | None) -> str:
        latent = name if name in self.graph.index else self.spellings.get(_spelling(name))
        if latent is None:
            raise unknown("latent", name, self.graph.nodes, place)
        return latent

    def latent(self, node: Node) -> str:
        return self.named(node.text("a latent"), node.place)

    def by_latent(self, node: Node, what: str) -> dict[str, Node]:
        return {self.named(name, value.key_place): value for name, value in node.mapping(what).items()}

    def dims(self, node: Node) -> dict[str, int]:
        given = self.by_latent(node, "dims")
        dims = dict.fromkeys(self.graph.nodes, 1)
        dims |= {name: int(size.number(f"the size of {name}", 1, whole=True)) for name, size in given.items()}
        limits.require_at_most(sum(dims.values()), limits.LATENT_DIMENSIONS, "latent dimensions", node.place)
        return dims

    def mechanisms(self, node: Node, kind: Kind, owner: str | None) -> list[Mechanism]:
        found: dict[str, Mechanism] = {}
        for item in node.items():
            is_labelled = isinstance(item.value, dict)
            labels = self.by_latent(item, kind) if is_labelled else {self.latent(item): _NOTHING}
            for latent, label in labels.items():
                if latent in found:
                    raise item.error(f"{latent!r} is listed twice", "remove one")
                if label.value is None:
                    found[latent] = Mechanism(latent, kind, owner=owner)
                else:
                    found[latent] = Mechanism(latent, kind, label.text("a mechanism's label"))
        return list(found.values())

    def interventions(self, keys: Mapping[str, Node], owner: str | None) -> tuple[Mechanism, ...]:
        soft = self.mechanisms(keys.get("soft", _NOTHING), "soft", owner)
        hard = self.mechanisms(keys.get("hard", _NOTHING), "hard", owner)
        if both := sorted({change.latent for change in soft} & {change.latent for change in hard}):
            raise keys["hard"].error(
                f"{listed(map(repr, both))} cannot be both soft and hard in one dataset",
                "keep hard if the latent no longer depends on its causes, and soft if it does",
            )
        return (*soft, *hard)

    def domains(self, node: Node) -> dict[str, Domain]:
        domains = {}
        for name, entry in node.mapping("domains").items():
            shifts = entry.mapping(f"the domain {name!r}", ("shifts",)).get("shifts", _NOTHING)
            domains[name] = Domain(name, tuple(self.mechanisms(shifts, "shift", name)))
        return domains or {DEFAULT_DOMAIN: Domain(DEFAULT_DOMAIN)}

    def domain_of(self, entry: Node, keys: Mapping[str, Node], domains: Mapping[str, Domain]) -> str:
        if "domain" not in keys:
            if len(domains) > 1:
                raise entry.error("no domain is named here", f"add `domain:` with one of {listed(domains)}")
            return next(iter(domains))
        name = keys["domain"].text("the domain")
        if name not in domains:
            raise unknown("domain", name, domains, keys["domain"].place)
        return name

    def datasets(self, node: Node, domains: Mapping[str, Domain]) -> dict[str, Dataset]:
        entries = node.mapping("datasets")
        limits.require_at_most(len(entries), limits.DATASETS, "datasets", node.place)
        datasets = {}
        for name, entry in entries.items():
            keys = entry.mapping(f"the dataset {name!r}", ("condition", "domain", "soft", "hard", "data", "planned"))
            domain = self.domain_of(entry, keys, domains)
            source = read_source(keys.get("data", _NOTHING), self.folder)
            condition = keys["condition"].text("the condition") if "condition" in keys else name
            planned = _flag(keys.get("planned", _NOTHING), "planned")
            datasets[name] = Dataset(name, domain, self.interventions(keys, name), source, condition, planned)
        return datasets

    def truth(self, node: Node, dims: Mapping[str, int]) -> dict[str, tuple[str, ...]]:
        truth = {}
        for latent, entry in self.by_latent(node, "truth").items():
            truth[latent] = tuple(item.text("a truth column") for item in entry.items())
            if not 1 <= len(truth[latent]) <= dims[latent]:
                cause = f"{latent!r} has {dims[latent]} dimensions, but {len(truth[latent])} truth columns"
                raise entry.error(cause, "name one column a dimension")
        return truth

    def goals(self, node: Node) -> dict[str, tuple[str, ...]]:
        if node.value not in (None, "all") and not isinstance(node.value, dict):
            fix = 'give each latent the others that it is to be free of, as in {"A": ["B"], "C": "all"}, or write "all"'
            raise node.error("goals must be a mapping", fix)
        entries = dict.fromkeys(self.graph.nodes, node) if node.value == "all" else self.by_latent(node, "goals")
        goals = {}
        for latent, entry in entries.items():
            if entry.value == "all":
                goals[latent] = tuple(other for other in self.graph.nodes if other != latent)
                continue
            goals[latent] = tuple(dict.fromkeys(map(self.latent, entry.items())))
            if latent in goals[latent] or entry.value is None:
                raise entry.error(f"the goal for {latent!r} must name other latents", "list them, or write `all`")
        return goals

    def candidates(self, node: Node, domains: Mapping[str, Domain]) -> tuple[Candidate, ...] | None:
        """None stands for the default candidates; an empty list means that nothing can be run."""
        return None if node.value is None else tuple(self.candidate(entry, domains) for entry in node.items())

    def candidate(self, entry: Node, domains: Mapping[str, Domain]) -> Candidate:
        keys = entry.mapping("a candidate", ("name", "domain", "shifts", "soft", "hard", "cost", "at_most"))
        shifts = None
        if "shifts" in keys:
            shifts = tuple(self.mechanisms(keys["shifts"], "shift", None))
            domain = keys["domain"].text("the domain") if "domain" in keys else "new_domain"
            if "domain" in keys and domain in domains:
                cause = f"`shifts` describes a new domain, but {domain!r} exists"
                raise LatentmapError(cause, "give the new domain a new name", keys["domain"].place)
        else:
            domain = self.domain_of(entry, keys, domains)
        return Candidate(
            domain,
            self.interventions(keys, None),
            shifts,
            cost=keys["cost"].number("cost", 0) if "cost" in keys else 1,
            at_most=int(keys["at_most"].number("at_most", 0, whole=True)) if "at_most" in keys else None,
            name=keys["name"].text("name") if "name" in keys else None,
        )
