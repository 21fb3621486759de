"""What follows from a linear-Gaussian prior: each latent's law given its parents alone, which edits use."""

from __future__ import annotations

import numpy as np
import torch

from latentmap.learning.priors.conditionals import Coefficients
from latentmap.learning.priors.prior import Prior
from latentmap.learning.priors.structure import given_parents
from latentmap.stats.matrices import Array
from latentmap.study import Study


def linear_mechanisms(study: Study, prior: Prior) -> Prior:
    """Without confounding, that is the prior itself. Coordinates beyond the study's are standard normal."""
    if not study.graph.bidirected:
        return prior
    size, structure = sum(study.dims.values()), given_parents(study)
    structure = structure.with_independent(prior.structure.size - size)
    weight = np.zeros((len(structure.targets), structure.size))
    mean, log_scale, is_done = np.zeros(len(weight)), np.zeros(len(weight)), set[int]()
    for regime, row in enumerate(structure.table):
        centre, root = _law(prior, regime, size)
        for number in set(row[:size]) - is_done:
            target, context = structure.targets[number], list(structure.contexts[number])
            slopes = np.linalg.lstsq(root[context].T, root[target])[0]
            weight[number, context], mean[number] = slopes, centre[target] - slopes @ centre[context]
            log_scale[number] = np.log(np.linalg.norm(root[target] - slopes @ root[context]))
        is_done.update(row)
    mechanisms = Prior(structure).double().requires_grad_(False)
    mechanisms.conditionals.assign(Coefficients(*map(torch.from_numpy, (weight, mean, log_scale))))
    return mechanisms


def _law(prior: Prior, regime: int, size: int) -> tuple[Array, Array]:
    """The first `size` coordinates are centre + root · N(0, I)."""
    weight, mean, log_scale = (values[prior.table[regime, :size]].numpy() for values in prior.conditionals.coefficients)
    total_effects = np.linalg.inv(np.eye(size) - weight[:, :size])
    return total_effects @ mean, total_effects * np.exp(log_scale)
