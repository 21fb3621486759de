"""The measurement of an instrument that is curved and noisy: a structured variational autoencoder.

As in Johnson et al. (2016), the encoder never sees a prior. It gives a code that is the latents plus normal noise,
so that any regime's prior, or all of them, can be applied to it exactly.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from latentmap.learning.measurement.marginals import Affine, residuals
from latentmap.learning.measurement.noisy import Noisy
from latentmap.learning.priors.prior import Prior
from latentmap.stats.matrices import Array

_PACE_OF_SPREAD = 0.2  # its gradient is noisy, so it learns more slowly than the coder


class _Network(nn.Module):
    """A linear map, and beside it two hidden layers, which start as nothing."""

    def __init__(self, inputs: int, outputs: int, hidden: int) -> None:
        super().__init__()
        self.straight, self.first = nn.Linear(inputs, outputs), nn.Linear(inputs, hidden)
        self.middle, self.last = nn.Linear(hidden, hidden), nn.Linear(hidden, outputs, bias=False)
        nn.init.zeros_(self.last.weight)

    def forward(self, x: Tensor) -> Tensor:
        units = nn.functional.silu(self.first(x))
        return self.straight(x) + self.last(units + nn.functional.silu(self.middle(units)))  # type: ignore[no-any-return]


class Coder(nn.Module):
    """code = encoder(y) = latents + root⁻¹ · N(0, I), and y = decoder(latents) + exp(log_noise) · N(0, I)"""

    def __init__(self, inputs: int, size: int, hidden: int) -> None:
        super().__init__()
        self.settings = {"inputs": inputs, "size": size, "hidden": hidden}
        self.encoder, self.decoder = _Network(inputs, size, hidden), _Network(size, inputs, hidden)
        self.log_noise = nn.Parameter(torch.zeros(inputs))
        self.log_sharpness, self.tilt = nn.Parameter(torch.zeros(size)), nn.Parameter(torch.zeros(size, size))

    @property
    def root(self) -> Tensor:
        """Of the code's precision."""
        return self.log_sharpness.exp()[:, None] * (self.tilt.triu(1) + torch.eye(len(self.tilt)).to(self.tilt))

    def loss(
        self, y: Tensor, prior: Prior, regimes: Tensor, noise: Tensor, *, beta: float = 1, penalty: Tensor | float = 0
    ) -> Tensor:
        """The negative evidence lower bound of each row of (groups, rows, inputs), with this draw of `noise`.

        With `beta` above 1, each nat that the codes carry costs that many times more, as in a β-VAE (Higgins et al.
        2017). `penalty` adds a share to this for single coordinates.
        """
        coefficients, used, root = prior.conditionals.coefficients, prior.table[regimes], self.root
        slopes, shift = residuals(coefficients, prior.targets).rows(used)
        precision = root.T @ root
        factor = torch.linalg.cholesky_ex(slopes.mT @ slopes + precision).L
        spread = torch.linalg.solve_triangular(factor, torch.eye(len(root)).to(y), upper=False)
        mean = (self.encoder(y) @ precision - shift[:, None] @ slopes) @ (spread.mT @ spread)
        jitter = noise @ spread
        error = (self.decoder(mean + jitter) - y) * torch.exp(-self.log_noise)
        distortion = error.square().sum(2) / 2 + (self.log_noise.sum() + y.shape[2] * math.log(2 * math.pi) / 2)
        narrowing = ((coefficients.log_scale[used] + factor.diagonal(dim1=1, dim2=2).log()) * (1 + penalty)).sum(1)
        surprise = ((mean @ slopes.mT + shift[:, None]).square() + (jitter @ slopes.mT).square() - 1).sum(2) / 2
        loss: Tensor = distortion / beta + surprise + narrowing[:, None]
        return loss

    @torch.no_grad()
    def rebased(self, view: Affine) -> Coder:
        """The same coder for new latents, of which the present ones are `view`. There may be fewer."""
        root = self.root.cpu().double()
        axes, new_root = torch.linalg.qr(root @ view.matrix)
        readout = torch.linalg.solve(new_root, axes.T @ root)
        state = {name: value.cpu().double() for name, value in self.state_dict().items()}
        for layer in ("decoder.straight", "decoder.first"):
            state[f"{layer}.bias"] = state[f"{layer}.bias"] + state[f"{layer}.weight"] @ view.shift
            state[f"{layer}.weight"] = state[f"{layer}.weight"] @ view.matrix
        state["encoder.straight.bias"] = state["encoder.straight.bias"] - view.shift
        for name in ("encoder.straight.bias", "encoder.straight.weight", "encoder.last.weight"):
            state[name] = readout @ state[name]
        state["log_sharpness"], state["tilt"] = new_root.diagonal().abs().log(), new_root / new_root.diagonal()[:, None]
        coder = Coder(**self.settings | {"size": len(new_root)})
        coder.load_state_dict(state)
        return coder.to(self.tilt.device)


class LocalSpread(nn.Module):
    """Reshapes the code's noise row by row, during training only.

    With one covariance for all rows, the bound would favour latents in which the decoder is equally steep everywhere,
    and bend the true ones to get them.
    """

    def __init__(self, inputs: int, size: int, hidden: int) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(inputs, hidden), nn.Linear(hidden, size * size, bias=False)
        nn.init.zeros_(self.last.weight)

    def forward(self, y: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The reshaped noise, and the entropy that each row's has gained."""
        units = nn.functional.silu(self.first(y))
        centred = units - units.mean((0, 1))  # so that the coder's own covariance stays the typical one
        shape = _PACE_OF_SPREAD * self.last(centred).view(*noise.shape, -1)
        log_scales = shape.diagonal(dim1=2, dim2=3)
        return noise * log_scales.exp() + (noise[..., None] * shape.triu(1)).sum(2), log_scales.sum(2)


@dataclass(frozen=True, eq=False)
class NoisyNeural(Noisy):
    """The coder's y is (numbers − offset) · projection, and numbers = offset + y · basis + noise · N(0, I)."""

    offset: Array
    projection: Array
    basis: Array
    noise: Array
    coder: Coder
    shares: Array
    is_linear = False
    advice = "Fit again with more `--effort`; or, if the features have no noise, with `--learner flow`."

    @cached_property
    def mixing(self) -> Array:
        return self.coder.root.numpy()

    def scores(self, numbers: Array) -> Array:
        return np.asarray(self.coder.encoder(self._inputs(numbers)).numpy() @ self.mixing.T)

    def generate(self, latents: Array, random: np.random.Generator | None = None) -> Array:
        expected = np.asarray(self.offset + self.coder.decoder(torch.from_numpy(latents)).numpy() @ self.basis)
        return expected if random is None else expected + self.noise * random.standard_normal(expected.shape)

    def loss(self, numbers: Array, prior: Prior, regime: int) -> Array:
        noise = torch.from_numpy(np.random.default_rng(0).standard_normal((1, len(numbers), len(self.mixing))))
        return self.coder.loss(self._inputs(numbers)[None], prior, torch.tensor([regime]), noise)[0].numpy()

    def _inputs(self, numbers: Array) -> Tensor:
        return torch.from_numpy((numbers - self.offset) @ self.projection)
