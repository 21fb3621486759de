"""Built-in studies: the examples of Li, Pan and Bareinboim, known theorems, and instructive corners."""

from __future__ import annotations

from typing import Any

from latentmap.errors import unknown
from latentmap.study.study import Study

_Content = dict[str, Any]


def _soft(*latents: str) -> _Content:
    return {"soft": list(latents)}


def _hard(*latents: str) -> _Content:
    return {"hard": list(latents)}


def _one_domain(graph: str, *datasets: _Content) -> _Content:
    return {"graph": graph, "datasets": {f"d{number}": entry for number, entry in enumerate(datasets, 1)}}


def _two_domains(graph: str, shifted: str, *datasets: tuple[str, _Content]) -> _Content:
    entries = [{"domain": domain} | entry for domain, entry in datasets]
    return _one_domain(graph, *entries) | {"domains": {"a": {}, "b": {"shifts": [shifted]}}}


def _many_domains(graph: str, count: int, *shifted: str) -> _Content:
    domains = {f"p{number}": {"shifts": list(shifted)} if number > 1 else {} for number in range(1, count + 1)}
    return _one_domain(graph, *({"domain": name} for name in domains)) | {"domains": domains}


_CHAIN = "V1 -> V2 -> V3"
_CONFOUNDED_CHAIN = "V1 -> V2 -> V3; V1 <-> V2"
_COLLIDER = "V1 -> V2 <- V3"
_NON_MARKOVIAN = "V1 -> V2 <-> V3 -> V4"
_DIAMOND = "V1; V2; V3; V4; V1 -> V2 -> V4; V1 -> V3 -> V4"
_ALL = ("V1", "V2", "V3")
_OBSERVED: tuple[tuple[str, _Content], ...] = (("a", {}), ("b", {}))
_DIAMOND_DATASETS: tuple[_Content, ...] = ({}, _hard("V4"), _hard("V4"), _soft("V1"), _soft("V2"))

