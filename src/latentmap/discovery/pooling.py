"""How the labels agree that were pooled into one condition: a gene's guides, or several controls."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from latentmap.discovery.screen import Screen
from latentmap.effects.experiment import Experiment
from latentmap.stats.matrices import Array, sums_by

_SIGNAL_TO_NOISE = 0.25  # under this, a change's direction cannot be told


class Pooled(NamedTuple):
    """By label.

    Attributes:
        agreement: For a treatment's, the cosine between its change and that of the others, with the noise taken out.
        gaps: For a control's, its distance from all controls together, in standard deviations of a row.
    """

    agreement: dict[str, float]
    gaps: dict[str, float]


def label_groups(screen: Screen) -> Array | None:
    """A number for each pair of a label and an arm, row by row; or None if no condition has several labels."""
    if all(len(labels) < 2 for labels in screen.labelling.pooled().values()):
        return None
    return np.asarray(screen.labelling.codes[screen.source.rows] * len(screen.design.arms) + screen.design.arm_of_row)


def compare_labels(screen: Screen, experiment: Experiment) -> Pooled:
    """From the moments of the `label_groups`. Each label is compared with the others within each of its arms."""
    moments, noise, design = experiment.label_means, experiment.noise, experiment.design
    if moments is None:
        return Pooled({}, {})
    label, arm = np.divmod(moments.groups, len(design.arms))
    rows = np.bincount(arm, moments.counts)[arm]
    share, contrasts = moments.counts / rows, noise.contrasts
    gaps = moments.means - sums_by(arm, share[:, None] * moments.means)[arm]
    for place in np.flatnonzero(np.isin(arm, list(experiment.own))):
        gaps[place] = experiment.whitening.without(gaps[place], experiment.own[arm[place]])
    gaps, changes = noise.whitening.white(gaps), noise.whitening.white(experiment.changes)[arm]

    trace, is_pooled = np.nan_to_num(noise.trace), share < 1
    of_arm = trace / contrasts.precisions[arm].clip(1e-12)
    of_baseline = trace * (contrasts.variances - contrasts.own_variances)[arm]
    rest = np.where(is_pooled, 1 - share, 1)
    own, others = changes + gaps, changes - gaps * (share / rest)[:, None]

    def by_label(values: Array) -> Array:
        weights = is_pooled * moments.counts
        return np.asarray(np.bincount(label, weights * values) / np.bincount(label, weights).clip(1))

    product = by_label((own * others).sum(axis=1) - of_baseline)
    noises = [by_label(of_arm / part + of_baseline) for part in (share, rest)]
    squares = [by_label((x**2).sum(axis=1)) - noisy for x, noisy in zip((own, others), noises, strict=True)]
    lengths = [
        np.sqrt(np.maximum(x, _SIGNAL_TO_NOISE * noisy + 1e-30)) for x, noisy in zip(squares, noises, strict=True)
    ]
    # A dead guide's change is noise, which may point anywhere. So one under half of the others' length counts less.
    cosines = (product / np.maximum(lengths[0], lengths[1] / 2) / lengths[1]).clip(-1, 1)
    distances = by_label((gaps**2).sum(axis=1) - of_arm * (1 / share - 1)).clip(0) / (trace / gaps.shape[1] or 1)
    found = Pooled({}, {})
    for code, own_arm in zip(label[is_pooled].tolist(), arm[is_pooled], strict=True):
        if design.arms[own_arm].is_control:
            found.gaps[screen.labelling.names[code]] = float(np.sqrt(distances[code]))
        else:
            found.agreement[screen.labelling.names[code]] = float(cosines[code])
    return found
