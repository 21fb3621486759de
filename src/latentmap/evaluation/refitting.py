"""How well another study would fit: a quick linear-Gaussian refit of a few learned latents, from their moments."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from latentmap.data.rows import Array
from latentmap.evaluation.evidence import Evidence
from latentmap.study import Study
from latentmap.study.factors import factors_among

_MOST_GROUPS = 40


class Refit(NamedTuple):
    """`deviance` is twice the negative log likelihood of all rows, up to a constant."""

    deviance: float
    parameters: int
    unmixing: Array


class Refitter:
    """Remixes the coordinates of `latents`, and those in `nuisance`. All others stay, and serve only as causes.

    Samples whose mechanisms are alike for these latents are merged, unless they are among the `suspects`.
    """

    def __init__(
        self, evidence: Evidence, latents: Sequence[str], nuisance: Sequence[int], suspects: Collection[str]
    ) -> None:
        study, self.latents, self._nuisance = evidence.study, latents, nuisance
        self.coordinates = [*(i for latent in latents for i in study.spans[latent]), *nuisance]
        centre, spread = evidence.drawn.mean(axis=0), evidence.drawn.std(axis=0)
        groups: dict[Hashable, tuple[str, Array]] = {}
        for sample in sorted(evidence.samples, key=lambda s: (s.name not in suspects, s is not evidence.plainest)):
            mechanisms = tuple(sample.conditionals[i] for i in self.coordinates)
            key = sample.name if sample.name in suspects else (study.dataset(sample.name).domain, mechanisms)
            if key in groups or len(groups) < _MOST_GROUPS:
                terms = np.column_stack([(sample.calibrated - centre) / spread, np.ones(len(sample))])
                name, sums = groups.get(key, (sample.name, np.zeros(1)))
                groups[key] = name, sums + terms.T @ terms
        self._names, self._sums = [name for name, _ in groups.values()], np.stack([s for _, s in groups.values()])
        self.rows = float(self._sums[:, -1, -1].sum())

    def fit(self, study: Study, steps: int, start: Array | None = None) -> Refit:
        """Under the graph and the targets of `study`, from the unmixing `start`, or else from the model's own."""
        return self._fitted(self._conditionals(study), steps, start)

    def saturated(self, study: Study) -> Refit:
        """With a free Gaussian for each group of samples, given the same outside causes as in `study`."""
        outside = {i for _, _, context in self._conditionals(study) for i in context} - set(self.coordinates)
        contexts = {i: (*outside, *self.coordinates[:place]) for place, i in enumerate(self.coordinates)}
        groups = range(len(self._names))
        return self._fitted({(n, i, context): [n] for n in groups for i, context in contexts.items()}, 0, None)

    def _conditionals(self, study: Study) -> dict[tuple[Hashable, int, tuple[int, ...]], list[int]]:
        """From each conditional's identity, coordinate and context to the groups that follow it."""
        graph, spans, found = study.graph, study.spans, dict[tuple[Hashable, int, tuple[int, ...]], list[int]]()
        order = graph.topological_order
        for number, name in enumerate(self._names):
            changes, hard = study.changes(name), study.dataset(name).hard
            for latent in self.latents:
                is_confounded = graph.spouses[latent] and latent not in hard
                earlier = set(order[: order.index(latent)]) - hard if is_confounded else ()
                [factor] = factors_among(graph, changes, graph.c_component(latent, among=earlier))
                causes = [i for other in factor.scope if other != latent for i in spans[other]]
                for i in spans[latent]:
                    found.setdefault((factor, i, (*causes, *range(spans[latent].start, i))), []).append(number)
        return found | {(None, i, ()): list(range(len(self._names))) for i in self._nuisance}

    def _fitted(
        self, conditionals: dict[tuple[Hashable, int, tuple[int, ...]], list[int]], steps: int, start: Array | None
    ) -> Refit:
        columns = list(dict.fromkeys([*self.coordinates, *(i for _, _, context in conditionals for i in context)]))
        own, size, identity = len(self.coordinates), len(columns), np.eye(len(columns))
        by_group = self._sums[:, [*columns, -1]][:, :, [*columns, -1]]
        sums = np.stack([by_group[groups].sum(axis=0) for groups in conditionals.values()])
        rows, means = sums[:, -1, -1], sums[:, :-1, -1:] / sums[:, -1:, -1:]
        covariances = sums[:, :-1, :-1] / rows[:, None, None] - means * means.transpose(0, 2, 1) + 1e-9 * identity
        targets = identity[[columns.index(i) for _, i, _ in conditionals]][:, :, None]
        is_used = np.array([[column in (i, *context) for column in columns] for _, i, context in conditionals])
        is_inside = is_used[:, :, None] & is_used[:, None]

        def loss(point: Array) -> tuple[float, Array]:
            unmixing = identity.copy()
            unmixing[:own, :own] = point.reshape(own, own)
            half = unmixing @ covariances
            # A column of the precision holds both the regression and the variance that it leaves.
            column = np.linalg.solve(np.where(is_inside, half @ unmixing.T, identity), targets)[..., 0]
            precision = np.abs((column * targets[..., 0]).sum(axis=1))
            value = -rows @ np.log(precision) / self.rows / 2 - np.linalg.slogdet(unmixing)[1]
            weighted = column * (rows / precision / self.rows)[:, None]
            slope = weighted.T @ (column[:, None] @ half).reshape(-1, size) - np.linalg.inv(unmixing).T
            return float(value), slope[:own, :own].ravel()

        point = (np.eye(own) if start is None else start).ravel()
        if steps:
            point = minimize(loss, point, jac=True, method="L-BFGS-B", options={"maxiter": steps, "ftol": 1e-7}).x
        return Refit(2 * self.rows * loss(point)[0], int(is_used.sum()) + len(rows), point.reshape(own, own))
