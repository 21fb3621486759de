"""Common kinds of model in which mechanisms do not change sufficiently."""

from __future__ import annotations

from typing import NamedTuple

from latentmap.study import Study


class Caveat(NamedTuple):
    """Why a proof is fragile.

    Attributes:
        needs: What must hold for the proof, in words.
        fails: The common case in which it does not, in words.
        unchanged: The kinds of parameter that soft changes leave alone in the linear-Gaussian model of that case.
    """

    needs: str
    fails: str
    unchanged: tuple[str, ...]


ONE_NOISE = Caveat(
    "confounders that do more than add one scalar noise",
    "where confounding enters through one scalar noise, as in additive-noise models",
    (),
)
SAME_WEIGHTS = Caveat(
    "soft changes that also alter how a latent's causes act on it",
    "where soft interventions and shifts move a latent or its spread, but its causes affect it as strongly as before",
    ("weight", "loading"),
)
ONLY_MEANS = Caveat(
    "soft changes that do more than move a latent's mean",
    "where soft interventions and shifts only move a latent's mean",
    ("weight", "loading", "variance"),
)


def cases_of(study: Study) -> list[Caveat]:
    """Those that the study leaves possible. Each is a special case of the next."""
    graph, cases = study.graph, []
    changes = (change for name, *_ in study.regimes for change in study.changes(name).values())
    softened = set() if study.assume.changes else {change.latent for change in changes if change.kind != "hard"}
    if softened:
        cases.append(ONLY_MEANS)
    if any(graph.parents[latent] or graph.spouses[latent] or study.dims[latent] > 1 for latent in softened):
        cases.append(SAME_WEIGHTS)
    if graph.bidirected:
        cases.append(ONE_NOISE)
    return cases
