"""What a fitted model makes of one dataset's rows. `learning` fills it in, and `evaluation` judges it."""

from __future__ import annotations

from dataclasses import dataclass

from latentmap.data.matrices import Array


@dataclass(frozen=True, eq=False)
class Inspection:
    """The arrays have a row for each row, and all but the losses a column for each coordinate.

    Attributes:
        latents: As `encode` gives them, from the row alone.
        within: As `encode` gives them when it is told the dataset.
        noise: If the model holds in this dataset, these are independent standard normals.
        calibrated: What the dataset's prior makes of `noise`. An estimate from a noisy row is narrower and more
            correlated than its latents are; these have the prior's law exactly, if the model holds.
        loss: The negative log likelihood, in nats.
        free_loss: The same under a model that ignores the study, if there is one.
        second: The latents of an independent fit, if there is one.
        conditionals: The number of each coordinate's conditional. Datasets that share one have the same number.
        contexts: The coordinates that each of those is conditioned on.
    """

    latents: Array
    within: Array
    noise: Array
    calibrated: Array
    loss: Array
    free_loss: Array | None
    second: Array | None
    conditionals: tuple[int, ...]
    contexts: tuple[tuple[int, ...], ...]
