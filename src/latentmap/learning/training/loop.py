"""Gradient descent in short segments, each of which can be checkpointed, or rolled back if it diverges."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from latentmap.learning.training.journal import Journal, Tensors

_OVERFITTING = 0.02  # nats; a rise of the validation loss that is beyond its noise
_DIVERGENCE = 0.5  # nats; a rise within one segment for which it is rolled back
_RECOVERY = 1.2  # a rollback halves the rate, and each good segment gives this much of it back
_FIRST_RATE, _WARM_UP = 0.1, 20  # a share of the full rate, and how fast that grows with the progress


class Optimiser(Protocol):
    def step(self, gradient: Tensor, rate: float) -> Tensor: ...


@dataclass(frozen=True)
class Task:
    """What to train, and how.

    `loss` gives this process's part of a batch's loss. `optimiser` is called before each segment,
    with Adam's moments. `held_out` gives the validation loss. A segment has diverged if that rises
    by `_DIVERGENCE` and the share `tolerance`.
    """

    module: nn.Module
    loss: Callable[[np.random.Generator], Tensor]
    optimiser: Callable[[Tensor, np.random.Generator], Optimiser]
    held_out: Callable[[], float]
    rate: float
    segment_steps: int
    tolerance: float = 0.05


@dataclass
class Trainer:
    """`curves` holds, for each run, a row a segment: the training loss and the validation loss."""

    journal: Journal
    seed: int
    curves: dict[str, list[list[float]]] = field(default_factory=dict)

    def seed_for(self, name: str) -> int:
        return zlib.crc32(f"{self.seed} {name}".encode())

    def curves_of(self, runs: Iterable[str]) -> list[dict[str, Any]]:
        """For the model's record. A run's name is its activity, after any number."""
        finite = {name: [row for row in self.curves.get(name, ()) if math.isfinite(sum(row))] for name in runs}
        return [{"activity": name.lstrip("0123456789 "), "losses": rows} for name, rows in finite.items() if rows]

    def run(self, name: str, activity: str, task: Task, segments: int, work: float) -> float:
        """Train in place, and return the validation loss. `work` is this run's part of the progress bar."""
        journal, module = self.journal, task.module
        state = journal.recall(name) or _first_state(task)
        _restore(module, state, "now.")
        journal.advance(activity, work * (len(state["curve"]) - 1) / max(segments, 1))
        while (segment := len(state["curve"]) - 1) < segments and not journal.out_of_time():
            random = np.random.default_rng([self.seed_for(name), segment])
            moments = state["moments"].clone().to(journal.cluster.device)
            progress = ((segment + (step + 0.5) / task.segment_steps) / segments for step in range(task.segment_steps))
            rates = [task.rate * float(state["caution"]) * _schedule(share) for share in progress]
            losses = [self._segment(task, moments, rates, random), task.held_out()]
            state = _next_state(task, state, moments, losses)
            if segment + 1 == segments:
                state = {key: value for key, value in state.items() if key != "moments"}
            journal.advance(activity, work / segments)
            journal.record(name, state)
        self.curves[name] = state["curve"][1:].tolist()
        last, best = float(state["curve"][-1, 1]), float(state["curve"][:, 1].min())
        if last > best + _OVERFITTING:
            _restore(module, state, "best.")
            return best
        return last

    def _segment(self, task: Task, moments: Tensor, rates: list[float], random: np.random.Generator) -> float:
        cluster = self.journal.cluster
        parameters = [parameter for parameter in task.module.parameters() if parameter.requires_grad]
        sizes = [parameter.numel() for parameter in parameters]
        optimiser, total = task.optimiser(moments, random), torch.zeros((), device=cluster.device)
        for rate in rates:
            loss = task.loss(random)
            parts = torch.autograd.grad(loss, parameters, materialize_grads=True)
            with torch.no_grad():
                gradient = cluster.total(torch.cat([part.flatten() for part in parts]))
                for parameter, step in zip(parameters, optimiser.step(gradient, rate).split(sizes), strict=True):
                    parameter.sub_(step.view_as(parameter))
                total += loss
        return float(cluster.total(total)) / len(rates)


def _schedule(progress: float) -> float:
    return min(1, _FIRST_RATE + _WARM_UP * progress) * (1 + math.cos(math.pi * progress)) / 2


def _first_state(task: Task) -> Tensors:
    """All that a checkpoint keeps of a run. `caution` scales the rate, and the curve's first row is the start."""
    size = sum(parameter.numel() for parameter in task.module.parameters() if parameter.requires_grad)
    loss = task.held_out()
    curve = torch.full((1, 2), loss if math.isfinite(loss) else math.inf, dtype=torch.float64)
    fresh = {"curve": curve, "caution": torch.ones(()), "moments": torch.zeros(3, size)}
    return fresh | _snapshot(task.module, "now.") | _snapshot(task.module, "best.")


def _next_state(task: Task, state: Tensors, moments: Tensor, losses: list[float]) -> Tensors:
    module, curve, now = task.module, state["curve"], _snapshot(task.module, "now.")
    previous = float(curve[-1, 1])
    is_finite = math.isfinite(sum(losses)) and all(bool(value.isfinite().all()) for value in now.values())
    if not is_finite or losses[1] > previous + _DIVERGENCE + task.tolerance * abs(previous):
        _restore(module, state, "now.")
        return state | {"curve": torch.cat([curve, curve[-1:]]), "caution": state["caution"] / 2}
    best = _snapshot(module, "best.") if losses[1] < curve[:, 1].min() else {}
    grown = torch.cat([curve, curve.new_tensor([losses])])
    caution = (state["caution"] * _RECOVERY).clamp(max=1)
    return state | now | best | {"curve": grown, "moments": moments, "caution": caution}


def _snapshot(module: nn.Module, prefix: str) -> Tensors:
    return {prefix + key: value.detach().clone() for key, value in module.state_dict().items()}


def _restore(module: nn.Module, state: Tensors, prefix: str) -> None:
    module.load_state_dict({key: state[prefix + key] for key in module.state_dict()})
