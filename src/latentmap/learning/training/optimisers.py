"""Two ways to turn a gradient into a step. Both work on all parameters as one vector."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap

from latentmap.learning.training.batches import Batch
from latentmap.learning.training.cluster import Cluster

_BLOCK = 3000  # parameters whose curvature is taken jointly
_SCORES_AT_ONCE = 4_000_000


class NaturalGradient:
    """Steps that are measured by how much they change the density, whatever the parametrisation.

    A flow's layers can undo each other, which makes plain gradients crawl along narrow valleys. The
    curvature is the outer product of the rows' scores (Berndt, Hall, Hall and Hausman 1974).
    """

    def __init__(self, network: nn.Module, batch: Batch, cluster: Cluster, damping: float, reach: float) -> None:
        """`network` gives each row's loss. No step changes it by more than about `reach`, in the Fisher metric."""
        self.reach = reach
        scores = _scores(network, batch)
        live = torch.nonzero(cluster.total(scores.abs().sum(0)))[:, 0]
        self.blocks: list[tuple[Tensor, Tensor]] = []
        for block in live.tensor_split(-(-len(live) // _BLOCK) or 1):
            part = scores[:, block]
            fisher = cluster.total(part.T @ part)
            fisher.diagonal().mul_(1 + 1e-4).add_(damping)
            self.blocks.append((block, torch.linalg.cholesky_ex(fisher).L))
        self.velocity = torch.zeros_like(scores[0])

    def step(self, gradient: Tensor, rate: float) -> Tensor:
        self.velocity.lerp_(gradient, 0.5)
        direction, length = torch.zeros_like(gradient), gradient.new_zeros(())
        for block, root in self.blocks:
            whitened = torch.linalg.solve_triangular(root, self.velocity[block, None], upper=False)
            direction[block] = torch.linalg.solve_triangular(root.T, whitened, upper=True)[:, 0]
            length += whitened.square().sum()
        return direction * (rate * (self.reach / length.sqrt()).clamp(max=1))


class Adam:
    """Kingma and Ba 2015. `moments` is (3, parameters): the two averages, and the number of steps.

    On the neural learner's parameters, a step of torch.optim.Adam takes four times as long, or a fifth longer if it is
    fused. Its first use also imports torch's compiler, for two seconds.
    """

    def __init__(self, moments: Tensor) -> None:
        self.moments = moments

    def step(self, gradient: Tensor, rate: float) -> Tensor:
        mean, square, steps = self.moments
        steps[0] += 1
        mean.lerp_(gradient, 0.1)
        square.lerp_(gradient * gradient, 0.01)
        spread = (square / (1 - 0.99 ** steps[0])).sqrt_().add_(1e-8)
        return torch.div(mean, spread).mul_(rate / (1 - 0.9 ** steps[0]))


def _scores(network: nn.Module, batch: Batch) -> Tensor:
    """Each row's gradient, times the root of its weight: (rows, parameters)."""
    parameters = {name: value.detach() for name, value in network.named_parameters() if value.requires_grad}

    def loss(values: dict[str, Tensor], x: Tensor, regime: Tensor) -> Tensor:
        losses: Tensor = functional_call(network, values, (x[None, None], regime[None]))
        return losses[0, 0]

    x, regimes = batch.x.flatten(0, 1), batch.regimes.repeat_interleave(batch.x.shape[1])
    count = sum(value.numel() for value in parameters.values())
    scores = x.new_empty(len(x), count)
    for rows in torch.arange(len(x)).split(_SCORES_AT_ONCE // count):
        by_name = vmap(grad(loss), in_dims=(None, 0, 0))(parameters, x[rows], regimes[rows])
        scores[rows[0] : rows[-1] + 1] = torch.cat([value.flatten(1) for value in by_name.values()], dim=1)
    return scores.mul_(batch.weights.reshape(-1, 1).sqrt())
