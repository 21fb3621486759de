"""Second models of a study, found in floating point from its definition alone. No code is shared with the rules.

The truth is a random linear-Gaussian model, in which soft changes redraw only some kinds of parameter. Each attack
looks for a change of coordinates after which all datasets still obey the study, and gives its Jacobian's pattern.
"""

from itertools import combinations, combinations_with_replacement, permutations, product

import numpy as np
from scipy.linalg import null_space, orth

TRUTHS = {
    "general": ("mean", "variance", "weight", "loading"),
    "same weights": ("mean", "variance"),
    "only means": ("mean",),
}
ZERO = 1e-8  # a singular value, as a share of the largest
SEEN = 1e-5  # an entry of a Jacobian


class Truth:
    """v = mean + weights·v + loadings·confounders + noise. Soft changes alter the kinds of parameter in `redrawn`."""

    def __init__(self, study, redrawn, rng):
        self.study, self.redrawn, self.rng, self._drawn = study, redrawn, rng, {}
        self.latent = [name for name, size in study.dims.items() for _ in range(size)]
        self.size = len(self.latent)
        regimes = (tuple(study.mechanism(name, latent) for latent in self.latent) for name in study.datasets)
        self.regimes = list(dict.fromkeys(regimes))
        self.parts = [self._parts(regime) for regime in self.regimes]
        # Each log density is −½ xᵀ·form·x up to a constant, where x is v with a last coordinate of 1.
        self.forms = [residual.T @ np.linalg.solve(noise, residual) for residual, noise, _ in self.parts]
        self.ratios = [form - self.forms[0] for form in self.forms[1:]]

    def causes(self, i, mechanism):
        """Inside a vector, a coordinate leans on the earlier ones."""
        parents = () if mechanism.kind == "hard" else self.study.graph.parents[self.latent[i]]
        return [j for j, name in enumerate(self.latent) if name in parents or (name == self.latent[i] and j < i)]

    def confounders(self, i, mechanism):
        edges = () if mechanism.kind == "hard" else self.study.graph.bidirected
        return [number for number, edge in enumerate(edges) if self.latent[i] in edge]

    def _parts(self, regime):
        """The residuals as linear functions of x, their covariance, and the loadings."""
        residual, variances = np.eye(self.size, self.size + 1), np.zeros(self.size)
        loadings = np.zeros((self.size, len(self.study.graph.bidirected)))
        for i, mechanism in enumerate(regime):
            residual[i, -1] = self._value(i, mechanism, "mean")
            variances[i] = self._value(i, mechanism, "variance") ** 2
            for j in self.causes(i, mechanism):
                residual[i, j] = self._value(i, mechanism, "weight", j)
            for u in self.confounders(i, mechanism):
                loadings[i, u] = self._value(i, mechanism, "loading", u)
        return residual, np.diag(variances) + loadings @ loadings.T, loadings

    def _value(self, i, mechanism, kind, source=None):
        key = (i, mechanism if mechanism.kind == "hard" or kind in self.redrawn else None, kind, source)
        return self._drawn.setdefault(key, self.rng.uniform(0.4, 1.4) * self.rng.choice([-1, 1]))


def linear(truth):
    """v ↦ v + t·E·x, whose effect on every form is also that of some change of the parameters, special or not."""
    size, effects = truth.size, {}

    def add(key, regime, change):
        effects.setdefault(key, np.zeros((len(truth.regimes), size + 1, size + 1)))[regime] += change + change.T

    unit = np.eye(size + 1)
    for k, (regime, (residual, noise, loadings)) in enumerate(zip(truth.regimes, truth.parts, strict=True)):
        pull = np.linalg.solve(noise, residual)
        for q, z in product(range(size), range(size + 1)):
            add((q, z), k, np.outer(truth.forms[k][q], unit[z]))
        for i, mechanism in enumerate(regime):
            add((mechanism, i, "variance"), k, np.outer(pull[i], pull[i]))
            for j in [*truth.causes(i, mechanism), size]:
                add((mechanism, i, "weight", j), k, np.outer(pull[i], unit[j]))
            for u in truth.confounders(i, mechanism):
                add((mechanism, i, "loading", u), k, np.outer(pull[i], loadings[:, u] @ pull))
    rows, columns = (side[:-1] for side in np.triu_indices(size + 1))  # the constant is the normaliser's
    solutions = _solutions(np.array([effect[:, rows, columns].ravel() for effect in effects.values()]).T)
    return np.abs(solutions[: size * (size + 1)]).sum(axis=1).reshape(size, size + 1)[:, :-1] > SEEN


def flows(truth):
    """Local flows that keep the first density and all ratios: swirls in two free directions, or loops in one."""
    point = np.append(truth.rng.normal(size=truth.size), 1)
    free = _solutions(np.array([ratio[:-1] @ point for ratio in truth.ratios]).reshape(-1, truth.size))
    moved = np.abs(free).sum(axis=1) > SEEN
    return np.outer(moved & (free.shape[1] > 1 or (free.shape[1] == 1 and _loops(truth))), np.ones(truth.size, bool))


