"""torch keeps its random state, default type and thread count for the whole process. These borrow them."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_FITTING, _SEEDING = threading.RLock(), threading.RLock()


@contextmanager
def ready_to_fit(device: torch.device) -> Iterator[None]:
    """Gradients on and single precision, whatever the caller has set. Fits in several threads take turns."""
    with _FITTING, torch.inference_mode(False), torch.enable_grad():
        dtype, was_deterministic = torch.get_default_dtype(), torch.are_deterministic_algorithms_enabled()
        pins_sums = device.type == "cuda" and not was_deterministic  # `gather`'s gradient adds in any order there
        torch.set_default_dtype(torch.float32)
        if pins_sums:
            torch.use_deterministic_algorithms(True, warn_only=True)
        try:
            yield
        finally:
            torch.set_default_dtype(dtype)
            if pins_sums:
                torch.use_deterministic_algorithms(False)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """New modules draw their weights from this seed, and the caller's random state is left alone."""
    with _SEEDING, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def one_thread(wanted: bool = True) -> Iterator[None]:
    """Small tensors gain nothing from more, and the result no longer depends on the number of cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(1 if wanted else before)
    try:
        yield
    finally:
        torch.set_num_threads(before)
