"""What a draft says of each label."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import fields

import numpy as np
from scipy import sparse

from latentmap.discovery.changes import Shifts
from latentmap.discovery.findings import Condition, InDomain
from latentmap.discovery.grouping import misfits
from latentmap.discovery.placing import Placement, significance
from latentmap.discovery.screen import Screen
from latentmap.effects.measuring import Measured
from latentmap.stats.matrices import Array
from latentmap.stats.testing import FALSE_DISCOVERY_RATE, q_values

_TURNED = 0.7  # the cosine under which a dose's change shares less than half with that of the lower doses


def of_treatments(
    screen: Screen,
    shifts: Shifts,
    placement: Placement,
    measured: Measured | None,
    stability: Array,
    factors: Sequence[str],
) -> tuple[dict[int, InDomain], Array]:
    """What was found of each treatment; and the cosines between the changes of all, which are 0 without an effect."""
    hits, design = placement.hits, screen.design
    effective = np.flatnonzero(list(map(len, hits)))
    explained, cosines = np.zeros(len(hits)), np.zeros((len(hits), len(hits)), np.float32)
    if len(effective):
        directions = placement.directions(shifts)
        # A change of spread has no sense of its own. It is drawn along its factor.
        stand_ins = {number: directions[hits[number][0]] for number in placement.spread_ratios}
        products = shifts.products(effective, placement.damping, stand_ins | dict(placement.spread_directions))
        explained[effective] = 1 - misfits(products, placement.weights[:, effective], [hits[n] for n in effective])
        cosines[np.ix_(effective, effective)] = products.cosines()
    detectable, q, rows = shifts.detectable(significance(shifts)), q_values(shifts.p_values), Counter[tuple[str, str]]()
    for (label, domain), size in screen.sizes.items():
        rows[screen.labelling.conditions[label], domain] += size

    found = {}
    for number in shifts.treated:
        treatment, effects = shifts.treatments[number], {}
        if measured and hits[number]:
            by_dose = measured.effects.values[np.ix_(treatment.arms, np.array(hits[number]))]
            strongest = by_dose[np.abs(by_dose[:, 0]).argmax()]
            effects = {factors[factor]: float(value) for factor, value in zip(hits[number], strongest, strict=True)}
        found[number] = InDomain(
            tuple(effects),
            rows[treatment.condition, treatment.domain],
            abs(next(iter(effects.values()), float(shifts.sizes[number]))),
            placement.spread_ratios.get(number),
            float(explained[number]),
            _known(stability[number]),
            _known(detectable[number]),
            effects,
            _known(q[number]),
            None if design.evidence == "blocks" else int(design.replicates[treatment.arms].max()),
            _own_transcript(shifts, treatment.arms),
            _turning_dose(shifts, treatment.arms, placement.damping) if effects else None,
        )
    return found, cosines


def of_labels(
    screen: Screen,
    shifts: Shifts,
    found: Mapping[int, InDomain],
    agreement: Mapping[str, float],
    factors: Sequence[str],
) -> tuple[dict[str, Condition], list[int]]:
    """What was found of each label, main factor by main factor; and the treatment that stands for each."""
    numbers: dict[str, list[int]] = {}
    for number in sorted(found, key=lambda n: (not found[n].latents, -found[n].effect)):
        numbers.setdefault(shifts.treatments[number].condition, []).append(number)
    rows = Counter[str]()
    for (label, _), size in screen.sizes.items():
        rows[label] += size
    conditions, strongest = {}, {}
    for label, name in screen.labelling.conditions.items():
        if name not in numbers or not rows[label]:
            continue
        own, strongest[label] = [found[number] for number in numbers[name]], numbers[name][0]
        figures = {one.name: getattr(own[0], one.name) for one in fields(InDomain)}
        figures |= {"latents": tuple(dict.fromkeys(q for one in own for q in one.latents)), "rows": rows[label]}
        domains = {shifts.treatments[n].domain: found[n] for n in sorted(numbers[name]) if shifts.treatments[n].domain}
        conditions[label] = Condition(**figures, condition=name, agreement=agreement.get(label), domains=domains)

    def position(label: str) -> tuple[int, int, float, str]:
        one = conditions[label]
        main = factors.index(one.latents[0]) if one.latents else len(factors)
        return main, len(one.latents), -one.effect if one.latents else 0, label

    order = sorted(conditions, key=position)
    return {label: conditions[label] for label in order}, [strongest[label] for label in order]


def _known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _own_transcript(shifts: Shifts, arms: Array) -> float | None:
    """At the highest dose. Of a pair's two, the one that moved less."""
    experiment, whitening = shifts.experiment, shifts.experiment.whitening
    if not (own := experiment.own.get(int(arms[-1]))):
        return None
    changes = whitening.coloured(experiment.whole_changes[arms[-1]])[own] / whitening.scale[own]
    changes /= np.sqrt(whitening.floor + (whitening.variances - whitening.floor) @ whitening.axes[:, own] ** 2)
    if not len(whitening.axes):
        changes /= experiment.noise.whitening.scale[own]
    return float(changes[np.abs(changes).argmin()])


def _turning_dose(shifts: Shifts, arms: Array, damping: float) -> float | None:
    """The first dose whose change points clearly elsewhere than that of the clear doses under it."""
    clear = arms[shifts.p_of_arms[arms] < FALSE_DISCOVERY_RATE / len(arms)]
    if len(clear) < 2:
        return None
    picking = sparse.eye_array(len(shifts.p_of_arms), format="csr")[clear]
    products = shifts.products_of(picking, damping)
    for place in range(1, len(clear)):
        both = products.of_sums(np.array([np.arange(len(clear)) < place, np.arange(len(clear)) == place], float))
        cosine = both.cosines()[0, 1]
        error = np.sqrt((both.noise / both.gram.diagonal()).sum() + (both.misfit_errors**2).sum() / 4)
        if cosine + 2 * error < _TURNED:
            return shifts.experiment.design.arms[int(clear[place])].dose
    return None
