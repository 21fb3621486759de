"""What a fit has done so far: its progress, its deadline, and the checkpoint from which it resumes.

A fit is a fixed sequence of named pieces of work, each a pure function of the seed and of those before
it. To resume is to run the same sequence, and take from the checkpoint what is already there.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from latentmap import files
from latentmap.errors import LatentmapError, Place
from latentmap.learning.training.cluster import Cluster
from latentmap.progress import Advance

Tensors = dict[str, Tensor]
_SAVED_EVERY = 0.02  # of the time that the fit has taken so far, or of all its work


class Journal:
    """`fingerprint` stands for the study, the data and the settings. `deadline` is a `time.monotonic` value."""

    def __init__(
        self, cluster: Cluster, advance: Advance, deadline: float | None, path: Path | None, fingerprint: str
    ) -> None:
        self.cluster, self.path, self.fingerprint = cluster, path, fingerprint
        self.expired = self.was_cut_short = False
        self.share_done = 0.0
        self._advance, self._deadline = advance, deadline
        self._entries: dict[str, Tensors] = {}
        self._share_of_a_unit, self._saved_at = 0.0, 0.0
        self._saved_time = self._started = time.monotonic()
        if path and path.exists():
            self._load(path)

    def is_late(self) -> bool:
        """By this process's clock."""
        return self._deadline is not None and time.monotonic() > self._deadline

    def out_of_time(self) -> bool:
        """As agreed by all processes, which must all ask."""
        if self._deadline is not None and not self.expired:
            self.expired = self.cluster.anyone(self.is_late())
            self.was_cut_short |= self.expired
        return self.expired

    @contextmanager
    def time_limited_to(self, share: float) -> Iterator[None]:
        """What runs inside gets only this share of the time that is left."""
        deadline = self._deadline
        self._deadline = deadline and deadline - (1 - share) * (deadline - time.monotonic())
        yield
        self._deadline, self.expired = deadline, False

    def recall(self, name: str) -> Tensors | None:
        return self._entries.get(name)

    def record(self, name: str, tensors: Tensors) -> None:
        """Work that the deadline has cut short is left out, so that a resumed fit does it in full."""
        if self.out_of_time() or self.was_cut_short:
            return
        self._entries[name] = {key: value.detach().cpu().clone().contiguous() for key, value in tensors.items()}
        now = time.monotonic()
        is_due = now - self._saved_time > max(1, _SAVED_EVERY * (now - self._started))
        if is_due or self.share_done - self._saved_at >= _SAVED_EVERY:
            self.save()

    def once(self, name: str, work: Callable[[], Tensor]) -> Tensor:
        if (entry := self.recall(name)) is None:
            self.record(name, entry := {"result": work().contiguous()})
        return entry["result"]

    def expect(self, work: float, until: float = 1) -> None:
        """So many further units of work will take the progress to the share `until`."""
        self._share_of_a_unit = max(until - self.share_done, 0) / work

    def advance(self, activity: str, work: float) -> None:
        self.share_done = min(self.share_done + work * self._share_of_a_unit, 1)
        self._advance(activity, self.share_done)

    def save(self) -> None:
        if self.path and self.cluster.leads:
            flat = {f"{name}/{key}": value for name, entry in self._entries.items() for key, value in entry.items()}
            progress = f"{self.share_done:.3f}"
            files.write_bytes(self.path, save(flat, {"fingerprint": self.fingerprint, "progress": progress}))
        self._saved_at, self._saved_time = self.share_done, time.monotonic()

    def _load(self, path: Path) -> None:
        with _opened(path) as file:
            for key in file.keys():  # noqa: SIM118
                name, _, part = key.rpartition("/")
                self._entries.setdefault(name, {})[part] = file.get_tensor(key).clone()


def fingerprint_of(checkpoint: Path) -> str | None:
    with _opened(checkpoint) as file:
        fingerprint: str | None = (file.metadata() or {}).get("fingerprint")
        return fingerprint


@contextmanager
def _opened(checkpoint: Path) -> Iterator[Any]:
    try:
        with safe_open(checkpoint, "pt") as file:
            yield file
    except (SafetensorError, OSError) as error:
        fix = "start afresh: leave out --resume, and pass --force"
        raise LatentmapError(f"the checkpoint is damaged: {error}", fix, Place(str(checkpoint))) from None
