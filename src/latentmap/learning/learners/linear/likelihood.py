"""The Gaussian likelihood of the regimes' moments, as a function of one well-scaled vector of parameters."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor

from latentmap.learning.measurement.marginals import Affine, Departures, Marginals
from latentmap.learning.priors.conditionals import Coefficients, context_mask
from latentmap.learning.priors.moments import Moments
from latentmap.learning.priors.structure import Structure

# A weak normal prior on the conditionals. It decides only what the data leave free, or nearly so.
_SPREAD_OF_WEIGHTS = 3.0
_SPREAD_OF_LOG_SCALES = 1.5


class Estimate(NamedTuple):
    """y = view(innovations of the reference regime, nuisance) + noise, with variances exp(`log_noise`)."""

    coefficients: Coefficients
    view: Affine
    log_noise: Tensor


class Likelihood:
    """`moments` are of `rows` rows in all. Source k of the noise adds column k of `noise_axes` times a normal.

    In the reference regime, each innovation has mean 0 and scale 1, which fixes the latents' units.
    """

    def __init__(self, structure: Structure, moments: Moments, rows: int, noise_axes: Tensor) -> None:
        self.departures, self.rows, self.noise_axes = Departures(structure), rows, noise_axes
        overall = moments.overall()
        self._overall = (overall.means[0], overall.covariances[0])
        self._by_group = [tuple(values[regimes] for values in moments) for regimes, _ in self.departures.groups]
        self._saturated, self._free = _saturated(moments, rows)
        self._context = context_mask(structure)
        self._is_changed = ~torch.isin(torch.arange(len(self._context)), self.departures.reference)
        # A conditional is felt by the rows in which it comes or goes. Its parameters are scaled to that share.
        felt = torch.zeros(len(self._context), dtype=torch.float64)
        for (_, conditionals), (shares, *_) in zip(self.departures.groups, self._by_group, strict=True):
            felt.index_add_(0, conditionals.flatten(), shares.repeat_interleave(conditionals.shape[1]))
        self._units = felt.clamp(min=float(moments.weights.min())).rsqrt()

    def packed(self, estimate: Estimate) -> Tensor:
        weight, mean, log_scale = estimate.coefficients
        changed = [(values / self._units)[self._is_changed] for values in (mean, log_scale)]
        live = (weight / self._units[:, None])[self._context]
        return torch.cat([live, *changed, estimate.log_noise, estimate.view.shift, estimate.view.matrix.flatten()])

    def unpacked(self, point: Tensor) -> Estimate:
        (size, sources), changed = self.noise_axes.shape, int(self._is_changed.sum())
        sizes = [int(self._context.sum()), changed, changed, sources, size]
        live, mean, log_scale, log_noise, offset, response = point.split([*sizes, len(point) - sum(sizes)])
        weight = point.new_zeros(self._context.shape).masked_scatter(self._context, live) * self._units[:, None]
        mean, log_scale = (
            torch.zeros_like(self._units).masked_scatter(self._is_changed, values) * self._units
            for values in (mean, log_scale)
        )
        return Estimate(Coefficients(weight, mean, log_scale), Affine(response.view(size, -1), offset), log_noise)

    def loss(self, estimate: Estimate) -> Tensor:
        """The negative log posterior a row."""
        noise = (self.noise_axes * estimate.log_noise.exp()) @ self.noise_axes.T
        marginals = Marginals(self.departures, estimate.coefficients, estimate.view, noise)
        weight, _, log_scale = estimate.coefficients
        penalty = (weight / _SPREAD_OF_WEIGHTS).square().sum() + (log_scale / _SPREAD_OF_LOG_SCALES).square().sum()
        return marginals.expected_loss(*self._overall, self._by_group) + penalty / (2 * self.rows)

    def overdispersion(self, loss: float) -> float:
        """How many times more than chance a fit of this `loss` misses the moments (Wedderburn 1974); at least 1.

        Likelihoods of a model that does not hold differ by that much more before the difference means anything.
        """
        return max(2 * self.rows * (loss - self._saturated) / self._free, 1)


def _saturated(moments: Moments, rows: int) -> tuple[float, int]:
    """The loss of a free normal for each regime, and its number of parameters. With too few rows it says nothing."""
    regimes, size = moments.means.shape
    free, (roots, failures) = regimes * size * (size + 3) // 2, torch.linalg.cholesky_ex(moments.covariances)
    if failures.any() or float(moments.weights.min()) * rows < 2 * size:
        return math.inf, free
    volumes = roots.diagonal(dim1=1, dim2=2).log().sum(1)
    return float(moments.weights @ volumes) + size * math.log(2 * math.pi * math.e) / 2, free
