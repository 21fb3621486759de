"""What a fitted model makes of one dataset's rows. `learning` works it out, and `evaluation` judges it."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from latentmap.stats.matrices import Array


class LinearLaw(NamedTuple):
    """A dataset's prior, or the nearest linear-Gaussian one: slopes · latents + offset is standard normal noise.

    `recovered` is the covariance of that noise's posterior mean, given a row. For exact rows it is the identity.
    """

    slopes: Array
    offset: Array
    recovered: Array


class Inspection(Protocol):
    """Each part is computed when it is first asked for. Arrays have a row for each row."""

    @property
    def latents(self) -> Array:
        """As `encode` gives them, from the row alone."""

    @property
    def within(self) -> Array:
        """As `encode` gives them when it is told the dataset."""

    @property
    def noise(self) -> Array:
        """If the model holds in this dataset, these are independent standard normals."""

    @property
    def calibrated(self) -> Array:
        """What the dataset's prior makes of `noise`, in the prior's units.

        An estimate from a noisy row is narrower and more correlated than its latents are. These have the prior's law
        exactly, if the model holds.
        """

    @property
    def loss(self) -> Array:
        """The negative log likelihood, in nats."""

    @property
    def free_loss(self) -> Array | None:
        """The same under a model that ignores the study, if there is one."""

    @property
    def second(self) -> Array | None:
        """The latents of an independent fit, if there is one. Its nuisance block may have another size."""

    @property
    def conditionals(self) -> tuple[int, ...]:
        """The number of each coordinate's conditional. Datasets that share one have the same number."""

    @property
    def contexts(self) -> tuple[tuple[int, ...], ...]:
        """The coordinates that each of those is conditioned on."""

    @property
    def law(self) -> LinearLaw:
        """In the prior's units."""

    @property
    def unmodelled_noise(self) -> Array:
        """The share of each coordinate's variance in this dataset that is noise, though the model takes it as exact.

        It shows only where the features are more than the coordinates, in what the model cannot reproduce of them.
        """

    @property
    def is_linear(self) -> bool:
        """Whether the model's features are linear in its latents."""

    @property
    def is_exact(self) -> bool:
        """Whether the model takes the features to be free of noise, as a flow does."""

    @property
    def advice_on_curves(self) -> str:
        """A sentence on what to try where the model misses curves."""

    @property
    def rows_of_the_fit(self) -> int:
        """Of all datasets together."""

    def first(self, rows: int) -> Inspection:
        """Of only so many `rows`."""

    def rehearsal(self, rows: int) -> tuple[Array, Array]:
        """Latents drawn from the dataset's prior, and what `encode` makes of as many `rows` generated from them."""
