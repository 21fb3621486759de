"""How well another study would fit: a quick linear-Gaussian refit of a few learned latents, from their moments."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from latentmap.evaluation.evidence import FARTHEST_NOISE, Evidence
from latentmap.graph import Graph
from latentmap.stats.matrices import Array
from latentmap.stats.regression import Information
from latentmap.study import Study
from latentmap.study.factors import factors_among

_MOST_GROUPS, _MOST_BETWEEN = 40, 16

_Conditional = tuple[Hashable, int, tuple[int, ...]]  # its identity, its coordinate and its context


class Refit(NamedTuple):
    """`deviance` is twice the negative log likelihood of all rows, up to a constant."""

    deviance: float
    parameters: int
    unmixing: Array


class Refitter:
    """Remixes the coordinates of `latents`, and those in `nuisance`. All others stay as they are.

    Samples whose mechanisms are alike for these latents are merged, unless they are among the `suspects`.
    """

    def __init__(
        self, evidence: Evidence, latents: Sequence[str], nuisance: Sequence[int], suspects: Collection[str]
    ) -> None:
        self._evidence = evidence
        study, self._nuisance = evidence.study, nuisance
        self.coordinates = [*(i for latent in latents for i in study.spans[latent]), *nuisance]
        self._modelled = [*latents, *_between(study.graph, latents)]
        self._modelled_coordinates = [*(i for latent in self._modelled for i in study.spans[latent]), *nuisance]
        centre, spread = evidence.drawn.mean(axis=0), evidence.drawn.std(axis=0)
        groups: dict[Hashable, tuple[str, Array]] = {}
        for sample in sorted(evidence.samples, key=lambda s: (s.name not in suspects, s is not evidence.reference)):
            mechanisms = tuple(sample.conditionals[i] for i in self._modelled_coordinates)
            key = sample.name if sample.name in suspects else (study.dataset(sample.name).domain, mechanisms)
            if key in groups or len(groups) < _MOST_GROUPS:
                terms = np.column_stack([(sample.calibrated - centre) / spread, np.ones(len(sample))])
                name, sums = groups.get(key, (sample.name, np.zeros(1)))
                groups[key] = name, sums + terms.T @ terms
        self._names, self._sums = [name for name, _ in groups.values()], np.stack([s for _, s in groups.values()])
        self.rows = float(self._sums[:, -1, -1].sum())

    def fit(self, study: Study, steps: int, start: Array | None = None) -> Refit:
        """Under the graph and the targets of `study`, from the unmixing `start`, or else from the model's own."""
        return self._fitted(self._conditionals(study, self._names), steps, start)

    def saturated(self, study: Study) -> Refit:
        """With a free Gaussian for each group of samples, given the same outside causes as in `study`."""
        modelled = self._modelled_coordinates
        outside = {i for _, _, context in self._conditionals(study, self._names) for i in context} - set(modelled)
        contexts = {i: (*outside, *modelled[:place]) for place, i in enumerate(modelled)}
        groups = range(len(self._names))
        return self._fitted({(n, i, context): [n] for n in groups for i, context in contexts.items()}, 0, None)

    def evidence_under(self, study: Study, refit: Refit) -> Evidence:
        """The samples as this refit of `study` sees them, for the checks of mechanisms and of independence."""
        old, own = self._evidence.samples, self.coordinates
        centre, spread = self._evidence.drawn.mean(axis=0), self._evidence.drawn.std(axis=0)
        latents = [((sample.calibrated - centre) / spread).astype(np.float32) for sample in old]
        for values in latents:
            values[:, own] = values[:, own] @ refit.unmixing.T
        noises = [sample.noise.copy() for sample in old]
        numbers, contexts = [list(s.conditionals) for s in old], [list(s.contexts) for s in old]
        conditionals = self._conditionals(study, [sample.name for sample in old])
        for number, ((_, i, context), users) in enumerate(conditionals.items(), start=1 + int(np.max(numbers))):
            values = np.vstack([latents[user][:, [*context, i]] for user in users]).astype(float)
            values -= values.mean(axis=0)
            sums = values.T @ values
            left = values[:, -1] - values[:, :-1] @ Information.of(sums[:-1, :-1]).solve(sums[:-1, -1])
            borders = np.cumsum([len(old[user]) for user in users])[:-1]
            for user, noise in zip(users, np.split(left / left.std(), borders), strict=True):
                noises[user][:, i] = noise.clip(-FARTHEST_NOISE, FARTHEST_NOISE)
                numbers[user][i], contexts[user][i] = number, context
        samples = (
            replace(sample, noise=noise, calibrated=values, conditionals=tuple(used), contexts=tuple(given))
            for sample, noise, values, used, given in zip(old, noises, latents, numbers, contexts, strict=True)
        )
        return replace(self._evidence, samples=tuple(samples))

    def _conditionals(self, study: Study, datasets: Sequence[str]) -> dict[_Conditional, list[int]]:
        """For each conditional, the positions of the datasets that follow it."""
        graph, spans, found = study.graph, study.spans, dict[_Conditional, list[int]]()
        order = graph.topological_order
        for number, name in enumerate(datasets):
            changes, hard = study.changes(name), study.dataset(name).hard
            for latent in self._modelled:
                is_confounded = graph.spouses[latent] and latent not in hard
                earlier = set(order[: order.index(latent)]) - hard if is_confounded else ()
                [factor] = factors_among(graph, changes, graph.c_component(latent, among=earlier))
                causes = [i for other in factor.scope if other != latent for i in spans[other]]
                for i in spans[latent]:
                    found.setdefault((factor, i, (*causes, *range(spans[latent].start, i))), []).append(number)
        return found | {(None, i, ()): list(range(len(datasets))) for i in self._nuisance}

    def _fitted(self, conditionals: dict[_Conditional, list[int]], steps: int, start: Array | None) -> Refit:
        columns = self._columns(conditionals)
        own, size, identity = len(self.coordinates), columns.shape[1], np.eye(columns.shape[1])
        pairs = zip(conditionals.values(), columns, strict=True)
        sums = np.stack([self._sums[np.ix_(groups, [*used, -1], [*used, -1])].sum(axis=0) for groups, used in pairs])
        rows, means = sums[:, -1, -1], sums[:, :-1, -1:] / sums[:, -1:, -1:]
        covariances = sums[:, :-1, :-1] / rows[:, None, None] - means * means.transpose(0, 2, 1) + 1e-9 * identity
        targets = (columns == np.array([[i] for _, i, _ in conditionals])).astype(float)[:, :, None]
        members = ({i, *context} for _, i, context in conditionals)
        is_used = np.array([[i in used for i in row] for row, used in zip(columns.tolist(), members, strict=True)])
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

    def _columns(self, conditionals: Collection[_Conditional]) -> Array:
        """For each conditional: the remixed coordinates, then the others that it needs, then −1, which no one uses."""
        others = [[k for k in (i, *context) if k not in self.coordinates] for _, i, context in conditionals]
        width = max(map(len, others))
        return np.array([[*self.coordinates, *own, *[-1] * (width - len(own))] for own in others])


def _between(graph: Graph, latents: Sequence[str]) -> list[str]:
    """The others through which these latents act on each other, their children and spouses first.

    Taken as mere causes, they would bias the refit, which would then bend latents that were right.
    """
    tied = {other for latent in latents for other in graph.c_component(latent)}
    between = graph.in_order((graph.ancestors(tied) & graph.descendants(tied)) - set(latents))
    return sorted(between, key=lambda other: tied.isdisjoint((other, *graph.parents[other])))[:_MOST_BETWEEN]
