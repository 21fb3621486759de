"""Can this fit be trusted? Tests on held-out rows that need no true latents.

A test fails only if its effect is both significant and large enough to matter.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
from scipy.special import chdtrc

from latentmap.data.comparison import compare
from latentmap.data.inspection import Inspection
from latentmap.data.regression import normal_scores, regress
from latentmap.data.rows import Array
from latentmap.errors import listed
from latentmap.evaluation.scores import correlations, score
from latentmap.graph import Graph
from latentmap.identification.result import DisentanglementMap
from latentmap.study import Study

Inspections = Mapping[str, Inspection]
"""By dataset."""

_SIGNIFICANT = 1e-4
_LIKELIHOOD_GAP = 0.02  # nats a row
_MECHANISM_GAP = 0.01
_CORRELATION = 0.1
_AGREEMENT = 0.9
_TELLING_APART = 0.56  # area under the curve
_MOST_INDEPENDENCES = 150
_FEWEST_ROWS = 30


@dataclass(frozen=True)
class Diagnostic:
    """`kind` is likelihood, mechanism, independence, agreement or convergence."""

    kind: str
    subject: str
    value: float
    passed: bool
    message: str


def diagnose(result: DisentanglementMap, found: Inspections) -> Iterator[Diagnostic]:
    study, inspections = result.study, list(found.values())
    if free_losses := [one.free_loss for one in inspections if one.free_loss is not None]:
        yield _likelihood(np.concatenate([one.loss for one in inspections]), np.concatenate(free_losses))
    yield from _mechanisms(study, found)
    yield from islice(_independences(study, found), _MOST_INDEPENDENCES)
    if seconds := [one.second for one in inspections if one.second is not None]:
        labels = np.repeat(list(found), [len(one.loss) for one in inspections])
        first, second = (
            blocks(study, np.vstack([one.latents for one in inspections])),
            _as_blocks(study, np.vstack(seconds)),
        )
        for latent, missed in score(second, first, labels, result.may_depend_on, result.may_swap).unexplained.items():
            message = f"an independent start agrees on {latent} with R² {1 - missed:.2f}, up to what the map allows"
            yield Diagnostic("agreement", latent, 1 - missed, 1 - missed >= _AGREEMENT, message)
    yield _residuals(found)


def _as_blocks(study: Study, second: Array) -> dict[str, Array]:
    """An independent fit may have found fewer nuisance directions, or none."""
    size = sum(study.dims.values())
    return blocks(study, np.pad(second, ((0, 0), (0, max(size - second.shape[1], 0))))[:, :size])


def blocks(study: Study, values: Array) -> dict[str, Array]:
    return dict(zip(study.dims, np.hsplit(values, np.cumsum(list(study.dims.values()))[:-1]), strict=True))


def _likelihood(loss: Array, free_loss: Array) -> Diagnostic:
    gaps = (loss - free_loss).clip(-20, 20)
    gap, error = float(gaps.mean()), float(gaps.std() / np.sqrt(len(gaps)))
    message = f"a model free of the study's constraints gains {gap:.3f} ± {error:.3f} nats a row"
    return Diagnostic("likelihood", "the study", gap, gap <= max(_LIKELIHOOD_GAP, 4 * error), message)


def _mechanisms(study: Study, found: Inspections) -> Iterator[Diagnostic]:
    """Where datasets share a conditional, its noise must look the same in each, given its context."""
    for latent, own in study.spans.items():
        sharing: dict[int, list[str]] = {}
        for name, one in found.items():
            if len(one.loss) >= _FEWEST_ROWS + 3 * len(one.contexts[own[-1]]):
                sharing.setdefault(one.conditionals[own[0]], []).append(name)
        for names in (names for names in sharing.values() if len(names) > 1):
            gain, freedom, by_dataset = 0.0, 0, np.zeros(len(names))
            for i in own:
                context = list(found[names[0]].contexts[i])
                samples = [(found[name].calibrated[:, context], found[name].noise[:, i].clip(-6, 6)) for name in names]
                gains = _gains_from_refitting(samples)
                gain, by_dataset = (gain + gains.sum(), by_dataset + gains / [len(noise) for _, noise in samples])
                freedom += (len(names) - 1) * (len(context) + 2)
            rows = sum(len(found[name].loss) for name in names)
            effect = max(gain - freedom / 2, 0) / rows
            passed = bool(effect <= _MECHANISM_GAP * len(own) or chdtrc(freedom, 2 * gain) > _SIGNIFICANT)
            verdict = "is the same" if passed else f"differs, most in {names[by_dataset.argmax()]},"
            message = f"the mechanism of {latent} {verdict} across {listed(names)} ({effect:.3f} nats a row)"
            yield Diagnostic("mechanism", latent, float(effect), passed, message)


def _gains_from_refitting(samples: list[tuple[Array, Array]]) -> Array:
    """The log likelihood that each sample gains from a Gaussian regression of its own, over a common one."""
    designs = [np.column_stack([context, np.ones(len(noise))]) for context, noise in samples]
    noises = [noise for _, noise in samples]
    common = np.linalg.lstsq(np.vstack(designs), np.concatenate(noises))[0]
    shared = [noise - design @ common for design, noise in zip(designs, noises, strict=True)]
    variance = np.mean(np.concatenate(shared) ** 2) + 1e-12
    own = [np.mean((n - d @ np.linalg.lstsq(d, n)[0]) ** 2) + 1e-12 for d, n in zip(designs, noises, strict=True)]
    return np.array(
        [len(r) / 2 * (np.mean(r**2) / variance - 1 + np.log(variance / v)) for r, v in zip(shared, own, strict=True)]
    )


def _independences(study: Study, found: Inspections) -> Iterator[Diagnostic]:
    """Each implied independence once: over all datasets where it holds, or as many as are needed."""
    holding: dict[tuple[str, str, tuple[str, ...]], list[str]] = {}
    separations: dict[Graph, list[tuple[str, str, tuple[str, ...]]]] = {}
    for name in (name for name, one in found.items() if len(one.loss) >= _FEWEST_ROWS):
        if (cut := study.cut_graph(name)) not in separations:
            separations[cut] = list(islice(_separations(cut), _MOST_INDEPENDENCES))
        for statement in separations[cut]:
            holding.setdefault(statement, []).append(name)
    for (a, b, given), names in holding.items():
        tests = {name: _dependence(blocks(study, found[name].calibrated[:2000]), a, b, given) for name in names[:6]}
        failing = [name for name, (size, p) in tests.items() if size > _CORRELATION and p < _SIGNIFICANT / len(tests)]
        worst = max(failing or tests, key=lambda name: tests[name][0])
        subject = f"{a} ⟂ {b}" + f" | {', '.join(given)}" * bool(given)
        message = f"{subject} {'fails' if failing else 'holds'} (correlation {tests[worst][0]:.2f} in {worst})"
        yield Diagnostic("independence", subject, tests[worst][0], not failing, message)


def _separations(graph: Graph) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """A smallest separating set for each pair that has one. If any set does, their ancestors do."""
    for a, b in combinations(graph.nodes, 2):
        given = graph.ancestors([a, b]) - {a, b}
        if graph.m_separated([a], [b], given):
            for latent in graph.in_order(given):
                given = given - {latent} if graph.m_separated([a], [b], given - {latent}) else given
            yield a, b, graph.in_order(given)


def _dependence(latents: Mapping[str, Array], a: str, b: str, given: tuple[str, ...]) -> tuple[float, float]:
    """The largest correlation of the residuals (Shah and Peters 2020), and its p-value."""
    pair, width = np.hstack([latents[a], latents[b]]), latents[a].shape[1]
    if given:
        pair = pair - regress(np.hstack([latents[q] for q in given]), pair, np.ones(len(pair), dtype=bool))
    scores = normal_scores(pair)
    sizes = np.abs(correlations(scores[:, :width], scores[:, width:]))
    return float(sizes.max()), float(chdtrc(1, sizes.max() ** 2 * len(pair)) * sizes.size)


def _residuals(found: Inspections) -> Diagnostic:
    """A model that has learned the distributions turns each dataset into standard normal noise."""
    random = np.random.default_rng(0)
    tests = {
        name: compare(one.noise, random.standard_normal(one.noise.shape)) for name, one in islice(found.items(), 40)
    }
    failing = [
        name for name, test in tests.items() if test.p_value < _SIGNIFICANT and 1 - test.confusion > _TELLING_APART
    ]
    area = max(1 - tests[name].confusion for name in failing or tests)
    verdict = f"does not yet fit {listed(failing)}" if failing else "fits each dataset"
    message = f"the model {verdict} (a classifier tells its residuals from pure noise with AUC {area:.2f})"
    return Diagnostic("convergence", "the residuals", area, not failing, message)
