"""Invertible layers. Values are (coordinates, rows), which is the fast layout for few coordinates.

A layer's `forward` returns its output, and the log determinant of its Jacobian for each row.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from latentmap.learning.splines import smoothing, spline, spline_inverse


class Layer(nn.Module):
    """`settings` are the arguments that build it again."""

    def __init__(self, size: int, **settings: int) -> None:
        super().__init__()
        self.settings = {"size": size, **settings}

    def inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError


class Spline(Layer):
    """A learned increasing function of each coordinate."""

    basis: Tensor

    def __init__(self, size: int, knots: int = 25) -> None:
        super().__init__(size, knots=knots)
        self.shape = nn.Parameter(torch.zeros(size, knots))
        self.register_buffer("basis", smoothing(knots))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        y, log_slopes = spline(x, self.shape @ self.basis)
        return y, log_slopes.sum(0)

    def inverse(self, y: Tensor) -> Tensor:
        return spline_inverse(y, self.shape @ self.basis)


class Unsquash(Layer):
    """Undoes a soft saturation of each coordinate: (x − centre) / width = (u + k·tanh u) / (1 + k).

    Three parameters give a bend that is as sharp as need be, where a spline would need many knots.
    """

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.centre, self.log_width = nn.Parameter(torch.zeros(size, 1)), nn.Parameter(torch.zeros(size, 1))
        self.log_ratio = nn.Parameter(torch.zeros(size, 1))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        k, width = self.log_ratio.expm1(), self.log_width.exp()
        target = (x - self.centre) * ((1 + k) / width)
        u = _unsquashed(target.detach(), k.detach())
        bent = torch.tanh(u)
        u = u + (target - u - k * bent) / (1 + k * (1 - bent * bent)).detach()  # one more step carries the gradient
        bent = torch.tanh(u)
        shrink = self.log_ratio / 2  # keeps the output near the input's scale
        log_slopes = self.log_ratio - shrink - torch.log1p(k * (1 - bent * bent))
        return u * (self.log_width - shrink).exp() + self.centre, log_slopes.sum(0)

    def inverse(self, y: Tensor) -> Tensor:
        k, u = self.log_ratio.expm1(), (y - self.centre) / (self.log_width - self.log_ratio / 2).exp()
        return (u + k * torch.tanh(u)) / (1 + k) * self.log_width.exp() + self.centre


def _unsquashed(target: Tensor, k: Tensor) -> Tensor:
    """Newton's method, from the side on which it cannot overshoot."""
    size, sign = target.abs(), torch.where(k < 0, -1, 1)
    u = torch.maximum(size * (sign / (1 + k)), (size - k) * sign) * sign
    for _ in range(8 if u.dtype == torch.float64 else 3):
        bent = torch.tanh(u)
        pull = k * bent
        u = u + (size - u - pull) / (1 + k - pull * bent)
    return u * target.sign()


class Linear(Layer):
    """y = weight · whitener · (x − centre) + bias. The fixed part keeps the learned part well scaled."""

    whitener: Tensor
    centre: Tensor

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.weight, self.bias = nn.Parameter(torch.eye(size)), nn.Parameter(torch.zeros(size, 1))
        self.register_buffer("whitener", torch.eye(size))
        self.register_buffer("centre", torch.zeros(size, 1))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        matrix = self.weight @ self.whitener
        return matrix @ (x - self.centre) + self.bias, torch.linalg.slogdet(matrix).logabsdet

    def inverse(self, y: Tensor) -> Tensor:
        return torch.linalg.solve(self.weight @ self.whitener, y - self.bias) + self.centre  # type: ignore[no-any-return]

    def recondition(self, mean: Tensor, covariance: Tensor) -> None:
        """Whiten inputs with these moments from now on, while the function stays as it is."""
        variances, axes = torch.linalg.eigh(covariance)
        spread = variances.clamp(min=1e-9 * float(variances[-1])).sqrt()
        matrix = (self.weight @ self.whitener).cpu().double()  # in two steps, as MPS has no doubles
        self.bias.add_((matrix @ (mean - self.centre.cpu().double())).to(self.bias.dtype).to(self.bias.device))
        self.weight.copy_((matrix @ (axes * spread) @ axes.T).to(self.weight.dtype))
        self.whitener.copy_(((axes / spread) @ axes.T).to(self.weight.dtype))
        self.centre.copy_(mean.to(self.weight.dtype))


class Autoregressive(Layer):
    """Shifts and scales each coordinate by a small network of those before it (Papamakarios et al. 2017)."""

    seen: Tensor
    steered: Tensor

    def __init__(self, size: int, hidden: int = 16) -> None:
        super().__init__(size, hidden=hidden)
        # Each unit sees the coordinates before its border, and steers the rest.
        borders = ((torch.arange(hidden) + 0.5) / hidden).sqrt().mul(size - 1).ceil()
        seen = (torch.arange(size) < borders[:, None]).float()
        self.register_buffer("seen", seen)
        self.register_buffer("steered", (1 - seen.T).repeat(2, 1))
        self.inner = nn.Parameter(torch.randn(hidden, size) * seen / borders.clamp(min=1).sqrt()[:, None] * 0.8)
        self.bias = nn.Parameter(torch.randn(hidden, 1) * 0.8)
        self.outer = nn.Parameter(torch.zeros(2 * size, hidden))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        shift, log_scale = self._steer(x)
        return (x + shift) * log_scale.exp(), log_scale.sum(0)

    def inverse(self, y: Tensor) -> Tensor:
        x = y
        for _ in range(len(y)):  # each pass settles one more coordinate
            shift, log_scale = self._steer(x)
            x = y / log_scale.exp() - shift
        return x

    def _steer(self, x: Tensor) -> tuple[Tensor, ...]:
        return ((self.outer * self.steered) @ torch.tanh((self.inner * self.seen) @ x + self.bias)).chunk(2)


class NeuralSplines(Layer):
    """The paper's flow (section 5.1.2): autoregressive splines from 3×128 networks, with permutations."""

    def __init__(self, size: int, depth: int = 4) -> None:
        super().__init__(size, depth=depth)
        import zuko

        self.transform = zuko.flows.NSF(size, transforms=depth, randperm=True, hidden_features=(128,) * 3).transform

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        y, log_determinant = self.transform().call_and_ladj(x.T)
        return y.T, log_determinant

    def inverse(self, y: Tensor) -> Tensor:
        x: Tensor = self.transform().inv(y.T)
        return x.T
