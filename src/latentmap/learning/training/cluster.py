"""The device, and the processes that train one model together under torchrun."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import torch
from torch import Tensor, distributed

from latentmap.errors import LatentmapError, unknown

DEVICES = ("auto", "cpu", "cuda", "mps")
Shared = TypeVar("Shared")


@dataclass(frozen=True)
class Cluster:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def total(self, value: Tensor) -> Tensor:
        """The sum over all processes."""
        if self.size == 1:
            return value
        shared = (value.cpu() if distributed.get_backend() == "gloo" else value.to(self.device)).contiguous()
        distributed.all_reduce(shared)
        return shared.to(value.device)

    def gathered(self, value: Shared) -> list[Shared]:
        """Each process's value, the first one's first."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def anyone(self, flag: bool) -> bool:
        return bool(self.total(torch.tensor(float(flag))))

    def wait_for_all(self) -> None:
        self.anyone(False)


@contextmanager
def joined(device: str) -> Iterator[Cluster]:
    """Joins the other processes where torchrun has started several."""
    chosen, size = _device(device), int(os.environ.get("WORLD_SIZE", "1"))
    if size == 1 or "RANK" not in os.environ:
        yield Cluster(chosen)
        return
    backend = "gloo"
    if chosen.type == "cuda":
        chosen = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())
        torch.cuda.set_device(chosen)
        has_a_device_each = int(os.environ.get("LOCAL_WORLD_SIZE", "1")) <= torch.cuda.device_count()
        backend = "nccl" if has_a_device_each else "gloo"  # NCCL refuses two processes on one GPU
    is_ours = not distributed.is_initialized()
    if is_ours:
        # The others wait while the first process reads the data.
        distributed.init_process_group(backend, timeout=timedelta(hours=3))
    try:
        yield Cluster(chosen, distributed.get_rank(), size)
    finally:
        if is_ours:
            distributed.destroy_process_group()


def _device(name: str) -> torch.device:
    if name not in DEVICES:
        raise unknown("device", name, DEVICES)
    present = {"cpu": True, "cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        return torch.device("cuda" if present["cuda"] else "cpu")
    if not present[name]:
        raise LatentmapError(f"PyTorch finds no {name} device here", "use --device cpu")
    return torch.device(name)