def _loops(truth):
    """Whether the fibres are bounded: some ratio is definite where the linear functions that they fix are zero."""
    space = np.eye(truth.size)
    while space.shape[1] > 1:
        curvatures = np.array([space.T @ ratio[:-1, :-1] @ space for ratio in truth.ratios])
        point = np.append(truth.rng.normal(size=truth.size), 1)
        directions = []
        for _ in range(truth.size + 1):  # the free directions at points of one slice span the fibres' plane
            nearby = point + np.append(space @ truth.rng.normal(size=space.shape[1]), 0)
            directions += list(_solutions(np.array([ratio[:-1] @ nearby for ratio in truth.ratios])).T)
        plane = orth(np.array(directions).T, ZERO)
        if plane.shape[1] >= space.shape[1]:
            mixtures = np.tensordot(truth.rng.standard_cauchy((200, len(curvatures))), curvatures, 1)
            return bool((np.linalg.eigvalsh(mixtures)[:, 0] > SEEN).any())
        space = plane
    return False


def quadratic(truth):
    """v ↦ v + t·(quadratic in v), which unconfounded mechanisms make up for with any cubic in their own scopes.

    The change of log p_k is div ξ + ξ·∇log p_k, compared at random points. A mechanism's change has mean zero given
    its causes, so it is a Hermite polynomial in its noise times a polynomial in its causes.
    """
    size, effects = truth.size, {}
    count = 2 * len(list(combinations_with_replacement(range(size + 1), 3)))
    x = np.vstack([truth.rng.normal(size=(size, count)), np.ones(count)])

    def add(key, regime, values):
        effects.setdefault(key, np.zeros((len(truth.regimes), count)))[regime] += values

    terms = list(product(range(size), combinations_with_replacement(range(size + 1), 2)))
    for k, (regime, (residual, noise, _)) in enumerate(zip(truth.regimes, truth.parts, strict=True)):
        score = -truth.forms[k] @ x
        for q, (a, b) in terms:
            add((q, a, b), k, score[q] * x[a] * x[b] + (a == q) * x[b] + (b == q) * x[a])
        for i, mechanism in enumerate(regime):
            own = residual[i] @ x / np.sqrt(noise[i, i])
            for degree, hermite in enumerate([own, own**2 - 1, own**3 - 3 * own], 1):
                for factors in combinations_with_replacement([*truth.causes(i, mechanism), size], 3 - degree):
                    add((mechanism, i, factors), k, hermite * x[list(factors)].prod(axis=0))
    sizes = np.abs(_solutions(np.array([effect.ravel() for effect in effects.values()]).T)).sum(axis=1)
    pattern = np.zeros((size, size + 1), bool)
    for (q, pair), entry in zip(terms, sizes, strict=False):
        pattern[q, list(pair)] |= entry > SEEN
    return pattern[:, :-1]


def exchanges(truth):
    """Far-away models, in which each coordinate is some latent or its noise. Yields the Jacobian of each that fits."""
    noises = truth.parts[0][0][:, :-1]
    choices = [np.unique([latent, noise], axis=0) for latent, noise in zip(np.eye(truth.size), noises, strict=True)]
    moments = []
    for residual, noise, _ in truth.parts:
        inverse = np.linalg.inv(residual[:, :-1])
        moments.append((-inverse @ residual[:, -1], inverse @ noise @ inverse.T))
    for rows in product(*choices):
        for matrix in map(np.array, permutations(rows)):
            if _obeys(truth, ((matrix @ mean, matrix @ spread @ matrix.T) for mean, spread in moments)):
                yield np.abs(matrix) > SEEN


def _obeys(truth, moments):
    """Whether these Gaussians have uncorrelated residuals, and one regression for each mechanism."""
    fitted = {}
    for regime, (mean, spread) in zip(truth.regimes, moments, strict=True):
        residual = np.eye(truth.size)
        for i, mechanism in enumerate(regime):
            if causes := truth.causes(i, mechanism):
                residual[i, causes] = -np.linalg.solve(spread[np.ix_(causes, causes)], spread[causes, i])
        noise = residual @ spread @ residual.T
        if any(abs(noise[pair]) > ZERO for pair in combinations(range(truth.size), 2)):
            return False
        for i, mechanism in enumerate(regime):
            found = np.array([*residual[i], residual[i] @ mean, noise[i, i]])
            if np.abs(fitted.setdefault((i, mechanism), found) - found).max() > ZERO:
                return False
    return True


def _solutions(matrix):
    """Of the homogeneous system, as columns."""
    if not matrix.size:
        return np.eye(matrix.shape[1])
    square = np.linalg.qr(matrix, mode="r")
    return null_space(square, ZERO)
