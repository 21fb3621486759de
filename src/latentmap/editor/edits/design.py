"""Edits to the datasets and domains. Each changes the `revision` that it is given."""

from __future__ import annotations

from typing import Any

from latentmap.editor.edits import mentions
from latentmap.editor.edits.revision import Revision, new_name, put
from latentmap.errors import LatentmapError, listed, unknown
from latentmap.study.inline import inline

_NEXT_KIND = {None: "soft", "soft": "hard", "hard": None}


def add_dataset(revision: Revision, name: str, domain: str | None = None) -> None:
    """A dataset called `name` with no intervention, in `domain` or else in the first."""
    name = new_name(name, "dataset", revision.study.datasets)
    in_domain = {"domain": domain or next(iter(revision.study.domains))}
    revision.section("datasets")[name] = in_domain if revision.content.get("domains") else {}


def rename_dataset(revision: Revision, dataset: str, name: str) -> None:
    """Calls `dataset` by `name`."""
    study = revision.study
    name = new_name(name, "dataset", study.datasets.keys() - {dataset})
    old, content = study.dataset(dataset), revision.content
    if not (revision.section("datasets")[dataset] or {}).get("condition") and name != dataset:
        if any(other.condition == dataset for other in study.datasets.values() if other is not old):
            revision.entry("datasets", dataset)["condition"] = dataset
        else:  # the condition has the dataset's name, and changes with it
            for key in ("control", "conditions"):
                put(content, key, mentions.renamed(content.get(key), {dataset: name}))
            if old.data is None and study.data and dataset not in study.conditions:
                revision.notices.append(
                    f"This dataset now takes the rows whose {study.data.by!r} is {name!r}. "
                    f"To keep its rows, give it `condition: {inline(dataset)}` in the text."
                )
    revision.content["datasets"] = _with_key_renamed(revision.section("datasets"), dataset, name)


def delete_dataset(revision: Revision, dataset: str) -> None:
    """Removes `dataset`."""
    study, gone = revision.study, revision.study.dataset(dataset)
    is_last = not any(other.condition == gone.condition for other in study.datasets.values() if other is not gone)
    if is_last and gone.condition in (study.control or ()) and not study.differences:
        raise LatentmapError(f"{gone.condition!r} is the control", "first change `control` in the text")
    del revision.section("datasets")[gone.name]


def move_dataset(revision: Revision, dataset: str, domain: str) -> None:
    """Has `dataset` collected in `domain`."""
    revision.entry("datasets", revision.study.dataset(dataset).name)["domain"] = domain


def cycle_cell(revision: Revision, dataset: str, latent: str) -> None:
    """Takes `latent` in `dataset` from unchanged to soft, to hard, and to unchanged again."""
    changes = revision.study.dataset(dataset).interventions
    kind, label = next(((change.kind, change.label) for change in changes if change.latent == latent), (None, None))
    if label:
        revision.notices.append(f"The label {label!r} went with the {kind} intervention that it named.")
    entry = revision.entry("datasets", dataset)
    if kind:
        put(entry, kind, mentions.renamed(entry[kind], {latent: None}))
    if next_kind := _NEXT_KIND[kind]:
        entry[next_kind] = mentions.with_latent(entry.get(next_kind), latent)


def add_domain(revision: Revision, name: str) -> None:
    """A domain called `name`, which shifts nothing yet, and a dataset that observes it."""
    name = new_name(name, "domain", revision.study.domains)
    name_domains(revision)
    revision.section("domains")[name] = {}
    if name not in revision.study.datasets and not revision.study.data:
        add_dataset(revision, name, name)


def rename_domain(revision: Revision, domain: str, name: str) -> None:
    """Calls `domain` by `name`, wherever the study mentions it."""
    _require_domain(revision, domain)
    name = new_name(name, "domain", revision.study.domains.keys() - {domain})
    if (shared := revision.study.data) and shared.domain and name != domain:
        revision.notices.append(f"This domain now takes the rows whose {shared.domain!r} is {name!r}.")
    name_domains(revision)
    revision.content["domains"] = _with_key_renamed(revision.section("domains"), domain, name)
    for entry in [*(revision.content.get("datasets") or {}).values(), *revision.candidates()]:
        if entry.get("domain") == domain:
            entry["domain"] = name


def delete_domain(revision: Revision, domain: str) -> None:
    """Removes `domain`, which must be unused."""
    study = revision.study
    _require_domain(revision, domain)
    if users := [name for name, dataset in study.datasets.items() if dataset.domain == domain]:
        raise LatentmapError(f"{domain!r} is the domain of {listed(users)}", "first move or delete those datasets")
    if any(candidate.domain == domain for candidate in study.candidates or ()):
        raise LatentmapError(f"{domain!r} is the domain of a candidate", "first change `candidates` in the text")
    put(revision.content, "domains", mentions.renamed(revision.content.get("domains"), {domain: None}))


def toggle_shift(revision: Revision, domain: str, latent: str) -> None:
    """Has `domain` shift `latent`, or no longer."""
    _require_domain(revision, domain)
    entry = revision.entry("domains", domain)
    if any(change.latent == latent for change in revision.study.domains[domain].shifts):
        put(entry, "shifts", mentions.renamed(entry["shifts"], {latent: None}))
    else:
        entry["shifts"] = mentions.with_latent(entry.get("shifts"), latent)


def name_domains(revision: Revision) -> None:
    """Writes out the domain that a study with only one may leave unsaid."""
    only, *others = revision.study.domains
    if others:
        return
    revision.section("domains").setdefault(only, {})
    in_old_domains = [candidate for candidate in revision.candidates() if "shifts" not in candidate]
    for entry in [*(revision.entry("datasets", name) for name in revision.study.datasets), *in_old_domains]:
        entry.setdefault("domain", only)


def _require_domain(revision: Revision, domain: str) -> None:
    if domain not in revision.study.domains:
        raise unknown("domain", domain, revision.study.domains)


def _with_key_renamed(section: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    return {new if key == old else key: entry for key, entry in section.items()}
