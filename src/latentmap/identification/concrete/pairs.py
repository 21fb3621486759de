"""Pairs of concrete models that no data from the study can tell apart."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from latentmap.identification.concrete.bends import bend
from latentmap.identification.concrete.flows import flow
from latentmap.identification.concrete.linear import linear_change, shear
from latentmap.identification.concrete.models import Array, GaussianModel, column_names, random_model
from latentmap.identification.concrete.second_models import Change, SecondModel, Site
from latentmap.identification.equations import owners
from latentmap.identification.linear_gaussian import sheared_pairs
from latentmap.identification.objections import Objections
from latentmap.identification.proof import Pair
from latentmap.identification.special_cases import ONE_NOISE
from latentmap.identification.windows import Window
from latentmap.study import Dataset

_ATTEMPTS = {"linear": 30, "swirl": 30, "loop": 100, "bend": 12}  # random models; each kind gets about a second
_VISIBLE = 5e-4  # the least slope of the second model's latent by the other one that counts


@dataclass(frozen=True, eq=False)
class Counterexample:
    """Two models of a study that give the same data, although one mixes a pair of the other's latents.

    The first is seen through any mixing f, and the second through f after the inverse of `transform`.

    Attributes:
        latent: The second model's latent that is mixed.
        other: The first model's latent that it varies with.
        kind: Of the transform: "linear" or "nonlinear".
        first: The model that stands for the truth.
        second: The model that a learner might return.
        transform: Carries the first model's latents, (rows, coordinates), onto the second's in every dataset.
        point: Values of the second model's latents, near which the pair is mixed.
        description: The numbers that define the transform.
    """

    latent: str
    other: str
    kind: str
    first: GaussianModel
    second: GaussianModel | SecondModel
    transform: Callable[[Array], Array]
    point: Array
    description: Mapping[str, Any]

    def __str__(self) -> str:
        owner, names = owners(self.first.study), column_names(self.first.study)
        if self.kind == "nonlinear":
            shape, radius = self.description["shape"], self.description["radius"]
            centre = ", ".join(f"{value:.2f}" for value in self.description["centre"])
            return (
                f"For example, a {shape} of radius {radius:.2g} around the point ({centre}). "
                "It is small to keep its numbers exact, and sets no limit on how much the pair can be mixed."
            )
        rows = [
            (name, row)
            for name, latent, row in zip(names, owner, self.description["matrix"], strict=True)
            if latent == self.latent
        ]
        sums = (
            " ".join(
                f"{'-' if x < 0 else '+'} {abs(x):.2f}·{name}"
                for x, name in zip(row, names, strict=True)
                if abs(x) >= 0.005
            )
            for _, row in rows
        )
        formulas = "; ".join(f"{name} = {terms.lstrip('+ ')}" for (name, _), terms in zip(rows, sums, strict=True))
        return f"For example, up to a constant, the second model's {formulas} in terms of the first's."

    def to_json(self) -> dict[str, Any]:
        """What `latentmap explain --models --json` prints under `models`."""
        models = {"first": self.first.to_json(), "second": self.second.to_json()}
        return {"kind": self.kind, **models, "transform": dict(self.description)}


class Builder:
    """Keeps the changes that it has tried in each window, which many pairs share."""

    def __init__(self, objections: Objections) -> None:
        self.objections, self.study = objections, objections.study
        if not self.study.datasets:  # what keeps one plain dataset's distribution will do
            self.study = replace(self.study, datasets={"plain": Dataset("plain", next(iter(self.study.domains)))})
        self._tried: dict[tuple[Window, int], tuple[Site, Change | None]] = {}

    def counterexample(self, pair: Pair) -> Counterexample | None:
        """None if the pair has none, or if the numeric search does not reach it."""
        window = self.objections.window(pair)
        fails_linearly = window is None and self.objections.caveats.get(pair) == ONE_NOISE
        if pair in self.objections.linear or fails_linearly:
            return self._linear(pair)
        return window and self._nonlinear(pair, window)

    def _linear(self, pair: Pair) -> Counterexample | None:
        rows, columns = (self.study.spans[latent] for latent in pair)
        solve = shear if pair in sheared_pairs(self.objections.study) else linear_change
        for attempt in range(_ATTEMPTS["linear"]):
            random = np.random.default_rng(attempt)
            first = random_model(self.study, random)
            if found := solve(first, (random.choice(rows), random.choice(columns)), 0.3 / (1 + attempt // 3)):
                return Counterexample(pair[0], pair[1], "linear", first, *found)
        return None

    def _nonlinear(self, pair: Pair, window: Window) -> Counterexample | None:
        evidence = self.objections.evidence
        for attempt in range(_ATTEMPTS[window.shape]):
            if (window, attempt) not in self._tried:
                random = np.random.default_rng(attempt)
                rippled = evidence.names(window.scope) if window.shape == "loop" else ()
                spread = next((self.study.spans[latent][-1] for latent in evidence.names(window.absorbing)), None)
                site = Site(random_model(self.study, random, rippled, spread), window, evidence)
                self._tried[window, attempt] = site, (bend if window.shape == "bend" else flow)(site, random)
            site, change = self._tried[window, attempt]
            if change and site.slope(change, *(self.study.spans[latent] for latent in pair)) > _VISIBLE:
                return Counterexample(pair[0], pair[1], "nonlinear", site.model, *site.with_second_model(change))
        return None
