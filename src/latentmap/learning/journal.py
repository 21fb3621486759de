"""What a fit has done so far: its progress, its deadline, and the checkpoint from which it resumes.

A fit is a fixed sequence of named pieces of work, each a pure function of the seed and of those before
it. To resume is to run the same sequence, and take from the checkpoint what is already there.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from latentmap import files
from latentmap.errors import LatentmapError, Place
from latentmap.learning.cluster import Cluster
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
        self.planned = 1.0
        self._advance, self._deadline = advance, deadline
        self._entries: dict[str, Tensors] = {}
        self._done = self._saved_at = 0.0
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

    def move_deadline(self, deadline: float | None) -> None:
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
        if is_due or self._done - self._saved_at >= _SAVED_EVERY * self.planned:
            self.save()

    def once(self, name: str, work: Callable[[], Tensor]) -> Tensor:
        if (entry := self.recall(name)) is None:
            self.record(name, entry := {"result": work().contiguous()})
        return entry["result"]

    def advance(self, activity: str, work: float) -> None:
        self._done += work
        self._advance(activity, min(self._done / self.planned, 1))

    def save(self) -> None:
        if self.path and self.cluster.leads:
            flat = {f"{name}/{key}": value for name, entry in self._entries.items() for key, value in entry.items()}
            progress = f"{self._done / self.planned:.3f}"
            files.write_bytes(self.path, save(flat, {"fingerprint": self.fingerprint, "progress": progress}))
        self._saved_at, self._saved_time = self._done, time.monotonic()

    def _load(self, path: Path) -> None:
        fix = "start afresh: leave out --resume, and pass --force"
        try:
            with safe_open(path, "pt") as file:
                if (file.metadata() or {}).get("fingerprint") != self.fingerprint:
                    cause = "this checkpoint is of another study, other data, other settings or another version"
                    raise LatentmapError(cause, f"restore those, or {fix}", Place(str(path)))
                for key in file.keys():  # noqa: SIM118
                    name, _, part = key.rpartition("/")
                    self._entries.setdefault(name, {})[part] = file.get_tensor(key).clone()
        except (SafetensorError, OSError) as error:
            raise LatentmapError(f"the checkpoint is damaged: {error}", fix, Place(str(path))) from None
