"""From a change of coordinates inside a window to the second model, mechanism by mechanism."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from latentmap.identification.concrete.models import Array, GaussianModel, column_names
from latentmap.identification.equations import owners
from latentmap.identification.evidence import Evidence
from latentmap.identification.windows import Window
from latentmap.study.factors import factors

_STEP = 1e-4  # of central differences, as a share of the change's radius


class Change(NamedTuple):
    """`undo` is the inverse of `apply`. Both take (rows, coordinates), and act near `point` and in the window only."""

    apply: Callable[[Array], Array]
    undo: Callable[[Array], Array]
    point: Array
    description: dict[str, Any]


class Found(NamedTuple):
    second: GaussianModel | SecondModel
    transform: Callable[[Array], Array]
    point: Array
    description: dict[str, Any]


class Site:
    """A window in a concrete model. Its sets are Boolean arrays over coordinates.

    Attributes:
        inner: For each regime, the members of the factors whose scopes lie in the window.
        followers: The coordinates outside that have the whole window as parents, and undo the change themselves.
        absorbed_by: For each regime, the first one with the same absorbing mechanism; or -1 if it has none.
    """

    def __init__(self, model: GaussianModel, window: Window, evidence: Evidence) -> None:
        study, latent_of = model.study, owners(model.study)
        self.model, self.datasets = model, [name for name, *_ in study.regimes]
        self.laws = model.laws(self.datasets)
        self.scope, self.moved, self.peeled, self.absorbing = (
            np.isin(latent_of, evidence.names(mask))
            for mask in (window.scope, window.moved, window.peeled, window.absorbing)
        )
        inside, absorber = set(evidence.names(window.scope)), evidence.names(window.absorbing)
        inner = [[f for f in factors(study, name) if inside.issuperset(f.scope)] for name in self.datasets]
        self.inner = np.array([np.isin(latent_of, [q for f in found for q in f.members]) for found in inner])
        self.followers = np.array([inside.issubset(study.graph.parents[q]) for q in latent_of]) & ~self.peeled
        absorbers = [
            next((f for f in found if f.members == absorber and set(f.scope) == inside), None) for found in inner
        ]
        self.absorbed_by = np.array([absorbers.index(factor) if factor else -1 for factor in absorbers])
        self._laws_inside = self.laws.on(self.scope)

    def log_inner(self, values: Array) -> Array:
        """The sum of the inner log factors, as (..., regimes)."""
        laws = self._laws_inside
        return laws.log_factors(*laws.noises(values[..., self.scope]), self.inner[:, self.scope])

    def scores(self, values: Array) -> Array:
        """The gradients of `log_inner`, as (..., regimes, coordinates)."""
        scores = np.zeros((*values.shape[:-1], *self.inner.shape))
        scores[..., self.scope] = self._laws_inside.gradients(values[..., self.scope], self.inner[:, self.scope])
        return scores

    def typical_point(self, random: np.random.Generator) -> Array:
        mean, covariance = self.model.moments(self.datasets[0])
        return np.asarray(mean + 0.5 * np.linalg.cholesky(covariance) @ random.standard_normal(len(mean)))

    def slope(self, change: Change, rows: Sequence[int], columns: Sequence[int]) -> float:
        """About how steeply, at the change's point, any of the coordinates `rows` varies with any of `columns`."""
        step = _STEP * change.description["radius"]
        points = change.point + step * np.eye(len(change.point))[list(columns)]
        points = np.concatenate([points, change.point[None]])
        moves = self._carried(change.undo(points) - points)[:, rows]
        return float(np.abs(moves[:-1] - moves[-1]).max() / step)

    def with_second_model(self, change: Change) -> Found:
        def transform(values: Array) -> Array:
            return np.asarray(values + self._carried(change.apply(values) - values))

        return Found(SecondModel(self, change), transform, change.point, change.description)

    def _carried(self, moves: Array) -> Array:
        """With the moves of the peeled latents, which keep their noises."""
        following = np.eye(len(self.peeled)) - self.laws.weights[0] * self.peeled[:, None]
        return np.asarray(np.linalg.solve(following, moves.T).T)


@dataclass(frozen=True, eq=False)
class SecondModel:
    """Has the first model's mechanisms, but for two kinds.

    A follower undoes the change in its parents. Each mechanism of the absorbing latent is the law that the
    change gives it in one dataset; that this serves every dataset with the mechanism is the point of a bend.

    Attributes:
        site: The first model, with the window in which it is changed.
        change: The change of coordinates.
    """

    site: Site
    change: Change

    def log_density(self, dataset: str, values: Array) -> Array:
        """The log density of each row.

        Args:
            dataset: The name of one of the study's datasets.
            values: Of the latents, as (rows, coordinates).
        """
        site, before = self.site, self.change.undo(values)
        regime = site.model.study.regime_of[dataset]
        own, undone = site.laws.noises(values), site.laws.noises(before)
        noises, slopes = (np.where(site.followers, old, new) for new, old in zip(own, undone, strict=True))
        kept = ~(site.absorbing & (site.absorbed_by >= 0)[:, None])
        total = site.laws.log_factors(noises, slopes, kept)[:, regime]
        return total + self.log_absorbing(dataset, values) if site.absorbed_by[regime] >= 0 else total

    def log_absorbing(self, dataset: str, values: Array) -> Array:
        """The log density of the absorbing latent given its parents.

        Args:
            dataset: The name of one of the study's datasets.
            values: Of the latents, as (rows, coordinates).
        """
        site, (rows, size) = self.site, values.shape
        step = _STEP * self.change.description["radius"]
        offsets = step * np.concatenate([np.eye(size), -np.eye(size), np.zeros((1, size))])
        images = self.change.undo((values[:, None] + offsets).reshape(-1, size)).reshape(rows, -1, size)
        stretch = np.linalg.slogdet((images[:, :size] - images[:, size:-1]) / (2 * step)).logabsdet
        others = site.laws.log_factors(*site.laws.noises(values), site.inner & ~site.absorbing)
        source = site.absorbed_by[site.model.study.regime_of[dataset]]
        return np.asarray((site.log_inner(images[:, -1]) - others)[:, source] + stretch)

    def to_json(self) -> list[dict[str, Any]]:
        """The first model's entries; those that differ here say how, under `altered`."""
        site, names = self.site, np.array(column_names(self.site.model.study))
        altered = dict.fromkeys(names[site.followers].tolist(), "sees its parents through the inverse of the transform")
        altered |= dict.fromkeys(names[site.absorbing].tolist(), "is the law that the transform gives this latent")
        entries = site.model.to_json()
        return [e | {"altered": altered[e["coordinate"]]} if e["coordinate"] in altered else e for e in entries]
