"""Many starts of a small flow at once, on a small sample, against a free Gaussian for each regime.

Those Gaussians and all whitening have closed forms, so few parameters remain, and BFGS takes each
start to its own optimum within a second or so.
"""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor
from torch.func import functional_call, vmap
from torch.nn.utils import parameters_to_vector

from latentmap.learning.measurement.flow import Architecture, Flow
from latentmap.learning.measurement.layers import Linear, Unsquash
from latentmap.learning.training.quasi_newton import minimise


class MultiStart:
    """`sample` is (regimes, rows, coordinates). A start is a vector of all but the last layer's parameters."""

    def __init__(self, architecture: Architecture, sample: Tensor) -> None:
        self.architecture, (self.regimes, _, self.size) = architecture, sample.shape
        self.sample = sample.flatten(0, 1).T.contiguous()
        self.layers = Flow.build(architecture[:-1], self.size).layers

    def random_start(self) -> Tensor:
        flow = Flow.build(self.architecture[:-1], self.size)
        with torch.no_grad():
            for layer in flow.layers:
                if isinstance(layer, Linear):
                    # Sensors mostly see the strongest source, which whitening puts first.
                    layer.weight.normal_()[:, 0] += 4 * torch.rand(self.size) * torch.rand(())
                    layer.weight.div_(layer.weight.norm(dim=1, keepdim=True))
                elif isinstance(layer, Unsquash):
                    layer.centre.normal_(0, 0.1)
                    layer.log_width.normal_(-0.2, 0.2)
                    layer.log_ratio.normal_(1.7, 0.3)
        return parameters_to_vector(flow.parameters()).detach()

    def repairs(self, start: Tensor, count: int) -> Tensor | None:
        """The start, and copies in which coordinates that found no bend, where others did, begin anew."""
        renew = torch.zeros_like(start)
        own, marks = self._by_layer(start), self._by_layer(renew)
        for number, layer in enumerate(own):
            if "log_ratio" in layer and (sharpest := layer["log_ratio"].max()) > 1:
                for mark in (*marks[number].values(), *(marks[number - 1].values() if number else ())):
                    mark[layer["log_ratio"][:, 0] < 0.4 * sharpest] = 1
        if not renew.any():
            return None
        return torch.stack([start, *(start.lerp(self.random_start(), renew) for _ in range(count))])

    def loss(self, start: Tensor) -> float:
        return float(self._loss(start))

    def improve(self, starts: Tensor, steps: int, should_stop: Callable[[], bool]) -> Tensor:
        """The starts after `steps` more steps, best first."""
        points, losses = minimise(self._loss_and_gradient, starts, steps, should_stop)
        return points[losses.argsort()]

    @torch.no_grad()
    def flow(self, start: Tensor) -> Flow:
        flow, x = Flow.build(self.architecture, self.size), self.sample
        for layer, values in zip(flow.layers, [*self._by_layer(start), {}], strict=True):
            layer.load_state_dict(self._completed(isinstance(layer, Linear), values, x), strict=False)
            x = layer(x)[0]
        return flow

    def _loss_and_gradient(self, starts: Tensor) -> tuple[Tensor, Tensor]:
        starts = starts.detach().requires_grad_()
        losses = vmap(self._loss)(starts)
        return losses.detach(), torch.autograd.grad(losses.sum(), starts)[0]

    def _loss(self, start: Tensor) -> Tensor:
        x, loss = self.sample, start.new_zeros(())
        for layer, values in zip(self.layers, self._by_layer(start), strict=True):
            x, log_determinant = functional_call(layer, self._completed(isinstance(layer, Linear), values, x), x)
            loss = loss - log_determinant.mean()
        grouped = x.view(self.size, self.regimes, -1).transpose(0, 1).double()
        return loss + torch.linalg.slogdet(_covariance(grouped)).logabsdet.mean().float() / 2  # type: ignore[no-any-return]

    def _by_layer(self, start: Tensor) -> list[dict[str, Tensor]]:
        shapes = [dict(layer.named_parameters()) for layer in self.layers]
        parts = iter(start.split([value.numel() for named in shapes for value in named.values()]))
        return [{name: next(parts).view(value.shape) for name, value in named.items()} for named in shapes]

    def _completed(self, is_linear: bool, values: dict[str, Tensor], x: Tensor) -> dict[str, Tensor]:
        """A linear layer whitens its input, and gives outputs of variance 1."""
        if not is_linear:
            return values
        identity = torch.eye(self.size)
        root = torch.linalg.cholesky_ex(_covariance(x) * (1 + 1e-6 * identity)).L
        weight = values.get("weight", identity)
        return {
            "weight": weight / weight.norm(dim=1, keepdim=True),
            "bias": identity[:, :1] * 0,
            "whitener": torch.linalg.solve_triangular(root, identity, upper=False),
            "centre": x.mean(1, keepdim=True),
        }


def _covariance(x: Tensor) -> Tensor:
    centred = x - x.mean(-1, keepdim=True)
    return centred @ centred.mT / x.shape[-1]
