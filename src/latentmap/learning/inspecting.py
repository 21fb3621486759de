"""A model's view of one dataset's rows, for `evaluate`."""

from __future__ import annotations

import numpy as np

from latentmap.data.inspection import Inspection
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.parts import Parts


def inspection(parts: Parts, given: Given, dataset: str) -> Inspection:
    regime, numbers = parts.regime(dataset), np.vstack([parts.numbers(piece) for piece in parts.pieces(given)])
    measurement, prior, second, free = parts.fit.measurement, parts.fit.prior, parts.second, parts.free
    noise, used = measurement.abduct(numbers, prior, regime), prior.structure.table[regime]
    return Inspection(
        latents=parts.in_users_units(measurement.infer(numbers, prior)),
        within=parts.in_users_units(measurement.infer(numbers, prior, regime)),
        noise=noise,
        calibrated=parts.in_users_units(prior.sample(noise, used)),
        loss=measurement.loss(numbers, prior, regime),
        free_loss=free.measurement.loss(numbers, free.prior, regime) if free else None,
        second=second.measurement.infer(numbers, second.prior) if second else None,
        conditionals=used,
        contexts=tuple(prior.structure.contexts[conditional] for conditional in used),
    )
