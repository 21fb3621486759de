"""How firmly the datasets pin each latent: the power of all other checks together.

A proof needs changes that are large and varied enough. Here we ask what the fitted ones are worth. Let the latents z
be mixed into (I + E) z, and let every conditional adapt. The Fisher information of all rows about E, inverted, is the
covariance of the mixing that would go unnoticed. That gives the leak to expect. It is large where interventions are
weak or rows are few, and where the fitted mechanisms are just the special case in which a proof fails.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from latentmap.evaluation.diagnostics import Diagnostic
from latentmap.evaluation.evidence import Evidence
from latentmap.stats.matrices import Array
from latentmap.stats.regression import Information

_TOLERATED = 0.025  # the expected leak; it then stays under 0.1 in 19 cases of 20
_COORDINATES_AT_ONCE = 20  # the cost grows with their sixth power
_SAMPLES_A_TARGET = 4
_PRIOR_PRECISION = 1e-3  # of a conditional's parameters


class _Part(NamedTuple):
    """A sample's law among some coordinates, in units of their pooled spread. Its last coordinate is a constant 1."""

    rows: float
    conditionals: tuple[int, ...]
    contexts: list[list[int]]
    slopes: Array
    mean: Array
    recovered: Array


def check(evidence: Evidence) -> Iterator[Diagnostic]:
    spans, correlation = evidence.study.spans, np.atleast_2d(np.corrcoef(evidence.drawn.T))
    for latents, coordinates in _neighbourhoods(evidence):
        errors = _errors(_parts(evidence, coordinates))
        for latent in latents:
            hidden = _beyond(correlation, evidence.allowed(latent), coordinates)
            own = [errors[coordinates.index(i)] for i in spans[latent] if i in coordinates]
            shares = max((error * hidden for error in own), key=np.sum)
            leak = float(shares.sum() / (1 + shares.sum()))
            if leak <= _TOLERATED:
                message = f"the datasets pin {latent}: the leak to expect from chance is {leak:.3f}"
                yield Diagnostic("pinning", latent, leak, "passed", message, (latent,))
            else:
                other = evidence.owners[coordinates[int(shares.diagonal().argmax())]]
                message = (
                    f"the datasets barely tell {latent} from {other}: the leak to expect from chance is {leak:.2f}"
                )
                yield Diagnostic("pinning", latent, leak, "inconclusive", message, (latent,))


def _neighbourhoods(evidence: Evidence) -> Iterator[tuple[list[str], list[int]]]:
    """Some latents, and the coordinates among which they are judged: their relatives', and others' while room lasts."""
    graph, spans, waiting = evidence.study.graph, evidence.study.spans, list(evidence.promised)
    while waiting:
        judged, chosen = list[str](), dict[int, None]()
        for latent in waiting:
            family = [latent, *graph.parents[latent], *graph.spouses[latent], *graph.children[latent]]
            grown = chosen | dict.fromkeys(i for member in family for i in spans[member])
            if len(grown) <= _COORDINATES_AT_ONCE or not judged:
                judged, chosen = [*judged, latent], grown
        others = (i for i in range(len(evidence.owners)) if i not in chosen)
        # A large vector must leave room for what it could be mixed with.
        own = list(chosen)[: _COORDINATES_AT_ONCE if len(spans[judged[0]]) == 1 else _COORDINATES_AT_ONCE - 4]
        coordinates = [*own, *others][:_COORDINATES_AT_ONCE]
        judged = [latent for latent in judged if spans[latent][0] in coordinates]
        waiting = [latent for latent in waiting if latent not in judged]
        yield judged, coordinates


def _parts(evidence: Evidence, coordinates: list[int]) -> list[_Part]:
    """Samples that are alike here count as one. Of many that change the same coordinates, the strongest are kept."""
    square, spread = np.ix_(coordinates, coordinates), evidence.drawn.std(axis=0)[coordinates]
    place, parts = {i: n for n, i in enumerate(coordinates)}, dict[tuple[int, ...], _Part]()
    for sample in evidence.samples:
        key = tuple(sample.conditionals[i] for i in coordinates)
        if key in parts:
            parts[key] = parts[key]._replace(rows=parts[key].rows + sample.available)
            continue
        slopes, offset, recovered = sample.law
        mean = np.append(-np.linalg.solve(slopes[square], offset[coordinates]) / spread, 1)
        contexts = [[place[k] for k in sample.contexts[i] if k in place] for i in coordinates]
        parts[key] = _Part(sample.available, key, contexts, slopes[square] * spread, mean, recovered[square])
    usual, by_targets = next(iter(parts.values())), dict[bytes, list[_Part]]()
    for part in sorted(parts.values(), key=lambda part: -part.rows * (1 + ((part.mean - usual.mean) ** 2).sum())):
        by_targets.setdefault(np.equal(part.conditionals, usual.conditionals).tobytes(), []).append(part)
    most = max(_SAMPLES_A_TARGET, 2 * _COORDINATES_AT_ONCE // len(by_targets))
    return [part for alike in by_targets.values() for part in alike[:most]][
        : 2 * _SAMPLES_A_TARGET * _COORDINATES_AT_ONCE
    ]


def _errors(parts: Sequence[_Part]) -> list[Array]:
    """The covariance of each row of E, under a standard normal prior."""
    size = len(parts[0].slopes)
    numbers: dict[tuple[int, int], int] = {}
    informations = []
    for part in parts:
        # Each parameter adds `direction` times the coordinate `source` to the noise.
        own = [(i, k) for i, context in enumerate(part.contexts) for k in (*context, i, size)]
        places = [size**2 + numbers.setdefault((part.conditionals[i], k), len(numbers)) for i, k in own]
        direction = np.array([*np.repeat(range(size), size), *(size + i for i, _ in own)])
        source = np.array([*np.tile(range(size), size), *(k for _, k in own)])
        informations.append(([*range(size**2), *places], part, direction, source))
    total = np.diag(np.r_[np.ones(size**2), np.full(len(numbers), _PRIOR_PRECISION)])
    for places, part, direction, source in informations:
        total[np.ix_(places, places)] += _information(part, direction, source)
    covariance = cho_solve(cho_factor(total), np.eye(len(total), size**2))
    return [covariance[i * size : (i + 1) * size, i * size : (i + 1) * size] for i in range(size)]


def _information(part: _Part, direction: Array, source: Array) -> Array:
    """Fisher's, of a Gaussian whose white noise e becomes e + M e + m, and of which R is recovered.

    It is mᵀ R m + tr(Mᵀ R M R) + tr(M R M R) a row.
    """
    size = len(part.slopes)
    directions = np.hstack([part.slopes, np.eye(size)])
    response = np.vstack([np.linalg.inv(part.slopes), np.zeros(size)])
    overlaps = part.rows * directions.T @ part.recovered @ directions
    moments = response @ part.recovered @ response.T + np.outer(part.mean, part.mean)
    crossed = (part.rows**0.5 * response @ part.recovered @ directions)[source][:, direction]
    return np.asarray(overlaps[direction][:, direction] * moments[source][:, source] + crossed * crossed.T)


def _beyond(correlation: Array, allowed: list[int], coordinates: list[int]) -> Array:
    """The covariance of these coordinates that the allowed ones do not explain."""
    shared = correlation[np.ix_(allowed, coordinates)]
    slopes = Information.of(correlation[np.ix_(allowed, allowed)]).solve(shared)
    return np.asarray(correlation[np.ix_(coordinates, coordinates)] - shared.T @ slopes)