_EXAMPLES: dict[str, tuple[str, _Content]] = {
    "epilepsy": (
        "two hospitals, a diet and a drug trial (Ex. 5 and 25)",
        {
            "graph": "Sleep -> Drug -> Seizures; Sleep <-> Drug",
            "domains": {"boston": {}, "paris": {"shifts": ["Seizures"]}},
            "datasets": {
                "boston": {"domain": "boston"},
                "paris": {"domain": "paris"},
                "diet": {"domain": "paris", "soft": ["Seizures"]},
                "trial": {"domain": "boston", "hard": ["Drug"]},
            },
            "goals": {"Drug": ["Sleep"]},
        },
    ),
    "epilepsy-no-trial": (
        "the same without the trial (Ex. 19 and 20)",
        _two_domains(_CONFOUNDED_CHAIN, "V3", *_OBSERVED, ("b", _soft("V3"))),
    ),
    "chain": ("the first experiment (Eq. 138)", _two_domains(_CHAIN, "V3", *_OBSERVED, ("a", _soft("V3")))),
    "chain-do": (
        "the chain with do(V2) added (Eq. 139)",
        _two_domains(_CHAIN, "V3", *_OBSERVED, ("a", _soft("V3")), ("a", _hard("V2"))),
    ),
    "collider": ("five domains shift both causes (Eq. 140)", _many_domains(_COLLIDER, 5, "V1", "V3")),
    "collider-four-domains": ("one domain too few for Cor. 1", _many_domains(_COLLIDER, 4, "V1", "V3")),
    "non-markovian": (
        "two hard interventions on a confounded latent (Eq. 141)",
        _one_domain(_NON_MARKOVIAN, {}, _hard("V3"), _hard("V3")),
    ),
    "non-markovian-no-observational": (
        "the same with the interventions alone (Fig. S6d)",
        _one_domain(_NON_MARKOVIAN, _hard("V3"), _hard("V3")),
    ),
    "colormnistbar-graph": (
        "the image experiment, with four scalar latents (Fig. 20a)",
        _two_domains(f"{_CHAIN}; V1 -> V4; V1 <-> V4", "V3", *_OBSERVED, ("b", _soft("V3")), ("a", _hard("V2"))),
    ),
    "example-21": (
        "a whole ΔQ set is freed from the rest (Ex. 21)",
        _one_domain(_NON_MARKOVIAN, {}, _soft("V2"), _soft("V3"), _soft("V1")),
    ),
    "example-22": (
        "enough changes for the second-order rule (Ex. 22)",
        _one_domain(_CONFOUNDED_CHAIN, {}, *[_soft("V1")] * 4, *[_soft("V2", "V3")] * 4),
    ),
    "example-22-short": (
        "as many changes, badly spread (Eq. 137)",
        _one_domain(_CONFOUNDED_CHAIN, {}, *[_soft("V1")] * 7, *[_soft("V2", "V3")] * 2),
    ),
    "soft-per-node": ("identification up to ancestors (Ex. 4)", _one_domain(_CHAIN, {}, *map(_soft, _ALL))),
    "hard-per-node": (
        "full identification (Wendong et al. 2023)",
        _one_domain(f"{_CHAIN}; V1 -> V3", {}, *map(_hard, _ALL)),
    ),
    "ica": ("nonlinear ICA from 2d + 1 domains (Ex. 3)", _many_domains("V1; V2; V3", 7, *_ALL)),
    "ica-short": ("nonlinear ICA with one domain too few", _many_domains("V1; V2; V3", 6, *_ALL)),
    "intimate-neighbours": ("the theorem of Zhang et al. 2024", _many_domains(_CHAIN, 9, *_ALL)),
    "lemma-6": ("a confounded pair, each set once (Lemma 6)", _one_domain("V1 <-> V2", {}, _hard("V1"), _hard("V2"))),
    "lemma-7": ("a confounded pair, one set twice (Ex. A37)", _one_domain("V1 <-> V2", _hard("V1"), _hard("V1"))),
    "example-a28": ("a domain that shifts the root (Ex. A28)", _two_domains(_CHAIN, "V1", *_OBSERVED)),
    "example-a30": (
        "a shared intervention hides a domain's shift (Ex. A30)",
        _two_domains(_CHAIN, "V1", ("a", {"soft": {"V1": "i", "V2": "j"}}), ("b", {}), ("b", {"soft": {"V1": "i"}})),
    ),
    "faq-4": (
        "two datasets that share one of two mechanisms (FAQ Q4)",
        _one_domain("V1; V2", {}, {"soft": {"V1": "x", "V2": "x"}}, {"soft": {"V1": "x", "V2": "y"}}),
    ),
    "replicate": ("more rows, and no more evidence", _one_domain(_CHAIN, {}, *[{"soft": {"V3": "x"}}] * 2)),
    "swap-reaches-child": (
        "a possible swap of two latents leaves a child mixed",
        _many_domains("V1; V2; V1 -> V3", 5, "V1", "V2"),
    ),
    "swap-under-cut": (
        "a possible swap undoes what a hard intervention would prove",
        _one_domain("V1 -> V2; V1 -> V3", {}, *[_soft(*_ALL)] * 8, _soft("V1", "V3") | _hard("V2")),
    ),
    "diamond": ("independence given a smaller set", _one_domain(_DIAMOND, *_DIAMOND_DATASETS)),
    "diamond-more": ("one more dataset settles the diamond", _one_domain(_DIAMOND, *_DIAMOND_DATASETS, _soft("V4"))),
}


def examples() -> dict[str, str]:
    """The name of each built-in study, and what it shows.

    >>> examples()["replicate"]
    'more rows, and no more evidence'
    """
    return {name: description for name, (description, _) in _EXAMPLES.items()}


def example(name: str) -> Study:
    """A built-in study.

    Args:
        name: One of those that `examples` lists.

    >>> example("epilepsy").latents
    ('Sleep', 'Drug', 'Seizures')
    """
    if name not in _EXAMPLES:
        raise unknown("example", name, _EXAMPLES)
    return Study.from_dict(_EXAMPLES[name][1])
